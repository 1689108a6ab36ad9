"""Designs: their scenes, placement, tests and saved format."""

import json
import pickle
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlib.chunks.designs.choice_tests import ChoiceTest
from perceptlib.chunks.designs.design import Design
from perceptlib.chunks.designs.experiments import bars, experiment, pilot, places_alone
from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.chunks.designs.scenes import EMPTY
from perceptlib.errors import InputError

PAIRS = ["AB", "CD", "EF", "GH"]
BUILT_IN_DESIGNS = [*map(experiment, (1, 2, 3, 4, 5)), places_alone(), pilot(1), pilot(2), bars(4)]


def get_column(scenes, name):
    return scenes[:, scenes.shapes.index(name)]


@st.composite
def draw_design(draw):
    sizes = draw(st.lists(st.integers(1, 4), min_size=2, max_size=5))
    names = iter(SHAPE_NAMES)
    return Design(
        [[next(names) for _ in range(size)] for size in sizes],
        per_scene=draw(st.none() | st.integers(1, len(sizes))),
        frequencies=draw(st.lists(st.floats(0.2, 1), min_size=len(sizes), max_size=len(sizes))),
        noise=draw(st.sampled_from([0, 0.05])),
    )


@pytest.mark.parametrize(
    ("number", "length", "distinct_count"), [(1, 144, 8), (2, 424, 6), (3, 224, 6), (4, 120, 4)]
)
def test_experiments_show_six_of_twelve_shapes_in_balanced_scenes(number, length, distinct_count):
    scenes = experiment(number).scenes(rng=0)
    assert scenes.shape == (length, 12)
    assert (scenes.sum(axis=1) == 6).all()
    counts = scenes.distinct()[1]
    assert len(counts) == distinct_count
    assert np.ptp(counts) <= 1
    assert "reconstruction" in experiment(number).name


def test_experiment_2_balances_the_rare_pair_against_the_mixture():
    scenes = experiment(2).scenes(600, rng=0)
    cooccurrence = scenes.T @ scenes
    index_a, index_c, index_d, index_e = (scenes.shapes.index(name) for name in "ACDE")
    assert (
        cooccurrence[index_c, index_d]
        == cooccurrence[index_a, index_e]
        == cooccurrence[index_c, index_c]
        == 200
    )
    assert cooccurrence[index_a, index_a] == 400


def test_experiment_1_has_144_distinct_grids():
    assert len(np.unique(experiment(1).grids(rng=0), axis=0)) == 144
    assert len(np.unique(experiment(1).grids(1000, rng=1), axis=0)) == 144


def test_every_prefix_of_balanced_scenes_is_balanced():
    scenes = Design(PAIRS).scenes(60, rng=3)
    assert all(np.ptp(scenes[:n].distinct()[1]) <= 1 for n in range(1, 61))
    assert np.ptp(Design(PAIRS).scenes(600, rng=3, balanced=False).distinct()[1]) > 1


def test_seed_determines_the_scenes():
    design = Design(PAIRS, noise=0.1)
    assert np.array_equal(design.scenes(rng=1), design.scenes(rng=1))
    assert not np.array_equal(design.scenes(rng=1), design.scenes(rng=2))


def test_doubled_frequency_doubles_the_rate():
    design = Design(PAIRS, frequencies=[2, 1, 1, 1])
    assert design.rates == pytest.approx([0.8, 0.4, 0.4, 0.4], abs=1e-6)
    assert design.scenes(1000, rng=0).sum(axis=0)[::2] == pytest.approx([800, 400, 400, 400], abs=3)
    grouped_design = replace(experiment(1), frequencies=[3, 1, 1, 1, 1, 1])
    assert grouped_design.rates == pytest.approx([0.75, 0.25, 0.5, 0.5, 0.5, 0.5], abs=1e-6)


def test_rate_saturates_at_one():
    assert Design(PAIRS, frequencies=[50, 1, 1, 1]).rates == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3], abs=1e-6)


