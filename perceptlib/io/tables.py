"""Tables read from files or DataFrames, which report errors by the row numbers of their source."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import IOBase
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from perceptlib._lazy import pd
from perceptlib.errors import Hint, InputError
from perceptlib.io.cells import MISSING_VALUES, find_ambiguous_numbers, normalize_cell, parse_number
from perceptlib.io.sources import File, Upload, expand_path, load_file, make_unique_names

if TYPE_CHECKING:
    from perceptlib.io.sheets import Sheet

#: The name of a table that came from a DataFrame, an array or a dict.
FRAME_NAME = "DataFrame"
_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|std|sem|count):?", re.IGNORECASE)


def normalize_name(name: str) -> str:
    """Convert a column name to lower case and remove its spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of unparsed cells.

    Attributes
    ----------
    name : str
        The name of the file, or ``FRAME_NAME``.
    has_header : bool
        Whether the source named its columns. If not, they are "column 1", "column 2" and so on.
    skipped : dict of str to int
        The number of rows of the source that were dropped, by reason.
    """

    name: str
    has_header: bool
    skipped: dict[str, int]
    _cells: pd.DataFrame = field(repr=False)
    _separator: str = ""

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._cells.columns)

    @property
    def row_numbers(self) -> np.ndarray:
        """The number of each row as a spreadsheet shows it, or a DataFrame's index labels."""
        return np.asarray(self._cells.index)

    def __len__(self) -> int:
        return len(self._cells)

    def match_columns(self, *patterns: str, normalize: Callable[[str], str] = normalize_name) -> list[str]:
        """Return the columns that match the first of ``patterns`` that any column matches.

        Parameters
        ----------
        *patterns : str
            Regular expressions for a whole normalized name, in order of preference.
        normalize : callable
            The function that is applied to each column name before matching.
        """
        names = {column: normalize(column) for column in self.columns}
        for pattern in patterns:
            if matches := [column for column, name in names.items() if re.fullmatch(pattern, name)]:
                return matches
        return []

    def find_column(self, name: str, normalize: Callable[[str], str] = normalize_name) -> str:
        """Return the column called ``name``, or else the only one with the same normalized name."""
        if name in self.columns:
            return name
        matches = self.match_columns(re.escape(normalize(str(name))), normalize=normalize)
        if len(matches) != 1:
            problem = f"{self.name} has no column {name!r}. Its columns are {self.format_columns()}."
            raise InputError(problem, parameter="columns", value=name)
        return matches[0]

    def format_columns(self) -> str:
        """List the first 40 column names, for an error message."""
        names_text = ", ".join(repr(name[:40]) for name in self.columns[:40])
        return f"{names_text}, …" if len(self.columns) > 40 else names_text

    def get_text(self, column: str, row_count: int | None = None) -> np.ndarray:
        """Return the cells of ``column``, or the first ``row_count`` of them, as normalized strings."""
        codes, texts = _factorize_text(self._cells[column].iloc[:row_count])
        return np.array(texts, object)[codes]

    def match_cells(self, column: str, words: Collection[str] = MISSING_VALUES) -> np.ndarray:
        """Return a mask of the cells that equal one of the lower-case ``words``, ignoring case.

        By default it is the mask of missing values.
        """
        return _match_cells(self._cells[column], words)

    def parse_numbers(
        self,
        column: str,
        words: Mapping[str, float] = {},
        hints: Sequence[Hint | str] = ("Give a number, or leave the cell empty.",),
    ) -> np.ndarray:
        """Parse ``column`` as floats, with NaN for missing values.

        Parameters
        ----------
        column : str
            The name of the column.
        words : mapping of str to float
            The values of lower-case words, such as ``{"true": 1, "false": 0}``.
        hints : sequence of Hint or str
            The remedies for a cell that is not a number.

        Raises
        ------
        InputError
            If a cell holds other text, an infinity, or a number with an ambiguous mark.
        """
        cells = self._cells[column]
        if cells.dtype == float:
            self.raise_if_invalid(column, np.isinf(cells.to_numpy()), "which is not a number.", *hints)
            code_map = {parse_number(word): words[word] for word in words if np.isfinite(parse_number(word))}
            return cells.replace(code_map).to_numpy(copy=True)
        codes, texts = _factorize_text(cells)
        word_values = dict.fromkeys(MISSING_VALUES, np.nan) | dict(words)
        numbers = np.array([word_values.get(text.lower(), parse_number(text)) for text in texts], float)
        numeric_mask = np.array([text.lower() not in word_values for text in texts], bool)
        invalid_mask = numeric_mask & ~np.isfinite(numbers)
        self.raise_if_invalid(column, invalid_mask[codes], "which is not a number.", *hints)
        numeric_texts = [text for text in texts if text.lower() not in word_values]
        if ambiguous_texts := set(find_ambiguous_numbers(numeric_texts, self._separator)):
            invalid_mask = np.array([text in ambiguous_texts for text in texts])
            reason = "where the mark may separate decimals or thousands."
            self.raise_if_invalid(column, invalid_mask[codes], reason, "Save numbers as 1234.5.")
        return numbers[codes]

    def raise_if_invalid(self, column: str, mask: np.ndarray, reason: str, *hints: Hint | str) -> None:
        """Raise an ``InputError`` for the first row in ``mask``, if there is one.

        Its problem reads "lab.csv, row 7: column 'r_v' holds 'x', " followed by ``reason``. Its
        ``parameter`` is the column, and its ``value`` is the text of the cell.
        """
        if invalid_count := np.count_nonzero(mask):
            row_index = int(np.argmax(mask))
            codes, texts = _factorize_text(self._cells[column].iloc[row_index : row_index + 1])
            text = texts[codes[0]][:60]
            suffix = f" (and {invalid_count - 1:,} more)" if invalid_count > 1 else ""
            location = f"row {self.row_numbers[row_index]}{suffix}"
            problem = f"{self.name}, {location}: column {column!r} holds {text!r}, {reason}"
            raise InputError(problem, *hints, parameter=column, value=text)

    def drop_rows(self, mask: np.ndarray, reason: str) -> Table:
        """Return the table without the rows in ``mask``, which ``skipped`` counts under ``reason``."""
        if not mask.any():
            return self
        skipped_counts = dict(Counter(self.skipped) + Counter({reason: int(mask.sum())}))
        return replace(self, skipped=skipped_counts, _cells=self._cells[~mask])


