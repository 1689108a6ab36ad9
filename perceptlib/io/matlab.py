"""Extraction of tables and arrays from MATLAB files, at any depth of nesting.

Each is named by its MATLAB expression. The index ``k`` stands for every element, so that a name such as
``study.subjects{k}.trials`` refers to several values.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeGuard

import numpy as np
import pandas as pd

from perceptlib.io.sources import Upload, translate_parser_errors

_RESAVE_HINT = "Save it again in MATLAB."


def is_matlab(file: Upload) -> bool:
    """Return whether ``file`` is a binary MAT-file. One saved with ``-ascii`` is delimited text."""
    return file.name.lower().endswith(".mat") and b"\0" in file.content[:1024]


def find_tables(file: Upload) -> dict[str, list[pd.DataFrame]]:
    """Return every value that could be a table, by name. A 3-D array gives a table for each slice."""
    tables = defaultdict(list)
    with translate_parser_errors(file, _RESAVE_HINT):
        for name, value in _iterate_file(file):
            if _is_numeric(value) and value.ndim == 3:
                # The longest axis holds the trials. Either of the others may index the tables.
                for axis in sorted({0, 1, 2} - {int(np.argmax(value.shape))}, reverse=True):
                    subscript = ",".join("k" if axis_index == axis else ":" for axis_index in range(3))
                    for matrix in np.moveaxis(value, axis, 0):
                        tall_matrix = matrix.T if len(matrix) < len(matrix.T) else matrix
                        tables[f"{name}({subscript})"].append(pd.DataFrame(tall_matrix))
            elif (table := _convert_to_table(value)) is not None and len(table) and table.shape[1] > 1:
                tables[name].append(table)
    return dict(tables)


def find_3d_arrays(file: Upload) -> dict[str, np.ndarray]:
    """Return every numeric 3-D array, and every cell array of equally sized matrices stacked, by name."""
    arrays_by_name = defaultdict(list)
    with translate_parser_errors(file, _RESAVE_HINT):
        for name, value in _iterate_file(file):
            if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
                arrays_by_name[name].append(value)
    arrays = {
        name: values[0] if len(values) == 1 else np.array(values)
        for name, values in arrays_by_name.items()
        if len({value.shape for value in values}) == 1
    }
    return {name: array for name, array in arrays.items() if array.ndim == 3 and min(array.shape) > 1}


def _iterate_file(file: Upload) -> Iterator[tuple[str, object]]:
    """Yield the name and the value of every variable, field and cell."""
    from matio import load_from_mat

    with TemporaryDirectory() as directory, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects, such as figure handles, that hold no data
        path = Path(directory, "file.mat")  # matio opens only paths
        path.write_bytes(file.content)
        variables = load_from_mat(path)
    for name, value in variables.items():
        if not name.startswith("__"):
            yield from _iterate_nested(name, value)


def _iterate_nested(name: str, value: object) -> Iterator[tuple[str, object]]:
    """Yield ``value`` and, recursively, its fields and cells that are not scalars."""
    yield name, value
    if isinstance(value, np.ndarray) and value.dtype.names:
        element_name = f"{name}(k)" if value.size > 1 else name
        for record in value.ravel("F"):
            for field in value.dtype.names:
                if _get_scalar(record[field]) is None:
                    yield from _iterate_nested(f"{element_name}.{field}", record[field])
        if value.size > 1:  # each element may be one subject's struct of columns
            yield from ((element_name, record) for record in value.ravel("F").reshape(-1, 1))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        for cell in value.ravel("F"):
            if _get_scalar(cell) is None:
                yield from _iterate_nested(f"{name}{{k}}", cell)


def _convert_to_table(value: object) -> pd.DataFrame | None:
    """Convert a table, struct, matrix or cell array to a DataFrame, or return None."""
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, np.ndarray) or not value.size:
        return None
    if field_names := value.dtype.names:
        if value.size == 1:
            return _convert_struct({field: value.flat[0][field] for field in field_names})
        # A struct array has one element per trial.
        columns = {field: [*map(_get_scalar, value[field].ravel("F"))] for field in field_names}
        return pd.DataFrame({field: cells for field, cells in columns.items() if None not in cells})
    if value.ndim != 2 or len(value) < 2:
        return None
    if _is_numeric(value):
        has_trials_in_columns = len(value) <= 20 and len(value.T) > 64
        return pd.DataFrame(value.T if has_trials_in_columns else value)
    cells = _get_scalar_array(value)
    return None if cells is None else pd.DataFrame(cells, dtype=object)


def _convert_struct(fields: dict[str, object]) -> pd.DataFrame | None:
    """Tabulate a struct's vectors of the dominant length, with its scalars as constant columns."""
    arrays = {name: _get_scalar_array(value) for name, value in fields.items()}
    vectors = {
        name: array.ravel()
        for name, array in arrays.items()
        if array is not None and 1 < array.size == max(array.shape)
    }
    length_counts = Counter(map(len, vectors.values()))
    cell_counts = {length: length * count for length, count in length_counts.items() if count > 1}
    if not cell_counts:
        return None
    row_count = max(cell_counts, key=cell_counts.__getitem__)
    scalars = {name: scalar for name, value in fields.items() if (scalar := _get_scalar(value)) is not None}
    return pd.DataFrame({name: cells for name, cells in vectors.items() if len(cells) == row_count} | scalars)


def _get_scalar_array(value: object) -> np.ndarray | None:
    """Return ``value`` as an array of numbers or strings, or None if an element is not a scalar."""
    if not isinstance(value, np.ndarray | pd.Categorical) or getattr(value.dtype, "names", None):
        return None
    array = np.asarray(value)
    if array.dtype != object:
        return array
    cells = [*map(_get_scalar, array.flat)]
    return None if None in cells else np.array(cells, object).reshape(array.shape)


def _get_scalar(value: object) -> str | float | None:
    """Return the only number or string in ``value``, "" if it is empty, and otherwise None."""
    if isinstance(value, np.ndarray) and not value.dtype.names and value.size < 2:
        return _get_scalar(value.item()) if value.size else ""
    return value if isinstance(value, str | int | float) else None


def _is_numeric(value: object) -> TypeGuard[np.ndarray]:
    """Return whether ``value`` is a non-empty array of numbers or logicals."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 0
