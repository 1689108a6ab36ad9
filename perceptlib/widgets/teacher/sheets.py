"""The spreadsheets that the teacher downloads."""

from collections.abc import Iterator

import pandas as pd

from perceptlib.errors import InputError
from perceptlib.widgets.teacher.state import EXPERIMENTS, TeacherState, get_valid_responses
from perceptlib.widgets.work.classwork import Student
from perceptlib.widgets.work.sessions import Row, build_trial_table


def build_grade_sheet(state: TeacherState) -> pd.DataFrame:
    """Return one row for each student, with counts for each lesson and scores for each experiment."""
    students = state.classwork.students.values()
    return _build_sheet([dict(_iterate_grades(state, student)) for student in students])


def build_answer_sheet(state: TeacherState) -> pd.DataFrame:
    """Return one row for each attempt at each quiz."""
    rows = [
        {"name": student.display_name, "lesson": lesson.title, "question": quiz.title, "attempt": attempt}
        | {"given": response, "right": int(bool(quiz.grade_response(response)))}
        for student in state.classwork.students.values()
        for lesson in state.lessons
        for quiz in lesson.quizzes
        for attempt, response in enumerate(get_valid_responses(student, quiz), 1)
    ]
    return _build_sheet(rows)


def build_trial_sheet(state: TeacherState, item_format: str) -> pd.DataFrame:
    """Return every trial of one experiment, including sessions that the pooled results exclude."""
    sessions = [session for sessions in state.classwork.get_sessions(item_format) for session in sessions]
    return _build_sheet(build_trial_table(sessions))


def _iterate_grades(state: TeacherState, student: Student) -> Iterator[tuple[str, object]]:
    """Yield the column names and values of one student's row of the grade sheet."""
    yield "name", student.display_name
    for lesson in state.lessons:
        responses_by_quiz = {quiz: get_valid_responses(student, quiz) for quiz in lesson.quizzes}
        grades_by_quiz = [list(map(quiz.grade_response, responses_by_quiz[quiz])) for quiz in lesson.quizzes]
        lesson_label = lesson.title.partition(".")[0]
        yield f"{lesson_label}: answered (of {len(lesson.quizzes)})", sum(map(bool, grades_by_quiz))
        yield f"{lesson_label}: right first time", sum(grades[:1] == [True] for grades in grades_by_quiz)
        yield f"{lesson_label}: right in the end", sum(map(any, grades_by_quiz))
    for experiment in EXPERIMENTS:
        sessions = student.get_sessions(experiment.results_class.format)
        yield f"{experiment.title}: trials", max((len(session.rows) for session in sessions), default=0)
        if scored_session := experiment.results_class.select_session(sessions):
            for score_name, score in experiment.results_class.compute_scores(scored_session).items():
                yield f"{experiment.title}: {score_name}", score


def _build_sheet(rows: list[Row] | pd.DataFrame) -> pd.DataFrame:
    """Return ``rows`` with the object dtype, which keeps integers beside missing values."""
    if not len(rows):
        raise InputError("Nothing has been handed in for this sheet yet.")
    return pd.DataFrame(rows, dtype=object)
