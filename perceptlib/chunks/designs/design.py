"""A design: the combos of an experiment, and the rule that puts them into scenes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptlib._lazy import pd
from perceptlib._validation import validate_choice, validate_float, validate_int, validate_positive
from perceptlib.chunks.designs import notation, placement, schedule
from perceptlib.chunks.designs.choice_tests import ChoiceTest, generate_tests
from perceptlib.chunks.designs.notation import Shapes, format_shapes, split_names
from perceptlib.chunks.designs.scenes import MAX_SCENES, MAX_SIDE, Grids, Scenes, validate_shapes
from perceptlib.errors import InputError
from perceptlib.io.serialization import parse_saved_json, write_atomically

MAX_COMBOS = 256
FORMAT, VERSION = "perceptlib.chunks.Design", 2
_GROUPS_HINT = "Give groups of combos, such as [('AB', 'CD')]."

Seed = int | np.random.Generator | None


@dataclass(frozen=True, repr=False)
class Design:
    """The combos of an experiment, and the rule that composes training scenes from them.

    A *combo* is a group of shapes that appear together. A design is immutable; ``dataclasses.replace``
    makes a modified copy. Each parameter is also an attribute, in normalized form.

    Parameters
    ----------
    combos : sequence
        Up to 256 combos of 64 shapes in all. Each is written as "ABC", "star moon", a list of names, or a
        display such as "AB/.C". Combos may share shapes.
    per_scene : int or None, default 2
        The number of combos in a scene. With ``None``, each combo appears independently.
    frequencies : float or sequence of float, optional
        The relative frequency of each combo, by default equal. They are met as nearly as ``per_scene``
        allows; :attr:`rates` is the outcome. With ``per_scene=None`` they are probabilities, by default 0.5.
    apart : sequence of sequences of combos, optional
        Groups of combos of which no scene holds two, such as ``[("AB", "CD"), ("EF", "GH")]``.
    noise : float, default 0
        The probability, at most 0.5, that each shape flips between present and absent.
    length : int, default 100
        The default number of training scenes.
    layouts : sequence of sequences of (row, column), optional
        For each combo, the position of each of its shapes. By default the positions in the displays, or
        else compact blocks.
    grid : (int, int), optional
        The numbers of rows and columns, each at most 16. By default a square with room for the combos.
    pinned : bool, default False
        Whether combos stay where their layouts put them, instead of moving about the grid. Overlapping
        combos without layouts always do.
    lineups : sequence of sequences of combos, optional
        Replaces ``per_scene``, ``frequencies`` and ``apart``: every set of combos, or subsets of combos,
        that a scene can hold, such as ``[("ABC", "E"), ("EFGH",)]``. One that is listed twice occurs twice
        as often.
    joins : sequence of str, optional
        Displays, such as "EA", that appear in every scene that holds the combos of all their shapes.
    chosen_tests : sequence of ChoiceTest, optional
        The tests to give. By default they are generated; see :attr:`tests`.
    name : str, optional
        A label.

    Raises
    ------
    InputError
        If a parameter is invalid, or if no scene can satisfy the rule.

    Examples
    --------
    >>> design = Design(["AB/.C", "D/E", "FG"], per_scene=2, length=60)
    >>> design.scenes(rng=0).shape
    (60, 7)
    """

    combos: Sequence[Sequence[str]]
    per_scene: int | None = 2
    _: KW_ONLY
    frequencies: Any = None
    apart: Sequence[Sequence[Sequence[str]]] = ()
    noise: float = 0.0
    length: int = 100
    layouts: Sequence[Sequence[tuple[int, int]]] | None = None
    grid: tuple[int, int] | None = None
    pinned: bool = False
    lineups: Sequence[Sequence[Sequence[str]]] = ()
    joins: Sequence[str] = ()
    chosen_tests: Sequence[ChoiceTest] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        fields = vars(self)  # the dataclass is frozen, so normalized values are written here
        combos, display_layouts = _parse_combos(self.combos)
        fields["combos"] = combos
        validate_shapes(None, 0, len(self.shapes))
        fields["lineups"] = self._validate_lineups()
        if self.lineups:
            fields["per_scene"] = min(max(map(len, self.lineups)), len(combos))
        elif self.per_scene is not None:
            fields["per_scene"] = validate_int("per_scene", self.per_scene, 1, len(combos))
        fields["frequencies"] = self._validate_frequencies()
        if any(isinstance(group, str) for group in self.apart):
            raise InputError.from_value("apart", self.apart, _GROUPS_HINT)
        fields["apart"] = tuple(tuple(map(self._find_combo, group)) for group in self.apart)
        if self.apart and self.per_scene is None:
            hint = "Remove apart, or give per_scene."
            raise InputError("Independent combos cannot be kept apart.", hint, parameter="apart")
        fields["noise"] = validate_float("noise", self.noise, 0, 0.5)
        fields["length"] = validate_int("length", self.length, 0, MAX_SCENES)
        if self.grid is not None:
            if np.shape(self.grid) != (2,):
                raise InputError.from_value("grid", self.grid, "Give (rows, columns), such as (5, 5).")
            fields["grid"] = tuple(validate_int("A side of the grid", n, 1, MAX_SIDE) for n in self.grid)
        layouts = display_layouts if self.layouts is None else self.layouts
        fields["layouts"] = placement.validate_layouts(layouts, combos)
        fields["pinned"] = bool(validate_choice("pinned", self.pinned, (False, True)))
        if isinstance(self.joins, str) or not all(isinstance(display, str) for display in self.joins):
            raise InputError.from_value("joins", self.joins, "Give a list of displays, such as ['EA'].")
        fields["joins"] = tuple(display for display in self.joins if self._resolve_names(display))
        fields["name"] = str(self.name)
        if self.chosen_tests is not None:
            if not all(isinstance(test, ChoiceTest) for test in self.chosen_tests):
                raise InputError.from_value("chosen_tests", self.chosen_tests, "Give a list of ChoiceTest.")
            fields["chosen_tests"] = tuple(self.chosen_tests)
            self.tests  # noqa: B018  (raises now for an unknown shape)
        if self.per_scene is not None:
            self._set_distribution  # noqa: B018  (raises now for a rule that no scene can satisfy)

    @cached_property
    def shapes(self) -> tuple[str, ...]:
        """The names of all the shapes, in the order of the columns of :meth:`scenes`."""
        return notation.sort_names(chain(*self.combos))

    @property
    def overlapping(self) -> bool:
        """Whether any two combos share a shape."""
        return sum(map(len, self.combos)) > len(self.shapes)

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """The fraction of scenes that holds each combo, or a subset of it; shape (combo_count,)."""
        if self.per_scene is None:
            return np.array(self.frequencies or [0.5] * len(self.combos))
        if self.lineups:
            combos = list(map(set, self.combos))
            combo_mask = [[any(map(combo.issuperset, groups)) for combo in combos] for groups in self.lineups]
            return np.mean(combo_mask, axis=0)
        return schedule.compute_rates(*self._set_distribution, len(self.combos))

    @cached_property
    def geometry(self) -> placement.Geometry:
        """The ``layouts``, ``grid`` and ``pinned`` that are in effect, with defaults filled in.

        By default each combo is a compact block; if combos share shapes, each shape has one fixed cell
        instead. The default grid has over twice the area of the largest ``per_scene`` combos.
        """
        is_pinned = self.pinned or (self.overlapping and self.layouts is None)
        if self.layouts is not None:
            layouts = [np.array(layout) for layout in self.layouts]
        elif is_pinned:
            positions = placement.build_block(len(self.shapes), self.grid)
            layouts = [positions[[self.shapes.index(name) for name in combo]] for combo in self.combos]
        else:
            layouts = [placement.build_block(len(combo), self.grid) for combo in self.combos]
        layouts = layouts if is_pinned else placement.align_to_origin(layouts)
        row_count, column_count = (int(side) + 1 for side in np.concatenate(layouts).max(axis=0))
        if not is_pinned:
            areas = sorted((int(np.prod(layout.max(axis=0) + 1)) for layout in layouts), reverse=True)
            min_side = math.isqrt(2 * sum(areas[: self.per_scene])) + 1
            row_count = column_count = min(max(row_count, column_count, min_side), MAX_SIDE)
        grid = self.grid or (row_count, column_count)
        return placement.Geometry(self.shapes, self.combos, layouts, grid, is_pinned, self.joins)

    @cached_property
    def tests(self) -> tuple[ChoiceTest, ...]:
        """The ``chosen_tests`` or else generated ones, all with layouts.

        Generated tests set each combo, then each embedded pair of neighbours, against a mixture of shapes
        from different combos in the same layout.
        """
        tests = generate_tests(self.geometry) if self.chosen_tests is None else self.chosen_tests
        return tuple(map(self._resolve_test, tests))

    def test(self, target: Shapes, foil: Shapes, kind: str = "own") -> ChoiceTest:
        """Create a test from this design's shapes.

        Parameters
        ----------
        target : str or sequence of str
            The correct alternative. Unless either alternative is written as a display, the shapes are laid
            out as in their combos.
        foil : str or sequence of str
            The other alternative.
        kind : str
            The category of the test.

        Returns
        -------
        ChoiceTest
            The test, with its layouts.
        """
        names = [split_names(text, self.shapes) for text in (target, foil)]
        layouts = notation.parse_layouts([target, foil], [self.shapes, self.shapes])
        return self._resolve_test(ChoiceTest(kind, names[0], names[1], layouts))

    def scenes(self, count: int | None = None, *, rng: Seed = None, balanced: bool = True) -> Scenes:
        """Draw training scenes without positions.

        Parameters
        ----------
        count : int, optional
            The number of scenes, at most a million; by default ``length``.
        rng : int or numpy.random.Generator, optional
            The seed or the generator.
        balanced : bool
            Whether each set of combos occurs its expected number of times, in a random order that is even
            throughout, as in an experimenter's list. Otherwise, and always for independent combos, each
            scene is drawn independently.

        Returns
        -------
        Scenes
            0 or 1 for each of :attr:`shapes`; shape (count, shape_count).
        """
        return self._sample_scenes(count, np.random.default_rng(rng), balanced)[1]

    def grids(self, count: int | None = None, *, rng: Seed = None, balanced: bool = True) -> Grids:
        """Draw the scenes that :meth:`scenes` gives for the same seed, and place them on the grid.

        The combos of a scene touch one another where they can.

        Parameters
        ----------
        count : int, optional
            The number of scenes, at most a million; by default ``length``.
        rng : int or numpy.random.Generator, optional
            The seed or the generator.
        balanced : bool
            Whether the order of scenes is balanced, as in :meth:`scenes`.

        Returns
        -------
        Grids
            An index into :attr:`shapes` for each cell, or -1; shape (count, row_count, column_count).

        Raises
        ------
        InputError
            If a bounded search finds no arrangement for the combos of some scene.
        """
        rng = np.random.default_rng(rng)
        geometry = self.geometry.replace_combos(self._components) if self.lineups else self.geometry
        grids = placement.place_scenes(geometry, *self._sample_scenes(count, rng, balanced), rng)
        return Grids.from_array(grids, self.shapes)

    def test_grids(self, test: ChoiceTest) -> Grids:
        """Place the two alternatives of a test, each at the centre of the grid.

        Parameters
        ----------
        test : ChoiceTest
            A test of this design's shapes.

        Returns
        -------
        Grids
            The target and the foil; shape (2, row_count, column_count).
        """
        test = self._resolve_test(test)
        alternatives = zip((test.target, test.foil), test.layouts or (), strict=True)
        grids = [placement.place_centered(self.geometry, names, layout) for names, layout in alternatives]
        return Grids.from_array(np.array(grids), self.shapes)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the combos.

        Returns
        -------
        pandas.DataFrame
            One row per combo, with its label in ``combo`` and its entry of :attr:`rates` in ``rate``.
        """
        return pd.DataFrame({"combo": [format_shapes(combo) for combo in self.combos], "rate": self.rates})

    def to_json(self) -> str:
        """Serialize the design.

        Returns
        -------
        str
            JSON of the format "perceptlib.chunks.Design", version 2, with one field per line.
        """
        fields = {"format": FORMAT, "version": VERSION, **asdict(self)}
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Design:
        """Create a design from the output of :meth:`to_json`.

        Parameters
        ----------
        text : str or bytes
            A saved design of version 1 or 2.

        Returns
        -------
        Design
            The design.

        Raises
        ------
        InputError
            If ``text`` is not a saved design, is damaged, or has a later version.
        """
        fields = parse_saved_json(text, FORMAT, range(1, VERSION + 1), "a saved design")
        del fields["format"], fields["version"]
        try:
            if fields.get("chosen_tests") is not None:
                fields["chosen_tests"] = [ChoiceTest(**test) for test in fields["chosen_tests"]]
            return cls(**fields)
        except TypeError as error:
            raise InputError(f"This saved design is damaged ({error}).", "Save it again.") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the design as JSON. If writing fails, an existing file is left intact.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        write_atomically(path, self.to_json().encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Design:
        """Read a design that :meth:`save` wrote.

        Parameters
        ----------
        path : str or path-like
            The file to read.

        Returns
        -------
        Design
            The design.

        Raises
        ------
        InputError
            If the file is not a saved design, is damaged, or has a later version.
        """
        return cls.from_json(Path(path).read_bytes())

    def __repr__(self) -> str:
        rule_text = "appearing independently" if self.per_scene is None else f"{self.per_scene} a scene"
        rule_text = f"{len(set(self.lineups))} lineups" if self.lineups else rule_text
        name_text = f"{self.name}: " if self.name else ""
        noise_text = f"; noise {self.noise:g}" if self.noise else ""
        combos_text = ", ".join(map(format_shapes, self.combos))
        return f"Design({name_text}{combos_text}; {rule_text}; {self.length:,} scenes{noise_text})"

    @cached_property
    def _components(self) -> Sequence[Sequence[str]]:
        """The groups of shapes that scenes are composed of: the members of ``lineups``, or the combos."""
        return list(dict.fromkeys(chain(*self.lineups))) if self.lineups else self.combos

    @cached_property
    def _set_distribution(self) -> tuple[schedule.ComboSets, schedule.Probabilities]:
        """Each set of ``_components`` that a scene can hold, and its probability."""
        assert self.per_scene is not None
        if self.lineups:
            return schedule.count_combo_sets(
                [[*map(self._components.index, members)] for members in self.lineups]
            )
        exclusion_groups = [[*map(self.combos.index, group)] for group in self.apart]
        combo_sets = schedule.enumerate_combo_sets(len(self.combos), self.per_scene, exclusion_groups)
        return combo_sets, schedule.fit_probabilities(combo_sets, self.frequencies)

    def _sample_scenes(
        self, count: int | None, rng: np.random.Generator, balanced: bool
    ) -> tuple[np.ndarray, Scenes]:
        """Return a (scene, component) mask of the ``_components`` in each scene, and the shapes shown."""
        count = self.length if count is None else validate_int("The number of scenes", count, 0, MAX_SCENES)
        component_mask = np.zeros((len(self._components), count), bool)
        if self.per_scene is None:
            for row, rate in zip(component_mask, self.rates, strict=True):
                row[:] = rng.random(count) < rate
        else:
            combo_sets, p = self._set_distribution
            order = schedule.sample_stratified(p, count, rng) if balanced else rng.choice(len(p), count, p=p)
            component_mask[combo_sets[order].T, np.arange(count)] = True
        presence = np.zeros((len(self.shapes), count), bool)
        for component, row in zip(self._components, component_mask, strict=True):
            presence[[self.shapes.index(name) for name in component]] |= row
        if self.noise:
            for row in presence:
                row ^= rng.random(count) < self.noise
        # A narrower type would overflow in a user's `scenes.T @ scenes`.
        return component_mask.T, Scenes.from_array(presence.T.astype(np.int32, order="C"), self.shapes)

    def _resolve_test(self, test: ChoiceTest) -> ChoiceTest:
        """Return ``test`` with this design's shape names, and with layouts if it has none."""
        target, foil = self._resolve_names(test.target), self._resolve_names(test.foil)
        layouts = test.layouts or placement.build_test_layouts(self.geometry, target, foil)
        return replace(test, target=target, foil=foil, layouts=layouts)

    def _resolve_names(self, shapes: Shapes) -> tuple[str, ...]:
        """Split into this design's shape names. Without them, ``ChoiceTest`` may take "ae" for one word."""
        texts = [shapes] if isinstance(shapes, str) else split_names(shapes)
        names = [name for text in texts for name in split_names(text, self.shapes)]
        return tuple(self.shapes[notation.get_shape_index(name, self.shapes)] for name in names)

    def _find_combo(self, shapes: Shapes) -> Sequence[str]:
        """Return the combo that an entry of ``apart`` names."""
        names = set(split_names(shapes, self.shapes))
        for combo in self.combos:
            if set(combo) == names:
                return combo
        hint = f"Choose from {', '.join(map(format_shapes, self.combos))}."
        raise InputError(f"apart names {shapes!r}.", hint, parameter="apart", value=shapes)

    def _validate_lineups(self) -> tuple[tuple[tuple[str, ...], ...], ...]:
        """Return ``lineups`` as nested tuples of names, if each member is a subset of a combo."""
        if any(isinstance(combo_set, str) or not combo_set for combo_set in self.lineups):
            raise InputError.from_value("lineups", self.lineups, _GROUPS_HINT)
        if self.lineups and (self.frequencies is not None or self.apart):
            hint = "Remove them, or remove frequencies and apart."
            raise InputError("lineups already define the combos of each scene.", hint, parameter="lineups")
        combo_sets = tuple(tuple(map(self._resolve_names, combo_set)) for combo_set in self.lineups)
        for names in set(chain(*combo_sets)):
            if not 0 < len(set(names)) == len(names) or not any(map(set(names).issubset, self.combos)):
                problem = f"lineups names {format_shapes(names)}."
                raise InputError(problem, "Give a combo, or a part of one.", parameter="lineups", value=names)
        return combo_sets

    def _validate_frequencies(self) -> tuple[float, ...] | None:
        """Return ``frequencies`` as one float per combo, or None if they were not given."""
        weights, combo_count = self.frequencies, len(self.combos)
        if weights is None:
            return None
        weights = [weights] * combo_count if isinstance(weights, (Real, str)) else list(weights)
        if len(weights) != combo_count or isinstance(self.frequencies, Mapping):
            raise InputError.from_value("frequencies", self.frequencies, f"List {combo_count}, one a combo.")
        pairs = zip(map(format_shapes, self.combos), weights, strict=True)
        if self.per_scene is None:
            return tuple(validate_float(f"The probability of {combo}", value, 0, 1) for combo, value in pairs)
        return tuple(validate_positive(f"The frequency of {combo}", value) for combo, value in pairs)


def _parse_combos(texts: object) -> tuple[tuple[tuple[str, ...], ...], list[notation.Layout] | None]:
    """Return the shape names of each combo, and the layouts if the combos are written as displays."""
    entries = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else []
    if not entries:
        raise InputError.from_value("combos", texts, "Give a list such as ['AB', 'CD'].")
    if len(entries) > MAX_COMBOS:
        raise InputError(f"There are {len(entries):,} combos; the limit is {MAX_COMBOS}.", parameter="combos")
    combos = notation.split_name_groups(entries)
    for index, (entry, combo) in enumerate(zip(entries, combos, strict=True)):
        if not combo or not all(name.strip() for name in combo):
            reason, hint = "is empty", "Give it a shape or remove it."
        elif len(set(combo)) < len(combo):
            reason, hint = "repeats a shape", "Name each shape once."
        elif set(combo) in map(set, combos[:index]):
            reason, hint = "is listed twice", "Raise its frequency instead."
        else:
            continue
        problem = f"Combo {index + 1} is {entry!r}, which {reason}."
        raise InputError(problem, hint, parameter="combos", value=entry)
    return tuple(combos), notation.parse_layouts(entries, combos)