def test_independent_combos_and_noise_match_their_probabilities():
    scenes = Design(["AB", "C"], None, frequencies=[0.2, 0.7], noise=0.1).scenes(40_000, rng=0)
    assert scenes.mean(axis=0) == pytest.approx([0.26, 0.26, 0.66], abs=0.01)
    assert (get_column(scenes, "A") & get_column(scenes, "C")).mean() == pytest.approx(0.26 * 0.66, abs=0.01)
    assert (get_column(scenes, "A") != get_column(scenes, "B")).mean() == pytest.approx(0.18, abs=0.01)


def test_overlapping_combos_show_a_shared_shape_once():
    design = Design(["AB", "BC"], layouts=[[(0, 0), (0, 1)], [(0, 0), (1, 0)]], grid=(2, 2))
    assert design.scenes(1).tolist() == [[1, 1, 1]]
    assert design.grids(1).tolist() == [[[0, 1], [EMPTY, 2]]]


def test_bars_are_whole_rows_and_columns():
    occupied_mask = bars(5).grids(rng=0) != EMPTY
    assert np.array_equal(
        occupied_mask, occupied_mask.all(axis=1)[:, None, :] | occupied_mask.all(axis=2)[:, :, None]
    )
    assert np.array_equal(occupied_mask.reshape(500, 25), bars(5).scenes(rng=0))
    assert occupied_mask.mean() == pytest.approx(1 - (7 / 8) ** 2, abs=0.02)


def test_shape_names_may_be_words():
    design = Design(["star moon", "sun", ["big dog", "cat"]])
    assert design.shapes == ("star", "moon", "sun", "big dog", "cat")
    assert design.test("sun", "big dog, star").foil == ("big dog", "star")
    assert pickle.loads(pickle.dumps(design.scenes(3))).shapes == design.shapes


@given(draw_design(), st.integers(0, 99))
def test_grids_match_scenes_and_preserve_layouts(design, seed):
    scenes, grids = design.scenes(12, rng=seed), design.grids(12, rng=seed)
    for scene, grid in zip(scenes, grids, strict=True):
        assert sorted(grid[grid != EMPTY]) == list(np.flatnonzero(scene))
        for combo, layout in zip(design.combos, design.geometry.layouts, strict=True):
            if not design.noise and scene[design.shapes.index(combo[0])]:
                cells = np.concatenate([np.argwhere(grid == design.shapes.index(name)) for name in combo])
                assert np.array_equal(cells - cells.min(axis=0), layout)


@pytest.mark.parametrize("number", [3, 4])
def test_placed_combos_form_one_connected_component(number):
    from scipy.ndimage import label

    assert {label(grid != EMPTY, np.ones((3, 3)))[1] for grid in experiment(number).grids(rng=0)} == {1}


def test_search_fills_a_grid_with_no_free_cell():
    pair_design = Design([SHAPE_NAMES[i : i + 2] for i in range(0, 16, 2)], 8, grid=(4, 4))
    assert (pair_design.grids(3, rng=0) != EMPTY).all()


@pytest.mark.parametrize(
    "design",
    [
        replace(experiment(3), grid=(3, 3)),  # the diagonals cross
        replace(experiment(4), grid=(2, 8)),  # one combo is too tall
        Design(["ABCD", "EFGH"], grid=(3, 3)),  # cells enough, but not for two squares
        Design([SHAPE_NAMES[i : i + 4] for i in range(0, 64, 4)], 16, grid=(7, 10)),
    ],
)
def test_infeasible_placement_is_rejected(design):
    with pytest.raises(InputError) as error:
        design.grids(6, rng=0)
    assert (error.value.parameter, error.value.value) == ("grid", design.grid)


@pytest.mark.parametrize(
    "combos",
    [PAIRS, PAIRS[:3], ["ABC", "DEF", "GHI", "JKL"], ["ABCD", "EFGH", "IJ", "KL"], experiment(1).combos],
)
def test_generated_foils_avoid_their_targets_and_use_shapes_equally(combos):
    design = Design(combos)
    assert not any(set(test.foil) & set(test.target) for test in design.tests)
    assert sorted(name for test in design.tests[: len(combos)] for name in test.foil) == list(design.shapes)
    assert np.ptp(list(Counter(name for test in design.tests for name in test.foil).values())) <= 1


