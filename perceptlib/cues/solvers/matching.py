"""The fast path for probability matching, which is stochastic and so has no threshold curve.

The observer reports the fused estimate with probability w. Each of its two outcomes is an integral of w,
or of 1 − w, over rectangles. For independent causes these lie in the plane of (x_v, x_a); for a common
cause, that plane is rotated until the fused estimate is one of its axes.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perceptlib._numba import compile_kernel
from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair
from perceptlib.cues.solvers.gauss_legendre import TRUNCATION_SIGMAS, build_rule
from perceptlib.cues.solvers.gaussian import GaussianSolver

_NO_EDGES = np.empty(0)


class _QuadraticModel(NamedTuple):
    """Independent Gaussians x and u of unit variance, and an outcome whose log odds are quadratic in them."""

    x_means: Floats  # of each condition
    u_means: Floats
    log_odds: Floats  # the coefficients of 1, x², x·u and u²

    def integrate_bins(self, x_edges: Floats, u_edges: Floats = _NO_EDGES) -> Floats:
        """Return the probability of the outcome and each rectangle; shape (conditions, x bins, u bins)."""
        max_width = min(max(8 / _estimate_steepness(*self), 0.8), 2.5)
        order, u_means = self.x_means.argsort(), np.unique(self.u_means)
        x_rule = build_rule(self.x_means[order], 1.0, x_edges, max_width, 3)
        u, u_weights, u_bins = build_rule(u_means, 1.0, u_edges, max_width, 3)
        conditions = self.x_means, order, u_means, u_means.searchsorted(self.u_means)
        bins = np.zeros((len(u_edges) + 1, len(self.x_means), len(x_edges) + 1))
        node_ranges = pairwise(u_bins.searchsorted(range(len(bins) + 1)))
        for sums, (start, stop) in zip(bins, node_ranges, strict=True):
            _integrate_strip(x_rule, u[start:stop], u_weights[start:stop], conditions, self.log_odds, sums)
        return bins.transpose(1, 2, 0)


class MatchingSolver(GaussianSolver):
    """The ``Solver`` for probability matching under a Gaussian belief."""

    def compute_tails(self, cue: int, edges: Floats, is_coarse: bool = False) -> Floats:
        """Return the probabilities of an estimate below and above each edge."""
        independent_bins = self._build_independent_plane(cue).integrate_bins(
            self._standardize_edges(cue, edges)
        )
        bins = self._integrate_common(edges) + independent_bins[:, :, 0]
        bins /= bins.sum(axis=1, keepdims=True)
        return np.array([bins[:, :-1].cumsum(axis=1).T, bins[:, :0:-1].cumsum(axis=1).T[::-1]])

    def compute_joint_bins(self, edges: Pair) -> Floats:
        """Return the probability of each pair of bins. Fused estimates are equal, so they lie on a line."""
        standard_edges = (self._standardize_edges(cue, edges[cue]) for cue in (VISUAL, AUDITORY))
        bins = self._build_independent_plane(VISUAL).integrate_bins(*standard_edges)
        all_edges = np.union1d(*edges)
        rows, columns = (np.append(cue_edges.searchsorted(all_edges), len(cue_edges)) for cue_edges in edges)
        bins[:, rows, columns] += self._integrate_common(all_edges)
        return bins / bins.sum(axis=(1, 2), keepdims=True)

    def compute_unity(self) -> Floats:
        """Return the total probability of each outcome."""
        independent_mass = self._build_independent_plane(VISUAL).integrate_bins(_NO_EDGES)[:, :, 0]
        outcome_masses = np.hstack([independent_mass, self._integrate_common(_NO_EDGES)])
        return outcome_masses / outcome_masses.sum(axis=1, keepdims=True)

    def _integrate_common(self, edges: Floats) -> Floats:
        """Return the probability of reporting a fused estimate in each bin; shape (conditions, edges + 1)."""
        belief, (modality_v, modality_a) = self.coefficients[VISUAL], self.model.encoding
        z_v, z_a, (constant, vv, va, aa) = self._build_independent_plane(VISUAL)
        weight_v, weight_a = belief.target_weight * modality_v.sigma, belief.other_weight * modality_a.sigma
        fused_sigma = math.hypot(weight_v, weight_a)
        cos, sin = weight_v / fused_sigma, weight_a / fused_sigma
        xx = vv * cos * cos + va * cos * sin + aa * sin * sin
        xu = 2 * (aa - vv) * cos * sin + va * (cos * cos - sin * sin)
        uu = vv * sin * sin - va * cos * sin + aa * cos * cos
        u_means = (cos * z_a - sin * z_v).round(11)  # so that equal disparities share their work
        plane = _QuadraticModel(cos * z_v + sin * z_a, u_means, -np.array([constant, xx, xu, uu]))
        return plane.integrate_bins((edges - belief.origin) / fused_sigma)[:, :, 0]

    def _build_independent_plane(self, cue: int) -> _QuadraticModel:
        """Return the plane of the standardized cues, target first, with the odds of independent causes."""
        belief, encoding = self.coefficients[cue], self.model.encoding
        modality_x, modality_u = encoding[cue], encoding[1 - cue]
        x_means = (modality_x.compute_mean(self.block.stimuli[cue]) - belief.origin) / modality_x.sigma
        u_means = (modality_u.compute_mean(self.block.stimuli[1 - cue]) - belief.origin) / modality_u.sigma
        scales = [1, modality_x.sigma**2, modality_x.sigma * modality_u.sigma, modality_u.sigma**2]
        log_odds = np.multiply([belief.constant, belief.tt, belief.tu, belief.uu], scales)
        return _QuadraticModel(x_means, u_means, -log_odds)

    def _standardize_edges(self, cue: int, edges: Floats) -> Floats:
        """Return the standardized cue at which the estimate given independent causes equals each edge."""
        belief = self.coefficients[cue]
        return (edges - belief.origin) / (belief.independent_weight * self.model.encoding[cue].sigma)


@compile_kernel
def _estimate_steepness(x_means: Floats, u_means: Floats, log_odds: Floats) -> float:
    """Estimate the largest slope of the log odds where they cross 0 near a condition; at least 1."""
    constant, xx, xu, uu = log_odds
    curvature, max_slope = xx + uu, 1.0
    for i in range(len(x_means)):
        x, u = x_means[i], u_means[i]
        logit = constant + xx * x * x + xu * x * u + uu * u * u
        slope = math.sqrt((2 * xx * x + xu * u) ** 2 + (xu * x + 2 * uu * u) ** 2)
        if abs(logit) < 4.5 * slope + 20 * abs(curvature):
            max_slope = max(max_slope, math.sqrt(max(slope**2 - 4 * curvature * logit, 0.0)))
    return max_slope


@compile_kernel
def _integrate_strip(
    x_rule: tuple[Floats, Floats, Indices],
    u: Floats,
    u_weights: Floats,
    conditions: tuple[Floats, Indices, Floats, Indices],
    log_odds: Floats,
    sums: Floats,
) -> None:
    """Add the integral over one bin of u to ``sums``, of shape (conditions, x bins)."""
    # Condition c has the means x_means[c] and u_means[u_indices[c]]; ``order`` sorts x_means.
    (x, x_weights, x_bins), (x_means, order, u_means, u_indices) = x_rule, conditions
    weights, inner_integrals = np.empty((len(u), len(u_means))), np.empty(len(u_means))
    starts, stops = np.zeros(len(u), np.intp), np.zeros(len(u), np.intp)  # of the means near each node
    for j in range(len(u)):
        for mean in u_means:
            starts[j] += mean < u[j] - TRUNCATION_SIGMAS
            stops[j] += mean <= u[j] + TRUNCATION_SIGMAS
        for k in range(starts[j], stops[j]):
            weights[j, k] = u_weights[j] * math.exp(-((u[j] - u_means[k]) ** 2) / 2) / (2 * math.pi)
    first_index = 0
    for i in range(len(x) if len(u) else 0):
        inner_integrals.fill(0.0)
        c0, c1, c2 = log_odds[0] + log_odds[1] * x[i] ** 2, log_odds[2] * x[i], log_odds[3]
        for j in range(len(u)):
            logit = c0 + (c1 + c2 * u[j]) * u[j]
            if logit > -36:
                probability = 1 / (1 + math.exp(-logit)) if logit < 36 else 1.0
                for k in range(np.uintp(starts[j]), np.uintp(stops[j])):
                    inner_integrals[k] += probability * weights[j, k]
        while first_index < len(order) and x_means[order[first_index]] < x[i] - TRUNCATION_SIGMAS:
            first_index += 1
        for n in range(first_index, len(order)):
            condition = order[n]
            if x_means[condition] > x[i] + TRUNCATION_SIGMAS:
                break
            weight = x_weights[i] * math.exp(-((x[i] - x_means[condition]) ** 2) / 2)
            sums[condition, x_bins[i]] += weight * inner_integrals[u_indices[condition]]
