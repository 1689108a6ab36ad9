"""The distribution of the class's first responses to one quiz, hidden until the teacher reveals it."""

from collections import Counter
from enum import IntEnum
from functools import partial
from html import escape

from perceptlib.plots.style import format_signed
from perceptlib.widgets import controls, layout
from perceptlib.widgets.lesson import Exercise, Question
from perceptlib.widgets.lesson.text import render_markdown
from perceptlib.widgets.teacher.state import TeacherState, get_valid_responses
from perceptlib.widgets.teacher.views import View, format_bar

MAX_NUMERIC_ROWS = 5


class RevealStage(IntEnum):
    """How much of a poll is visible. The reveal button cycles through the stages."""

    HIDDEN = 0
    VOTES = 1
    ANSWER = 2


#: The label of the reveal button at each stage.
_BUTTON_LABELS = ("Show the votes", "Show the answer", "Hide the votes")


class VotesView(View):
    """A poll for each quiz. It opens on the lesson that most students have open."""

    def __init__(self, state: TeacherState) -> None:
        super().__init__(state)
        self.lesson_menu = controls.dropdown("Lesson", {lesson.title: lesson for lesson in state.lessons})
        self.quiz_menu = controls.dropdown("Question", [])
        self.reveal_button = controls.button("", primary=True)
        previous_button, next_button = controls.button("← Previous"), controls.button("Next →")
        self._prompt_widget, self._chart = layout.html("pl-poll-prompt"), layout.html()
        self.on_change([self.lesson_menu], self._fill_quiz_menu)
        self.on_change([self.quiz_menu], partial(self._set_stage, RevealStage.HIDDEN))
        self.on_click(self.reveal_button, self._advance_stage)
        self.on_click(previous_button, partial(self._move_selection, -1))
        self.on_click(next_button, partial(self._move_selection, 1))
        menus = self.lesson_menu, self.quiz_menu
        toolbar = layout.row(*menus, previous_button, next_button, self.reveal_button)
        self.arrange(toolbar.add_class("pl-poll-toolbar"), self._prompt_widget, self._chart)
        if viewer_counts := Counter(state.open_pages.values()):
            self.lesson_menu.value = max(state.lessons, key=lambda lesson: viewer_counts[lesson.page])
        self._fill_quiz_menu()

    def update_content(self) -> None:
        """Display the selected quiz, and as much of its poll as the stage allows."""
        quiz, students = self.quiz_menu.value, self.state.classwork.students.values()
        votes = [response for student in students for response in get_valid_responses(student, quiz)[:1]]
        self._prompt_widget.value = f"<h2>{escape(quiz.title)}</h2>{render_markdown(quiz.prompt_markdown)}"
        summary_html = f"<b>{len(votes)} of {len(students)}</b> have answered."
        if isinstance(quiz, Question):
            css_class = "pl-votes"
            rows = [(choice, votes.count(choice), choice == quiz.answer_text) for choice in quiz.choices]
        else:
            css_class = "pl-votes pl-numbers"
            rows = [] if self._stage is RevealStage.HIDDEN else _count_numeric_votes(quiz, votes)
            if self._stage is RevealStage.ANSWER:
                summary_html += f" The answer is <b>{escape(quiz.answer_text)}</b>."
        bars_html = "".join(self._format_row(*row, len(votes)) for row in rows)
        self._chart.value = (
            f'<ul class="pl-bars {css_class}">{bars_html}</ul><p class="pl-turnout">{summary_html}</p>'
        )

    def _format_row(self, label: str, vote_count: int, is_correct: bool, total_count: int) -> str:
        """Return the list item of one response."""
        if self._stage is RevealStage.HIDDEN:
            return f"<li><p>{escape(label)}</p>{format_bar()}</li>"
        css_class, fraction = "pl-started", vote_count / (total_count or 1)
        if self._stage is RevealStage.ANSWER:
            css_class, label = ("pl-done", f"✓ {label}") if is_correct else ("pl-incorrect", label)
        caption_html = f"<span><b>{fraction:.0%}</b> ({vote_count})</span>"
        return f"<li><p>{escape(label)}{caption_html}</p>{format_bar((css_class, fraction))}</li>"

    def _fill_quiz_menu(self) -> None:
        """List the selected lesson's quizzes, and select the first."""
        controls.set_options(self.quiz_menu, {quiz.title: quiz for quiz in self.lesson_menu.value.quizzes})

    def _move_selection(self, offset: int) -> None:
        """Select the quiz at ``offset`` from the current one, stopping at either end."""
        self.quiz_menu.index = min(max(self.quiz_menu.index + offset, 0), len(self.quiz_menu.options) - 1)

    def _advance_stage(self) -> None:
        """Go to the next stage, or from the last to the first."""
        self._set_stage(RevealStage((self._stage + 1) % len(RevealStage)))

    def _set_stage(self, stage: RevealStage) -> None:
        """Display the poll at ``stage``."""
        self._stage, self.reveal_button.description = stage, _BUTTON_LABELS[stage]
        self.update_content()


def _count_numeric_votes(exercise: Exercise, votes: list[str]) -> list[tuple[str, int, bool]]:
    """Return (label, count, is correct) for the correct and the most frequent numbers, in ascending order.

    Labels are formatted from the parsed numbers, so text that a student typed is never projected.
    """
    answer = exercise.answer
    numbers = (answer if exercise.grade_response(vote) else exercise.parse_response(vote) for vote in votes)
    tallies = Counter(value or 0 for value in numbers)
    top_numbers = sorted(tallies, key=lambda number: (number != answer, -tallies[number]))[:MAX_NUMERIC_ROWS]
    rows = [
        (format_signed(number, ",.6g"), tallies[number], number == answer) for number in sorted(top_numbers)
    ]
    other_count = len(votes) - sum(tallies[number] for number in top_numbers)
    return [*rows, ("Other numbers", other_count, False)] if other_count else rows
