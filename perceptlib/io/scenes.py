"""Parsing of scene files into plain arrays and shape names.

A table of scenes has one of four layouts:

- *long*: one row per shape of a scene, optionally with its position;
- *transposed*: one row per shape, and one column per scene;
- *list*: one row per scene, with a column "shapes" that names its shapes;
- *wide*: one row per scene, and one column of 0 and 1 per shape.

:func:`perceptlib.chunks.read_scenes` selects the layout and builds the result.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

import numpy as np

from perceptlib.errors import Hint, InputError
from perceptlib.io.sources import File, Upload, load_file
from perceptlib.io.tables import SheetChoiceError, Table, read_table

#: The value of a grid cell that holds no shape.
EMPTY = -1
MAX_COLUMNS = 10_000
IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|bmp|gif|svg|tiff?)$", re.IGNORECASE)

_LONG_PATTERNS = {
    "scene": r"(session|block|run|trial|scene|display)(id|n|no|nr|num|number|index|idx)?",
    "shape": r"(shapes?|item|object|element|stim|stimulus|image)(id|no|nr|num|number|index|idx|name|file)?",
    "row": r"(grid|cell|pos)?(row|y)(pos|position|index|idx|px|deg)?",
    "column": r"(grid|cell|pos)?(col|column|x)(pos|position|index|idx|px|deg)?",
    "cell": r"(grid)?(cell|pos|position|loc|location)(id|index|idx)?",
}
_NUMBER_SUFFIX = r"[\W_]*(id|n|no\.?|nr|num|number)?"
_LABEL_PATTERN = rf"(scene|trial|row|index|id|#|unnamed: 0){_NUMBER_SUFFIX}|(remark|comment|note)s?"
_SUBJECT_PATTERN = rf"(subject|participant){_NUMBER_SUFFIX}"
_SCENE_LABEL = re.compile(r"(scene|trial|t|v|var|x)?[\W_]*\d+", re.IGNORECASE)
_SINGLE_LIST_COLUMN = re.compile(rb'(\xef\xbb\xbf)?\s*"?shapes"?[ \t]*[\r\n]', re.IGNORECASE)
_PRESENCE_WORDS = {"true": 1, "yes": 1, "x": 1, "present": 1, "false": 0, "no": 0, "absent": 0}
_PRESENCE_HINTS = (
    "Give 1 where a shape is shown and 0 where it is not.",
    Hint("To use only some columns, list them", "shapes", code="shapes=[…]"),
)


def load_scene_file(file: File) -> Upload:
    """Read a file into memory, adding a second column if its only column is "shapes".

    In such a file a space or a comma separates shapes, and must not be detected as the delimiter.
    """
    file = load_file(file)
    if not _SINGLE_LIST_COLUMN.match(file.content):
        return file
    lines = [line.strip().replace(b'"', b"") for line in file.content.splitlines() if line.strip()]
    return Upload(file.name, b"\n".join([b"scene\tshapes", *(b'0\t"%s"' % line for line in lines[1:])]))


def find_grid_array(file: Upload, sheet: str | None) -> tuple[str, np.ndarray] | None:
    """Return the name and the values of a MATLAB file's 3-D array of shape numbers, if it has one."""
    from perceptlib.io import matlab  # imports pandas

    arrays = matlab.find_3d_arrays(file) if matlab.is_matlab(file) else {}
    arrays = {name: array for name, array in arrays.items() if sheet in (None, name)}
    if len(arrays) > 1:
        size_labels = {name: " × ".join(map(str, array.shape)) for name, array in arrays.items()}
        raise SheetChoiceError.from_choices(f"{file.name} has several arrays of grids", size_labels)
    return next(iter(arrays.items()), None)


def read_scene_table(file: File, sheet: str | None) -> Table:
    """Read a table, and check that it holds the scenes of only one subject."""
    table = read_table(file, sheet)
    for column in table.match_columns(_SUBJECT_PATTERN, normalize=str.lower):
        subjects, hint = table.get_text(column), "Keep only the scenes of one subject."
        table.raise_if_invalid(column, subjects != subjects[0], "a second subject.", hint)
    if len(table.columns) > MAX_COLUMNS:
        raise InputError(f"{table.name} has over {MAX_COLUMNS:,} columns.", "Give each scene a row.")
    return table


