"""Validation, conversion and reading of scenes without positions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from perceptlib.chunks.designs.notation import SHAPE_NAMES
from perceptlib.chunks.designs.reading import read_scenes
from perceptlib.chunks.designs.scenes import as_scene, as_scenes
from perceptlib.errors import InputError

ROWS = [[1, 1, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0]]
WORDS = ("star", "moon", "sun")


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        np.array(ROWS, bool),
        np.array(ROWS, float),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, columns=list("ABC")).astype({"A": bool, "B": "Int64"}),
        ["AB", "C", "CBA", ""],
        [["A", "B"], "C", {"A", "B", "C"}, []],
    ],
)
def test_all_input_forms_give_the_same_scenes(data):
    scenes = as_scenes(data)
    assert scenes.tolist() == ROWS
    assert scenes.shapes == ("A", "B", "C")


def test_shape_names_may_be_words():
    assert as_scenes(["star moon", "sun", "star, moon, sun", ""]).tolist() == ROWS
    frame = pd.DataFrame(ROWS, columns=WORDS).assign(subject="p1")
    assert as_scenes(frame, "sun star").to_frame().equals(frame[["sun", "star"]])


@pytest.mark.parametrize(
    ("scenes", "shapes"),
    [
        (["star", "moon"], ("star", "moon")),
        (["Star", "Sun"], ("Star", "Sun")),
        (["STAR", "MOON"], ("STAR", "MOON")),
        (["ant", "fox"], ("ant", "fox")),
        (["shape1", "shape12"], ("shape1", "shape12")),
        (["shape_1", "shape_2"], ("shape_1", "shape_2")),
        (["1,12", "12", "2"], ("1", "2", "12")),
        (["1 2", "12", "21"], ("1", "2", "12", "21")),
        (["img/a.png img/b.png", "img/a.png"], ("img/a.png", "img/b.png")),
        (["big dog, cat", "cat"], ("big dog", "cat")),
        (["ab", "cd"], tuple("abcd")),
        (["XA", "A2Q"], ("A", "Q", "X", "A2")),
        (["AB/.C", "A"], tuple("ABC")),
    ],
)
def test_words_and_numbers_are_never_split(scenes, shapes):
    parsed_scenes = as_scenes(scenes)
    assert parsed_scenes.shapes == shapes
    assert parsed_scenes.any(axis=0).all()


def test_unknown_number_is_not_split_into_known_ones():
    assert as_scene("1,12", ("1", "2", "12")).tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="'21'"):
        as_scene("21", ("1", "2", "12"))


def test_transposed_table_is_detected_by_its_names():
    frame = pd.DataFrame(ROWS, columns=WORDS)
    for scenes in (as_scenes(frame.T), as_scenes(np.transpose(ROWS), WORDS)):
        assert (scenes.tolist(), scenes.shapes) == (ROWS, WORDS)


def test_indexing_preserves_shape_names():
    scenes = as_scenes(ROWS, WORDS)
    for subset in (scenes[:2], scenes[:0], scenes[[2, 0]], scenes[scenes[:, 0] == 1], scenes.copy()):
        assert subset.shapes == WORDS
    assert scenes[:, ::-1].shapes == WORDS[::-1]
    assert as_scenes(scenes[:, [2, 0]]).shapes == ("sun", "star")
    assert as_scenes(scenes, "sun star").tolist() == scenes[:, [2, 0]].tolist()
    assert type(scenes.sum(axis=0)) is type(scenes[0]) is np.ndarray
    assert "star + moon; sun;" in repr(scenes)


@given(arrays(np.uint8, st.tuples(st.integers(0, 30), st.integers(1, 64)), elements=st.integers(0, 1)))
def test_distinct_counts_each_scene(rows):
    distinct_rows, counts = as_scenes(rows, SHAPE_NAMES[: rows.shape[1]]).distinct()
    assert sorted(np.repeat(distinct_rows, counts, axis=0).tolist()) == sorted(rows.tolist())
    assert len({row.tobytes() for row in distinct_rows}) == len(distinct_rows)


def test_single_scene_accepts_letters_names_or_a_row():
    for scene in ("AC", "C, A", ["A", "C"], [1, 0, 1], np.array([True, False, True])):
        assert as_scene(scene, SHAPE_NAMES[:3]).tolist() == [1, 0, 1]
    assert np.flatnonzero(as_scene("BA2L3", SHAPE_NAMES)).tolist() == [1, 26, 63]
    with pytest.raises(InputError, match=r"'comet'.*star, moon, sun"):
        as_scene("comet", WORDS)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[0, 2]], "Scene 1 has 2 for shape 'B'"),
        ([[0, 1], [np.nan, 1]], "Scene 2 has nan for shape 'A'"),
        (pd.DataFrame({"A": [1], "who": ["me"]}), "'me' for shape 'who'"),
        (pd.DataFrame({"A": [1, None], "B": [1, 0]}, dtype="Int64"), "Scene 2 has .* for shape 'A'"),
        (pd.DataFrame([[0, 1]], columns=["A", "A"]), "'A'"),
        ([[0, 1], [1]], "differ in size"),
        (["110", "001"], "'110'"),
        ([0, 1], r"shape \(2,\)"),
        ("scenes.csv", "read_scenes"),
        (np.zeros((70, 65)), "65 shapes.*64"),
        (np.zeros((12, 40)), "12 rows and 40 columns"),
        (np.broadcast_to(0, (1_000_001, 2)), "1,000,001 scenes"),
    ],
)
def test_invalid_scenes_are_rejected_with_the_value(data, message):
    with pytest.raises(InputError, match=message):
        as_scenes(data)


@pytest.fixture
def read_csv_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "scenes.csv").write_text(text, encoding="utf-8")
        return read_scenes(tmp_path / "scenes.csv", **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "star,moon,sun\n1,1,0\n0,0,1\n1,1,1\n0,0,0\n",
        "\ufeffMy scenes;;;\nScene no.;star;moon;sun\n1;1,0;1;0\n\n2;0;0;1\n3;1;1;1\n4;0;0;0\n",
        ",star,moon,sun,\n0,TRUE,1,no,\n1,FALSE,0,yes,\n2,TRUE,1,Yes,\n3,FALSE,0,no,\n",
        "trial,star,moon,sun\n1,x,x,\n2,,,x\n3,X,x,x\n4,,,\n",
        "Subject,star,moon,sun,Remarks\n1,1,1,0,fine\n1,0,0,1,\n1,1,1,1,\n1,0,0,0,blank\n",
        "scene,shapes\n1,star moon\n2,sun\n3,star moon sun\n4,\n",
        'shapes\nstar moon\nsun\nstar moon sun\n""\n',
        '\ufeffShapes\r\n"star, moon"\r\nsun\r\nstar,moon,sun\r\n""\r\n\r\n',
        "star,1,0,1,0\nmoon,1,0,1,0\nsun,0,1,1,0\n",
        ",0,1,2,3\nstar,1,0,1,0\nmoon,1,0,1,0\nsun,0,1,1,0\n",
        "shape,1,2,3,4\nstar,1,0,1,0\nmoon,1,0,1,0\nsun,0,1,1,0\n",
        "shape,scene 1,scene 2,scene 3,scene 4\nstar,1,0,1,0\nmoon,1,0,1,0\nsun,0,1,1,0\n",
        "trial,shape\n1,star\n1,moon\n2,sun\n3,star\n3,sun\n3,moon\n4,\n",
    ],
)
def test_all_file_layouts_give_the_same_scenes(read_csv_text, text):
    scenes = read_csv_text(text)
    assert scenes.tolist() == ROWS
    assert scenes.shapes == WORDS


def test_headerless_files_get_default_or_numeric_names(read_csv_text):
    body = "1,1,0\n0,0,1\n1,1,1\n0,0,0\n"
    assert read_csv_text(body).shapes == ("A", "B", "C")
    assert read_csv_text(body, shapes=WORDS).shapes == WORDS
    assert read_csv_text("1,2,3\n" + body).shapes == ("1", "2", "3")
    assert read_csv_text("1,2,3\n" + body).tolist() == ROWS
    assert read_csv_text("1,1,1,0\n2,0,0,1\n3,1,1,1\n4,0,0,0\n").tolist() == ROWS


def test_list_column_of_numbers_is_not_parsed_as_decimals(read_csv_text):
    for text in (
        "shapes\n1,12\n2\n12\n",
        'scene,shapes\n1,"1,12"\n2,2\n3,12\n',
        "n;shapes\n1;1,12\n2;2\n3;12\n",
    ):
        assert read_csv_text(text).to_frame().to_dict("list") == {
            "1": [1, 0, 0],
            "2": [0, 1, 0],
            "12": [1, 0, 1],
        }


def test_shapes_option_selects_columns(read_csv_text):
    assert read_csv_text("who,A,B,C\np1,1,0,1\np1,0,1,1\n", shapes="BA").tolist() == [[0, 1], [1, 0]]
    with pytest.raises(InputError, match="no column 'Z'"):
        read_csv_text("A,B\n1,0\n", shapes="AZ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,B\n1,0\n0,2\n", "row 3.*'B'.*'2'"),
        ("A,B\n1,0\n,1\n", "row 3.*'A'"),
        ("A,B\n1,\n,\n,1\n", "row 4.*'A'"),
        ("subject,A,B\np1,1,0\np2,0,1\n", "'subject'.*'p2'"),
        ("0,1,0,1,0,1,0,1,0,1,0,1,0,1\n" * 3, "3 rows and 14 columns"),
        ("scene;shapes\n1;1.12\n2;3\n", "row 2.*'1.12'"),
    ],
)
def test_ambiguous_files_are_rejected_with_the_row(read_csv_text, text, message):
    with pytest.raises(InputError, match=message):
        read_csv_text(text)
