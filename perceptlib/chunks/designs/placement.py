"""Placement of combos on the grid, by a randomized beam search.

A *position* is a (row, column). A *cell* is the index of a position in the flattened grid.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptlib._validation import validate_int
from perceptlib.chunks.designs.notation import Layout, format_shapes, parse_display
from perceptlib.chunks.designs.scenes import EMPTY, MAX_SIDE
from perceptlib.errors import InputError

# The number of partial arrangements that the search keeps. If a narrow beam fails, a wide one is tried.
_MIN_BEAM_WIDTH, _MAX_BEAM_WIDTH = 64, 4096

Indices = NDArray[np.intp]
Combos = Sequence[Sequence[str]]
Layouts = Sequence[Sequence[tuple[int, int]]]


class Geometry(NamedTuple):
    """The spatial settings of a design, with defaults filled in.

    The fields are those of ``Design``. Each of ``layouts`` is an array of shape (combo_size, 2).
    """

    shapes: Sequence[str]
    combos: Combos
    layouts: list[Indices]
    grid: tuple[int, int]
    pinned: bool
    joins: Sequence[str]

    def get_indices(self, names: Sequence[str]) -> Indices:
        """Return the index of each of ``names`` in ``shapes``."""
        return np.array([self.shapes.index(name) for name in names], int)

    def find_layout(self, names: Sequence[str]) -> Indices | None:
        """Return the positions of ``names`` in the first combo that contains them all, if there is one."""
        for combo, layout in zip(self.combos, self.layouts, strict=True):
            if names and set(names) <= set(combo):
                return layout[[combo.index(name) for name in names]]
        return None

    def replace_combos(self, components: Combos) -> "Geometry":
        """Return the geometry in which each of ``components``, a subset of a combo, moves independently."""
        layouts = [np.asarray(self.find_layout(component)) for component in components]
        return self._replace(combos=components, layouts=layouts if self.pinned else align_to_origin(layouts))


def place_scenes(
    geometry: Geometry, combo_mask: np.ndarray, presence: np.ndarray, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Arrange scenes on the grid. Scenes with the same combos use every arrangement before any recurs.

    Parameters
    ----------
    geometry : Geometry
        The combos and the grid.
    combo_mask : ndarray of bool, shape (scene_count, combo_count)
        The combos of each scene.
    presence : ndarray, shape (scene_count, shape_count)
        The shapes that each scene shows, which noise can make differ from those of its combos.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    ndarray, shape (scene_count, row_count, column_count)
        The shape index of each cell, or ``EMPTY``.
    """
    cells = np.empty(presence.shape, np.int16)
    scenes_by_combo_set: dict[bytes, list[int]] = {}
    for scene_index, mask_row in enumerate(combo_mask):
        scenes_by_combo_set.setdefault(mask_row.tobytes(), []).append(scene_index)
    for scenes in scenes_by_combo_set.values():
        arrangements = _find_arrangements(geometry, np.flatnonzero(combo_mask[scenes[0]]), len(scenes), rng)
        cells[scenes] = arrangements[np.resize(rng.permutation(len(arrangements)), len(scenes))]
    if geometry.pinned:  # a shape that noise added prefers its fixed cell
        for combo, layout in zip(geometry.combos, geometry.layouts, strict=True):
            indices, fixed_cells = geometry.get_indices(combo), layout @ (geometry.grid[1], 1)
            cells[:, indices] = np.where(cells[:, indices] == EMPTY, fixed_cells, cells[:, indices])
    grids = np.full((len(cells), math.prod(geometry.grid)), EMPTY, np.int8)
    unplaced_mask = np.array(presence, bool)
    for shape_index, shape_cells in enumerate(cells.T):
        on_grid_mask = (shape_cells != EMPTY) & (shape_cells < grids.shape[1])
        rows = np.flatnonzero(unplaced_mask[:, shape_index] & on_grid_mask)
        rows = rows[grids[rows, shape_cells[rows]] == EMPTY]
        grids[rows, shape_cells[rows]] = shape_index
        unplaced_mask[rows, shape_index] = False
    for scene_index, shape_index in np.argwhere(unplaced_mask):
        free_cells = np.flatnonzero(grids[scene_index] == EMPTY)
        if not len(free_cells):
            raise InputError("Noise adds more shapes than the grid has cells.", "Enlarge the grid.")
        grids[scene_index, free_cells[rng.integers(len(free_cells))]] = shape_index
    return grids.reshape(len(cells), *geometry.grid)


