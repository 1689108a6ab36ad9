"""Two-alternative tests, which ask which of two displays is more familiar."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from perceptlib.chunks.designs import notation
from perceptlib.chunks.designs.placement import Geometry, Indices, validate_layouts

_SIZE_NAMES = {2: "pair", 3: "triplet", 4: "quadruple"}


@dataclass(frozen=True)
class ChoiceTest:
    """A two-alternative test in which choosing ``target`` over ``foil`` is correct.

    Parameters
    ----------
    kind : str
        The category of the test, such as "pair" or "embedded pair".
    target : str or sequence of str
        The shapes of the correct alternative, as "AB", a list of names or a display such as "A./.B". It is
        stored as a tuple of names.
    foil : str or sequence of str
        The shapes of the other alternative, in the same forms.
    layouts : pair of sequences of (row, column), optional
        The position of each shape of the target and of the foil. If either is written as a display, the
        positions of both are taken from the text. Otherwise a :class:`Design` supplies them.

    Examples
    --------
    >>> ChoiceTest("pair", "A/B", "A/C").label
    'AB v. AC'
    """

    kind: str
    target: Sequence[str]
    foil: Sequence[str]
    layouts: Sequence[notation.Layout] | None = None

    def __post_init__(self) -> None:
        texts = [self.target, self.foil]
        names = notation.split_name_groups(texts)
        layouts = notation.parse_layouts(texts, names) if self.layouts is None else self.layouts
        vars(self).update(kind=str(self.kind), target=names[0], foil=names[1])  # the dataclass is frozen
        vars(self).update(layouts=validate_layouts(layouts, names))

    @property
    def displays(self) -> tuple[str, str]:
        """The target and the foil as text for any learner's ``log_odds``; in one row if not laid out."""
        name_lists = self.target, self.foil
        layouts = self.layouts or [tuple((0, column) for column in range(len(names))) for names in name_lists]
        target, foil = map(notation.format_display, name_lists, layouts)
        return target, foil

    @property
    def side_labels(self) -> tuple[str, str]:
        """The shapes of the target and of the foil, or their displays if only the positions differ."""
        if set(self.target) == set(self.foil):
            return self.displays
        return notation.format_shapes(self.target), notation.format_shapes(self.foil)

    @property
    def label(self) -> str:
        """The two ``side_labels`` as one text, such as "AB v. AC"."""
        return " v. ".join(self.side_labels)

    def __repr__(self) -> str:
        return f"ChoiceTest({self.kind}: {self.label})"


def generate_tests(geometry: Geometry) -> tuple[ChoiceTest, ...]:
    """Test each combo, then each pair of neighbours embedded in a larger combo, against a mixture.

    A *mixture* is a set of shapes that no one combo contains. A target that has none, such as a single
    shape, is omitted.
    """
    combos = geometry.combos
    targets = [
        (_SIZE_NAMES.get(len(names), f"combo of {len(names)}"), names, index)
        for index, names in enumerate(combos)
    ]
    target_sets = [set(combo) for combo in combos]
    for combo_index, (combo, layout) in enumerate(zip(combos, geometry.layouts, strict=True)):
        for (shape_a, position_a), (shape_b, position_b) in combinations(zip(combo, layout, strict=True), 2):
            if abs(position_a - position_b).max() == 1 and {shape_a, shape_b} not in target_sets:
                target_sets.append({shape_a, shape_b})
                targets.append(("embedded pair", (shape_a, shape_b), combo_index))
    membership = np.array([np.isin(geometry.shapes, combo) for combo in combos])
    foils: list[list[int]] = [[] for _ in targets]
    use_counts, order = np.zeros(len(geometry.shapes), int), list(range(len(targets)))
    # Each group has a second pass, which rebalances the early foils given the later ones.
    for index in 2 * order[: len(combos)] + 2 * order[len(combos) :]:
        _, target, combo_index = targets[index]
        use_counts[foils[index]] -= 1
        foils[index] = _select_foil(membership, geometry.get_indices(target), combo_index, use_counts)
        use_counts[foils[index]] += 1
    return tuple(
        ChoiceTest(kind, target, [geometry.shapes[index] for index in sorted(foil)])
        for (kind, target, _), foil in zip(targets, foils, strict=True)
        if foil
    )


def _select_foil(membership: np.ndarray, target: Indices, combo_index: int, use_counts: Indices) -> list[int]:
    """Greedily select a mixture with as many shapes as ``target``; return [] if there is none.

    ``membership`` has shape (combo_count, shape_count). In order of priority, the next shape should not
    complete a combo, nor belong to the target, nor share a combo with the shapes already selected. Then the
    least used shapes come first, so that the test itself teaches nothing, and then the combos that follow
    the target's.
    """
    sizes, target_mask = membership.sum(axis=1), np.isin(np.arange(len(use_counts)), target)
    combo_ranks = np.roll(membership, -combo_index - 1, axis=0).argmax(axis=0)
    foil: list[int] = []
    for _ in target:
        overlap_counts = membership[:, foil].sum(axis=1)
        max_overlaps = (membership * overlap_counts[:, None]).max(axis=0)
        completion_mask = membership[(overlap_counts == sizes - 1) & (sizes > 1)].any(axis=0)
        excluded_mask = max_overlaps == len(target) - 1
        excluded_mask[foil] = True
        sort_keys = combo_ranks, use_counts, max_overlaps, target_mask, completion_mask, excluded_mask
        best_index = int(np.lexsort(sort_keys)[0])
        if excluded_mask[best_index]:
            return []
        foil.append(best_index)
    return foil
