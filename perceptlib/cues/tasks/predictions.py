"""The results of ``predict``."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from perceptlib._lazy import pd
from perceptlib.cues.arrays import AUDITORY, Floats, Pair
from perceptlib.cues.display import ColumnarResult
from perceptlib.cues.model.observer import Observer
from perceptlib.errors import InputError

if TYPE_CHECKING:
    from perceptlib.cues.tasks.estimation import Estimation
    from perceptlib.cues.tasks.judgement import Judgement
    from perceptlib.cues.tasks.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class BasePrediction(ColumnarResult):
    """The observer and the task to which a prediction belongs."""

    observer: Observer
    task: Task

    @property
    def conditions(self) -> Floats:
        """The stimuli ``s_v`` and ``s_a``, with shape (conditions, 2); NaN if absent."""
        return self.task.stimuli

    def _format_heading(self) -> list[str]:
        """Return the call that made the prediction."""
        return [f"{len(self.conditions):,} conditions from predict({self.observer!r}, {self.task!r})"]


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(BasePrediction):  # numpydoc ignore=PR01
    """The distribution of each report in each condition of a buttons, pointing or left/right task.

    Attributes
    ----------
    observer : Observer
        The observer.
    task : Task
        The task. ``task.columns()`` gives the conditions with their reliability levels.
    visual, auditory : ndarray of shape (conditions, responses)
        The probability of each response or, for a pointer, the mean density within half a step of each grid
        point. A row is NaN if its condition has no such report.
    """

    task: Estimation
    visual: Floats
    auditory: Floats

    @property
    def responses(self) -> Floats:
        """The buttons, or the pointer's grid."""
        return self.task.responses

    @cached_property
    def joint(self) -> Floats:
        """The distribution of both reports, with shape (conditions, visual responses, auditory responses).

        It is computed on first use, and is NaN unless both cues are reported.
        """
        return self.task.compute_joint(self.observer)

    @cached_property
    def means(self) -> Floats:
        """The mean of each report, with shape (conditions, 2), including pointing off the grid."""
        return self.task.compute_means(self)

    def bias(self, cue: int = AUDITORY) -> Pair:
        """Compute the mean shift of a report toward the other cue, as a fraction of the disparity.

        Parameters
        ----------
        cue : {0, 1}, default 1
            The report: 0 is visual and 1 is auditory.

        Returns
        -------
        disparities, biases : ndarray
            As from :func:`relative_bias`.

        Raises
        ------
        InputError
            If the responses are not in the units of the stimuli.
        """
        if not self.task.metric:
            problem = f"Responses of {self.task.description} have no mean position."
            raise InputError(problem, "Use buttons or a pointer.", parameter="task", value=self.task)
        return relative_bias(self.conditions, self.means[:, cue], cue)

    def columns(self) -> dict[str, Any]:
        """Return the columns of ``to_frame``.

        Returns
        -------
        dict of str to ndarray
            One row for each condition, report and response.
        """
        table = np.stack([self.visual, self.auditory], axis=1)
        rows, cues, bins = np.nonzero(~np.isnan(table))
        columns = {
            name: np.array(values, dtype=float if name in self.task.stimulus_columns else object)[rows]
            for name, values in self.task.columns().items()
        }
        return columns | {
            "report": np.array(self.task.names)[cues],
            "response": self.responses[bins],
            "density" if self.task.continuous else "probability": table[rows, cues, bins],
        }

    def summary(self) -> pd.DataFrame:
        """Tabulate the mean reports, and the probability of each button.

        Returns
        -------
        pandas.DataFrame
            One row for each condition.
        """
        columns = self.task.columns()
        for cue in self.task.reported:
            name, table = self.task.names[cue], self.auditory if cue else self.visual
            columns[f"{name} mean"] = self.means[:, cue]
            if not self.task.continuous:
                columns |= {f"{name} {button:.10g}": table[:, k] for k, button in enumerate(self.responses)}
        return pd.DataFrame(columns)


@dataclass(frozen=True, eq=False, repr=False)
class JudgementPrediction(BasePrediction):  # numpydoc ignore=PR01
    """The probability of responding 1 in each condition of a task with a binary response.

    Attributes
    ----------
    observer : Observer
        The observer.
    task : Task
        The task. ``task.columns()`` gives the conditions with their reliability levels and standards.
    yes : ndarray of shape (conditions,)
        The probabilities. They are also the attribute ``same`` for :class:`Unity`, and ``above`` for
        :class:`TwoInterval`.
    """

    task: Judgement
    yes: Floats

    def __getattr__(self, name: str) -> Floats:
        if "task" in vars(self) and name == self.task.yes_label:
            return self.yes
        raise AttributeError(name)

    def columns(self) -> dict[str, Any]:
        """Return the columns of ``to_frame``.

        Returns
        -------
        dict of str to array_like
            One row for each condition.
        """
        return self.task.columns() | {self.task.yes_label: self.yes}


def relative_bias(conditions: ArrayLike, mean_reports: ArrayLike, cue: int = AUDITORY) -> Pair:
    """Compute the mean shift of a report toward the other cue, as a fraction of the disparity.

    Parameters
    ----------
    conditions : array_like of shape (rows, 2)
        The stimuli ``s_v`` and ``s_a``.
    mean_reports : array_like of shape (rows,)
        The mean report in each condition, or the report on each trial. NaN is ignored.
    cue : {0, 1}, default 1
        The reported cue. The auditory bias (1) is ``(report - s_a) / (s_v - s_a)``, and the visual bias (0)
        is ``(report - s_v) / (s_a - s_v)``.

    Returns
    -------
    disparities : ndarray
        The distinct nonzero values of ``abs(s_v - s_a)``, in increasing order.
    biases : ndarray
        The mean bias at each disparity.
    """
    stimuli = np.asarray(conditions, dtype=float)
    shifts = np.asarray(mean_reports, dtype=float) - stimuli[:, cue]
    conflicts = stimuli[:, 1 - cue] - stimuli[:, cue]
    valid_mask = (np.abs(conflicts) > 0) & ~np.isnan(shifts)
    disparities, biases = np.abs(conflicts[valid_mask]), shifts[valid_mask] / conflicts[valid_mask]
    keys = np.round(disparities / disparities.max(initial=0), 9)  # so that 0.3 − 0.2 equals 0.2 − 0.1
    _, first_rows, group_indices = np.unique(keys, return_index=True, return_inverse=True)
    return disparities[first_rows], np.bincount(group_indices, biases) / np.bincount(group_indices)
