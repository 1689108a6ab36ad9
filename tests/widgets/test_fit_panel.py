"""The Fit your data page, driven from Python."""

import io
import json
import re
from html import unescape
from pathlib import Path
from zipfile import ZipFile

import ipywidgets
import numpy as np
import pandas as pd
import pytest

from perceptlib import cues
from perceptlib.cues.fitting.batch import FitJob
from perceptlib.errors import Hint, Message
from perceptlib.io.sources import Upload
from perceptlib.widgets.browser_storage import BrowserStorage
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.fit import batch, example, export, labels, reading
from perceptlib.widgets.fit.page import FitYourData
from tests.io.test_tables import make_mat_file, make_workbook
from tests.io.trials.codings import AMBIGUOUS_CODINGS, assert_same_trials

OBSERVER = cues.CausalInference(p_common=0.5, sigma_v=2, sigma_a=6, sigma_p=12, lapse=0.02)
BUTTONS = cues.Buttons([-10, 0, 10])
SAVED_DIRECTORY = Path(__file__).with_name("saved")
#: A keyword argument, a call, a literal container, or an unquoted role identifier.
PYTHON_SYNTAX = re.compile(
    r"[a-z]=|\w\(|cues\.|[{}\[\]]|Ellipsis|(?<!')\b(?:[sr]|level|standard)_[va]\b(?!')"
)


@pytest.fixture
def stub_intervals(monkeypatch):
    """Stub the profile search, which takes most of the time. The tests of the script run it."""

    def get_unit_intervals(likelihood, x, level, indices):
        return [(0.0, 1.0) for _ in indices]

    monkeypatch.setattr("perceptlib.cues.fitting.result.compute_profile_intervals", get_unit_intervals)


def simulate_subject(seed, task=BUTTONS, repeats=6):
    return cues.simulate(OBSERVER, task, repeats, rng=seed).drop(columns="subject")


def make_upload(name, trials):
    return Upload(name, trials.to_csv(index=False).encode())


def open_page(*uploads, models=("Bresciani",)):
    """Return a page that has read ``uploads``, with ``models`` and ``paper=True`` selected."""
    page = FitYourData()
    set_model_control(page, "paper", True)
    for name in cues.MODELS:
        set_model_control(page, name, name in models)
    page.load_files(uploads)
    page.wait_for_jobs()
    return page


def set_model_control(page, key, value):
    page.model_selector.controls[key].value = value


def run_fits(page):
    """Click Fit, and return the fits once the batch has ended."""
    page.wait_for_jobs()
    page.fit_button.click()
    page.wait_for_jobs()
    return page.results.fits


def get_visible_html(widget):
    if "pl-hidden" in widget._dom_classes:
        return ""
    html = widget.value if isinstance(widget, ipywidgets.HTML) else getattr(widget, "static_layer", "")
    return html + "".join(map(get_visible_html, getattr(widget, "children", ())))


def get_error_text(page):
    return unescape(re.search('role="alert">(.*?)<', get_visible_html(page), re.DOTALL)[1])


def get_download(page, label):
    return page.download_box.children[0].offered_files[label]["content"]


def select_tab(page, title):
    """Select a tab, and return the page's visible HTML."""
    page.tabs.selector.value = title
    page.wait_for_jobs()
    return get_visible_html(page)


def run_script_setup(page):
    """Execute the page's script up to the fit, and return its variables."""
    namespace = {}
    exec(page.results.script.partition("fits =")[0], namespace)
    return namespace


def assert_script_reproduces_fits(page, directory, monkeypatch, capsys):
    monkeypatch.chdir(directory)
    original_contents = {path: path.read_bytes() for path in directory.iterdir()}
    exec(page.results.script, {})
    assert next(directory.glob("*-fit-parameters.csv")).read_bytes() == get_download(page, "Parameters (CSV)")
    stdout = capsys.readouterr().out
    assert all(f"{value:.3f}" in stdout for value in page.results.fits.to_frame()["estimate"].round(3))
    assert all(path.read_bytes() == content for path, content in original_contents.items())


