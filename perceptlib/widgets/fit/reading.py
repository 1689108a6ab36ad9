"""Read uploaded files into trials, leaving out any file that is invalid instead of failing."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from pathlib import PurePath
from typing import Any

from perceptlib import cues
from perceptlib._lazy import pd
from perceptlib.cues.tasks import TASKS
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload, make_unique_names
from perceptlib.io.tables import SheetChoiceError, Table, read_tables
from perceptlib.io.trials.merging import IncompatibleFilesError
from perceptlib.io.trials.roles import STIMULI
from perceptlib.widgets.fit.labels import NO_CODES, TEXT_BOXES

#: The values of the controls of the Data tab, as JSON. The browser stores them, so the keys must not change:
#: those of ``TEXT_BOXES``, and ``kind``, ``unit``, ``condition``, ``columns``, ``sheet`` and ``sheets``.
Choices = Mapping[str, Any]
TASK_TYPES = {task_type.description: task_type for task_type in TASKS}


@dataclass(frozen=True)
class OpenedFiles:
    """Uploaded files, parsed into tables.

    Attributes
    ----------
    uploads : sequence of Upload
        The files as they were uploaded. Their names may repeat.
    is_simulated : bool
        Whether they are the page's example.
    sheet : str
        The sheet or variable that was read, or ``""`` for the only one.
    tables : dict
        The tables of each file that could be opened. These files have unique names.
    errors : list of ValueError
        The reason that each other file was left out.
    sheet_sizes : dict
        A description of the size of each sheet or variable, if one has to be chosen.
    """

    uploads: Sequence[Upload]
    is_simulated: bool
    sheet: str
    tables: dict[Upload, list[Table]]
    errors: list[ValueError]
    sheet_sizes: dict[str, str]

    @property
    def first_table(self) -> Table | None:
        """The table that the page previews."""
        return next((tables[0] for tables in self.tables.values()), None)


@dataclass(frozen=True)
class Dataset:
    """Trials that are ready to fit, and how they were read.

    Attributes
    ----------
    source, choices
        The arguments of :func:`read_dataset`.
    files : list of Upload
        The files that contributed trials.
    errors : list of ValueError or Message
        The reason that each other file was left out.
    read_options, task_options : dict
        The keyword arguments of ``read_trials`` and of ``infer_task``.
    digest : str
        A hash of ``trials`` and ``task``, under which the browser stores fits.
    """

    source: OpenedFiles
    choices: Choices
    trials: "pd.DataFrame"
    task: cues.Task | cues.Several
    files: list[Upload]
    errors: list[ValueError | str]
    read_options: dict[str, Any]
    task_options: dict[str, Any]
    digest: str

    def split_by_subject(self, pool: bool = False) -> "dict[Hashable, pd.DataFrame]":
        """Return the trials of each subject in order of first appearance, or with ``pool`` as one subject."""
        return {"pooled": self.trials} if pool else dict(iter(self.trials.groupby("subject", sort=False)))


def open_files(uploads: Sequence[Upload], is_simulated: bool, choices: Choices) -> OpenedFiles:
    """Parse ``uploads`` at the sheet in ``choices``. Raise only if none opens and no sheet can be chosen."""
    tables: dict[Upload, list[Table]] = {}
    name_by_content: dict[bytes, str] = {}
    errors: list[ValueError] = []
    sheet, sheet_sizes = choices.get("sheet", ""), dict(choices.get("sheets", {}))
    unique_names = make_unique_names([PurePath(upload.name) for upload in uploads])
    for upload, name in zip(uploads, unique_names, strict=True):
        file = Upload(name, upload.content)
        try:
            if name_by_content.setdefault(file.content, name) != name:
                raise InputError(f"{name} is a copy of {name_by_content[file.content]}.")
            tables[file] = read_tables(file, sheet or None)
        except ValueError as error:
            errors.append(error)
            sheet_sizes |= error.choices if isinstance(error, SheetChoiceError) else {}
    if not tables and not sheet_sizes:
        raise errors[0]
    return OpenedFiles(uploads, is_simulated, sheet, tables, errors, sheet_sizes)


def read_dataset(source: OpenedFiles, choices: Choices) -> Dataset:
    """Read the trials of ``source`` and infer their task, with the options in ``choices``."""
    read_options, task_options = _convert_choices(choices)
    if not source.tables:
        raise source.errors[0]
    files = dict(source.tables)
    errors: list[ValueError | str] = [*source.errors]
    while True:
        try:
            trials = cues.read_trials(list(chain.from_iterable(files.values())), **read_options)
            break
        except ValueError as error:
            invalid_files = _find_invalid_files(files, read_options, error) if len(files) > 1 else {}
            if not 0 < len(invalid_files) < len(files):
                raise
            files = {file: tables for file, tables in files.items() if file not in invalid_files}
            errors += invalid_files.values()
    task = cues.infer_task(trials, **task_options)
    row_hashes = pd.util.hash_pandas_object(trials).to_numpy().tobytes()
    digest = sha256(row_hashes + repr((list(trials), task)).encode()).hexdigest()
    return Dataset(source, choices, trials, task, list(files), errors, read_options, task_options, digest)


def _convert_choices(choices: Choices) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keyword arguments of ``read_trials`` and of ``infer_task``."""
    task_type = TASK_TYPES.get(choices["kind"])
    read_options = parse_text_options({option: choices[option] for option in TEXT_BOXES})
    menu_options = {"columns": choices["columns"], "keep": choices["condition"], "sheet": choices["sheet"]}
    read_options |= {option: value for option, value in menu_options.items() if value}
    if task_type and task_type.continuous:
        read_options["buttons"] = []
    task_options = {"kind": task_type, "unit": choices["unit"].strip()}
    return read_options, {option: value for option, value in task_options.items() if value}


