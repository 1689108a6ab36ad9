"""Checks that files belong to one experiment, and that no trial is counted twice."""

from collections import Counter

import numpy as np

from perceptlib.errors import InputError, Message
from perceptlib.io.trials.records import FileTrials, list_positions
from perceptlib.io.trials.roles import LEVELS, REPORTS, ROLE_DESCRIPTIONS, STIMULI, infer_unit
from perceptlib.io.trials.values import drop_nan, infer_buttons


class IncompatibleFilesError(InputError):
    """Some files cannot be pooled with the others. ``problems`` maps the name of each to the reason."""

    problems: dict[str, Message]

    @classmethod
    def from_problems(cls, problems: dict[str, str], hint: str) -> "IncompatibleFilesError":
        """Create the error, whose text states the first of ``problems``."""
        error = cls(next(iter(problems.values())), hint, parameter="source")
        error.problems = {name: Message(problem) for name, problem in problems.items()}
        return error


def find_duplicate_files(files: list[FileTrials], response_columns: list[str]) -> list[FileTrials]:
    """Return the files that are a copy or an earlier save of the same subject's data, and note each."""

    def get_prefix(file: FileTrials, trial_count: int) -> bytes:
        """Return the stimuli and responses of the first trials, as a comparable key."""
        roles = [role for role in (*STIMULI, *response_columns) if role in file.values]
        return b"".join(file.values[role][:trial_count].tobytes() for role in roles)

    files_by_prefix: dict[bytes, list[FileTrials]] = {}
    duplicate_files = []
    for file in sorted(files, key=lambda file: -len(file.table)):
        row_count, name = len(file.table), file.table.name
        candidates = files_by_prefix.setdefault(get_prefix(file, 5), [])
        matches = (
            entry for entry in candidates if get_prefix(entry, row_count) == get_prefix(file, row_count)
        )
        superset = next(matches, None)
        subjects = file.values["subject"]
        if superset and row_count >= 5 and np.array_equal(subjects, superset.values["subject"][:row_count]):
            note = f"{name} was left out: its {row_count:,} trials are also in {superset.table.name}."
            file.notes = [Message(note)]
            duplicate_files.append(file)
        elif superset and row_count >= 20:  # fewer trials may agree by chance
            problems = {name: f"{name} holds the same trials as {superset.table.name}."}
            raise IncompatibleFilesError.from_problems(problems, "Leave one out.")
        else:
            candidates.append(file)
    return duplicate_files


def validate_same_experiment(files: list[FileTrials]) -> None:
    """Check that each column means the same in all files. They may have different response columns."""
    if len(files) < 2:
        return
    traits_by_file = {file.table.name: _describe_traits(file) for file in files}
    for trait_name in (*REPORTS, *LEVELS, "unit"):
        traits = {name: entry[trait_name] for name, entry in traits_by_file.items() if trait_name in entry}
        trait_counts = Counter(traits.values())
        if len(trait_counts) > 1:
            reference_name = max(traits, key=lambda name: trait_counts[traits[name]])
            outlier_names = [name for name in traits if traits[name] != traits[reference_name]]
            problems = {
                name: f"{name} has {traits[name]}, but {reference_name} has {traits[reference_name]}."
                for name in outlier_names
            }
            raise IncompatibleFilesError.from_problems(problems, "Fit them separately.")


def _describe_traits(file: FileTrials) -> dict[str, str]:
    """Describe a file's unit, reliability levels and types of report, where it has enough trials to tell."""
    traits = {}
    if unit := infer_unit(file.columns["s_v"]):
        traits["unit"] = f"stimuli in {unit}"
    positions = list_positions([file])
    for stimulus, report, level in zip(STIMULI, REPORTS, LEVELS, strict=True):
        if not np.isnan(file.values[stimulus]).all():
            traits[level] = f"{'a' if level in file.values else 'no'} column for {ROLE_DESCRIPTIONS[level]}"
        responses = drop_nan(file.values[report])
        if len(responses) < 20:
            continue
        if set(responses) == {-1, 1} != set(positions):
            traits[report] = "left or right answers"
        else:
            traits[report] = "button presses" if len(infer_buttons(positions, responses)) else "pointing"
    return traits