def test_invalid_files_are_reported_and_valid_files_are_fitted(stub_intervals):
    first_upload = make_upload("ann.csv", simulate_subject(0))
    invalid_trials = simulate_subject(2).astype(object)
    invalid_trials.loc[4, "r_v"] = "oops"
    page = open_page(
        first_upload,
        Upload("ann (1).csv", first_upload.content),
        make_upload("bob.csv", simulate_subject(1)),
        make_upload("cy.csv", invalid_trials),
        make_upload("di.csv", simulate_subject(3, cues.Pointer([-10, 0, 10]))),
        make_upload("ed.csv", simulate_subject(4).assign(level_v=1)),
        Upload("photo.png", b"\x89PNG\0"),
    )
    html = get_visible_html(page)
    assert "di.csv has pointing, but ann.csv has button presses" in html
    assert re.search(r"Left out: ed\.csv .*visual reliability", html)
    for text in ["180 trials of 2 people", "ann (1).csv is a copy", "cy.csv, row 6", "photo.png is not"]:
        assert text in html
    assert run_fits(page).subjects == ["ann", "bob"]


def test_script_reproduces_fits_with_column_options(tmp_path, monkeypatch, capsys):
    trials = pd.concat([simulate_subject(0).assign(drug="on"), simulate_subject(1).assign(drug="off")])
    upload = make_upload("it's mine.csv", trials.fillna({"s_a": 999}).rename(columns={"r_a": "ear"}))
    page = open_page(upload, models=["CausalInference", "Bresciani"])
    assert page.fit_button.disabled
    assert re.search("under “Absent .* cue is marked”", get_error_text(page))
    page.columns_view.settings["s_a"].value = "999"
    page.columns_view.role_menus["r_a"].value = "ear"
    page.columns_view.settings["condition"].value = "drug"
    assert "p_common[on]" in set(run_fits(page).to_frame()["parameter"])
    (tmp_path / upload.name).write_bytes(upload.content)
    assert_script_reproduces_fits(page, tmp_path, monkeypatch, capsys)


def test_script_is_archived_with_files_that_have_duplicate_names(tmp_path, monkeypatch, capsys):
    page = open_page(
        *(make_upload("trials.csv", simulate_subject(seed)) for seed in (0, 1)), models=["Fusion"]
    )
    run_fits(page)
    ZipFile(io.BytesIO(get_download(page, "Python script"))).extractall(tmp_path)
    assert (tmp_path / export.SCRIPT_NAME).read_text() == page.results.script
    assert_script_reproduces_fits(page, tmp_path, monkeypatch, capsys)


def test_factorial_models_are_fitted_compared_and_scripted(tmp_path, monkeypatch, capsys):
    upload = make_upload(
        "ann.csv", simulate_subject(0, cues.LeftRight([-8, -2, 2, 8], report="auditory"), 10)
    )
    page = open_page(upload)
    assert "Cue weights" in select_tab(page, "Psychometrics")
    set_model_control(page, "way", labels.FACTORIAL_MODE)
    set_model_control(page, "observers FixedCriterion", True)
    assert [fit.model.observer for fit in run_fits(page)] == [cues.CausalInference, cues.FixedCriterion]
    html = select_tab(page, "Comparison")
    assert re.search("evidence for each part.*>observer<.*FixedCriterion", html, re.DOTALL)
    (tmp_path / upload.name).write_bytes(upload.content)
    assert_script_reproduces_fits(page, tmp_path, monkeypatch, capsys)
    set_model_control(page, "noises heading", True)
    set_model_control(page, "priors peaked", True)
    assert "FixedCriterion (heading, peaked)" in [model.name for model in run_script_setup(page)["models"]]


def test_script_for_example_data_needs_no_file():
    page = open_page(example.file())
    pd.testing.assert_frame_equal(run_script_setup(page)["trials"], page.columns_view.dataset.trials)


