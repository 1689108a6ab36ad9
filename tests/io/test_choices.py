"""Reading and scoring of choices from the shapes task."""

from math import comb
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptlib import chunks
from perceptlib.errors import InputError
from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload

VERSION_1_FILE = (
    Path(__file__).parents[1] / "chunks" / "saved" / "shapes_choices_v1.csv"
)  # by a scripted participant
CSV_TEXT = VERSION_1_FILE.read_text("utf-8-sig")


def make_upload(text, name="ana.csv"):
    return Upload(name, text.encode())


def test_version_1_file_opens_and_scores():
    choices = chunks.read_choices(VERSION_1_FILE)
    assert (choices["correct"] == (choices["chosen"] == choices["target"])).all()
    score = chunks.score_choices(choices).iloc[0]
    assert score[["subject", "scenes", "trials", "correct"]].tolist() == ["Ana (nj6nwc)", 72, 18, 13]


@pytest.mark.parametrize(
    "text",
    [
        CSV_TEXT.replace(",", ";"),
        CSV_TEXT.replace(",", "\t").replace('"', ""),
        "Monday's class\n\n" + CSV_TEXT + ",,,\n\n",
        CSV_TEXT.replace("subject,trial", "Subject,TRIAL"),
        CSV_TEXT + CSV_TEXT,
    ],
    ids=["semicolons", "tabs", "title and empty rows", "capitals", "joined to itself"],
)
def test_spreadsheet_dialects_give_the_same_choices(text):
    pd.testing.assert_frame_equal(chunks.read_choices(make_upload(text)), chunks.read_choices(VERSION_1_FILE))


def test_directory_separates_subjects_and_deduplicates_trials(tmp_path):
    (tmp_path / "ana.csv").write_text(CSV_TEXT)
    (tmp_path / "ana halfway.csv").write_text("\n".join(CSV_TEXT.splitlines()[:2]))
    (tmp_path / "other ana.csv").write_text(CSV_TEXT.replace("nj6nwc", "bbbbbb"))
    choices = chunks.read_choices(tmp_path)
    assert chunks.score_choices(choices)["trials"].tolist() == [18, 18]
    assert choices.attrs["rows"] == {"choices": 36, "repeated": 1}
    pd.testing.assert_frame_equal(chunks.read_choices(Upload("all.csv", encode_csv(choices))), choices)


def test_psychopy_column_names_and_training_rows_are_handled():
    text = "scene,trial,scenes,key_resp.corr,participant\n1,,,,p1\n2,,,,p1\n,1,2,1,p1\n,2,2,0,p1\n"
    choices = chunks.read_choices(Upload("p1.csv", text.encode()))
    assert choices[["subject", "correct"]].to_numpy().tolist() == [["p1", 1], ["p1", 0]]
    assert choices.attrs["rows"] == {"choices": 2, "not a choice": 2}


def test_conflicting_rows_for_one_trial_are_rejected():
    conflicting_text = CSV_TEXT.replace('"AE","AE",0', '"AE","AB",1', 1)
    with pytest.raises(InputError, match=r"ana.csv, row 2 and b.csv, row 2 .* trial 1 of 'Ana"):
        chunks.read_choices([make_upload(CSV_TEXT), make_upload(conflicting_text, "b.csv")])


@pytest.mark.parametrize(
    ("old_text", "new_text", "pattern"),
    [
        ("correct", "r_v", "ana.csv.*'correct'"),
        ('"AE",0,', '"AE",2,', "row 2.*'correct'.*'2'"),
        ('"AE",0,', '"AE",,', "row 2.*'correct'.*''"),
        ('"AE",0,', '"AE",maybe,', "row 2.*'correct'.*'maybe'"),
        ('"Ana (nj6nwc)"', "", "row 2.*'subject'"),
        ('shapes",1', 'shapes",2', "row 2.*'version'.*'2'"),
    ],
)
def test_invalid_cell_is_rejected_with_file_and_row(old_text, new_text, pattern):
    with pytest.raises(InputError, match=pattern):
        chunks.read_choices(make_upload(CSV_TEXT.replace(old_text, new_text, 1)))


@settings(max_examples=25, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_scores_agree_with_binomial_sums(outcomes):
    n, k = len(outcomes), sum(outcomes)
    table = pd.DataFrame({"subject": "x", "trial": range(n), "scenes": 72, "correct": outcomes})
    score = chunks.score_choices(chunks.read_choices(table)).iloc[0]

    def sum_binomial(success_counts, percent):
        return sum(comb(n, i) * (percent / 100) ** i * (1 - percent / 100) ** (n - i) for i in success_counts)

    assert score["percent"] == pytest.approx(100 * k / n)
    assert score["p_guessing"] == pytest.approx(sum_binomial(range(k, n + 1), 50))
    assert (
        score["low"] == 0 if k == 0 else sum_binomial(range(k, n + 1), score["low"]) == pytest.approx(0.025)
    )
    assert (
        score["high"] == 100 if k == n else sum_binomial(range(k + 1), score["high"]) == pytest.approx(0.025)
    )
