"""Maximize an objective on the unit box by multistart damped Fisher scoring.

The objective is a function of many terms, such as the log probabilities of the responses. One Jacobian of
the terms, by forward differences, gives the gradient and an approximation to the negative Hessian: the
outer product of the scores (BHHH; Berndt, Hall, Hall & Hausman 1974), or the Gauss-Newton matrix for least
squares. A local search therefore converges in a few iterations, where a quasi-Newton method needs dozens.

There are three levels, none of which uses random numbers:

``find_local_maximum``
    A local search: Newton steps with Levenberg-Marquardt damping, an active set for the bounds, and one
    BFGS update of the curvature in each iteration.
``find_candidate_maxima``
    The global stage: local searches to a loose tolerance from many starts.
``refine_maximum``
    The final stage: local searches to the full tolerance from the candidates, and restarts from any
    other peak, or edge of a plateau, on a line scan through the best of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from perceptlib.cues.arrays import Floats, Mask

# Steps are in units of the box. Tolerances and gaps are in units of the objective (nats).
DIFFERENCE_STEP = 1e-6
COARSE_DIFFERENCE_STEP = 2e-4  # replaces DIFFERENCE_STEP where quadrature error corrupts the Jacobian
MAX_STEP = 0.3  # the trust region, in the maximum norm
MAX_ITERATIONS = 100
TOLERANCE = 2e-4  # a local search has converged when its predicted increase is below this
GLOBAL_TOLERANCE = 0.05  # replaces TOLERANCE in the global stage
MIN_DISTINCT_GAP = 0.5  # two maxima of the global stage that are closer in value count as one
MIN_IMPROVEMENT = 0.01  # a smaller difference in the final stage is a tie
MAX_GAP = 20.0  # a local maximum further below the best is discarded

# These thresholds are empirical.
EXTRAPOLATED_STEP_COUNT = 30  # a search is assumed to increase by at most this multiple of its last increase
DOUBLING_RATIO = 1.4  # a unit step is doubled if its increase exceeds this multiple of the prediction
DOUBLING_EXPONENT = 0.8  # that multiple grows as this power of the step's scale
BASIN_BASE_DECREASE = 4  # a basin extends this far below its maximum, plus 1 for each parameter
FLAT_AXIS_INFORMATION = 50  # an axis with less information and a small gradient is flat, and is scanned


class Objective(Protocol):
    """A function of terms, each of which is a smooth function of a point ``x`` in the unit box."""

    def compute_terms(self, x: Floats) -> Floats:
        """Return the terms at ``x``; shape (term_count,)."""

    def compute_value(self, terms: Floats) -> float:
        """Return the value of the objective for ``terms``."""

    def compute_derivatives(self, terms: Floats, jacobian: Floats) -> tuple[Floats, Floats]:
        """Return the gradient, and a positive semi-definite approximation to the negative Hessian."""

    def __call__(self, x: Floats) -> float:
        """Return the value of the objective at ``x``."""
        return self.compute_value(self.compute_terms(x))


class Evaluation(NamedTuple):
    """The value and the derivatives of an objective at one point.

    Attributes
    ----------
    x : ndarray, shape (parameter_count,)
        The point in the unit box.
    value : float
        The value of the objective.
    gradient : ndarray, shape (parameter_count,)
        Its gradient.
    information : ndarray, shape (parameter_count, parameter_count)
        The approximation to its negative Hessian.
    jacobian : ndarray, shape (parameter_count, term_count)
        The derivatives of its terms.
    converged : bool
        Whether a local search converged at ``x``.
    """

    x: Floats
    value: float
    gradient: Floats
    information: Floats
    jacobian: Floats
    converged: bool = False

    @property
    def active_bound_mask(self) -> Mask:
        """Whether each parameter is at a bound with a gradient that points out of the box."""
        return np.where(self.gradient > 0, self.x >= 1, self.x <= 0)

    def compute_covariance(self, box_size: float = 1.0) -> Floats:
        """Invert the information, regularized by ``box_size`` and by the gradient at each active bound."""
        bound_gradient = np.where(self.active_bound_mask, self.gradient, 0.0)
        return np.linalg.inv(self.information + np.diag(box_size**-2 + bound_gradient**2))


def evaluate_derivatives(
    objective: Objective,
    x: Floats,
    fixed_indices: Sequence[int] = (),
    terms: Floats | None = None,
    difference_step: float = DIFFERENCE_STEP,
) -> Evaluation:
    """Evaluate ``objective`` and its derivatives at ``x`` by forward differences.

    The rows of the Jacobian in ``fixed_indices`` are zero. Pass ``terms`` if they are already known at ``x``.
    """
    terms = objective.compute_terms(x) if terms is None else terms
    jacobian = np.zeros((len(x), len(terms)))
    for index in set(range(len(x))).difference(fixed_indices):
        step = difference_step if x[index] < 0.5 else -difference_step  # toward the inside of the box
        shifted_x = x.copy()
        shifted_x[index] += step
        jacobian[index] = (objective.compute_terms(shifted_x) - terms) / step
    gradient, information = objective.compute_derivatives(terms, jacobian)
    return Evaluation(x, objective.compute_value(terms), gradient, information, jacobian)


def find_candidate_maxima(
    objective: Objective,
    start_points: Iterable[Floats],
    min_start_count: int,
    scan_indices: list[int],
    nuisance_indices: list[int],
) -> list[Floats]:
    """Locate the highest local maxima approximately, by a local search from each of ``start_points``.

    Parameters
    ----------
    objective : Objective
        The function to maximize.
    start_points : iterable of ndarray
        The starting points, in the order in which to use them.
    min_start_count : int
        The search stops once it has used this many starts for each distinct maximum that it has found.
    scan_indices : list of int
        The prior probabilities, such as ``p_common``, along which the objective may be multimodal.
    nuisance_indices : list of int
        The parameters that differ little between maxima. Later searches first hold them at their values
        in the best maximum, which saves their columns of finite differences.

    Returns
    -------
    list of ndarray
        The best point, followed by those of the four highest distinct maxima that are between
        ``MIN_DISTINCT_GAP`` and 3 nats below it. The best point is usually one of the four, so at most
        three usually follow.
    """
    end_points: list[Evaluation] = []
    maxima: list[Evaluation] = []  # distinct, the highest first
    for start in start_points:
        # Where a prior probability is near 0, the nuisance parameters may be compensating for it.
        can_reuse = maxima and (maxima[0].x[scan_indices] > 0.25).all()
        reused_indices = nuisance_indices if can_reuse else []
        if reused_indices:
            start[reused_indices] = maxima[0].x[reused_indices]
        point = find_local_maximum(objective, start, reused_indices, GLOBAL_TOLERANCE, maxima)
        if reused_indices and point.converged:
            point = find_local_maximum(objective, point.x, tolerance=GLOBAL_TOLERANCE, known_maxima=maxima)
        end_points.append(point)
        if point.converged and all(abs(point.value - peak.value) > MIN_DISTINCT_GAP for peak in maxima):
            maxima = sorted([*maxima, point], key=lambda maximum: -maximum.value)
            maxima = [maximum for maximum in maxima if maximum.value > maxima[0].value - MAX_GAP]
        if maxima and len(end_points) >= min_start_count * len(maxima):
            break
    best_point = max(end_points, key=lambda point: point.value)
    alternatives = [point.x for point in maxima[:4] if MIN_DISTINCT_GAP < best_point.value - point.value < 3]
    return [best_point.x, *alternatives]


def refine_maximum(
    objective: Objective, candidates: Iterable[Floats], scan_indices: Sequence[int] = ()
) -> Evaluation:
    """Maximize from each of ``candidates``, then restart from line scans through the best, up to 3 times."""
    maxima: list[Evaluation] = []
    for candidate in candidates:
        maxima.append(find_local_maximum(objective, candidate, known_maxima=maxima))
    best_maximum = max(maxima, key=lambda point: point.value + MIN_IMPROVEMENT * point.converged)
    for _ in range(3):
        restart_points = _scan_for_restarts(objective, best_maximum, scan_indices)
        maxima = [find_local_maximum(objective, x, known_maxima=[best_maximum]) for x in restart_points]
        best_restart = max(maxima, key=lambda point: point.value, default=best_maximum)
        if not best_restart.value > best_maximum.value + MIN_IMPROVEMENT:
            break
        best_maximum = best_restart
    return best_maximum


def find_local_maximum(
    objective: Objective,
    x0: Floats,
    fixed_indices: Sequence[int] = (),
    tolerance: float = TOLERANCE,
    known_maxima: Sequence[Evaluation] = (),
    difference_step: float = DIFFERENCE_STEP,
) -> Evaluation:
    """Find a local maximum of ``objective`` by damped Newton steps from ``x0``.

    Parameters
    ----------
    objective : Objective
        The function to maximize.
    x0 : ndarray, shape (parameter_count,)
        The starting point.
    fixed_indices : sequence of int
        The parameters that stay at their values in ``x0``.
    tolerance : float
        The search has converged when the quadratic model predicts a smaller increase than this.
    known_maxima : sequence of Evaluation
        The search is abandoned if it enters the basin of one of these, or would still be over ``MAX_GAP``
        below one after ``EXTRAPOLATED_STEP_COUNT`` more steps like its last.
    difference_step : float
        The step of the forward differences.

    Returns
    -------
    Evaluation
        The last point. It is not ``converged`` if the search was abandoned or reached a limit.
    """
    point = evaluate_derivatives(objective, x0, fixed_indices, difference_step=difference_step)
    curvature, damping, stall_count = point.information, 1.0, 0
    for _ in range(MAX_ITERATIONS):
        # Raise the damping until the step is within the trust region and increases the objective.
        rejection_count = 0
        while True:
            step = _solve_bounded_step(point, curvature + damping * np.eye(len(x0)), fixed_indices)
            predicted_increase = float(step @ point.gradient - step @ curvature @ step / 2)
            if np.abs(step).max(initial=0) <= MAX_STEP and predicted_increase >= 0:
                # A heavily damped step predicts a small increase even far from the maximum.
                if predicted_increase < (tolerance if damping <= 1 else tolerance * 1e-2):
                    return point._replace(converged=True)
                x, terms, increase = _search_line(objective, point, step, predicted_increase)
                if increase > 0:
                    break
                rejection_count += 1
            if rejection_count == 4 and difference_step < COARSE_DIFFERENCE_STEP:
                # A discontinuity in the quadrature has probably corrupted the Jacobian.
                return find_local_maximum(
                    objective, point.x, fixed_indices, tolerance, known_maxima, COARSE_DIFFERENCE_STEP
                )
            if not damping < 1e12:
                return point
            damping = 4 * damping + abs(predicted_increase) / float(step @ step) / 4
        if increase > predicted_increase / 4:
            damping = max(damping / 10, 0.01)

        # Abandon a search that would duplicate a known maximum, or that cannot approach its value.
        optimistic_value = point.value + EXTRAPOLATED_STEP_COUNT * max(increase, predicted_increase) + MAX_GAP
        for maximum in known_maxima:
            if _is_in_basin(maximum, x, point.value + increase) or optimistic_value < maximum.value:
                return point

        # Accept the step.
        last_point, point = point, evaluate_derivatives(objective, x, fixed_indices, terms, difference_step)
        stall_count = stall_count + 1 if increase < tolerance else 0
        if stall_count == 3:  # numerical noise in the objective exceeds the remaining increase
            return point._replace(converged=True)
        curvature = _update_bfgs(
            point.information, point.x - last_point.x, last_point.gradient - point.gradient
        )
    return point


def _solve_bounded_step(point: Evaluation, curvature: Floats, fixed_indices: Sequence[int]) -> Floats:
    """Return the Newton step, freezing each parameter as it meets a bound and solving again for the rest."""
    step, free_mask = np.zeros(len(point.x)), ~point.active_bound_mask
    free_mask[list(fixed_indices)] = False
    while free_mask.any():
        substep, residual = np.zeros(len(step)), point.gradient - curvature @ step
        substep[free_mask] = np.linalg.solve(curvature[free_mask][:, free_mask], residual[free_mask])
        slack = np.where(substep > 0, 1.0, 0.0) - point.x - step
        fractions = np.divide(slack, substep, out=np.ones(len(step)), where=np.abs(substep) > np.abs(slack))
        blocking_index = fractions.argmin()
        step += fractions[blocking_index] * substep
        if fractions[blocking_index] == 1:
            break
        free_mask[blocking_index] = False
    return step


def _search_line(
    objective: Objective, point: Evaluation, step: Floats, predicted_increase: float
) -> tuple[Floats, Floats, float]:
    """Return (x, terms, increase) after ``step``, doubled while the increase is well above the prediction."""

    def evaluate_step(step_scale: float) -> tuple[Floats, Floats, float]:
        """Return (x, terms, increase) after ``step_scale`` times ``step``."""
        x = np.clip((point.x + step_scale * step).round(14), 0, 1)  # rounding lands exactly on a bound
        terms = objective.compute_terms(x)
        return x, terms, objective.compute_value(terms) - point.value

    # Far from a maximum the outer product overestimates the curvature, so the step is too short.
    (x, terms, increase), step_scale = evaluate_step(1), 1
    while (
        increase > DOUBLING_RATIO * predicted_increase * step_scale**DOUBLING_EXPONENT
        and 2 * step_scale * np.abs(step).max() < MAX_STEP
    ):
        step_scale *= 2
        next_x, next_terms, next_increase = evaluate_step(step_scale)
        if not next_increase > increase:
            break
        x, terms, increase = next_x, next_terms, next_increase
    return x, terms, increase


def _update_bfgs(curvature: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Apply one BFGS update, because the outer product is the Hessian only if the model is true."""
    predicted_change = curvature @ step
    observed_curvature, model_curvature = step @ gradient_change, step @ predicted_change
    if not observed_curvature > 0.05 * model_curvature > 0:
        return curvature
    curvature = curvature + np.outer(gradient_change, gradient_change / observed_curvature)
    return curvature - np.outer(predicted_change, predicted_change / model_curvature)


