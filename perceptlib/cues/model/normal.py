"""Vectorized kernels for the density and the tails of the normal distribution.

The C library's ``exp`` and ``erfc`` take one number at a time. The polynomials here are several times
faster in a loop, and have a relative error below 1e-10 out to ten standard deviations.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from perceptlib._numba import Function, compile_kernel
from perceptlib.cues.arrays import Floats, Values, to_flat_array

SQRT_TWO_PI = math.sqrt(2 * math.pi)


def compile_vectorized(function: Function) -> Function:
    """Compile a kernel that is inlined, and whose loops may reorder arithmetic to use SIMD instructions."""
    kernel = compile_kernel(function)
    vars(kernel)["targetoptions"].update(fastmath={"contract", "reassoc", "nsz"}, forceinline=True)
    return kernel


def _compute_tail_factor(u: float) -> float:
    """Return Φ(−z) exp(z²/2) / t, a smooth function of u = 2.3 t − 1.3, where t = 4 / (4 + z)."""
    t = (u + 1.3) / 2.3
    z = 4 / t - 4
    return math.erfc(z / math.sqrt(2)) / 2 * math.exp(z * z / 2) / t


# The coefficients, in powers of u, of the Chebyshev interpolant of that function.
_T = tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(_compute_tail_factor), 13)).tolist())


@compile_vectorized
def compute_negative_exp(x: float) -> float:
    """Return exp(−x) for x ≥ 0, but at least 1e-130, as a Taylor series of exp(−x/512) squared nine times."""
    u = min(x, 300.0) * (-1 / 512)
    u2 = u * u
    v = 1 + u + u2 * (1 / 2 + u * (1 / 6) + u2 * (1 / 24 + u * (1 / 120) + u2 * (1 / 720 + u * (1 / 5040))))
    for _ in range(9):
        v *= v
    return v


@compile_vectorized
def _compute_scaled_tail(z: float) -> float:
    """Return Φ(−abs(z)) exp(z²/2)."""
    t = 4 / (4 + min(abs(z), 25.0))
    u = 2.3 * t - 1.3
    u2 = u * u
    even_sum = _T[0] + u2 * (_T[2] + u2 * (_T[4] + u2 * (_T[6] + u2 * (_T[8] + u2 * (_T[10] + u2 * _T[12])))))
    odd_sum = _T[1] + u2 * (_T[3] + u2 * (_T[5] + u2 * (_T[7] + u2 * (_T[9] + u2 * (_T[11] + u2 * _T[13])))))
    return t * (even_sum + u * odd_sum)


@compile_vectorized
def compute_edgeworth_cdf(z: float, skew: float) -> float:
    """Return the probability below the standard score ``z``, by the first-order Edgeworth expansion."""
    gaussian_factor = compute_negative_exp(z * z / 2)
    tail = gaussian_factor * _compute_scaled_tail(z)
    correction = skew / (6 * SQRT_TWO_PI) * (1 - min(z * z, 1e3)) * gaussian_factor
    return (tail if z < 0 else 1 - tail) + correction


@compile_vectorized
def fill_tails(lower_tails: Floats, upper_tails: Floats) -> None:
    """Replace each z in ``lower_tails`` by Φ(z), and write 1 − Φ(z) to ``upper_tails``."""
    for i in range(len(lower_tails)):
        z = lower_tails[i]
        tail = compute_negative_exp(z * z / 2) * _compute_scaled_tail(z)
        lower_tails[i] = tail if z < 0 else 1 - tail
        upper_tails[i] = 1 - tail if z < 0 else tail


def compute_tails(z: Floats) -> Floats:
    """Return Φ(z) and 1 − Φ(z), stacked on a new first axis."""
    tails = np.empty((2, z.size))
    tails[0] = z.ravel()
    fill_tails(tails[0], tails[1])
    return tails.reshape(2, *z.shape)


@compile_kernel
def convert_tails_to_bins(tails: Floats) -> Floats:
    """Convert tails of shape (2, edges, conditions) to bin probabilities of shape (conditions, edges + 1).

    Each bin is a difference of the smaller tails, so a small probability keeps its relative accuracy.
    """
    _, edge_count, condition_count = tails.shape
    bins = np.empty((condition_count, edge_count + 1))
    for condition in range(condition_count):
        cdf, survival = 0.0, 1.0
        for edge in range(edge_count):
            next_cdf, next_survival = tails[0, edge, condition], tails[1, edge, condition]
            bins[condition, edge] = max(next_cdf - cdf if cdf < 0.5 else survival - next_survival, 0.0)
            cdf, survival = next_cdf, next_survival
        bins[condition, edge_count] = survival
    return bins


def compute_normal_bins(edges: Floats, means: Values, sigma: float) -> Floats:
    """Return the probabilities of N(mean, sigma²) below, between and above ``edges``, on a new last axis."""
    return _compute_normal_bins(edges, to_flat_array(means), sigma).reshape(*np.shape(means), len(edges) + 1)


@compile_kernel
def _compute_normal_bins(edges: Floats, means: Floats, sigma: float) -> Floats:
    """Return the bin probabilities for a vector of ``means``; shape (means, edges + 1)."""
    tails = np.empty((2, len(edges) * len(means)))
    for i in range(len(edges)):
        for j in range(len(means)):
            tails[0, i * len(means) + j] = (edges[i] - means[j]) / sigma
    fill_tails(tails[0], tails[1])
    return convert_tails_to_bins(tails.reshape(2, len(edges), len(means)))
