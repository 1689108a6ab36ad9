"""The conditions of a task: its stimuli and reliability levels, validated and arranged as arrays."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, ClassVar

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float
from perceptlib.cues.arrays import Floats, Indices
from perceptlib.cues.solvers.blocks import Block, split_into_blocks
from perceptlib.errors import InputError
from perceptlib.io.trials.roles import LEVELS, STIMULI
from perceptlib.io.trials.values import drop_nan, is_count_set

MAX_CONDITIONS = 100_000

#: The stimuli of one condition, with None for an absent cue, optionally followed by two level labels.
Condition = tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class ConditionSet:
    """The fields and arrays that describe a task's conditions. ``Task`` documents the fields."""

    positions: Sequence[float] = ()
    _: KW_ONLY
    conditions: Sequence[Sequence[Any]] | None = None
    levels_v: Sequence[Hashable] = ()
    levels_a: Sequence[Hashable] = ()
    names: tuple[str, str] = ("visual", "auditory")
    unit: str = "°"

    #: The columns of a trial table that hold the stimuli: visual, then auditory, for each interval.
    stimulus_columns: ClassVar[tuple[str, ...]] = ("s_v", "s_a")
    #: Whether every condition must present both cues.
    needs_both_cues: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in ("levels_v", "levels_a"):
            self._set_field(name, validate_unique(name, validate_list(name, getattr(self, name))))
        self._set_field("names", validate_unique("names", list(map(str, validate_list("names", self.names)))))
        if len(self.names) != 2:
            raise InputError.from_value("names", self.names, "Give two, such as ('visual', 'vestibular').")
        positions = validate_numbers("positions", self.positions)
        if self.conditions is not None:
            rows = tuple(map(self._validate_condition, validate_list("conditions", self.conditions)))
            self._set_field("conditions", rows)
            positions = positions or tuple(sorted({s for row in rows for s in row[:2] if s is not None}))
        self._set_field("positions", positions)
        if not positions or self.conditions == ():
            hint = "Give positions, such as [-10, 0, 10], or conditions."
            raise InputError("The task has no stimuli.", hint, parameter="positions", value=positions)
        row_count = self._count_default_conditions() if self.conditions is None else len(self._expanded_rows)
        if row_count > MAX_CONDITIONS:
            problem = f"The task has {row_count:,} conditions."
            raise InputError(problem, f"Give at most {MAX_CONDITIONS:,}.", parameter="conditions")

    @classmethod
    def infer_arguments(cls, trials: pd.DataFrame, response_columns: list[str]) -> dict[str, Any]:
        """Infer the arguments of the task of this type that produced some responses.

        Parameters
        ----------
        trials : pandas.DataFrame
            The trial table.
        response_columns : list of str
            The columns that hold this task's responses.

        Returns
        -------
        dict
            Keyword arguments for the constructor, with the conditions in which there is a response.
        """
        table = trials.reindex(columns=[*cls.stimulus_columns, *LEVELS])
        for stimulus, level in zip(STIMULI, LEVELS, strict=True):
            table[level] = table[level].where(table[stimulus].notna())
        levels = {f"levels_{name[-1]}": sorted(table[name].dropna().unique()) for name in LEVELS}
        table = table[trials[response_columns].notna().any(axis=1)].drop_duplicates()
        table = table.dropna(subset=["s_v", "s_a"], how="any" if cls.needs_both_cues else "all")
        table = table.assign(is_unimodal=table["s_v"].isna() | table["s_a"].isna())
        table = table.sort_values(["is_unimodal", *cls.stimulus_columns, *LEVELS])
        columns = [*cls.stimulus_columns, *(LEVELS if any(levels.values()) else ())]
        return levels | {
            "conditions": list(table[columns].itertuples(index=False, name=None)),
            "names": trials.attrs.get("cues", cls.names),
            "unit": trials.attrs.get("unit") or ("" if is_count_set(find_positions(trials)) else cls.unit),
        }

    @cached_property
    def interval_stimuli(self) -> Floats:
        """The stimuli of every interval, with shape (conditions, stimulus columns); NaN if absent."""
        return make_read_only(np.array([row[:-2] for row in self._expanded_rows], dtype=float))

    @cached_property
    def stimuli(self) -> Floats:
        """The stimuli ``s_v`` and ``s_a``, with shape (conditions, 2); NaN if absent."""
        return self.interval_stimuli[:, :2]

    @cached_property
    def levels(self) -> Indices:
        """Indices into ``levels_v`` and ``levels_a``, with shape (conditions, 2); 0 without a level."""
        return make_read_only(np.array([row[-2:] for row in self._expanded_rows], dtype=np.intp))

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The conditions, grouped by their cues and reliability levels."""
        return split_into_blocks(self.stimuli, self.levels)

    def columns(self) -> dict[str, Any]:
        """Return the conditions as columns of a trial table.

        Returns
        -------
        dict of str to array_like
            The stimuli, and ``level_v`` and ``level_a`` if the task has levels.
        """
        columns: dict[str, Any] = dict(zip(self.stimulus_columns, self.interval_stimuli.T, strict=True))
        for cue, labels in enumerate([self.levels_v, self.levels_a]):
            if labels:
                rows = zip(self._expanded_rows, self.levels[:, cue], strict=True)
                columns[LEVELS[cue]] = [labels[i] if _has_cue(row[:-2], cue) else math.nan for row, i in rows]
        return columns

    def _list_default_conditions(self) -> list[Condition]:
        """Return every pair of positions, then each position for each cue alone."""
        unimodal_rows = [(s, None) for s in self.positions] + [(None, s) for s in self.positions]
        return [*product(self.positions, repeat=2), *([] if self.needs_both_cues else unimodal_rows)]

    def _count_default_conditions(self) -> int:
        """Return the approximate number of default conditions at all levels, without listing them."""
        return len(self.positions) ** 2 * (len(self.levels_v) or 1) * (len(self.levels_a) or 1)

    @cached_property
    def _expanded_rows(self) -> list[Condition]:
        """One row for each condition at each of its levels: the stimuli, then the two level indices."""
        rows, stimulus_count = [], len(self.stimulus_columns)
        for row in self._list_default_conditions() if self.conditions is None else self.conditions:
            stimuli, row_labels = row[:stimulus_count], row[stimulus_count:]
            level_indices: list[Iterable[int]] = [[0], [0]]
            for cue, labels in enumerate([self.levels_v, self.levels_a]):
                if labels and _has_cue(stimuli, cue):
                    level_indices[cue] = [labels.index(row_labels[cue])] if row_labels else range(len(labels))
            rows += [(*stimuli, *levels) for levels in product(*level_indices)]
        return rows

    def _validate_condition(self, condition: object) -> Condition:
        """Return ``condition`` as a tuple, with None for an absent cue and for its level."""
        row, stimulus_count = validate_list("A condition", condition), len(self.stimulus_columns)
        if len(row) not in (stimulus_count, stimulus_count + 2):
            columns_text = ", ".join(self.stimulus_columns)
            hint = f"Give ({columns_text}) or ({columns_text}, level_v, level_a)."
            raise InputError.from_value("A condition", tuple(row), hint)
        for i, name in enumerate(self.stimulus_columns):
            is_absent = row[i] is None or row[i] != row[i]  # only NaN differs from itself
            row[i] = None if is_absent else validate_float(name, row[i])
        for cue, label in enumerate(row[stimulus_count:]):
            labels = self.levels_a if cue else self.levels_v
            has_level = labels and _has_cue(row[:stimulus_count], cue)
            row[stimulus_count + cue] = validate_choice(LEVELS[cue], label, labels) if has_level else None
        max_absent_count, requirement = (0, "both cues") if self.needs_both_cues else (1, "at least one cue")
        if any(row[i : i + 2].count(None) > max_absent_count for i in range(0, stimulus_count, 2)):
            raise InputError.from_value(
                "A condition", tuple(row), f"{type(self).__name__} needs {requirement}."
            )
        return tuple(row)

    def _set_field(self, name: str, value: object) -> None:
        """Store the normalized value of a field of the frozen dataclass."""
        object.__setattr__(self, name, value)

    def _get_defaults(self) -> dict[str, object]:
        """Return the value that each field has if its argument is omitted."""
        return {field.name: field.default for field in fields(self)}

    def __repr__(self) -> str:
        _, *defaults = self._get_defaults().items()  # the first field, positions, is always shown
        changed_names = [name for name, default in defaults if getattr(self, name) != default]
        keywords = [f"{name}={getattr(self, name)!r}" for name in changed_names]
        return f"{type(self).__name__}({', '.join([repr(list(self.positions)), *keywords])})"


def _has_cue(stimuli: Sequence[float | None], cue: int) -> bool:
    """Return whether any interval presents ``cue``."""
    return any(s is not None for s in stimuli[cue::2])


def find_positions(trials: pd.DataFrame) -> Floats:
    """Return the distinct stimuli of a trial table, in increasing order."""
    return np.unique(drop_nan(trials[["s_v", "s_a"]]))


def validate_list(name: str, values: Any) -> list[Any]:
    """Return an iterable as a list, with NumPy scalars as Python ones so that a repr needs no import."""
    if isinstance(values, str) or not np.iterable(values):
        raise InputError.from_value(name, values, "Give a list.")
    iterable = values.to_numpy() if hasattr(values, "to_numpy") else values
    return [item.item() if isinstance(item, np.generic) else item for item in iterable]


def validate_numbers(name: str, values: object) -> tuple[float, ...]:
    """Return an iterable of distinct finite numbers as a tuple of floats."""
    numbers = [validate_float(f"One of the {name}", value) for value in validate_list(name, values)]
    return validate_unique(name, numbers)


def validate_unique(name: str, values: list[Any]) -> tuple[Any, ...]:
    """Return ``values`` as a tuple if none is repeated."""
    if len(set(values)) < len(values):
        duplicate = next(value for value in values if values.count(value) > 1)
        raise InputError(
            f"{name} has {duplicate!r} twice.", "Give each once.", parameter=name, value=duplicate
        )
    return tuple(values)


def make_read_only(array: np.ndarray) -> np.ndarray:
    """Prevent writes to a cached array, and return it."""
    array.flags.writeable = False
    return array
