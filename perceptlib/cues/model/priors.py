"""Priors over one source.

A prior function maps the distance s from ``mu_p``, and ``sigma_p``, to an unnormalized density. Its name
is the name of the option in tables and plots.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from perceptlib.cues.arrays import Floats, Values, normal_density
from perceptlib.cues.model.parameters import Probability, Scale

PeakScale = Annotated[Scale, (0.02, 0.2)]


def peaked(s: Values, sigma_p: float, peak_weight: Probability, peak_scale: PeakScale) -> Floats:
    """Return the density of a Gaussian mixed with a Laplace peak (Liu, Holland, Ma & Acerbi)."""
    peak_density = np.exp(-np.abs(s) / peak_scale) / (2 * peak_scale)
    return (1 - peak_weight) * normal_density(s, 0, sigma_p) + peak_weight * peak_density


def mixed(s: Values, sigma_p: float, peak_weight: Probability, peak_scale: PeakScale) -> Floats:
    """Return the density of a mixture of two Gaussians with the same mean."""
    return (1 - peak_weight) * normal_density(s, 0, sigma_p) + peak_weight * normal_density(s, 0, peak_scale)


#: The prior functions that ``Observer.using`` accepts by name. None is the paper's Gaussian.
PRIORS: dict[str, Callable[..., Floats] | None] = {"gaussian": None, "peaked": peaked, "mixed": mixed}