class SheetChoiceError(InputError):
    """The ``sheet`` option must select one of a file's worksheets or variables.

    ``choices`` maps the name of each to a description of its size.
    """

    choices: dict[str, str]

    @classmethod
    def from_choices(cls, problem: str, choices: dict[str, str]) -> SheetChoiceError:
        """Create the error, listing ``choices`` after ``problem``."""
        choices_text = ", ".join(f"{name!r} ({size})" for name, size in choices.items())
        error = cls(f"{problem}: {choices_text}.", Hint("Choose one", "sheet"), parameter="sheet")
        error.choices = choices
        return error


def read_table(source: File | pd.DataFrame, sheet: str | None = None) -> Table:
    """Read one table from delimited text, an Excel or MATLAB file, or a DataFrame.

    ``sheet`` names the worksheet or MATLAB variable. It is needed only if several hold data.
    """
    table, *extra_tables = _read_source(source, sheet)
    if extra_tables:
        raise InputError(
            f"{table.name} is the first of {len(extra_tables) + 1} tables.", "Give a file with one."
        )
    return table


def read_tables(source: object, sheet: str | None = None) -> list[Table]:
    """Read a file, DataFrame, directory or glob pattern, or a list of these, into uniquely named tables."""
    is_single_source = isinstance(source, str | IOBase) or _is_frame_like(source)
    sources: list[object] = []
    for entry in source if isinstance(source, Iterable) and not is_single_source else [source]:
        sources += expand_path(entry) if isinstance(entry, str | os.PathLike) else [entry]
    if not sources:
        raise InputError("There are no files to read.", "Give at least one.", parameter="source")
    tables: list[Table] = []
    paths: list[PurePath] = []
    for entry in sources:
        directory = entry.absolute().parent if isinstance(entry, Path) else Path()
        source_tables = [entry] if isinstance(entry, Table) else _read_source(entry, sheet)
        tables += source_tables
        paths += [directory / table.name for table in source_tables]
    return [replace(table, name=name) for table, name in zip(tables, make_unique_names(paths), strict=True)]


def _is_frame_like(source: object) -> TypeGuard[pd.DataFrame]:
    """Return whether ``source`` is an array, a dict or a pandas object, without importing pandas."""
    return isinstance(source, np.ndarray | dict) or hasattr(source, "iloc")


