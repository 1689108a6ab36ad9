"""A session of an experiment, parsed from a browser's item or from a CSV file. Both are untrusted."""

import re
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from perceptlib.chunks import read_choices
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.io.tables import Table, read_table
from perceptlib.published import POSITIONS
from perceptlib.server.store import ITEM_VERSION, Item, ItemFormat
from perceptlib.widgets.work import MAX_SCENES

Row = dict[str, Any]

_OPTIONAL_TEXT_COLUMNS = ("drawings", "kind", "design")
_SHAPES_COLUMNS = ("scenes", "target", "foil", "first", "chosen", "correct", "rt_ms", *_OPTIONAL_TEXT_COLUMNS)
_VENTRILOQUIST_COLUMNS = ("s_v", "s_a", "r_v", "r_a", "rt_v_ms", "rt_a_ms", "shown_ms")
_COLUMNS = {ItemFormat.SHAPES: _SHAPES_COLUMNS, ItemFormat.VENTRILOQUIST: _VENTRILOQUIST_COLUMNS}
#: The experiments' CSV files store a name and a session code in the subject column, as in "Ana (k7f3qx)".
_SUBJECT_PATTERN = re.compile(r"(.*) \(([a-z0-9]{6})\)", re.DOTALL)


@dataclass(frozen=True)
class Session:
    """One participant's run of one experiment.

    Attributes
    ----------
    format : str
        The `ItemFormat` of the experiment.
    code : str
        The session's unique identifier.
    name : str
        The participant's name.
    rows : list of dict
        The values of each completed trial, by column.
    started : float
        The start time, in milliseconds of Unix time; 0 for a session from a CSV file.
    progress : float or None
        The fraction of steps completed; None for a session from a CSV file.
    """

    format: str
    code: str
    name: str
    rows: list[Row]
    started: float = 0
    progress: float | None = None

    def __post_init__(self) -> None:
        is_valid_trial = _is_shapes_trial if self.format == ItemFormat.SHAPES else _is_ventriloquist_trial
        for trial_number, row in enumerate(self.rows, 1):
            if not is_valid_trial(row):
                problem = f"Trial {trial_number} of {self.name} is not one that this experiment gives."
                raise InputError(problem, parameter="rows", value=row)

    @classmethod
    def from_item(cls, item: Item, name: str) -> Self:
        """Parse the item of a participant called ``name``, or raise ``InputError``."""
        match item:
            case {"rows": [*rows], "steps": [_, *_], "done": int(step_count), "started": int(start_time)}:
                if all(isinstance(row, dict) for row in rows):
                    design_field = {"design": _sanitize_value(item["design"])} if "design" in item else {}
                    rows = [_sanitize_row(row, _COLUMNS[item["format"]]) | design_field for row in rows]
                    progress = 1 if item.get("stopped") else min(1, step_count / len(item["steps"]))
                    return cls(item["format"], item["code"], name, rows, start_time, progress)
        raise InputError(f"A session of {name} is damaged.", parameter="item")

    @property
    def key(self) -> str:
        """The key of the session's item."""
        return f"{self.format}/{self.code}"

    @property
    def subject(self) -> str:
        """The value of the subject column in CSV files."""
        return self.name if self.code == self.name else f"{self.name} ({self.code})"

    @property
    def design(self) -> str:
        """The JSON of the saved design that the session ran; empty for the default design."""
        return (self.rows[0].get("design") or "") if self.rows else ""


def read_sessions(file: Upload) -> list[Session]:
    """Read the sessions in a CSV file from either experiment or from the teacher's page."""
    table = read_table(file)
    columns = {column.lower(): column for column in table.columns}
    if {"scenes", "correct"} <= set(columns):
        item_format, trials = ItemFormat.SHAPES, read_choices(file)
    elif {"subject", "s_v", "s_a", "r_v", "r_a"} <= set(columns):
        item_format, trials = ItemFormat.VENTRILOQUIST, _parse_ventriloquist_trials(table, columns)
    else:
        raise InputError("It is not a file of either experiment.", "Other trials open on Fit your data.")
    sessions = []
    for subject, subject_trials in trials.groupby("subject", sort=False):
        subject_match = _SUBJECT_PATTERN.fullmatch(str(subject))
        name, code = subject_match.groups() if subject_match else (str(subject), str(subject))
        cells = subject_trials.filter(_COLUMNS[item_format]).astype(object)
        rows: Any = cells.where(cells.notna() & (cells != ""), None).to_dict("records")
        sessions.append(Session(item_format, code, name, rows))
    return sessions


def build_trial_table(sessions: list[Session]) -> pd.DataFrame:
    """Return one row for each trial of ``sessions``, with the columns of the experiment's CSV file."""
    return pd.DataFrame(
        {"subject": session.subject, "trial": trial, **row, "format": session.format, "version": ITEM_VERSION}
        for session in sessions
        for trial, row in enumerate(session.rows, 1)
    )


def replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates, which JSON can represent and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _sanitize_row(row: Row, columns: tuple[str, ...]) -> Row:
    """Return the sanitized values of those ``columns`` that ``row`` has."""
    return {column: _sanitize_value(row[column]) for column in columns if column in row}


def _sanitize_value(value: object) -> object:
    """Return ``value`` if it is text or a bounded number, and otherwise None."""
    if isinstance(value, str):
        return replace_surrogates(value)
    return value if isinstance(value, int | float) and abs(value) < 1e12 else None


def _parse_ventriloquist_trials(table: Table, columns: dict[str, str]) -> pd.DataFrame:
    """Return the distinct trials of ``table``. ``columns`` maps lower-case names to the table's names."""
    subject_column, numeric_columns = columns["subject"], (*_VENTRILOQUIST_COLUMNS, "trial")
    blank_mask = table.match_cells(subject_column, [""])
    table.raise_if_invalid(
        subject_column, blank_mask, "but every trial needs a subject.", "Fill the column down."
    )
    numeric_data = {name: table.parse_numbers(columns[name]) for name in numeric_columns if name in columns}
    trials = pd.DataFrame({"subject": table.get_text(subject_column), **numeric_data})
    return trials.drop_duplicates() if "trial" in trials else trials


def _is_shapes_trial(row: Row) -> bool:
    """Return whether the shapes experiment could have recorded ``row``."""
    has_valid_text = all(isinstance(row.get(column) or "", str) for column in _OPTIONAL_TEXT_COLUMNS)
    has_valid_scene_count = isinstance(row.get("scenes"), int) and 0 < row["scenes"] <= MAX_SCENES
    return has_valid_text and has_valid_scene_count and row.get("correct") in (0, 1)


def _is_ventriloquist_trial(row: Row) -> bool:
    """Return whether a cue is present, and each present cue's stimulus and response are button positions."""
    position_pairs = [(row.get(f"s_{cue}"), row.get(f"r_{cue}")) for cue in "va"]
    positions = [position for pair in position_pairs if pair != (None, None) for position in pair]
    return bool(positions) and all(position in POSITIONS for position in positions)
