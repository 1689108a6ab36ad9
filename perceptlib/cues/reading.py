"""Reading of trial files, and inference of the task that produced them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any

import numpy as np

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float
from perceptlib.cues.tasks import TASKS, Several, Task
from perceptlib.errors import Hint, InputError
from perceptlib.io.cells import normalize_cell
from perceptlib.io.sources import File
from perceptlib.io.tables import Table, read_tables
from perceptlib.io.trials.records import Codes, ReadOptions, Scale
from perceptlib.io.trials.roles import ROLES, STIMULI, ColumnOverrides, describe_roles


def read_trials(
    source: File | pd.DataFrame | Iterable[File | pd.DataFrame | Table],
    columns: ColumnOverrides | None = None,
    *,
    keep: str | Sequence[str] = (),
    absent: Codes | Mapping[str, Codes] | None = None,
    missed: Codes = (),
    keys: Sequence[float] | Mapping[Any, float] | None = None,
    scale: Scale | None = None,
    same: float | str | None = None,
    buttons: Sequence[float] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read one file or many into a table of trials.

    Parameters
    ----------
    source : path, DataFrame, array, dict, or a list of them
        A delimited text, .xlsx or .mat file, a directory, a glob pattern, or data in memory.
    columns : dict of str to str or None, optional
        The column of each role whose name is not recognised, as ``{"r_v": "my column"}``. ``None`` leaves a
        role unused, as in ``{"unity": None}``. The roles are the columns listed under Returns, and
        ``response`` and ``asked``: a single column of reports, and the cue (V or A) that each is about.
    keep : str or list of str, optional
        Further columns to copy to the result, such as a condition to filter or fit by.
    absent : number, str, list or dict, optional
        The codes that mark an absent cue, besides a blank: ``999``, ``[0, "off"]``, or ``{"s_a": 0}`` for
        one cue. ``[]`` declares that 0 is always a stimulus.
    missed : number, str or list, optional
        The codes that mark a missed response, besides a blank, such as ``[-1, "timeout"]``.
    keys : list or dict, optional
        The position that each response key stands for: ``[10, 0, -10]`` for the keys 1, 2 and 3, or
        ``{"z": -1, "m": 1}``.
    scale : float or dict, optional
        The factor that converts responses to the units of the stimuli, or two responses with their
        positions, as ``{0: -45, 100: 45}``. ``1`` accepts the responses as they are.
    same : number or str, optional
        The value that means "same source" in the unity column. Needed if the column is not coded as 1 and
        0, yes and no, true and false, or same and different.
    buttons : list of float, optional
        All the possible responses, if they cannot be inferred: for example, if a rarely pressed button lay
        where no stimulus was. ``[]`` declares that the responses are continuous, however coarse.
    sheet : str, optional
        The worksheet or MATLAB variable to read, if several hold data.

    Returns
    -------
    pandas.DataFrame
        One row per trial, with NaN for an absent cue or a missed response. The columns are ``subject``,
        ``s_v``, ``s_a``, ``r_v`` and ``r_a``; then ``unity``, ``level_v``, ``level_a``, ``standard_v``,
        ``standard_a`` and ``above`` where the files have them; then those in ``keep``.
        ``attrs["summary"]`` is a text that says how each column was read and accounts for every row.
        ``attrs["rows"]`` counts the trials and the dropped rows by reason, and ``attrs["notes"]`` lists
        each recoding and warning.

    Raises
    ------
    InputError
        If a file is invalid or has two possible readings. The error's ``options`` name the arguments that
        resolve it.
    FileNotFoundError
        If a path or pattern matches no file.

    Examples
    --------
    >>> trials = read_trials({"visPos": [-5, 0], "audPos": [5, None], "visResp": [-5, 0]})
    >>> list(trials.columns)
    ['subject', 's_v', 's_a', 'r_v', 'r_a']
    """
    from perceptlib.io.trials.assembly import assemble_trials  # imports pandas

    if not isinstance(columns, Mapping | None):
        raise InputError.from_value("columns", columns, Hint("Give a dict", "columns", {"s_v": "column 2"}))
    for role in columns or {}:
        validate_choice("A key of columns", role, ROLES)
    if not isinstance(absent, Mapping):
        absent = {} if absent is None else dict.fromkeys(STIMULI, absent)
    for role in absent:
        validate_choice("A key of absent", role, STIMULI)
    key_items = keys.items() if isinstance(keys, Mapping) else enumerate(() if keys is None else keys, 1)
    positions = {normalize_cell(key): validate_float(f"The position of key {key}", s) for key, s in key_items}
    if buttons is not None:
        buttons = sorted({validate_float("A button", button) for button in np.ravel(buttons)})
    keep = [keep] if isinstance(keep, str) else list(keep)
    options = ReadOptions(columns or {}, keep, absent, missed, positions, scale, same, buttons)
    stimulus_columns = [name for task_type in TASKS for name in task_type.stimulus_columns]
    return assemble_trials(read_tables(source, sheet), options, stimulus_columns, _list_responses(TASKS))


def infer_task(trials: pd.DataFrame, kind: type[Task] | None = None, **options: Any) -> Task | Several:
    """Infer the task that produced ``trials``: its type, conditions, reliability levels and reports.

    Parameters
    ----------
    trials : pandas.DataFrame
        A table from :func:`read_trials` or :func:`simulate`.
    kind : subclass of Task, optional
        The only type of task to build. By default the result covers every type of response in the table.
    **options
        Passed to each task that accepts them, such as ``unit="ms"``.

    Returns
    -------
    Task or Several
        The task, or a :class:`Several` if the table holds more than one type of response.

    Raises
    ------
    InputError
        If ``trials`` lacks a stimulus column or has no responses, or if no task accepts an option.
    """
    validate_choice("kind", kind, [None, *TASKS])
    required_columns = kind.stimulus_columns if kind else STIMULI
    if missing_columns := [name for name in required_columns if name not in trials]:
        problem = f"The trials have no column for the {describe_roles(missing_columns[:1])}."
        hint = Hint("Read them first", code="cues.read_trials(…)")
        raise InputError(problem, hint, parameter="trials", value=missing_columns)
    task_types = [kind] if kind else TASKS
    responses_by_type: dict[type[Task], list[str]] = {}
    unmatched_trials = trials.copy(deep=False)
    if "buttons" in options:
        unmatched_trials.attrs["buttons"] = list(options["buttons"])
    for task_type in task_types:
        if kind:
            response_columns = [
                name for name in kind.supported_columns if name in trials and trials[name].count()
            ]
        else:
            response_columns = task_type.match_columns(unmatched_trials)
        if response_columns:
            responses_by_type[task_type] = response_columns
            unmatched_trials = unmatched_trials.drop(columns=response_columns)
    if not responses_by_type:
        problem = f"The trials have no responses: no {describe_roles(_list_responses(task_types))}."
        raise InputError(problem, "Check which columns hold them.", parameter="trials")
    field_names = {task_type: [field.name for field in fields(task_type)] for task_type in responses_by_type}
    for name in options:
        validate_choice("An option", name, dict.fromkeys(chain(*field_names.values())))
    tasks = []
    for task_type, response_columns in responses_by_type.items():
        overrides = {name: value for name, value in options.items() if name in field_names[task_type]}
        tasks.append(task_type(**task_type.infer_arguments(trials, response_columns) | overrides))
    return Several(*tasks) if len(tasks) > 1 else tasks[0]


def _list_responses(task_types: Iterable[type[Task]]) -> list[str]:
    """Return the distinct response columns of ``task_types``."""
    return list(dict.fromkeys(name for task_type in task_types for name in task_type.supported_columns))
