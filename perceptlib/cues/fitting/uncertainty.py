"""The uncertainty of a fit: Wald statuses, profile intervals, posterior samples and cross-validation.

With ``joint=False`` the likelihood treats the two reports of a trial as independent, although they share
their cues. That overstates the evidence, so intervals and samples divide the log-likelihood by the ratio of
the sandwich variance to the nominal variance (Chandler & Bate 2007).
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting import optimizer
from perceptlib.cues.fitting.objectives import GroupedObjective, LogLikelihood
from perceptlib.cues.fitting.optimizer import MAX_STEP, Evaluation, Objective, evaluate_derivatives
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.cues.fitting.ranges import Interval
from perceptlib.errors import InputError

Seed = int | np.random.Generator | None

CRITICAL_DECREASE = 1.92  # the decrease in log-likelihood at each end of a 95% interval
STEPS_PER_CHECK = 100  # the steps of the sampler between tests of convergence


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Displayable):  # numpydoc ignore=PR01
    """Draws from the posterior of the free parameters, as returned by ``Fit.sample``.

    Attributes
    ----------
    names : list of str
        The labels of the parameters.
    chain : ndarray, shape (step_count, walker_count, parameter_count)
        The draws, without the first third of the steps.
    effective_size : ndarray, shape (parameter_count,)
        The equivalent number of independent draws.
    converged : bool
        Whether every parameter reached the requested effective size, in a chain at least 25
        autocorrelation times long.
    """

    names: list[str]
    chain: Floats
    effective_size: Floats
    converged: bool

    def to_frame(self) -> pd.DataFrame:
        """Return the draws as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each draw, and one column for each parameter.
        """
        return pd.DataFrame(self.chain.reshape(-1, len(self.names)), columns=self.names)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the median and the central credible interval of each parameter.

        Parameters
        ----------
        level : float
            The probability within the interval.

        Returns
        -------
        pandas.DataFrame
            The columns ``median``, ``low``, ``high`` and ``effective_size``, indexed by parameter.
        """
        table = self.to_frame().quantile([0.5, (1 - level) / 2, (1 + level) / 2]).T
        table = table.set_axis(["median", "low", "high"], axis=1)
        return table.assign(effective_size=self.effective_size.round())

    _build_display_table = summary

    def _format_heading(self) -> list[str]:
        """State the number of draws and whether they converged."""
        return [f"{self.chain[..., 0].size:,} posterior draws, {'' if self.converged else 'not '}converged"]


def classify_estimates(objective: GroupedObjective, maximum: Evaluation) -> dict[str, ParameterStatus]:
    """Return the status of each parameter from its 95% Wald interval, which is cheap but approximate."""
    half_widths = 1.96 * np.sqrt(np.diag(maximum.compute_covariance()))
    unbounded_half_widths = 1.96 * np.sqrt(np.diag(maximum.compute_covariance(box_size=10)))
    # Only the box limits a flat ridge, which may curve and so extend much further.
    half_widths *= np.where(unbounded_half_widths > 5 * half_widths, 3, 1)
    statuses = {}
    for index, axis in enumerate(objective.space.axes):
        position, half_width = float(maximum.x[index]), float(half_widths[index])
        if half_width > 0.5:
            half_width = 1.0
            if position in (0, 1):  # the objective is flat here, but may still exclude the other bound
                opposite_x = maximum.x.copy()
                opposite_x[index] = 1 - position
                half_width = 1.0 if objective(opposite_x) > maximum.value - CRITICAL_DECREASE else 0.0
        estimate, low, high = map(axis.to_value, (position, position - half_width, position + half_width))
        statuses[axis.key.label] = axis.classify_estimate(estimate, low, high)
    return statuses


def compute_profile_intervals(
    likelihood: LogLikelihood, x: Floats, level: float, indices: Iterable[int]
) -> list[Interval]:
    """Return, for each parameter in ``indices``, the values that a likelihood-ratio test does not reject."""
    # The cap on sigma_p may have left x below the maximum.
    maximum = optimizer.find_local_maximum(likelihood, x)
    decreases = (
        compute_variance_inflation(likelihood, maximum) * NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2
    )

    def find_limit(index: int, direction: int) -> float:
        """Return one end of the interval, as a value of the parameter."""
        position = _find_profile_limit(likelihood, maximum, index, direction, decreases[index])
        return likelihood.space.axes[index].to_value(position)

    return [(find_limit(index, -1), find_limit(index, +1)) for index in indices]


def evaluate_profile(objective: Objective, neighbor: Evaluation, index: int, position: float) -> Evaluation:
    """Maximize ``objective`` with parameter ``index`` at ``position``, starting near ``neighbor``."""
    # Start on the ridge that the covariance predicts, unless moving the one parameter alone is better.
    covariances = neighbor.compute_covariance()[index]
    ridge_direction = covariances / covariances[index]
    ridge_start = np.clip(neighbor.x + ridge_direction * (position - neighbor.x[index]), 0, 1)
    axis_start = neighbor.x.copy()
    ridge_start[index] = axis_start[index] = position
    start = max(ridge_start, axis_start, key=objective)
    point = optimizer.find_local_maximum(objective, start, [index], tolerance=5e-3)

    # Complete the Jacobian with the row of the fixed parameter.
    terms, other_indices = objective.compute_terms(point.x), np.delete(range(len(point.x)), index).tolist()
    jacobian = point.jacobian + evaluate_derivatives(objective, point.x, other_indices, terms).jacobian
    return Evaluation(point.x, point.value, *objective.compute_derivatives(terms, jacobian), jacobian)


