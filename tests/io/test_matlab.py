"""Tables in MATLAB files."""

import numpy as np
import pandas as pd
import pytest
from matio import save_to_mat

from perceptlib.io.tables import SheetChoiceError, read_tables

ROWS = np.array([[1.5, 2, 3], [4, 5, np.nan], [7, 8, 9], [1, 2, 4], [3, 3, 3]])
COLUMNS = dict(zip("xyz", ROWS.T, strict=True))


def make_cell_array(*rows):
    array = np.empty((len(rows), len(rows[0])), object)
    for i, j in np.ndindex(array.shape):
        array[i, j] = rows[i][j]
    return array


def make_struct_array(records):
    array = np.zeros((1, len(records)), [(name, object) for name in records[0]])
    for i, record in enumerate(records):
        array[0, i] = tuple(record.values())
    return array


# The value of the variable "data", the sheet to select if there are several, and the number of tables.
LAYOUTS = {
    "matrix": (ROWS, None, 1),
    "table": (pd.DataFrame(COLUMNS), None, 1),
    "struct of columns": (COLUMNS | {"screen": np.array([1920.0, 1080]), "subject": "ann"}, None, 1),
    "struct per trial": (make_struct_array(pd.DataFrame(COLUMNS).to_dict("records")), None, 1),
    "cells under a header": (make_cell_array(list("xyz"), *ROWS), None, 1),
    "nested matrix": ({"setup": {"gamma": np.eye(3)}, "run": {"trials": ROWS}}, "data.run.trials", 1),
    "cell per subject": (make_cell_array([ROWS, ROWS]), None, 2),
    "struct of columns per subject": (make_struct_array([COLUMNS, COLUMNS]), None, 2),
    "matrix in a struct per subject": (make_struct_array([{"age": 20.0, "trials": ROWS}] * 2), None, 2),
    "slice per subject": (np.dstack([ROWS, ROWS]), "data(:,:,k)", 2),
    "subject axis first": (np.stack([ROWS, ROWS]), "data(k,:,:)", 2),
}


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_layouts_parse_to_the_same_numbers(tmp_path, layout, version):
    variable, sheet_name, table_count = LAYOUTS[layout]
    save_to_mat(file := tmp_path / "lab.mat", {"data": variable, "rate": 60.0}, version=version)
    if sheet_name:
        with pytest.raises(SheetChoiceError) as error:
            read_tables(file)
        assert sheet_name in error.value.choices
    tables = read_tables(file, sheet_name)
    assert [table.name for table in tables] == (
        ["lab 1.mat", "lab 2.mat"] if table_count > 1 else ["lab.mat"]
    )
    for table in tables:
        column_names = list("xyz") if table.has_header else table.columns
        np.testing.assert_array_equal([table.parse_numbers(column) for column in column_names], ROWS.T)


def test_strings_and_scalars_become_columns(tmp_path):
    struct = {"x": np.array([1.0, 2]), "side": make_cell_array(["left", "right"]), "subject": "ann"}
    save_to_mat(file := tmp_path / "lab.mat", {"data": struct})
    (table,) = read_tables(file)
    assert (list(table.get_text("side")), list(table.get_text("subject"))) == (
        ["left", "right"],
        ["ann", "ann"],
    )
