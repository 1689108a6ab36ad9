"""Reading of two-alternative choices from the shapes task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from perceptlib._lazy import pd
from perceptlib.errors import InputError
from perceptlib.io.sources import File
from perceptlib.io.tables import Table, read_tables

VERSION = 1
_REQUIRED_COLUMNS = ("subject", "trial", "scenes", "correct")
_TEXT_COLUMNS = ("target", "foil", "first", "chosen", "drawings", "kind", "design")
_ALIAS_PATTERNS = {"subject": r"participant|(subject|participant)_id", "correct": r".+\.corr|accuracy"}


def read_choices(source: File | pd.DataFrame | Iterable[File | pd.DataFrame]) -> pd.DataFrame:
    """Read the files of the shapes task into a table with one row per choice.

    A trial that is in two files, as when a session is downloaded halfway and again at the end, is kept
    once. Rows with neither a trial number nor a result, such as training scenes, are dropped.

    Parameters
    ----------
    source : path, DataFrame, or a list of them
        A file, a directory or a glob pattern. The files are those saved by the shapes task, or by the
        PsychoPy and jsPsych exports of a design. They need the columns ``subject`` (or ``participant``),
        ``trial``, ``scenes`` and ``correct`` (or ``accuracy``, or a name that ends in ``.corr``).

    Returns
    -------
    pandas.DataFrame
        The columns ``subject``, ``trial``, ``scenes`` (the number of training scenes seen) and ``correct``
        (0 or 1). Where the files have them, also ``target``, ``foil``, ``first``, ``chosen``, ``drawings``,
        ``kind``, ``design`` and ``rt_ms`` (the response time in milliseconds). ``attrs["rows"]`` counts the
        rows that were kept, and those that were dropped by reason.

    Raises
    ------
    InputError
        If a required column is missing, a cell is invalid, or two rows disagree about one trial.
    FileNotFoundError
        If ``source`` matches no file.

    See Also
    --------
    score_choices : Summarize the choices of each subject.
    """
    tables, frames, skipped_counts = read_tables(source), [], Counter[str]()
    for table in tables:
        columns = _match_choice_columns(table)
        unanswered_mask = table.match_cells(columns["trial"]) & table.match_cells(columns["correct"])
        table = table.drop_rows(unanswered_mask, "not a choice")
        frames.append(_parse_choices(table, columns))
        skipped_counts.update(table.skipped)
    all_rows = pd.concat(frames, keys=[table.name for table in tables])
    choices = all_rows.drop_duplicates([name for name in all_rows if name != "rt_ms"])
    conflicts = choices[choices.duplicated(["subject", "trial"], keep=False)]
    if len(conflicts):
        conflict_rows = conflicts.sort_values(["subject", "trial"], kind="stable")[:2]
        locations = " and ".join(f"{name}, row {row_number}" for name, row_number in conflict_rows.index)
        subject, trial = conflict_rows["subject"].iloc[0], conflict_rows["trial"].iloc[0]
        problem = f"{locations} give different answers for trial {trial} of {subject!r}."
        raise InputError(problem, "If these are two subjects, give them different identifiers.")
    choices = choices.reset_index(drop=True)
    row_counts = Counter(choices=len(choices), repeated=len(all_rows) - len(choices))
    choices.attrs["rows"] = dict(row_counts + skipped_counts)
    return choices


def _match_choice_columns(table: Table) -> dict[str, str]:
    """Map each lower-case standard name to the table's column, and check that the required ones exist."""
    columns = {name.lower(): name for name in table.columns}
    for role, pattern in _ALIAS_PATTERNS.items():
        for name in table.match_columns(pattern, normalize=str.lower):
            columns.setdefault(role, name)
    if missing_names := [name for name in _REQUIRED_COLUMNS if name not in columns]:
        names_text = " or ".join(map(repr, missing_names))
        problem = f"{table.name} is not a file of the shapes task: it has no column {names_text}."
        raise InputError(
            problem, "Leave it out, or restore its header.", parameter="columns", value=missing_names
        )
    return columns


def _parse_choices(table: Table, columns: dict[str, str]) -> pd.DataFrame:
    """Parse one file's choices, indexed by its row numbers."""

    def parse_integers(role: str, minimum: int, maximum: int) -> np.ndarray:
        """Parse a column of integers from ``minimum`` to ``maximum`` inclusive."""
        hint = f"Give a whole number from {minimum} to {maximum:,}."
        numbers = table.parse_numbers(columns[role], {"true": 1, "false": 0}, [hint])
        valid_mask = (minimum <= numbers) & (numbers <= maximum) & (numbers == numbers.round())
        table.raise_if_invalid(columns[role], ~valid_mask, "which is not an accepted value.", hint)
        return numbers.astype(int)

    if version_column := columns.get("version"):
        newer_mask = table.parse_numbers(version_column) > VERSION
        table.raise_if_invalid(
            version_column, newer_mask, "a later format.", "Upgrade perceptlib to read it."
        )
    subjects = table.get_text(columns["subject"])
    reason = "but every choice needs a subject."
    table.raise_if_invalid(columns["subject"], subjects == "", reason, "Fill the column down.")
    parsed_columns = {"subject": subjects, "trial": parse_integers("trial", 0, 10**6)}
    parsed_columns["scenes"] = parse_integers("scenes", 1, 10**6)
    parsed_columns |= {role: table.get_text(columns[role]) for role in _TEXT_COLUMNS if role in columns}
    parsed_columns["correct"] = parse_integers("correct", 0, 1)
    if "rt_ms" in columns:
        parsed_columns["rt_ms"] = table.parse_numbers(columns["rt_ms"])
    return pd.DataFrame(parsed_columns, index=table.row_numbers)
