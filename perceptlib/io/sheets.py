"""Parsing of delimited text, Excel and MATLAB files into rectangular sheets of cells with a header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from perceptlib.errors import InputError
from perceptlib.io import matlab
from perceptlib.io.cells import MISSING_VALUES, THOUSANDS_PATTERN, normalize_cell
from perceptlib.io.sources import Upload, translate_parser_errors

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_ROW_COUNT = 200  # the separator and the header are detected from this many rows
_NUMBER_PATTERN = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)


class Sheet(NamedTuple):
    """A rectangle of cells.

    Attributes
    ----------
    cells : pandas.DataFrame
        The rows below the header.
    header : list of str
        The cells of the header; empty if there is none.
    title_row_count : int
        The number of rows above the table.
    separator : str
        The delimiter of a text file; otherwise empty.
    """

    cells: pd.DataFrame
    header: list[str]
    title_row_count: int = 0
    separator: str = ""

    @property
    def first_row_number(self) -> int:
        """The row of the file that holds the first of ``cells``, counted from 1."""
        return self.title_row_count + bool(self.header) + 1

    def has_data(self) -> bool:
        """Return whether at least two of the sample rows have two or more numbers."""
        return sum(map(_is_data_row, _get_sample_rows(self.cells))) > 1


class _RowProfile(NamedTuple):
    """The types of the non-empty cells of one row."""

    number_count: int
    word_count: int  # distinct words, so that a row of units or group names scores below the header
    starts_with_word: bool  # as "Screen, 1920, 1080" does


def read_sheets(file: Upload) -> dict[str, list[Sheet]]:
    """Parse a file into its worksheets or MATLAB tables, by name.

    A text file has one sheet, named "". A MATLAB name such as ``data{k}`` refers to several sheets.
    """
    if file.content.startswith(b"PK\x03\x04"):
        import openpyxl

        with translate_parser_errors(file, "Save it again as .xlsx or CSV."):
            workbook = openpyxl.load_workbook(io.BytesIO(file.content), read_only=True, data_only=True)
            frames = {worksheet.title: [_read_worksheet(worksheet)] for worksheet in workbook.worksheets}
    elif matlab.is_matlab(file):
        frames = matlab.find_tables(file)
        if not frames:
            raise InputError(f"{file.name} holds no matrix, table, or struct of equally long columns.")
    else:
        return {"": [_read_delimited(file)]}
    return {name: [_split_header(file.name, frame) for frame in group] for name, group in frames.items()}


def _read_worksheet(worksheet: ReadOnlyWorksheet) -> pd.DataFrame:
    """Read all the cells of an Excel worksheet, stopping at the size limits."""
    worksheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    rows, column_count = [], 0
    for row in worksheet.values:
        rows.append(row)
        column_count = max(column_count, len(row))
        _validate_size(worksheet.title, len(rows), column_count)
    return pd.DataFrame([[*row, *[None] * (column_count - len(row))] for row in rows], dtype=object)


def _split_header(file_name: str, frame: pd.DataFrame) -> Sheet:
    """Separate the title rows and the header of a worksheet or MATLAB table from its data."""
    _validate_size(file_name, *frame.shape)
    if not isinstance(frame.columns, pd.RangeIndex):
        return Sheet(frame, [*map(str, frame.columns)])
    if not (frame.dtypes == "object").any():
        return Sheet(frame, [])
    title_row_count, header = _find_header(_get_sample_rows(frame))
    return Sheet(frame[title_row_count + bool(header) :], header, title_row_count)


def _find_header(sample_rows: list[list[str]]) -> tuple[int, list[str]]:
    """Return the number of rows above the table, and its header, which is empty if there is none.

    The header is the row with the most words above the first row that can only be data.
    """
    rows = [*map(_profile_row, sample_rows), _RowProfile(0, 0, False)]
    cell_counts = [row.number_count + row.word_count for row in rows if row.number_count + row.word_count]
    width = max(cell_counts[len(cell_counts) // 2 :], default=0)
    data_mask = [row.number_count > max(row.word_count, 1) and not row.starts_with_word for row in rows]
    data_index = data_mask.index(True) if any(data_mask) else len(sample_rows)

    def score_header(index: int) -> tuple[int, bool]:
        """Rank a row by its excess of words over numbers, then by whether numbers follow it."""
        return min(rows[index].word_count, width) - rows[index].number_count, rows[index + 1].number_count > 0

    header_index = max(range(data_index), key=score_header, default=None)
    if header_index is not None and rows[header_index].word_count > width / 2:
        return header_index, sample_rows[header_index]
    for index, row in enumerate(rows[:data_index]):
        if row.number_count > row.word_count or row.word_count > width / 2:
            return index, []
    return data_index, []


def _profile_row(row: list[str]) -> _RowProfile:
    """Count the numbers and the distinct words of a row."""
    cells = [cell for cell in map(str.strip, row) if cell.lower() not in MISSING_VALUES]
    words = [cell for cell in cells if not _NUMBER_PATTERN.fullmatch(cell)]
    return _RowProfile(len(cells) - len(words), len(set(words)), bool(words) and words[0] == cells[0])


def _is_data_row(row: list[str]) -> bool:
    """Return whether a row has at least two numbers."""
    return _profile_row(row).number_count > 1


def _get_sample_rows(cells: pd.DataFrame) -> list[list[str]]:
    """Return the first ``SAMPLE_ROW_COUNT`` rows as text."""
    return [[*map(normalize_cell, row)] for row in cells[:SAMPLE_ROW_COUNT].to_numpy(object, na_value="")]


def _read_delimited(file: Upload) -> Sheet:
    """Parse delimited text, detecting its separator, decimal mark and header."""
    content = _convert_to_utf8(file)
    separator = _detect_separator([line.decode() for line in islice(io.BytesIO(content), SAMPLE_ROW_COUNT)])
    if separator == " ":
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines()) + b"\n"
    sample_rows = list(islice(_iterate_rows(file.name, content, separator), SAMPLE_ROW_COUNT))
    title_row_count, header = _find_header(sample_rows)
    data_index = title_row_count + bool(header)
    if separator == " " and header[:1] in (["#"], ["%"]):  # the comment mark that numpy.savetxt writes
        del header[0]
    column_count = len(header) or max([1, *map(len, sample_rows[title_row_count:])])
    row_widths = _count_cells_per_row(file.name, content, separator)[data_index:]
    max_width = max(column_count, row_widths.max(initial=0))
    _validate_size(file.name, len(row_widths), max_width)
    has_digit_comma = re.search(r"\d,\d", " ".join(map(" ".join, sample_rows[data_index:])))
    decimal_mark = "," if separator != "," and has_digit_comma else "."

    def parse_cells(float_columns: list[Any]) -> pd.DataFrame:  # pandas-stubs rejects integer keys
        """Parse ``float_columns`` as floats and all other columns as text."""
        return pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            decimal=decimal_mark,
            names=range(max_width),
            skiprows=data_index,
            dtype={index: float if index in float_columns else object for index in range(max_width)},
            na_values={index: [*MISSING_VALUES, "NaN", "NA", "None"] for index in float_columns},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )

    try:
        cells = parse_cells(_find_continuous_columns(sample_rows[data_index:], decimal_mark))
    except ValueError:  # a word among the numbers is kept as text, so that a later error can quote it
        cells = parse_cells([])
    sheet = Sheet(cells, header, title_row_count, separator)
    _validate_row_widths(file.name, sheet, row_widths, column_count)
    return sheet._replace(cells=cells.iloc[:, :column_count])


def _convert_to_utf8(file: Upload) -> bytes:
    """Re-encode a text file as UTF-8 in which every line ends with a line feed."""
    # A sample of one byte disables the statistical ranking, which mistakes short UTF-8 files for cp1252.
    match = from_bytes(file.content, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=ENCODINGS).best()
    text = str(match)
    if match is None or "\0" in text or text.startswith("%PDF"):
        raise InputError(f"{file.name} is not a table of text, .xlsx or .mat.", "Export it as CSV or .xlsx.")
    return text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n") + b"\n"


def _detect_separator(lines: list[str]) -> str:
    """Return the delimiter that splits the most lines into equally many cells.

    A comma has the lowest priority in a tie, because it may be a decimal mark.
    """
    lines = [re.sub('"[^"]*"', "x", line) for line in lines if line.strip()][-40:]  # below any title rows

    def count_consistent_lines(char: str) -> int:
        """Count the lines that have the modal number of ``char``."""
        return max(Counter(line.count(char) for line in lines if char in line).values(), default=0)

    delimiters = [char for char in "\t;,|" if 2 * sum(char in line for line in lines) >= len(lines)]
    return max(delimiters, key=count_consistent_lines, default=" ")


def _iterate_rows(file_name: str, content: bytes, separator: str) -> Iterator[list[str]]:
    """Yield the cells of each row, with strict checking of quotation marks."""
    lines = map(bytes.decode, io.BytesIO(content))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        problem = f"{file_name} cannot be read at line {reader.line_num} ({error})."
        raise InputError(problem, "Look for an unmatched quotation mark on that line or above it.") from None


def _count_cells_per_row(file_name: str, content: bytes, separator: str) -> np.ndarray:
    """Count the cells of each row, because pandas pads a short row silently."""
    if b'"' in content:
        return np.fromiter(map(len, _iterate_rows(file_name, content, separator)), int)
    delimiters = content.translate(None, bytes(set(range(256)) - {ord(separator), ord("\n")}))
    return np.diff(np.flatnonzero(np.frombuffer(delimiters, np.uint8) == ord("\n")), prepend=-1)


def _validate_row_widths(file_name: str, sheet: Sheet, row_widths: np.ndarray, column_count: int) -> None:
    """Reject a row that has cells beyond the last column, or that seems to have lost a cell."""
    named_width = max((i for i, name in enumerate(sheet.header, 1) if name.strip()), default=column_count)
    invalid_rows = list(np.flatnonzero((sheet.cells.iloc[:, column_count:].fillna("") != "").any(axis=1)))
    short_rows = np.flatnonzero((row_widths > 1) & (row_widths < named_width))
    sample_rows = zip(short_rows, _get_sample_rows(sheet.cells.iloc[short_rows]), strict=False)
    short_data_rows = [index for index, row in sample_rows if _is_data_row(row)]
    short_row_count = len(short_rows if len(short_data_rows) == SAMPLE_ROW_COUNT else short_data_rows)
    # Some programs omit the trailing empty cells of every row. If only a few rows are short, they may have
    # lost a cell anywhere. Between spaces, an empty cell cannot be located at all.
    if sheet.separator == " " or short_row_count < max(3, len(row_widths) / 20):
        invalid_rows += short_data_rows
    if invalid_rows:
        raise InputError(
            f"{file_name}, row {sheet.first_row_number + invalid_rows[0]}: "
            f"there are {row_widths[invalid_rows[0]]} cells for {column_count} columns.",
            "Look for a missing cell or name, an extra separator, or decimal commas between commas.",
        )


def _find_continuous_columns(sample_rows: list[list[str]], decimal_mark: str) -> list[int]:
    """Return the indices of the columns with many distinct fractions, which are costly to hold as text."""
    pattern = re.compile(rf"-?\d*[{decimal_mark}]\d+(e[-+]?\d+)?")
    fractions = {(i, cell) for row in sample_rows for i, cell in enumerate(row) if pattern.fullmatch(cell)}
    fraction_counts = Counter(index for index, cell in fractions if not THOUSANDS_PATTERN.fullmatch(cell))
    return [index for index, count in fraction_counts.items() if count > 30]


def _validate_size(name: str, row_count: int, column_count: int) -> None:
    """Reject a sheet that exceeds ``MAX_ROWS`` or ``MAX_CELLS``."""
    if row_count > MAX_ROWS or row_count * column_count > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.", "Split the file.")