@pytest.mark.parametrize(
    ("task", "model_names"),
    [
        (cues.Pointer([-10, 10], report="visual"), ["Fusion", "Bresciani"]),
        (cues.Unity([-10, 0, 10], levels_v=[1, 2]), ["CausalInference", "Roach"]),
        (
            cues.Several(cues.LeftRight([-8, -2, 2, 8]), cues.Unity([-8, -2, 2, 8])),
            ["CausalInference", "Roach"],
        ),
    ],
)
def test_every_tab_renders_and_escapes_names(task, model_names, stub_intervals):
    unsafe_name = "<i>$x_$"
    tables = [
        simulate_subject(i, task).assign(subject=f"{unsafe_name}{i}", **{unsafe_name: 1}) for i in range(2)
    ]
    page = open_page(*(make_upload(f"{i}.csv", table) for i, table in enumerate(tables)), models=model_names)
    run_fits(page)
    for title in ["Data", "Parameters", "Data against fit", "Comparison", "Python"]:
        html = select_tab(page, title)
        assert 'role="alert"' not in html
        assert "<i>" not in html
        assert ("&lt;i&gt;$x_$" in html) == (title not in ("Comparison", "Python"))


def test_results_match_the_controls_and_fits_are_cached(stub_intervals):
    page = open_page(make_upload("ann.csv", simulate_subject(0)))
    first_fit = run_fits(page)["Bresciani", "ann"]
    set_model_control(page, "Fusion", True)
    assert "sigma_coupling" in get_visible_html(page)
    assert "Not yet fitted with Fusion: everyone" in get_visible_html(page)
    set_model_control(page, "pool", True)
    assert "sigma_coupling" not in get_visible_html(page)
    assert run_fits(page).subjects == ["pooled"]
    assert "has the best BIC" in select_tab(page, "Comparison")
    set_model_control(page, "pool", False)
    for column, expected_fits in [("", []), ("r_v", [first_fit])]:
        page.columns_view.role_menus["r_v"].value = column
        page.wait_for_jobs()
        assert list(page.results.fits) == expected_fits


def test_fits_survive_the_upload_of_an_invalid_file(stub_intervals):
    page = open_page(make_upload("ann.csv", simulate_subject(0).rename(columns={"r_a": "ear"})))
    page.columns_view.role_menus["r_a"].value = "ear"
    fits = list(run_fits(page))
    page.load_files([Upload("paper.pdf", b"%PDF-1.7\n")])
    page.wait_for_jobs()
    assert "paper.pdf" in get_error_text(page)
    assert list(page.results.fits) == fits
    page.load_files([Upload("marks.csv", b"student,mark,year\nann,7,2\n")])
    page.wait_for_jobs()
    assert (page.results, page.back_button.description) == (None, "Back to ann.csv")
    page.back_button.click()
    page.wait_for_jobs()
    assert list(page.results.fits) == fits


def test_misfit_is_reported_until_offsets_are_fitted(stub_intervals):
    observer = cues.Fusion(sigma_v=2, sigma_a=3, sigma_p=30, offset_a=6)
    trials = cues.simulate(observer, cues.Buttons([-10, -5, 0, 5, 10]), 20, rng=0)
    page = open_page(make_upload("ann.csv", trials), models=["Fusion"])
    run_fits(page)
    assert re.match("No fitted model describes.*Untick “No gains", get_error_text(page), re.DOTALL)
    assert not PYTHON_SYNTAX.search(get_error_text(page))
    set_model_control(page, "paper", False)
    assert run_fits(page)["Fusion", 1].parameters["offset_a"] == pytest.approx(6, abs=1.5)
    assert 'role="alert"' not in get_visible_html(page)


def test_assigning_a_column_clears_its_previous_role():
    page = open_page(make_upload("ann.csv", simulate_subject(0)))
    menus = page.columns_view.role_menus
    menus["s_v"].value = "s_a"
    assert menus["s_a"].value == ""
    menus["s_a"].value = "s_v"
    page.wait_for_jobs()
    np.testing.assert_array_equal(page.columns_view.dataset.trials["s_v"], simulate_subject(0)["s_a"])


