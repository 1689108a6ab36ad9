"""Validation and conversion of scenes with positions."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlib.chunks import as_grids, as_scenes, experiment
from perceptlib.chunks.designs.scenes import as_display, format_grid, has_positions
from perceptlib.errors import InputError

GRIDS = [[[0, 1], [-1, 2]], [[-1, -1], [2, -1]], [[1, -1], [-1, -1]]]


@pytest.mark.parametrize(
    "data",
    [
        GRIDS,
        np.where(np.array(GRIDS) < 0, np.nan, GRIDS),
        np.array(GRIDS, float) + 1,
        ["AB/.C", "../C", "B"],
        ["A B / . C", "./C", "B."],
    ],
)
def test_all_input_forms_give_the_same_grids(data):
    assert has_positions(data)
    grids = as_grids(data)
    assert (grids.tolist(), grids.shapes) == (GRIDS, ("A", "B", "C"))


def test_matlab_convention_gives_the_same_grids():
    grids = experiment(4).grids(12, rng=0)
    assert np.array_equal(as_grids(np.moveaxis(grids + 1, 0, -1)), grids)


@pytest.mark.parametrize("data", [[[1, 0]], ["AB", "C"], ["a.png b.png"], [["A"], ["B", "C"]], np.eye(3), []])
def test_scenes_without_positions_are_detected(data):
    assert not has_positions(data)


def test_grids_keep_names_and_convert_to_scenes_and_positions():
    grids = as_grids(GRIDS, "star moon sun")
    assert pickle.loads(pickle.dumps(grids[1:])).shapes == as_scenes(grids).shapes == ("star", "moon", "sun")
    assert as_scenes(grids).tolist() == [[1, 1, 1], [0, 0, 1], [0, 1, 0]]
    assert grids.get_positions()[0].tolist() == [[0, 0], [0, 1], [1, 1]]
    assert np.isnan(grids.get_positions()[1, :2]).all()
    assert repr(as_grids(grids, "sun moon star")) == repr(grids)
    assert "star moon/. sun; sun; moon" in repr(grids)
    assert grids[:0].scenes().shape == (0, 3)


@given(
    st.sampled_from([("A", "B", "A2"), ("1", "12", "2"), ("big dog", "dog", "big"), ("a/b.png", "c", "x.1")]),
    st.permutations([0, 1, 2, -1, -1, -1]).filter(lambda cells: cells[0] >= 0 and cells[-1] >= 0),
)
def test_display_text_round_trips(shapes, cells):
    grid = np.array(cells, np.int8).reshape(2, 3)
    assert np.array_equal(as_display(format_grid(grid, shapes), shapes), grid)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.eye(3), r"\(3, 3\)"),
        ([[[0, 1]], [[0]]], "differ in size"),
        ([[[0, 0.5]]], "0.5"),
        ([[[0, 200]]], "200"),
        ([[[0, 1], [-1, -1]], [[1, 1], [1, -1]]], "Scene 2 "),
        (np.full((20, 17, 17), -1), "17×17.*16×16"),
        (["A/A"], "'A/A'"),
    ],
)
def test_invalid_grids_are_rejected_with_the_value(data, message):
    with pytest.raises(InputError, match=message):
        as_grids(data)
