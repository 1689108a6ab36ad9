"""Random variates for kernels.

The generator's state is a field of the context record, so that a kernel can stop and resume its stream.
"""

from math import cos, log, pi, sqrt

import numpy as np

from perceptlib._numba import compile_subroutine

#: One element of a structured array. Kernels pass it by reference and read its fields as attributes.
Record = np.record

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@compile_subroutine
def hash_integer(value: int | np.int64) -> np.int64:
    """Apply the output function of SplitMix64 (Steele, Lea & Flood 2014) to a 64-bit integer."""
    bits = np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * _MULTIPLIERS[0]
    bits = (bits ^ bits >> np.uint64(27)) * _MULTIPLIERS[1]
    return np.int64(bits ^ bits >> np.uint64(31))


@compile_subroutine
def draw_uniform(context: Record) -> float:
    """Draw a uniform variate on the open interval (0, 1)."""
    context.chain.rng_state += _INCREMENT
    return float((hash_integer(np.int64(context.chain.rng_state)) & (2**52 - 1)) + 0.5) / 2**52


@compile_subroutine
def draw_index(context: Record, count: int) -> int:
    """Draw an integer uniformly from ``range(count)``; return 0 if ``count`` is 0."""
    return int(draw_uniform(context) * count)


@compile_subroutine
def draw_normal(context: Record, variance: float) -> float:
    """Draw a normal variate with mean 0, by the Box-Muller transform."""
    return sqrt(-2 * variance * log(draw_uniform(context))) * cos(2 * pi * draw_uniform(context))


@compile_subroutine
def draw_laplace(context: Record, scale: float) -> float:
    """Draw a Laplace variate with mean 0, by inverting its distribution function."""
    u = 2 * draw_uniform(context)
    return scale * log(u) if u < 1 else -scale * log(2 - u)


@compile_subroutine
def compute_log_laplace(deviation: float, scale: float) -> float:
    """Return the log density of a Laplace distribution at ``deviation`` from its mean."""
    return -abs(deviation) / scale - log(2 * scale)
