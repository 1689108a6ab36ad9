"""The encoding: how a cue x arises from its source s, as x ~ N(gain·s + offset, sigma(s)²)."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, TypeVar

import numpy as np

from perceptlib.cues.arrays import Floats, Values
from perceptlib.cues.model.parameters import Rate, Ratio

ValuesT = TypeVar("ValuesT", Floats, float)

MIN_SIGMA = 1e-100  # replaces a sigma of 0, at which the likelihood of any other cue then vanishes


def compute_surprisal(error: ValuesT, inverse_sigma: ValuesT, log_sigma: ValuesT) -> ValuesT:
    """Return −log N(error; 0, sigma²) − log √(2π). Kernels compile this function too."""
    return (error * inverse_sigma) ** 2 / 2 + log_sigma


class Modality(NamedTuple):
    """The noise and calibration of one sense.

    Attributes
    ----------
    sigma : float
        The standard deviation of the cue, in the units of the stimuli.
    noise : callable or None
        Maps sources s to sigma(s) / sigma. None is constant noise.
    gain, offset : float
        The mean of the cue is gain·s + offset.
    """

    sigma: float
    noise: Callable[[Values], Floats] | None = None
    gain: float = 1.0
    offset: float = 0.0

    def compute_mean(self, s: ValuesT) -> ValuesT:
        """Return the mean of the cue for sources ``s``."""
        return s if self.gain == 1 and not self.offset else self.gain * s + self.offset

    def compute_sigma(self, s: Values) -> Values:
        """Return the standard deviation of the cue for sources ``s``; a scalar if it is constant."""
        return self.sigma * self.noise(s) if self.noise else self.sigma

    def sample_cues(self, s: Floats, standard_noise: Floats) -> Floats:
        """Return the cues that sources ``s`` produce, given standard normal draws."""
        return self.compute_mean(s) + self.compute_sigma(s) * standard_noise

    def compute_log_likelihood(self, x: Values, s: Floats) -> Floats:
        """Return log p(x | s)."""
        sigma = np.maximum(self.compute_sigma(s), MIN_SIGMA)
        return -compute_surprisal(x - self.compute_mean(s), 1 / sigma, np.log(sigma)) - np.log(2 * np.pi) / 2


#: The visual modality, then the auditory one.
Encoding = tuple[Modality, Modality]

# Each noise function returns sigma(s) / sigma. Its name is the name of the option in tables and plots.


def saturating(s: Values, rise: Annotated[Ratio, (0.1, 3)], rate: Annotated[Rate, (1, 20)]) -> Floats:
    """Return a factor that grows with eccentricity from 1 toward 1 + rise (Liu, Holland, Ma & Acerbi)."""
    return 1 + rise * (1 - np.exp(-rate * np.abs(s)))


def heading(s: Values, growth: Annotated[Rate, (0.3, 6)]) -> Floats:
    """Return a factor that grows with the heading ``s``, in degrees (Acerbi, Dokka, Angelaki & Ma 2018)."""
    return np.sqrt(1 + 2 * growth**2 * (90 / np.pi) ** 2 * (1 - np.cos(np.pi * s / 90)))


def weber(s: Values) -> Floats:
    """Return a factor proportional to a rate or a duration ``s``, so that sigma is the Weber fraction."""
    return np.maximum(s, 0.0)


#: The noise functions that ``Observer.using`` accepts by name. None is constant noise.
NOISES: dict[str, Callable[..., Floats] | None] = {
    "constant": None,
    "saturating": saturating,
    "heading": heading,
    "weber": weber,
}
