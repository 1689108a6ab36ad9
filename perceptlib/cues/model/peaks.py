"""The local maxima of a mixture of two Gaussians: the posterior under a Gaussian belief."""

import math
from typing import NamedTuple

import numpy as np

from perceptlib._numba import compile_kernel, compile_subroutine
from perceptlib.cues.arrays import Floats, Values, to_flat_array

#: The mean and precision given a common cause, the same given independent causes, and the log ratio of
#: the heights of the two weighted components.
Mixture = tuple[float, float, float, float, float]


class Peaks(NamedTuple):
    """Two local maxima. The mode is ``first_peak`` where ``log_ratio`` > 0, else ``second_peak``.

    Unlike the mode, each of them is almost everywhere continuous in the cues.
    """

    first_peak: Floats
    second_peak: Floats
    log_ratio: Values


def find_mixture_peaks(
    common_component: tuple[Values, float], independent_component: tuple[Values, float], log_odds: Values
) -> Peaks:
    """Find the peaks of a mixture of two (mean, sigma) components, whose weights have these log odds."""
    common_mean, common_sigma = common_component
    independent_mean, independent_sigma = independent_component
    log_ratio = np.clip(log_odds + math.log(independent_sigma / common_sigma), -600, 600)
    arrays = np.broadcast_arrays(common_mean, independent_mean, log_ratio)
    common_mean, independent_mean, log_ratio = map(to_flat_array, arrays)
    peaks = _find_peaks(common_mean, common_sigma**-2, independent_mean, independent_sigma**-2, log_ratio)
    return Peaks(*peaks.reshape(3, *arrays[0].shape))


@compile_kernel
def _find_peaks(
    means_1: Floats, precision_1: float, means_2: Floats, precision_2: float, log_ratios: Floats
) -> Floats:
    """Return the fields of ``Peaks`` as the rows of one array."""
    peaks = np.empty((3, len(log_ratios)))
    for i, log_ratio in enumerate(log_ratios):
        mixture = means_1[i], precision_1, means_2[i], precision_2, log_ratio
        peak_1 = peak_2 = _maximize_density(means_1[i] if log_ratio > -8 else means_2[i], mixture)
        if abs(log_ratio) < 8:  # the lower peak matters only near a tie
            peak_2 = _maximize_density(means_2[i], mixture)
            if (peak_1 - peak_2) ** 2 * precision_1 > 1e-4:
                log_ratio = compute_log_density(peak_1, mixture) - compute_log_density(peak_2, mixture)
        peaks[0, i], peaks[1, i], peaks[2, i] = peak_1, peak_2, log_ratio
    return peaks


@compile_subroutine
def compute_log_density(s: float, mixture: Mixture) -> float:
    """Return the log density of ``mixture`` at ``s``, up to a constant."""
    mean_1, precision_1, mean_2, precision_2, log_ratio = mixture
    term_1, term_2 = log_ratio - precision_1 * (s - mean_1) ** 2 / 2, -precision_2 * (s - mean_2) ** 2 / 2
    return max(term_1, term_2) + math.log(1 + math.exp(-abs(term_1 - term_2)))


@compile_subroutine
def compute_responsibility(s: float, mixture: Mixture) -> float:
    """Return the fraction of the density at ``s`` that comes from the first component."""
    mean_1, precision_1, mean_2, precision_2, log_ratio = mixture
    exponent = precision_1 * (s - mean_1) ** 2 / 2 - log_ratio - precision_2 * (s - mean_2) ** 2 / 2
    return 1 / (1 + math.exp(exponent))


@compile_subroutine
def _maximize_density(s: float, mixture: Mixture) -> float:
    """Find a local maximum by damped Newton steps on the log density, starting from ``s``."""
    mean_1, precision_1, mean_2, precision_2, _ = mixture
    for _ in range(200):
        w = compute_responsibility(s, mixture)
        gradient_1, gradient_2 = precision_1 * (mean_1 - s), precision_2 * (mean_2 - s)
        precision = w * precision_1 + (1 - w) * precision_2
        curvature = precision - w * (1 - w) * (gradient_1 - gradient_2) ** 2
        step = (w * gradient_1 + (1 - w) * gradient_2) / max(curvature, 0.2 * precision)
        s = min(max(s + step, min(mean_1, mean_2)), max(mean_1, mean_2))
        if step * step * precision_1 < 1e-9:
            break
    return s


@compile_subroutine
def find_mode(mixture: Mixture) -> float:
    """Return the global maximum. Every peak lies between the means, so a search from each finds them all."""
    mean_1, _, mean_2, _, log_ratio = mixture
    if abs(log_ratio) > 0.7:  # a component under half the height of the other cannot hold the mode
        return _maximize_density(mean_1 if log_ratio > 0 else mean_2, mixture)
    peak_1, peak_2 = _maximize_density(mean_1, mixture), _maximize_density(mean_2, mixture)
    return peak_1 if compute_log_density(peak_1, mixture) > compute_log_density(peak_2, mixture) else peak_2
