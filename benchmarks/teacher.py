"""Time the room's store and the teacher's views, for simulated students who have completed the course."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Case, print_report
from perceptlib.server import NOTEBOOK_DIRECTORY
from perceptlib.server.store import RoomStore
from perceptlib.widgets.experiments.results import Results
from perceptlib.widgets.teacher import sheets
from perceptlib.widgets.teacher.state import EXPERIMENTS, TeacherState, read_course
from perceptlib.widgets.teacher.views import OverviewView, RosterView, View
from perceptlib.widgets.teacher.votes import VotesView
from perceptlib.widgets.work.sessions import Session
from tests.widgets.simulated_work import (
    build_answer,
    build_shapes_session,
    build_work_file,
    simulate_ventriloquist_session,
)


def update_view(view: View) -> None:
    """Do the work of one poll of the teacher's page."""
    view.state.poll_room()
    view.update_content()


def pool_sessions(results: Results, sessions_by_student: list[list[Session]]) -> None:
    """Fit and draw the pooled results."""
    results.show_sessions(sessions_by_student)
    results.wait_for_jobs()


def generate_cases(student_count: int, directory: Path) -> Iterator[Case]:
    """Fill a room in ``directory``, and yield the operations to time."""
    lessons, room, work_files = read_course(NOTEBOOK_DIRECTORY), RoomStore(directory / "room.sqlite"), []
    for index in range(student_count):
        items = [build_answer(quiz.title, quiz.answer_text) for lesson in lessons for quiz in lesson.quizzes]
        items.append(build_shapes_session(str(index), [1, 1, 0] * 6))
        items.append(simulate_ventriloquist_session(str(index), index))
        student_id = room.add_student(f"Student {index}").id
        room.submit_items(student_id, items)
        work_files.append(build_work_file(student_id, *items))
    size_label = f"{student_count} students, {len(json.dumps(items)) / 1000:.0f} kB each"
    yield Case(
        "Hand in an answer",
        size_label,
        lambda: room.submit_items(student_id, [build_answer("Night falls", "1")]),
    )
    yield Case("Open the room", size_label, partial(TeacherState, lessons, room.path))
    yield Case("Open the files", size_label, partial(TeacherState(lessons, None).load_work, work_files))
    state = TeacherState(lessons, room.path)
    views = {"Overview": OverviewView(state, ""), "Votes": VotesView(state), "Roster": RosterView(state)}
    for view_name, view in views.items():
        yield Case(f"Update {view_name}", size_label, partial(update_view, view))
    for experiment in EXPERIMENTS:
        results = experiment.results_class()
        sessions_by_student = state.classwork.get_sessions(results.format)
        yield Case(
            f"Pool {experiment.title}", size_label, partial(pool_sessions, results, sessions_by_student)
        )
    yield Case("Marks sheet", size_label, partial(sheets.build_grade_sheet, state))


def main() -> None:
    """Print the report for 100 students."""
    with tempfile.TemporaryDirectory() as directory:
        print_report(generate_cases(100, Path(directory)))


if __name__ == "__main__":
    main()
