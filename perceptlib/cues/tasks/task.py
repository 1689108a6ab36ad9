"""The base of all tasks. A task lists, predicts, simulates and scores its responses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices, Mask, mix_lapses
from perceptlib.cues.model.observer import Observer
from perceptlib.cues.model.simulation import TrialSimulator
from perceptlib.cues.solvers.dispatch import create_distribution
from perceptlib.cues.solvers.protocol import ResponseDistribution
from perceptlib.cues.tasks.conditions import ConditionSet
from perceptlib.cues.tasks.table import TrialTable
from perceptlib.errors import InputError

#: Returns an observer's probability, or density, of each response in a fixed list.
Scorer = Callable[[Observer], Floats]


@dataclass(frozen=True, repr=False)
class Task(ConditionSet, ABC):
    """The conditions of an experiment, and the responses that it records. This is the base of all tasks.

    Parameters
    ----------
    positions : sequence of float, optional
        The values that a stimulus can take, in ``unit``. The conditions are then every pair (``s_a`` varies
        fastest), then vision alone, then hearing alone.
    conditions : table, optional
        In place of those conditions, any rows of ``(s_v, s_a)``, with None or NaN for an absent cue. Each is
        presented at every reliability level, unless it names its own as ``(s_v, s_a, level_v, level_a)``.
    levels_v, levels_a : sequence, optional
        The labels of a cue's reliability levels. The observer's sigma for that cue may then be a tuple in the
        same order.
    names : tuple of str, default ("visual", "auditory")
        The names of the two cues in plots and tables. In code, ``v`` is the first and ``a`` the second.
    unit : str, default "°"
        The unit of the stimuli in plots and tables.
    """

    #: The human-readable name of the task type.
    description: ClassVar[str]
    #: Whether a response can be any real number.
    continuous: ClassVar[bool] = False
    #: Whether responses are in the units of the stimuli.
    metric: ClassVar[bool] = False
    #: The columns of a trial table that can hold responses to this type of task.
    supported_columns: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def match_columns(cls, trials: pd.DataFrame) -> list[str]:
        """Find the columns whose values are consistent with responses to this type of task.

        Parameters
        ----------
        trials : pandas.DataFrame
            The trial table.

        Returns
        -------
        list of str
            By default, those of ``supported_columns`` that hold any response.
        """
        return [name for name in cls.supported_columns if name in trials and trials[name].notna().any()]

    @property
    def parts(self) -> tuple[Task, ...]:
        """A tuple of this task alone, so that a task and a :class:`Several` can be treated alike."""
        return (self,)

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The columns of a trial table that hold this task's responses."""
        return self.supported_columns

    @property
    def response_labels(self) -> tuple[str, ...]:
        """The name of each response column in plots and tables."""
        return self.response_columns

    @property
    def reported(self) -> tuple[int, ...]:
        """The cues whose estimates determine the responses: 0 is visual and 1 is auditory."""
        return ()

    @property
    @abstractmethod
    def responses(self) -> Floats:
        """The values that a response can take, in increasing order."""

    @cached_property
    def edges(self) -> Floats:
        """The boundaries between neighbouring responses."""
        return (self.responses[:-1] + self.responses[1:]) / 2

    @property
    def lapse_probability(self) -> float:
        """The probability, or density, of each response on a lapse."""
        return 1 / len(self.responses)

    @abstractmethod
    def compute_probabilities(self, observer: Observer) -> Floats:
        """Return the probabilities with shape (conditions, response columns, responses); NaN if not asked."""

    @abstractmethod
    def predict(self, observer: Observer) -> Any:
        """Return the prediction object of this type of task."""

    @abstractmethod
    def build_scorer(self, conditions: Indices, columns: Indices, responses: Floats) -> Scorer:
        """Return the scorer of responses, given each one's condition, response column and parsed value."""

    def build_joint_scorer(self, conditions: Indices, reports_v: Floats, reports_a: Floats) -> Scorer:
        """Return the scorer of pairs of responses. Only a task with two response columns implements it."""
        raise NotImplementedError

    @abstractmethod
    def _sample_responses(self, simulator: TrialSimulator, stimuli: Floats) -> Floats:
        """Simulate one trial for each row of ``stimuli``; return shape (trials, response columns)."""

    def compute_response_mask(self, stimuli: Floats) -> Mask:
        """Return whether each response column applies to each row of ``stimuli``."""
        present_mask = ~np.isnan(stimuli).reshape(len(stimuli), -1, 2)  # (trials, intervals, cues)
        required_count = 2 if self.needs_both_cues else 1
        return (present_mask.sum(axis=2) >= required_count).all(axis=1, keepdims=True)

    def simulate_responses(self, observer: Observer, conditions: Indices, rng: np.random.Generator) -> Floats:
        """Simulate one trial for each index in ``conditions``; return shape (trials, response columns)."""
        self._validate_observer(observer)
        responses = np.empty((len(self.response_columns), len(conditions)))
        for levels in sorted({block.levels for block in self.blocks}):
            rows = np.flatnonzero((self.levels == levels).all(axis=1)[conditions])
            stimuli = self.interval_stimuli.take(conditions[rows], axis=0)
            samples = self._sample_responses(TrialSimulator(observer, levels, rng), stimuli)
            for column, column_samples in zip(responses, samples.T, strict=True):
                column[rows] = column_samples  # several times as fast as assigning short rows
        responses[~self.compute_response_mask(self.interval_stimuli).T.take(conditions, axis=1)] = np.nan
        return responses.T

    def parse_responses(self, table: TrialTable, name: str, response_mask: Mask) -> Floats:
        """Return column ``name`` as indices into ``responses``; NaN if missing or outside the mask."""
        values = np.where(response_mask, table.parse_numbers(name), np.nan)
        nearest_indices = np.searchsorted((self.responses[:-1] + self.responses[1:]) / 2, values)
        invalid_mask = np.abs(values - self.responses[nearest_indices]) > 1e-4 * np.diff(self.responses).min()
        hint = f"Give {self._describe_responses()}, or NaN for no response."
        table.raise_if_invalid(name, invalid_mask, hint)
        return np.where(np.isnan(values), np.nan, nearest_indices)

    def coarsen_responses(self, bin_count: int) -> Self:
        """Return this task with, if it is continuous, about ``bin_count`` responses across the stimuli."""
        return self

    def to_record(self) -> dict[str, Any]:
        """Return the JSON-compatible values from which ``from_record`` rebuilds the task."""
        arguments = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"kind": type(self).__name__} | arguments

    def _validate_observer(self, observer: object) -> None:
        """Raise unless ``observer`` is an observer whose noise is defined in these conditions."""
        if not isinstance(observer, Observer):
            raise TypeError(f"observer is {observer!r}. Give one such as cues.Fusion(sigma_v=2, sigma_a=8).")
        for cue, sigma in enumerate(observer.sigmas):
            name, labels = ("sigma_a", self.levels_a) if cue else ("sigma_v", self.levels_v)
            sigmas = sigma if isinstance(sigma, tuple) else (sigma,)
            has_wrong_length = isinstance(sigma, tuple) and len(sigmas) != (len(labels) or 1)
            if has_wrong_length and not np.isnan(self.interval_stimuli[:, cue::2]).all():
                hint = f"Give one sigma, or one for each of the task's levels {labels}."
                raise InputError.from_value(name, sigma, hint)
            if min(sigmas) < self._min_sigma:
                hint = f"Give at least {self._min_sigma:.2g}, or it is lost in the rounding of the stimuli."
                raise InputError.from_value(name, sigma, hint)
        for cue, modality in enumerate(observer.at_level().encoding if observer.is_composed() else ()):
            s = self.interval_stimuli[:, cue::2]
            invalid_stimuli = s[~np.greater(modality.compute_sigma(s), 0) & ~np.isnan(s)]
            if invalid_stimuli.size:
                problem = f"{observer.get_title()} has no noise at the stimulus {invalid_stimuli[0]:g}."
                hint = "Use a noise function for which sigma is above 0 at every stimulus."
                raise InputError(problem, hint, parameter="noise", value=invalid_stimuli[0])

    def _iterate_distributions(self, observer: Observer) -> Iterator[ResponseDistribution]:
        """Return the distribution of the observer's reports in each block."""
        self._validate_observer(observer)
        sigma_motor = self._get_motor_sigma(observer)
        return (create_distribution(observer, block, sigma_motor) for block in self.blocks)

    def _add_lapses(self, probabilities: Floats, observer: Observer) -> Floats:
        """Mix ``probabilities`` with the uniform distribution of lapses."""
        return mix_lapses(probabilities, observer.lapse, self.lapse_probability)

    def _get_motor_sigma(self, observer: Observer) -> float:
        """Return the motor noise, which acts only on responses in the units of the stimuli."""
        return observer.sigma_motor if self.metric else 0.0

    def _describe_responses(self) -> str:
        """List the valid responses for an error message."""
        return f"one of {self.responses.tolist()}"

    @cached_property
    def _min_sigma(self) -> float:
        """The smallest noise that is not lost in the rounding of the stimuli."""
        return 1e-9 * float(np.nanmax(np.abs(self.interval_stimuli)))
