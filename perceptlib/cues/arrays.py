"""Array types, cue indices and elementwise functions shared by the whole cue package."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
#: A scalar, or an array that broadcasts against the other arguments.
Values = Floats | float
#: The visual array, then the auditory one.
Pair = tuple[Floats, Floats]

#: A cue is identified by its index into (x_v, x_a), (s_v, s_a) and every other pair.
VISUAL, AUDITORY = 0, 1


def normal_density(x: Values, mean: Values, sigma: Values) -> Floats:
    """Return the density of N(mean, sigma²) at ``x``."""
    return np.exp(-0.5 * ((x - mean) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def logistic(log_odds: Values) -> Floats:
    """Convert log odds to a probability, without overflow."""
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700.0)))


def logit(p: Values) -> Floats:
    """Convert a probability, or a boolean, to log odds, which are infinite at 0 and 1."""
    with np.errstate(divide="ignore"):
        return np.log(1.0 * p) - np.log1p(-1.0 * p)


def mix_lapses(values: Floats, lapse: float, lapse_values: Values) -> Floats:
    """Return the mixture of ``values`` and, with probability ``lapse``, ``lapse_values``."""
    return (1 - lapse) * values + lapse * lapse_values if lapse else values


def to_flat_array(values: ArrayLike) -> Floats:
    """Return a writable, contiguous 1-D copy: the one array type for which kernels are compiled."""
    return np.array(values, dtype=float).ravel()
