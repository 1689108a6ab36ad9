"""A lesson's multiple-choice questions and numerical exercises, and the widget that restores responses."""

import re
from collections.abc import Mapping
from functools import partial
from html import escape
from weakref import WeakValueDictionary

import anywidget
from ipywidgets import HTML, Widget

from perceptlib._validation import validate_choice
from perceptlib.plots.style import append_unit, format_signed
from perceptlib.widgets import controls, work
from perceptlib.widgets.assets import read_assets
from perceptlib.widgets.layout import column, html, row
from perceptlib.widgets.lesson.numbers import parse_number
from perceptlib.widgets.lesson.text import LessonPanel, render_markdown
from perceptlib.widgets.panel import PAGE_LOCK

_quizzes_by_title: WeakValueDictionary[str, "Quiz"] = WeakValueDictionary()
#: Saved responses to quizzes that do not exist yet, as when JupyterLab runs a lesson cell by cell.
_pending_responses: dict[str, str] = {}


class Quiz(LessonPanel):
    """The base class of :class:`Question` and :class:`Exercise`.

    Parameters
    ----------
    category : str
        The word before the title: "Question" or "Exercise".
    title : str
        The title. It is the key of saved responses, so it must be unique within the course.
    prompt : str
        The question, as Markdown.

    Attributes
    ----------
    answer_text : str
        The correct answer, as the teacher's answer key shows it.
    """

    answer_text: str
    _details_html: str  # collapsed sections, which replace the controls in an exported lesson

    def __init__(self, category: str, title: str, prompt: str) -> None:
        super().__init__("pl-quiz")
        self.title, self.prompt_markdown = title, prompt
        name = escape(title)
        heading = f'<div class="pl-quiz-title" data-question="{name}">{category} <span>{name}</span></div>'
        self.prompt, self.feedback = HTML(heading + render_markdown(prompt)), html("pl-feedback")

    def grade_response(self, response: str) -> bool | None:
        """Decide whether a response is correct.

        Parameters
        ----------
        response : str
            The chosen option, or the typed text.

        Returns
        -------
        bool or None
            Whether it is correct, or None if it is not one of the choices or not a number.
        """
        raise NotImplementedError

    def show_response(self, response: str) -> None:
        """Display a response as the student's, with its feedback.

        Parameters
        ----------
        response : str
            The chosen option, or the typed text. An empty string clears the response and the feedback.
        """
        raise NotImplementedError

    def to_static(self) -> Widget:
        """Create the version of this quiz for an exported lesson.

        Returns
        -------
        ipywidgets.Widget
            A panel with the prompt, and with the feedback or the solution in collapsed sections.
        """
        panel = LessonPanel("pl-quiz")
        panel.arrange(self.prompt, HTML(self._details_html))
        return panel

    def _register_quiz(self) -> None:
        """Let :class:`MyWork` find this quiz, and display a saved response that arrived before it."""
        _quizzes_by_title[self.title] = self
        if self.title in _pending_responses:
            self.show_response(_pending_responses.pop(self.title))


class Question(Quiz):
    """A multiple-choice question, with feedback for each choice.

    Parameters
    ----------
    title : str
        The title. It is the key of saved responses, so it must be unique within the course.
    prompt : str
        The question, as Markdown.
    choices : mapping of str to str
        The feedback, as Markdown, for each choice, which is plain text.
    answer : str
        The correct choice.

    Raises
    ------
    InputError
        If ``answer`` is not one of ``choices``.

    Examples
    --------
    >>> question = Question("Two cues", "Two cues are...", {"better": "Yes.", "worse": "No."}, "better")
    >>> question.grade_response("worse")
    False
    """

    def __init__(self, title: str, prompt: str, choices: Mapping[str, str], answer: str) -> None:
        super().__init__("Question", title, prompt)
        self.choices, self.answer_text = choices, validate_choice("answer", answer, choices)
        self._feedback_html = {text: _render_feedback(text == answer, choices[text]) for text in choices}
        self._details_html = _render_details(self._feedback_html)
        self.buttons = {choice: controls.button(choice).add_class("pl-choice") for choice in choices}
        for choice, button in self.buttons.items():
            self.on_click(button, partial(self.show_response, choice))
        self.arrange(self.prompt, column(*self.buttons.values()), self.feedback)
        self._register_quiz()

    def grade_response(self, response: str) -> bool | None:
        """Decide whether a response is the correct choice.

        Parameters
        ----------
        response : str
            The text of a choice.

        Returns
        -------
        bool or None
            Whether it is correct, or None if it is not one of ``choices``.
        """
        return response == self.answer_text if response in self.choices else None

    def show_response(self, response: str) -> None:
        """Highlight a choice and display its feedback.

        Parameters
        ----------
        response : str
            The text of a choice. Any other text clears the highlight and the feedback.
        """
        for choice, button in self.buttons.items():
            controls.toggle_class(button, "pl-chosen", choice == response)
        self.feedback.value = self._feedback_html.get(response, "")


