"""The report of how files were read: their rows, their columns, and any warnings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib.errors import Hint, Message
from perceptlib.io.trials.records import FileTrials, format_trial_count


def format_summary(
    attrs: Mapping[Hashable, Any],
    role_labels: Mapping[str, str] = {},
    format_note: Callable[[Message], str] = str,
) -> str:
    """Format the summary of a trial table. With the defaults, the result is ``attrs["summary"]``.

    Parameters
    ----------
    attrs : dict
        The ``attrs`` of a table from :func:`perceptlib.cues.read_trials`.
    role_labels : mapping of str to str
        The text that replaces the name of a role.
    format_note : callable
        Converts each of ``attrs["notes"]`` to text.
    """
    lines = list(attrs["count_lines"])
    for columns, unused_columns in attrs["column_usage"]:
        prefixes = {role: "" if role == name else f"{name!r} as " for role, name in columns.items()}
        line = f"Read {', '.join(prefixes[role] + role_labels.get(role, role) for role in columns)}."
        lines.append(f"{line} Not used: {', '.join(map(repr, unused_columns))}." if unused_columns else line)
    return "\n".join(dict.fromkeys([*lines, *map(format_note, attrs["notes"])]))


def format_count_lines(
    files: list[FileTrials], trials: pd.DataFrame, response_columns: list[str]
) -> list[str]:
    """Return a line that counts the trials and subjects, then one that accounts for each file's rows."""
    subject_count = trials["subject"].nunique()
    subjects_text = "1 person" if subject_count == 1 else f"{subject_count:,} people"
    lines = [f"{format_trial_count(len(trials))} of {subjects_text}."]
    for file in files:
        responses = [file.values[name] for name in response_columns if name in file.values]
        missed_count = np.isnan(responses).all(axis=0).sum()
        missed_text = f", {missed_count:,} of them with no response" if missed_count else ""
        reasons_text = ", ".join(f"{count:,} {reason}" for reason, count in file.table.skipped.items())
        skip_text = f"Rows left out: {reasons_text}" if reasons_text else "No row left out"
        lines.append(f"{file.table.name}: {format_trial_count(len(file.table))}{missed_text}. {skip_text}.")
    return lines


def list_column_usage(files: list[FileTrials]) -> list[list[object]]:
    """Return each distinct pair of a file's columns by role and its unused columns."""
    usages: list[list[object]] = []
    for file in files:
        unused_columns = [
            name for name in file.table.columns if name not in (*file.columns.values(), *file.values)
        ]
        if [file.columns, unused_columns] not in usages:
            usages.append([file.columns, unused_columns])
    return usages


def list_warnings(files: list[FileTrials], trials: pd.DataFrame) -> list[Message]:
    """Return a message for each reading that is valid, but that the user may not have intended."""
    warnings = []
    if "unity" in trials and (unity_mask := (trials["unity"] == 1) & trials["r_v"].notna()).any():
        is_continuous = trials["r_v"].nunique() > unity_mask.sum() / 2
        if is_continuous and (trials["r_v"] == trials["r_a"])[unity_mask].all():
            problem = f"In the {unity_mask.sum():,} trials judged same, both reports are identical."
            warnings.append(Message(problem, "Each column can be fitted, but not their joint distribution."))
    file_counts = Counter(name for file in files if len(files) > 1 for name in set(file.values["subject"]))
    if shared_subjects := [repr(name) for name, count in file_counts.items() if count > 1]:
        hint = Hint("To make each file a person, leave that column unused", "columns", {"subject": None})
        problem = f"Several files have the subject {', '.join(shared_subjects[:5])}, and were joined."
        warnings.append(Message(problem, hint))
    return warnings