def test_ambiguous_sheet_or_variable_must_be_selected():
    rows = [["s_v", "s_a", "same"], [0, 0, 1], [0, 5, 0]]
    nested_struct = make_mat_file(study={"gamma": np.eye(3), "trials": simulate_subject(0).to_numpy()})
    for upload, sheet, expected_text in [
        (make_workbook(pilot=rows, main=rows + rows[1:]), "main", "4 trials"),
        (nested_struct, "study.trials", "90 trials"),
    ]:
        page = open_page(upload, models=["Roach"])
        assert page.fit_button.disabled
        assert f"“{labels.SHEET_LABEL}”" in get_error_text(page)
        page.columns_view.sheet_menu.value = sheet
        page.wait_for_jobs()
        assert expected_text in get_visible_html(page)
        assert f"sheet={sheet!r}" in page.results.script


def open_page_with_interrupt(monkeypatch, interrupt):
    """Return a page of three subjects, which calls ``interrupt(page)`` once, during the second fit."""
    original_run = FitJob.run

    def run_with_interrupt(job):
        if job.subject == "bob":
            monkeypatch.setattr(FitJob, "run", original_run)
            interrupt(page)
        return original_run(job)

    monkeypatch.setattr(FitJob, "run", run_with_interrupt)
    subjects = ["ann", "bob", "cy"]
    page = open_page(
        *(make_upload(f"{name}.csv", simulate_subject(seed)) for seed, name in enumerate(subjects))
    )
    return page


def test_stop_retains_finished_fits_and_lists_missing_subjects(monkeypatch, stub_intervals):
    page = open_page_with_interrupt(monkeypatch, lambda page: page.stop_button.click())
    first_fit = run_fits(page)["Bresciani", "ann"]
    status_pattern = r"pl-warning.*Stopped early. 1 of 3 fits made. Not yet fitted with Bresciani: bob, cy"
    assert re.search(status_pattern, get_visible_html(page))
    assert run_fits(page).subjects == ["ann", "bob", "cy"]
    assert page.results.fits["Bresciani", "ann"] is first_fit


def test_model_selected_during_a_batch_is_added_to_it(monkeypatch, stub_intervals):
    page = open_page_with_interrupt(monkeypatch, lambda page: set_model_control(page, "Fusion", True))
    assert len(run_fits(page)) == 6
    assert "Done: 6 fits" in get_visible_html(page)


@pytest.mark.parametrize("coding_name", AMBIGUOUS_CODINGS)
def test_hint_names_the_control_that_resolves_the_error(coding_name):
    trials, options, expected_trials = AMBIGUOUS_CODINGS[coding_name]
    page = open_page(make_upload("lab.csv", trials))
    error_text = get_error_text(page)
    assert not PYTHON_SYNTAX.search(error_text)
    assert page.columns_view.advanced_checkbox.value
    ((option, value),) = options.items()
    control = page.columns_view.settings["s_v" if option == "absent" else option]
    assert f"“{control.description}”" in error_text or option == "absent"
    control.value = (
        " ".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, dict) else str(value)
    )
    page.wait_for_jobs()
    assert_same_trials(page.columns_view.dataset.trials, expected_trials)


@pytest.mark.parametrize(
    "corrupt_trials",
    [
        pytest.param(lambda trials: trials.drop(columns=["r_v", "r_a"]), id="no responses"),
        pytest.param(lambda trials: trials.drop(columns=["s_v", "s_a"]), id="no stimuli"),
        pytest.param(lambda trials: trials.set_axis(list("abcd"), axis=1), id="unknown column names"),
        pytest.param(lambda trials: trials.assign(r_a=["oops", *trials["r_a"][1:]]), id="text in a response"),
        pytest.param(lambda trials: trials.assign(r_a="z", r_v="m"), id="key names as responses"),
        pytest.param(lambda trials: trials.fillna({"s_a": 999}), id="code for an absent cue"),
        pytest.param(lambda trials: trials.assign(r_v=np.nan, r_a=np.nan), id="blank responses"),
        pytest.param(lambda trials: trials.assign(same=7), id="unknown code for same"),
        pytest.param(lambda trials: trials[:0], id="no rows"),
    ],
)
def test_common_errors_contain_no_python_syntax(corrupt_trials):
    page = open_page(make_upload("lab.csv", corrupt_trials(simulate_subject(0))))
    assert not PYTHON_SYNTAX.search(get_error_text(page)), get_error_text(page)


