"""The teacher's page and the merging of a class's work, without a browser."""

import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from perceptlib import chunks, cues, published
from perceptlib.chunks.human_data import get_human_score
from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload
from perceptlib.server import NOTEBOOK_DIRECTORY
from perceptlib.server.kernels.context import KernelContext
from perceptlib.server.store import ItemFormat, RoomStore
from perceptlib.widgets.experiments import build_shapes_page
from perceptlib.widgets.experiments.shapes import ShapesExperiment, read_design
from perceptlib.widgets.experiments.shapes_results import ShapesResults
from perceptlib.widgets.experiments.ventriloquist import TASK
from perceptlib.widgets.experiments.ventriloquist_results import FIT_OPTIONS
from perceptlib.widgets.teacher import TeacherPage, sheets
from perceptlib.widgets.teacher.state import TeacherState, read_course
from perceptlib.widgets.work.classwork import Classwork
from perceptlib.widgets.work.sessions import Session
from tests.widgets.simulated_work import (
    build_answer,
    build_item,
    build_shapes_session,
    build_work_file,
    simulate_ventriloquist_session,
)

TEST_DIRECTORY = Path(__file__).parents[1]
QUESTION_TITLE, EXERCISE_TITLE = "The same chirp, again and again", "The wrong side"
CORRECT_CHOICE, INCORRECT_CHOICE = "Directions scattered around 5°", "5° every time, since nothing changes"


@pytest.fixture(scope="module")
def lesson_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lessons")
    (directory / "lesson1_two_cues.ipynb").write_bytes(
        (NOTEBOOK_DIRECTORY / "lesson1_two_cues.ipynb").read_bytes()
    )
    return directory


@pytest.fixture
def page(lesson_directory):
    return TeacherPage(lesson_directory)


def select_view(page, title):
    """Select a tab, wait for its background jobs, and return it."""
    page.tabs.selector.value = title
    if results := getattr(page.tabs.current_view, "results", None):
        results.wait_for_jobs()
    return page.tabs.current_view


def collect_html(widget):
    """Return the HTML and alternative text of a widget and its descendants."""
    attribute_values = [getattr(widget, name, "") for name in ("value", "alt")]
    return " ".join(
        [
            *(value for value in attribute_values if isinstance(value, str)),
            *map(collect_html, getattr(widget, "children", ())),
        ]
    )


def collect_text(widget):
    """Return the text of a widget and its descendants, without tags."""
    return " ".join(re.sub("<.*?>", " ", collect_html(widget)).split())


def set_kernel_context(monkeypatch, user, room_path):
    """Make this process act as the kernel of a page of ``user``."""
    context = KernelContext(user, room_path, ["http://192.0.2.1:1/join?code=ABCD"])
    for name, value in context.to_environment().items():
        monkeypatch.setenv(name, value)


def test_votes_count_first_responses_and_are_hidden_until_revealed(page):
    page.add_files(
        [
            build_work_file(
                "Ana",
                build_answer(QUESTION_TITLE, INCORRECT_CHOICE),
                build_answer(QUESTION_TITLE, CORRECT_CHOICE),
                build_answer(EXERCISE_TITLE, "rude"),
                build_answer(EXERCISE_TITLE, "32"),
            ),
            build_work_file(
                "Ben",
                build_answer(QUESTION_TITLE, CORRECT_CHOICE),
                build_answer(EXERCISE_TITLE, "15.9 percent"),
            ),
            build_work_file(
                "Cy", build_answer(QUESTION_TITLE, CORRECT_CHOICE), build_answer(EXERCISE_TITLE, "16")
            ),
            build_work_file("Di", build_answer(QUESTION_TITLE, "<b>rude</b>")),
        ]
    )
    votes_view = select_view(page, "Votes")
    assert "3 of 4 have answered" in collect_text(votes_view)
    assert "%" not in collect_html(votes_view)
    votes_view.reveal_button.click()
    assert f"{INCORRECT_CHOICE} 33% (1) {CORRECT_CHOICE} 67% (2)" in collect_text(votes_view)
    assert "✓" not in collect_text(votes_view) and "pl-done" not in collect_html(votes_view)
    votes_view.reveal_button.click()
    assert f"✓ {CORRECT_CHOICE}" in collect_text(votes_view)
    votes_view.quiz_menu.label = EXERCISE_TITLE
    assert "(2)" not in collect_text(votes_view) and "The answer" not in collect_text(votes_view)
    votes_view.reveal_button.click()
    assert "16 67% (2) 32 33% (1)" in collect_text(votes_view)
    assert "rude" not in collect_html(votes_view)


