"""Plots of predicted responses: Figures 2 and 3 of Beierholm et al. (2007), generalised to any task."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from numpy.typing import NDArray

from perceptlib import cues
from perceptlib.cues.arrays import Floats
from perceptlib.cues.tasks.predictions import JudgementPrediction
from perceptlib.plots import style
from perceptlib.plots.style import CUE_COLORS, DARK_GRAY, Size, append_unit, escape_mathtext, format_signed
from perceptlib.published import ResponseProportions

_CELL_PADDING = 0.07  # as a fraction of a cell's side


def format_cue_label(task: cues.Task, cue: int, quantity: str) -> str:
    """Return an axis label such as "Visual stimulus (°)", for the cue of index ``cue``."""
    return append_unit(f"{task.names[cue].capitalize()} {quantity}", task.unit)


def get_curve_color(index: int, curve_count: int) -> ColorType:
    """Return the colour of curve ``index`` of ``curve_count``: viridis, without its yellow end."""
    return colormaps["viridis"](0.85 * index / max(curve_count - 1, 1))


class ResponseGrid(style.Plot):
    """Response distributions, in a grid with one cell for each pair of stimuli.

    Parameters
    ----------
    task : Buttons or Pointer
        The task.
    observed : ResponseProportions, optional
        Data to draw as dots. With them, the plot also shows the R² of each prediction.
    title : str, optional
        The title.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of a new figure, in inches.
    dots : str, optional
        The legend label of ``observed``.
    """

    size, margins = (5.9, 5.6), (0.62, 0.68, 0.05, 0.52)

    def __init__(
        self,
        task: cues.Task,
        observed: ResponseProportions | None = None,
        title: str = "Responses to each pair of stimuli",
        ax: Axes | None = None,
        size: Size | None = None,
        dots: str = "people",
    ) -> None:
        super().__init__(ax, size)
        self.task, self.observed = task, observed
        self._stimuli = [np.unique(column) for column in task.stimuli.T]  # NaN (absent) sorts last
        min_label, max_label = (format_signed(response) + task.unit for response in task.responses[[0, -1]])
        quantity = "density" if task.continuous else "probability 0 to 1"
        y_label, x_label = (format_cue_label(task, cue, "stimulus") for cue in range(2))
        x_label += f"\nIn each cell: response {min_label} to {max_label} across, {quantity} up"
        self.set_labels(title, x_label, y_label, pad=21)
        self._draw_cell_frames()
        self._lines = {}
        for cue in task.reported:
            label, color = escape_mathtext(f"{task.names[cue]} report"), CUE_COLORS[cue]
            self._lines[cue] = self.add_line(color=color, lw=1.5, ls=("-", (0, (3, 1)))[cue], label=label)
            if observed is not None:
                x, y = self._compute_vertices(observed.conditions, (observed.visual, observed.auditory)[cue])
                self.ax.plot(x, y, "os"[cue], color=color, ms=3, markeredgewidth=0)
        if observed is not None:
            self.ax.add_line(Line2D([], [], color=style.GRAY, marker="o", ms=3, ls="", label=dots))
        self.add_legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        self._r_squared_text = self.add_text(1, 1.01, ha="right", va="bottom", size=10, weight="bold")
        self._r_squared_text.set_transform(self.ax.transAxes)

    def update(self, prediction: cues.Prediction) -> None:
        """Draw a prediction as lines.

        Parameters
        ----------
        prediction : Prediction
            A prediction for the plot's task. Densities are scaled so that the largest fills its cell.
        """
        self.prediction = prediction
        distributions = prediction.visual, prediction.auditory
        y_max = np.nanmax(distributions) if self.task.continuous else 1.0
        for cue, line in self._lines.items():
            line.set_data(*self._compute_vertices(prediction.conditions, distributions[cue] / (y_max or 1.0)))
        if self.observed is not None:
            r_squared = cues.r_squared(prediction, self.observed)
            self._r_squared_text.set_text(f"R² = {format_signed(r_squared, '.3f')}")

    def table(self) -> style.Columns:
        """Return the columns of the latest prediction.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        return self.prediction.columns()

    def _draw_cell_frames(self) -> None:
        """Label the rows and columns with their stimuli, and draw the left and bottom edge of each cell."""
        self.ax.set(xlim=(0, len(self._stimuli[1])), ylim=(len(self._stimuli[0]), 0))
        for axis, stimuli in zip((self.ax.yaxis, self.ax.xaxis), self._stimuli, strict=True):
            labels = ["none" if np.isnan(stimulus) else format_signed(stimulus) for stimulus in stimuli]
            axis.set_ticks(np.arange(len(stimuli)) + 0.5, labels)
        self.ax.tick_params(length=0)
        self.ax.spines[:].set_visible(False)
        rows, columns = self._find_cells(self.task.stimuli)
        low, high = _CELL_PADDING, 1 - _CELL_PADDING
        x, y = np.add(columns, [low, low, high, np.nan]), np.add(rows, [low, high, high, np.nan])
        self.ax.plot(x.ravel(), y.ravel(), color=style.LIGHT_GRAY, lw=1)

    def _find_cells(self, conditions: Floats) -> list[NDArray[np.intp]]:
        """Return the row and column indices of ``conditions``, each of shape (condition_count, 1)."""
        return [np.searchsorted(self._stimuli[cue], conditions[:, cue, None]) for cue in range(2)]

    def _compute_vertices(self, conditions: Floats, heights: Floats) -> tuple[Floats, Floats]:
        """Return the curves of all cells as one NaN-separated line, which renders much faster than many."""
        (rows, columns), responses = self._find_cells(conditions), self.task.responses
        x = 2 * _CELL_PADDING + (1 - 4 * _CELL_PADDING) * (responses - responses[0]) / np.ptp(responses)
        y = (1 - 2 * _CELL_PADDING) * np.column_stack([heights, np.full(len(heights), np.nan)])
        return (columns + np.append(x, np.nan)).ravel(), (rows + 1 - _CELL_PADDING - y).ravel()


