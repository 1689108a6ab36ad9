"""The records that the steps of the trial reader share: the user's options, and one file's trials."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.tables import Table
from perceptlib.io.trials.roles import REPORTS, STIMULI, ColumnOverrides
from perceptlib.io.trials.values import drop_nan

Codes = float | str | Sequence[float | str]
Scale = float | Mapping[float, float]


class ReadOptions(NamedTuple):
    """The validated arguments of :func:`perceptlib.cues.read_trials`.

    ``absent`` has an entry only for the stimulus roles that the user declared. ``keys`` maps the text of
    each key to its position.
    """

    columns: ColumnOverrides
    keep: list[str]
    absent: Mapping[str, Codes]
    missed: Codes
    keys: dict[str, float]
    scale: Scale | None
    same: float | str | None
    buttons: Sequence[float] | None


@dataclass(eq=False)
class FileTrials:
    """The trials of one file, which the steps of the reader modify in place.

    Attributes
    ----------
    table : Table
        The cells of the rows that are trials.
    columns : dict of str to str
        The column of ``table`` that has each role.
    values : dict of str to ndarray
        The parsed columns of the trial table, with one value per row of ``table``.
    notes : list of Message
        Each recoding that was applied.
    """

    table: Table
    columns: dict[str, str]
    values: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)

    def has_count_names(self) -> bool:
        """Return whether the name of a stimulus column says that it is a count, as of flashes or beeps."""
        pattern = re.compile(r"flash|beep|taps|count|^(n|num|number)[\W_]", re.IGNORECASE)
        return any(pattern.search(self.columns[role]) for role in STIMULI)

    def get_column(self, role: str) -> str:
        """Return the column from which ``role`` was read. One column may have held both reports."""
        return next(self.columns[name] for name in (role, "response", *REPORTS) if name in self.columns)

    def raise_if_invalid(self, role: str, mask: np.ndarray, reason: str, *hints: Hint | str) -> None:
        """Call :meth:`Table.raise_if_invalid` for the column of ``role``."""
        if mask.any():
            self.table.raise_if_invalid(self.get_column(role), mask, reason, *hints)

    def drop_rows_without_stimulus(self) -> None:
        """Drop the rows in which both cues are absent."""
        absent_mask = np.isnan(self.values["s_v"]) & np.isnan(self.values["s_a"])
        if absent_mask.all():
            names_text = " and ".join(repr(self.columns[role]) for role in STIMULI)
            raise InputError(f"{self.table.name} has no trials: {names_text} are empty.")
        self.table = self.table.drop_rows(absent_mask, "without a stimulus")
        self.values = {role: values[~absent_mask] for role, values in self.values.items()}


def pool_values(files: list[FileTrials], *roles: str) -> np.ndarray:
    """Concatenate the values of ``roles`` over ``files``, role by role."""
    return np.concatenate([file.values[role] for role in roles for file in files])


def list_positions(files: list[FileTrials]) -> np.ndarray:
    """Return the distinct stimuli of both cues in ``files``, in increasing order."""
    return np.unique(drop_nan(pool_values(files, *STIMULI)))


def make_missed_hint(code: object = ...) -> Hint:
    """Create the hint that ``code`` may mark a missed response."""
    return Hint("If it marks a missed response, say so", "missed", code)


def format_trial_count(trial_count: int) -> str:
    """Format a number of trials, as "1 trial" or "1,200 trials"."""
    return "1 trial" if trial_count == 1 else f"{trial_count:,} trials"