def test_grade_sheet_deduplicates_items_and_escapes_names(page):
    name, first_answer = "=1+1<img>", build_answer(QUESTION_TITLE, INCORRECT_CHOICE)
    partial_file = build_work_file(name, first_answer, build_shapes_session("aaaaaa", [1] * 7))
    complete_file = build_work_file(
        name,
        first_answer,
        build_answer(QUESTION_TITLE, CORRECT_CHOICE),
        build_answer(EXERCISE_TITLE, "16"),
        build_shapes_session("aaaaaa", [1] * 9 + [0] * 9),
    )
    copied_file = build_work_file("Copycat", build_shapes_session("aaaaaa", [1] * 9 + [0] * 9))
    page.add_files(
        [
            complete_file,
            partial_file,
            build_work_file(name, build_answer(QUESTION_TITLE, CORRECT_CHOICE), student_id="namesake"),
            copied_file,
        ]
    )
    page.add_files([complete_file])
    grades = pd.read_csv(io.BytesIO(encode_csv(sheets.build_grade_sheet(page.state))))
    assert grades["name"].tolist() == [f"'{name}", f"'{name} (2)", "Copycat"]
    assert grades.filter(like="Lesson 1").to_numpy().tolist() == [[2, 1, 2], [1, 1, 1], [0, 0, 0]]
    assert grades["Shapes: trials"].tolist() == [18, 0, 0]
    assert grades["Shapes: correct (%)"][0] == 50
    assert len(sheets.build_answer_sheet(page.state)) == 4
    assert "=1+1&lt;img&gt;" in collect_html(select_view(page, "Names and marks"))
    page.projector_checkbox.value = True
    for title in page.tabs.selector.options:
        select_view(page, title)
        assert "Copycat" not in collect_html(page.tabs) and "1+1" not in collect_html(page.tabs)


def test_pooled_results_use_the_first_session_with_enough_trials(page):
    page.add_files(
        [
            build_work_file(
                "Ana", build_shapes_session("a", [1] * 15 + [0] * 5), build_shapes_session("b", [1] * 18)
            ),
            build_work_file(
                "Ben", build_shapes_session("c", [0]), build_shapes_session("d", [1] * 11 + [0] * 9)
            ),
            build_work_file("Cy", build_shapes_session("e", [0])),
        ]
    )
    view_text = collect_text(select_view(page, "Shapes"))
    assert "2 people chose correctly 65%" in view_text
    assert "Not counted: 1 person with fewer than 6 answers" in view_text
    assert re.search(r"Class \(.*n = 2\) 65%; Published people .*; Model", view_text)


def test_pooled_fit_equals_the_fit_of_the_exported_trials(page):
    page.add_files(
        [
            build_work_file(f"p{seed}", simulate_ventriloquist_session(f"code{seed:02}", seed, gain_a=1.4))
            for seed in range(12)
        ]
    )
    view = select_view(page, "Flashes and sounds")
    assert "12 people , 1,680 trials" in collect_text(view)
    estimates = view.results.parameters["estimate"]
    exported_file = Upload(
        "all.csv", encode_csv(sheets.build_trial_sheet(page.state, ItemFormat.VENTRILOQUIST))
    )
    trials = cues.read_trials(exported_file)
    assert trials["subject"].nunique() == 12
    direct_fit = cues.fit(cues.CausalInference, TASK, trials.drop(columns="subject"), **FIT_OPTIONS)
    assert estimates.to_dict() == pytest.approx(
        {name: getattr(direct_fit.observer, name) for name in estimates.index}
    )
    assert estimates["gain_a"] > 1.1  # it is a free parameter
    page.add_files([exported_file])
    assert "13 files are open" in collect_text(page)
    assert len(sheets.build_trial_sheet(page.state, ItemFormat.VENTRILOQUIST)) == 1680


def test_invalid_file_is_reported_by_name_and_others_are_read():
    observer = cues.CausalInference(**published.CAUSAL_INFERENCE_FIT)
    pointer_trials = cues.simulate(observer, cues.Pointer(published.POSITIONS), repeats=4, rng=0).assign(
        subject="Pat"
    )
    expected_reasons = {
        Upload("pointing.csv", encode_csv(pointer_trials)): "not one that this experiment gives",
        Upload("essay.pdf", b"%PDF-1.4\0\1\2"): "left out",
        Upload("other.csv", b"a,b\n1,2\n"): "not a file of either experiment",
        Upload("cut.json", build_work_file("Cut").content[:-5]): "damaged",
        Upload("design.json", chunks.experiment(1).to_json().encode()): "not a file from",
        build_work_file(
            "Half", build_answer(QUESTION_TITLE, CORRECT_CHOICE), build_shapes_session("x", [1, 7])
        ): "Trial 2 of Half",
        build_work_file("Odd", build_item("shapes", "y", rows=5)): "damaged",
    }
    version_1_paths = [
        TEST_DIRECTORY / "pages/saved/ventriloquist_v1.csv",
        *TEST_DIRECTORY.glob("chunks/**/shapes_choices_v1.csv"),
    ]
    classwork = Classwork()
    problems = classwork.read_files(
        [*expected_reasons, *(Upload(path.name, path.read_bytes()) for path in version_1_paths)]
    )
    assert problems.keys() == expected_reasons.keys()
    for file, reason in expected_reasons.items():
        assert file.name in problems[file] and reason in problems[file] and "=" not in problems[file]
    assert len(classwork.students) == 2
    assert [
        len(sessions[0].rows)
        for item_format in (ItemFormat.VENTRILOQUIST, ItemFormat.SHAPES)
        for sessions in classwork.get_sessions(item_format)
    ] == [
        140,
        18,
    ]


