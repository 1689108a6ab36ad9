"""Each coding is read as the expected table, or rejected with an option that resolves it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perceptlib import cues
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.io.trials.merging import IncompatibleFilesError
from tests.io.trials.codings import (
    AMBIGUOUS_CODINGS,
    AUDITORY_FIRST_COLUMNS,
    BUTTONS,
    BUTTONS_WITHOUT_ZERO,
    NUMBERED_TRIALS,
    OBSERVER,
    POINTING,
    POSITIONS,
    SIDES,
    UNAMBIGUOUS_CODINGS,
    assert_same_trials,
    map_reports,
    read_as_csv,
)


def list_suggestions(error):
    """Return the option and the value of each hint that has an option."""
    return [(hint.option, hint.value) for hint in error.message.hints if hint.option]


@pytest.mark.parametrize("coding_name", UNAMBIGUOUS_CODINGS)
def test_unambiguous_coding_is_read(coding_name):
    frame, expected = UNAMBIGUOUS_CODINGS[coding_name]
    assert_same_trials(read_as_csv(frame), expected)


@pytest.mark.parametrize("coding_name", AMBIGUOUS_CODINGS)
def test_ambiguous_coding_is_rejected_until_its_option_is_given(coding_name):
    frame, options, expected = AMBIGUOUS_CODINGS[coding_name]
    with pytest.raises(InputError, match=r"lab\.csv") as error:
        read_as_csv(frame)
    assert options.keys() <= error.value.options.keys()
    assert_same_trials(read_as_csv(frame, **options), expected)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (map_reports(BUTTONS, lambda r: r / 10 + 2), BUTTONS),
        (map_reports(BUTTONS, lambda r: 3 - r / 10), BUTTONS),
        (map_reports(NUMBERED_TRIALS, lambda r: r - 1), NUMBERED_TRIALS),
        (map_reports(SIDES, lambda r: (3 - r) / 2), SIDES),
    ],
)
def test_suggested_keys_give_the_expected_table(frame, expected):
    with pytest.raises(InputError) as error:
        read_as_csv(frame)
    assert_same_trials(read_as_csv(frame, keys=error.value.options["keys"]), expected)


@pytest.mark.parametrize("trials", [BUTTONS, POINTING])
def test_zero_as_both_position_and_absence_is_rejected(trials):
    with pytest.raises(InputError) as error:
        read_as_csv(trials.fillna(0))
    assert list_suggestions(error.value) == [("absent", [])]


def test_subject_in_other_units_is_named():
    subject_frames = [POINTING.assign(subject=name) for name in "abcd"]
    subject_frames[2] = map_reports(subject_frames[2], np.radians)
    with pytest.raises(InputError, match="subject c ") as error:
        read_as_csv(pd.concat(subject_frames))
    assert "scale" in error.value.options


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_encodings_are_read(encoding):
    text = BUTTONS.rename(columns={"s_a": "sound position (°)"}).to_csv(sep="\t", lineterminator="\r\n")
    assert_same_trials(cues.read_trials(Upload("lab.txt", text.encode(encoding))), BUTTONS)


def test_zero_count_is_an_absent_cue_unless_it_was_reported():
    count_trials = pd.DataFrame({"n_flash": [2, 2, 3, 3], "n_beep": [0, 2, 0, 3], "r_v": [0, 2, 3, 3]})
    np.testing.assert_array_equal(
        read_as_csv(count_trials)[["s_a", "r_v"]].T, [[np.nan, 2, np.nan, 3], [0, 2, 3, 3]]
    )
    with pytest.raises(InputError) as error:
        read_as_csv(count_trials.assign(r_a=[1, 2, 0, 3]))
    assert list_suggestions(error.value) == [("absent", {"s_a": 0}), ("absent", [])]


def test_report_order_that_differs_between_subjects_is_rejected():
    frames = [
        POINTING.rename(columns=AUDITORY_FIRST_COLUMNS),
        POINTING.rename(columns={"r_v": "resp1", "r_a": "resp2"}),
    ]
    with pytest.raises(InputError, match="'resp1'") as error:
        read_as_csv(
            pd.concat([frames[0].assign(subject=1), frames[0].assign(subject=2), frames[1].assign(subject=3)])
        )
    assert error.value.options == {"columns": {"r_v": "resp1", "r_a": "resp2"}}


def test_single_report_column_is_assigned_to_the_unimodal_cue():
    frame = POINTING.assign(r_a=POINTING["r_a"].fillna(POINTING["r_v"])).drop(columns="r_v")
    assert_same_trials(read_as_csv(frame), POINTING.assign(r_v=POINTING["r_v"].where(POINTING["s_a"].isna())))


def test_name_column_is_the_subject_unless_it_labels_conditions():
    condition_indices = np.select([BUTTONS["s_a"].isna(), BUTTONS["s_v"].isna()], [0, 1], 2)
    for names in (["V", "A", "AV"], ["light only", "sound only", "both"]):
        assert set(read_as_csv(BUTTONS.assign(name=np.take(names, condition_indices)))["subject"]) == {"lab"}
    subjects = np.take(["ann lee", "ann\xa0lee", "bob", "bob\u200b "], BUTTONS.index % 4)
    assert set(read_as_csv(BUTTONS.assign(name=subjects))["subject"]) == {"ann lee", "bob"}
    with pytest.raises(InputError, match=r"'Ann'.*'ann'"):
        read_as_csv(BUTTONS.assign(subject=np.take(["ann", "Ann"], BUTTONS.index % 2)))


def test_roving_level_is_not_a_reliability_level():
    roving_levels = 60 + BUTTONS.index % 11
    assert "level_a" not in read_as_csv(BUTTONS.assign(sound_level=roving_levels))
    with pytest.raises(InputError, match="11 values") as error:
        read_as_csv(BUTTONS.assign(sound_noise=roving_levels))
    assert ("columns", {"level_a": None}) in list_suggestions(error.value)
    assert (
        read_as_csv(BUTTONS.assign(sound_level=roving_levels), columns={"level_a": "sound_level"})[
            "level_a"
        ].nunique()
        == 11
    )


def test_unpressed_key_is_not_a_button():
    keys = dict(enumerate([-30, *POSITIONS, 30], 1))
    assert cues.infer_task(
        read_as_csv(map_reports(BUTTONS, lambda r: r / 10 + 4), keys=keys)
    ).buttons == tuple(POSITIONS)


def test_inverted_unity_coding_is_rejected():
    trials = cues.simulate(OBSERVER, cues.Unity(POSITIONS), repeats=10, rng=0)
    inverted_trials = trials.assign(unity=1 - trials["unity"])
    with pytest.raises(InputError) as error:
        read_as_csv(inverted_trials)
    assert error.value.options == {"same": 0}
    assert list(read_as_csv(inverted_trials, same=0)["unity"]) == list(trials["unity"])


@pytest.mark.parametrize("other_frame", [POINTING, SIDES, BUTTONS[::-1].assign(level_v=1)])
def test_files_of_different_experiments_are_not_pooled(other_frame):
    frames = {"a.csv": BUTTONS, "b.csv": other_frame, "c.csv": BUTTONS_WITHOUT_ZERO}
    with pytest.raises(IncompatibleFilesError, match=r"b\.csv.*a\.csv") as error:
        cues.read_trials([Upload(name, frame.to_csv().encode()) for name, frame in frames.items()])
    assert list(error.value.problems) == ["b.csv"]


@given(
    st.integers(0, 1000),
    st.sampled_from([cues.Buttons, cues.Pointer]),
    st.sampled_from([POSITIONS, [-15, -5, 5, 15], [-10, -5, 0, 5, 10]]),
    st.floats(0.7, 2.5),
    st.floats(-6, 6),
    st.floats(2, 10),
    st.floats(6, 40),
    st.integers(2, 15),
)
def test_miscalibrated_subjects_are_read_unchanged(
    seed, task_type, positions, gain, offset, sigma_a, sigma_p, repeats
):
    observer = cues.CausalInference(
        p_common=seed / 1000, sigma_v=2, sigma_a=sigma_a, sigma_p=sigma_p, lapse=0.03
    )
    trials = cues.simulate(observer, task_type(positions), repeats=repeats, rng=seed)
    if task_type is cues.Pointer:
        trials["r_a"] = gain * trials["r_a"] + offset
    parsed_trials = cues.read_trials(trials)
    assert_same_trials(parsed_trials, trials)
    assert type(cues.infer_task(parsed_trials)) is task_type
