"""The result of fitting one model to one set of trials."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float, validate_int
from perceptlib.cues.arrays import Floats
from perceptlib.cues.display import Displayable
from perceptlib.cues.fitting import parameter_space, uncertainty
from perceptlib.cues.fitting.data import PROPORTION_COLUMN, FitData, TaskLike
from perceptlib.cues.fitting.diagnostics import CheckResult, check_fit
from perceptlib.cues.fitting.identifiability import SENSORY_CALIBRATION, FixedReason
from perceptlib.cues.fitting.models import Model
from perceptlib.cues.fitting.objectives import LogLikelihood, SquaredError
from perceptlib.cues.fitting.proportions import BIN_COUNT, ResponseProportions
from perceptlib.cues.fitting.uncertainty import compute_held_out_score, compute_profile_intervals
from perceptlib.cues.model.observer import Observer
from perceptlib.errors import Hint, InputError, Message

CAPPED_PRIOR_NOTE = Message(
    "sigma_p is set to the stimuli's span, as these trials cannot tell it from a wider prior. "
    "With a wider one p_common would be lower; its interval allows for that."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayable):  # numpydoc ignore=PR01
    """One model fitted to one set of trials, as returned by ``fit``.

    Printing a fit, or displaying it in a notebook, runs ``check`` once and begins with any clear misfit.
    ``repr`` does not run the check.

    Attributes
    ----------
    model : Model
        The model as fitted, with every fixed value in ``fixed`` and every bound in ``bounds``.
    task : Task or Several
        The task.
    trials : pandas.DataFrame
        A copy of the trials that were used.
    subject : hashable
        The subject; "pooled" for several, or None if the trials name none.
    objective : {"likelihood", "r_squared"}
        The quantity that was maximized.
    joint : bool
        Whether the two reports of a trial were scored as a pair.
    parameters : dict of str to float
        The estimate of each free parameter, by label.
    status : dict of str to ParameterStatus
        How well the data constrain each free parameter, judged from the curvature at the estimate.
    log_likelihood : float
        The log-likelihood at the estimate; NaN for proportions.
    converged : bool
        Whether the search ended at a local maximum. If ``sigma_p`` was then capped (see ``notes``), this
        refers to the uncapped maximum.
    n_left_out : int
        The number of trials that had no response that the task asks for.
    held : dict of str to str
        The parameters that were fixed because the trials cannot identify them, each with the reason.
    """

    model: Model
    task: TaskLike
    trials: pd.DataFrame
    subject: Hashable
    objective: str
    joint: bool
    parameters: dict[str, float]
    status: dict[str, parameter_space.ParameterStatus]
    log_likelihood: float
    converged: bool
    n_left_out: int
    held: dict[str, FixedReason] = field(default_factory=dict)
    _intervals: dict[float, list[tuple[float, float]]] = field(default_factory=dict)  # a cache, by level
    _held_out_scores: dict[int, float] = field(default_factory=dict)  # a cache, by number of folds
    _job_digest: str = ""  # identifies the job to a batch that resumes

    @property
    def name(self) -> str:
        """The name of the model."""
        return self.model.name

    @property
    def is_proportions(self) -> bool:
        """Whether the data were response proportions. ``trials`` then has one row for each response."""
        return PROPORTION_COLUMN in self.trials

    @property
    def n_trials(self) -> int:
        """The number of trials used; 0 for proportions."""
        return 0 if self.is_proportions else len(self.trials)

    @property
    def aic(self) -> float:
        """The Akaike information criterion. It counts every free parameter, at a bound or not."""
        return 2 * len(self.parameters) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with the number of trials as the sample size."""
        return len(self.parameters) * math.log(len(self.trials)) - 2 * self.log_likelihood

    @cached_property
    def r_squared(self) -> float:
        """1 − SSE/SST of the response proportions in the bisensory conditions. Pointing is binned."""
        return SquaredError(self._space, self._build_data()).compute_r_squared(self._x)

    @property
    def parameter_keys(self) -> dict[str, parameter_space.ParameterKey]:
        """For each label, such as ``"sigma_v[1]"``, the ``name`` of its field and its ``levels``."""
        return self._space.keys

    @property
    def has_intervals(self) -> bool:
        """Whether the 95% intervals have been computed, so that ``to_frame`` includes them."""
        return 0.95 in self._intervals

    @property
    def observer(self) -> Observer:
        """The fitted observer. A sigma that varies by reliability level is a tuple.

        If a parameter varies in any other way this raises ``InputError``; use ``observers``.
        """
        values, sigmas = {**self.model.fixed, **self.parameters}, dict[str, Any]()
        for name, columns in self._space.vary.items():
            keys = parameter_space.list_level_keys(self.task, name)
            sigmas[name] = tuple(values.get(key.label) for key in keys)
            if not keys or columns != (parameter_space.LEVEL_COLUMNS[name],) or None in sigmas[name]:
                problem = f"{name} varies by {', '.join(columns)}, so there are several observers."
                raise InputError(problem, Hint("List them", code="fit.observers"), parameter=name)
        return replace(self.observers[0][1], **sigmas)

    @property
    def observers(self) -> list[tuple[dict[str, Hashable], Observer]]:
        """For each combination of the columns in ``vary``, their values and the fitted observer."""
        values = [self.parameters[label] for label in self._space.labels]
        return [(group.levels, self._space.build_observer(group, values)) for group in self._space.groups]

    @property
    def notes(self) -> list[Message]:
        """Sentences that say which parameters the trials could not identify, and why."""
        is_capped = math.isclose(self.parameters.get("sigma_p", 0), self._space.span)
        notes = [CAPPED_PRIOR_NOTE] if is_capped else []
        for reason in dict.fromkeys(self.held.values()):
            labels = [label for label in self.held if self.held[label] == reason]
            notes.append(Message(f"Not fitted, as {reason}: {', '.join(labels)}."))
        return notes

    def split_trials(self) -> list[tuple[dict[str, Hashable], Observer, pd.DataFrame]]:
        """Split the trials by the observer that was fitted to them.

        Returns
        -------
        list of (dict, Observer, pandas.DataFrame)
            Each entry of ``observers``, with its rows of ``trials``.
        """
        groups = zip(self.observers, self._space.groups, strict=True)
        return [(levels, observer, self.trials.iloc[group.rows]) for (levels, observer), group in groups]

    def proportions(self, bins: int = BIN_COUNT) -> pd.DataFrame:
        """Tabulate the observed and the predicted proportion of each response in each condition.

        Parameters
        ----------
        bins : int
            For pointing, the number of bins across the span of the stimuli.

        Returns
        -------
        pandas.DataFrame
            The columns of the conditions, then ``report``, ``response``, ``trials``, ``observed`` and
            ``predicted``.
        """
        bins, data = validate_int("bins", bins, 1), self._build_data()
        tables = []
        for (levels, observer), group in zip(self.observers, self._space.groups, strict=True):
            for component in data.get_likelihood(group.rows).terms:
                columns = ResponseProportions(component, data, group.rows, bins).build_columns(observer)
                tables.append(pd.DataFrame(levels | columns))
        return pd.concat(tables, ignore_index=True)

    def check(self) -> CheckResult:
        """Test whether the model describes the trials, against 199 subjects simulated from the fit.

        Returns
        -------
        CheckResult
            The p-value, the likely cause of any misfit, and the misfit of each condition. It is cached.

        Raises
        ------
        InputError
            If the fit is to proportions.
        """
        if self.is_proportions:
            hint = Hint("Judge it by R²", code="fit.r_squared")
            raise InputError("A fit to proportions has no trials to check.", hint, parameter="trials")
        return self._check_result

    def interval(self, parameter: str, level: float = 0.95) -> tuple[float, float]:
        """Compute the profile-likelihood interval of one parameter, at a fraction of the cost of all.

        Parameters
        ----------
        parameter : str
            A key of ``parameters``.
        level : float
            The confidence level, from 0.5 to 0.9999.

        Returns
        -------
        (float, float)
            The lower and the upper limit.

        Raises
        ------
        InputError
            If an argument is invalid, or the fit is by R².
        """
        index = self._space.labels.index(validate_choice("parameter", parameter, self.parameters))
        level = validate_float("level", level, 0.5, 0.9999)
        if level in self._intervals:
            return self._intervals[level][index]
        return compute_profile_intervals(self._build_likelihood(), self._x, level, [index])[0]

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Compute the profile-likelihood interval of every free parameter. The result is cached.

        Parameters
        ----------
        level : float
            The confidence level, from 0.5 to 0.9999.

        Returns
        -------
        pandas.DataFrame
            The columns ``estimate``, ``low``, ``high`` and ``status``, indexed by parameter. This status is
            judged from the interval, so it is more reliable than ``Fit.status``.

        Raises
        ------
        InputError
            If ``level`` is invalid, or the fit is by R².
        """
        level = validate_float("level", level, 0.5, 0.9999)
        if level not in self._intervals:
            likelihood, indices = self._build_likelihood(), range(len(self.parameters))
            self._intervals[level] = compute_profile_intervals(likelihood, self._x, level, indices)
        rows = []
        for axis, (low, high) in zip(self._space.axes, self._intervals[level], strict=True):
            estimate = self.parameters[axis.key.label]
            rows.append((axis.key.label, estimate, low, high, axis.classify_estimate(estimate, low, high)))
        table = pd.DataFrame(rows, columns=["parameter", "estimate", "low", "high", "status"])
        return table.set_index("parameter")

    def sample(
        self, effective_size: int = 400, *, rng: uncertainty.Seed = None, most_steps: int = 3000
    ) -> uncertainty.Samples:
        """Draw from the posterior of the free parameters with emcee.

        Within the bounds, the prior is uniform over a probability or a location, and over the log of
        anything else.

        Parameters
        ----------
        effective_size : int
            The effective sample size that every parameter must reach.
        rng : int or numpy.random.Generator, optional
            The seed or the generator.
        most_steps : int
            The maximum number of steps, at least 20. Reaching it gives a warning.

        Returns
        -------
        Samples
            The draws and their diagnostics.

        Raises
        ------
        InputError
            If an argument is invalid, the fit is by R², or no parameter is free.
        """
        effective_size = validate_int("effective_size", effective_size, 1)
        max_steps = validate_int("most_steps", most_steps, 20)
        return uncertainty.sample_posterior(self._build_likelihood(), self._x, effective_size, max_steps, rng)

    def cross_validate(self, folds: int = 5) -> float:
        """Compute the cross-validated log-likelihood. The result is cached.

        Parameters
        ----------
        folds : int
            The number of folds, which are stratified by condition.

        Returns
        -------
        float
            The log-likelihood of all trials, each scored by a fit to the folds that do not contain it.

        Raises
        ------
        InputError
            If ``folds`` is invalid, or the fit is by R².
        """
        folds = validate_int("folds", folds, 2, max(len(self.trials), 2))
        if folds not in self._held_out_scores:
            likelihood, stimuli = self._build_likelihood(), self._build_data().stimuli
            self._held_out_scores[folds] = compute_held_out_score(likelihood, self._x, stimuli, folds)
        return self._held_out_scores[folds]

    def to_frame(self) -> pd.DataFrame:
        """Return the estimates as a table.

        Returns
        -------
        pandas.DataFrame
            The columns ``estimate`` and ``status``, indexed by parameter; or the result of ``intervals()``
            if it has been computed.
        """
        if self.has_intervals:
            return self.intervals()
        return pd.DataFrame({"estimate": self.parameters, "status": self.status}).rename_axis("parameter")

    def _format_diagnostics(self) -> list[str]:
        """Report a clear misfit."""
        return [self.check().message] if not self.is_proportions and self.check().clear else []

    def _format_heading(self) -> list[str]:
        """State the data, the scores, the fixed values and the notes."""
        data_text = "proportions" if self.is_proportions else f"{self.n_trials:,} trials"
        data_text += "" if self.subject is None else f" of subject {self.subject}"
        data_text += f" ({self.n_left_out:,} more had no response)" if self.n_left_out else ""
        scores_text = "" if self.is_proportions else f"log-likelihood {self.log_likelihood:,.2f}, "
        scores_text += "two reports scored as a pair, " if self.joint else ""
        lines = [f"{self.name} fitted to {data_text}: {scores_text}R² {self.r_squared:.3f}"]
        fixed_names = [name for name in self._list_chosen_fixed_names() if not name.startswith("report_")]
        if fixed_names:
            lines.append("Held: " + ", ".join(f"{name} = {self.model.fixed[name]}" for name in fixed_names))
        warning_lines = (
            [] if self.converged else ["The search did not converge; fix any undetermined parameter."]
        )
        return [*lines, *self.notes, *warning_lines]

    def _list_chosen_fixed_names(self) -> list[str]:
        """Return the parameters that an option or a default fixed, as opposed to the unidentifiable ones."""
        names = self.model.observer.parameters()
        return [name for name in names if name in self.model.fixed and name not in self.held]

    @cached_property
    def _check_result(self) -> CheckResult:
        """The result of ``check``."""
        is_calibration_fixed = any(name in SENSORY_CALIBRATION for name in self._list_chosen_fixed_names())
        return check_fit(self._space, self._build_data(), self._x, self.joint, is_calibration_fixed)

    @cached_property
    def _space(self) -> parameter_space.ParameterSpace:
        """The space of the free parameters."""
        return parameter_space.ParameterSpace(self.model, self._build_data(), self.joint)

    @property
    def _x(self) -> Floats:
        """The estimate, as a point of ``_space``."""
        return self._space.to_point(self.parameters)

    def _build_data(self) -> FitData:
        """Return the data of the fit. It is not stored, because its likelihoods are large and unpicklable."""
        return FitData(self.task, self.trials)

    def _build_likelihood(self) -> LogLikelihood:
        """Return the objective of a maximum-likelihood fit, or raise ``InputError`` for a fit by R²."""
        if self.objective != "likelihood":
            hint = Hint(
                "Intervals, samples and cross-validation need a likelihood", "objective", "likelihood"
            )
            raise InputError.from_value("objective", self.objective, hint)
        return LogLikelihood(self._space, self._build_data(), self.joint)


@dataclass(frozen=True)
class Failure:  # numpydoc ignore=PR01
    """The reason why one model could not be fitted to one subject.

    Attributes
    ----------
    model : str
        The name of the model.
    subject : hashable
        The subject.
    message : Message
        The error. A saved file keeps its text, but not its hints as data.
    """

    model: str
    subject: Hashable
    message: Message

    def to_message(self) -> Message:
        """Return the error with the model and the subject named.

        Returns
        -------
        Message
            The text of ``str(failure)``, with the hints of ``message``.
        """
        problem = f"{self.model} could not be fitted to subject {self.subject}: {self.message.problem}"
        return Message(problem, *self.message.hints)

    def __str__(self) -> str:
        return str(self.to_message())
