"""A teacher and students in real browsers, in a room and without one."""

import io
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.pages.accessibility import find_accessibility_violations
from tests.pages.browser import PHONE, BrowserClient, download_content, run_server
from tests.pages.participant import Localizer, ShapeLearner
from tests.widgets.simulated_work import build_work_file, simulate_ventriloquist_session

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "server/fixtures"
LESSON_NAME = "lesson1_two_cues"
CORRECT_CHOICE, INCORRECT_CHOICE = "Directions scattered around 5°", "5° every time, since nothing changes"
NAME_WITH_MARKUP = "=1+1 <b>Zoë</b>"


def find_button(page, label):
    """Return the first visible button whose label contains ``label``."""
    return page.get_by_role("button", name=label).locator("visible=true").first


def download_sheet(page, button_label):
    """Click a download button, and parse its CSV file."""
    return pd.read_csv(io.BytesIO(download_content(page, find_button(page, button_label))))


def open_lesson(browser_client):
    """Open ``LESSON_NAME``, and wait for its quizzes."""
    page = browser_client.open_notebook(LESSON_NAME, ready=".pl-work")
    find_button(page, CORRECT_CHOICE).wait_for()
    return page


def find_exercise(page):
    """Return the locator of one numeric exercise."""
    return page.locator(".pl-quiz", has_text="The wrong side")


def type_answer(page, response):
    """Submit ``response`` to the exercise."""
    find_exercise(page).locator("input").press_sequentially(response)
    find_exercise(page).locator("input").press("Enter")


def open_work_file(page, work_file):
    """Choose ``work_file`` under "Open my work"."""
    if "PERCEPTLIB_FIREFOX" in os.environ:  # Playwright receives no file chooser event from Firefox
        return page.locator(".pl-work input[type=file]").set_input_files(work_file)
    with page.expect_file_chooser() as chooser:
        find_button(page, "Open my work").click()
    chooser.value.set_files(work_file)


def wait_for_submission(page):
    """Wait until the room has every item."""
    expect(page.locator(".pl-work")).to_contain_text("All handed in")


def complete_shapes_session(browser_client, error_count):
    """Complete the shapes experiment with ``error_count`` incorrect choices."""
    learner = ShapeLearner(browser_client)
    learner.open_stage("Start")
    learner.watch_scenes(72)
    learner.press_keys("Enter")
    for trial_index in range(18):
        learner.answer_trial(correctly=trial_index >= error_count)
    learner.page.clock.resume()
    wait_for_submission(learner.page)
    learner.page.goto("about:blank")


def complete_ventriloquist_session(browser_client):
    """Complete the minimum number of trials that the pooled results include."""
    localizer = Localizer(browser_client)
    localizer.open_stage("Start")
    localizer.run_practice()
    for _ in range(70):
        localizer.answer_trial()
    localizer.press_keys("Escape")
    localizer.page.clock.resume()
    wait_for_submission(localizer.page)
    localizer.page.goto("about:blank")


