"""A lesson's interactive panels: controls beside live figures, and a button that reveals a panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ipywidgets import Widget

from perceptlib.widgets.controls import button
from perceptlib.widgets.layout import column, html, note, row, sidebar
from perceptlib.widgets.lesson.text import LessonPanel, Prose, render_equation, render_markdown
from perceptlib.widgets.panel import Callback


class Explore(LessonPanel):
    """Controls beside live figures, which a function in the lesson's notebook updates.

    Parameters
    ----------
    show : callable
        Called with the controls' values as keyword arguments, at first and after each change. It updates
        ``figures``, and may return Markdown to display below them.
    controls : mapping of str to ipywidgets.Widget
        The control for each keyword argument of ``show``.
    figures : sequence of ipywidgets.Widget
        The figures, usually instances of ``LiveFigure``.
    equations : mapping of str to str, optional
        LaTeX equations by Markdown caption. A caption or an equation may be empty.
    buttons : mapping of str to callable, optional
        Functions by button label. A click calls the function with no arguments, and then ``show``.
    compute : callable, optional
        A generator function, for slow work. It takes the controls' values in place of ``show`` and runs
        in the background; ``show`` is called with each result that it yields.
    stills : mapping of str to mapping, optional
        Further states to include in an exported lesson. Each key completes the caption "See it with ...",
        and each value holds the control values that differ from the initial ones.

    Attributes
    ----------
    readout : Prose
        The text that ``show`` last returned.
    buttons : dict of str to ipywidgets.Button
        The buttons by label, including "Reset" if there are controls.

    Examples
    --------
    >>> from perceptlib.widgets.controls import slider
    >>> panel = Explore(lambda x: f"Its square is {x**2:g}.", {"x": slider("x", 1, 0, 5)}, [])
    """

    def __init__(
        self,
        show: Callable[..., str | None],
        controls: Mapping[str, Widget],
        figures: Sequence[Widget],
        *,
        equations: Mapping[str, str] | None = None,
        buttons: Mapping[str, Callback] | None = None,
        compute: Callable[..., Iterator[object]] | None = None,
        stills: Mapping[str, Mapping[str, object]] | None = None,
    ) -> None:
        super().__init__("pl-explore")
        self._show, self._compute = show, compute
        self.controls, self.figures, self.readout = controls, figures, Prose().add_class("pl-readout")
        self._drawn_values: dict[str, object] | None = self.values
        variants = (stills or {}).items()
        self.static_variants = {f"See it with {name}": {**self.values, **values} for name, values in variants}
        self.on_change(controls.values(), self._update_if_changed)
        actions = dict(buttons or {})
        if controls:
            actions["Reset"] = partial(self.set_values, **self.values)
        self.buttons = {label: button(label) for label in actions}
        for label, action in actions.items():
            self.on_click(self.buttons[label], partial(self._run_action, action))
        columns = [column(row(*figures), self.readout).add_class("pl-picture")]
        if self.buttons:
            columns.insert(0, sidebar(*controls.values(), row(*self.buttons.values())))
        if equations:
            blocks = (render_markdown(text) + render_equation(latex) for text, latex in equations.items())
            columns.append(html("pl-equations", "".join(blocks)))
        self.arrange(row(*columns))
        self._update_figures()  # unguarded, so that an error in the notebook cell shows its traceback

    @property
    def values(self) -> dict[str, object]:
        """The current value of each control, by name."""
        return {name: control.value for name, control in self.controls.items()}

    def set_values(self, **values: object) -> None:
        """Set several controls, and update the figures once.

        Parameters
        ----------
        **values
            The new values, by the controls' names.
        """
        with self.batch_changes():
            for name, value in values.items():
                self.controls[name].value = value

    def _run_action(self, action: Callback) -> None:
        """Call a button's ``action``, then update the figures once, even if no control has changed."""
        with self.batch_changes():
            action()
            self._drawn_values = None
            self.call_guarded(self._update_if_changed)

    def _update_if_changed(self) -> None:
        """Update the figures, unless they already show the controls' values."""
        if self.values != self._drawn_values:
            self._drawn_values = self.values
            self.add_class("pl-touched")  # lesson.css then removes the unanswered question's overlay
            self._update_figures()

    def _update_figures(self) -> None:
        """Call ``show`` now, or start ``compute`` as a background job."""
        if self._compute is None:
            self.readout.set_markdown(self._show(**self.values))
        else:
            steps, outputs = self._compute(**self.values), [*self.figures, self.readout]
            self.run(steps, self._show_result, outputs=outputs, skip_repeats=True)

    def _show_result(self, result: object) -> None:
        """Pass one result of ``compute`` to ``show``."""
        self.readout.set_markdown(self._show(result))


class Reveal(LessonPanel):
    """A button that builds and displays a widget which is slow, or which would disclose an answer.

    Parameters
    ----------
    label : str
        The text of the button.
    build : callable
        Called with no arguments at the first click. It returns the widget.
    stills : mapping of str to callable, optional
        Further states to include in an exported lesson. Each key completes the caption "See it with ...".
        The functions are called in order with the widget, and operate its controls. An :class:`Explore`
        takes its own ``stills`` instead.

    Attributes
    ----------
    content : ipywidgets.Widget or None
        The widget, or None until it is built.
    """

    def __init__(
        self,
        label: str,
        build: Callable[[], Widget],
        stills: Mapping[str, Callable[[Any], object]] | None = None,
    ) -> None:
        super().__init__("pl-reveal")
        variants = (stills or {}).items()
        self.static_variants = {f"See it with {name}": {"action": action} for name, action in variants}
        self._build, self.button = build, button(label, primary=True)
        self.content: Widget | None = None
        self.on_click(self.button, self._show_content)
        self._button_row = row(self.button)  # never removed, so that it keeps the keyboard focus
        self.arrange(self._button_row)

    def to_static(self) -> Widget:
        """Build the content, for an exported lesson.

        Returns
        -------
        ipywidgets.Widget
            This panel.
        """
        self._show_content()
        return self

    def set_values(self, action: Callable[[Widget], object]) -> None:
        """Put the content in one of the states of an exported lesson.

        Parameters
        ----------
        action : callable
            A value of ``stills``.
        """
        action(self.content)

    def _show_content(self) -> None:
        """Build and display the content, unless an earlier click has done so."""
        if self.content is None:
            self.arrange(self._button_row, note("Drawing…"))
            self.content = self._build()
            self.button.remove_class("pl-primary").description = f"✓ {self.button.description}"
            self.arrange(self._button_row, self.content)
