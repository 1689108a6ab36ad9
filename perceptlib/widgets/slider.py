"""A slider with a text box, which always displays the exact value in use."""

from html import escape

import anywidget
import numpy as np
import traitlets

from perceptlib.widgets.assets import build_esm


class Slider(anywidget.AnyWidget):
    """A slider whose value can also be typed. Create it with a factory of ``perceptlib.widgets.controls``.

    The sliders of ipywidgets round a value to a step, echo it with floating-point error, and misread "0,7".

    Parameters
    ----------
    **traits
        Initial values of the attributes.

    Attributes
    ----------
    value : float or int
        The value, clipped to ``min`` and ``max``. It may lie between two stops.
    min, max : float
        The limits, inclusive.
    step : float
        The distance between stops of the handle, unless ``stops`` lists them.
    stops : list of float
        The values at which the handle stops.
    integer : bool
        Whether ``value`` is rounded to an integer.
    description, color : str
        The label, and the CSS colour of the handle.
    """

    _esm = build_esm("slider.js")
    description = traitlets.Unicode().tag(sync=True)
    color = traitlets.Unicode().tag(sync=True)
    min = traitlets.CFloat().tag(sync=True)
    max = traitlets.CFloat().tag(sync=True)
    step = traitlets.CFloat(1).tag(sync=True)
    stops = traitlets.List(traitlets.CFloat()).tag(sync=True)
    integer = traitlets.Bool().tag(sync=True)
    value = traitlets.Any().tag(sync=True)

    def __init__(self, **traits: object) -> None:
        super().__init__(_dom_classes=["jupyter-widgets", "pl-control", "pl-slider"], **traits)

    @traitlets.validate("value")
    def _clip_value(self, proposal: traitlets.Bunch) -> float:
        """Clip a proposed value to the limits, and round it if ``integer``."""
        value = min(max(proposal.value, self.min), self.max)
        return round(value) if self.integer else float(value)

    @traitlets.observe("min", "max")
    def _revalidate_value(self, _change: object) -> None:
        """Clip the value to new limits."""
        if self.value is not None:
            self.value = self.value

    def to_static(self) -> str:
        """Render the slider for a page without a kernel.

        Returns
        -------
        str
            The HTML of a disabled slider.
        """
        stops = self.stops or [self.min, self.max]
        position = np.interp(self.value, stops, np.linspace(0, 1, len(stops)))
        return (
            '<label class="pl-control pl-slider">'
            f'<span class="widget-label">{escape(self.description)}</span>'
            f'<span class="widget-readout">{self.value:g}</span><input type="range" disabled step="any" '
            f'max="1" value="{position:.3f}" style="--pl-handle: {escape(self.color)}"></label>'
        )