def is_shape_name(label: object) -> bool:
    """Return whether a row or column label names a shape, and not a scene such as "trial 3"."""
    return isinstance(label, str) and not _SCENE_LABEL.fullmatch(label)


def validate_spelling(table: Table, shapes: Iterable[str]) -> None:
    """Reject two shape names that differ only in case or a final full stop, as a typing error."""
    first_spellings: dict[str, str] = {}
    for name in shapes:
        normalized_name = normalize("NFKC", name).casefold().rstrip(".")
        if len(normalized_name) > 1 and first_spellings.setdefault(normalized_name, name) != name:
            problem = f"{table.name} has both {first_spellings[normalized_name]!r} and {name!r}."
            raise InputError(problem, "Spell each shape in one way.", parameter="shapes", value=name)


def is_long_table(table: Table) -> bool:
    """Return whether each row is one shape of a scene."""
    columns_by_role = _match_long_columns(table)
    shape_columns = [name.lower() for name in columns_by_role["shape"] if not _is_binary_column(table, name)]
    is_list = shape_columns == ["shapes"] and not columns_by_role["row"]
    return bool(shape_columns and not is_list and (columns_by_role["scene"] or columns_by_role["row"]))


def parse_long_table(
    table: Table, resolve_shapes: Callable[[list[str], int], Sequence[str]], max_side: int
) -> tuple[np.ndarray, Sequence[str]]:
    """Parse the long layout. A row with a blank shape stands for an empty scene or cell.

    Parameters
    ----------
    table : Table
        One row per shape of a scene.
    resolve_shapes : callable
        Takes the distinct labels of the table and the number of scenes. Returns the ordered shape names.
    max_side : int
        The largest number of rows or columns of the grid.

    Returns
    -------
    values : ndarray
        Scenes in order of first appearance. With positions, the shape index of each cell, with shape
        (scene_count, row_count, column_count); otherwise 0 or 1, with shape (scene_count, shape_count).
    shapes : sequence of str
        The names of the shapes.
    """
    import pandas as pd

    columns_by_role = _match_long_columns(table)
    key_columns = columns_by_role["scene"] or [_select_long_column(table, "scene")]
    for key in key_columns:
        reason = "but every shape needs its scene."
        table.raise_if_invalid(key, table.match_cells(key), reason, "Fill the column down.")
    key_values = pd.DataFrame({key: _parse_scene_keys(table, key) for key in key_columns})
    scene_indices = key_values.groupby(key_columns, sort=False).ngroup().to_numpy()
    scene_count = int(scene_indices.max()) + 1

    column = _select_long_column(table, "shape")
    blank_mask = table.match_cells(column)
    table, scene_indices = table.drop_rows(blank_mask, "no shape"), scene_indices[~blank_mask]
    codes, cell_texts = pd.factorize(table.get_text(column))
    if not len(cell_texts):
        raise InputError(f"{table.name} names no shape in {column!r}.", "Check that it was saved in full.")
    stems = [
        re.split(r"[/\\]", IMAGE_SUFFIX.sub("", path))[-1] if IMAGE_SUFFIX.search(path) else path
        for path in cell_texts
    ]
    labels = stems if len(set(stems)) == len(stems) else list(cell_texts)
    shapes = resolve_shapes(labels, scene_count)
    shape_indices = np.array([shapes.index(label) if label in shapes else EMPTY for label in labels])[codes]
    table.raise_if_invalid(column, shape_indices == EMPTY, "which is not among the shapes that you listed.")
    repeat_mask = pd.Index(scene_indices * len(shapes) + shape_indices).duplicated()
    hint = "Give each presentation of a scene its own number."
    table.raise_if_invalid(column, repeat_mask, "which its scene already shows.", hint)

    if not (columns_by_role["row"] or columns_by_role["column"] or columns_by_role["cell"]):
        presence = np.zeros((scene_count, len(shapes)), np.int32)
        presence[scene_indices, shape_indices] = 1
        return presence, shapes
    rows, columns = (_parse_coordinates(table, role, max_side) for role in ("row", "column"))
    grids = np.full((scene_count, rows.max() + 1, columns.max() + 1), EMPTY, np.int8)
    collision_mask = pd.Index(np.ravel_multi_index((scene_indices, rows, columns), grids.shape)).duplicated()
    reason = "in a cell that another shape of its scene already fills."
    table.raise_if_invalid(column, collision_mask, reason, "Check its row and column.")
    grids[scene_indices, rows, columns] = shape_indices
    return grids, shapes