class Exercise(Quiz):
    """A question whose answer is a number, with an optional hint and a worked solution.

    A response may have a unit, a decimal comma or grouped digits, or be a fraction or a ratio.

    Parameters
    ----------
    title : str
        The title. It is the key of saved responses, so it must be unique within the course.
    prompt : str
        The question, as Markdown.
    answer : float
        The correct number, in ``unit``.
    tolerance : float
        The largest absolute error that counts as correct, in ``unit``.
    solution : str
        The worked solution, as Markdown.
    unit : str, optional
        The unit, such as "%", "°" or "scenes".
    hint : str, optional
        A hint, as Markdown.
    mistakes : mapping of float to str, optional
        Advice, as Markdown, for each likely wrong number. A response matches a number if it is within
        ``tolerance`` or 4% of it.

    Examples
    --------
    >>> exercise = Exercise("Weight", "What is 4 / 5?", answer=0.8, tolerance=0.01, solution="0.8")
    >>> exercise.grade_response("80%")
    True
    """

    def __init__(
        self,
        title: str,
        prompt: str,
        *,
        answer: float,
        tolerance: float,
        solution: str,
        unit: str = "",
        hint: str = "",
        mistakes: Mapping[float, str] | None = None,
    ) -> None:
        super().__init__("Exercise", title, prompt)
        self.answer, self.tolerance, self.unit, self.mistakes = answer, tolerance, unit, mistakes or {}
        self.answer_text = format_signed(answer) + (unit if unit in ("", "%", "°") else f" {unit}")
        sections = (("Hint", hint), ("Solution", solution))
        self._details_html = _render_details({name: render_markdown(text) for name, text in sections if text})
        self.text_box = controls.text_box(append_unit("Your answer", unit))
        check_button = controls.button("Check", primary=True)
        self.on_change([self.text_box], lambda: self.show_response(self.text_box.value))
        self.on_click(check_button, self._check_response)
        form = row(self.text_box, check_button).add_class("pl-answer")
        self.arrange(self.prompt, form, self.feedback, HTML(self._details_html))
        self._register_quiz()

    def parse_response(self, response: str) -> float | None:
        """Convert a typed response to a number.

        Parameters
        ----------
        response : str
            The typed text.

        Returns
        -------
        float or None
            The number, in ``unit``, or None if the text is not one number. Ambiguous text, such as
            "3,125", gives the interpretation that is nearer to ``answer``.
        """
        return min(parse_number(response, self.unit), key=lambda x: abs(x - self.answer), default=None)

    def grade_response(self, response: str) -> bool | None:
        """Decide whether a response is within ``tolerance`` of ``answer``.

        Parameters
        ----------
        response : str
            The typed text.

        Returns
        -------
        bool or None
            Whether it is correct, or None if it is not one number.
        """
        number = self.parse_response(response)
        # The 1e-9 allows for rounding error: 0.8 - 0.79 > 0.01 in floating point.
        return None if number is None else abs(number - self.answer) <= self.tolerance + 1e-9

    def show_response(self, response: str) -> None:
        """Put a response in the text box and display its feedback.

        Parameters
        ----------
        response : str
            The typed text. An empty string clears the text box and the feedback.
        """
        self.text_box.value = response
        self.feedback.value = self._render_response_feedback(response) if response else ""

    def _check_response(self) -> None:
        """Display the feedback for the text box, even if it is empty."""
        self.feedback.value = self._render_response_feedback(self.text_box.value)

    def _render_response_feedback(self, response: str) -> str:
        """Return the HTML of the feedback for ``response``."""
        number = self.parse_response(response)
        if number is None:
            unit = {"": "", "%": ", as a percentage", "°": ", in degrees"}.get(self.unit, f", in {self.unit}")
            return _render_feedback(False, f"Type one number{unit}, such as 25 or 2.5.", "No number yet.")
        if self.grade_response(response):
            return _render_feedback(True, f"The answer is {self.answer_text}.")
        return _render_feedback(False, self._select_advice(number, response))

    def _select_advice(self, number: float, response: str) -> str:
        """Return the advice for the wrong ``number`` that was parsed from ``response``."""
        number_text = format_signed(number, ",.6g")
        if self.unit == "%" and 0 < number < 1 and not re.search("%|cent|pct", response.lower()):
            return f"{number_text} looks like a proportion. Give it as a percentage: multiply by 100."
        for mistake, advice in self.mistakes.items():
            if abs(number - mistake) <= max(self.tolerance, 0.04 * abs(mistake)):
                return advice
        if not self.unit and 0 < self.answer < 1 < number <= 100:
            return f"{number_text} looks like a percentage. Give it as a proportion, between 0 and 1."
        return f"{number_text} is too {'high' if number > self.answer else 'low'}. Try again."


class MyWork(anywidget.AnyWidget):
    """A bar that saves the student's response to every quiz, and restores them when the page opens.

    Display it once in each lesson. The browser stores the responses by the quizzes' titles.
    """

    _esm = work.SCRIPT + read_assets("lesson/saving.js")
    _css = work.STYLE

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(lambda _widget, message, _buffers: self._restore_responses(message["answers"]))

    def _restore_responses(self, responses: Mapping[str, str]) -> None:
        """Display ``responses``, by title, clear all other quizzes, and report whether any matched."""
        with PAGE_LOCK:
            _pending_responses.clear()
            _pending_responses.update(responses)
            for title, quiz in list(_quizzes_by_title.items()):
                quiz.show_response(_pending_responses.pop(title, ""))
            self.send({"hasResponses": any(title in _quizzes_by_title for title in responses)})


def _render_feedback(is_correct: bool, markdown: str, heading: str = "Not quite.") -> str:
    """Return the HTML of a feedback box. ``heading`` applies only to an incorrect response."""
    css_class, heading = ("pl-correct", "✓ Right.") if is_correct else ("pl-incorrect", heading)
    content_html = f"<b>{heading}</b>{render_markdown(markdown)}"
    return f'<div class="pl-grade {css_class}" role="status">{content_html}</div>'


def _render_details(sections: Mapping[str, str]) -> str:
    """Return collapsed sections, from a mapping of plain-text titles to HTML."""
    return "".join(f"<details><summary>{escape(key)}</summary>{sections[key]}</details>" for key in sections)