def _find_invalid_files(
    files: dict[Upload, list[Table]], options: dict[str, Any], error: ValueError
) -> dict[Upload, ValueError | str]:
    """Return the error of each file that is incompatible with the others, or that cannot be read alone."""
    if isinstance(error, IncompatibleFilesError):
        table_names = ((file, table.name) for file, tables in files.items() for table in tables)
        return {file: error.problems[name] for file, name in table_names if name in error.problems}
    errors: dict[Upload, ValueError | str] = {}
    for file, tables in files.items():
        try:
            cues.read_trials(tables, **options)
        except ValueError as file_error:
            errors[file] = file_error
    return errors


def parse_text_options(texts: Mapping[str, str]) -> dict[str, Any]:
    """Convert the text of the boxes in ``TEXT_BOXES`` to keyword arguments of ``read_trials``."""
    parsers: dict[str, Callable] = {"same": str.strip, "keys": parse_mapping, "scale": _parse_scale}
    options = {name: parsers.get(name, _parse_codes)(text) for name, text in texts.items() if text.strip()}
    absent_codes = {
        role: [code for code in options.pop(role) if code != NO_CODES] for role in STIMULI if role in options
    }
    return options | ({"absent": absent_codes} if absent_codes else {})


def _parse_codes(text: str) -> list[float | str]:
    """Split ``text`` into numbers and words at spaces, commas or semicolons."""
    if ";" in text:  # commas are then decimal separators, as in "−7,5; 0; 7,5"
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    tokens = re.findall(r"[^\s,;]+", re.sub("[−–]", "-", text))
    return [float(token) if re.fullmatch(r"[-+]?\d*\.?\d+", token) else token for token in tokens]


def parse_mapping(text: str) -> list[float | str] | dict[float | str, float | str]:
    """Parse "left=-10 right=10" into a dict, or "-10 0 10" into a list."""
    tokens = _parse_codes(text.replace("=", " "))
    if "=" not in text:
        return tokens
    if len(tokens) != 2 * text.count("="):
        raise InputError(f"{text!r} is unclear.", "Give each response with its position, as in 1=-10 2=10.")
    return dict(zip(tokens[::2], tokens[1::2], strict=True))


def _parse_scale(text: str) -> object:
    """Parse a mapping, or a single factor in which a comma is the decimal separator."""
    value = parse_mapping(text if "=" in text else f"{text};")
    return value[0] if isinstance(value, list) and len(value) == 1 else value
