"""The joint distribution of the two estimates of a trial, from their threshold curves.

Both estimates are below their edges in a region that two threshold curves bound. By Green's theorem, its
probability is the sum of the integrals along each curve up to their crossing (c_v, c_a), minus the
probability that x_v < c_v and x_a < c_a. Further crossings count with alternating signs.
"""

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair
from perceptlib.cues.model.normal import compute_tails
from perceptlib.cues.solvers.blocks import Layout
from perceptlib.cues.solvers.protocol import Solver
from perceptlib.cues.solvers.quadrature import Curves, compute_cue_range, integrate_curves
from perceptlib.cues.solvers.roots import find_roots

SCAN_POINTS = 33  # along a curve, at which to look for crossings
RAKING_ITERATIONS = 50


def integrate_joint_bins(layouts: list[Layout], curves: list[Curves]) -> Floats:
    """Return shape (conditions, edges + 1, edges + 1), given the visual and the auditory curves."""
    layout_v, layout_a = layouts
    condition_count, edge_count = len(layout_v.order), len(curves[VISUAL].breakpoints)
    curves_v, curves_a, c_v, c_a, signs = _find_crossings(layouts, curves)
    integrals_v, marginals_v = _integrate_up_to(curves[VISUAL], layout_v, curves_v, c_a)
    integrals_a, marginals_a = _integrate_up_to(curves[AUDITORY], layout_a, curves_a, c_v)
    rectangle_masses = _compute_cue_cdf(c_v, layout_v) * _compute_cue_cdf(c_a, layout_a)
    terms = signs[:, None] * (integrals_v + (integrals_a - rectangle_masses))

    # The joint distribution function. Its first and last indices are edges at ∓inf.
    cdf = np.zeros((edge_count + 2, edge_count + 2, condition_count))
    pair_starts = np.flatnonzero(np.diff(curves_v * edge_count + curves_a, prepend=-1))
    cdf[1:-1, 1:-1] = np.add.reduceat(terms, pair_starts).reshape(edge_count, edge_count, condition_count)
    cdf[1:-1, -1], cdf[-1, 1:-1], cdf[-1, -1] = marginals_v, marginals_a, 1.0
    return np.maximum(np.diff(np.diff(cdf, axis=0), axis=1), 0).transpose(2, 0, 1)


def compute_raked_bins(joint_solver: Solver, marginal_solver: Solver, edges: Pair) -> Floats:
    """Scale one solver's joint bins to another's marginals, by iterative proportional fitting (raking)."""
    bins = joint_solver.compute_joint_bins(edges)
    marginals_v, marginals_a = (marginal_solver.compute_bins(cue, edges[cue]) for cue in (VISUAL, AUDITORY))
    for _ in range(RAKING_ITERATIONS):
        bins *= (marginals_v / (bins.sum(axis=2) + 1e-300))[:, :, None]
        bins *= (marginals_a / (bins.sum(axis=1) + 1e-300))[:, None, :]
    return bins


def _compute_cue_cdf(x: Floats, layout: Layout) -> Floats:
    """Return the probability that the target cue is below each ``x``; shape (x, conditions)."""
    tails = compute_tails((x[:, None] - layout.target_means) / layout.target_sigma)
    return tails[0].take(layout.target_indices, axis=1)


def _find_crossings(
    layouts: list[Layout], curves: list[Curves]
) -> tuple[Indices, Indices, Floats, Floats, Floats]:
    """Return the visual curve, auditory curve, x_v, x_a and sign of every crossing, sorted by the curves.

    The curves are clipped to a rectangle that contains every plausible cue, so every pair crosses.
    """
    sigma_v, sigma_a = (layout.target_sigma for layout in layouts)
    bounds = [compute_cue_range(layout.target_means, 1.2 * layout.target_sigma) for layout in layouts]
    curve_count, epsilon = len(curves[VISUAL].breakpoints), 1e-8 * min(sigma_v, sigma_a)

    def evaluate_curve(cue: int, x_other: Floats, curve_indices: Indices) -> Floats:
        thresholds = curves[cue].evaluate(x_other.reshape(len(curve_indices), -1), curve_indices)
        return np.clip(thresholds, *bounds[cue]).reshape(x_other.shape)

    def compute_offset(x_v: Floats, x_a: Floats, curve_indices: Indices) -> Floats:
        """Return the signed distance past the visual curve; ``epsilon`` breaks ties where curves coincide."""
        return x_v - evaluate_curve(VISUAL, x_a, curve_indices) + epsilon

    # Follow each auditory curve, and bracket the points at which it passes each visual curve.
    scan_v = np.linspace(bounds[VISUAL][0] - sigma_v, bounds[VISUAL][1] + sigma_v, SCAN_POINTS)
    scan_a = evaluate_curve(AUDITORY, np.tile(scan_v, (curve_count, 1)), np.arange(curve_count))
    positive_mask = (
        compute_offset(scan_v, np.tile(scan_a, (curve_count, 1)), np.arange(curve_count).repeat(curve_count))
        >= 0
    )
    pair_indices, step_indices = np.nonzero(positive_mask[:, 1:] != positive_mask[:, :-1])
    curves_v, curves_a = pair_indices // curve_count, pair_indices % curve_count
    signs = np.where(positive_mask[pair_indices, step_indices], -1.0, 1.0)

    def compute_curve_residual(x_v: Floats, i: Indices) -> Floats:
        return signs[i] * compute_offset(x_v, evaluate_curve(AUDITORY, x_v, curves_a[i]), curves_v[i])

    c_v = find_roots(compute_curve_residual, scan_v[step_indices], scan_v[step_indices + 1], epsilon / 10)
    # Where the auditory curve jumps, the crossing lies between its values on either side.
    left_a, right_a = (evaluate_curve(AUDITORY, c_v + shift, curves_a) for shift in (-epsilon, epsilon))
    c_a, jump_indices = ((left_a + right_a) / 2, np.flatnonzero(np.abs(right_a - left_a) > 1e-4 * sigma_a))

    def compute_jump_residual(fractions: Floats, i: Indices) -> Floats:
        n = jump_indices[i]
        return signs[n] * compute_offset(c_v[n], left_a[n] + fractions * (right_a - left_a)[n], curves_v[n])

    if len(jump_indices):
        fractions = find_roots(
            compute_jump_residual, np.zeros(len(jump_indices)), np.ones(len(jump_indices)), 1e-9
        )
        c_a[jump_indices] = left_a[jump_indices] + fractions * (right_a - left_a)[jump_indices]
    return curves_v, curves_a, c_v, c_a, signs


def _integrate_up_to(curves: Curves, layout: Layout, curve_indices: Indices, limits: Floats) -> Pair:
    """Return the probability below each indexed curve up to its limit, and below the whole of each curve."""
    # Each limit becomes one more breakpoint of its curve.
    curve_count, kink_count = curves.breakpoints.shape
    order = np.argsort(curve_indices, kind="stable")
    sorted_indices, columns = curve_indices[order], np.empty_like(order)
    columns[order] = kink_count + np.arange(len(order)) - sorted_indices.searchsorted(sorted_indices)
    breakpoints = np.full((curve_count, columns.max() + 1), np.inf)
    breakpoints[:, :kink_count], breakpoints[curve_indices, columns] = curves.breakpoints, limits
    segment_sums = integrate_curves(curves._replace(breakpoints=np.sort(breakpoints)), layout)
    cumulative_sums, ranks = segment_sums[:, 0].cumsum(axis=0), breakpoints.argsort().argsort()
    return cumulative_sums[ranks[curve_indices, columns], curve_indices], cumulative_sums[-1]
