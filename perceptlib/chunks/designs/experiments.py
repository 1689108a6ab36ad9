"""The designs of Orbán, Fiser, Aslin & Lengyel (NIPS 2005; PNAS 2008), and Földiák's bars.

The original scene lists are not public, so these are reconstructions from the papers' descriptions.
"""

from itertools import combinations, product

from perceptlib._validation import validate_int
from perceptlib.chunks.designs.choice_tests import ChoiceTest
from perceptlib.chunks.designs.design import Design
from perceptlib.chunks.designs.notation import SHAPE_NAMES

_HORIZONTAL, _VERTICAL = ((0, 0), (0, 1)), ((0, 0), (1, 0))
_DIAGONALS = ((0, 0), (1, 1)), ((1, 0), (0, 1))
_SQUARE = ((0, 0), (0, 1), (1, 0), (1, 1))


def experiment(number: int) -> Design:
    """Reconstruct an experiment of Orbán et al. (2005, 2008) from the papers' descriptions.

    Parameters
    ----------
    number : int
        1 (pairs), 2 (rare pairs), 3 (triplets), 4 (quadruples) or 5 (balanced correlations).

    Returns
    -------
    Design
        The design, with the experiment's length and tests.
    """
    name = f"Experiment {validate_int('The experiment', number, 1, 5)} (reconstruction)"
    if number in (1, 2):
        orientation_groups = [("AB", "CD"), ("EF", "GH"), ("IJ", "KL")]
        # In experiment 2, keeping CD apart from GH makes both rare, so that A co-occurs with E as often as
        # C does with D. The join extends this to positions: the display EA is as frequent as CD.
        return Design(
            ["AB", "CD", "EF", "GH", "IJ", "KL"],
            per_scene=3,
            apart=orientation_groups if number == 1 else [*orientation_groups, ("CD", "GH")],
            length=144 if number == 1 else 2 * 212,
            layouts=[_HORIZONTAL, _HORIZONTAL, *_DIAGONALS, _VERTICAL, _VERTICAL],
            grid=(3, 3),
            joins=() if number == 1 else ["EA"],
            chosen_tests=[ChoiceTest("pair", "AB", "AE")]
            if number == 1
            else [ChoiceTest("rare pair", "CD", "EA"), ChoiceTest("single", "A", "C")],
            name=name,
        )
    if number == 3:
        return Design(
            ["ABC", "DEF", "GHI", "JKL"],
            per_scene=2,
            length=2 * 112,
            layouts=[
                ((0, 0), (1, 1), (2, 2)),
                ((2, 0), (1, 1), (0, 2)),
                ((0, 0), (1, 1), (0, 2)),
                ((1, 0), (0, 1), (1, 2)),
            ],
            grid=(5, 5),
            chosen_tests=[ChoiceTest("triplet", "ABC", "ADG"), ChoiceTest("embedded pair", "AB", "AD")],
            name=name,
        )
    if number == 5:
        # Each shape of both squares is in half of the scenes, and each two of a square in a third.
        pairs = ("IJ", "KL")
        return Design(
            ["ABCD", "EFGH", *pairs],
            lineups=[*product(combinations("ABCD", 3), "EFGH", pairs), *8 * [*product(["EFGH"], pairs)]],
            length=192,
            layouts=[_SQUARE, _SQUARE, *_DIAGONALS],
            grid=(5, 5),
            chosen_tests=[
                ChoiceTest("true triplet", "ACD", "KJL"),
                ChoiceTest("false triplet", "EGH", "IJL"),
                ChoiceTest("true against false triplet", "ACD", "EGH"),
            ],
            name=name,
        )
    return Design(
        ["ABCD", "EFGH", "IJ", "KL"],
        per_scene=2,
        apart=[("ABCD", "EFGH"), ("IJ", "KL")],
        length=120,
        layouts=[((1, 0), (1, 1), (0, 1), (0, 2)), ((0, 0), (1, 0), (1, 1), (2, 1)), *_DIAGONALS],
        grid=(5, 5),
        chosen_tests=[
            ChoiceTest("quadruple", "ABCD", "ABEF"),
            ChoiceTest("pair", "IJ", "AE"),
            ChoiceTest("embedded pair", "AB", "AE"),
        ],
        name=name,
    )


def places_alone() -> Design:
    """Create a design in which only positions reveal the combos, because all are in every scene.

    Returns
    -------
    Design
        Three pairs in 60 scenes on a 5×5 grid. The tests are AB against AC, and AB against BA.
    """
    tests = [ChoiceTest("pair", "AB", "AC"), ChoiceTest("swapped", "AB", "BA")]
    return Design(["AB", "C/D", "E./.F"], 3, length=60, grid=(5, 5), chosen_tests=tests, name="Places alone")


def pilot(number: int) -> Design:
    """Reconstruct a pilot simulation of Figure 2 of Orbán et al. (2005).

    Parameters
    ----------
    number : int
        1 (combos of five, two and one shapes) or 2 (four pairs).

    Returns
    -------
    Design
        Two combos in each of 30 scenes, on a 4×4 grid.
    """
    name = f"Pilot {validate_int('The pilot', number, 1, 2)} (reconstruction)"
    combos = ["ABCDE", "FG", "H"] if number == 1 else ["AB", "CD", "EF", "GH"]
    return Design(combos, per_scene=2, length=30, grid=(4, 4), name=name)


def bars(side: int = 4, probability: float = 1 / 8) -> Design:
    """Create the bars problem of Földiák (1990): each row and column of a square appears independently.

    Parameters
    ----------
    side : int
        The number of rows and of columns, from 2 to 8. Each cell is one shape.
    probability : float
        The probability that each bar appears in a scene.

    Returns
    -------
    Design
        ``2 * side`` overlapping, pinned combos in 500 scenes.
    """
    side = validate_int("side", side, 2, 8)
    bar_layouts = [[(row, column) for column in range(side)] for row in range(side)]
    bar_layouts += [[(row, column) for row in range(side)] for column in range(side)]
    return Design(
        [[SHAPE_NAMES[row * side + column] for row, column in layout] for layout in bar_layouts],
        per_scene=None,
        frequencies=probability,
        length=500,
        layouts=bar_layouts,
        grid=(side, side),
        pinned=True,
        name=f"Földiák's bars, {side}×{side}",
    )
