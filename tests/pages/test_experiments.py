"""The two experiments in a browser, run by scripted participants."""

import csv
import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from perceptlib import chunks, cues
from perceptlib.io.serialization import format_csv
from perceptlib.io.sources import Upload
from perceptlib.widgets.experiments.shapes import ShapesExperiment
from perceptlib.widgets.experiments.ventriloquist import TASK
from perceptlib.widgets.experiments.ventriloquist_results import FIT_OPTIONS
from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import BrowserClient, download_content, run_server
from tests.pages.participant import Localizer, ShapeLearner

FIXTURE_DIRECTORY = Path(__file__).with_name("saved")
SPECIAL_CHARACTER_NAME = '=1+1;@A1,"<b>Zoë</b>" $x$'


def download_data(participant, name="data.csv"):
    return Upload(name, download_content(participant.page, participant.find_button("Download data")))


def open_files(page, *files):
    page.get_by_role("button", name="Open saved data").click()
    uploads = [{"name": file.name, "mimeType": "text/csv", "buffer": file.content} for file in files]
    page.locator("input[type=file]").set_input_files(uploads)


@pytest.mark.parametrize(("name", "scene_count", "test_count"), [("classroom", 72, 18), ("full", 144, 36)])
def test_targets_and_foils_match_in_shape_frequency_and_outline(name, scene_count, test_count):
    version = ShapesExperiment().versions[name]
    grids = np.array(version["scenes"])
    assert len(np.unique(grids, axis=0)) == scene_count
    assert np.bincount(grids[grids >= 0]).tolist() == [scene_count // 2] * 12
    for role in ("target", "foil"):
        shape_counts = Counter(shape for test in version["tests"] for shape in test[role]["shapes"])
        assert list(shape_counts.values()) == [test_count // 6] * 12
    outlines = [
        sorted((np.array(test[role]["grid"]) >= 0).tobytes() for test in version["tests"])
        for role in ("target", "foil")
    ]
    assert outlines[0] == outlines[1]


def test_shapes_scores_survive_reloads_and_pool_across_files(browser_client):
    learner = ShapeLearner(browser_client)
    page = learner.page
    assert "pair" not in page.inner_text("body")
    learner.start_session(SPECIAL_CHARACTER_NAME)
    displays = learner.watch_scenes(36)
    assert np.diff([display["time"] for display in displays]).tolist() == [1000, 2000] * 36
    learner.reload_page()
    learner.open_stage("Continue")
    learner.watch_scenes(36)
    assert len({str(scene) for scene in learner.scenes}) == len(learner.scenes) == 72
    learner.press_keys("Enter")
    for trial_index in range(18):
        if trial_index == 9:
            learner.advance_clock(4500)  # in the middle of a question
            learner.reload_page()
            partial_file = download_data(learner, "partial.csv")
            learner.open_stage("Continue")
            learner.press_keys("Enter")
        learner.answer_trial(correctly=trial_index % 6 > 0, use_mouse=trial_index == 1)
    page.clock.resume()

    complete_file = download_data(learner)
    choices = chunks.read_choices(complete_file)
    assert choices["correct"].tolist() == [0, 1, 1, 1, 1, 1] * 3
    assert (choices["first"] == choices["target"]).sum() == 9
    assert len(chunks.read_choices(partial_file)) == 9
    escaped_name = list(csv.reader(io.StringIO(format_csv({"name": [SPECIAL_CHARACTER_NAME]}))))[1][0]
    assert choices["subject"][0].startswith(escaped_name + " (")
    expect(page.locator(".pl-finding")).to_contain_text("15 of 18")
    expect(page.locator(".pl-finding")).to_contain_text("<b>Zoë</b>")
    expect(page.locator(".pl-figure-scores")).to_contain_text("Model")

    learner.find_button("New student").click()
    expect(page.locator(".pl-finding")).to_have_count(0)
    assert "Zoë" not in page.inner_text("body")
    learner.start_session(SPECIAL_CHARACTER_NAME)
    learner.relation_counts.clear()
    learner.watch_scenes(72)
    learner.press_keys("Enter")
    for _ in range(6):
        learner.answer_trial()
    learner.press_keys("Escape")
    page.clock.resume()
    same_name_file = download_data(learner, "same name.csv")
    learner.find_button("Back to the start").click()
    expect(page.locator(".pl-experiment li")).to_contain_text(["86% done"])

    open_files(page, complete_file, partial_file, same_name_file)
    expect(page.locator(".pl-finding")).to_contain_text("2 people")
    scores = csv.DictReader(
        io.StringIO(download_content(page, learner.find_button("Download scores")).decode("utf-8-sig"))
    )
    assert sorted((row["correct (%)"], row["trials"]) for row in scores) == [("100", "6"), ("83", "18")]
    wrong_task_file = Upload("wrong task.csv", (FIXTURE_DIRECTORY / "ventriloquist_v1.csv").read_bytes())
    open_files(page, complete_file, wrong_task_file)
    expect(page.locator(".pl-warning")).to_contain_text("wrong task.csv")
    expect(page.locator(".pl-finding")).to_contain_text("15 of 18")


def complete_setup(localizer):
    localizer.run_headphone_check()
    sounds = localizer.learn_positions()
    localizer.press_keys("Enter")
    return sounds


@pytest.mark.main_path
def test_ventriloquist_fit_recovers_parameters_after_reload(browser_client):
    localizer = Localizer(browser_client)
    page = localizer.page
    expect(page.get_by_text("not calibrated")).to_be_visible()
    localizer.start_session("")
    localizer.run_headphone_check(is_swapped=True)
    expect(page.get_by_text("Left and right are swapped")).to_be_visible()
    localizer.press_keys("Enter")
    sounds = complete_setup(localizer)
    assert [
        left_onset - right_onset for left_onset, right_onset in (sound["onsets"] for sound in sounds)
    ] == [-8, -4, 0, 4, 8]
    assert localizer.degrees_per_decibel == pytest.approx(1 / 0.3)
    for _ in range(4):
        localizer.answer_trial(use_mouse=True)
    localizer.press_keys("Enter")
    for trial_index in range(140):
        if trial_index == 65:
            localizer.reload_page()
            localizer.open_stage("Continue")
            complete_setup(localizer)
        if trial_index == 70:
            localizer.press_keys("Enter")
        localizer.answer_trial()
    page.clock.resume()

    trials = cues.read_trials(download_data(localizer), keep="shown_ms")
    assert trials.groupby(["s_v", "s_a"], dropna=False).size().tolist() == [4] * 35
    assert set(trials["shown_ms"].dropna()) == {32}  # two frames of the test's clock
    assert -33 < np.median(localizer.flash_lags_ms) < 0  # drawn about a frame before the sound is heard
    # This participant is calibrated. The page cannot know that, so its intervals are wider.
    calibrated_intervals = cues.fit(
        cues.CausalInference, TASK, trials, paper=True, free=["lapse"]
    ).intervals()
    intervals = cues.fit(cues.CausalInference, TASK, trials, **FIT_OPTIONS).intervals()
    for name, max_width in {"p_common": 0.6, "sigma_v": 1.2, "sigma_a": 4}.items():
        low, high = calibrated_intervals.loc[name, ["low", "high"]]
        assert low < getattr(Localizer, name.upper()) < high < low + max_width
        estimate, low, high = intervals.loc[name, ["estimate", "low", "high"]]
        assert low < getattr(Localizer, name.upper()) < high
        expect(page.locator("tr", has_text=name)).to_contain_text(f"{estimate:.2f}")
    expect(page.locator(".pl-error")).to_have_count(0)
    assert find_accessibility_violations(page) == []


def test_suspended_audio_records_no_trial(browser_client):
    localizer = Localizer(browser_client)
    page = localizer.page
    localizer.start_session("")
    localizer.run_practice()
    localizer.answer_trial()
    localizer.advance_clock(2000)  # the second trial is waiting for its answer
    page.evaluate("recordedAudioContext.suspend()")
    expect(page.get_by_role("alert").filter(has_text="stopped the sound")).to_be_visible()
    localizer.press_keys(3, 3)
    # The promise never resolves, as during a phone call.
    page.evaluate("() => { recordedAudioContext.resume = () => new Promise(() => {}); }")
    localizer.open_stage("Continue")
    localizer.press_keys("Enter")
    assert localizer.advance_clock(6000) == []
    expect(page.get_by_role("alert").filter(has_text="stopped the sound")).to_be_visible()
    page.evaluate("delete recordedAudioContext.resume")
    localizer.open_stage("Continue")
    localizer.press_keys("Enter")
    page.locator(".pl-field").wait_for()
    localizer.answer_trial()
    localizer.press_keys("Escape")
    assert len(download_data(localizer).content.splitlines()) == 1 + 2


@pytest.mark.main_path
def test_saved_design_runs_and_is_recorded_in_results(browser_client, tmp_path):
    chunks.Design([["star", "moon"], ["cup", "key"], ["hat", "pin"]], length=12).save(
        tmp_path / "design.json"
    )
    learner = ShapeLearner(browser_client)
    learner.find_button("Run a saved design").click()
    learner.page.get_by_label("Choose a design").set_input_files(tmp_path / "design.json")
    learner.page.get_by_text("Saved design: about 2 minutes").wait_for()
    learner.start_session("Ana")
    learner.watch_scenes(12)
    assert [len(scene) for scene in learner.scenes] == [4] * 12
    learner.reload_page()
    learner.open_stage("Continue")
    learner.press_keys("Enter")
    for _ in range(12):
        learner.answer_trial()
    learner.page.clock.resume()
    expect(learner.page.locator(".pl-finding")).to_contain_text("fixed combos")
    expect(learner.page.locator(".pl-finding")).to_contain_text("12 of 12")
    expect(learner.page.locator(".pl-figure-scores")).to_contain_text("Model")
    assert find_accessibility_violations(learner.page) == []


def test_version_1_ventriloquist_csv_loads():
    trials = cues.read_trials(FIXTURE_DIRECTORY / "ventriloquist_v1.csv")
    assert trials.iloc[1].tolist() == ["anonymous (389v63)", -10, 5, -10, 5]


def test_version_1_shapes_csv_loads_with_its_design():
    choices = chunks.read_choices(FIXTURE_DIRECTORY / "shapes_v1.csv")
    assert choices["correct"].tolist() == [0, 1, 1, 1, 1, 1]
    assert chunks.Design.from_json(choices["design"][0]) == chunks.Design(["AB", "CD", "EF"], length=4)


def test_version_1_ventriloquist_session_resumes(browser_client):
    storage_json = (FIXTURE_DIRECTORY / "ventriloquist_storage_v1.json").read_text("utf-8")
    (session,) = (item for item in map(json.loads, json.loads(storage_json).values()) if "steps" in item)
    cookie = {"name": "perceptlib-student", "value": session["owner"], "url": browser_client.url}
    browser_client.context.add_cookies([cookie])
    browser_client.context.add_init_script(f"if (location.host) Object.assign(localStorage, {storage_json})")
    localizer = Localizer(browser_client)
    localizer.open_stage("Continue")
    complete_setup(localizer)
    localizer.page.locator(".pl-field").wait_for()
    localizer.answer_trial()
    localizer.press_keys("Escape")
    trials = pd.read_csv(io.BytesIO(download_data(localizer).content))
    assert np.array_equal(trials[["s_v", "s_a"]], np.array(session["steps"][:4], float), equal_nan=True)
    assert np.array_equal(
        trials["r_a"][:3], pd.DataFrame(session["rows"])["r_a"].astype(float), equal_nan=True
    )


def resume_saved_session(browser_client):
    """Resume a session stored by version 1, with 12 of its 18 questions answered."""
    storage_json = (FIXTURE_DIRECTORY / "shapes_storage_v1.json").read_text("utf-8")
    browser_client.context.add_init_script(f"if (location.host) Object.assign(localStorage, {storage_json})")
    learner = ShapeLearner(browser_client)
    learner.open_stage("Continue")
    learner.press_keys("Enter")
    return learner


def test_trials_and_download_work_without_server(browser):
    with run_server() as server:
        browser_client = BrowserClient(browser, server)
        learner = resume_saved_session(browser_client)
    for _ in range(6):
        learner.answer_trial()
    assert len(chunks.read_choices(download_data(learner))) == 18
    browser_client.context.close()


def test_trials_survive_second_tab_full_storage_and_cancelled_deletion(browser_client):
    learner = resume_saved_session(browser_client)
    page = learner.page
    page.evaluate(  # simulates another tab that has completed two more trials
        """() => {
            const key = "perceptlib.shapes/nj6nwc", session = JSON.parse(localStorage[key]);
            session.rows.push(session.rows[0], session.rows[1]);
            localStorage[key] = JSON.stringify({ ...session, done: session.done + 2 });
        }"""
    )
    learner.answer_trial()
    expect(page.get_by_text("went on in another tab")).to_be_visible()
    assert len(chunks.read_choices(download_data(learner))) == 14

    page.evaluate(
        "() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError'); } }"
    )
    learner.open_stage("Continue")
    learner.press_keys("Enter")
    learner.answer_trial()
    expect(page.locator(".pl-stage")).to_contain_text("not storing your answers")
    learner.press_keys("Escape")
    page.clock.resume()
    learner.find_button("Back to the start").click()
    page.once("dialog", lambda dialog: dialog.dismiss())
    learner.find_button("Delete").click()
    assert len(chunks.read_choices(download_data(learner))) == 15

    page.on("dialog", lambda dialog: dialog.accept())
    learner.open_stage("Continue")
    learner.press_keys("Escape")
    page.clock.resume()
    learner.find_button("Stop and see results").click()
    expect(page.locator(".pl-finding")).to_contain_text("of 15")
    learner.find_button("Back to the start").click()
    learner.find_button("Delete").click()
    expect(page.get_by_text("Your sessions")).to_have_count(0)
