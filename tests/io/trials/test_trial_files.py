"""Reading of trial files: column names, options, errors and several files."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from perceptlib.cues.reading import infer_task, read_trials
from perceptlib.cues.tasks import Buttons, Pointer, Unity
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.io.trials.merging import IncompatibleFilesError
from perceptlib.io.trials.summary import format_summary

POSITIONS = [-10.0, -5.0, 0.0, 5.0, 10.0]
CORE_COLUMNS = ["s_v", "s_a", "r_v", "r_a"]
KEY_NUMBERS = dict(zip(POSITIONS, range(1, 6), strict=True))


def make_button_trials(seed=0):
    """Create 105 trials in which each report is correct or one button away."""
    stimuli = np.tile(list(product([*POSITIONS, np.nan], repeat=2))[:-1], (3, 1))
    responses = (stimuli + np.random.default_rng(seed).choice([-5, 0, 0, 5], stimuli.shape)).clip(-10, 10)
    return pd.DataFrame(np.c_[stimuli, responses], columns=CORE_COLUMNS)


def make_csv_file(frame, name="lab.csv", **options):
    return Upload(name, frame.to_csv(index=False, **options).encode())


def read_text(text, *args, **options):
    return read_trials(Upload("lab.csv", text.encode()), *args, **options)


def assert_same_trials(trials, expected):
    np.testing.assert_array_equal(trials[CORE_COLUMNS], expected[CORE_COLUMNS])


@pytest.mark.parametrize(
    "names",
    [
        ["S_V", "S_A", "R_V", "R_A"],
        ["visual", "auditory", "visual_response", "auditory_response"],
        ["visPos", "audPos", "visResp.keys", "audResp.keys"],
        ["Light position (deg)", "Sound position (deg)", "Light estimate (deg)", "Sound estimate (deg)"],
        ["stim_V", "stim_A", "respV", "respA"],
        ["n_flashes", "n_beeps", "reported_flashes", "reported_beeps"],
        ["stimulus 1", "stimulus 2", "response 1", "response 2"],
    ],
)
def test_common_column_names_are_matched_in_any_order(names):
    frame = make_button_trials().set_axis(names, axis=1).assign(**{"visResp.rt": 0.4, "sound_duration": 35})
    assert_same_trials(read_trials(make_csv_file(frame.iloc[:, ::-1])), make_button_trials())


def test_all_formats_give_the_same_trials(tmp_path):
    frame = make_button_trials()
    frame.to_excel(tmp_path / "a.xlsx", startrow=2)
    frame.to_csv(tmp_path / "a.tsv", sep="\t", na_rep="NaN")
    frame.to_csv(tmp_path / "a.csv", sep=";", decimal=",", encoding="utf-8-sig")
    np.savetxt(tmp_path / "a.txt", frame)
    savemat(tmp_path / "a.mat", {"data": frame.to_numpy(), "rate": 60})
    for source in [frame, frame.to_numpy(), frame.to_dict("list"), *tmp_path.iterdir()]:
        assert_same_trials(read_trials(source), frame)


@given(st.integers(0, 1000), st.sampled_from(",;\t"), st.booleans(), st.booleans(), st.integers(0, 6))
def test_pointing_round_trips_through_any_dialect(seed, separator, has_decimal_comma, has_header, decimals):
    frame = make_button_trials()
    frame[["r_v", "r_a"]] += np.random.default_rng(seed).normal(0, 4, (105, 2)).round(decimals)
    file = make_csv_file(frame, sep=separator, decimal="," if has_decimal_comma else ".", header=has_header)
    assert_same_trials(trials := read_trials(file), frame)
    assert isinstance(infer_task(trials), Pointer)


def test_psychopy_file_has_every_row_accounted_for():
    trials = read_text(
        "\ufeffvisPos,audPos,visResp.keys,audResp.keys,welcome.keys,participant,frameRate,\n"
        ",,,,space,007,59.9,\n-5,5,-5,5,,007,59.9,\n\n0,,0,,,007,59.9,\n5,5,None,None,,007,59.9,\n"
        ",,space,,,007,59.9,\n"
    )
    assert list(trials["subject"]) == ["007"] * 3
    assert trials.attrs["rows"] == {"trials": 3, "empty": 1, "without a stimulus": 2}
    for phrase in ["1 of them with no response", "2 without a stimulus", "'visPos' as s_v", "'frameRate'"]:
        assert phrase in trials.attrs["summary"]
    assert json.loads(json.dumps(trials.attrs)) == trials.attrs  # or DataFrame.to_parquet would fail


def test_summary_can_be_formatted_with_custom_labels():
    files = [make_csv_file(make_button_trials(seed).assign(subject=1), f"day{seed}.csv") for seed in range(2)]
    attrs = read_trials(files).attrs
    assert format_summary(attrs) == attrs["summary"]
    summary = format_summary(attrs, {"s_v": "Visual stimulus"}, lambda note: note.problem)
    assert "Visual stimulus" in summary
    assert "s_v" not in summary
    assert "columns=" not in summary


def test_columns_and_keep_options_select_columns():
    file = make_csv_file(
        make_button_trials().rename(columns={"r_v": "Eye", "r_a": "Ear"}).assign(Drug="none", dose=2.5)
    )
    with pytest.raises(InputError, match="'Eye', 'Ear'") as error:
        read_trials(file)
    assert (error.value.value, error.value.options) == (["r_v"], {"columns": {"r_v": ...}})
    trials = read_trials(file, {"r_v": "eye", "r_a": "Ear"}, keep=["drug", "dose"])
    assert_same_trials(trials, make_button_trials())
    assert list(trials.iloc[0, 5:]) == ["none", 2.5]


def test_single_report_column_is_split_by_modality():
    trials = read_text("vis,aud,modality,response\n-5,5,V,-5\n-5,5,auditory,5\n")
    np.testing.assert_array_equal(trials[["r_v", "r_a"]], [[-5, np.nan], [np.nan, 5]])


def test_absent_option_declares_the_meaning_of_zero():
    text = "2,0,2,0\n2,3,3,3\n0,1,0,1\n"
    assert read_text(text, absent=[])[CORE_COLUMNS].notna().all(axis=None)
    assert read_text(text, absent=0)[CORE_COLUMNS].isna().sum().tolist() == [1, 1, 1, 1]
    trials = read_text(text, absent={"s_v": [], "s_a": 0})
    assert trials[CORE_COLUMNS].isna().sum().tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("code", [999, -99, "x"])
def test_absent_and_missed_codes_must_be_declared(code):
    file = make_csv_file(make_button_trials(), na_rep=str(code))
    with pytest.raises(InputError) as error:
        read_trials(file)
    assert "absent" in error.value.options
    with pytest.raises(InputError) as error:
        read_trials(file, absent=code)
    assert "missed" in error.value.options
    assert_same_trials(read_trials(file, absent=code, missed=code), make_button_trials())


def make_file_with_keys(keys):
    frame = make_button_trials()
    return make_csv_file(frame.assign(r_v=frame["r_v"].map(keys), r_a=frame["r_a"].map(keys)))


def test_key_numbers_become_positions():
    trials = read_trials(make_file_with_keys(KEY_NUMBERS))
    assert_same_trials(trials, make_button_trials())
    assert "read as keys" in trials.attrs["summary"]


@pytest.mark.parametrize("labels", [[5, 4, 3, 2, 1], [0, 1, 2, 3, 4], [1, 1, 2, 3, 3], list("asdfg")])
def test_ambiguous_keys_are_rejected(labels):
    with pytest.raises(InputError) as error:
        read_trials(make_file_with_keys(dict(zip(POSITIONS, labels, strict=True))))
    assert "keys" in error.value.options


def test_keys_option_maps_keys_to_positions():
    assert_same_trials(
        read_trials(
            make_file_with_keys({s: 6 - key for s, key in KEY_NUMBERS.items()}), keys=POSITIONS[::-1]
        ),
        make_button_trials(),
    )
    key_positions = dict(zip("asdfg", POSITIONS, strict=True))
    assert_same_trials(
        read_trials(make_file_with_keys({s: key for key, s in key_positions.items()}), keys=key_positions),
        make_button_trials(),
    )
    with pytest.raises(InputError, match=r"row \d+.*1, 2, 3, 4"):
        read_trials(make_file_with_keys(KEY_NUMBERS), keys=POSITIONS[:4])


@pytest.mark.parametrize(
    ("value", "row_indices"), [(7, [3]), (15, [3]), (2.5, [3]), (-1, range(3, 28)), ("left", [3])]
)
def test_response_outside_the_buttons_is_rejected_with_its_row(value, row_indices):
    frame = make_button_trials().astype(object)
    frame.loc[row_indices, "r_v"] = value
    with pytest.raises(InputError, match=rf"lab.csv, row 5.*'r_v'.*'{value}'"):
        read_trials(make_csv_file(frame))


def test_buttons_option_overrides_the_inferred_buttons():
    frame = make_button_trials()
    frame.loc[3, "r_v"] = 15
    assert infer_task(read_trials(frame, buttons=[*POSITIONS, 15])).buttons == (*POSITIONS, 15)
    assert isinstance(infer_task(read_trials(frame, buttons=[])), Pointer)


@pytest.mark.parametrize(
    ("same_code", "different_code", "options"),
    [("1", "0", {}), ("Same", "different", {}), ("TRUE", "FALSE", {}), ("2", "1", {"same": 2})],
)
def test_unity_codings_and_levels_are_parsed(same_code, different_code, options):
    header = "visual_heading,vestibular_heading,visual_noise,same\n"
    trials = read_text(header + f"0,0,low,{same_code}\n0,40,high,{different_code}\n5,0,low,\n", **options)
    np.testing.assert_array_equal(trials["unity"], [1, 0, np.nan])
    conditions = [(0, 0, "low", None), (0, 40, "high", None)]
    assert infer_task(trials) == Unity(
        conditions=conditions, levels_v=["high", "low"], names=("visual", "vestibular")
    )


def test_congruence_column_is_not_read_as_unity():
    frame = make_button_trials()
    trials = read_trials(frame.assign(same=frame["s_v"] == frame["s_a"]))
    assert "unity" not in trials
    assert "'same'" in trials.attrs["notes"][0]


def test_identical_reports_on_unity_trials_give_a_note():
    frame = make_button_trials().dropna()
    frame[["r_v", "r_a"]] += np.random.default_rng(0).normal(size=(len(frame), 2))
    frame["unity"] = abs(frame["r_v"] - frame["r_a"]) < 3
    trials = read_trials(frame.assign(r_a=frame["r_a"].mask(frame["unity"], frame["r_v"])))
    assert f"{frame['unity'].sum()} trials" in trials.attrs["notes"][0]
    assert [type(subtask) for subtask in infer_task(trials).parts] == [Pointer, Unity]


@pytest.mark.parametrize(
    ("text", "options", "pattern", "expected_options"),
    [
        ("s_v,s_a,same\n0,0,1\n0,5,2\n", {}, "row 3", {"same": ...}),
        ("s_v,s_a,same\n0,0,1\n0,5,2\n0,5,2\n0,5,9\n", {"same": 1}, "row 5", {"missed": ...}),
        ("s_v,s_a,same,level_v\n0,0,1,1\n0,5,0,\n", {}, "row 3.*'level_v'", {}),
        ("subject,s_v,s_a,same\na,0,0,1\n,0,5,0\nb,0,0,1\n", {}, "row 3.*'subject'", {}),
        ("vis_pos,vis_loc,s_a,same\n0,0,0,1\n", {}, "'vis_pos'.*'vis_loc'", {"columns": {"s_v": "vis_pos"}}),
        ("n_flash,n_beep,response\n2,0,1\n", {}, "lab.csv", {"columns": {"r_v": "response"}}),
        ("1,0,5,0,5\n1,5,5,5,5\n", {}, "'column 5'", {"columns": {"s_v": ...}}),
        ("0,1,2,3\n5,5,5,5\n", {}, "row 1", {}),
        ("s_v,s_a,r_v\n0,5,960\n5,5,1104\n", {}, "960", {"scale": ...}),
        ("s_v,s_a,r_v\n0,1,1\n1,2,2\n2,0,3\n", {"absent": []}, "1, 2, 3", {"keys": {1: 0, 2: 1, 3: 2}}),
        ("s_v,s_a,r_v\n0,5,\n", {}, "lab.csv has no responses", {}),
        ("s_v,s_a,r_v\n0,5,0\n", {"columns": {"r_a": "ear"}}, "lab.csv.*'ear'", {}),
        ("s_v,s_a,r_v\n0,5,0\n", {"columns": {"ear": "r_a"}}, "'ear'.*'s_v'", {}),
        ("s_v,s_a,x\n0,5,0\n", {"columns": {"r_v": "x", "r_a": "x"}}, "'x'.*visual.*auditory", {}),
    ],
)
def test_errors_name_the_value_and_suggest_an_option(text, options, pattern, expected_options):
    with pytest.raises(InputError, match=pattern) as error:
        read_text(text, **options)
    assert expected_options.items() <= error.value.options.items()


def test_each_file_is_one_subject_by_default(tmp_path):
    for seed, name in enumerate(["ann", "bob"]):
        (tmp_path / name).mkdir()
        for file_name in (f"{name}.csv", f"{name}/data.csv"):
            make_button_trials(seed).to_csv(tmp_path / file_name)
    (tmp_path / "~$ann.xlsx").write_bytes(b"Excel's lock file")
    for source in (tmp_path, f"{tmp_path}/*.csv", sorted(tmp_path.glob("*.csv"))):
        assert read_trials(source)["subject"].value_counts().to_dict() == {"ann": 105, "bob": 105}
    assert list(read_trials(tmp_path / "*" / "data.csv")["subject"].unique()) == ["ann/data", "bob/data"]
    with pytest.raises(IncompatibleFilesError, match=r"data\.csv.*ann\.csv"):
        read_trials([tmp_path / "ann.csv", tmp_path / "ann" / "data.csv"])
    with pytest.raises(FileNotFoundError, match=r"cy\.csv"):
        read_trials(tmp_path / "cy.csv")


def test_files_with_one_subject_are_joined_with_a_note():
    files = [make_csv_file(make_button_trials(seed).assign(subject=1), f"day{seed}.csv") for seed in range(2)]
    trials = read_trials(files)
    assert set(trials["subject"]) == {1}
    assert [note.options for note in trials.attrs["notes"]] == [{"columns": {"subject": None}}]
    assert set(read_trials(files, {"subject": None})["subject"]) == {"day0", "day1"}


def test_earlier_save_of_a_session_is_counted_once():
    full_session = make_button_trials().assign(subject="ann")
    trials = read_trials(
        [make_csv_file(full_session[:40], "halfway.csv"), make_csv_file(full_session, "end.csv")]
    )
    assert_same_trials(trials, full_session)
    assert trials.attrs["rows"] == {"trials": 105, "also in another file": 40}
    assert trials.attrs["notes"][0].startswith("halfway.csv")


def test_inferred_task_has_the_conditions_and_reports_of_the_data():
    task = infer_task(make_button_trials().assign(r_v=np.nan), unit="cm")
    assert (type(task), task.buttons, task.report, task.unit) == (Buttons, tuple(POSITIONS), "auditory", "cm")
    np.testing.assert_array_equal(task.stimuli, [s for s in Buttons(POSITIONS).stimuli if not np.isnan(s[1])])


def test_id_column_is_the_subject_only_if_it_repeats():
    assert set(read_trials(make_csv_file(make_button_trials().assign(ID=range(105))))["subject"]) == {"lab"}
    assert set(read_trials(make_csv_file(make_button_trials().assign(ID=7)))["subject"]) == {7}


def test_counts_are_not_recoded_as_keys():
    assert list(read_text("flashes,beeps,r_v\n1,0,1\n1,2,2\n2,2,3\n")["r_v"]) == [1, 2, 3]


def test_subject_names_are_unicode_normalized():
    trials = read_text("subject,s_v,s_a,same\nZo\u00eb,0,0,1\nZoe\u0308,0,5,0\n")
    assert set(trials["subject"]) == {"Zo\u00eb"}


def test_unit_in_the_header_sets_the_task_unit():
    assert infer_task(read_text("Visual (ms),Sound (ms),same\n0,50,1\n0,300,0\n")).unit == "ms"


def test_counts_get_a_button_for_each_number():
    text = "n_flash,n_beep,r_v\n" + "2,0,0\n2,2,2\n3,3,3\n3,2,2\n" * 10 + "3,3,4\n"
    task = infer_task(read_text(text))
    assert (task.buttons, task.names, task.unit) == ((0, 1, 2, 3, 4), ("flashes", "beeps"), "")
    with pytest.raises(InputError, match=r"row 43.*'9'"):
        read_text(text + "2,2,9\n")
