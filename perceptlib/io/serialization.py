"""Atomic file writes, CSV output, and the format check that all saved files share."""

import csv
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Protocol

from perceptlib.errors import InputError

# A spreadsheet may start a cell at a semicolon, a tab or a line break, as well as at the start of a field.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])(?![+-]?\d+\.?\d*\Z)""")


class NamedColumns(Protocol):
    """A DataFrame, or a dict of equally long columns."""

    def items(self) -> Iterable[tuple[object, Any]]:
        """Return the name and the values of each column."""


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write ``data`` to ``path`` through a temporary file, so that a failure leaves the old file intact."""
    target_path = Path(path).resolve()  # write through a symbolic link instead of replacing it
    temporary_path = target_path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("xb") as file:
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def format_csv(columns: NamedColumns) -> str:
    """Format a DataFrame (without its index) or a dict of columns as CSV.

    Missing values are blank. Text that a spreadsheet would evaluate as a formula is prefixed with an
    apostrophe.
    """
    buffer = io.StringIO()
    rows = zip(*([name, *values] for name, values in columns.items()), strict=True)
    csv.writer(buffer).writerows(map(_format_cell, row) for row in rows)
    return buffer.getvalue()


def encode_csv(columns: NamedColumns) -> bytes:
    """Encode :func:`format_csv` as UTF-8, with the byte-order mark that Excel needs to detect it."""
    return format_csv(columns).encode("utf-8-sig")


def parse_saved_json(
    text: str | bytes, format_name: str, versions: Collection[int], description: str
) -> dict[str, Any]:
    """Parse a saved JSON object, and check its "format" and "version" entries.

    Parameters
    ----------
    text : str or bytes
        The content of a file.
    format_name : str
        The expected value of the "format" entry.
    versions : collection of int
        The versions that can be read.
    description : str
        What the file should hold, for error messages, such as "a saved design".

    Raises
    ------
    InputError
        With ``parameter`` "format" or "version".
    """
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = f"The file is damaged, or does not hold {description}: it is not JSON ({error})."
        raise InputError(problem, parameter="format") from None
    if not isinstance(record, dict) or record.get("format") != format_name:
        problem = f"The file does not hold {description}: its format is not {format_name!r}."
        raise InputError(problem, parameter="format")
    version = record.get("version")
    if version not in list(versions):
        problem = f"The file holds {description} of version {version!r}."
        raise InputError(problem, "Upgrade perceptlib to open it.", parameter="version", value=version)
    return record


def _format_cell(value: object) -> str:
    """Convert one value to text, escaping anything that is not a number."""
    text = str(value)
    if not isinstance(value, str):
        if text in ("nan", "None", "<NA>", "NaT"):
            return ""
        if hasattr(value, "__float__"):
            return text
    return _FORMULA_START.sub(r"\1'", text)
