"""Render widgets as plain HTML, for exported pages that have no kernel.

A widget can customize its rendering in two ways. Its ``to_static()`` method returns HTML, or a widget to
render in its place. Its ``static_variants`` attribute maps captions to keyword arguments of its
``set_values`` method, and it is rendered in each of those states too.
"""

from html import escape

import ipywidgets
from ipywidgets import Widget

from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import Panel

_LAYOUT_TRAITS = ("flex", "width", "max_width", "display")


def render_static_html(widget: Widget) -> str:
    """Return the HTML of ``widget`` after its background jobs have ended, with its controls disabled.

    Raises
    ------
    ValueError
        If a panel displays an error.
    """
    source = widget.to_static() if hasattr(widget, "to_static") else widget
    if isinstance(source, str):
        return source
    html = _render_element(source)
    for caption, variant_values in getattr(source, "static_variants", {}).items():
        source.set_values(**variant_values)
        summary_html = f"<summary>{escape(caption)}</summary>"
        html += f'<details class="pl-variant">{summary_html}{_render_element(source)}</details>'
    return html


def enable_static_display() -> None:
    """Make the running IPython kernel display every widget through :func:`render_static_html`."""
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    assert shell is not None and shell.display_formatter is not None
    formatter = shell.display_formatter.mimebundle_formatter
    formatter.for_type(Widget, lambda widget: {"text/html": render_static_html(widget)})


def _render_element(widget: Widget) -> str:
    """Return the current state of ``widget`` as a ``<div>`` with its classes and layout."""
    if isinstance(widget, Panel):
        widget.wait_for_jobs()
        if widget.message.level == "error":
            raise ValueError(f"{type(widget).__name__} shows an error: {widget.message.value}")
    type_class, content = _render_content(widget)
    if not content:
        return ""
    css_classes = " ".join(["jupyter-widgets", type_class, *widget._dom_classes])
    css_properties = {name.replace("_", "-"): getattr(widget.layout, name) for name in _LAYOUT_TRAITS}
    style = "; ".join(f"{name}: {value}" for name, value in css_properties.items() if value)
    return f'<div class="{css_classes}" style="{escape(style)}">{content}</div>'


def _render_content(widget: Widget) -> tuple[str, str]:
    """Return the CSS class that ipywidgets gives this type of widget, and its HTML: none for a button."""
    label = f'<span class="widget-label">{escape(getattr(widget, "description", ""))}</span>'
    match widget:
        case LiveFigure(alt=alt, static_layer=static_svg, moving_layer=moving_svg):  # as in figure.js
            static_html = f'<div class="pl-static" role="img" aria-label="{escape(alt)}">{static_svg}</div>'
            return "", f'{static_html}<div class="pl-moving" aria-hidden="true">{moving_svg}</div>'
        case ipywidgets.Box():
            type_class = "widget-vbox" if isinstance(widget, ipywidgets.VBox) else "widget-box"
            return type_class, "".join(map(render_static_html, widget.children))
        case ipywidgets.HTML() if widget.value:
            return "widget-html", f'<div class="widget-html-content">{widget.value}</div>'
        case ipywidgets.Dropdown() | ipywidgets.ToggleButtons() | ipywidgets.RadioButtons():
            return (
                "widget-dropdown",
                f"{label}<select disabled><option>{escape(widget.label or '')}</select>",
            )
        case ipywidgets.Text():
            return "widget-text", f'{label}<input disabled value="{escape(widget.value)}">'
        case ipywidgets.Checkbox():
            attribute = " checked" if widget.value else ""
            return ("widget-checkbox", f'<label><input type="checkbox" disabled{attribute}> {label}</label>')
    return "", ""
