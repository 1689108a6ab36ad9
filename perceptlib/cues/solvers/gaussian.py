"""The fast paths for a Gaussian belief, whose thresholds ``conic`` finds from a few coefficients."""

import math
from functools import partial

import numpy as np

from perceptlib.cues.arrays import AUDITORY, VISUAL, Floats, Indices, Pair, normal_density
from perceptlib.cues.model.beliefs import GaussianBelief
from perceptlib.cues.model.normal import compute_normal_bins, convert_tails_to_bins
from perceptlib.cues.solvers import conic
from perceptlib.cues.solvers.joint import integrate_joint_bins
from perceptlib.cues.solvers.quadrature import LOOSE_TOLERANCE, SMOOTH_TOLERANCE, Curves, integrate_curves
from perceptlib.cues.solvers.thresholds import ThresholdSolver

MAX_LOG_ODDS = 1e100  # log odds that no cue can outweigh; infinity would give NaN in the kernels


def expand_belief(belief: GaussianBelief) -> list[conic.Coefficients]:
    """Derive the coefficients for each target cue from the belief's own equations.

    Under either hypothesis, the weight of the target cue is the posterior's variance over the cue's. The
    slope of the log odds along a cue is the difference of the two estimates over the cue's variance, which
    gives their quadratic terms.
    """
    origin, V, A = belief.source_prior.mean, belief.V, belief.A
    sigma_v, sigma_a = math.sqrt(V), math.sqrt(A)
    posterior_v = belief.compute_common_posteriors(origin, origin + sigma_a)[VISUAL]
    posterior_a = belief.compute_common_posteriors(origin + sigma_v, origin)[AUDITORY]
    weight_va = float(posterior_v.mean - origin) / sigma_a
    weight_av = float(posterior_a.mean - origin) / sigma_v
    weight_v = belief.compute_unimodal_posterior(VISUAL, origin).sigma ** 2 / V
    weight_a = belief.compute_unimodal_posterior(AUDITORY, origin).sigma ** 2 / A
    constant = min(max(float(belief.compute_log_odds(origin, origin)), -MAX_LOG_ODDS), MAX_LOG_ODDS)
    vv, va, aa = -weight_va * weight_v / (2 * V), weight_va / V, -weight_av * weight_a / (2 * A)
    return [
        conic.Coefficients(
            origin, posterior_v.sigma**2 / V, weight_va, weight_v, constant, vv, va, aa, sigma_v
        ),
        conic.Coefficients(
            origin, posterior_a.sigma**2 / A, weight_av, weight_a, constant, aa, va, vv, sigma_a
        ),
    ]


class GaussianSolver(ThresholdSolver):
    """The ``Solver`` for model averaging: two linear estimates, weighted by quadratic log odds.

    It is also the base class of the other solvers for a Gaussian belief, which share its ``coefficients``.
    """

    @property
    def belief(self) -> GaussianBelief:
        """The observer's belief."""
        assert isinstance(self.model.belief, GaussianBelief)
        return self.model.belief

    _coefficients: list[conic.Coefficients] | None = None

    @property
    def coefficients(self) -> list[conic.Coefficients]:
        """The coefficients of the belief, with each cue as the target."""
        self._coefficients = self._coefficients or expand_belief(self.belief)
        return self._coefficients

    @property
    def is_certain(self) -> bool:
        """Whether the observer considers only one hypothesis, so that every strategy is averaging."""
        return abs(self.coefficients[VISUAL].constant) == MAX_LOG_ODDS

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return the thresholds of the posterior mean."""
        evaluate_curves = partial(conic.find_averaging_thresholds, edges, self.coefficients[cue][:])
        return Curves(evaluate_curves, np.empty((len(edges), 0)), SMOOTH_TOLERANCE)

    def build_unity_curves(self) -> Curves:
        """Return the two branches of the conic on which the log odds are 0. They meet at its vertices."""
        origin, _, _, _, constant, tt, tu, uu, _ = self.coefficients[VISUAL]
        # With t = x_v and u = x_a, the branches are t = slope·u ± √(offset + growth·u²).
        slope, offset, growth = 0.0, max(constant, 0.0), 0.0
        if not self.is_certain:
            slope, offset = -tu / (2 * tt), -constant / tt
            growth = max(slope**2 - uu / tt, 0.0)

        def evaluate_curves(x: Floats, curve_indices: Indices) -> Floats:
            half_width = np.sqrt(np.maximum(offset + growth * (x - origin) ** 2, 0))
            return origin + slope * (x - origin) + (2 * curve_indices[:, None] - 1) * half_width

        vertex = math.sqrt(-offset / growth) if offset < 0 < growth else math.inf
        return Curves(evaluate_curves, np.array([[origin - vertex, origin + vertex]] * 2))


class SelectionSolver(GaussianSolver):
    """The ``Solver`` for model selection."""

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return the thresholds of the selected estimate, which have kinks where w = ½."""
        if self.is_certain:
            return super().build_curves(cue, edges)
        evaluate_curves = partial(conic.find_selection_thresholds, edges, self.coefficients[cue][:])
        kinks = conic.find_selection_kinks(edges, self.coefficients[cue][:])
        kinks.sort()
        return Curves(evaluate_curves, kinks, SMOOTH_TOLERANCE)


