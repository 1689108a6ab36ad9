"""Composite Gauss-Legendre rules for integrals against several Gaussians of one width."""

import numpy as np
from numpy.polynomial.legendre import leggauss

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import Floats, Indices

TRUNCATION_SIGMAS = 7.0
MAX_ORDER = 8
# Row n − 1 holds the rule of order n, padded with zeros.
_RULES = np.array([np.pad(leggauss(n), ((0, 0), (0, MAX_ORDER - n))) for n in range(1, MAX_ORDER + 1)])


@compile_kernel
def build_rule(
    means: Floats, sigma: float, edges: Floats, max_width: float, min_order: int
) -> tuple[Floats, Floats, Indices]:
    """Return nodes, weights and each node's bin, over the range of Gaussians with these increasing means.

    A panel is at most ``max_width`` sigmas wide, crosses no edge, and has at least ``min_order`` nodes.
    """
    capacity = MAX_ORDER * (len(edges) + len(means) * (int(2 * TRUNCATION_SIGMAS / max_width) + 3))
    nodes, weights, bin_indices = (np.empty(capacity), np.empty(capacity), np.empty(capacity, np.intp))
    n = bin_index = i_first = 0
    for i_last in range(len(means)):
        if i_last + 1 < len(means) and means[i_last + 1] - means[i_last] < 2 * TRUNCATION_SIGMAS * sigma:
            continue
        low, end = (means[i_first] - TRUNCATION_SIGMAS * sigma, means[i_last] + TRUNCATION_SIGMAS * sigma)
        while low < end:
            while bin_index < len(edges) and edges[bin_index] <= low:
                bin_index += 1
            high = min(end, low + max_width * sigma, edges[bin_index] if bin_index < len(edges) else end)
            order = min(min_order + int((MAX_ORDER - 2) * (high - low) / (max_width * sigma)), MAX_ORDER)
            for j in range(order):
                nodes[n] = low + (high - low) * (_RULES[order - 1, 0, j] + 1) / 2
                weights[n], bin_indices[n] = (high - low) * _RULES[order - 1, 1, j] / 2, bin_index
                n += 1
            low = high
        i_first = i_last + 1
    return nodes[:n], weights[:n], bin_indices[:n]