def test_foil_uses_target_shapes_only_if_no_others_exist():
    assert [test.label for test in Design(["AB", "CD"]).tests] == ["AB v. AC", "CD v. BD"]


@pytest.mark.parametrize(
    ("design", "displays"),
    [
        (experiment(3), ["A../.B./..C", "A../.D./..G", "A./.B", "A./.D"]),
        (experiment(4), [".CD/AB.", ".EF/AB.", "I./.J", "A./.E", "AB", "AE"]),
        (experiment(5), ["A./CD", "K./JL", "E./GH", "I./JL", "A./CD", "E./GH"]),
        (places_alone(), ["AB", "AC", "AB", "BA"]),
    ],
)
def test_built_in_tests_have_the_expected_displays(design, displays):
    assert [display for test in design.tests for display in test.displays][:6] == displays


def test_custom_test_uses_explicit_positions_or_the_combo_layout():
    design = Design(["A/B", "CD"])
    assert design.test("AB", "AC").displays == ("A/B", "A/C")
    assert design.test("AB", "BA").label == "A/B v. B/A"
    assert design.test("AB", "A./.B").displays == ("AB", "A./.B")
    assert Design(["ab", "cd"], chosen_tests=[ChoiceTest("pair", "ab", "ad")]).tests[0].foil == ("a", "d")


def test_experiment_2_displays_are_equally_frequent():
    design = experiment(2)
    grids = design.grids(rng=0)
    for display in design.tests[0].displays:
        left_shape, right_shape = map(design.shapes.index, display)
        assert ((grids[:, :, :-1] == left_shape) & (grids[:, :, 1:] == right_shape)).sum() == pytest.approx(
            424 / 3, abs=1.5
        )


def test_experiment_5_balances_shapes_and_pairs_but_not_triplets():
    design = experiment(5)
    grids = design.grids(rng=0)
    scenes = grids.scenes()
    assert np.array_equal(scenes, design.scenes(rng=0))
    for combo_columns in (scenes[:, :4], scenes[:, 4:8]):
        assert np.array_equal(combo_columns.T @ combo_columns, 64 + 32 * np.eye(4))
    assert set(scenes[:, :4].sum(axis=1)) == {0, 3}
    assert set(scenes[:, 4:8].sum(axis=1)) == {1, 4}
    assert design.rates == pytest.approx([2 / 3, 1, 1 / 2, 1 / 2])
    offsets = np.diff(grids.get_positions()[:, [0, 3]], axis=1)
    assert np.unique(offsets[~np.isnan(offsets)]).tolist() == [1]


def test_embedded_pairs_are_adjacent():
    embedded_pairs = [
        test.target for test in replace(experiment(3), chosen_tests=None).tests if "embedded" in test.kind
    ]
    assert ("B", "C") in embedded_pairs
    assert ("A", "C") not in embedded_pairs  # the ends of the diagonal are not neighbours


@given(draw_design())
def test_mixture_matches_target_size_and_is_not_a_subset_of_a_combo(design):
    assert {test.target for test in design.tests} >= {combo for combo in design.combos if len(combo) > 1}
    for test in design.tests:
        assert len(set(test.foil)) == len(test.target)
        assert any(set(test.target) <= set(combo) for combo in design.combos)
        assert not any(set(test.foil) <= set(combo) for combo in design.combos)


def test_mixture_takes_the_layout_of_its_target():
    design = experiment(4)
    target, foil = design.test_grids(design.tests[0])
    assert np.array_equal(target != EMPTY, foil != EMPTY)
    assert target[1:3, 1:4].tolist() == [[EMPTY, 2, 3], [0, 1, EMPTY]]
    assert sorted(foil[foil != EMPTY]) == [0, 1, 4, 5]


@given(draw_design() | st.sampled_from(BUILT_IN_DESIGNS))
def test_design_round_trips_through_json(design):
    assert Design.from_json(design.to_json()) == design