def _find_profile_limit(
    objective: Objective, maximum: Evaluation, index: int, direction: int, decrease: float
) -> float:
    """Return the position, in ``direction`` (±1), where the profile of ``index`` is ``decrease`` lower.

    The root deviance sqrt(2 · (maximum − profile)) is nearly linear in the position, so Newton's method,
    safeguarded by bisection, needs one or two evaluations of the profile.
    """
    bound, target_root = float(direction > 0), math.sqrt(2 * decrease)
    wald_distance = target_root * math.sqrt(maximum.compute_covariance()[index, index])
    position = maximum.x[index] + direction * min(wald_distance, MAX_STEP / 2)
    inner_point, outer_position = maximum, None  # the bracket
    for _ in range(25):
        if inner_point.x[index] == bound:
            return bound
        position = min(max(position, 0.0), 1.0)
        point = evaluate_profile(objective, inner_point, index, position)
        root_deviance = math.sqrt(2 * max(maximum.value - point.value, 0.0))
        if root_deviance < target_root:
            inner_point = point
        else:
            outer_position = position
        if direction * point.gradient[index] < 0 < root_deviance:  # Newton's step
            position -= (target_root - root_deviance) * root_deviance / point.gradient[index]
            if abs(root_deviance - target_root) < 0.05 and abs(position - point.x[index]) < 0.02:
                return min(max(position, 0.0), 1.0)
        inner_end = inner_point.x[index]
        outer_end = inner_end + direction * MAX_STEP if outer_position is None else outer_position
        # If the position is outside the bracket, extend or bisect instead.
        if not 0 < direction * (position - inner_end) < direction * (outer_end - inner_end):
            position = outer_end if outer_position is None else (inner_end + outer_end) / 2
        if abs(outer_end - inner_end) < 1e-4:
            break
    return bound if outer_position is None else outer_position


def sample_posterior(
    likelihood: LogLikelihood, x: Floats, min_effective_size: int, max_steps: int, rng: Seed
) -> Samples:
    """Run emcee from around ``x`` until each effective sample size reaches ``min_effective_size``."""
    import emcee

    space, maximum, rng = likelihood.space, evaluate_derivatives(likelihood, x), np.random.default_rng(rng)
    if not space.axes:
        raise InputError("Every parameter is fixed, so there is nothing to sample.", parameter="fixed")
    temperature = compute_variance_inflation(likelihood, maximum).mean()

    def compute_log_posterior(point: Floats) -> float:
        """Return the unnormalized log posterior density, with the likelihood tempered."""
        if point.min() < 0 or point.max() > 1:
            return -math.inf
        axis_positions = zip(space.axes, point.tolist(), strict=True)
        return likelihood(point) / temperature + sum(
            axis.compute_log_prior(position) for axis, position in axis_positions
        )

    walker_count = max(16, 4 * len(x))
    covariance = np.linalg.inv(maximum.information + 100 * np.eye(len(x))) / 4
    start_points = 1 - np.abs(1 - np.abs(rng.multivariate_normal(x, covariance, walker_count)))  # reflected
    state = emcee.State(start_points, random_state=np.random.RandomState(rng.integers(2**32)).get_state())
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(walker_count, len(x), compute_log_posterior, moves=moves)
    converged = False
    while not converged and sampler.iteration < max_steps:
        state = sampler.run_mcmc(state, min(STEPS_PER_CHECK, max_steps - sampler.iteration))
        chain = sampler.get_chain(discard=sampler.iteration // 3)
        with np.errstate(invalid="ignore"):  # a walker that has not moved has no autocorrelation
            autocorr_times = emcee.autocorr.integrated_time(chain, tol=0)
            autocorr_times = np.nan_to_num(autocorr_times, nan=len(chain)).clip(1)
        effective_sizes = walker_count * len(chain) / autocorr_times
        converged = bool(
            effective_sizes.min() >= min_effective_size and len(chain) >= 25 * autocorr_times.max()
        )
    if not converged:
        label = space.labels[effective_sizes.argmin()]
        problem = f"After {max_steps:,} steps, {label} has an effective size of only"
        advice = "Raise most_steps, or fix the parameters that are undetermined."
        warnings.warn(f"{problem} {effective_sizes.min():.0f}. {advice}", stacklevel=3)
    return Samples(space.labels, np.apply_along_axis(space.to_values, 2, chain), effective_sizes, converged)


def compute_held_out_score(likelihood: LogLikelihood, x: Floats, stimuli: Floats, fold_count: int) -> float:
    """Return the cross-validated log-likelihood, refitting from ``x`` without each fold in turn.

    The folds are stratified by ``stimuli`` and deterministic, so every model has the same folds.
    """
    fold_indices = np.empty(len(stimuli), int)
    fold_indices[np.lexsort(stimuli.T)] = np.arange(len(fold_indices)) % fold_count
    # Training folds without an outlier do not imply a lapse rate of 0, so allow for half a response.
    min_lapse = 0.5 / likelihood.counts.sum()
    min_x = [axis.to_position(min_lapse) if axis.key.name == "lapse" else 0 for axis in likelihood.space.axes]
    total_score = 0.0
    for fold_index in range(fold_count):
        maximum = optimizer.refine_maximum(likelihood.select_trials(fold_indices != fold_index), [x])
        total_score += likelihood.select_trials(fold_indices == fold_index)(np.maximum(maximum.x, min_x))
    return total_score


def compute_variance_inflation(likelihood: LogLikelihood, maximum: Evaluation) -> Floats:
    """Return each parameter's sandwich variance divided by its nominal variance; at least 1."""
    covariance = maximum.compute_covariance()
    variances = likelihood.compute_sandwich_variances(covariance, maximum.jacobian)
    return np.maximum(variances / np.diag(covariance), 1)
