"""Conversion of scene files to ``Scenes`` or ``Grids``. The parsing is in :mod:`perceptlib.io.scenes`."""

from os import PathLike

import numpy as np

from perceptlib.chunks.designs import scenes
from perceptlib.chunks.designs.notation import MAX_SHAPES, Shapes, sort_names, split_names
from perceptlib.chunks.designs.scenes import Grids, Scenes, as_grids, as_scenes, validate_shapes
from perceptlib.errors import InputError
from perceptlib.io import scenes as scene_io
from perceptlib.io.sources import File, Upload
from perceptlib.io.tables import Table


def read_scenes(file: File, shapes: Shapes | None = None, sheet: str | None = None) -> Scenes | Grids:
    """Read the scenes that one subject saw.

    A table may have one row per shape shown, with its scene and optionally its row and column; a column
    ``shapes`` that lists the shapes of each scene; one column of 0 and 1 per shape; or one row of 0 and 1 per
    shape. A MATLAB file may also hold a 3-D array, or a cell array of matrices, of shape numbers.

    Parameters
    ----------
    file : path or DataFrame
        A delimited text, Excel or MATLAB file, or a table in memory.
    shapes : str or list of str, optional
        The columns to use, or the names of the shapes of a file that does not name them.
    sheet : str, optional
        The worksheet or MATLAB variable to read, if several hold data.

    Returns
    -------
    Scenes or Grids
        ``Grids`` if the file gives positions, and otherwise ``Scenes``.

    Raises
    ------
    InputError
        If the file is invalid or ambiguous. The message names the row or the value.
    """
    if isinstance(file, str | PathLike | Upload):
        file = scene_io.load_scene_file(file)
        if variable := scene_io.find_grid_array(file, sheet):
            return _convert_matlab_array(f"{file.name}, {variable[0]}", variable[1], shapes)
    table = scene_io.read_scene_table(file, sheet)
    if scene_io.is_long_table(table):
        scene_array = _convert_long_table(table, shapes)
    elif transposed_table := scene_io.parse_transposed_table(table, MAX_SHAPES):
        return as_scenes(Scenes.from_array(*transposed_table), shapes)
    elif texts := scene_io.parse_list_column(table):
        scene_array = as_grids(texts, shapes) if scenes.has_positions(texts) else as_scenes(texts, shapes)
    else:
        return _convert_wide_table(table, shapes)
    scene_io.validate_spelling(table, scene_array.shapes)  # in these two layouts, names are typed row by row
    return scene_array


def _convert_matlab_array(location: str, array: np.ndarray, shapes: Shapes | None) -> Grids:
    """Convert a 3-D array of shape numbers. Unless ``shapes`` is given, the numbers become the names."""
    if np.nanmin(array) > 0:  # shapes are counted from 1, and NaN is empty
        array = np.nan_to_num(array)
    try:
        grids = as_grids(array, shapes)
    except InputError as error:
        raise InputError(f"{location}: {error.message.problem}", *error.message.hints) from None
    first_id = int(np.nanmax(array)) - int(np.max(np.asarray(grids)))
    return (
        grids if shapes else Grids.from_array(grids, map(str, range(first_id, first_id + len(grids.shapes))))
    )


def _convert_long_table(table: Table, shapes: Shapes | None) -> Scenes | Grids:
    """Convert a table with one row per shape shown."""

    def resolve_shapes(labels: list[str], scene_count: int) -> tuple[str, ...]:
        """Order the table's labels, or parse the user's ``shapes``, and check the limits."""
        names = sort_names(labels) if shapes is None else split_names(shapes, labels)
        return validate_shapes(names, scene_count, len(names))

    values, names = scene_io.parse_long_table(table, resolve_shapes, scenes.MAX_SIDE)
    return Grids.from_array(values, names) if values.ndim == 3 else Scenes.from_array(values, names)


def _convert_wide_table(table: Table, shapes: Shapes | None) -> Scenes:
    """Convert a table with one column per shape."""
    names = None if shapes is None else split_names(shapes, table.columns)
    table, columns, names = scene_io.select_shape_columns(table, names)
    if not scenes.is_transposed(len(table), len(columns), names):
        validate_shapes(None, len(table), len(columns))  # before the costly parsing
    return as_scenes(scene_io.parse_presence(table, columns), names)