def parse_transposed_table(table: Table, max_shape_count: int) -> tuple[np.ndarray, list[str]] | None:
    """Parse the transposed layout into 0 and 1 of shape (scene_count, shape_count), and the shape names.

    Return None if the table has another layout.
    """
    name_column, *scene_columns = table.columns
    has_shape_header = table.has_header and any(map(is_shape_name, scene_columns))
    if not scene_columns or len(table) > max_shape_count + 1 or has_shape_header:
        return None
    first_row = [table.get_text(column, 1)[0] for column in scene_columns[:3]]
    if not table.has_header and first_row in (list("012"), list("123")):  # a header of scene numbers
        table = table.drop_rows(np.arange(len(table)) == 0, "header")
    shapes = table.get_text(name_column).tolist()
    is_presence_column = table.match_cells(name_column, ["", *_PRESENCE_WORDS]).all()
    if is_presence_column or not all(map(is_shape_name, shapes)) or len(set(shapes)) < len(shapes):
        return None
    return np.ascontiguousarray(parse_presence(table, scene_columns).T), shapes


def parse_list_column(table: Table) -> list[str] | None:
    """Return the text of each scene in the list layout, or None if there is no column "shapes"."""
    columns = table.match_columns("shapes", normalize=str.lower)
    if not columns:
        return None
    texts = table.get_text(columns[0]).tolist()
    decimal_mask = np.array([re.fullmatch(r"\d+\.\d+", text) is not None for text in texts])
    reason = "a list that was converted to a decimal number."
    table.raise_if_invalid(columns[0], decimal_mask, reason, "Put spaces between the shapes.")
    return texts


def select_shape_columns(
    table: Table, shapes: tuple[str, ...] | None
) -> tuple[Table, list[str], tuple[str, ...] | None]:
    """Find the shape columns of the wide layout.

    ``shapes`` selects columns from a table with a header, or names those of a table without one. Return the
    table without any header of numbers, its shape columns, and their shape names if they have any.
    """
    subject_columns = table.match_columns(_SUBJECT_PATTERN, normalize=str.lower)
    label_columns = table.match_columns(_LABEL_PATTERN, normalize=str.lower)
    # A shape may be called "note" or "row", but then its column holds only 0 and 1.
    label_columns = [name for name in label_columns if len(table) < 3 or not _is_binary_column(table, name)]
    unnamed_columns = table.match_columns(r"column \d+", normalize=str)
    index_columns = [name for name in unnamed_columns if _is_index_column(table, name)]
    columns = [name for name in table.columns if name not in subject_columns + label_columns + index_columns]
    if table.has_header:
        columns = [table.find_column(name, normalize=str) for name in shapes] if shapes else columns
        return table, columns, tuple(columns)
    first_row = (table.parse_numbers(column, _PRESENCE_WORDS)[0] for column in columns)
    if len(columns) > 2 and _is_consecutive(list(first_row)):
        shapes = shapes or tuple(table.get_text(column)[0] for column in columns)  # shapes called 1, 2, 3
        table = table.drop_rows(np.arange(len(table)) == 0, "header")
    return table, columns, shapes