def _read_source(source: object, sheet_name: str | None) -> list[Table]:
    """Read the tables of one DataFrame, or of the selected sheet of one file."""
    from perceptlib.io.sheets import read_sheets  # imports pandas

    if _is_frame_like(source):
        return [_convert_frame(source)]
    if not isinstance(source, str | os.PathLike | Upload):
        raise TypeError(f"Cannot read a {type(source).__name__}; give a path, a DataFrame or an array.")
    file = load_file(source)
    sheets = read_sheets(file)
    if sheet_name is None or "" in sheets:
        if len(sheets) > 1:
            sheets = {name: group for name, group in sheets.items() if group[0].has_data()} or sheets
        sheet_name = next(iter(sheets)) if len(sheets) == 1 else None
    if sheet_name not in sheets:
        problem = "has data in several places" if sheet_name is None else f"has nothing called {sheet_name!r}"
        size_labels = {name: _format_size(group) for name, group in sheets.items()}
        raise SheetChoiceError.from_choices(f"{file.name} {problem}", size_labels)
    group = sheets[sheet_name]
    stem, suffix = os.path.splitext(file.name)
    names = [f"{stem} {index + 1}{suffix}" for index in range(len(group))] if group[1:] else [file.name]
    return list(map(_convert_sheet, names, group))


def _format_size(sheets: list[Sheet]) -> str:
    """Describe the number of sheets and the size of the first."""
    size_text = "{:,} × {:,}".format(*sheets[0].cells.shape)
    return f"{len(sheets)} tables of {size_text}" if len(sheets) > 1 else size_text


def _convert_frame(source: pd.DataFrame | np.ndarray | dict) -> Table:
    """Convert a DataFrame, array or dict to a table. Named index levels become columns."""
    frame = pd.DataFrame(source)
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    names = _make_column_names([str(name) if has_header else "" for name in frame.columns])
    return Table(FRAME_NAME, has_header, {}, frame.set_axis(names, axis=1))


def _convert_sheet(name: str, sheet: Sheet) -> Table:
    """Convert a sheet to a table, dropping empty rows, repeated headers and trailing totals."""
    header = [*map(normalize_cell, sheet.header)] or [""] * sheet.cells.shape[1]
    row_numbers = range(sheet.first_row_number, sheet.first_row_number + len(sheet.cells))
    cells = sheet.cells.set_axis(_make_column_names(header), axis=1).set_axis(row_numbers)
    skipped_counts = {"above the table": sheet.title_row_count} if sheet.title_row_count else {}
    table = Table(name, bool(sheet.header), skipped_counts, cells, sheet.separator)
    table = table.drop_rows(_match_rows(table._cells, [""] * len(header)), "empty")
    table = table.drop_rows(_match_rows(table._cells, header), "repeated header")

    def get_label(row_index: int) -> str:
        """Return the first non-empty cell of a row."""
        return next(filter(None, map(normalize_cell, table._cells.iloc[row_index].dropna())))

    end_index = len(table)
    while end_index and _TOTAL_LABEL.fullmatch(get_label(end_index - 1)):
        # A repeated label is data, such as a subject with the initials SD.
        if end_index > 1 and get_label(end_index - 2) == get_label(end_index - 1):
            break
        end_index -= 1
    if not end_index:
        raise InputError(f"{name} has no rows of data.", "Check that it is the right file, saved in full.")
    return table.drop_rows(np.arange(len(table)) >= end_index, "totals")


def _make_column_names(header: list[str]) -> list[str]:
    """Give every column a unique name, using its number where the header is blank or repeated."""
    names: dict[str, None] = {}  # an ordered set
    for column_number, cell in enumerate(header, 1):
        name = cell.strip() or f"column {column_number}"
        while name in names:
            name += f" ({column_number})"
        names[name] = None
    return list(names)


def _match_rows(cells: pd.DataFrame, row: list[str]) -> np.ndarray:
    """Return a mask of the rows that equal ``row``, ignoring case."""
    mask = np.ones(len(cells), bool)
    # Float columns go first, because they exclude rows the most cheaply.
    for index in np.argsort((cells.dtypes != "float64").to_numpy(), kind="stable"):
        if mask.any():
            mask[mask] = _match_cells(cells.iloc[:, index][mask], [row[index].lower()])
    return mask


def _match_cells(cells: pd.Series, words: Collection[str]) -> np.ndarray:
    """Implement :meth:`Table.match_cells` for one column."""
    if cells.dtype == float:
        return np.isin(cells, [*map(parse_number, words)]) | (cells.isna().to_numpy() & ("" in words))
    codes, texts = _factorize_text(cells)
    return np.array([text.lower() in words for text in texts], bool)[codes]


def _factorize_text(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return ``codes`` and ``texts`` such that cell i is ``texts[codes[i]]``; each text is parsed once."""
    try:
        codes, unique_values = cells.factorize()
    except TypeError:  # unhashable cells, such as lists
        codes, unique_values = cells.astype(str).factorize()
    return codes, [*map(normalize_cell, np.asarray(unique_values)), ""]  # a missing cell has the code -1
