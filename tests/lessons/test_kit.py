"""Tests of the lesson widgets, and of properties that every lesson must have."""

import json
import math
from pathlib import Path

import ipywidgets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perceptlib.errors import InputError
from perceptlib.plots.style import describe_figure
from perceptlib.widgets.controls import slider
from perceptlib.widgets.lesson import Exercise, Explore, Question
from perceptlib.widgets.lesson.numbers import parse_number
from perceptlib.widgets.lesson.text import render_markdown
from perceptlib.widgets.static_html import render_static_html
from tests.lessons.notebook import LESSON_NAMES, Lesson, get_readout, is_quiz


def create_exercise(answer=0.8, **options):
    """Return an exercise with a tolerance of 0.01."""
    return Exercise("Title", "How much?", answer=answer, tolerance=0.01, solution="Because.", **options)


def submit_response(quiz, response):
    """Enter ``response`` in the text box of ``quiz``, and return the feedback's HTML."""
    quiz.text_box.value = response
    return quiz.feedback.value


CORRECT_RESPONSES = {
    (0.8, ""): [
        "0.8",
        " .8 ",
        "0,8",
        "0,800",
        "4/5",
        "80%",
        "80 per cent",
        "0.79",
        "0.81",
        "w = 0.8",
        "0.8.",
    ],
    (-1, "°"): ["−1", "–1", "—1", "-1°", "- 1 °", "minus one degree", "-1º"],
    (2.4, "°"): ["2.4 deg", "2,4 Degrees", "12/5", "about 2.4°", "≈2.4", "+2.4", "2.4 deg.", "2,401"],
    (52, "%"): ["52 percent", "52 %", "52", "52."],
    (10, ""): ["10 times", "10x", "x10", "10×", "10:1", "10 to 1", "ten", "10-fold", "10 times as probable"],
    (160_000, ""): ["160,000", "160 000", "160\u202f000", "160'000", "1.6e5", "160,000.0"],
    (7, "scenes"): ["7 scenes", "Seven", "7 scene"],
}


@pytest.mark.parametrize(("answer", "unit"), CORRECT_RESPONSES)
def test_every_spelling_of_the_answer_is_graded_correct(answer, unit):
    quiz = create_exercise(answer, unit=unit)
    assert [
        response
        for response in CORRECT_RESPONSES[answer, unit]
        if "Right." not in submit_response(quiz, response)
    ] == []


@pytest.mark.parametrize(
    "response",
    ["about half", "nan", "1e999", "1/0", "<b>x</b>", " ", "10 thousand", "10 times less", "10°", "10 or 20"],
)
def test_non_numeric_response_prompts_for_a_number(response):
    assert "Type one number" in submit_response(create_exercise(10), response)


@given(st.text("0123456789.,-+e/:% x'", max_size=9))
@settings(derandomize=True, max_examples=300, deadline=None)
def test_parse_number_returns_only_finite_values(text):
    assert all(map(math.isfinite, parse_number(text, "")))


def test_incorrect_response_selects_the_matching_advice():
    exercise = create_exercise(10, unit="%", mistakes={66.67: "Use the prior.", 0.1: "Too rare."})
    assert "Use the prior." in submit_response(exercise, "67")
    assert all(
        "as a percentage" in submit_response(exercise, response) for response in ("0.1", "1/10", "0.67")
    )
    assert "Too rare." in submit_response(exercise, "0.1%")
    assert "40 is too high" in submit_response(exercise, "40")
    assert "as a proportion" in submit_response(create_exercise(), "80")
    assert "160,000 is too high" in submit_response(create_exercise(160), "160,000")


def test_response_can_be_graded_restored_and_cleared():
    question, exercise = Question("A or B?", "", {"a": "No.", "b": "Yes."}, "b"), create_exercise()
    assert [question.grade_response(choice) for choice in "abc"] == [False, True, None]
    question.show_response("b")
    exercise.show_response("3")
    assert "Yes." in question.feedback.value and "pl-chosen" in question.buttons["b"]._dom_classes
    assert exercise.text_box.value == "3" and "Not quite." in exercise.feedback.value
    for quiz in (question, exercise):
        quiz.show_response("")
        assert quiz.feedback.value == ""