class _ChoiceCurves(style.Plot):
    """The probability of one of two responses against a stimulus, for each group of conditions.

    By default the stimulus is that of the last reported cue, or of the second cue if none is reported.
    A group shares the other stimulus and the reliability levels.
    """

    size, margins = ResponseGrid.size, (0.62, 0.55, 0.1, 0.72)
    _title: str
    _response_name: str
    _title_pad, _legend_column_count = 35, 4

    def __init__(
        self, task: cues.Task, title: str | None = None, ax: Axes | None = None, size: Size | None = None
    ) -> None:
        super().__init__(ax, size)
        x_label, self._x, group_names = self._group_conditions(task)
        y_label = f"Probability of answering “{self._response_name}”"
        self.set_labels(self._title if title is None else title, x_label, y_label, self._title_pad)
        self.ax.set(xlim=(np.nanmin(self._x), np.nanmax(self._x)), ylim=(0, 1.02))
        indices_by_label: dict[str, list[int]] = {}
        for index in np.flatnonzero(~np.isnan(self._x)).tolist():
            levels = zip((task.levels_v, task.levels_a), task.levels[index], strict=True)
            level_names = (str(names[level]) for names, level in levels if names)
            indices_by_label.setdefault(", ".join([group_names[index], *level_names]), []).append(index)
        self._curves = []
        for curve_index, (label, indices) in enumerate(indices_by_label.items()):
            color, marker = get_curve_color(curve_index, len(indices_by_label)), "osD^v"[curve_index % 5]
            line = self.add_line(c=color, marker=marker, ms=4, clip_on=False, label=escape_mathtext(label))
            self._curves.append((line, sorted(indices, key=self._x.__getitem__)))
        self.add_legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=self._legend_column_count)

    def update(self, prediction: cues.Prediction | JudgementPrediction) -> None:
        """Draw a prediction.

        Parameters
        ----------
        prediction : Prediction or JudgementPrediction
            The result of ``cues.predict`` for the plot's task.
        """
        self.prediction = prediction
        if isinstance(prediction, cues.Prediction):
            probabilities = (prediction.visual, prediction.auditory)[prediction.task.reported[-1]][:, 1]
        else:
            probabilities = prediction.yes
        for line, indices in self._curves:
            line.set_data(self._x[indices], probabilities[indices])

    def table(self) -> style.Columns:
        """Return the columns of the latest prediction.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        return self.prediction.columns()

    def _group_conditions(self, task: cues.Task) -> tuple[str, Floats, list[str]]:
        """Return the label of the horizontal axis, and the coordinate and group name of each condition."""
        cue = task.reported[-1] if task.reported else 1
        group_names = [_format_stimulus(task, 1 - cue, stimulus) for stimulus in task.stimuli[:, 1 - cue]]
        return format_cue_label(task, cue, "stimulus"), task.stimuli[:, cue], group_names


class UnityCurves(_ChoiceCurves):
    """The probability of reporting one source, against the position of the second stimulus.

    There is one curve for each position of the first stimulus and each reliability level.

    Parameters
    ----------
    task : Unity
        The task.
    title : str, optional
        The title.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of a new figure, in inches.
    """

    _title, _response_name = "Same source or different?", "same"


class LeftRightCurves(_ChoiceCurves):
    """Psychometric functions of the last reported cue, one for each position of the other stimulus.

    Parameters
    ----------
    task : LeftRight
        The task.
    title : str, optional
        The title.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of a new figure, in inches.
    """

    _title, _response_name = "Left or right?", "right"


class TwoIntervalCurves(_ChoiceCurves):
    """Psychometric functions of the position of the test stimulus, one for each standard.

    Parameters
    ----------
    task : TwoInterval
        The task.
    title : str, optional
        The title.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of a new figure, in inches.
    """

    margins = (0.62, 0.55, 0.1, 0.9)
    _title, _response_name = "Is the test above each standard?", "above"
    _title_pad, _legend_column_count = 48, 2

    def _group_conditions(self, task: cues.Task) -> tuple[str, Floats, list[str]]:
        """Group the conditions by standard, and place each at the mean of its test stimuli."""
        standards = task.interval_stimuli[:, 2:]
        names = [", ".join(_format_stimulus(task, cue, row[cue]) for cue in range(2)) for row in standards]
        return append_unit("Test", task.unit), np.nanmean(task.stimuli, axis=1), names


class BiasCurves(style.TablePlot):
    """The relative bias of one cue's report against the disparity between the stimuli.

    The relative bias is the mean shift of the report toward the other stimulus, as a percentage of the
    disparity.

    Parameters
    ----------
    task : Buttons or Pointer
        The task.
    names : sequence of str, optional
        The legend label of each curve; at most four.
    observed : ResponseProportions, optional
        Data to draw as circles.
    cue : {0, 1}, optional
        The index of the reported cue: 0 is visual and 1 is auditory.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    size : tuple of float, optional
        The width and height of a new figure, in inches.
    """

    size = (4.1, 2.45)

    def __init__(
        self,
        task: cues.Task,
        names: Sequence[str] = ("model",),
        observed: ResponseProportions | None = None,
        cue: int = 1,
        ax: Axes | None = None,
        size: Size | None = None,
    ) -> None:
        super().__init__(ax, size)
        self._cue, self._lines = cue, {}
        title = f"Pull toward the {task.names[1 - cue]} stimulus"
        y_label = f"{task.names[cue].capitalize()} bias (%)"
        self.set_labels(title, append_unit("Disparity", task.unit), y_label)
        disparities = cues.relative_bias(task.stimuli, task.stimuli[:, 0])[0]
        self.ax.set(xlim=(0, 1.05 * disparities.max()), ylim=(-3, 125), yticks=[0, 25, 50, 75, 100])
        if len(disparities) <= 8:
            self.ax.set_xticks(disparities)
        for name, color, marker in zip(names, (style.GREEN, style.PURPLE, *CUE_COLORS), "sD^v", strict=False):
            self._lines[name] = self.add_line(marker=marker, ms=4, color=color, label=escape_mathtext(name))
        if observed is not None:
            means = (observed.visual, observed.auditory)[cue] @ task.responses
            disparities, bias = cues.relative_bias(observed.conditions, means, cue)
            self.ax.plot(disparities, 100 * bias, "o", c=DARK_GRAY, ms=8, fillstyle="none", label="people")
            self._columns = {"people, % bias": 100 * bias}
        self.add_legend(loc="upper right", ncols=3)

    def update(self, *predictions: cues.Prediction) -> None:
        """Draw the bias of each prediction.

        Parameters
        ----------
        *predictions : Prediction
            One prediction for each of ``names``.
        """
        for (name, line), prediction in zip(self._lines.items(), predictions, strict=True):
            disparities, bias = prediction.bias(self._cue)
            line.set_data(disparities, 100 * bias)
            self._columns = {"disparity": disparities, **self._columns, f"{name}, % bias": 100 * bias}


def response_plot(
    task: cues.Task, observed: ResponseProportions | None = None, **options: Any
) -> ResponseGrid | _ChoiceCurves:
    """Create the plot of predicted responses that suits a task.

    Parameters
    ----------
    task : Task
        The task.
    observed : ResponseProportions, optional
        Data to draw as dots. Ignored unless the responses are positions.
    **options
        ``title``, ``ax`` or ``size``, for the plot's constructor.

    Returns
    -------
    ResponseGrid, UnityCurves, LeftRightCurves or TwoIntervalCurves
        A plot without a prediction. Its ``update`` takes the result of ``cues.predict``.

    Examples
    --------
    >>> task = cues.Buttons([-5, 0, 5])
    >>> plot = response_plot(task)
    >>> plot.update(cues.predict(cues.Fusion(sigma_v=2, sigma_a=8), task))
    """
    if task.metric:
        return ResponseGrid(task, observed, **options)
    plot_classes = {"unity": UnityCurves, "above": TwoIntervalCurves}
    return plot_classes.get(task.response_columns[0], LeftRightCurves)(task, **options)


def _format_stimulus(task: cues.Task, cue: int, stimulus: float) -> str:
    """Return a legend label such as "visual −5°", or "no visual" if ``stimulus`` is NaN."""
    name = task.names[cue]
    return f"no {name}" if np.isnan(stimulus) else f"{name} {format_signed(stimulus)}{task.unit}"
