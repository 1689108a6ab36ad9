"""Render a lesson's Markdown as HTML, with equations as MathML, which needs no script."""

from inspect import cleandoc

import ipywidgets
import mistune
from latex2mathml.converter import convert

from perceptlib.widgets.layout import style_sheet
from perceptlib.widgets.panel import Panel


class _MathRenderer(mistune.HTMLRenderer):
    """An HTML renderer that converts inline LaTeX to MathML."""

    def inline_math(self, text: str) -> str:
        """Return the MathML of the LaTeX ``text``; mistune calls this method."""
        return convert(text)


_convert_markdown = mistune.create_markdown(renderer=_MathRenderer(escape=False), plugins=["math", "table"])


def render_markdown(markdown: str) -> str:
    """Convert ``markdown`` to HTML. HTML in it is not escaped, so it must not contain a student's input."""
    return f'<div class="pl-prose">{_convert_markdown(cleandoc(markdown))}</div>'


def render_equation(latex: str) -> str:
    """Convert ``latex``, which may be empty, to a displayed equation in HTML."""
    return f'<div class="pl-formula">{convert(latex, display="block") if latex else ""}</div>'


class Prose(ipywidgets.HTML):
    """Formatted text inside a lesson's panel.

    Parameters
    ----------
    markdown : str, optional
        The text, as Markdown with LaTeX between dollar signs. HTML in it is not escaped.
    """

    def __init__(self, markdown: str = "") -> None:
        super().__init__()
        self.set_markdown(markdown)

    def set_markdown(self, markdown: str | None) -> None:
        """Replace the text.

        Parameters
        ----------
        markdown : str or None
            The new text. None or an empty string clears it.
        """
        self.value = render_markdown(markdown) if markdown else ""


class LessonPanel(Panel):
    """A panel that has the CSS class ``css_class`` and loads the lessons' style sheet."""

    def __init__(self, css_class: str) -> None:
        super().__init__()
        self.add_class(css_class)
        # Created once: a new child makes the browser rebuild all later siblings, which loses the focus.
        self._invisible_widgets.append(style_sheet("lesson/lesson.css"))
