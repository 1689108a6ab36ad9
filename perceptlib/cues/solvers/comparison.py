"""The probability that one estimate exceeds another, independent one, for the two-interval task.

Both distributions are binned on one grid, and a tie within a bin counts as half. The error of that is
quadratic in the bin width, so Richardson extrapolation from bins twice as wide removes it.
"""

import numpy as np

from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.solvers.protocol import ResponseDistribution

TRUNCATION_SIGMAS = 7.0
BINS_PER_SIGMA = 5.0  # of the narrowest distribution
MAX_BINS = 1500


def compare_estimates(
    estimates: list[tuple[ResponseDistribution, int]], first_indices: Indices, second_indices: Indices
) -> Floats:
    """Return the probabilities that the first estimate of each pair is below and above the second.

    ``first_indices`` and ``second_indices`` hold the condition indices of each pair.
    ``estimates`` holds each block's distribution and the cue to compare. The result has shape (pairs, 2).
    """
    means, sigmas = np.concatenate([distribution.compute_moments(cue) for distribution, cue in estimates], 1)
    low, high = (means - TRUNCATION_SIGMAS * sigmas).min(), (means + TRUNCATION_SIGMAS * sigmas).max()
    bin_width = max(sigmas.min() / BINS_PER_SIGMA, (high - low) / MAX_BINS, 1e-300)
    edges = bin_width * np.arange(2 * (low // (2 * bin_width)), 2 * (high // (2 * bin_width)) + 3)
    bins = np.zeros((len(means), len(edges) + 3))
    for distribution, cue in estimates:
        bins[distribution.block.rows, 1:-1] = distribution.compute_bins(cue, edges)
    p_fine = _compare_bins(bins, first_indices, second_indices)
    p_coarse = _compare_bins(bins[:, 0::2] + bins[:, 1::2], first_indices, second_indices)
    # Extrapolate the logarithm, so that a small probability stays positive.
    probabilities = p_fine * np.clip(p_fine / (p_coarse + 1e-300), 0.1, 10) ** (1 / 3)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _compare_bins(bins: Floats, indices_1: Indices, indices_2: Indices) -> Floats:
    """Return the probabilities of the two orders, counting half of each tie toward each."""
    p_below, p_above = (bins.cumsum(axis=1) - bins / 2, bins[:, ::-1].cumsum(axis=1)[:, ::-1] - bins / 2)
    return np.stack(
        [np.einsum("ij,ij->i", bins[indices_1], tail[indices_2]) for tail in (p_above, p_below)], axis=1
    )