def test_version_1_file_opens_and_saves(tmp_path):
    design = Design.load(Path(__file__).parents[1] / "saved" / "design_v1.json")
    tests = experiment(4).chosen_tests[:3]
    assert design == replace(
        experiment(4), frequencies=[2, 1, 1, 1], noise=0.01, chosen_tests=tests, name="Saved"
    )
    design.save(tmp_path / "again.json")
    assert Design.load(tmp_path / "again.json") == design


def test_version_2_file_opens_and_saves_identically():
    path = Path(__file__).parents[1] / "saved" / "design_v2.json"
    design = Design.load(path)
    assert design == Design(
        ["AB/.C", "D/E", "FG", "H./.I"],
        lineups=[("ABC", "DE"), ("AB", "FG"), ("DE", "FG", "HI"), ("ABC", "DE")],
        joins=["GD"],
        noise=0.01,
        length=40,
        grid=(6, 6),
        chosen_tests=[ChoiceTest("pair", "DE", "DF"), ChoiceTest("swapped", "F/G", "G/F")],
        name="Saved",
    )
    assert design.to_json() == path.read_text()


def test_failed_save_preserves_the_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    pilot(1).save(tmp_path / "design.json")
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        pilot(2).save(tmp_path / "design.json")
    assert [Design.load(file) for file in tmp_path.iterdir()] == [pilot(1)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": "other"}, "perceptlib.chunks.Design"),
        ({"version": 3}, "version 3"),
        ({"colour": "red"}, "colour"),
        ({"layouts": 3}, "damaged"),
        ({"noise": "lots"}, "noise is 'lots'"),
    ],
)
def test_invalid_json_is_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        Design.from_json(json.dumps(json.loads(pilot(1).to_json()) | overrides))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"combos": ["AB", ""]}, "Combo 2 is ''"),
        ({"combos": "AB"}, "combos is 'AB'"),
        ({"combos": []}, r"combos is \[\]"),
        ({"combos": ["AA", "B"]}, "Combo 1 is 'AA'"),
        ({"combos": ["AB", "BA"]}, "Combo 2 is 'BA'"),
        ({"combos": [[f"s{i}" for i in range(65)], "A"]}, "66 shapes"),
        ({"per_scene": 5}, "per_scene is 5.*1 to 4"),
        ({"frequencies": [1, 2]}, r"frequencies is \[1, 2\].* 4"),
        ({"frequencies": [1, -2, 1, 1]}, "frequency of CD is -2"),
        ({"frequencies": 1.5, "per_scene": None}, "probability of AB is 1.5"),
        ({"noise": float("nan")}, "noise is nan"),
        ({"length": 2_000_000}, "length is 2000000"),
        ({"apart": [("AB", "XY")]}, "apart names 'XY'"),
        ({"apart": list(combinations(PAIRS, 2))}, "No scene can hold 2"),
        ({"apart": ["AB", "CD"]}, r"apart is \['AB', 'CD'\]"),
        ({"chosen_tests": [("AB", "AC")]}, "chosen_tests is"),
        ({"layouts": [(0, 1)] * 4}, r"layout of AB is \(0, 1\)"),
        ({"lineups": [("AB", "AC")]}, "lineups names AC"),
        ({"lineups": ["AB", "CD"]}, r"lineups is \['AB', 'CD'\]"),
        ({"lineups": [("A", "CD")], "frequencies": 2}, "lineups.*frequencies"),
        ({"joins": ["AZ"]}, "'Z'"),
        ({"chosen_tests": [ChoiceTest("pair", "AB", "AZ")]}, "'Z'"),
        ({"grid": (0, 3)}, "side of the grid is 0"),
        ({"layouts": [[(0, 0), (0, 0)]] * 4}, "layout of AB"),
        ({"combos": SHAPE_NAMES, "per_scene": 32}, "over 1,000,000"),
    ],
)
def test_invalid_arguments_are_rejected_with_the_value(arguments, message):
    with pytest.raises(InputError, match=message):
        Design(**{"combos": PAIRS} | arguments)
