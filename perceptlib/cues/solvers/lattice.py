"""The lattice solver, which serves any observer by running its equations on a mesh of cues.

The method has four steps:

1. Build a ``Mesh`` that covers the cues of every condition. The noise of a cue then selects a mesh point,
   and spreads the cue over a narrow component around that point.
2. Evaluate the observer once on the mesh. Each ``Outcome`` of its strategy yields a table of reports, of
   weights and of decision variables.
3. Compute the ``Moments`` of the reports within each component. Across one component a report is nearly
   linear in the cues, so it is nearly Gaussian, and an Edgeworth term accounts for its skew. A decision
   boundary truncates the component analytically, which keeps the result smooth in the parameters.
4. Sum the components (``mixtures``). Every condition is a mixture of the same components with its own
   weights, so a trial costs the same whether or not its stimuli recur.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, chain, product

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair, Values, logistic
from perceptlib.cues.model.observer import ResolvedObserver
from perceptlib.cues.model.posterior import Posterior
from perceptlib.cues.model.strategies import Outcome
from perceptlib.cues.solvers import mixtures
from perceptlib.cues.solvers.blocks import Block
from perceptlib.cues.solvers.mesh import MAX_SKEW, Mesh, Moments, apply_stencil, clip_infinite, has_jump

# Mesh points per sigma. The errors of single trials' densities cancel in a likelihood, and so do those of
# many conditions, so these use the coarse mesh.
COARSE_RESOLUTION, FINE_RESOLUTION, DISCONTINUOUS_RESOLUTION = 3.0, 4.5, 6.5
CONDITION_COUNT_THRESHOLD = 100  # in a larger block, each condition is presumably a single trial
BATCH_SIZE = 500  # conditions at a time, so that their sums stay in the CPU cache
_NO_EDGES, _ZERO_EDGES = np.empty(0), [np.zeros(1)] * 2

Outcomes = list[Outcome[Values]]


class LatticeSolver:
    """The ``Solver`` for any observer.

    With ``split_peaks``, the observer reports the mode of two Gaussians. Each peak then becomes an outcome
    of its own, so that no component straddles the jump from one peak to the other.
    """

    def __init__(
        self, model: ResolvedObserver, block: Block, sigma_motor: float = 0.0, split_peaks: bool = False
    ) -> None:
        self.model, self.block, self.sigma_motor = model, block, sigma_motor
        self._split_peaks = split_peaks
        self._cache: dict[tuple[float, bool], tuple[Mesh, list[Outcome[Posterior]]]] = {}

    @property
    def _bin_resolution(self) -> float:
        """The mesh points per sigma for the probabilities of bins."""
        return FINE_RESOLUTION if len(self.block.rows) <= CONDITION_COUNT_THRESHOLD / 2 else COARSE_RESOLUTION

    def compute_bins(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that the report of ``cue`` is in each bin."""
        return _sum_bins(*self._evaluate_estimates([cue], self._bin_resolution), [edges], self.sigma_motor)

    def compute_joint_bins(self, edges: Pair) -> Floats:
        """Return the probability of each pair of bins."""
        mesh, outcomes = self._evaluate_estimates(
            [VISUAL, AUDITORY], FINE_RESOLUTION if len(edges[0]) < 20 else COARSE_RESOLUTION
        )
        return _sum_bins(mesh, outcomes, list(edges), self.sigma_motor)

    def compute_densities(self, cue: int, conditions: Indices, reports: Floats) -> Floats:
        """Return the density of each report in its condition."""
        mesh, outcomes = self._evaluate_estimates([cue], COARSE_RESOLUTION)
        densities = np.zeros(len(reports))
        for moments in map(mesh.compute_moments, outcomes):
            densities += self._sum_densities(mesh, moments, 0, conditions, reports)
        return densities

    def compute_joint_densities(self, conditions: Indices, r_v: Floats, r_a: Floats) -> Floats:
        """Return the densities of each pair, of its ``r_v`` and of its ``r_a``; shape (3, pairs).

        Only lapses need the two marginal densities, so they are left at 0 if the observer has none.
        """
        mesh, outcomes = self._evaluate_estimates([VISUAL, AUDITORY], COARSE_RESOLUTION)
        densities = np.zeros((3, len(r_v)))
        for moments in map(mesh.compute_moments, outcomes):
            mean_v, sigma_v, _ = _add_motor_noise(moments, VISUAL, self.sigma_motor)
            slope = moments.covariances[0, 1] / sigma_v  # of r_a on the standard score of r_v
            residual_variance = np.maximum(moments.covariances[1, 1] - slope**2, 0)
            residual_sigma = np.sqrt(residual_variance + self.sigma_motor**2)
            amplitude = moments.mass / (sigma_v * residual_sigma)
            tables = np.stack([amplitude, mean_v, 1 / sigma_v, moments.means[1], slope, 1 / residual_sigma])
            sums = mixtures.sum_densities(tables, mesh.rows, mesh.columns, conditions, r_v, r_a)
            densities[0] += sums / (2 * math.pi)
            if self.model.observer.lapse:
                for cue, reports in enumerate((r_v, r_a)):
                    densities[1 + cue] += self._sum_densities(mesh, moments, cue, conditions, reports)
        return densities

    def compute_means(self, cue: int) -> Floats:
        """Return the mean estimate in each condition."""
        return self.compute_moments(cue)[0]

    def compute_moments(self, cue: int) -> Pair:
        """Return the mean and the standard deviation of the estimate in each condition."""
        mesh, outcomes = self._evaluate_estimates([cue], FINE_RESOLUTION)
        sums = np.zeros((3, len(self.block.rows)))
        for moments in map(mesh.compute_moments, outcomes):
            raw_moments = 1, moments.means[0], moments.means[0] ** 2 + moments.covariances[0, 0]
            sums += [mesh.average_table(moments.mass * raw_moment) for raw_moment in raw_moments]
        mean, mean_square = sums[1:] / sums[0]
        return mean, np.sqrt(np.maximum(mean_square - mean**2, 1e-14 * mean_square))

    def compute_choices(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that each bin has the highest utility; shape (conditions, edges + 1)."""
        mesh, outcomes = self._evaluate_choices([cue], edges)
        upper_tails = [_compute_all_positive(mesh, outcomes, [i]) for i in range(len(edges))]
        return np.maximum(-np.diff(upper_tails, axis=0, prepend=1, append=0), 0).T

    def compute_joint_choices(self, edges: Floats) -> Floats:
        """Return the same for both cues; shape (conditions, edges + 1, edges + 1)."""
        (mesh, outcomes), edge_count = self._evaluate_choices([VISUAL, AUDITORY], edges), len(edges)
        # The joint survival function of the two choices. Its first and last indices are edges at ∓inf.
        survival = np.zeros((len(self.block.rows), edge_count + 2, edge_count + 2))
        survival[:, 0, 0] = 1
        for k in range(edge_count):
            survival[:, k + 1, 0] = _compute_all_positive(mesh, outcomes, [k])
            survival[:, 0, k + 1] = _compute_all_positive(mesh, outcomes, [edge_count + k])
        for i, j in product(range(edge_count), repeat=2):
            survival[:, i + 1, j + 1] = _compute_all_positive(mesh, outcomes, [i, edge_count + j])
        return np.maximum(np.diff(np.diff(survival, axis=1), axis=2), 0)

    def compute_unity(self) -> Floats:
        """Return the probabilities of reporting "different" and "same"."""
        compute_log_odds = self.model.belief.compute_log_odds
        if not self.model.strategy.is_stochastic:
            return self.compute_signs(compute_log_odds)
        mesh = Mesh(self.model, self.block, COARSE_RESOLUTION, is_discontinuous=False)
        log_odds = mesh.stack_tables(compute_log_odds(*mesh.cues))[0]
        return np.stack([mesh.average_table(apply_stencil(logistic(sign * log_odds))) for sign in (-1, 1)], 1)

    def compute_signs(self, function: Callable[[Floats, Floats], Values]) -> Floats:
        """Return the probabilities that ``function(x_v, x_a)`` is ≤ 0 and > 0; shape (conditions, 2)."""
        mesh = Mesh(self.model, self.block, self._bin_resolution, is_discontinuous=False)
        return _sum_bins(mesh, [Outcome([clip_infinite(function(*mesh.cues))])], _ZERO_EDGES, 0.0)

    def _evaluate_posteriors(
        self, points_per_sigma: float, is_discontinuous: bool = False
    ) -> tuple[Mesh, list[Outcome[Posterior]]]:
        """Return a mesh, and the posteriors on which the observer acts at its points."""
        key = points_per_sigma, is_discontinuous
        if key not in self._cache:
            mesh = Mesh(self.model, self.block, *key)
            if self.block.is_bimodal:
                self._cache[key] = mesh, self.model.list_outcomes(*mesh.cues)
            else:
                posterior = self.model.compute_unimodal_posterior(self.block.cues[0], mesh.cues[1])
                self._cache[key] = mesh, [Outcome([posterior, posterior])]
        return self._cache[key]

    def _evaluate_estimates(self, cues: list[int], points_per_sigma: float) -> tuple[Mesh, Outcomes]:
        """Return a mesh that suits the observer, and the estimates of ``cues`` at its points."""
        compute_estimate = self.model.strategy.estimate
        if self._split_peaks:
            # The mesh is fine because the lower peak can vanish close to a tie.
            mesh, (outcome,) = self._evaluate_posteriors(FINE_RESOLUTION)
            return mesh, _split_by_peak([outcome.reports[cue] for cue in cues])
        if self.model.belief.is_smooth and compute_estimate is Posterior.compute_mean:
            mesh, outcomes = self._evaluate_posteriors(points_per_sigma)
        elif self._is_discontinuous:
            mesh, outcomes = self._evaluate_posteriors(DISCONTINUOUS_RESOLUTION, is_discontinuous=True)
        else:
            mesh, outcomes = self._evaluate_posteriors(FINE_RESOLUTION)
        return mesh, [outcome.map_reports(compute_estimate, cues) for outcome in outcomes]

    @cached_property
    def _is_discontinuous(self) -> bool:
        """Whether any estimate jumps between neighbouring points of a coarse mesh."""
        mesh, outcomes = self._evaluate_posteriors(COARSE_RESOLUTION)
        posteriors = [outcome.reports[cue] for outcome in outcomes for cue in self.block.cues]
        tables = mesh.stack_tables(*map(self.model.strategy.estimate, posteriors))
        return any(map(has_jump, tables))

    def _evaluate_choices(self, cues: list[int], edges: Floats) -> tuple[Mesh, Outcomes]:
        """Return a mesh, and as reports log(max utility above / max utility below) by cue, then by edge."""
        compute_utilities = self.model.strategy.response_utility
        assert compute_utilities
        has_kinks = len(edges) > 1  # a maximum over several bins is not smooth
        points_per_sigma = DISCONTINUOUS_RESOLUTION if has_kinks else self._bin_resolution
        mesh, outcomes = self._evaluate_posteriors(points_per_sigma, has_kinks)

        def compute_log_ratios(posterior: Posterior) -> Floats:
            utilities = np.moveaxis(compute_utilities(posterior, edges), -1, 0) + 1e-9
            max_utility_below = list(accumulate(utilities[:-1], np.maximum))
            max_utility_above = list(accumulate(utilities[:0:-1], np.maximum))[::-1]
            return np.log(np.divide(max_utility_above, max_utility_below))

        ratio_outcomes = [outcome.map_reports(compute_log_ratios, cues) for outcome in outcomes]
        return mesh, [outcome.replace_reports(list(chain(*outcome.reports))) for outcome in ratio_outcomes]

    def _sum_densities(
        self, mesh: Mesh, moments: Moments, report_index: int, conditions: Indices, reports: Floats
    ) -> Floats:
        """Return one outcome's contribution to the density of each report."""
        mean, sigma, skew = _add_motor_noise(moments, report_index, self.sigma_motor)
        tables = np.stack([moments.mass / sigma, mean, 1 / sigma, skew / 6])
        densities = mixtures.sum_densities(tables, mesh.rows, mesh.columns, conditions, reports, reports)
        return np.maximum(densities, 0) / math.sqrt(2 * math.pi)


def _split_by_peak(posteriors: list[Posterior]) -> Outcomes:
    """Return an outcome for each combination of the posteriors' peaks; it occurs where they are highest."""
    peak_pairs = []
    for first_peak, second_peak, log_ratio in map(Posterior.find_peaks, posteriors):
        peak_pairs.append([(first_peak, log_ratio), (second_peak, -log_ratio)])
    combinations = (zip(*combination, strict=True) for combination in product(*peak_pairs))
    return [Outcome(peaks, 1.0, log_ratios) for peaks, log_ratios in combinations]


def _add_motor_noise(moments: Moments, report_index: int, sigma_motor: float) -> tuple[Floats, ...]:
    """Return the mean, sigma and skew of one report in each component, including motor noise."""
    variance = moments.covariances[report_index, report_index] + sigma_motor**2
    sigma = np.sqrt(variance)
    skew = np.clip(moments.third_cumulants[report_index] / (variance * sigma), -MAX_SKEW, MAX_SKEW)
    return moments.means[report_index], sigma, skew


def _sum_bins(mesh: Mesh, outcomes: Outcomes, edges: list[Floats], sigma_motor: float) -> Floats:
    """Return the probability of each bin of one report, or of each pair of bins of two, over all outcomes."""
    is_joint, condition_count = len(outcomes[0].reports) == 2, len(mesh.rows.stimulus_indices)
    has_few_edges = len(edges[0]) <= (1 if condition_count <= CONDITION_COUNT_THRESHOLD else 20)
    sum_outcome = _sum_bins_by_edge if has_few_edges and not is_joint else _sum_bins_by_component
    contributions = [
        sum_outcome(mesh, mesh.compute_moments(outcome), edges, sigma_motor) for outcome in outcomes
    ]
    return np.maximum(sum(contributions), 0)


def _sum_bins_by_edge(mesh: Mesh, moments: Moments, edges: list[Floats], sigma_motor: float) -> Floats:
    """Average one table of tail probabilities for each edge, which is faster for few edges."""
    mean, sigma, skew = _add_motor_noise(moments, 0, sigma_motor)
    z_scores = [(edge - mean) / sigma for edge in edges[0]]
    lower_tails = [mesh.average_table(moments.mass * mixtures.compute_cdf_table(z, skew)) for z in z_scores]
    upper_tail = mesh.average_table(moments.mass * mixtures.compute_cdf_table(-z_scores[-1], -skew))
    return np.vstack([np.diff(lower_tails, axis=0, prepend=0), upper_tail]).T


def _sum_bins_by_component(mesh: Mesh, moments: Moments, edges: list[Floats], sigma_motor: float) -> Floats:
    """Add each component to the few bins that it covers."""
    is_joint = len(moments.means) == 2
    moments_1 = _add_motor_noise(moments, 0, sigma_motor)
    moments_2 = _add_motor_noise(moments, 1, sigma_motor) if is_joint else moments_1
    correlation = np.clip(moments.covariances[0, -1] / (moments_1[1] * moments_2[1]), -1, 1)
    second_edges = edges[1] if is_joint else _NO_EDGES
    tables, batches = np.stack([moments.mass, *moments_1, *moments_2, correlation]), []
    for start in range(0, len(mesh.rows.stimulus_indices), BATCH_SIZE):
        rows, columns = (axis.slice_conditions(start, BATCH_SIZE) for axis in (mesh.rows, mesh.columns))
        batches.append(mixtures.sum_bins(tables, rows, columns, edges[0], second_edges))
    bins = np.concatenate(batches)
    return bins if is_joint else bins[..., 0]


def _compute_all_positive(mesh: Mesh, outcomes: Outcomes, report_indices: list[int]) -> Floats:
    """Return the probability that the one or two selected reports are all above 0."""
    projections = [
        outcome.replace_reports([outcome.reports[i] for i in report_indices]) for outcome in outcomes
    ]
    bins = _sum_bins(mesh, projections, _ZERO_EDGES, 0.0)
    return bins.reshape(len(bins), -1)[:, -1]
