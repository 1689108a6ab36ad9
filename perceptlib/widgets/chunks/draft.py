"""The state of the design editor, which is not always a valid design."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from perceptlib.chunks import Design
from perceptlib.chunks.designs.notation import SHAPE_NAMES, format_shapes, sort_names
from perceptlib.errors import InputError

#: The values of ``Draft.per_scene`` for combos that appear independently, and for a design with lineups.
INDEPENDENT, LISTED = 0, -1
_DEFAULT_PROBABILITY = 0.3

#: The JSON value of a ``CardEditor``, which editor.js describes.
Cards = dict[str, Any]
#: The occupied cells of one card, each as ``[shape, row, column]``.
Cells = list[list[Any]]


@dataclass(frozen=True)
class Draft:
    """The values of the editor's controls. The field names are the keys of a draft in browser storage.

    Attributes
    ----------
    base : Design
        The design that was opened. It supplies the lineups, joins and tests, which have no controls, for as
        long as they fit the combos.
    cards : dict
        The value of the ``CardEditor``.
    per_scene : int
        The number of combos in a scene, or ``INDEPENDENT`` or ``LISTED``.
    length, noise, pinned
        As in ``Design``.
    """

    base: Design
    cards: Cards
    per_scene: int
    length: int
    noise: float
    pinned: bool

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Create the unedited draft of ``design``."""
        geometry = design.geometry
        layouts = geometry.layouts if design.layouts is None else list(map(np.array, design.layouts))
        if (np.concatenate(layouts) >= geometry.grid).any():
            layouts = geometry.layouts
        grid = np.maximum(geometry.grid, np.concatenate(layouts).max(axis=0) + 1)  # includes every shape
        is_from_editor = not design.name and design.layouts is not None
        if not (geometry.pinned or is_from_editor):  # those keep their positions; others are centred
            layouts = [layout + (grid - 1 - layout.max(axis=0)) // 2 for layout in geometry.layouts]
        combos: list[Cards] = [
            {"cells": build_cells(combo, layout), "frequency": 1, "probability": _DEFAULT_PROBABILITY}
            for combo, layout in zip(design.combos, layouts, strict=True)
        ]
        is_independent = design.per_scene is None
        weights = design.rates.tolist() if is_independent else design.frequencies or ()
        for combo, weight in zip(combos, weights, strict=False):
            combo["probability" if is_independent else "frequency"] = weight
        exclusion_groups = [[design.combos.index(combo) for combo in group] for group in design.apart]
        per_scene = LISTED if design.lineups else design.per_scene or INDEPENDENT
        cards = {"grid": grid.tolist(), "combos": combos, "apart": exclusion_groups}
        return cls(design, cards, per_scene, design.length, design.noise, geometry.pinned)

    @property
    def is_edited(self) -> bool:
        """Whether any control differs from ``base``."""
        return self != Draft.from_design(self.base)

    def to_design(self) -> Design:
        """Return the design, without any empty cards. Raise ``InputError`` if it is invalid."""
        if not self.is_edited:
            return self.base
        cards = {index: card for index, card in enumerate(self.cards["combos"]) if card["cells"]}
        if not cards:
            hint = "Add one, and put a shape on its grid."
            raise InputError("There is no combo.", hint, parameter="combos")
        if self.per_scene > len(cards):
            problem = f"A scene cannot hold {self.per_scene} combos when there are only {len(cards)}."
            hint = "Add a combo, or put fewer in a scene."
            raise InputError(problem, hint, parameter="per_scene", value=self.per_scene)
        palette = sort_names([*self.base.shapes, *SHAPE_NAMES])  # in this order, shapes keep their drawings
        combos, layouts = {}, []
        for index, card in cards.items():
            cells = sorted(card["cells"], key=lambda cell: palette.index(cell[0]))
            combos[index], layout = split_cells(cells)
            layouts.append(layout)
        has_base_combos = set(map(frozenset, combos.values())) == set(map(frozenset, self.base.combos))
        options: dict[str, Any] = {"per_scene": self.per_scene or None}
        if self.per_scene == LISTED:
            if not has_base_combos:
                raise InputError(
                    "This design lists what each scene holds, so its combos cannot gain or lose a shape.",
                    "Undo, or choose another rule under “Combos in a scene”.",
                    parameter="lineups",
                )
            options = {"lineups": self.base.lineups}
        elif self.per_scene == INDEPENDENT:
            options["frequencies"] = [card["probability"] for card in cards.values()]
        else:
            options["frequencies"] = [card["frequency"] for card in cards.values()]
            options["apart"] = [[combos[i] for i in group if i in combos] for group in self.cards["apart"]]
        options |= {"length": self.length, "noise": self.noise, "pinned": self.pinned}
        options["chosen_tests"] = self.base.chosen_tests if has_base_combos else None
        design = Design(list(combos.values()), layouts=layouts, grid=self.cards["grid"], **options)
        has_base_layouts = _list_combo_cells(design) == _list_combo_cells(self.base)
        return replace(design, joins=self.base.joins) if has_base_layouts else design

    def to_record(self) -> dict[str, Any]:
        """Return the JSON object that browser storage holds."""
        return vars(self) | {"base": self.base.to_json()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Invert :meth:`to_record`."""
        return replace(cls(**record), base=Design.from_json(record["base"]))


def build_cells(shapes: Iterable[str], layout: Iterable[Iterable[int]]) -> Cells:
    """Return the sorted cells of a card, from its shapes and the (row, column) of each."""
    return sorted([shape, int(row), int(column)] for shape, (row, column) in zip(shapes, layout, strict=True))


def split_cells(cells: Cells) -> tuple[list[str], tuple[tuple[int, int], ...]]:
    """Return the shapes of ``cells``, and the (row, column) of each."""
    return [shape for shape, _, _ in cells], tuple((row, column) for _, row, column in cells)


def normalize_cards(cards: Cards) -> Cards:
    """Sort the cells of each card, so that equal cards compare equal whatever the order of the edits."""
    return cards | {"combos": [card | {"cells": sorted(card["cells"])} for card in cards["combos"]]}


def resize_cards(cards: Cards, grid: tuple[int, int]) -> Cards:
    """Move ``cards`` to another grid, shifting each inside it. Raise ``InputError`` if one cannot fit."""
    combos = []
    for card in cards["combos"]:
        shapes, positions = split_cells(card["cells"])
        layout = np.array(positions, int).reshape(-1, 2)
        layout -= np.maximum(layout.max(axis=0, initial=0) + 1 - grid, 0)
        if (layout < 0).any():
            problem = f"{format_shapes(shapes)} does not fit a {grid[0]}×{grid[1]} grid."
            raise InputError(problem, "Rearrange it, or enlarge the grid.", parameter="grid", value=grid)
        combos.append(card | {"cells": build_cells(shapes, layout)})
    return cards | {"grid": list(grid), "combos": combos}


def _list_combo_cells(design: Design) -> list[Cells]:
    """Return the cells of every combo, in an order that does not depend on the order of the combos."""
    return sorted(map(build_cells, design.combos, design.geometry.layouts))