def test_room_runs_the_selected_design_and_pools_only_its_sessions(lesson_directory, tmp_path, monkeypatch):
    room = RoomStore(tmp_path / "room.sqlite")
    ana, ben = room.add_student("Ana"), room.add_student("Ben")
    set_kernel_context(monkeypatch, room.find_user(room.teacher_key), room.path)
    page = TeacherPage(lesson_directory)
    design = chunks.Design([["star", "moon", "sun"], ["cup", "key"], ["hat", "pin"]], length=30)
    select_view(page, "Shapes").load_design([Upload("design.json", design.to_json().encode())])

    set_kernel_context(monkeypatch, ana, room.path)
    assert collect_text(TeacherPage(lesson_directory)) == "This page is the teacher&#x27;s."
    (version,) = build_shapes_page().current_view.experiment.versions.values()
    assert version["scenes"] == design.grids(rng=0).tolist()
    assert len(set(version["drawings"])) == 7
    session = build_shapes_session("a", [1] * len(version["tests"]), scenes=30) | {
        "design": version["design"]
    }
    for row, test_trial in zip(session["rows"], version["tests"], strict=True):
        row |= {"kind": test_trial["kind"], "correct": int(test_trial["kind"] != "embedded pair")}
    room.submit_items(ana.id, [session], "try_shapes")
    room.submit_items(ben.id, [build_shapes_session("b", [1] * 18)])
    select_view(page, "Class")
    assert "2 joined 2 working now" in collect_text(page)
    view_text = collect_text(select_view(page, "Shapes"))
    assert "1 person who ran another design" in view_text and "Published" not in view_text
    assert re.search(
        r"Class: triplet \(.*?\) 100%; Model: triplet.*Class: embedded pair \(.*?\) 0%", view_text
    )
    classwork = Classwork()
    assert (
        classwork.read_files(
            [Upload("all.csv", encode_csv(sheets.build_trial_sheet(page.state, ItemFormat.SHAPES)))]
        )
        == {}
    )
    assert json.loads(classwork.get_sessions(ItemFormat.SHAPES)[0][0].design) == json.loads(design.to_json())


def test_published_design_is_compared_with_its_published_scores():
    design, results_panel = chunks.experiment(5), ShapesResults()
    session_item = build_shapes_session("a", [1] * 6, kind="true triplet") | {"design": design.to_json()}
    results_panel.show_sessions([[Session.from_item(session_item, "Ana")]])
    published_score = get_human_score(5, next(test for test in design.tests if test.kind == "true triplet"))
    assert re.search(
        rf"Published people: true triplet \(.*?\) {published_score.percent_correct:.0f}%",
        collect_text(results_panel),
    )


def test_published_designs_are_accepted_and_an_oversized_design_is_rejected():
    for experiment_number in range(1, 6):
        (version,) = ShapesExperiment(chunks.experiment(experiment_number)).versions.values()
        assert len(version["tests"]) >= 12
        assert all(test["target"]["shapes"] != test["foil"]["shapes"] for test in version["tests"])
    oversized_json = chunks.Design(["AB", "CD", "EF"], length=5000).to_json().encode()
    with pytest.raises(ValueError, match="5,000 scenes"):
        read_design([Upload("design.json", oversized_json)])


@pytest.mark.parametrize("sources", [["room"], ["file"], ["room", "file"]], ids="+".join)
def test_version_1_room_and_work_file_give_every_answer_and_trial(lesson_directory, tmp_path, sources):
    fixture_directory, room_path = TEST_DIRECTORY / "server/fixtures", tmp_path / "room.sqlite"
    with closing(sqlite3.connect(room_path)) as database:
        database.executescript((fixture_directory / "room_v1.sql").read_text("utf-8"))
    work_file = Upload("work.json", (fixture_directory / "work_v1.json").read_bytes())
    state = TeacherState(read_course(lesson_directory), room_path if "room" in sources else None)
    assert state.load_work([work_file] if "file" in sources else []) == {}

    expected_answers = [["Zoë", INCORRECT_CHOICE], ["Zoë", CORRECT_CHOICE], ["Zoë", "16"]]
    if "room" in sources:
        expected_answers.append(["Ben", CORRECT_CHOICE])
    assert sheets.build_answer_sheet(state)[["name", "given"]].to_numpy().tolist() == expected_answers
    saved_rows = {item["format"]: item.get("rows") for item in json.loads(work_file.content)["items"]}
    for item_format, trial_count in ((ItemFormat.SHAPES, 18), (ItemFormat.VENTRILOQUIST, 8)):
        ((session,),) = state.classwork.get_sessions(item_format)
        assert session.rows == saved_rows[item_format] and len(session.rows) == trial_count
