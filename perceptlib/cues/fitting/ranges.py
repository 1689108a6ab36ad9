"""The ranges of parameters, scaled to the stimuli. Fits and sliders both use them."""

from typing import NamedTuple

import numpy as np

from perceptlib.cues.model.parameters import Parameter

Interval = tuple[float, float]


class ParameterRange(NamedTuple):
    """The values of one parameter that fits and sliders allow.

    Attributes
    ----------
    bounds : (float, float)
        The default bounds of a fit.
    slider_limits : (float, float)
        The ends of a slider.
    start_limits : (float, float)
        The plausible values, among which the optimizer starts.
    linear_width : float
        The value below which the optimizer's coordinate is no longer logarithmic; see ``Axis``.
    is_logarithmic : bool
        Whether a slider has a logarithmic scale.
    """

    bounds: Interval
    slider_limits: Interval
    start_limits: Interval
    linear_width: float = 0.0
    is_logarithmic: bool = False

    @property
    def typical_value(self) -> float:
        """The midpoint of ``start_limits``, on the scale of the slider."""
        low, high = self.start_limits
        return (low * high) ** 0.5 if self.is_logarithmic else (low + high) / 2


#: Ranges by parameter name, or else by kind. Scales and locations are in stimulus spans, and rates per span.
RANGES = {
    "probability": ParameterRange((0, 1), (0, 1), (0.05, 0.95), 0.01),
    "ratio": ParameterRange((0, 100), (0.001, 10), (0.01, 2), 1e-4, is_logarithmic=True),
    "factor": ParameterRange((0.2, 5), (0.25, 4), (0.8, 1.25), is_logarithmic=True),
    "rate": ParameterRange((0, 200), (0.1, 100), (1, 15), 0.5, is_logarithmic=True),
    "location": ParameterRange((-2, 2), (-0.5, 0.5), (-0.25, 0.25)),
    "scale": ParameterRange((0.005, 10), (0.015, 2), (0.05, 1.5), is_logarithmic=True),
    "lapse": ParameterRange((0, 0.5), (0, 1), (0.005, 0.2), 0.01),
    "sigma_v": ParameterRange((0.002, 5), (0.015, 2), (0.03, 0.6), 0.03, is_logarithmic=True),
    "sigma_motor": ParameterRange((0, 1), (0, 0.5), (0.02, 0.1), 0.1),
}
RANGES["sigma_a"] = RANGES["sigma_v"]


def compute_range(parameter: Parameter, center: float, span: float) -> ParameterRange:
    """Return the range of ``parameter`` for stimuli within ``span`` / 2 of ``center``."""
    bounds, slider_limits, start_limits, linear_width, is_logarithmic = RANGES.get(
        parameter.name, RANGES[parameter.kind]
    )
    if parameter.typical_range:
        start_limits = parameter.typical_range
        slider_limits = min(slider_limits[0], start_limits[0]), max(slider_limits[1], start_limits[1])
        if parameter.kind in ("ratio", "rate"):
            linear_width = start_limits[0]
    unit = {"scale": span, "location": span, "rate": 1 / span}.get(parameter.kind, 1.0)
    origin = center if parameter.kind == "location" and not parameter.is_shift else 0.0
    bounds, slider_limits, start_limits = map(
        tuple, (origin + unit * np.array([bounds, slider_limits, start_limits], float)).tolist()
    )
    return ParameterRange(bounds, slider_limits, start_limits, unit * linear_width, is_logarithmic)
