"""Parsing of one file's cells into the columns of the trial table."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd

from perceptlib.errors import Hint, InputError, Message
from perceptlib.io.cells import normalize_cell
from perceptlib.io.tables import FRAME_NAME, Table
from perceptlib.io.trials import roles
from perceptlib.io.trials.records import Codes, FileTrials, ReadOptions, format_trial_count, make_missed_hint
from perceptlib.io.trials.roles import LEVELS, REPORTS, STANDARDS, STIMULI, STIMULUS_OF
from perceptlib.io.trials.values import compute_trend

MAX_LEVELS = 6  # each reliability level adds a noise parameter
_SENTINEL_CODES = [99, 999, 9999, 99999]
_MISSING_LABELS = ["", "nan", "n/a", "<na>"]  # "none" may be a condition, and "NA" a subject's initials
_CONDITION_PATTERN = r"av|va|v|a|(in)?congruent|practice|training|main|test|(block|cond\w*?|run)[\W_]?\d+"
_DEFAULT_KEYS = {"left": -1, "l": -1, "right": 1, "r": 1} | {str(digit): digit for digit in range(10)}
_BOOLEANS = dict.fromkeys(["1", "yes", "y", "true"], 1) | dict.fromkeys(["0", "no", "n", "false"], 0)
_JUDGMENT_WORDS = {
    "unity": {"same": 1, "common": 1, "one": 1, "different": 0, "diff": 0, "separate": 0, "two": 0},
    "above": {"test": 1, "comparison": 1, "above": 1, "standard": 0, "below": 0},
}


def parse_stimuli_and_reports(table: Table, options: ReadOptions, custom_columns: list[str]) -> FileTrials:
    """Assign the roles, and parse the columns from which the meaning of a stimulus of 0 is inferred.

    ``custom_columns`` are the names that user-defined tasks add to the trial table.
    """
    has_custom_columns = not set(custom_columns).isdisjoint(table.columns)
    file = FileTrials(table, roles.assign_columns(table, options.columns, has_custom_columns))
    _validate_first_row(table)
    hints = [Hint("If it marks an absent cue, say so", "absent")]
    for role in (*STIMULI, *STANDARDS):
        if role in file.columns:
            codes = options.absent.get(STIMULUS_OF[role], ())
            file.values[role] = _parse_coded_numbers(table, file.columns[role], codes, hints)
    file.drop_rows_without_stimulus()
    _parse_reports(file, options)
    return file


def parse_remaining_columns(file: FileTrials, options: ReadOptions, custom_columns: list[str]) -> None:
    """Parse the columns whose reading depends on which cues were present."""
    table = file.table
    file.values = {"subject": _parse_subjects(file, options)} | file.values
    if "unity" in file.columns:
        _parse_unity(file, options)
    if "above" in file.columns:
        _parse_above(file, options)
    for name in table.columns:
        if name in custom_columns:
            file.values[name] = _parse_coded_numbers(table, name, options.missed, [make_missed_hint()])
    _resolve_reports_of_absent_cues(file)
    for role in LEVELS:
        if role in file.columns:
            _parse_levels(file, role, options)
    for name in options.keep:
        if name in roles.TRIAL_COLUMNS:
            raise InputError.from_value("keep", name, "Leave it out: it is a column of every trial table.")
        file.values[name] = _parse_labels(table, table.find_column(name))


def _validate_first_row(table: Table) -> None:
    """Reject a first row of 0, 1, 2, 3, which pandas writes as a header, unless such a trial can recur."""
    if table.has_header or table.name == FRAME_NAME:
        return
    first_cells = [table.get_text(name, 1)[0] for name in table.columns[:4]]
    if first_cells == list("0123") and not table.match_cells(table.columns[1], ["1"])[1:].any():
        problem = f"{table.name}, row {table.row_numbers[0]}: 0, 1, 2, 3 may be a trial or column numbers."
        raise InputError(problem, "Give the file a header, such as s_v, s_a, r_v, r_a.")


def _parse_coded_numbers(
    table: Table, column: str, codes: Codes, hints: Sequence[Hint], words: Mapping[str, float] = {}
) -> np.ndarray:
    """Parse numbers with NaN for ``codes``, and reject an undeclared code such as 999."""
    numbers = table.parse_numbers(column, {**words, **dict.fromkeys(_list_spellings(codes), np.nan)}, hints)
    numbers[np.isin(numbers, [float(code) for code in _list_codes(codes) if isinstance(code, Real)])] = np.nan
    magnitudes = np.abs(numbers)
    sentinel_mask = np.isin(magnitudes, _SENTINEL_CODES)
    if sentinel_mask.any():
        outlier_mask = sentinel_mask & (magnitudes > 2 * np.nanmax(magnitudes[~sentinel_mask], initial=0))
        table.raise_if_invalid(column, outlier_mask, "far beyond every other value.", *hints)
    return numbers


def _list_codes(codes: object) -> list[object]:
    """Convert one code or several to a list."""
    return list(codes) if np.iterable(codes) and not isinstance(codes, str) else [codes]


def _list_spellings(codes: Codes) -> list[str]:
    """List the ways to write ``codes``. PsychoPy writes num_1 for the keypad's 1, and keys as lists."""
    templates = ("{}", "{}.0", "num_{}", "['{}']", "['num_{}']")
    return [
        template.format(normalize_cell(code).lower()) for code in _list_codes(codes) for template in templates
    ]


