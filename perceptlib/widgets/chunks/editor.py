"""Editors for shapes on grids: the combos of a design, or the two displays of a test."""

from collections.abc import Sequence
from contextlib import suppress

import anywidget
import numpy as np
import traitlets

from perceptlib.chunks import ChoiceTest, Design, Grids, Scenes
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.plots.shapes import format_svg_points, get_glyph_indices, strip_common_prefix
from perceptlib.plots.style import PALETTE
from perceptlib.widgets.assets import build_esm, read_assets
from perceptlib.widgets.chunks.draft import Cards, Cells, build_cells, resize_cards, split_cells

#: What a learner is trained on: a design that generates scenes, or the scenes themselves.
Source = Design | Scenes | Grids
_NO_CARDS: Cards = {"grid": [3, 3], "combos": [], "apart": []}


class CardEditor(anywidget.AnyWidget):
    """A palette of shapes and a list of grids, called cards, which are edited by click, drag or keyboard.

    Attributes
    ----------
    value : dict
        The cards, in the format that editor.js describes.
    mode : {"frequency", "probability", "listed", "test"}
        The number that each card shows, or ``"test"`` if the cards are the displays of a test.
    palette : list of dict
        The ``name``, SVG ``points`` and ``label`` of each available shape.
    rates : list of float
        The fraction of scenes that contains each non-empty combo.
    """

    _esm = build_esm("dom.js", "chunks/editor.js")
    _css = read_assets("chunks/editor.css")
    value = traitlets.Dict(_NO_CARDS).tag(sync=True)
    mode = traitlets.Unicode("frequency").tag(sync=True)
    palette = traitlets.List(traitlets.Dict()).tag(sync=True)
    colors = traitlets.List(list(PALETTE)).tag(sync=True)
    rates = traitlets.List(traitlets.Float()).tag(sync=True)

    def set_palette(self, shapes: Sequence[str], include_unused: bool = False) -> None:
        """Offer ``shapes`` and, with ``include_unused``, a new shape for every remaining drawing."""
        names_by_glyph = dict(enumerate(SHAPE_NAMES)) if include_unused else {}
        names_by_glyph |= zip(get_glyph_indices(shapes), shapes, strict=True)
        names = list(names_by_glyph.values())
        labels = dict(zip(shapes, strip_common_prefix(shapes), strict=True))
        if names != [entry["name"] for entry in self.palette]:
            self.palette = [
                {"name": name, "points": points, "label": labels.get(name, name)}
                for name, points in zip(names, format_svg_points(names), strict=True)
            ]


class DisplayEditor(CardEditor):
    """An editor for the two displays of a familiarity test."""

    mode = traitlets.Unicode("test").tag(sync=True)

    @property
    def test(self) -> ChoiceTest | None:
        """The test, or None while either display is empty."""
        (first_shapes, first_layout), (second_shapes, second_layout) = map(split_cells, self._displays)
        layouts = [first_layout, second_layout]
        return (
            ChoiceTest("your test", first_shapes, second_shapes, layouts)
            if first_shapes and second_shapes
            else None
        )

    @property
    def _displays(self) -> list[Cells]:
        """The cells of the two displays."""
        return [card["cells"] for card in self.value["combos"]]

    def set_source(self, source: Source, reset: bool) -> None:
        """Restrict the test to the shapes and the grid of ``source``. ``reset`` restores the default test."""
        grid = source.shape[1:] if isinstance(source, Grids) else (3, 3)
        if isinstance(source, Design):
            grid = source.geometry.grid
        displays = _build_default_displays(source) if reset else self._displays
        cards = [{"cells": [cell for cell in cells if cell[0] in source.shapes]} for cells in displays]
        editor_value = {"grid": list(grid), "combos": [{"cells": []}] * 2, "apart": []}
        with suppress(ValueError):  # if a display no longer fits the grid, both stay empty
            editor_value = resize_cards(editor_value | {"combos": cards}, grid)
        with self.hold_sync():
            self.set_palette(source.shapes)
            self.value = editor_value


def _build_default_displays(source: Source) -> list[Cells]:
    """Return two shapes of a design's first non-trivial combo, centred, in their layout and then swapped."""
    if isinstance(source, Design):
        for combo, layout in zip(source.combos, source.geometry.layouts, strict=True):
            if len(combo) > 1:
                positions = layout[:2] - layout[:2].min(axis=0)
                positions += np.maximum(source.geometry.grid - positions.max(axis=0) - 1, 0) // 2
                return [build_cells(combo[:2], positions), build_cells(combo[1::-1], positions)]
    return [[], []]