def _is_in_basin(maximum: Evaluation, x: Floats, value: float) -> bool:
    """Return whether ``x`` is near ``maximum``, with a ``value`` that its quadratic model accounts for."""
    decrease, displacement = maximum.value - value, x - maximum.x
    is_near = 0 < decrease < BASIN_BASE_DECREASE + len(x) and np.abs(displacement).max() < 0.15
    return bool(is_near and displacement @ maximum.information @ displacement < 4 * decrease)


def _scan_for_restarts(
    objective: Objective, maximum: Evaluation, scan_indices: Sequence[int]
) -> Iterator[Floats]:
    """Yield restart points on lines through ``maximum``, along ``scan_indices`` and every flat axis."""
    flat_axis_mask = (np.diag(maximum.information) < FLAT_AXIS_INFORMATION) & (np.abs(maximum.gradient) < 1)
    for index in sorted({*scan_indices, *np.flatnonzero(flat_axis_mask)}):
        step_count = 20 if index in scan_indices else 10
        scan_points = np.tile(maximum.x, (step_count + 1, 1))
        scan_points[:, index] = np.linspace(0, 1, step_count + 1)
        increases = np.array([objective(x) for x in scan_points]) - maximum.value

        # Restart from every other peak on the line, and from its highest point if that is an improvement.
        padded_increases = np.pad(increases, 1, constant_values=-np.inf)
        restart_mask = increases > np.maximum(padded_increases[:-2], padded_increases[2:]) + MIN_IMPROVEMENT
        restart_mask &= increases > -MAX_GAP
        restart_mask &= np.abs(scan_points[:, index] - maximum.x[index]) > 1 / step_count
        restart_mask[increases.argmax()] |= increases.max() > MIN_IMPROVEMENT

        # A local search halts on a plateau, and the objective may exceed the plateau's value next to it
        # only after the other parameters are optimized. So also restart from the points adjacent to one.
        plateau_mask = np.pad(np.abs(increases) < MIN_IMPROVEMENT, 1)
        if index in scan_indices and plateau_mask.sum() > 2:
            restart_mask |= ~plateau_mask[1:-1] & (plateau_mask[:-2] | plateau_mask[2:])
        yield from scan_points[restart_mask]
