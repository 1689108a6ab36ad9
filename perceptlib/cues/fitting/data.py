"""The data of one fit: a subject's trials, or published response proportions."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.likelihood import Likelihood
from perceptlib.cues.tasks import Several, Task
from perceptlib.errors import Hint, InputError

if TYPE_CHECKING:
    from typing_extensions import TypeIs

TaskLike = Task | Several

#: The weight of each row, in a table that holds proportions. A table of trials never has this column.
PROPORTION_COLUMN = "proportion"
#: Columns of the tables of results, by which a parameter therefore cannot vary.
RESERVED_COLUMNS = (PROPORTION_COLUMN, "report", "response", "trials", "observed", "predicted")


@dataclass(frozen=True)  # which makes the members read-only
class ProportionTable(Protocol):
    """Response proportions, such as ``published.beierholm_figure2()``.

    ``conditions`` has shape (condition_count, 2), and the proportions (condition_count, button_count).
    """

    conditions: Floats
    visual: Floats
    auditory: Floats


def is_proportion_table(data: object) -> TypeIs[ProportionTable]:
    """Return whether ``data`` holds proportions, as opposed to a table of trials."""
    return hasattr(data, "auditory") and not hasattr(data, "keys")


class FitData:
    """A task and its responses, with a cache of their likelihoods that the steps of a fit share.

    Parameters
    ----------
    task : Task or Several
        The task that produced the responses.
    table : pandas.DataFrame
        One row for each trial or, with the column ``proportion``, for each response.
    """

    def __init__(self, task: TaskLike, table: pd.DataFrame) -> None:
        self.task, self.table, self.is_proportions = task, table, PROPORTION_COLUMN in table
        self.stimuli = table[["s_v", "s_a"]].to_numpy(float)
        self._likelihoods: dict[tuple[bytes, bool], Likelihood] = {}

    @cached_property
    def center(self) -> float:
        """The midpoint of the outermost stimuli."""
        return float(np.nanmin(self.stimuli) + np.nanmax(self.stimuli)) / 2

    @cached_property
    def span(self) -> float:
        """The distance between the outermost stimuli or, if that is 0, between the outermost responses."""
        span = np.nanmax(self.stimuli) - np.nanmin(self.stimuli)
        span = span or max(np.ptp(subtask.responses) if subtask.metric else 0 for subtask in self.task.parts)
        if not span:
            problem = f"Every stimulus is at {self.center:g}, so nothing can be fitted."
            raise InputError(problem, "Vary the stimuli.", parameter="trials")
        return float(span)

    def get_likelihood(self, rows: Indices, joint: bool = False) -> Likelihood:
        """Return the likelihood of ``rows``, building it on first use."""
        key = rows.tobytes(), joint
        if key not in self._likelihoods:
            self._likelihoods[key] = Likelihood(self.task, self.table.iloc[rows], joint=joint)
        return self._likelihoods[key]

    def resolve_joint(self, joint: bool | None) -> bool:
        """Validate ``joint``. Replace None by whether any trial has two reports with a joint probability."""
        paired_tasks = [subtask for subtask in self.task.parts if len(subtask.response_columns) == 2]
        if not paired_tasks or (joint is not None and not joint):
            return bool(joint)
        paired_trials = self.table[["s_v", "s_a", "r_v", "r_a"]].dropna()
        if len(paired_trials) and paired_tasks[0].continuous:
            # Rounding ties some reports, but leaves about as many one step apart on each side.
            differences = (paired_trials["r_v"] - paired_trials["r_a"]).abs().round(9)
            tie_count = (differences == 0).sum()
            adjacent_count = (differences <= 1.5 * differences[differences > 0].min()).sum() - tie_count
            if tie_count > 0.05 * len(differences) and tie_count > 10 * adjacent_count:
                if not joint:
                    return False
                problem = f"The two reports are equal on {tie_count:,} trials, so they have no joint density."
                hint = Hint("If one movement was recorded twice, score them separately", "joint", False)
                raise InputError(problem, hint, parameter="joint", value=joint)
        return bool(joint or len(paired_trials))


def list_numeric_columns(task: TaskLike) -> list[str]:
    """Return the columns that hold the stimuli and the responses of ``task``."""
    return [name for subtask in task.parts for name in (*subtask.stimulus_columns, *subtask.response_columns)]


def identify_subject(trials: pd.DataFrame, pool: bool) -> Hashable:
    """Return the subject of ``trials``: None if there is no such column, or "pooled" for several."""
    subjects = pd.Series(trials["subject"]).drop_duplicates().tolist() if "subject" in trials else [None]
    if len(subjects) > 1 and not pool:
        hints = Hint("Fit each", code="cues.fit_many"), Hint("Or fit them as one observer", "pool", True)
        raise InputError(f"The trials are of {len(subjects):,} subjects.", *hints, parameter="trials")
    return subjects[0] if len(subjects) == 1 else "pooled"


def extract_trials(task: TaskLike, trials: pd.DataFrame, vary_columns: list[str]) -> tuple[FitData, int]:
    """Validate ``trials`` and copy those that have a response. Also return the count of the others."""
    used_mask = Likelihood(task, trials).used_mask
    for name in vary_columns:
        if name in RESERVED_COLUMNS:
            problem = f"A parameter cannot vary by the column {name!r}, because results use that name."
            raise InputError(problem, "Rename the column.", parameter="vary", value=name)
        if name not in trials:
            problem = f"The trials have no column {name!r} to vary by, only {', '.join(map(str, trials))}."
            hint = Hint("Keep it when you read the file", code=f"read_trials(…, keep={[name]!r})")
            raise InputError(problem, hint, parameter="vary", value=name)
    columns = {}
    for name in list_numeric_columns(task):
        columns[name] = pd.Series(trials[name]).to_numpy(float, na_value=np.nan)[used_mask]
    for name in ("level_v", "level_a", *vary_columns):
        if name in trials and name not in columns:
            columns[name] = pd.Series(trials[name]).to_numpy()[used_mask]
    return FitData(task, pd.DataFrame(columns)), int((~used_mask).sum())


def extract_proportions(task: TaskLike, proportions: ProportionTable) -> FitData:
    """Validate ``proportions``, and convert them to one weighted row for each response."""
    values = np.stack([proportions.visual, proportions.auditory], axis=1).astype(float)
    button_task, button_count = task.parts[0], values.shape[2]
    has_buttons = len(task.parts) == 1 and button_task.metric and not button_task.continuous
    if not has_buttons or len(button_task.responses) != button_count:
        raise InputError.from_value("task", task, f"Give a task with {button_count} buttons, as in the data.")
    invalid_values = values[(values < -0.01) | (values > 1.01)]
    if invalid_values.size:
        raise InputError(f"The proportion {invalid_values[0]:g} is not from 0 to 1.", parameter="trials")
    condition_indices, cue_indices, button_indices = np.nonzero(~np.isnan(values))
    s_v, s_a = np.asarray(proportions.conditions, dtype=float)[condition_indices].T
    r_v, r_a = (
        np.where(cue_indices == cue, button_task.responses[button_indices], np.nan) for cue in range(2)
    )
    columns = {"s_v": s_v, "s_a": s_a, "r_v": r_v, "r_a": r_a, PROPORTION_COLUMN: values[~np.isnan(values)]}
    return FitData(task, pd.DataFrame(columns))