def _expand_spellings(key_values: Mapping[str, float]) -> dict[str, float]:
    """Map every spelling of each key of ``key_values`` to its value."""
    return {spelling: value for key, value in key_values.items() for spelling in _list_spellings(key)}


def _parse_labels(table: Table, column: str) -> np.ndarray:
    """Parse a column as numbers if every cell is one, and otherwise as text; NaN where it is missing."""
    with suppress(ValueError):
        if not table.match_cells(column, ["none"]).any():
            return table.parse_numbers(column)
    return np.where(table.match_cells(column, _MISSING_LABELS), np.nan, table.get_text(column))


def _parse_levels(file: FileTrials, role: str, options: ReadOptions) -> None:
    """Parse a cue's reliability levels, or unassign the column if it has too many values to be levels."""
    column, present_mask = file.columns[role], ~np.isnan(file.values[STIMULUS_OF[role]])
    labels = _parse_labels(file.table.drop_rows(~present_mask, "cue absent"), column)
    level_count = pd.Series(labels).nunique()
    if level_count > MAX_LEVELS and role not in options.columns and column != role:
        if re.search("noise|rel|coh|blur", column.lower()):
            raise InputError(
                f"{file.table.name}: {column!r} has {level_count:,} values, each of which would add a sigma.",
                Hint("Leave it unused", "columns", {role: None}),
                Hint("If they are all levels of reliability, choose it", "columns", {role: column}),
            )
        del file.columns[role]  # a roving loudness or brightness
        return
    missing_mask = present_mask & file.table.match_cells(column, _MISSING_LABELS)
    file.raise_if_invalid(role, missing_mask, "but the cue was shown.", "Give its level.")
    file.values[role] = np.full(len(present_mask), np.nan, labels.dtype)
    file.values[role][present_mask] = labels


def _parse_subjects(file: FileTrials, options: ReadOptions) -> np.ndarray:
    """Return the subject of each trial: from its column, or else the stem of the file's name."""
    table, column = file.table, file.columns.get("subject", "")
    generic_columns = table.match_columns(roles.GENERIC_ID_PATTERN)
    is_generic_id = "subject" not in options.columns and column in generic_columns
    if is_generic_id and _is_condition_column(file, column):
        del file.columns["subject"]
    elif column and not (blank_mask := table.match_cells(column, _MISSING_LABELS)).all():
        subjects = table.get_text(column)
        subject_names = pd.unique(subjects[~blank_mask])
        if len(subject_names) > 1:
            file.raise_if_invalid("subject", blank_mask, "but every trial needs a subject.", "Fill it down.")
        first_spellings: dict[str, str] = {}
        for name in subject_names:
            if first_spellings.setdefault(name.casefold(), name) != name:
                reason = f"and other rows {first_spellings[name.casefold()]!r}."
                file.raise_if_invalid("subject", subjects == name, reason, "Use one spelling.")
        subjects[blank_mask] = subject_names[0]
        return subjects
    return np.full(len(table), "1" if table.name == FRAME_NAME else os.path.splitext(table.name)[0], object)


