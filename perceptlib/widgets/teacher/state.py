"""The state that the teacher's views display: the course, and the class's current work."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ipywidgets import Widget

from perceptlib.io.sources import Upload
from perceptlib.server.store import RoomStore
from perceptlib.widgets import lesson as lesson_kit
from perceptlib.widgets.experiments.results import Results
from perceptlib.widgets.experiments.shapes_results import ShapesResults
from perceptlib.widgets.experiments.ventriloquist_results import VentriloquistResults
from perceptlib.widgets.lesson import Quiz
from perceptlib.widgets.work.classwork import Classwork, Student

#: A student is absent after this long without a heartbeat. A visible page sends one every 15 seconds.
PRESENCE_TIMEOUT_SECONDS = 45
_QUIZ_CELL_PATTERN = re.compile(r"^(Question|Exercise)\(", re.MULTILINE)


@dataclass(frozen=True)
class Lesson:
    """One lesson. ``page`` is its notebook's file name without the extension."""

    page: str
    title: str
    quizzes: list[Quiz]


@dataclass(frozen=True)
class Experiment:
    """One experiment. ``page`` is its notebook's file name without the extension."""

    page: str
    title: str
    results_class: type[Results]


VENTRILOQUIST = Experiment("try_ventriloquist", "Flashes and sounds", VentriloquistResults)
SHAPES = Experiment("try_shapes", "Shapes", ShapesResults)
EXPERIMENTS = (VENTRILOQUIST, SHAPES)
Activity = Lesson | Experiment


def read_course(notebook_directory: Path) -> list[Lesson]:
    """Return the lessons in ``notebook_directory`` that have quizzes.

    The quizzes are used only for grading, so their widgets are closed and no browser has to build them.
    """
    created_widgets: list[Widget] = []
    Widget.on_widget_constructed(created_widgets.append)
    try:
        lessons = map(_read_lesson, sorted(notebook_directory.glob("lesson*.ipynb")))
        return [lesson for lesson in lessons if lesson.quizzes]
    finally:
        Widget.on_widget_constructed(None)
        for widget in created_widgets:
            widget.close()


def _read_lesson(path: Path) -> Lesson:
    """Evaluate the cells of one notebook that construct a quiz."""
    notebook = json.loads(path.read_text("utf-8"))
    sources = ("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    quizzes = [eval(source, vars(lesson_kit).copy()) for source in filter(_QUIZ_CELL_PATTERN.search, sources)]
    return Lesson(path.stem, notebook["metadata"].get("title", path.stem), quizzes)


class TeacherState:
    """The work from an optional room and from uploaded files.

    Attributes
    ----------
    activities : list
        The experiments, followed by ``lessons``.
    classwork : Classwork
        The work of every student.
    open_pages : dict
        The page that each present student has open, by student id.
    """

    def __init__(self, lessons: Sequence[Lesson], room_path: Path | None) -> None:
        self.lessons = lessons
        self.activities: list[Activity] = [*EXPERIMENTS, *lessons]
        self.room = RoomStore(room_path) if room_path else None
        self.open_pages: dict[str, str] = {}
        self.load_work([])

    def load_work(self, files: Sequence[Upload]) -> dict[Upload, str]:
        """Rebuild ``classwork`` from the room and ``files``. Return a message for each rejected file."""
        self.classwork, self._last_change_id = Classwork(), 0
        self.poll_room()
        return self.classwork.read_files(files)

    def compute_class_progress(self, activity: Activity) -> dict[str, float]:
        """Return the completed fraction of ``activity``, by the id of each student who has started it."""
        students = self.classwork.students.items()
        progress = {student_id: _compute_progress(student, activity) for student_id, student in students}
        return {student_id: fraction for student_id, fraction in progress.items() if fraction is not None}

    def poll_room(self) -> None:
        """Add the room's new students and items, and update ``open_pages``."""
        if not self.room:
            return
        changes = self.room.read_changes(self._last_change_id)
        self.room.reload_users()  # after the changes, so that the author of each is among the users
        for student in self.room.students:
            self.classwork.add_student(student.id, student.name)
        students = self.classwork.students
        for change_id, student_id, item in changes:
            self._last_change_id = change_id
            if student_id in students:
                with suppress(ValueError):  # no page sends an invalid item, and one must not block the rest
                    self.classwork.add_item(student_id, item)
        open_pages = self.room.read_open_pages(since=time.time() - PRESENCE_TIMEOUT_SECONDS)
        self.open_pages = {user_id: page for user_id, page in open_pages.items() if user_id in students}


def get_valid_responses(student: Student, quiz: Quiz) -> list[str]:
    """Return a student's responses to ``quiz``, oldest first, without those that cannot be graded."""
    responses = student.get_responses(quiz.title)
    return [response for response in responses if quiz.grade_response(response) is not None]


def _compute_progress(student: Student, activity: Activity) -> float | None:
    """Return the fraction of ``activity`` that ``student`` has completed, or None if it is not started."""
    if isinstance(activity, Lesson):
        answered_count = sum(bool(get_valid_responses(student, quiz)) for quiz in activity.quizzes)
        return answered_count / len(activity.quizzes) if answered_count else None
    sessions = student.get_sessions(activity.results_class.format)
    # A CSV file does not record the planned length, so its session is complete if it is long enough to count.
    csv_progress = float(activity.results_class.select_session(sessions) is not None)
    fractions = (csv_progress if session.progress is None else session.progress for session in sessions)
    return max(fractions, default=None)