def test_class_workflow_from_joining_to_pooled_results_and_grades(browser, tmp_path):
    with run_server("--room", tmp_path / "room.sqlite") as server:
        teacher_client = BrowserClient(browser, server)
        teacher_page = teacher_client.open_teacher_page()
        student_clients = {
            name: BrowserClient(browser, server, PHONE) for name in ("Ana", "Ben", NAME_WITH_MARKUP)
        }
        for (name, student_client), choice in zip(
            student_clients.items(), (CORRECT_CHOICE, CORRECT_CHOICE, INCORRECT_CHOICE), strict=True
        ):
            student_client.join_room(name)
            page = open_lesson(student_client)
            find_button(page, choice).click()
            wait_for_submission(page)
        expect(teacher_page.locator(".pl-tiles")).to_contain_text("3 joined")
        find_button(teacher_page, "Votes").click()
        expect(teacher_page.locator(".pl-turnout")).to_contain_text("3 of 3")
        expect(teacher_page.locator(".pl-votes")).not_to_contain_text("%")
        find_button(teacher_page, "Show the votes").click()
        expect(teacher_page.locator(".pl-votes li", has_text=CORRECT_CHOICE)).to_contain_text("67%")
        assert find_accessibility_violations(teacher_page) == []

        for path in ("/voila/render/teacher.ipynb", "/room/teacher/invite", "/room/work?student=other"):
            assert student_client.context.request.get(student_client.url + path).status == 403
        items = student_client.context.request.get(f"{student_client.url}/room/work").json()["items"]
        assert [item["given"] for item in items] == [INCORRECT_CHOICE]

        find_button(teacher_page, "Shapes").click()
        for error_count, (name, student_client) in zip((3, 6, 9), student_clients.items(), strict=True):
            page = student_client.context.pages[-1]
            if name != "Ana":  # the other students upload a ventriloquist session
                work_file = build_work_file(
                    name, simulate_ventriloquist_session(f"home0{error_count}", error_count, repeats=2)
                )
                upload = {"name": work_file.name, "mimeType": "text/plain", "buffer": work_file.content}
                with page.expect_response(
                    lambda response: "ventriloquist" in (response.request.post_data or "")
                ):
                    open_work_file(page, upload)
            page.goto("about:blank")
            complete_shapes_session(student_client, error_count)
        complete_ventriloquist_session(student_clients["Ana"])
        expect(teacher_page.locator(".pl-finding")).to_contain_text("3 people chose correctly 67%")
        expect(teacher_page.locator(".pl-figure-scores")).to_contain_text("Model")
        assert "pair" not in teacher_page.locator(".pl-finding").inner_text()
        teacher_page.get_by_label("Give the secret away").check()
        expect(teacher_page.get_by_text("six fixed pairs")).to_be_visible()
        find_button(teacher_page, "Flashes and sounds").click()
        expect(teacher_page.locator(".pl-finding")).to_contain_text("3 people, 210 trials")
        expect(teacher_page.locator(".pl-figure-pull")).to_contain_text("Published people")
        assert find_accessibility_violations(teacher_page) == []

        find_button(teacher_page, "Names and marks").click()
        expect(teacher_page.locator(".pl-roster")).to_contain_text(NAME_WITH_MARKUP)
        assert find_accessibility_violations(teacher_page) == []
        grades = download_sheet(teacher_page, "Marks sheet")
        assert grades["name"].tolist() == ["Ana", "Ben", f"'{NAME_WITH_MARKUP}"]
        assert grades["Lesson 1: right first time"].tolist() == [1, 1, 0]
        assert grades["Shapes: correct (%)"].tolist() == [83, 67, 50]
        assert (
            download_sheet(teacher_page, "All trials: flashes").groupby("subject").size().tolist() == [70] * 3
        )
        teacher_page.get_by_label("Projector view").check()
        expect(teacher_page.locator(".pl-teacher")).not_to_contain_text("Ana")
        for browser_client in (teacher_client, *student_clients.values()):
            browser_client.close()
            assert browser_client.page_errors == browser_client.external_requests == []


def test_work_survives_a_killed_server_and_is_hidden_after_sign_out(browser, tmp_path):
    room_path = tmp_path / "room.sqlite"
    with run_server("--room", room_path) as server:
        shared_client = BrowserClient(browser, server)
        shared_client.join_room("Ana")
        lesson_page = open_lesson(shared_client)
        find_button(lesson_page, INCORRECT_CHOICE).click()
        learner = ShapeLearner(shared_client)
        learner.open_stage("Start")
        learner.watch_scenes(72)
        learner.press_keys("Enter")
        for _ in range(9):
            learner.answer_trial()
        server.process.kill()
        server.process.wait()
    for _ in range(9):
        learner.answer_trial()
    learner.page.clock.resume()
    find_button(lesson_page, CORRECT_CHOICE).click()
    type_answer(lesson_page, "16")
    expect(lesson_page.locator(".pl-work")).to_contain_text("out of reach")

    with run_server("--room", room_path, port=server.port):
        wait_for_submission(learner.page)
        lesson_page.reload()
        expect(lesson_page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)
        expect(find_exercise(lesson_page)).to_contain_text("Right.")
        wait_for_submission(lesson_page)
        with closing(sqlite3.connect(room_path)) as database:
            items = [json.loads(item_json) for (item_json,) in database.execute("SELECT item FROM work")]
        assert sorted(item["given"] for item in items if "given" in item) == [
            "16",
            INCORRECT_CHOICE,
            CORRECT_CHOICE,
        ]
        assert [len(item["rows"]) for item in items if "rows" in item] == [18]

        lesson_page.goto(f"{shared_client.url}/leave")
        return_code = lesson_page.locator(".code").inner_text()
        find_button(lesson_page, "Leave").click()
        shared_client.join_room("Ben")
        learner.page.evaluate("dispatchEvent(new Event('focus'))")  # the tab that Ana left open
        expect(learner.page.get_by_text("Finished. Thank you!")).to_have_count(0)
        ben_page = shared_client.open_notebook("try_shapes", ready=".pl-experiment form")
        assert "Ana" not in ben_page.inner_text("body")
        assert shared_client.context.request.get(f"{shared_client.url}/room/work").json() == {"items": []}
        shared_client.close()

        second_client = BrowserClient(browser, server)
        page = second_client.context.new_page()
        page.goto(f"{server.url}/join?page={LESSON_NAME}&code={return_code}")
        find_button(page, "Join").click()
        expect(page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)
        second_client.close()


