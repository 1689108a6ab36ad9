"""Factories of controls, each named after its control, and functions that change a widget's state.

A control has its label above it, so that no label is clipped in a narrow column.
"""

import math
from collections.abc import Iterable, Mapping

import ipywidgets
from ipywidgets import DOMWidget

from perceptlib.plots.style import GRAY
from perceptlib.widgets.slider import Slider


def slider(
    label: str, value: float, low: float, high: float, step: float = 0.01, color: str = GRAY
) -> Slider:
    """Create a slider with a linear scale.

    Parameters
    ----------
    label : str
        The text above the slider.
    value : float
        The initial value.
    low, high : float
        The limits, inclusive.
    step : float, optional
        The distance between stops of the handle. A typed value may lie between stops.
    color : str, optional
        The CSS colour of the handle, which should match the part of the plot that it changes.

    Returns
    -------
    Slider
        The control.
    """
    return Slider(description=label, min=low, max=high, step=step, value=value, color=color)


def log_slider(
    label: str, value: float, low: float, high: float, color: str = GRAY, integer: bool = False
) -> Slider:
    """Create a slider that stops at round numbers, about evenly spaced on a logarithmic scale.

    Parameters
    ----------
    label : str
        The text above the slider.
    value : float
        The initial value.
    low, high : float
        The limits, inclusive and positive.
    color : str, optional
        The CSS colour of the handle.
    integer : bool, optional
        Whether the value is restricted to integers.

    Returns
    -------
    Slider
        The control.
    """
    mantissas = [*range(10, 20), *range(20, 40, 2), *range(40, 100, 5)]
    exponents = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)))
    grid_stops = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
    inner_stops = [stop for stop in grid_stops if low < stop < high and (stop.is_integer() or not integer)]
    stops = [low, *inner_stops, high]
    return Slider(
        description=label, min=low, max=high, stops=stops, integer=integer, value=value, color=color
    )


def count_slider(label: str, value: int, low: int, high: int, color: str = GRAY) -> Slider:
    """Create a slider that stops at every integer.

    Parameters
    ----------
    label : str
        The text above the slider.
    value : int
        The initial value.
    low, high : int
        The limits, inclusive.
    color : str, optional
        The CSS colour of the handle.

    Returns
    -------
    Slider
        The control.
    """
    return Slider(description=label, min=low, max=high, integer=True, value=value, color=color)


def dropdown(label: str, options: Iterable[object], value: object = None) -> ipywidgets.Dropdown:
    """Create a menu of ``options``: values, or a mapping from labels to values. ``value`` is selected."""
    entries = list(options.items() if isinstance(options, Mapping) else options)
    kwargs = {} if value is None else {"value": value}
    return ipywidgets.Dropdown(options=entries, description=label, _dom_classes=["pl-control"], **kwargs)


def text_box(label: str, value: str = "", placeholder: str = "") -> ipywidgets.Text:
    """Create a text input whose value changes on Enter or on loss of focus."""
    control = ipywidgets.Text(value, description=label, placeholder=placeholder, continuous_update=False)
    return control.add_class("pl-control")


def checkbox(label: str, value: bool = False) -> ipywidgets.Checkbox:
    """Create a checkbox."""
    return ipywidgets.Checkbox(value, description=label, indent=False, _dom_classes=["pl-checkbox"])


def button(label: str, primary: bool = False) -> ipywidgets.Button:
    """Create a button. A ``primary`` button is filled with the accent colour."""
    css_classes = ["pl-button", "pl-primary"] if primary else ["pl-button"]
    return ipywidgets.Button(description=label, _dom_classes=css_classes)


def toggle_class(widget: DOMWidget, class_name: str, enabled: bool) -> None:
    """Add the CSS class ``class_name`` to ``widget`` if ``enabled``, and otherwise remove it."""
    (widget.add_class if enabled else widget.remove_class)(class_name)


def set_visible(widgets: DOMWidget | Iterable[DOMWidget], visible: bool) -> None:
    """Show or hide one widget or several."""
    for widget in [widgets] if isinstance(widgets, DOMWidget) else widgets:
        toggle_class(widget, "pl-hidden", not visible)


def link_visibility(control: ipywidgets.Checkbox, widget: DOMWidget) -> None:
    """Show ``widget`` only while ``control`` is checked."""
    control.observe(lambda _: set_visible(widget, control.value), "value")
    set_visible(widget, control.value)


def set_options(menu: ipywidgets.Dropdown, options: Iterable[object], value: object = None) -> None:
    """Replace the options of ``menu``, given as values or as a mapping from labels to values.

    ``value``, or by default the current value, is selected if it is among them; otherwise the first is.
    """
    entries = list(
        options.items() if isinstance(options, Mapping) else ((str(item), item) for item in options)
    )
    option_values = [option_value for _, option_value in entries]
    selected_value = menu.value if value is None else value
    with menu.hold_sync():
        menu.options = entries
        if option_values:
            menu.index = option_values.index(selected_value) if selected_value in option_values else 0
