"""Plan an experiment by simulation: parameter recovery, model recovery and sample size."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain, repeat
from statistics import NormalDist
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float, validate_int, validate_positive
from perceptlib.cues.analysis.comparison import EVIDENCE_FACTORS, compare, compute_log_evidence
from perceptlib.cues.display import Displayable
from perceptlib.cues.experiment import MAX_TRIALS, simulate
from perceptlib.cues.fitting.batch import fit_many
from perceptlib.cues.fitting.collection import Fits
from perceptlib.cues.fitting.data import FitData, TaskLike
from perceptlib.cues.fitting.identifiability import resolve_fixed_parameters
from perceptlib.cues.fitting.models import Model, to_model, to_model_list, validate_name
from perceptlib.cues.fitting.objectives import LogLikelihood
from perceptlib.cues.fitting.optimizer import evaluate_derivatives
from perceptlib.cues.fitting.parameter_space import ParameterKey, ParameterSpace, list_level_keys
from perceptlib.cues.fitting.uncertainty import Seed
from perceptlib.cues.likelihood import log_likelihood
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.tasks import validate_task
from perceptlib.errors import Hint, InputError

MAX_SUBJECTS = 10_000


def population(
    observer: Observer, people: int = 19, spread: float = 0.3, *, rng: Seed = None
) -> list[Observer]:
    """Draw observers from a population whose median is ``observer``.

    Parameters
    ----------
    observer : Observer
        The median of the population.
    people : int
        The number of observers, from 1 to 10,000.
    spread : float
        The standard deviation of the log of each scale, ratio and rate, and half that of the log odds of
        each probability. Locations, gains and other factors, values of 0 and probabilities of 1 do not vary.
    rng : int or numpy.random.Generator, optional
        The seed or the generator.

    Returns
    -------
    list of Observer
        The observers, of the class of ``observer``.
    """
    subject_count = validate_int("people", people, 1, MAX_SUBJECTS)
    spread, generator = validate_float("spread", spread, 0, 3), np.random.default_rng(rng)
    parameters = _infer_model([observer]).observer.parameters().values()
    field_kinds = {
        parameter.name: parameter.kind
        for parameter in parameters
        if parameter.kind != "factor" and not parameter.is_shift
    }

    def sample_value(name: str) -> Any:
        """Draw one parameter. A value that does not vary still consumes a random number."""
        value, factor = getattr(observer, name), math.exp(spread * generator.normal())
        if field_kinds[name] == "probability":
            return value * factor**2 / (value * factor**2 + 1 - value) if 0 < value < 1 else value
        return value if field_kinds[name] == "location" or value is None else np.multiply(value, factor)

    return [
        replace(observer, **{name: sample_value(name) for name in field_kinds}) for _ in range(subject_count)
    ]


def simulate_people(
    observers: Iterable[Observer], task: TaskLike, repeats: int = 15, *, rng: Seed = None
) -> pd.DataFrame:
    """Simulate the trials of several observers.

    Parameters
    ----------
    observers : iterable of Observer
        The observers, who become subjects 1, 2 and so on.
    task : Task or Several
        The task.
    repeats : int
        The number of trials of each condition for each subject.
    rng : int or numpy.random.Generator, optional
        The seed or the generator.

    Returns
    -------
    pandas.DataFrame
        The tables of ``simulate``, concatenated.

    Raises
    ------
    InputError
        If there is no observer, or the total exceeds 20 million trials.
    """
    validate_task(task)
    observers, rng = _to_observer_list(observers), np.random.default_rng(rng)
    trial_count = len(observers) * _count_conditions(task) * validate_int("repeats", repeats, 1)
    if trial_count > MAX_TRIALS:
        problem = f"That is {trial_count:,} trials, over the limit of {MAX_TRIALS:,}."
        raise InputError(problem, "Simulate fewer subjects or repeats.", parameter="repeats", value=repeats)
    subjects = enumerate(observers, 1)
    tables = [simulate(observer, task, repeats, rng=rng, subject=subject) for subject, observer in subjects]
    return pd.concat(tables, ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Displayable):  # numpydoc ignore=PR01
    """The result of a parameter-recovery study, as returned by ``recover``.

    Attributes
    ----------
    observers : list of Observer
        The true observers. ``observers[i]`` is subject ``i + 1``.
    fits : Fits
        Their fits.
    """

    observers: list[Observer]
    fits: Fits

    @property
    def success_rate(self) -> float:
        """The fraction of subjects whose fit is at least as likely as their true parameters."""
        observers, success_count = dict[Hashable, Observer](enumerate(self.observers, 1)), 0
        for fit in self.fits:
            true_score = log_likelihood(observers[fit.subject], fit.task, fit.trials, joint=fit.joint)
            success_count += fit.log_likelihood - true_score > -1e-6
        return success_count / len(self.observers)

    def to_frame(self) -> pd.DataFrame:
        """Return each estimate beside its true value.

        Returns
        -------
        pandas.DataFrame
            One row for each subject and free parameter, with ``true``, ``estimate``, ``status``, and ``low``
            and ``high`` if intervals were computed.
        """
        table, task = self.fits.to_frame().dropna(subset="parameter"), next(iter(self.fits)).task
        keys = [fit.parameter_keys[label] for fit in self.fits for label in fit.parameters]
        observers = [self.observers[subject - 1] for subject in table["subject"]]
        table["true"] = list(map(_get_true_value, observers, repeat(task), keys))
        return table.filter(["subject", "parameter", "true", "estimate", "low", "high", "status"])

    def summary(self) -> pd.DataFrame:
        """Summarize the recovery of each parameter.

        Returns
        -------
        pandas.DataFrame
            The rank ``correlation`` of the estimates with the true values, the ``median_error``, the
            ``median_absolute_error`` and, if intervals were computed, their ``coverage``.
        """
        rows = {}
        for label, table in self.to_frame().groupby("parameter", sort=False):
            true_values, estimates = table["true"], table["estimate"]
            has_variance = min(true_values.nunique(), estimates.nunique()) > 1
            rows[label] = {
                "correlation": true_values.rank().corr(estimates.rank()) if has_variance else math.nan,
                "median_error": (estimates - true_values).median(),
                "median_absolute_error": (estimates - true_values).abs().median(),
            }
            if "low" in table:
                rows[label]["coverage"] = true_values.between(table["low"], table["high"]).mean()
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")

    _build_display_table = summary

    def _format_heading(self) -> list[str]:
        """State the model and the number of subjects."""
        return [f"{self.fits.models[0]} recovered from {len(self.observers):,} simulated people"]


def recover(
    observers: Iterable[Observer], task: TaskLike, repeats: int = 15, *, rng: Seed = None, **options: Any
) -> Recovery:
    """Simulate each observer, and fit the generating model to their trials.

    Parameters
    ----------
    observers : iterable of Observer
        Observers of one model, usually from ``population``.
    task : Task or Several
        The task.
    repeats : int
        The number of trials of each condition for each subject.
    rng : int or numpy.random.Generator, optional
        The seed or the generator.
    **options
        Options of ``fit_many``. ``intervals`` is True by default.

    Returns
    -------
    Recovery
        The estimates and the true values.

    Raises
    ------
    InputError
        If the observers are of different models.
    """
    observers = _to_observer_list(observers)
    trials = simulate_people(observers, task, repeats, rng=rng)
    options.setdefault("intervals", True)
    return Recovery(observers, fit_many(_infer_model(observers), task, trials, **options))


def confusion(
    groups: Iterable[Iterable[Observer]],
    task: TaskLike,
    repeats: int = 15,
    *,
    criterion: str = "bic",
    rng: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Compute the confusion matrix of model recovery, which shows whether a task distinguishes models.

    Parameters
    ----------
    groups : iterable of iterable of Observer
        One ``population`` for each model.
    task : Task or Several
        The task.
    repeats : int
        The number of trials of each condition for each subject.
    criterion : {"bic", "aic", "log_likelihood", "cross_validated"}
        The score that determines each subject's best model.
    rng : int or numpy.random.Generator, optional
        The seed or the generator.
    **options
        Options of ``fit_many``.

    Returns
    -------
    pandas.DataFrame
        The fraction of each group (rows) for whom each model (columns) is the best.
    """
    validate_choice("criterion", criterion, EVIDENCE_FACTORS)
    populations = list(map(_to_observer_list, groups))
    models = to_model_list(map(_infer_model, populations))
    names = pd.Index([model.name for model in models])
    true_names = names.repeat(list(map(len, populations)))
    trials = simulate_people(chain.from_iterable(populations), task, repeats, rng=rng)
    scores = compare(fit_many(models, task, trials, **options), criterion=criterion).by_subject
    best_names = compute_log_evidence(scores, criterion).idxmax(axis=1)
    table = pd.crosstab(true_names[best_names.index - 1], best_names.to_numpy(), normalize="index")
    return table.reindex(index=names.rename("simulated"), columns=names.rename("best"), fill_value=0.0)