def _is_condition_column(file: FileTrials, column: str) -> bool:
    """Return whether a column such as "name" or "id" labels trials, blocks or conditions, not subjects."""
    labels = pd.Series(file.table.get_text(column))
    if labels.nunique() == 1:
        return False
    if labels.is_unique or all(re.fullmatch(_CONDITION_PATTERN, label.lower()) for label in labels.unique()):
        return True
    # Otherwise it is one if the stimuli, or their presence alone, determine it.
    stimuli = [file.values[role] for role in STIMULI]
    groupings = (labels.groupby(keys, dropna=False) for keys in (stimuli, [*map(np.isnan, stimuli)]))
    return any(2 * groups.ngroups <= len(labels) and groups.nunique().max() == 1 for groups in groupings)


def _parse_reports(file: FileTrials, options: ReadOptions) -> None:
    """Parse ``r_v`` and ``r_a`` from their own columns, or from a single column of reports."""
    table, columns = file.table, file.columns
    key_values = _expand_spellings(options.keys or _DEFAULT_KEYS)
    hints = [Hint("If it is a key, say what each key stands for", "keys"), make_missed_hint()]

    def parse_column(column: str) -> np.ndarray:
        """Parse one column of reports. With the option ``keys``, every report must be one of them."""
        if not options.keys:
            return _parse_coded_numbers(table, column, options.missed, hints, key_values)
        word_values = key_values | dict.fromkeys(_list_spellings(options.missed), np.nan)
        unknown_mask = ~table.match_cells(column) & ~table.match_cells(column, word_values)
        reason = f"which is none of the keys {', '.join(options.keys)}."
        table.raise_if_invalid(column, unknown_mask, reason, *hints)
        return table.parse_numbers(column, word_values)

    file.values |= {role: np.full(len(table), np.nan) for role in REPORTS}
    if "response" in columns:
        reports = parse_column(columns["response"])
        v_mask, a_mask = (table.match_cells(columns["asked"], roles.CUE_WORDS[role]) for role in STIMULI)
        file.raise_if_invalid("asked", ~np.isnan(reports) & ~v_mask & ~a_mask, "which is neither V nor A.")
        file.values["r_v"][v_mask], file.values["r_a"][a_mask] = reports[v_mask], reports[a_mask]
    else:
        file.values |= {role: parse_column(columns[role]) for role in REPORTS if role in columns}


def _parse_judgments(file: FileTrials, role: str, options: ReadOptions, hint: Hint | str) -> np.ndarray:
    """Parse a binary judgement as 1, 0 or NaN."""
    word_values = _expand_spellings(_BOOLEANS | _JUDGMENT_WORDS[role])
    word_values |= dict.fromkeys(_list_spellings(options.missed), np.nan)
    hints = hint, make_missed_hint()
    judgments = file.table.parse_numbers(file.columns[role], word_values, hints)
    file.raise_if_invalid(role, ~np.isnan(judgments) & ~np.isin(judgments, [0, 1]), "not 1 or 0.", *hints)
    return judgments


