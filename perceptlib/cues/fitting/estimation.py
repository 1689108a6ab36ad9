"""Fit one model to one subject's trials, by maximum likelihood or least squares.

``fit`` takes these steps:

1. Extract the trials that have a response (``data``).
2. Fix the parameters that the design cannot identify (``identifiability``).
3. Map the free parameters to the unit box (``parameter_space``), and build the objective (``objectives``).
4. Screen Sobol points for starts, and find candidate maxima of a cheaper surrogate (``optimizer``).
5. Refine the candidates on the full objective (``optimizer``).
6. Cap ``sigma_p`` (``identifiability``), and classify each estimate from the curvature (``uncertainty``).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_int
from perceptlib.cues.arrays import Floats
from perceptlib.cues.fitting import data as fit_data
from perceptlib.cues.fitting.identifiability import CALIBRATION, cap_prior_width, resolve_fixed_parameters
from perceptlib.cues.fitting.models import ModelLike, to_model
from perceptlib.cues.fitting.objectives import GroupedObjective, LogLikelihood, SquaredError
from perceptlib.cues.fitting.optimizer import Evaluation, find_candidate_maxima, refine_maximum
from perceptlib.cues.fitting.parameter_space import ParameterSpace, ParameterStatus
from perceptlib.cues.fitting.ranges import RANGES
from perceptlib.cues.fitting.result import Fit
from perceptlib.cues.fitting.uncertainty import classify_estimates
from perceptlib.errors import Hint, InputError

POINTS_PER_START = 6  # the Sobol points that are screened for each start
SURROGATE_TERM_COUNT = 800  # the surrogate keeps about this many distinct responses
SOBOL_BATCHES = (0, 1, 2, 3)  # even batches cover each axis's start_limits, and odd batches the whole box
START_LIMIT_BATCHES = SOBOL_BATCHES[::2]
MAX_LAPSE = RANGES["lapse"].bounds[1]  # the default upper bound of the lapse rate
NUISANCE_FIELDS = (*CALIBRATION, "lapse", "sigma_motor", "attention_v", "attention_a")


def fit(
    model: ModelLike,
    task: fit_data.TaskLike,
    trials: pd.DataFrame | fit_data.ProportionTable,
    *,
    fixed: Mapping[str, object] | None = None,
    free: Iterable[str] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    vary: Mapping[str, str | Iterable[str]] | None = None,
    paper: bool = False,
    objective: str | None = None,
    joint: bool | None = None,
    pool: bool = False,
    starts: int = 4,
) -> Fit:
    """Fit an observer to one subject's trials. The result is deterministic.

    Parameters
    ----------
    model : Model or subclass of Observer
        The model. ``Model`` describes which parameters are fitted by default.
    task : Task or Several
        The task that produced the trials.
    trials : pandas.DataFrame or proportions
        A table from ``read_trials`` or ``simulate``, or response proportions such as
        ``published.beierholm_figure2()``.
    fixed : dict, optional
        Values to hold constant, such as ``{"lapse": 0, "strategy": "matching"}``. ``{"sigma_p": None}``
        gives ``Fusion`` or ``Segregation`` a flat prior. This option and the next three override those of
        ``model``.
    free : iterable of str, optional
        Parameters to fit that would be fixed by default, such as ``["mu_p"]``.
    bounds : dict of str to (float, float), optional
        Bounds that replace those scaled to the stimuli, such as ``{"sigma_a": (1, 30)}``.
    vary : dict of str to str or list of str, optional
        For each parameter, the columns for each of whose values it has a separate estimate, such as
        ``{"p_common": "block"}``. ``{"sigma_v": []}`` gives one estimate for all reliability levels.
    paper : bool
        Fit as Beierholm et al. (2007) do: no gains, offsets, lapses or motor noise, and the reports scored
        as independent. ``free`` restores any of those parameters.
    objective : {"likelihood", "r_squared"}, optional
        The quantity to maximize; by default the likelihood for trials, and R² for proportions. A fit by R²
        uses the bisensory conditions, and has no gains, offsets or lapses.
    joint : bool, optional
        Whether to score the two reports of a trial as a pair instead of as independent. By default they are
        scored as a pair wherever they have a joint probability.
    pool : bool
        Treat several subjects as one observer. Use ``fit_many`` to fit each separately.
    starts : int
        The minimum number of local searches, from 1 to 1000. It is tripled for a deterministic strategy that
        selects one hypothesis, if a prior probability is free and the responses are discrete. The search
        runs that many for each distinct maximum that it finds, up to four times that many in total (twice,
        for an observer composed with another noise or prior).

    Returns
    -------
    Fit
        The estimates, with methods for intervals, samples and a goodness-of-fit check.

    Raises
    ------
    InputError
        If an option is invalid, the trials do not match the task, there are several subjects without
        ``pool``, or the model has more than 60 free parameters.

    Examples
    --------
    >>> from perceptlib import cues
    >>> task = cues.Buttons([-10, -5, 0, 5, 10])
    >>> trials = cues.simulate(cues.Fusion(sigma_v=2, sigma_a=8, sigma_p=12), task, rng=0)
    >>> list(cues.fit(cues.Fusion, task, trials, paper=True).parameters)
    ['sigma_v', 'sigma_a', 'sigma_p']
    """
    model = to_model(model, fixed=fixed, free=free, bounds=bounds, vary=vary)
    start_count = validate_int("starts", starts, 1, 1000)
    if fit_data.is_proportion_table(trials):
        objective_name = validate_choice("objective", objective or "r_squared", ["r_squared"])
        data, unanswered_count, subject = fit_data.extract_proportions(task, trials), 0, None
    else:
        objective_name = validate_choice("objective", objective or "likelihood", ["likelihood", "r_squared"])
        vary_columns = [column for columns in model.vary.values() for column in columns]
        data, unanswered_count = fit_data.extract_trials(task, trials, vary_columns)
        subject = fit_data.identify_subject(trials, pool)
    is_least_squares = objective_name == "r_squared"
    if joint and is_least_squares:
        hint = Hint("R² scores each report separately, so maximize the likelihood", "objective", "likelihood")
        raise InputError.from_value("joint", joint, hint)
    joint = data.resolve_joint(False if joint is None and (paper or is_least_squares) else joint)
    model, fixed_reasons = resolve_fixed_parameters(model, data, paper, is_least_squares)

    space = ParameterSpace(model, data, joint)
    likelihood = LogLikelihood(space, data, joint)
    objective_function = SquaredError(space, data) if is_least_squares else likelihood
    maximum = _find_global_maximum(objective_function, data, joint, start_count)
    capped_maximum = None if is_least_squares else cap_prior_width(likelihood, maximum, data.span)
    estimate = capped_maximum or maximum
    statuses = classify_estimates(objective_function, estimate)
    if capped_maximum:
        statuses["sigma_p"] = ParameterStatus.NO_UPPER_LIMIT
    axis_bounds = {axis.key.label: (axis.low, axis.high) for axis in space.axes}
    return Fit(
        model=replace(model, free=(), bounds=axis_bounds, vary={**model.vary, **space.vary}),
        task=task,
        trials=data.table,
        subject=subject,
        objective=objective_name,
        joint=joint,
        parameters=space.to_parameters(estimate.x),
        status=statuses,
        log_likelihood=np.nan if data.is_proportions else likelihood(estimate.x),
        converged=maximum.converged,  # of the uncapped maximum, not of capped_maximum
        n_left_out=unanswered_count,
        held=fixed_reasons,
    )


def _find_global_maximum(
    objective: GroupedObjective, data: fit_data.FitData, joint: bool, min_start_count: int
) -> Evaluation:
    """Find candidate maxima of a surrogate from many starts, and refine them on ``objective``."""
    space, axes = objective.space, objective.space.axes
    # Scan the prior probabilities, such as p_common. The test of the upper bound excludes the lapse rate.
    scan_indices = [i for i, axis in enumerate(axes) if axis.kind == "probability" and axis.high > MAX_LAPSE]
    nuisance_indices = [i for i, axis in enumerate(axes) if axis.key.name in NUISANCE_FIELDS]

    # A strategy that switches at a threshold has plateaus and many maxima, above all for discrete responses.
    strategy = space.build_observer(space.groups[0], space.to_values(np.full(len(axes), 0.5))).decision_rule
    is_continuous = any(subtask.continuous for subtask in data.task.parts)
    has_threshold = strategy.selects_hypothesis and not strategy.is_stochastic
    is_multimodal = bool(scan_indices) and has_threshold and not is_continuous
    if is_multimodal:
        min_start_count, nuisance_indices = 3 * min_start_count, []

    # The surrogate of a likelihood subsamples the trials, and decorrelates gains and offsets. It scores the
    # reports as independent, unless both joint and is_multimodal are true. R² is its own surrogate.
    surrogate = objective
    if isinstance(objective, LogLikelihood):
        model, stride = space.model, max(round(len(objective.counts) / SURROGATE_TERM_COUNT), 1)
        if is_continuous and model.fixed.get("strategy") == "map":  # selection is similar and much faster
            model = replace(model, fixed={**model.fixed, "strategy": "selection"})
        surrogate_space = ParameterSpace(model, data, center_offsets=True)
        surrogate = LogLikelihood(surrogate_space, data, joint and is_multimodal, stride)

    start_points, candidates = _generate_starts(surrogate, min_start_count), []
    for x in find_candidate_maxima(surrogate, start_points, min_start_count, scan_indices, nuisance_indices):
        parameters = surrogate.space.to_parameters(x)
        if joint and "sigma_motor" in parameters:  # the surrogate barely constrains it, and 0 is a plateau
            parameters["sigma_motor"] = max(parameters["sigma_motor"], 0.02 * data.span)
        candidates.append(space.to_point(parameters))
    return refine_maximum(objective, candidates, scan_indices)


def _generate_starts(objective: GroupedObjective, starts_per_batch: int) -> Iterator[Floats]:
    """Yield ``starts_per_batch`` starting points from each batch of Sobol points in turn.

    Each batch is reduced to the half with the highest ``objective``. Its highest point is yielded first,
    and each later point is the one farthest from those of the batch already yielded.
    """
    if not objective.space.axes:
        yield np.empty(0)
        return
    # With another noise or prior, the batches that cover the whole box are far from any maximum, and slow.
    for batch_index in START_LIMIT_BATCHES if objective.space.model.observer.is_composed() else SOBOL_BATCHES:
        points = objective.space.generate_points(POINTS_PER_START * starts_per_batch, batch_index)
        points = points[np.argsort([-objective(x) for x in points])][: len(points) // 2]
        distances = np.full(len(points), np.inf)
        for _ in range(starts_per_batch):
            start = points[distances.argmax()]
            distances = np.minimum(distances, np.linalg.norm(points - start, axis=1))
            yield start