def build_test_layouts(geometry: Geometry, target: Sequence[str], foil: Sequence[str]) -> list[Layout]:
    """Return the layouts of a target and a foil. Shapes of one combo keep their relative positions.

    A mixture, or a permutation of the target, takes the target's layout, so that only the shapes differ.
    """
    target_layout = geometry.find_layout(target)
    if target_layout is None:
        target_layout = build_block(len(target), geometry.grid)
    foil_layout = None if set(foil) == set(target) else geometry.find_layout(foil)
    if foil_layout is None:
        foil_layout = target_layout if len(foil) == len(target) else build_block(len(foil), geometry.grid)
    return [layout.tolist() for layout in align_to_origin([target_layout, foil_layout])]


def place_centered(geometry: Geometry, names: Sequence[str], layout: Layout) -> NDArray[np.int8]:
    """Return a grid with the shapes ``names``, in ``layout``, at its centre."""
    grid = np.full(geometry.grid, EMPTY, np.int8)
    if names:
        positions = np.array(layout) - np.min(layout, axis=0)
        margins = np.array(geometry.grid) - 1 - positions.max(axis=0)
        if margins.min() < 0:
            raise _make_placement_error(geometry._replace(pinned=False), [names])
        grid[tuple((positions + margins // 2).T)] = geometry.get_indices(names)
    return grid


def validate_layouts(layouts: Layouts | None, combos: Combos) -> Layouts | None:
    """Return ``layouts`` as nested tuples, if each gives every shape of its combo a distinct position."""
    if layouts is None:
        return None
    if len(layouts) != len(combos):
        raise InputError.from_value("layouts", layouts, f"Give one for each of the {len(combos)} combos.")
    valid_layouts = []
    for combo, layout in zip(combos, layouts, strict=True):
        name, hint = f"layout of {format_shapes(combo)}", "Give each of its shapes a different (row, column)."
        if not all(np.shape(position) == (2,) for position in layout):
            raise InputError.from_value(f"The {name}", layout, hint)
        validate_index = partial(validate_int, f"A cell in the {name}", high=MAX_SIDE - 1)
        positions = [(validate_index(row), validate_index(column)) for row, column in layout]
        if not len(set(positions)) == len(positions) == len(combo):
            raise InputError.from_value(f"The {name}", layout, hint)
        valid_layouts.append(tuple(positions))
    return tuple(valid_layouts)


def align_to_origin(layouts: list[Indices]) -> list[Indices]:
    """Translate each layout so that its smallest row and column are 0."""
    return [layout - layout.min(axis=0) if len(layout) else layout for layout in layouts]


def build_block(shape_count: int, grid: tuple[int, int] | None) -> Indices:
    """Return positions that fill a nearly square block row by row, within ``grid`` if possible."""
    width = math.ceil(math.sqrt(shape_count)) or 1
    if grid:
        width = min(max(width, math.ceil(shape_count / grid[0])), grid[1])
    return np.column_stack(np.divmod(np.arange(shape_count), width))


def _find_arrangements(
    geometry: Geometry, combo_set: Indices, count: int, rng: np.random.Generator
) -> Indices:
    """Search for ``count`` arrangements of ``combo_set``, touching if possible, as the cell of each shape."""
    # Large combos come first, and those that share shapes are adjacent, so that a search fails early.
    combos, order, placed_shapes, worklist = geometry.combos, [], set[str](), list(combo_set)
    while worklist:
        order.append(max(worklist, key=lambda i: (len(placed_shapes & set(combos[i])), len(combos[i]))))
        worklist.remove(order[-1])
        placed_shapes.update(combos[order[-1]])
    if len(placed_shapes) <= math.prod(geometry.grid):
        initial_width = min(max(_MIN_BEAM_WIDTH, count), _MAX_BEAM_WIDTH)
        touching_attempts = [] if geometry.pinned else [(initial_width, True), (_MAX_BEAM_WIDTH, True)]
        for width, must_touch in [*touching_attempts, (_MAX_BEAM_WIDTH, False)]:
            arrangements = _run_beam_search(geometry, order, width, must_touch, rng)
            if len(arrangements):
                return arrangements
    raise _make_placement_error(geometry, [combos[index] for index in combo_set])


def _run_beam_search(
    geometry: Geometry, order: Sequence[int], width: int, must_touch: bool, rng: np.random.Generator
) -> Indices:
    """Add each combo of ``order`` in all translations, keeping at most ``width`` random arrangements."""
    displays = (parse_display(join, geometry.shapes) for join in geometry.joins)
    joins = [(geometry.get_indices(names), np.array(layout)) for names, layout in displays]
    cells = np.full((1, len(geometry.shapes)), EMPTY)
    occupied_mask = np.zeros((1, math.prod(geometry.grid)), bool)
    for step_index, combo_index in enumerate(order):
        members = geometry.get_indices(geometry.combos[combo_index])
        translations = _list_translations(geometry, combo_index)
        shared_mask = cells[0, members] != EMPTY
        # valid_mask has one row per arrangement and one column per translation.
        valid_mask = ~occupied_mask[:, translations[:, ~shared_mask]].any(axis=2)
        valid_mask &= (cells[:, None, members[shared_mask]] == translations[:, shared_mask]).all(axis=2)
        if must_touch and step_index:
            valid_mask &= _dilate_mask(occupied_mask, geometry.grid)[:, translations].any(axis=2)
        for join_ids, layout in joins:
            if (np.isin(join_ids, members) | (cells[0, join_ids] != EMPTY)).all():
                new_cells = dict(zip(members, translations.T[:, None], strict=True))
                joined_cells = np.broadcast_arrays(*(new_cells.get(i, cells[:, i, None]) for i in join_ids))
                offsets = np.stack(np.divmod(joined_cells, geometry.grid[1]), axis=-1) - layout[:, None, None]
                valid_mask &= (offsets == offsets[0]).all(axis=(0, 3))
        candidates = np.argwhere(valid_mask)
        if not len(candidates):
            return cells[:0]
        parents, shift_indices = candidates[rng.permutation(len(candidates))[:width]].T
        cells, occupied_mask = cells[parents], occupied_mask[parents]
        cells[:, members] = translations[shift_indices]
        np.put_along_axis(occupied_mask, translations[shift_indices], True, axis=1)
    return cells


def _dilate_mask(cell_mask: NDArray[np.bool_], grid: tuple[int, int]) -> NDArray[np.bool_]:
    """Extend each row of ``cell_mask`` to the cells that touch it at a side or a corner."""
    dilated_mask = cell_mask.reshape(-1, *grid).copy()
    for view in (dilated_mask, dilated_mask.swapaxes(1, 2)):
        source_mask = view.copy()
        view[:, 1:] |= source_mask[:, :-1]
        view[:, :-1] |= source_mask[:, 1:]
    return dilated_mask.reshape(cell_mask.shape)


def _list_translations(geometry: Geometry, combo_index: int) -> Indices:
    """Return the cells of a combo in each translation that fits; shape (translation_count, combo_size)."""
    layout, column_count = geometry.layouts[combo_index], geometry.grid[1]
    shift_counts = np.clip(geometry.grid - layout.max(axis=0), 0, 1 if geometry.pinned else None)
    shifts = np.arange(shift_counts[0])[:, None] * column_count + np.arange(shift_counts[1])
    return shifts.reshape(-1, 1) + layout @ (column_count, 1)


def _make_placement_error(geometry: Geometry, combos: Combos) -> InputError:
    """Create the error for ``combos`` that cannot be placed in one scene."""
    combos_text = " and ".join(map(format_shapes, combos))
    if geometry.pinned:
        hint = "Move them apart, or do not fix their positions."
        return InputError(f"{combos_text} do not fit at their fixed positions.", hint, parameter="layouts")
    problem = f"No arrangement fits {combos_text} on the {geometry.grid[0]}×{geometry.grid[1]} grid."
    hint = "Enlarge the grid, rearrange a combo, or put fewer combos in a scene."
    return InputError(problem, hint, parameter="grid", value=geometry.grid)
