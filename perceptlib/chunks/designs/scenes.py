"""Arrays of scenes with named shapes: ``Scenes`` without positions, and ``Grids`` with them."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib.chunks.designs import notation
from perceptlib.chunks.designs.notation import MAX_SHAPES, SHAPE_NAMES, Shapes, get_shape_index, split_names
from perceptlib.errors import Hint, InputError
from perceptlib.io.scenes import EMPTY, is_shape_name

MAX_SCENES = 1_000_000
MAX_SIDE = 16
# An unnamed table with more columns than this, and fewer rows than columns, may be transposed.
_MAX_UNAMBIGUOUS_COLUMNS = 12


class NamedArray(np.ndarray):
    """An array that carries the names of its shapes."""

    shapes: tuple[str, ...]

    @classmethod
    def from_array(cls, values: np.ndarray, shapes: Iterable[str]) -> Self:
        """Attach shape names to an array, without validation.

        Parameters
        ----------
        values : ndarray
            An array in the form that the class describes.
        shapes : iterable of str
            The names of the shapes.

        Returns
        -------
        Scenes or Grids
            A view of ``values``.
        """
        array = values.view(cls)
        array.shapes = tuple(shapes)
        return array

    def __array_wrap__(self, array: np.ndarray, context: object = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[object, ...]]:
        return self.from_array, (np.asarray(self), self.shapes)  # so that the names reach joblib's workers


class Scenes(NamedArray):  # numpydoc ignore=PR01
    """An array of 0 and 1, of shape (scene_count, shape_count), that says which shapes each scene shows.

    Create one with :func:`as_scenes`, :func:`read_scenes` or :meth:`Design.scenes`. Indexing rows or columns
    keeps the names. Arithmetic and ``numpy.concatenate`` return plain arrays.

    Attributes
    ----------
    shapes : tuple of str
        The name of each column.
    """

    def distinct(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Count the occurrences of each distinct scene.

        Returns
        -------
        scenes : ndarray of shape (distinct_count, shape_count)
            Each distinct scene once.
        counts : ndarray of shape (distinct_count,)
            The number of times that each occurs.
        """
        packed_rows = np.zeros((len(self), MAX_SHAPES // 8), np.uint8)  # one 64-bit key per scene
        packed_rows[:, : (self.shape[1] + 7) // 8] = np.packbits(np.asarray(self), axis=1)
        keys, counts = np.unique(packed_rows.view(np.uint64), return_counts=True)
        return np.unpackbits(keys.view(np.uint8).reshape(-1, 8), axis=1, count=self.shape[1]), counts

    def to_frame(self) -> pd.DataFrame:
        """Convert the scenes to a table.

        Returns
        -------
        pandas.DataFrame
            One row per scene, and one column of 0 and 1 per shape.
        """
        return pd.DataFrame(np.asarray(self), columns=list(self.shapes))

    def __getitem__(self, index: Any) -> Any:
        subarray = np.asarray(self)[index]
        if self.ndim != 2 or subarray.ndim != 2 or not self.shapes:
            return subarray
        columns = np.broadcast_to(np.arange(self.shape[1]), self.shape)[index]
        if len(columns) and (columns[0] == columns[-1]).all():
            return Scenes.from_array(subarray, [self.shapes[column] for column in columns[0]])
        return Scenes.from_array(subarray, self.shapes) if subarray.shape == (0, self.shape[1]) else subarray

    def __array_finalize__(self, source: np.ndarray | None) -> None:
        has_same_columns = source is not None and source.shape[1:] == self.shape[1:]
        self.shapes = getattr(source, "shapes", ()) if has_same_columns else ()

    def __repr__(self) -> str:
        if not self.shapes:
            return repr(np.asarray(self))
        labels = [notation.format_shapes(np.compress(row, self.shapes)) for row in np.asarray(self)[:8]]
        ellipsis = "; …" if len(self) > 8 else ""
        return f"Scenes({len(self):,} of {len(self.shapes)} shapes: {'; '.join(labels)}{ellipsis})"


class Grids(NamedArray):  # numpydoc ignore=PR01
    """An array of shape (scene_count, row_count, column_count) that says which shape is in each cell.

    A cell holds an index into ``shapes``, or -1 if it is empty. Create one with :func:`as_grids`,
    :func:`read_scenes` or :meth:`Design.grids`. Indexing scenes keeps the names. Arithmetic and
    ``numpy.concatenate`` return plain arrays.

    Attributes
    ----------
    shapes : tuple of str
        The name of each shape.
    """

    def scenes(self) -> Scenes:
        """Discard the positions.

        Returns
        -------
        Scenes
            Which shapes each scene shows.
        """
        presence = np.zeros((len(self), len(self.shapes) + 1), np.int32)  # EMPTY indexes the extra column
        for shape_indices in np.asarray(self).reshape(len(self), self.shape[1] * self.shape[2]).T:
            presence[np.arange(len(self)), shape_indices] = 1
        return Scenes.from_array(np.ascontiguousarray(presence[:, :-1]), self.shapes)

    def get_positions(self) -> NDArray[np.float64]:
        """Return the position of each shape in each scene.

        Returns
        -------
        ndarray of shape (scene_count, shape_count, 2)
            The row and the column, counted from 0, or NaN where the shape is absent.
        """
        grids, positions = np.asarray(self), np.full((len(self), len(self.shapes), 2), np.nan)
        scene_indices, rows, columns = np.nonzero(grids != EMPTY)
        positions[scene_indices, grids[scene_indices, rows, columns]] = np.column_stack([rows, columns])
        return positions

    def to_frame(self) -> pd.DataFrame:
        """Convert the grids to the long table that :func:`read_scenes` reads.

        Returns
        -------
        pandas.DataFrame
            One row per shape shown, with the columns ``scene``, ``shape``, ``row`` and ``column``, counted
            from 1. An empty scene has one row with a blank shape.
        """
        grids = np.asarray(self)
        mask = grids != EMPTY
        mask[:, 0, 0] |= ~mask.any(axis=(1, 2))
        scene_numbers, rows, columns = np.argwhere(mask).T + 1
        names = np.array([*self.shapes, ""], object)[grids[mask]]
        return pd.DataFrame({"scene": scene_numbers, "shape": names, "row": rows, "column": columns})

    def __getitem__(self, index: Any) -> Any:
        selection = np.asarray(self)[index]
        return Grids.from_array(selection, self.shapes) if selection.ndim == 3 else selection

    def __array_finalize__(self, source: np.ndarray | None) -> None:
        self.shapes = getattr(source, "shapes", ())

    def __repr__(self) -> str:
        if self.ndim != 3:
            return repr(np.asarray(self))
        preview = "; ".join(format_grid(grid, self.shapes) or "(empty)" for grid in self[:4])
        size_text, ellipsis = f"{self.shape[1]}×{self.shape[2]}", "; …" if len(self) > 4 else ""
        return f"Grids({len(self):,} of {len(self.shapes)} shapes on {size_text}: {preview}{ellipsis})"


def as_scenes(data: object, shapes: Shapes | None = None) -> Scenes:
    """Validate and name scenes without positions.

    Parameters
    ----------
    data : array_like, DataFrame, Grids or list
        Values of 0 and 1 with shape (scene_count, shape_count), or the shapes of each scene, as in
        ``["AB", "C"]``. Positions are discarded. A table with one row per shape is transposed if the
        names identify it as such.
    shapes : str or list of str, optional
        The names of the columns of an array, the columns to select from named ones, or all the shapes
        that a list may use. By default an array's columns are A, B, C and so on.

    Returns
    -------
    Scenes
        The scenes.

    Raises
    ------
    InputError
        If a value is not 0 or 1, the orientation is ambiguous, the names are invalid, or there are over 64
        shapes or a million scenes.

    Examples
    --------
    >>> as_scenes(["AB", "C"]).tolist()
    [[1, 1, 0], [0, 0, 1]]
    """
    names = None if shapes is None else split_names(shapes)
    if isinstance(data, Grids):
        data = data.scenes()
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        if len(data) and all(map(is_shape_name, data.index)) and not any(map(is_shape_name, data.columns)):
            data = data.T
        if list(data.columns) != list(range(data.shape[1])):
            columns = [str(column) for column in data.columns]
            names = names or tuple(columns)
            data = data if shapes is None else data.iloc[:, [get_shape_index(n, columns) for n in names]]
    elif isinstance(data, Scenes):
        if names and names != data.shapes and set(names) <= set(data.shapes):
            data = data[:, [data.shapes.index(name) for name in names]]
        names = names or data.shapes or None
    elif isinstance(data, (list, tuple)) and data and all(map(_is_name_list, data)):
        distinct_scenes, indices, names = _factorize_scenes(data, names)
        if set(names) == {"0", "1"} or all(re.fullmatch("[01]{3,}", name) for name in names):
            raise InputError.from_value("The first scene", data[0], "Give 0 and 1 as numbers, not as text.")
        rows = np.array([as_scene(scene, names) for scene in distinct_scenes], np.int32)
        return Scenes.from_array(rows[indices], names)
    values = _convert_to_array(data, "Give every scene a 0 or 1 for each shape.")
    if values.shape == (0,) and names:
        values = values.reshape(0, len(names))
    if values.ndim != 2:
        problem = f"The scenes have shape {values.shape}, not a row per scene and a column per shape."
        raise InputError(problem, Hint("To read a file, call", code="read_scenes(…)"), parameter="data")
    values = values.T if is_transposed(len(values), values.shape[1], names) else values
    names = validate_shapes(names, len(values), values.shape[1])
    return Scenes.from_array(_validate_binary(values, names), names)


def as_grids(data: object, shapes: Shapes | None = None) -> Grids:
    """Validate and name scenes with positions.

    Parameters
    ----------
    data : array_like or list of str
        Shape numbers with shape (scene_count, row_count, column_count) and -1 or NaN for an empty cell, or
        displays such as ``["AB/.C", "C"]``. MATLAB's conventions are recognised too, from the fact that no
        scene shows a shape twice: 0 for empty with shapes counted from 1, and scenes along the last axis.
    shapes : str or list of str, optional
        The name of each shape. By default A, B, C and so on, or the names in the displays.

    Returns
    -------
    Grids
        The scenes.

    Raises
    ------
    InputError
        If a cell is invalid, a scene shows a shape twice, or a side of the grid exceeds 16.

    Examples
    --------
    >>> as_grids(["AB/.C"]).tolist()
    [[[0, 1], [-1, 2]]]
    """
    names = None if shapes is None else split_names(shapes)
    if isinstance(data, (list, tuple)) and data and all(isinstance(scene, str) for scene in data):
        distinct_scenes, indices, names = _factorize_scenes(data, names)
        displays = [as_display(text, names) for text in distinct_scenes]
        grids = np.full((len(displays), *np.max([grid.shape for grid in displays], axis=0)), EMPTY, np.int8)
        for padded_grid, grid in zip(grids, displays, strict=True):
            padded_grid[: grid.shape[0], : grid.shape[1]] = grid
        return Grids.from_array(grids[indices], names)
    if isinstance(data, Grids):
        if names and set(data.shapes) <= set(names):
            data = np.array([*map(names.index, data.shapes), EMPTY], np.int8)[np.asarray(data)]
        names = names or data.shapes
    values = _convert_to_array(data, "Give every scene the same rows and columns.")
    if values.ndim != 3 or values.dtype.kind not in "iuf" or 0 in values.shape[1:]:
        hint = Hint("Give (scenes, rows, columns) of shape numbers, as from", code="design.grids()")
        raise InputError(f"The scenes have shape {values.shape} and no positions.", hint, parameter="data")
    values = _normalize_convention(_validate_shape_numbers(values))
    shape_count = max(int(values.max(initial=0)) + 1, len(names or ()))
    return Grids.from_array(values, validate_shapes(names, len(values), shape_count))


def as_scene(scene: object, shapes: Sequence[str]) -> NDArray[np.uint8]:
    """Convert "ABC", "AB/.C", a list of names or a row of 0 and 1 to a 0 or 1 for each of ``shapes``."""
    if not _is_name_list(scene):
        row = np.asarray(scene)
        if row.shape != (len(shapes),):
            raise InputError.from_value("The scene", scene, f"Give names, or {len(shapes)} values of 0 or 1.")
        return _validate_binary(row[None], shapes)[0].astype(np.uint8)
    row = np.zeros(len(shapes), np.uint8)
    row[[get_shape_index(name, shapes) for name in split_names(scene, shapes)]] = 1
    return row


def as_display(display: Any, shapes: Sequence[str]) -> NDArray[np.int8]:
    """Convert "AB/.C", or a 2-D array of shape numbers, to one grid of indices into ``shapes``."""
    if not isinstance(display, str) and np.ndim(display) == 2:
        grids = _validate_shape_numbers(np.asarray(display)[None])
        validate_shapes(tuple(shapes), 1, max(int(grids.max(initial=0)) + 1, len(shapes)))
        return np.array(_validate_grids(grids)[0])
    names, layout = notation.parse_display(display, shapes)
    if len(set(names)) < len(names):
        raise InputError(f"The display {display!r} repeats a shape.", "Show each shape once.", value=display)
    positions = np.array(layout, int).reshape(-1, 2)
    grid = np.full(_validate_sides(*positions.max(axis=0, initial=0) + 1), EMPTY, np.int8)
    grid[tuple(positions.T)] = [get_shape_index(name, shapes) for name in names]
    return grid


def format_grid(grid: NDArray[np.int8], shapes: Sequence[str]) -> str:
    """Format one grid of indices into ``shapes`` as a display."""
    names = [shapes[index] for index in grid[grid != EMPTY]]
    return notation.format_display(names, np.argwhere(grid != EMPTY).tolist())


def has_positions(data: object) -> bool:
    """Return whether ``data`` is input for :func:`as_grids`, and not for :func:`as_scenes`."""
    if not isinstance(data, (list, tuple)):
        return getattr(data, "ndim", None) == 3
    if data and isinstance(data[0], str):
        return notation.has_displays({scene for scene in data if isinstance(scene, str)})
    return bool(data) and np.array(data[0], object).ndim == 2


def is_transposed(row_count: int, column_count: int, names: Collection[str] | None) -> bool:
    """Return whether a table has one row per shape; raise an ``InputError`` if only names could tell."""
    is_wide = column_count > max(row_count, _MAX_UNAMBIGUOUS_COLUMNS)
    if names is None and is_wide and 1 < row_count <= MAX_SHAPES:
        raise InputError(
            f"The table has {row_count} rows and {column_count:,} columns but no names.",
            "Either may be the shapes. Put their names at the head of their rows or columns.",
            Hint("Or pass them", code="chunks.as_scenes(table, names)"),
        )
    return names is not None and len(names) == row_count != column_count


def validate_shapes(names: tuple[str, ...] | None, scene_count: int, shape_count: int) -> tuple[str, ...]:
    """Check the size limits, and return valid ``names``, or the default names if there are none."""
    if not 1 <= shape_count <= MAX_SHAPES:
        hint = f"Give from 1 to {MAX_SHAPES}."
        raise InputError(f"There are {shape_count:,} shapes.", hint, parameter="shapes", value=shape_count)
    if scene_count > MAX_SCENES:
        raise InputError(f"There are {scene_count:,} scenes; the limit is {MAX_SCENES:,}.", value=scene_count)
    names = names or SHAPE_NAMES[:shape_count]
    if len(names) != shape_count:
        raise InputError(f"There are {len(names)} names for {shape_count} shapes.", "Give one for each.")
    for name, count in Counter(names).items():
        if count > 1 or not name.strip():
            raise InputError.from_value("A shape name", name, "Give each shape a unique, non-blank name.")
    return names


def _is_name_list(scene: object) -> TypeGuard[Shapes]:
    """Return whether a scene is given by the names of its shapes."""
    if isinstance(scene, np.ndarray):
        return scene.dtype.kind == "U"
    return isinstance(scene, (str, list, tuple, set, frozenset)) and all(isinstance(s, str) for s in scene)


def _factorize_scenes(
    scenes: Sequence[Shapes], names: tuple[str, ...] | None
) -> tuple[list[Shapes], list[int], tuple[str, ...]]:
    """Return the distinct scenes, the index of each of ``scenes`` among them, and the shape names."""
    index_map: dict[Shapes, int] = {}
    indices = [index_map.setdefault(s if isinstance(s, str) else tuple(s), len(index_map)) for s in scenes]
    names = names or notation.sort_names(chain(*notation.split_name_groups(index_map)))
    return list(index_map), indices, validate_shapes(names, len(scenes), len(names))


def _convert_to_array(data: object, hint: str) -> np.ndarray:
    """Convert nested sequences to an array, or raise an ``InputError`` if they are ragged."""
    try:
        return np.asarray(data)
    except ValueError:
        raise InputError("The scenes differ in size.", hint, parameter="data") from None


def _validate_binary(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return a 2-D array as integers or booleans, if every value is 0 or 1."""
    if values.dtype.kind in "biu" and (values.size == 0 or (values.min() >= 0 and values.max() <= 1)):
        return values
    numbers = values if values.dtype.kind in "biuf" else np.frompyfunc(_convert_to_float, 1, 1)(values)
    invalid_mask = (numbers != 0) & (numbers != 1)
    if invalid_mask.any():
        row, column = np.unravel_index(invalid_mask.argmax(), invalid_mask.shape)
        value = values[row].tolist()[column]
        problem = f"Scene {row + 1:,} has {value!r} for shape {names[column]!r}."
        raise InputError(problem, "Give 1 where a shape is shown and 0 where it is not.", value=value)
    return numbers.astype(np.int32)


def _convert_to_float(cell: object) -> float:
    """Convert a number to a float, and anything else to NaN."""
    return float(cell) if isinstance(cell, (int, float, np.number, np.bool_)) else np.nan


def _validate_shape_numbers(values: np.ndarray) -> NDArray[np.int8]:
    """Return the cells as integers with NaN as ``EMPTY``, if each can be a shape number from 0 or from 1."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), EMPTY, values)
    invalid_mask = (values < EMPTY) | (values > MAX_SHAPES) | (values != values.round())
    if invalid_mask.any():
        hint = f"Number the shapes from 0 to {MAX_SHAPES - 1}, and give -1 for an empty cell."
        raise InputError.from_value("A cell", values[invalid_mask][0], hint)
    return values.astype(np.int8, copy=False)


def _normalize_convention(values: NDArray[np.int8]) -> NDArray[np.int8]:
    """Apply the first numbering (from 0 or 1) and scene axis (first or last) that give valid grids."""
    numberings = [values] if (values == EMPTY).any() else [values, values - np.int8(1)]
    for numbering in numberings:
        for grids in (numbering, np.moveaxis(numbering, -1, 0)):
            if max(grids.shape[1:]) <= MAX_SIDE and not _find_repeats(grids).any():
                return np.ascontiguousarray(grids)
    # No convention is valid, so report the fault under the most likely one.
    has_scenes_last = values.shape[2] > max(values.shape[:2])
    return _validate_grids(np.moveaxis(numberings[-1], -1, 0) if has_scenes_last else numberings[-1])


def _validate_grids(grids: NDArray[np.int8]) -> NDArray[np.int8]:
    """Return ``grids`` if they are within the size limit and no scene shows a shape twice."""
    _validate_sides(*grids.shape[1:])
    repeat_mask = _find_repeats(grids)
    if repeat_mask.any():
        raise InputError(f"Scene {repeat_mask.argmax() + 1:,} shows a shape twice.", "Give each one cell.")
    return grids


def _validate_sides(*sides: int) -> tuple[int, ...]:
    """Return the numbers of rows and columns if neither exceeds ``MAX_SIDE``."""
    if max(sides) > MAX_SIDE:
        raise InputError(f"The grid is {sides[0]:,}×{sides[1]:,}; the largest is {MAX_SIDE}×{MAX_SIDE}.")
    return sides


def _find_repeats(grids: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Return a mask of the scenes that show a shape twice."""
    cells = np.sort(grids.reshape(len(grids), grids.shape[1] * grids.shape[2]), axis=1, kind="stable")
    return ((cells[:, 1:] == cells[:, :-1]) & (cells[:, 1:] != EMPTY)).any(axis=1)
