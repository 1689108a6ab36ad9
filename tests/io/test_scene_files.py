"""Reading of scene files that give positions."""

import numpy as np
import pytest
from scipy.io import savemat

from perceptlib.chunks import as_grids, experiment, read_scenes
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.io.tables import SheetChoiceError

GRIDS = experiment(4).grids(30, rng=0)
LONG_TABLE = GRIDS.to_frame()


def read_as_csv(frame, **options):
    return read_scenes(Upload("lab.csv", frame.to_csv(index=False, **options).encode()))


def get_cell_names(grids):
    return np.array([*grids.shapes, ""])[grids].tolist()


@pytest.mark.parametrize(
    "frame",
    [
        LONG_TABLE,
        LONG_TABLE.assign(row=LONG_TABLE.row - 1, column=LONG_TABLE.column - 1, subject="p1", rt=0.4),
        LONG_TABLE.set_axis(["Trial No", "ShapeID", "Row", "Col"], axis=1),
        LONG_TABLE.assign(shape="stimuli/" + LONG_TABLE["shape"] + ".png"),
        LONG_TABLE.assign(block=(LONG_TABLE.scene - 1) // 10, scene=(LONG_TABLE.scene - 1) % 10),
        LONG_TABLE[["scene", "shape"]].assign(x=LONG_TABLE.column * 120 + 40, y=LONG_TABLE.row * 120),
        LONG_TABLE[["scene", "shape"]].assign(
            pos_x=((LONG_TABLE.column - 3) / 3).round(2), pos_y=((3 - LONG_TABLE.row) / 3).round(2)
        ),
        LONG_TABLE.assign(x=LONG_TABLE.column * 7.5 + LONG_TABLE.scene / 100, y=0),
    ],
)
def test_long_table_variants_give_the_same_grids(frame):
    assert (
        get_cell_names(read_as_csv(frame))
        == get_cell_names(read_as_csv(frame, sep=";", decimal=","))
        == get_cell_names(GRIDS)
    )


def test_long_table_allows_any_row_order_and_empty_scenes():
    assert sorted(get_cell_names(read_as_csv(LONG_TABLE.sort_values("shape")))) == sorted(
        get_cell_names(GRIDS)
    )
    sparse_grids = as_grids(["AB/.C", "", "C"])
    assert get_cell_names(read_scenes(sparse_grids.to_frame())) == get_cell_names(sparse_grids)


def test_column_of_displays_gives_grids():
    grids = read_scenes(Upload("lab.csv", b"shapes\nstar moon/. sun\nsun\n"))
    assert get_cell_names(grids) == [[["star", "moon"], ["", "sun"]], [["sun", ""], ["", ""]]]


@pytest.mark.parametrize(
    ("frame", "parameter", "pattern"),
    [
        (LONG_TABLE.assign(scene=LONG_TABLE.scene % 2), "shape", r"row \d+"),
        (LONG_TABLE.assign(row=1, column=1), "shape", "row 3 "),
        (LONG_TABLE.drop(columns="column"), "column", "lab.csv"),
        (LONG_TABLE[["scene", "shape"]].assign(position=3), "row", "lab.csv"),
        (LONG_TABLE.assign(row=LONG_TABLE.row.where(LONG_TABLE.index != 4)), "row", "row 6"),
        (LONG_TABLE.assign(row=LONG_TABLE.row * 20), "row", "16"),
        (LONG_TABLE.drop(columns="scene"), "scene", "lab.csv"),
        (
            LONG_TABLE.assign(scene=LONG_TABLE.scene.astype(str).where(LONG_TABLE.index != 4, "#REF!")),
            "scene",
            "row 6.*'#REF!'",
        ),
        (LONG_TABLE.replace({"A": "star", "B": "Star"}), "shapes", "'[sS]tar'.*'[sS]tar'"),
        (LONG_TABLE.assign(subject=LONG_TABLE.scene > 9), "subject", "'True'"),
    ],
)
def test_invalid_long_table_is_rejected_with_its_column(frame, parameter, pattern):
    with pytest.raises(InputError, match=pattern) as error:
        read_as_csv(frame)
    assert error.value.parameter == parameter


def make_cell_array(grids):
    cells = np.empty(len(grids), object)
    cells[:] = list(grids)
    return cells


@pytest.mark.parametrize(
    "variables",
    [
        {"scenes": np.moveaxis(GRIDS + 1.0, 0, -1), "size": np.eye(2)},
        {"scenes": np.where(GRIDS < 0, np.nan, GRIDS + 1)},
        {"study": {"scenes": (GRIDS + 1).astype(np.uint8)}},
        {"scenes": make_cell_array(GRIDS + 1.0)},
    ],
)
def test_matlab_array_variants_give_the_same_grids(variables, tmp_path):
    savemat(tmp_path / "lab.mat", variables)
    grids = read_scenes(tmp_path / "lab.mat")
    assert grids.shapes == tuple(map(str, range(1, 13)))
    assert np.array_equal(grids, GRIDS)


def test_several_matlab_arrays_require_the_sheet_option(tmp_path):
    savemat(tmp_path / "lab.mat", {"training": GRIDS + 1, "test": GRIDS[:9] + 1})
    with pytest.raises(SheetChoiceError) as error:
        read_scenes(tmp_path / "lab.mat")
    assert list(error.value.choices) == ["training", "test"]
    assert get_cell_names(read_scenes(tmp_path / "lab.mat", GRIDS.shapes, "test")) == get_cell_names(
        GRIDS[:9]
    )