def trials_needed(
    observer: Observer,
    task: TaskLike,
    within: Mapping[str, float],
    *,
    level: float = 0.95,
    paper: bool = False,
    joint: bool | None = None,
    rng: Seed = 0,
    **options: Any,
) -> pd.DataFrame:
    """Estimate the number of trials that gives a confidence interval of a required width.

    The estimate uses the Fisher information of one long simulated run, so it holds for narrow intervals;
    confirm wide ones with ``recover``. A parameter at a bound counts as known.

    Parameters
    ----------
    observer : Observer
        The assumed true observer.
    task : Task or Several
        The task.
    within : dict of str to float
        The required half-width of the interval of each parameter of interest.
    level : float
        The confidence level, from 0.5 to 0.9999.
    paper, joint : bool
        As in ``fit``.
    rng : int or numpy.random.Generator, optional
        The seed or the generator of the simulated run.
    **options
        Options of ``Model``.

    Returns
    -------
    pandas.DataFrame
        For each parameter, its true ``value``, ``within``, the ``repeats`` of each condition and the total
        ``trials``. The last two are infinite if the task cannot identify the parameter.

    Raises
    ------
    InputError
        If ``within`` names a parameter that is unknown, fixed by an option or at a bound.
    """
    z = NormalDist().inv_cdf((1 + validate_float("level", level, 0.5, 0.9999)) / 2)
    validate_task(task)
    condition_count = _count_conditions(task)
    has_pointing = any(subtask.continuous for subtask in task.parts)
    repeats = math.ceil((20_000 if has_pointing else 200_000) / condition_count)
    data = FitData(task, simulate(observer, task, repeats, rng=rng))
    joint = data.resolve_joint(False if joint is None and paper else joint)
    model = to_model(_infer_model([observer]), **options)
    model, fixed_reasons = resolve_fixed_parameters(model, data, paper)
    space = ParameterSpace(model, data, joint)
    keys = {label: ParameterKey(label) for label in fixed_reasons} | space.keys
    true_values = {label: _get_true_value(observer, task, key) for label, key in keys.items()}

    # The standard errors of the positions in the unit box, for the parameters that are not at a bound.
    likelihood, x = LogLikelihood(space, data, joint), space.to_point(true_values)
    point, indices = evaluate_derivatives(likelihood, x), np.flatnonzero((x > 0) & (x < 1))
    covariance = np.linalg.inv(point.information[np.ix_(indices, indices)] + 1e-3 * np.eye(len(indices)))
    position_sds = np.sqrt(likelihood.compute_sandwich_variances(covariance, point.jacobian[indices]).clip(0))
    standard_errors = {}
    for index, position_sd in zip(indices, position_sds, strict=True):
        label = space.labels[index]
        slope = (space.axes[index].to_value(x[index] + 1e-6) - true_values[label]) / 1e-6  # the delta method
        standard_errors[label] = slope * position_sd if position_sd < 5 else None
    standard_errors |= dict.fromkeys(fixed_reasons)

    rows = []
    for label, half_width in within.items():
        half_width = validate_positive(f"within[{label!r}]", half_width)
        standard_error = standard_errors[validate_name("within", label, standard_errors)]
        repeat_count = math.inf
        if standard_error is not None:
            repeat_count = math.ceil(repeats * (z * standard_error / half_width) ** 2)
        rows.append((label, true_values[label], half_width, repeat_count, repeat_count * condition_count))
    table = pd.DataFrame(rows, columns=["parameter", "value", "within", "repeats", "trials"])
    return table.set_index("parameter")