def _parse_unity(file: FileTrials, options: ReadOptions) -> None:
    """Parse the unity judgements, or unassign the column if it only describes the stimuli."""
    table, column = file.table, file.columns["unity"]
    s_v, s_a, r_v, r_a = (file.values[role] for role in STIMULI + REPORTS)
    hint = Hint('Say which value means "same"', "same")
    if options.same is None:
        unity = _parse_judgments(file, "unity", options, hint)
        if compute_trend(abs(s_v - s_a), unity) > 4:
            problem = f"{table.name}: {column!r} is 1 more often when the cues are far apart."
            raise InputError(problem, Hint(hint.text, "same", 0), parameter=column)
    else:
        missed_mask = table.match_cells(column) | table.match_cells(column, _list_spellings(options.missed))
        unity = np.where(missed_mask, np.nan, table.match_cells(column, _list_spellings(options.same)))
        other_counts = Counter(table.get_text(column)[unity == 0])
        different_code = max(other_counts, key=other_counts.__getitem__, default="")
        third_value_mask = (unity == 0) & ~table.match_cells(column, _list_spellings(different_code))
        reason = f"but {options.same!r} is same and {different_code!r} is different."
        file.raise_if_invalid("unity", third_value_mask, reason, hint, make_missed_hint())
    judged_mask = ~np.isnan(unity + s_v + s_a)
    is_congruence = judged_mask.sum() >= 50 and np.array_equal(unity[judged_mask], (s_v == s_a)[judged_mask])
    if is_congruence and "unity" not in options.columns and not np.isnan(np.fmax(r_v, r_a)).all():
        note = f"{column!r} only says whether the two stimuli are equal, so it was not read as a response."
        file.notes.append(Message(note))
        del file.columns["unity"]
    else:
        file.values["unity"] = unity


def _parse_above(file: FileTrials, options: ReadOptions) -> None:
    """Parse the judgements of a two-interval task, and check that they increase with the test stimulus."""
    values, column = file.values, file.columns["above"]
    hint = "Give 1 where the test was judged above the standard, and 0 where it was not."
    judgments = values["above"] = _parse_judgments(file, "above", options, hint)
    for standard_role in STANDARDS:
        mismatch_mask = np.isnan(values[STIMULUS_OF[standard_role]]) != np.isnan(values[standard_role])
        reason = "but the test and the standard must be shown by the same cues."
        file.raise_if_invalid(standard_role, mismatch_mask & ~np.isnan(judgments), reason)
    differences = np.nansum([values[STIMULUS_OF[role]] - values[role] for role in STANDARDS], axis=0)
    # A column that records the chosen interval, or whether the choice was correct, has no trend.
    needs_trend = np.sum(~np.isnan(judgments)) >= 100 and "above" not in options.columns
    if compute_trend(differences, judgments) < (2 if needs_trend else -4):
        problem = f"{file.table.name}: {column!r} does not rise with the test."
        raise InputError(problem, hint, parameter=column)


def _resolve_reports_of_absent_cues(file: FileTrials) -> None:
    """Reassign or clear each response that is about an absent cue."""
    values = file.values
    for role, other_role in (REPORTS, REPORTS[::-1]):
        # If a file has one column of reports, it is about the other cue on unimodal trials of that cue.
        absent_mask = np.isnan(values[STIMULUS_OF[role]])
        other_stimuli, reports = values[STIMULUS_OF[other_role]][absent_mask], values[role][absent_mask]
        if other_role not in file.columns and compute_trend(other_stimuli, reports) > 3:
            values[other_role][absent_mask], values[role][absent_mask] = reports, np.nan
    s_v, s_a = (values[role] for role in STIMULI)
    for role, stimuli in {"r_v": s_v, "r_a": s_a, "unity": s_v + s_a}.items():
        if role in values:
            dropped_rows = file.table.row_numbers[np.isnan(stimuli) & (np.nan_to_num(values[role]) != 0)]
            if len(dropped_rows):
                note = (
                    f"{file.table.name}: the {roles.ROLE_DESCRIPTIONS[role]} was left out of "
                    f"{format_trial_count(len(dropped_rows))} in which a cue it is about was absent "
                    f"(first in row {dropped_rows[0]})."
                )
                file.notes.append(Message(note))
            values[role][np.isnan(stimuli)] = np.nan