@pytest.mark.parametrize(
    ("option", "value", "expected_ending"),
    [
        ("keys", {0: -10, 1: 10}, "by typing 0=-10 1=10 under “Keys stand for”."),
        ("absent", {"s_a": []}, "by typing never under “Absent auditory cue is marked”."),
        ("missed", ..., "under “Missed response is marked”."),
        ("buttons", [], "under “Responses are”."),
        ("columns", {"r_v": ...}, "under “Visual report”."),
        ("columns", ..., "in the menus below."),
    ],
)
def test_hint_gives_the_control_and_the_text_to_type(option, value, expected_ending):
    message = Message("Invalid.", Hint("Set it", option, value))
    assert format_error(message, labels.OPTION_HINTS) == f"Invalid. Set it {expected_ending}"


def test_text_options_accept_never_and_a_decimal_comma():
    options = reading.parse_text_options({"s_a": labels.NO_CODES, "scale": "0,5"})
    assert options == {"absent": {"s_a": []}, "scale": 0.5}


def test_batch_over_the_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(batch, "MAX_FIT_COUNT", 0)
    page = open_page(make_upload("ann.csv", simulate_subject(0)))
    assert not run_fits(page)
    assert "tick fewer models" in get_error_text(page)


@pytest.mark.parametrize(
    ("text", "expected_value"),
    [
        ("-10,0,10", [-10, 0, 10]),
        ("−7.5, 0, 7.5", [-7.5, 0, 7.5]),
        ("-10,-5, 0,5,10", [-10, -5, 0, 5, 10]),
        ("-7,5; 0; 7,5", [-7.5, 0, 7.5]),
        ("left=-10 2 = 10", {"left": -10, 2: 10}),
    ],
)
def test_parse_mapping_accepts_lists_and_pairs(text, expected_value):
    assert reading.parse_mapping(text) == expected_value


def test_version_1_browser_storage_is_restored_and_rewritten_with_the_same_keys(monkeypatch):
    """The fixture holds the IndexedDB entries that commit 856feb9 wrote for two subjects and two models."""
    payload = (SAVED_DIRECTORY / "fit_storage_v1.json").read_bytes()
    stored_entries, saved_entries = json.loads(payload), {}

    def record_entries(_storage, message, buffers):
        saved_entries.update(zip(message["save"], map(json.loads, buffers), strict=True))

    monkeypatch.setattr(BrowserStorage, "send", record_entries)
    page = FitYourData()
    page._storage._handle_custom_msg({"offset": 0}, [memoryview(payload)])
    page._storage._handle_custom_msg({}, [])
    page.wait_for_jobs()

    assert [file.name for file in page.columns_view.dataset.files] == ["ann.csv", "bob.csv"]
    assert "Done: 4 fits." in get_visible_html(page)
    assert re.search("person bob.*Untick “No gains", get_error_text(page), re.DOTALL)
    assert not PYTHON_SYNTAX.search(get_error_text(page))
    pd.testing.assert_frame_equal(
        pd.read_csv(io.BytesIO(get_download(page, "Parameters (CSV)"))),
        pd.read_csv(SAVED_DIRECTORY / "fit_parameters_v1.csv"),
    )
    assert saved_entries.keys() == stored_entries.keys() - {"files"}  # unchanged files are not sent again
    assert (saved_entries["data"], saved_entries["models"]) == (
        stored_entries["data"],
        stored_entries["models"],
    )
    for name in saved_entries.keys() - {"data", "models"}:
        assert saved_entries[name].keys() == stored_entries[name].keys()
        assert saved_entries[name]["checks"] == stored_entries[name]["checks"]


def test_error_during_a_batch_is_displayed_and_finished_fits_are_retained(monkeypatch):
    def raise_error(fit):
        raise ValueError("no interval")

    monkeypatch.setattr(cues.Fit, "intervals", raise_error)
    page = open_page(make_upload("ann.csv", simulate_subject(0)))
    assert len(run_fits(page)) == 1
    assert get_error_text(page) == "no interval"
    assert "Stopped early." in get_visible_html(page)
    assert "pl-hidden" not in page.fit_button._dom_classes