def parse_presence(table: Table, columns: list[str]) -> np.ndarray:
    """Parse ``columns`` as 0 and 1, with shape (row_count, len(columns))."""
    presence = np.empty((len(table), len(columns)), np.int32)
    has_zeros = False
    for index, column in enumerate(columns):
        numbers = table.parse_numbers(column, _PRESENCE_WORDS, _PRESENCE_HINTS)
        invalid_mask = ~np.isin(numbers, (0, 1)) & ~np.isnan(numbers)
        table.raise_if_invalid(column, invalid_mask, "which is not 0 or 1.", *_PRESENCE_HINTS)
        presence[:, index] = numbers == 1
        has_zeros |= bool((numbers == 0).any())
    # A sheet of ticks leaves absent shapes blank, but then an empty row may or may not be an empty scene.
    is_blank_absent = not has_zeros and "empty" not in table.skipped
    for column in columns:
        missing_mask = table.match_cells(column) & ~(is_blank_absent & table.match_cells(column, [""]))
        reason = "so the shape is neither shown nor absent."
        table.raise_if_invalid(column, missing_mask, reason, "Fill it with 1 or 0.")
    return presence


def _match_long_columns(table: Table) -> dict[str, list[str]]:
    """Return the columns that match each role of the long layout."""
    return {role: table.match_columns(pattern) for role, pattern in _LONG_PATTERNS.items()}


def _select_long_column(table: Table, role: str) -> str:
    """Return the only column for ``role``. Prefer a name with the role's prefix: "row" over "y"."""
    columns = table.match_columns(_LONG_PATTERNS[role])
    columns = [name for name in columns if name.lower().startswith(role[:3])] or columns
    if len(columns) != 1:
        names_text = " and ".join(map(repr, columns)) or "no column"
        problem = f"{table.name} has {names_text} for each shape's {role}."
        raise InputError(problem, "Give one column each for scene, shape, row and column.", parameter=role)
    return columns[0]


def _parse_scene_keys(table: Table, column: str) -> np.ndarray:
    """Parse scene identifiers. In a mostly numeric column, a word is an error and not another scene."""
    if np.mean([text.isdecimal() for text in table.get_text(column, 50)]) > 0.5:
        return table.parse_numbers(column, hints=["Give a scene number, or delete the row."])
    return table.get_text(column)


def _parse_coordinates(table: Table, role: str, max_side: int) -> np.ndarray:
    """Convert evenly spaced coordinates to indices from 0. A y that has negative values points upwards."""
    column = _select_long_column(table, role)
    coordinates = table.parse_numbers(column)
    table.raise_if_invalid(
        column, np.isnan(coordinates), "but every shape needs its position.", "Fill the cell."
    )
    step = 1.0
    if not re.search("row|col", column, re.IGNORECASE):
        coordinates = -coordinates if "y" in column.lower() and coordinates.min() < 0 else coordinates
        spacings = np.diff(np.unique(coordinates))
        step = np.ptp(coordinates) / np.round(np.ptp(coordinates) / spacings.min()) if len(spacings) else 1.0
    indices = (coordinates - coordinates.min()) / step
    off_grid_mask = (abs(indices - indices.round()) > 0.1) | (indices.round() >= max_side)
    reason = f"which is not on an even grid of at most {max_side} cells."
    table.raise_if_invalid(column, off_grid_mask, reason, "Give each shape's row and column.")
    return indices.round().astype(int)


def _is_binary_column(table: Table, column: str) -> bool:
    """Return whether every cell is 0 or 1."""
    return bool(table.match_cells(column, ["0", "1"]).all())


def _is_index_column(table: Table, column: str) -> bool:
    """Return whether an unnamed column is empty, a DataFrame's index, or the numbers of the scenes."""
    texts = table.get_text(column)
    if (texts == "").all():
        return True
    if table.has_header:
        return column == "column 1" and len(set(texts)) == len(texts)
    return len(texts) > 2 and all(map(str.isdecimal, texts)) and _is_consecutive(texts.astype(float))


def _is_consecutive(numbers: np.ndarray | list[float]) -> bool:
    """Return whether each number exceeds the previous one by 1."""
    return bool((np.diff(numbers) == 1).all())