def test_quiz_titles_are_unique_across_lessons():
    titles = [title for name in LESSON_NAMES for title in Lesson(name).quizzes]
    assert len(set(titles)) == sum(
        bool(is_quiz(cell)) for name in LESSON_NAMES for cell in Lesson(name).cells
    )


def test_responses_saved_in_answer_format_1_keep_their_quiz_and_grade():
    saved_grades = json.loads((Path(__file__).parent / "saved" / "answers_v1.json").read_text("utf-8"))
    quizzes = {title: quiz for name in LESSON_NAMES for title, quiz in Lesson(name).quizzes.items()}
    for title, grades in saved_grades.items():
        assert {response: quizzes[title].grade_response(response) for response in grades} == grades, title


def test_each_choice_has_feedback_in_live_and_static_output():
    question = Question("Title", "Which $x_a$?", {"one": "Too few.", "two": "Just so."}, answer="two")
    assert "<math" in question.prompt.value and question.feedback.value == ""
    question.buttons["one"].click()
    assert "Not quite." in question.feedback.value and "Too few." in question.feedback.value
    question.buttons["two"].click()
    assert "Right." in question.feedback.value
    assert "<summary>one</summary>" in render_static_html(question) and "Because." in render_static_html(
        create_exercise()
    )
    with pytest.raises(InputError) as exc_info:
        Question("Title", "Which?", {"one": ""}, answer="three")
    assert (exc_info.value.parameter, exc_info.value.value) == ("answer", "three")


def test_explore_calls_show_once_per_batch_of_changes():
    calls = []
    panel = Explore(lambda a, b: calls.append((a, b)), {name: slider(name, 1, 0, 2) for name in "ab"}, [])
    panel.set_values(a=2, b=0)
    panel.buttons["Reset"].click()
    assert calls == [(1, 1), (2, 0), (1, 1)]


def test_background_job_displays_its_last_result_or_its_error():
    def compute_multiples(a):
        if a == 0:
            raise ValueError("a is 0")
        yield from (a, 2 * a)

    panel = Explore(str, {"a": slider("a", 1, 0, 2)}, [ipywidgets.HTML()], compute=compute_multiples)
    assert get_readout(panel, a=2) == "4.0"
    panel.set_values(a=0)
    panel.wait_for_jobs()
    assert "a is 0" in panel.message.value and "pl-updating" not in panel.readout._dom_classes


@pytest.mark.parametrize("name", LESSON_NAMES)
def test_off_by_one_responses_and_listed_mistakes_are_graded_incorrect(name):
    for quiz in Lesson(name).quizzes.values():
        if isinstance(quiz, Exercise):
            assert quiz.grade_response(quiz.answer_text)
            assert not any(quiz.grade_response(str(quiz.answer + offset)) for offset in (-1, 1)), quiz.title
            for mistake, advice in quiz.mistakes.items():
                assert render_markdown(advice) in submit_response(quiz, f"{mistake:.4g}{quiz.unit}"), (
                    quiz.title
                )


@pytest.mark.parametrize("name", LESSON_NAMES[:4])
def test_extreme_control_values_give_no_nan_or_error(name):
    for panel in Lesson(name).run_cells():
        for extreme_index in (0, -1):
            for control_name, control in panel.controls.items():
                extreme_values = (
                    control._options_values if hasattr(control, "options") else (control.min, control.max)
                )
                assert "nan" not in get_readout(panel, **{control_name: extreme_values[extreme_index]})


@pytest.mark.parametrize("name", LESSON_NAMES)
def test_initial_panels_are_synchronous_with_static_variants_and_alt_text(name):
    for panel in Lesson(name).run_cells():
        assert panel._compute is None and panel.static_variants
        for figure in panel.figures:
            assert figure.alt != describe_figure(figure.plot.figure) and len(figure.alt.split()) > 4, (
                figure.name
            )
