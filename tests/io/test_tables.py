"""Parsing of text, Excel and DataFrames into tables, and CSV output."""

import csv
import io
from pathlib import PureWindowsPath

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from perceptlib.errors import InputError
from perceptlib.io import sheets, sources
from perceptlib.io.serialization import encode_csv, format_csv
from perceptlib.io.sources import Upload
from perceptlib.io.tables import SheetChoiceError, read_table

REFERENCE_CSV = "name,x,y\nann,1.5,-2\nbob,,30\ncy,0.25,4\n"


def read_text(text, encoding="utf-8"):
    return read_table(Upload("lab.csv", text.encode(encoding)))


def make_workbook(**worksheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in worksheets.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    workbook.save(buffer)
    return Upload("lab.xlsx", buffer.getvalue())


def make_mat_file(**variables):
    buffer = io.BytesIO()
    savemat(buffer, variables)
    return Upload("lab.mat", buffer.getvalue())


def assert_reference_table(table):
    assert table.columns[:3] == ["name", "x", "y"]
    assert list(table.get_text("name")) == ["ann", "bob", "cy"]
    np.testing.assert_array_equal(table.parse_numbers("x"), [1.5, np.nan, 0.25])
    np.testing.assert_array_equal(table.parse_numbers("y"), [-2, 30, 4])


DIALECTS = {
    "clean": (REFERENCE_CSV, {}),
    "BOM and CRLF": ("\ufeff" + REFERENCE_CSV.replace("\n", "\r\n"), {}),
    "old Mac line ends": (REFERENCE_CSV.replace("\n", "\r"), {}),
    "tabs": (REFERENCE_CSV.replace(",", "\t"), {}),
    "spaces after commas": (REFERENCE_CSV.replace(",", ", "), {}),
    "aligned with spaces": ("# name  x    y\n ann  1.5   -2\n bob  NaN   30\n cy   0.25   4\n", {}),
    "decimal commas": (REFERENCE_CSV.replace(",", ";").replace(".", ","), {}),
    "quoted decimal commas": (REFERENCE_CSV.replace("1.5", '"1,5"').replace("0.25", '"0,25"'), {}),
    "true minus": (REFERENCE_CSV.replace("-", "−"), {}),
    "trailing separator": (REFERENCE_CSV.replace("\n", ",\n"), {}),
    "title": ("Pilot; room 2, May\n\n" + REFERENCE_CSV, {"above the table": 2}),
    "padded title": ("Pilot,,\nRate,60,\n" + REFERENCE_CSV, {"above the table": 2}),
    "wordy title": ("Light, sound, touch, and more\n" + REFERENCE_CSV, {"above the table": 1}),
    "numbers above": ("Screen,1920,1080\n" + REFERENCE_CSV, {"above the table": 1}),
    "separator line": ("sep=;\n" + REFERENCE_CSV.replace(",", ";"), {"above the table": 1}),
    "empty rows": (REFERENCE_CSV.replace("bob", "\n,,\nbob") + "  \n", {"empty": 3}),
    "joined files": (REFERENCE_CSV.replace("cy", "\ufeffname,x,y\ncy"), {"repeated header": 1}),
    "totals": (REFERENCE_CSV + "Total,1.75,32\n", {"totals": 1}),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_all_dialects_parse_to_the_same_table(dialect):
    text, skipped_counts = DIALECTS[dialect]
    table = read_text(text)
    assert_reference_table(table)
    assert table.skipped == skipped_counts
    assert len(table) + 1 + sum(skipped_counts.values()) == len(text.splitlines())


def test_row_numbers_match_the_file():
    table = read_text("Title\n\nx,y\n" + "".join(f"{i},1\n" for i in range(700)) + "\n700,oops\n")
    np.testing.assert_array_equal(table.parse_numbers("x"), range(701))
    with pytest.raises(InputError, match=r"lab.csv, row 705") as error:
        table.parse_numbers("y")
    assert (error.value.parameter, error.value.value) == ("y", "oops")


@pytest.mark.parametrize("text", ["1,5;2\n3;4,5\n", "Pilot\n1.5 2\n3 4.5\n", "1.5e0,2\n3,4.5"])
def test_headerless_file_keeps_its_first_row(text):
    table = read_text(text)
    assert not table.has_header
    assert [list(table.parse_numbers(name)) for name in ("column 1", "column 2")] == [[1.5, 3], [2, 4.5]]


def test_trailing_empty_cells_may_be_omitted_from_many_rows():
    np.testing.assert_array_equal(
        read_text("x,y,z\n1,2,3\n" + "1,2\n" * 3).parse_numbers("z"), [3, *[np.nan] * 3]
    )


def test_repeated_label_sd_is_not_a_totals_row():
    assert len(read_text(REFERENCE_CSV + "SD,1,2\nSD,3,4\n")) == 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_documented_encodings_decode_to_the_same_text(encoding):
    table = read_text("who\tx (°)\ty\r\nMüller\t1\t2\r\nMöller\xa0\t3\t4\r\n", encoding)
    assert (table.columns[1], list(table.get_text("who"))) == ("x (°)", ["Müller", "Möller"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["É", "€", "x (°)"])
def test_short_files_of_mostly_symbols_are_decoded_correctly(encoding, name):
    table = read_text(f"{name},x,y\n{name},1,2\n", encoding)
    assert (table.columns[0], table.get_text(name)[0]) == (name, name)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_float_column_is_parsed_and_text_in_it_is_reported(separator, decimal):
    numbers = np.r_[np.random.default_rng(0).normal(size=300).round(6), np.nan]
    text = pd.DataFrame({"n": 1, "x": numbers}).to_csv(index=False, sep=separator, decimal=decimal)
    np.testing.assert_array_equal(read_text(text).parse_numbers("x"), numbers)
    with pytest.raises(InputError, match=r"row 303.*'slow'"):
        read_text(f"{text}1{separator}slow\n").parse_numbers("x")


def test_same_name_on_two_windows_drives_is_made_unique():
    paths = [PureWindowsPath(path) for path in (r"C:\lab\data.csv", r"D:\lab\data.csv", r"D:\ann.csv")]
    assert sources.make_unique_names(paths) == ["C:/lab/data.csv", "D:/lab/data.csv", "ann.csv"]


def test_glob_pattern_may_select_any_suffix(tmp_path):
    for name in ("a.log", "b.log", "c.csv", "d.png"):
        (tmp_path / name).write_text(REFERENCE_CSV)
    assert [file.name for file in sources.expand_path(tmp_path / "*.log")] == ["a.log", "b.log"]
    assert [file.name for file in sources.expand_path(tmp_path / "*")] == ["c.csv"]


def test_repeated_and_blank_column_names_are_made_unique():
    assert read_text("x,x,,y,z,w\n1,2,3,4,5,6\n").columns[:4] == ["x", "x (2)", "column 3", "y"]


def test_comma_before_three_digits_is_decimal_between_semicolons():
    assert list(read_text("x;y\n1,250;1\n12,125;1\n").parse_numbers("x")) == [1.25, 12.125]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("", "lab.csv has no rows"),
        ("x,y\n", "lab.csv has no rows"),
        ("x,y\n1,2\n1,5,2\n", "row 3.* 3 .* 2 "),
        ("x,y,z\n1,2,3\n1,3\n4,5,6\n", "row 3.* 2 .* 3 "),
        ("x y z\n1 2 3\n1 2\n", "row 3.* 2 .* 3 "),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 4"),
        ('x,y\n800,1\n"1,250",2\n', "row 3.*'1,250'"),
        ("x;y\n800;1\n1.250;2\n", "row 3.*'1.250'"),
        ("x;y\n1,5;1\n2,5;1\n1.250;2\n", "row 4.*'1.250'"),
        ("x,y\n1,2\ninf,2\n", "row 3.*'inf'"),
        ("x,y\n1,2\n1_2,2\n", "row 3.*'1_2'"),
    ],
)
def test_malformed_text_is_rejected_with_its_row(text, pattern):
    with pytest.raises(InputError, match=pattern):
        read_text(text).parse_numbers("x")


@pytest.mark.parametrize(
    "file",
    [
        Upload("a.pdf", b"%PDF-1.4\n1 0 obj\n"),
        Upload("a.xlsx", make_workbook(a=[[1, 2]]).content[:900]),
        Upload("a.mat", b"MATLAB 7.3\0" + bytes(200)),
        make_mat_file(results={"x": 1}),
    ],
)
def test_unreadable_file_is_rejected_by_name(file):
    with pytest.raises(InputError, match=file.name):
        read_table(file)


@pytest.mark.parametrize(
    ("module", "limit_name"), [(sources, "MAX_BYTES"), (sheets, "MAX_ROWS"), (sheets, "MAX_CELLS")]
)
def test_size_limits_are_enforced(monkeypatch, tmp_path, module, limit_name):
    monkeypatch.setattr(module, limit_name, 2)
    (tmp_path / "lab.csv").write_text(REFERENCE_CSV)
    with pytest.raises(InputError, match=r"lab\.csv"):
        read_table(tmp_path / "lab.csv")


def test_excel_data_sheet_is_selected_with_its_row_numbers():
    rows = [["Pilot"], [], ["name", "x", "y"], ["ann", 1.5, -2], ["bob", None, 30], ["cy", "0.25", 4.0]]
    table = read_table(make_workbook(notes=[["Run in May", 2024]], data=rows, empty=[]))
    assert_reference_table(table)
    assert list(table.row_numbers) == [4, 5, 6]


@pytest.mark.parametrize("make_file", [make_workbook, make_mat_file])
def test_several_data_sheets_require_the_sheet_option(make_file):
    file = make_file(first=[[1, 2], [3, 4]], second=[[5, 6], [7, 8.5]])
    with pytest.raises(SheetChoiceError) as error:
        read_table(file)
    assert error.value.choices == {"first": "2 × 2", "second": "2 × 2"}
    assert "sheet" in error.value.options
    assert list(read_table(file, "second").parse_numbers("column 2")) == [6, 8.5]


def test_dataframe_keeps_its_values_and_index_labels():
    frame = pd.DataFrame(
        {"x": [0.1 + 0.2, None], "y": pd.array([1, None], "Int64"), "z": [[1], [2]]}, index=[7, 9]
    )
    table = read_table(frame)
    np.testing.assert_array_equal(
        [table.parse_numbers("x"), table.parse_numbers("y")], [[0.1 + 0.2, np.nan], [1, np.nan]]
    )
    with pytest.raises(InputError, match="row 7"):
        table.parse_numbers("z")


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_exported_numbers_round_trip_exactly(values):
    file = Upload("out.csv", encode_csv({"x": np.array(values), "n": range(len(values))}))
    np.testing.assert_array_equal(read_table(file).parse_numbers("x"), values)


@pytest.mark.parametrize("text", ["=A1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\t=A1", "ann;=A1", "ann\n=A1"])
@pytest.mark.parametrize("separator", ",;\t")
def test_exported_text_is_never_a_formula(text, separator):
    csv_text = format_csv(pd.DataFrame({"n": [1], text: [text]}))
    cells = [
        cell for row in csv.reader(io.StringIO(csv_text, newline=""), delimiter=separator) for cell in row
    ]
    assert "A1" in csv_text
    assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)


def test_export_does_not_escape_ordinary_values():
    assert (
        format_csv({"a": [-1.5, None, np.nan], "b": ["-5", "x, y", "nan"]})
        == 'a,b\r\n-1.5,-5\r\n,"x, y"\r\n,nan\r\n'
    )