def _to_observer_list(observers: Iterable[Observer]) -> list[Observer]:
    """Return ``observers`` as a list, which must not be empty."""
    observer_list = [] if isinstance(observers, Observer) else list(observers)
    if not observer_list:
        raise InputError.from_value("observers", observers, Hint("Give a list", code="cues.population(…)"))
    return observer_list


def _count_conditions(task: TaskLike) -> int:
    """Return the number of conditions in all subtasks."""
    return sum(len(subtask.stimuli) for subtask in task.parts)


def _infer_model(observers: list[Observer]) -> Model:
    """Return the model of all ``observers``, freeing any parameter fixed by default that one departs from."""
    models, free_names = [], []
    for observer in observers:
        if not isinstance(observer, Observer):
            hint = Hint("Give an observer", code="cues.Fusion(sigma_v=2, sigma_a=8)")
            raise InputError.from_value("observer", observer, hint)
        values = {field.name: getattr(observer, field.name) for field in fields(observer)}
        parameters = observer.parameters()
        fixed_values = {
            name: value for name, value in values.items() if name not in parameters or value is None
        }
        models.append(Model(type(observer), fixed=fixed_values))
        if models[-1] != models[0]:
            problem = f"The observers mix {models[0]!r} with {models[-1]!r}."
            raise InputError(problem, "Give observers of one model.", parameter="observers")
        for name, parameter in parameters.items():
            is_fixed_by_default = parameter.is_optional or name in ("mu_p", "sigma_motor")
            if is_fixed_by_default and values[name] != parameter.default:
                free_names.append(name)
    return replace(models[0], free=list(dict.fromkeys(free_names)))


def _get_true_value(observer: Observer, task: TaskLike, key: ParameterKey) -> float:
    """Return the value that ``observer`` has for ``key``; NaN if it has no single value at those levels."""
    value = getattr(observer, key.name)
    if isinstance(value, tuple):
        return dict(zip(list_level_keys(task, key.name), value, strict=True)).get(key, math.nan)
    return value
