"""The steps that convert tables of cells to one table of trials, in order."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from perceptlib.errors import InputError
from perceptlib.io.tables import Table
from perceptlib.io.trials import codings, merging, parsing, summary
from perceptlib.io.trials.records import FileTrials, ReadOptions, pool_values
from perceptlib.io.trials.roles import REPORTS, ROLES, STIMULI, infer_cue_name, infer_unit


def assemble_trials(
    tables: list[Table], options: ReadOptions, stimulus_columns: list[str], response_columns: list[str]
) -> pd.DataFrame:
    """Build the result of :func:`perceptlib.cues.read_trials`.

    ``stimulus_columns`` and ``response_columns`` are those of all registered tasks. Any that is not a
    standard role is read as numbers under its exact name.
    """
    custom_columns = [name for name in stimulus_columns + response_columns if name not in ROLES]
    all_files = [parsing.parse_stimuli_and_reports(table, options, custom_columns) for table in tables]
    for file in all_files:
        codings.order_numbered_reports(file, options.columns)
    codings.clear_absent_zeros(all_files, options.absent)
    for file in all_files:
        parsing.parse_remaining_columns(file, options, custom_columns)
        if all(np.isnan(file.values.get(name, np.nan)).all() for name in response_columns):
            raise InputError(f"{file.table.name} has no responses.", "Check which columns hold them.")
    duplicate_files = merging.find_duplicate_files(all_files, response_columns)
    files = [file for file in all_files if file not in duplicate_files]
    buttons = _convert_reports(files, options)

    trials = pd.concat([pd.DataFrame(file.values, copy=False) for file in files], ignore_index=True)
    trials["subject"] = _normalize_subjects(trials["subject"])
    notes = [note for file in all_files for note in file.notes] + summary.list_warnings(files, trials)
    duplicate_count = sum(len(file.table) for file in duplicate_files)
    row_counts = Counter({"trials": len(trials), "also in another file": duplicate_count})
    trials.attrs = {
        "notes": list(dict.fromkeys(notes)),
        "count_lines": summary.format_count_lines(files, trials, response_columns),
        "column_usage": summary.list_column_usage(files),
        "rows": dict(sum((Counter(file.table.skipped) for file in all_files), row_counts)),
        "columns": files[0].columns,
        "cues": [infer_cue_name(role, files[0].columns[role]) for role in STIMULI],
        "unit": infer_unit(files[0].columns["s_v"]),
        "buttons": buttons,
    }
    trials.attrs["summary"] = summary.format_summary(trials.attrs)
    return trials


def _convert_reports(files: list[FileTrials], options: ReadOptions) -> Sequence[float] | None:
    """Convert the reports to the units of the stimuli. Return the buttons, if ``options`` determine them."""
    buttons, scale = options.buttons, options.scale
    if scale is not None:
        codings.rescale_reports(files, scale)
    estimate_roles = list(REPORTS)
    if buttons is None:
        merging.validate_same_experiment(files)
        if options.keys:  # a key that was never pressed, and is not a stimulus position, is not a button
            used_values = pool_values(files, *STIMULI, *REPORTS)
            buttons = np.intersect1d(list(options.keys.values()), used_values).tolist()
        elif side_roles := codings.recode_sides(files):
            estimate_roles = [role for role in REPORTS if role not in side_roles]
        elif scale is None:
            codings.recode_key_numbers(files)
    if scale is None and not buttons:
        for file in files:
            codings.validate_units(file, estimate_roles)
    if estimate_roles:
        codings.reject_outliers(files, estimate_roles, buttons)
    return buttons


def _normalize_subjects(subjects: pd.Series) -> pd.Series:
    """Convert subjects to integers if that is lossless, and otherwise to Unicode form NFC.

    Integers sort and select as users expect. macOS stores file names in decomposed form.
    """
    codes, names = subjects.factorize()
    if all(re.fullmatch(r"(0|[1-9][0-9]{0,14})(\.0)?", name) for name in names):
        return pd.Series(names.astype(float).astype(int)[codes])
    return pd.Series([normalize("NFC", name) for name in names]).take(codes).reset_index(drop=True)
