"""Adaptive quadrature of the probability that the cues fall on either side of a threshold curve.

A curve gives the threshold of the target cue as a function of the other cue:

    P(below) = ∫ N(x_other; s_other, σ_other²) Φ((threshold(x_other) − s_target) / σ_target) dx_other

The curve does not depend on the stimuli, so all conditions share it. It is divided into panels, and a
panel is split until the curve across it is short and smooth enough for one Gauss-Lobatto rule.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.model.normal import SQRT_TWO_PI, compile_vectorized, compute_negative_exp, fill_tails
from perceptlib.cues.solvers.blocks import Layout
from perceptlib.errors import Hint, InputError

TRUNCATION_SIGMAS = 8.0  # which omits 1e-15 of the noise
MIN_PANEL_WIDTH = 1e-7  # in sigmas; such a panel is not split, even at a jump
# The tolerances on a panel's highest Legendre coefficients. The first two keep the error near 1e-8 on
# smooth and on kinked curves; the third keeps it near 1e-5 on curves that are slow to evaluate.
SMOOTH_TOLERANCE, KINKED_TOLERANCE, LOOSE_TOLERANCE = 1e-4, 2e-5, 1e-3
MAX_ARC_LENGTH = 7.5  # of the curve in one panel, in sigmas
COARSE_ARC_LENGTH, COARSE_TOLERANCE = 11.0, 1e-2  # for an error near 1e-4 on any curve

# Lobatto nodes include both ends, so no jump in a curve can lie unnoticed between two panels.
ORDER = 16
_LEGENDRE = legendre.Legendre.basis(ORDER - 1)
_SYMMETRIC_NODES = np.concatenate([[-1.0], np.sort(_LEGENDRE.deriv().roots().real), [1.0]])
_NODES = (_SYMMETRIC_NODES + 1) / 2
_WEIGHTS = 1 / (ORDER * (ORDER - 1) * _LEGENDRE(_SYMMETRIC_NODES) ** 2)
_HIGHEST_COEFFICIENTS = np.linalg.inv(legendre.legvander(_SYMMETRIC_NODES, ORDER - 1))[-2:].copy()

#: The nodes of each panel, shape (panels, nodes); and its curve index and segment index, shape (2, panels).
Panels = tuple[Floats, Indices]


class Curves(NamedTuple):
    """A family of threshold curves in the plane of cues.

    Attributes
    ----------
    evaluate : callable
        Maps values of the other cue, of shape (panels, nodes), and each panel's curve index to thresholds.
    breakpoints : ndarray of shape (curves, any)
        Increasing values of the other cue, such as kinks, which divide each curve into segments.
    tolerance : float
        The tolerance on the highest Legendre coefficients of a panel.
    is_linked : bool
        Whether curves can swap indices, so that a panel that is split in one must be split in all.
    """

    evaluate: Callable[[Floats, Indices], Floats]
    breakpoints: Floats
    tolerance: float = KINKED_TOLERANCE
    is_linked: bool = False


def integrate_curves(curves: Curves, layout: Layout, is_coarse: bool = False) -> Floats:
    """Return the probabilities below and above each segment; shape (segments, 2, curves, conditions).

    Both tails are summed, so that the smaller one keeps its relative accuracy.
    """
    curve_count, breakpoint_count = curves.breakpoints.shape
    max_length = COARSE_ARC_LENGTH if is_coarse else MAX_ARC_LENGTH
    tolerance = COARSE_TOLERANCE if is_coarse else curves.tolerance
    sums = np.zeros((breakpoint_count + 1, 2, curve_count, len(layout.target_indices)))
    x, indices = _build_panels(curves.breakpoints, layout.other_means, layout.other_sigma, 0.87 * max_length)
    max_panels, fields = 20_000 + 200 * len(x), layout[:]  # numba types a plain tuple faster
    while len(x):
        y = curves.evaluate(x, indices[0])
        split_counts = _count_splits(x, y, fields, max_length, tolerance)
        if curves.is_linked:
            aligned_indices = x[:, 0].argsort(kind="stable").reshape(-1, curve_count)
            split_counts[aligned_indices] = split_counts[aligned_indices].max(axis=1, keepdims=True)
        if not _add_panels(x, y, indices, split_counts, fields, sums):
            break
        if len(x) > max_panels:
            problem = f"Quadrature exceeded {max_panels:,} panels: the estimates are not smooth enough."
            raise InputError(problem, Hint("Simulate instead", code="cues.simulate"), parameter="observer")
        x, indices = _split_panels(x, indices, split_counts)
    return sums


def compute_cue_range(means: Floats, sigma: float) -> tuple[float, float]:
    """Return the range of the cues about these increasing means."""
    return means[0] - TRUNCATION_SIGMAS * sigma, means[-1] + TRUNCATION_SIGMAS * sigma


@compile_kernel
def _build_panels(breakpoints: Floats, means: Floats, sigma: float, max_width: float) -> Panels:
    """Intersect each segment with the range of each cluster of means, and divide it into panels."""
    curve_count, breakpoint_count = breakpoints.shape
    capacity, radius = curve_count * (breakpoint_count + len(means)), TRUNCATION_SIGMAS * sigma
    bounds, split_counts = np.empty((capacity, 2)), np.empty(capacity, np.intp)
    indices = np.empty((2, capacity), np.intp)
    n = i_first = 0
    for i_last in range(len(means)):
        if i_last + 1 < len(means) and means[i_last + 1] - means[i_last] < 2 * radius:
            continue
        for curve in range(curve_count):
            for segment in range(breakpoint_count + 1):
                low = max(means[i_first] - radius, breakpoints[curve, segment - 1] if segment else -math.inf)
                end = breakpoints[curve, segment] if segment < breakpoint_count else math.inf
                high = min(means[i_last] + radius, end)
                if low < high:
                    bounds[n, 0], bounds[n, 1], indices[0, n], indices[1, n] = low, high, curve, segment
                    split_counts[n] = int((high - low) / (max_width * sigma)) + 1
                    n += 1
        i_first = i_last + 1
    return _split_panels(bounds[:n], indices, split_counts[:n])


@compile_kernel
def _split_panels(x: Floats, indices: Indices, split_counts: Indices) -> Panels:
    """Divide the range of each row of ``x`` into its number of equal panels."""
    panel_count = split_counts.sum()
    nodes, new_indices = np.empty((panel_count, ORDER)), np.empty((2, panel_count), np.intp)
    n = 0
    for i, split_count in enumerate(split_counts):
        width = (x[i, -1] - x[i, 0]) / split_count
        for k in range(split_count):
            for j in range(ORDER):
                nodes[n, j] = x[i, 0] + width * (k + _NODES[j])
            new_indices[0, n], new_indices[1, n] = indices[0, i], indices[1, i]
            n += 1
    return nodes, new_indices


@compile_kernel
def _count_splits(
    x: Floats, thresholds: Floats, layout: tuple, max_length: float, tolerance: float
) -> Indices:
    """Return the number of panels into which to split each panel; 0 if it is accurate enough."""
    (means, _, _, _, _, sigma, other_sigma), split_counts = layout, np.zeros(len(x), np.intp)
    margin = (TRUNCATION_SIGMAS + 2 * max_length) * sigma  # a threshold beyond it has no effect
    for i in range(len(x)):
        low, high, distance = math.inf, -math.inf, math.inf
        variation = previous_threshold = penultimate_coefficient = last_coefficient = 0.0
        for j in range(ORDER):
            threshold = min(max(thresholds[i, j], means[0] - margin), means[-1] + margin)
            low, high = min(low, threshold), max(high, threshold)
            variation += abs(threshold - previous_threshold) if j else 0.0
            previous_threshold = threshold
            penultimate_coefficient += _HIGHEST_COEFFICIENTS[0, j] * threshold
            last_coefficient += _HIGHEST_COEFFICIENTS[1, j] * threshold
        for mean in means:
            distance = min(distance, max(low - mean, mean - high))
        width = (x[i, -1] - x[i, 0]) / other_sigma
        length = math.sqrt(width**2 + (variation / sigma) ** 2) / max_length
        error = width * (abs(penultimate_coefficient) + abs(last_coefficient)) / sigma / tolerance
        if distance < TRUNCATION_SIGMAS * sigma and width > MIN_PANEL_WIDTH and (length > 1 or error > 1):
            split_counts[i] = 4 if length > 2.5 or error > 100 else 2
    return split_counts


@compile_vectorized
def _add_panels(
    x: Floats, y: Floats, indices: Indices, split_counts: Indices, layout: tuple, sums: Floats
) -> int:
    """Add each accepted panel to the sums of the conditions near it; return the number of other panels."""
    target_means, other_means, target_indices, order, starts, target_sigma, other_sigma = layout
    node_count, target_scale, other_scale = x.shape[1], 1 / target_sigma, 1 / other_sigma
    lower_tails = np.empty(len(target_means) * node_count)
    upper_tails = np.empty(len(target_means) * node_count)
    weights, pending_count = np.empty(node_count), 0
    for i in range(len(x)):
        if split_counts[i]:
            pending_count += 1
            continue
        for k in range(len(target_means)):
            for j in range(ORDER):
                lower_tails[k * ORDER + j] = (y[i, j] - target_means[k]) * target_scale
        fill_tails(lower_tails, upper_tails)
        scale = (x[i, -1] - x[i, 0]) * other_scale / SQRT_TWO_PI
        for k, mean in enumerate(other_means):
            if max(x[i, 0] - mean, mean - x[i, -1]) * other_scale > TRUNCATION_SIGMAS:
                continue
            for j in range(node_count):
                z = (x[i, j] - mean) * other_scale
                weights[j] = scale * _WEIGHTS[j] * compute_negative_exp(z * z / 2)
            for n in range(starts[k], starts[k + 1]):
                condition = order[n]
                total_below, total_above, offset = 0.0, 0.0, np.uintp(target_indices[condition] * node_count)
                for j in range(node_count):
                    total_below += weights[j] * lower_tails[offset + np.uintp(j)]
                    total_above += weights[j] * upper_tails[offset + np.uintp(j)]
                sums[indices[1, i], 0, indices[0, i], condition] += total_below
                sums[indices[1, i], 1, indices[0, i], condition] += total_above
    return pending_count
