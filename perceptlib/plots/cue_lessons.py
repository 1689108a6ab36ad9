"""Generic plots for lessons 0 to 3, whose notebooks compute the plotted values."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptlib.cues.arrays import Floats
from perceptlib.plots import style
from perceptlib.plots.style import DARK_GRAY, GRAY, Size, TablePlot, escape_mathtext, format_signed
from perceptlib.published import POSITIONS

#: The title, and the labels of the horizontal and vertical axes.
Labels = tuple[str, str, str]
#: The sizes of a plot that fills a row of a lesson, and of one that shares it.
FULL_WIDTH, HALF_WIDTH = (5.0, 2.7), (3.7, 2.9)
_LINE_STYLES: dict[str, dict[str, str | float]] = {
    "solid": {"lw": 2.4},
    "dashed": {"lw": 1.4, "ls": "--"},
    "dotted": {"lw": 1.6, "ls": ":"},
    "markers": {"ls": "", "marker": "o", "ms": 6},
}
_LEGEND_CHARACTERS_PER_INCH = 16


class _TopLegendPlot(TablePlot):
    """A plot with a legend of labelled lines between the title and the axes."""

    def __init__(self, labels: Labels, styles: Mapping[str, Mapping[str, object]], size: Size) -> None:
        """Create one empty moving line in ``_lines`` for each legend label and style in ``styles``."""
        fits_one_row = sum(len(name) + 6 for name in styles) <= _LEGEND_CHARACTERS_PER_INCH * (size[0] - 0.6)
        column_count = len(styles) if fits_one_row else 2
        row_count = math.ceil(len(styles) / column_count)
        self.margins = (0.58, 0.5, 0.12, 0.3 + 0.19 * row_count)
        super().__init__(size=size)
        self.set_labels(*labels, pad=6 + 13.5 * row_count)
        self._lines = [self.add_line((), (), label=escape_mathtext(name), **styles[name]) for name in styles]
        self.add_legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=column_count)


class LinePlot(_TopLegendPlot):
    """Named curves over a common axis, with an optional marker, shaded tail or histogram.

    Parameters
    ----------
    labels : tuple of str
        The title, and the labels of the horizontal and vertical axes.
    x : ndarray of shape (point_count,)
        The increasing horizontal coordinates of every curve.
    styles : mapping of str to (str, str)
        For each legend label, a colour and one of "solid", "dashed", "dotted" and "markers".
    marker_label : str, optional
        The legend label of the marker. By default there is no marker.
    limits : tuple of float, optional
        The limits of the vertical axis. By default the curves are densities, scaled together to fill it.
    size : tuple of float, optional
        The width and height, in inches.
    fill_color : str, optional
        The colour of the histogram or of the shaded tail.
    shade_tail : bool, optional
        Whether to shade the area under the first curve where ``x`` is positive.
    """

    def __init__(
        self,
        labels: Labels,
        x: Floats,
        styles: Mapping[str, tuple[str, str]],
        marker_label: str = "",
        limits: tuple[float, float] | None = None,
        size: Size = FULL_WIDTH,
        fill_color: str = GRAY,
        shade_tail: bool = False,
    ) -> None:
        line_styles = {name: {"color": color} | _LINE_STYLES[key] for name, (color, key) in styles.items()}
        if marker_label:
            line_styles[marker_label] = _LINE_STYLES["markers"] | {"color": DARK_GRAY, "ms": 7}
        super().__init__(labels, line_styles, size)
        self.x, self._names, self._is_density, self._shade_tail = x, list(styles), limits is None, shade_tail
        self._bin_edges = np.linspace(x[0], x[-1], 41)
        self._area = self.moving(self.ax.fill([0], [0], color=fill_color, alpha=0.3, lw=0)[0])
        self.ax.set(xlim=(x[0], x[-1]), ylim=limits or (0, 1.05))
        if self._is_density:
            self.ax.set_yticks([])
        if shade_tail:
            self.ax.axvline(0, color=GRAY, lw=0.8)

    def update(
        self,
        *curves: ArrayLike,
        marker: tuple[float, float] | float | None = None,
        samples: Floats | None = None,
    ) -> None:
        """Draw the curves, the marker and the histogram.

        Parameters
        ----------
        *curves : array_like
            For each entry of ``styles``, a constant or the values at ``x``. NaN is not drawn.
        marker : float or tuple of float, optional
            The marker's (x, y), or only its x to place it on the horizontal axis.
        samples : ndarray, optional
            Samples to draw as a histogram. The marker is placed at the last one.
        """
        y_data = np.broadcast_arrays(*curves, self.x)[:-1]
        self._columns = {self.ax.get_xlabel(): self.x, **dict(zip(self._names, y_data, strict=True))}
        outline = np.zeros((1, 2))
        if samples is not None:
            bin_counts, marker = np.histogram(samples, self._bin_edges)[0], samples[-1]
            # Normalise as if for at least 60 samples: the bar of a single sample would set the y scale.
            heights = bin_counts / (max(len(samples), 60) * np.diff(self._bin_edges))
            outline = np.column_stack([self._bin_edges.repeat(2), [0, *heights.repeat(2), 0]])
        elif self._shade_tail:
            outline = np.vstack([(0, 0), np.column_stack([self.x, y_data[0]])[self.x >= 0], (self.x[-1], 0)])
        y_scale = max(np.max(y_data), outline[:, 1].max()) if self._is_density else 1
        self._area.set(xy=outline / (1, y_scale or 1), visible=len(outline) > 1)
        for line, curve in zip(self._lines, y_data, strict=False):
            line.set_data(self.x, curve / (y_scale or 1))
        if marker is not None:
            y_min, y_max = self.ax.get_ylim()
            x, y = marker if isinstance(marker, tuple) else (marker, y_min + 0.035 * (y_max - y_min))
            self._lines[-1].set_data([x], [y])


class IntervalPlot(TablePlot):
    """Named estimates side by side, each with its interval.

    Parameters
    ----------
    labels : tuple of str
        The title, and the labels of the horizontal and vertical axes.
    colors : mapping of str to str
        The colour of each estimate, by tick label.
    y_max : float
        The upper limit of the vertical axis, which starts at 0.
    """

    size, margins = FULL_WIDTH, (0.58, 0.45, 0.12, 0.3)

    def __init__(self, labels: Labels, colors: Mapping[str, str], y_max: float) -> None:
        super().__init__()
        self.set_labels(*labels)
        self._names = [" ".join(name.split()) for name in colors]
        self.ax.set(xlim=(-0.5, len(colors) - 0.5), ylim=(0, y_max))
        self.ax.set_xticks(range(len(colors)), list(colors))
        self.ax.grid(axis="y", color=style.LIGHT_GRAY, lw=0.6)
        line_style = {"marker": "o", "markevery": [0], "ms": 8, "lw": 2}
        self._lines = [self.add_line((), (), color=color, **line_style) for color in colors.values()]

    def update(self, *estimates: ArrayLike) -> None:
        """Draw one (value, low, high) for each entry of ``colors``."""
        self.estimates, phrases = np.array(estimates, float), []
        for index, (value, low, high) in enumerate(self.estimates):
            self._lines[index].set_data([index] * 3, [value, low, high])
            phrases.append(f"{self._names[index]} {value:.1f} ({low:.1f} to {high:.1f})")
        self.description = f"{self.ax.get_title('left')}: {'; '.join(phrases)}."
        values, lows, highs = self.estimates.T
        self._columns = {"name": self._names, "value": values, "low": lows, "high": highs}


class CueScatterPlot(_TopLegendPlot):
    """Pairs of cues, marked by whether they have a common cause, on axes from ``-limit`` to ``limit``."""

    def __init__(self, labels: Labels, limit: float) -> None:
        common_style = {"marker": "o", "color": style.COMMON, "ls": "", "ms": 3.5}
        independent_style = common_style | {"marker": "x", "color": GRAY}
        super().__init__(labels, {"one cause": common_style, "two causes": independent_style}, (3.5, 3.4))
        self.ax.set(xlim=(-limit, limit), ylim=(-limit, limit))

    def update(self, x_v: Floats, x_a: Floats, common_mask: NDArray[np.bool_]) -> None:
        """Draw ``x_v`` against ``x_a``; ``common_mask`` is true for the pairs with a common cause."""
        self._columns = {"x_v": x_v, "x_a": x_a, "one_cause": common_mask}
        for line, mask in zip(self._lines, (common_mask, ~common_mask), strict=True):
            line.set_data(x_a[mask], x_v[mask])


class KeyPressPlot(_TopLegendPlot):
    """The distribution of one cue's reports over the five keys of the published experiment."""

    def __init__(self, title: str, cue: int) -> None:
        styles = {"true position": {"marker": "^", "ls": "", "color": DARK_GRAY}}
        super().__init__((title, "Key pressed (°)", "Trials (%)"), styles, HALF_WIDTH)
        self.ax.set(xlim=(-13, 13), ylim=(-12, 108), yticks=range(0, 101, 25))
        self.ax.set_xticks(POSITIONS, list(map(format_signed, POSITIONS)))
        self._bars = list(map(self.moving, self.ax.bar(POSITIONS, 0, 3.6, color=style.CUE_COLORS[cue])))
        self._texts = [self.add_text(key, 0, va="baseline") for key in POSITIONS]

    def update(self, proportions: Sequence[float], stimulus: float) -> None:
        """Draw the proportion of each key as a bar, and mark the true position ``stimulus`` in degrees."""
        self._columns, phrases = {"key": POSITIONS, "proportion": proportions}, []
        for key, bar, text, proportion in zip(POSITIONS, self._bars, self._texts, proportions, strict=True):
            bar.set_height(100 * proportion)
            text.set(y=100 * proportion + 2, text=f"{100 * proportion:.0f}")
            phrases.append(f"{format_signed(key)}°: {proportion:.0%}")
        self._lines[0].set_data([stimulus], [-6])
        self.description = f"{self.ax.get_title('left')} Key presses at {', '.join(phrases)}."
