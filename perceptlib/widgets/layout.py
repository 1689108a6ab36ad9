"""Factories of containers and text, each named after its widget. Rows wrap into columns on a phone."""

import time
from collections.abc import Callable, Mapping
from html import escape

import ipywidgets
from ipywidgets import Widget

from perceptlib.widgets.assets import read_assets
from perceptlib.widgets.panel import Panel


def row(*children: Widget) -> ipywidgets.Box:
    """Create a horizontal container, which wraps when the screen is too narrow.

    Parameters
    ----------
    *children : ipywidgets.Widget
        The content, from left to right.

    Returns
    -------
    ipywidgets.Box
        The container.
    """
    return ipywidgets.Box(children, _dom_classes=["pl-row"])


def column(*children: Widget, size: int | None = None) -> ipywidgets.Box:
    """Create a vertical container.

    In a :func:`row` it takes all the free width, or with ``size`` the share of a figure of that many pixels.
    """
    layout = {"flex": f"{size} 1 {0.8 * size:.0f}px"} if size else {}
    return ipywidgets.Box(children, layout=layout, _dom_classes=["pl-column"])


def sidebar(*controls: Widget) -> ipywidgets.Box:
    """Create a narrow card of controls, to place in a :func:`row` before the plots.

    Parameters
    ----------
    *controls : ipywidgets.Widget
        The content, from top to bottom.

    Returns
    -------
    ipywidgets.Box
        The container.
    """
    return ipywidgets.Box(controls, _dom_classes=["pl-sidebar"])


def grid(*controls: Widget) -> ipywidgets.Box:
    """Create a container with as many equal columns as fit its width."""
    return ipywidgets.Box(controls, _dom_classes=["pl-fields"])


def html(css_class: str = "", value: str = "") -> ipywidgets.HTML:
    """Create a block of HTML. The caller escapes any user input in ``value``."""
    return ipywidgets.HTML(value, _dom_classes=css_class.split())


def heading(text: str) -> ipywidgets.HTML:
    """Create a small heading from plain text."""
    return html("pl-heading", escape(text))


def note(value: str = "") -> ipywidgets.HTML:
    """Create small explanatory text from HTML. The caller escapes any user input in ``value``."""
    return html("pl-note", value)


def style_sheet(path: str) -> ipywidgets.HTML:
    """Create an invisible widget that applies the CSS file ``path``, relative to ``perceptlib/widgets``."""
    return html("pl-hidden", f"<style>{read_assets(path)}</style>")


class Tabs(Panel):
    """Views selected by a row of buttons. Each is built when first selected, so the page loads quickly.

    Parameters
    ----------
    builders : mapping of str to callable
        The function that builds each view, by title.

    Attributes
    ----------
    selector : ipywidgets.ToggleButtons
        The buttons. Their value is the title of the selected view.
    views : dict
        The views that have been built, by title.
    """

    def __init__(self, builders: Mapping[str, Callable[[], Widget]]) -> None:
        super().__init__()
        self._builders = builders
        self.views: dict[str, Widget] = {}
        self.selector = ipywidgets.ToggleButtons(options=list(builders), _dom_classes=["pl-tabs"])
        self._body, self._placeholder = column(), note("Drawing…")
        self.on_change([self.selector], self.show_selected_view)
        self.arrange(self.selector, self._body)
        self.show_selected_view()

    @property
    def current_view(self) -> Widget:
        """The selected view."""
        return self.views[self.selector.value]

    def show_selected_view(self) -> None:
        """Display the selected view, and build it first unless it is in ``views``."""
        title = self.selector.value
        if title not in self.views:
            self._body.children = [self._placeholder]
            time.sleep(0.005)  # releases the GIL, so that the kernel's I/O thread sends the placeholder
            self.views[title] = self._builders[title]()
        self._body.children = [self.current_view]
