"""Column access to a table of trials, with errors that name the row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from perceptlib._lazy import pd
from perceptlib.cues.arrays import Floats, Indices, Mask
from perceptlib.errors import InputError


class TrialTable:
    """A DataFrame or a dict of columns. Errors name a row by its index label, or by its position from 0."""

    def __init__(self, trials: pd.DataFrame | Mapping[str, np.ndarray]) -> None:
        if not hasattr(trials, "keys"):
            hint = "Give a DataFrame, as from cues.read_trials."
            raise TypeError(f"trials is a {type(trials).__name__}. {hint}")
        self.trials = trials

    def get_column(self, name: str) -> pd.Series:
        """Return column ``name``, or raise an ``InputError`` that lists the columns."""
        if name not in self.trials:
            problem = f"The trials have no column {name!r}, only {list(self.trials)}."
            raise InputError(problem, "Add or rename one.", parameter=name)
        return pd.Series(self.trials[name])

    def parse_numbers(self, name: str) -> Floats:
        """Return column ``name`` as floats, each finite or NaN."""
        column = self.get_column(name)
        values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        invalid_mask = ~np.isfinite(values) & column.notna().to_numpy()
        self.raise_if_invalid(name, invalid_mask, "Give a finite number, or NaN.")
        return values

    def raise_if_invalid(self, name: str, invalid_mask: Mask, hint: str) -> None:
        """Raise an ``InputError`` for the first row of column ``name`` in ``invalid_mask``, if any."""
        if invalid_mask.any():
            invalid_values = self.get_column(name)[invalid_mask]
            value = invalid_values.tolist()[0]
            count_text = f" ({len(invalid_values):,} rows are like it)" if len(invalid_values) > 1 else ""
            problem = f"{name} is {value!r} in row {invalid_values.index[0]}{count_text}."
            raise InputError(problem, hint, parameter=name, value=value)


def find_unique_rows(columns: Sequence[np.ndarray]) -> tuple[Indices, Indices]:
    """Return the index and inverse of ``np.unique`` over rows, but faster and with NaN equal to NaN."""
    group_indices = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        unique_values, codes = np.unique(column, return_inverse=True)
        keys = group_indices * len(unique_values) + codes
        _, first_rows, group_indices = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, group_indices