class MapSolver(GaussianSolver):
    """The ``Solver`` for the posterior mode, and for the choice of the most probable bin."""

    def build_curves(self, cue: int, edges: Floats) -> Curves:
        """Return the thresholds of the posterior mode."""
        if self.is_certain:
            return super().build_curves(cue, edges)

        def evaluate_curves(x: Floats, curve_indices: Indices) -> Floats:
            order = np.lexsort((x[:, -1], x[:, 0]))
            return conic.find_mode_thresholds(edges, self.coefficients[cue][:], x, curve_indices, order)

        return Curves(evaluate_curves, np.empty((len(edges), 0)), LOOSE_TOLERANCE)

    def compute_choices(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that each bin has the most posterior mass."""
        tails = integrate_curves(self._build_choice_curves(cue, edges), self.build_layout(cue))
        return convert_tails_to_bins(tails[0])

    def compute_joint_choices(self, edges: Floats) -> Floats:
        """Return the probability of each pair of choices."""
        curves = [self._build_choice_curves(cue, edges) for cue in (VISUAL, AUDITORY)]
        return integrate_joint_bins([self.build_layout(VISUAL), self.build_layout(AUDITORY)], curves)

    def _build_choice_curves(self, cue: int, edges: Floats) -> Curves:
        """Return the thresholds at which the chosen bin crosses each edge."""
        evaluate_curves = partial(conic.find_choice_thresholds, edges, self.coefficients[cue][:])
        return Curves(evaluate_curves, np.empty((len(edges), 0)), LOOSE_TOLERANCE)


class LinearSolver(GaussianSolver):
    """The ``Solver`` for one hypothesis or one cue, where the estimate itself is Gaussian."""

    def compute_bins(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that the report of ``cue`` is in each bin."""
        means, sigma = self._compute_normal(cue)
        return compute_normal_bins(edges, means, math.hypot(sigma, self.sigma_motor))

    def compute_densities(self, cue: int, conditions: Indices, reports: Floats) -> Floats:
        """Return the density of each report in its condition."""
        means, sigma = self._compute_normal(cue)
        return normal_density(reports, means[conditions], math.hypot(sigma, self.sigma_motor))

    def compute_means(self, cue: int) -> Floats:
        """Return the mean estimate in each condition."""
        return self._compute_normal(cue)[0]

    def compute_moments(self, cue: int) -> Pair:
        """Return the mean and the standard deviation of the estimate in each condition."""
        means, sigma = self._compute_normal(cue)
        return means, np.full(len(means), sigma)

    def compute_choices(self, cue: int, edges: Floats) -> Floats:
        """Return the probability that each bin has the most posterior mass, given only ``cue``."""
        unimodal_belief = self.coefficients[cue]._replace(constant=-MAX_LOG_ODDS, tt=0.0, tu=0.0, uu=0.0)
        x_other, modality = np.zeros((len(edges), 1)), self.model.encoding[cue]
        thresholds = conic.find_choice_thresholds(
            edges, unimodal_belief[:], x_other, np.arange(len(edges))
        ).ravel()
        return compute_normal_bins(thresholds, modality.compute_mean(self.block.stimuli[cue]), modality.sigma)

    def _compute_normal(self, cue: int) -> tuple[Floats, float]:
        """Return the mean of the estimate in each condition, and its standard deviation."""
        target_modality, other_modality = self.model.encoding[cue], self.model.encoding[1 - cue]
        t = target_modality.compute_mean(self.block.stimuli[cue])
        if not self.block.is_bimodal:
            mean, sigma = self.belief.compute_unimodal_posterior(cue, t)
            return np.asarray(mean), target_modality.sigma * (sigma / self.model.observer.sigmas[cue]) ** 2
        u = other_modality.compute_mean(self.block.stimuli[1 - cue])
        origin, target_weight, other_weight, independent_weight, constant = self.coefficients[cue][:5]
        if constant <= 0:
            target_weight, other_weight = independent_weight, 0.0
        means = origin + target_weight * (t - origin) + other_weight * (u - origin)
        return means, math.hypot(target_weight * target_modality.sigma, other_weight * other_modality.sigma)