@pytest.mark.main_path
def test_work_without_a_room_persists_and_round_trips_through_a_work_file(browser_client):
    page = open_lesson(browser_client)
    find_button(page, CORRECT_CHOICE).press("Enter")
    type_answer(page, "32")
    page.get_by_role("link", name="perceptlib").first.click()
    page.locator(".pl-cards").first.wait_for()
    page.go_back()
    expect(page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)
    expect(find_exercise(page).locator("input")).to_have_value("32")
    find_button(page, "Go to my last answer").click()
    expect(find_exercise(page).locator("input")).to_be_focused()
    page.on("dialog", lambda dialog: dialog.accept("Zoë"))
    work_file = {
        "name": "work.json",
        "mimeType": "text/plain",
        "buffer": download_content(page, find_button(page, "Download my work")),
    }

    browser_client.context.clear_cookies()  # as closing the browser does
    page.reload()
    find_button(page, "Continue earlier work").wait_for()
    assert "Zoë" not in page.inner_text("body") and page.locator(".pl-chosen").count() == 0
    find_button(page, "Continue earlier work").click()
    expect(page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)
    find_button(page, "New student").click()
    expect(page.locator(".pl-chosen")).to_have_count(0)

    page.evaluate("localStorage.clear()")
    open_work_file(page, {**work_file, "buffer": b"%PDF"})
    expect(page.locator(".pl-work")).to_contain_text("work.json is not a file from")
    open_work_file(page, work_file)
    expect(page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)

    teacher_page = browser_client.open_notebook("teacher", ready=".pl-drop")
    teacher_page.locator("input[type=file]").set_input_files(
        [work_file, {**work_file, "name": "essay.pdf", "buffer": b"%PDF\0"}]
    )
    expect(teacher_page.locator(".pl-warning")).to_contain_text("essay.pdf is left out")
    teacher_page.reload()
    expect(teacher_page.get_by_text("1 file is open")).to_be_visible()
    find_button(teacher_page, "Names and marks").click()
    assert download_sheet(teacher_page, "All answers")[["name", "given", "right"]].to_numpy().tolist() == [
        ["Zoë", CORRECT_CHOICE, 1],
        ["Zoë", "32", 0],
    ]


def test_version_1_browser_storage_restores_each_student(browser_client):
    saved_storage = json.loads((FIXTURE_DIRECTORY / "lesson_storage_v1.json").read_text("utf-8"))
    context = browser_client.context
    context.add_cookies(
        [
            {"name": name, "value": value, "url": browser_client.url}
            for name, value in saved_storage["cookies"].items()
        ]
    )
    context.add_init_script(
        f"if (location.host) Object.assign(localStorage, {json.dumps(saved_storage['localStorage'])})"
    )
    page = open_lesson(browser_client)
    expect(page.locator(".pl-chosen")).to_have_text(INCORRECT_CHOICE)
    expect(find_exercise(page).locator("input")).to_have_value("")
    page.on("dialog", lambda dialog: dialog.accept("zoe"))
    find_button(page, "Continue earlier work").click()
    expect(page.locator(".pl-work")).to_contain_text("Zoë")
    expect(find_exercise(page).locator("input")).to_have_value("16")
    work_document = json.loads(download_content(page, find_button(page, "Download my work")))
    responses = [item["given"] for item in work_document["items"]]
    assert responses == [INCORRECT_CHOICE, CORRECT_CHOICE, "16", INCORRECT_CHOICE]


def test_version_1_work_file_round_trips_through_the_browser(browser_client):
    page = open_lesson(browser_client)
    open_work_file(page, FIXTURE_DIRECTORY / "work_v1.json")
    expect(page.locator(".pl-chosen")).to_have_text(CORRECT_CHOICE)
    content = download_content(page, find_button(page, "Download my work"))
    assert json.loads(content) == json.loads((FIXTURE_DIRECTORY / "work_v1.json").read_bytes())
