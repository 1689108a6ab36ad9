"""Charts of the chunk learner's results: latent counts, learning curves, choices and sampler traces."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby, pairwise
from typing import Any, Literal, Unpack

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from perceptlib.chunks import ChoiceTest, LearningCurve
from perceptlib.chunks.choices import compute_percent_correct
from perceptlib.chunks.human_data import HumanComparison
from perceptlib.plots import style
from perceptlib.plots.style import CHOICE_COLOR, DARK_GRAY, GRAY, PALETTE, VERMILION, PlotArgs

#: One learning curve, or several by name.
LearningCurves = LearningCurve | Mapping[str, LearningCurve]
_PALE_GREEN = "#a8dccd"
_TEST_ABBREVIATIONS = {
    "quadruple": "quad.",
    "embedded pair": "emb. pair",
    "embedded triplet": "emb. trip.",
    "true triplet": "true trip.",
    "false triplet": "false trip.",
    "true against false triplet": "true\u00a0v. false",
}


class Chart(style.TablePlot):
    """A plot whose axis limits follow its data, so that ``update`` recreates its tick labels.

    Those labels are text artists, because matplotlib's ticks take several times as long to render as
    the rest of a frame. ``_label_pads`` leaves space for them beside the x and y labels, in points.
    """

    _label_pads: tuple[float, float]

    def __init__(self, title: str, x: str, y: str, **kwargs: Unpack[PlotArgs]) -> None:
        super().__init__(**kwargs)
        self.set_labels(title, x, y)
        self.ax.set(xticks=[], yticks=[])
        self.ax.xaxis.labelpad, self.ax.yaxis.labelpad = self._label_pads

    def _set_scale(
        self, axis: Literal["x", "y"], low: float, high: float, ticks: Mapping[float, str] | None = None
    ) -> None:
        """Set the limits of ``axis``, and draw ``ticks`` (labels by position; by default round integers)."""
        if ticks is None:
            locator = MaxNLocator(6 if axis == "x" else 5, integer=True, steps=[1, 2, 5])
            values = locator.tick_values(low, high)
            ticks = {tick: style.format_signed(tick, "z,.0f") for tick in values if low <= tick <= high}
        width, height = self.ax.get_position().size * self.figure.get_size_inches()
        (self.ax.set_xlim if axis == "x" else self.ax.set_ylim)(low, high)
        for tick, text in ticks.items():
            if axis == "x":
                self.add_text(tick, -0.05 / height, text, va="top", transform=self.ax.get_xaxis_transform())
            else:
                self.add_text(-0.05 / width, tick, text, ha="right", transform=self.ax.get_yaxis_transform())

    def _draw_bars(self, centers: ArrayLike, heights: ArrayLike, width: float, color: str) -> None:
        """Draw vertical bars as one collection."""
        self.add_collection(PolyCollection(list(_compute_bars(centers, heights, width)), fc=color, lw=0))

    def _draw_note(self, x: float, y: float, text: str, **options: Any) -> None:
        """Draw text, by default small and right-aligned, at (``x``, ``y``) in axes coordinates."""
        self.add_text(x, y, text, **{"ha": "right", "size": 8, "transform": self.ax.transAxes} | options)


def _compute_bars(centers: ArrayLike, heights: ArrayLike, width: float) -> NDArray[np.float64]:
    """Return the (x, y) of the corners of vertical bars; shape (bar_count, 4, 2)."""
    x = np.add.outer(np.asarray(centers), width * np.array([-0.5, -0.5, 0.5, 0.5]))
    return np.stack([x, np.asarray(heights, float)[:, None] * [0, 1, 1, 0]], axis=-1)


class LatentsPlot(Chart):
    """The posterior distribution of the number of latents.

    Parameters
    ----------
    latent_count : array_like, optional
        The probability of 0, 1, 2, ... latents: ``posterior.latent_count``.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    size, margins, _label_pads = (2.9, 1.9), (0.55, 0.46, 0.08, 0.3), (15, 3)

    def __init__(
        self,
        latent_count: ArrayLike = (),
        *,
        title: str = "How many latents?",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, "Number of latents", "Probability", **kwargs)
        self.ax.set(ylim=(0, 1.02), yticks=[0, 0.5, 1])
        self.update(latent_count)

    def update(self, latent_count: ArrayLike) -> None:
        """Draw another distribution.

        Parameters
        ----------
        latent_count : array_like
            The probability of 0, 1, 2, ... latents.
        """
        self.clear_moving_artists()
        self.latent_count = probabilities = np.asarray(latent_count, float)
        self._columns = {"latents": range(len(probabilities)), "probability": probabilities}
        phrases = [f"{count}: {p:.2f}" for count, p in enumerate(probabilities) if p >= 0.005]
        self.description = f"The probability of each number of latents. {'; '.join(phrases)}"
        latent_counts = np.flatnonzero(probabilities > 0.001)
        self._set_scale("x", -0.6, max(6, latent_counts.max(initial=0) + 1) + 0.6)
        self._draw_bars(latent_counts, probabilities[latent_counts], 0.8, style.POSTERIOR_COLOR)


class CurvePlot(Chart):
    """The posterior mean and standard deviation of the number of latents, against training length.

    The horizontal axis is logarithmic if it extends beyond 50 scenes. Open circles mark lengths at
    which the sampler did not converge.

    Parameters
    ----------
    curves : LearningCurve or mapping of str to LearningCurve, optional
        One learning curve, or several by name. By default the plot is empty.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    size, margins, _label_pads = (3.3, 2.05), (0.5, 0.46, 0.16, 0.3), (15, 17)

    def __init__(
        self,
        curves: LearningCurves | None = None,
        *,
        title: str = "Learning curve",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, "Training length (scenes)", "Latents (mean ± SD)", **kwargs)
        self.update(curves)

    def update(
        self,
        curves: LearningCurves | None,
        longest: int = 1,
        combos: int | None = None,
        marked: int | None = None,
    ) -> None:
        """Draw other curves.

        Parameters
        ----------
        curves : LearningCurve, mapping of str to LearningCurve, or None
            One learning curve, several by name, or None for empty axes.
        longest : int, optional
            A training length, in scenes, that the horizontal axis must include.
        combos : int, optional
            The true number of combos, to mark with a horizontal line.
        marked : int, optional
            A training length to mark with a vertical line.
        """
        self.clear_moving_artists()
        if not isinstance(curves, Mapping):
            curves = {"": curves} if curves else {}
        self._columns = columns = {"curve": [name for name, curve in curves.items() for _ in curve.lengths]}
        for field in ("lengths", "mean", "sd", "converged"):
            columns[field] = [value for curve in curves.values() for value in getattr(curve, field)]
        y_max = max([combos or 1, *np.add(columns["mean"], columns["sd"])])
        to_x = self._set_length_scale(max([longest, 1, *map(int, columns["lengths"])]))
        self._set_scale("y", 0, max(np.ceil(y_max - 0.4) + 1, 1.2 * y_max))
        x_min, x_max = self.ax.get_xlim()
        if marked is not None:
            self.moving(self.ax.axvline(to_x(marked), color=style.LIGHT_GRAY, lw=4, zorder=0))
        if combos:
            self.moving(self.ax.axhline(combos, color=GRAY, lw=0.8, ls=":"))
            label_position = x_min + 0.02 * x_max, combos + 0.03 * y_max
            self.add_text(*label_position, "combos", ha="left", va="bottom", color=GRAY, size=8)
        for index, ((name, curve), color) in enumerate(zip(curves.items(), cycle(PALETTE))):
            x, mean, open_mask = to_x(curve.lengths), curve.mean, ~curve.converged
            band = np.vstack([np.c_[x, np.maximum(mean - curve.sd, 0)], np.c_[x, mean + curve.sd][::-1]])
            self.add_collection(PolyCollection([band], facecolors=color, alpha=0.2, lw=0))
            self.add_line(x, mean, color=color, lw=1.6, marker="o", ms=2.5)
            if open_mask.any():
                self.add_line(x[open_mask], mean[open_mask], color=color, ls="", marker="o", mfc="w")
            if name:
                self._draw_note(0.92, 0.09 * (len(curves) - index) + 0.06, f"━ {name}", color=color, size=9)
        if not all(columns["converged"]):
            self.add_text(x_max, 0.02 * y_max, "○ not converged", ha="right", va="bottom", color=GRAY, size=8)

    def _set_length_scale(self, max_length: int) -> np.ufunc:
        """Scale the horizontal axis to ``max_length``, and return the function from lengths to x."""
        if max_length <= 50:
            self._set_scale("x", 0, 1.03 * max_length)
            return np.positive
        # A linear axis would hide the first few scenes, within which the curve rises.
        digits = (1, 3) if max_length < 2000 else (1,)
        lengths = [digit * 10**power for power in range(7) for digit in digits]
        ticks = {np.log1p(length): f"{length:,}" for length in lengths if length <= max_length}
        self._set_scale("x", 0.5, 1.03 * np.log1p(max_length), ticks)
        return np.log1p


class ChoicesPlot(Chart):
    """The percentage of trials on which the model chooses the first scene of each two-alternative test.

    Parameters
    ----------
    tests : sequence of ChoiceTest, optional
        The tests, one for each bar.
    log_odds : array_like, optional
        For each test, the log of the ratio of the first scene's probability to the second's.
    beta : float, optional
        The inverse temperature: the choice probability is the logistic function of ``beta * log_odds``.
    title : str, optional
        The title.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`. The labels of the tests are
        truncated to 26 characters, or to 60 if ``ax`` is given.
    """

    size, margins, _label_pads = (4.3, 2.05), (1.55, 0.46, 0.5, 0.3), (2, 20)

    def __init__(
        self,
        tests: Sequence[ChoiceTest] = (),
        log_odds: ArrayLike = (),
        beta: float = 1.0,
        *,
        title: str = "Which is more familiar?",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, "First scene chosen (%)", "", **kwargs)
        self.ax.set(xlim=(0, 100), xticks=[0, 25, 50, 75, 100])
        self._max_label_length = 60 if kwargs.get("ax") else 26
        self.update(tests, log_odds, beta)

    def update(
        self,
        tests: Sequence[ChoiceTest],
        log_odds: ArrayLike,
        beta: float = 1.0,
        people: Mapping[ChoiceTest, tuple[float, float]] = {},
    ) -> None:
        """Draw other tests.

        Parameters
        ----------
        tests : sequence of ChoiceTest
            The tests, one for each bar.
        log_odds : array_like
            For each test, the log of the ratio of the first scene's probability to the second's.
        beta : float, optional
            The inverse temperature of the choice.
        people : mapping of ChoiceTest to (float, float), optional
            The mean human score and its standard error, in percent, for any of the tests.
        """
        self.clear_moving_artists()
        self.tests, self.log_odds = tests, np.asarray(log_odds, float)
        self.percent = compute_percent_correct(self.log_odds, beta)
        label_columns = {"test": [test.kind for test in tests], "scenes": [test.label for test in tests]}
        self._columns = {**label_columns, "log_odds": self.log_odds, "percent_first": self.percent}
        padding = max(0, 3 - len(tests)) / 2  # keeps one or two bars as thin as three
        self.ax.set_ylim(len(tests) - 0.5 + padding, -0.5 - padding)
        horizontal_bars = _compute_bars(range(len(tests)), self.percent, 0.6)[..., ::-1]
        self.add_collection(PolyCollection(list(horizontal_bars), fc=_PALE_GREEN, ec=CHOICE_COLOR))
        self.moving(self.ax.axvline(50, color=GRAY, lw=0.8, ls=":"))
        phrases = []
        for row, (test, percent) in enumerate(zip(tests, self.percent, strict=True)):
            target, foil = test.side_labels
            lines = (test.label, test.kind) if len(test.label) <= 18 else (target, f"v. {foil}")
            upper_line, lower_line = (style.truncate_text(line, self._max_label_length) for line in lines)
            self.add_text(-2, row, upper_line, ha="right", va="bottom", size=8.5)
            self.add_text(-2, row, lower_line, ha="right", va="top", color=GRAY, size=8)
            self.add_text(102, row, f"{percent:.1f}", ha="left", weight="bold")
            phrases.append(f"{test.label}, {percent:.0f}%")
        self.description = f"How often the first display is chosen: {'; '.join(phrases) or 'no tests'}."
        scores = [(row, *people[test]) for row, test in enumerate(tests) if test in people]
        if scores:
            intervals = [[(mean - sem, row), (mean + sem, row)] for row, mean, sem in scores]
            self.add_collection(LineCollection(intervals, colors=DARK_GRAY, zorder=3))
            rows, means, _ = zip(*scores, strict=True)
            self.add_line(means, rows, color=DARK_GRAY, ls="", marker="o", ms=4.5, zorder=3)
            self._draw_note(1.03, 1.04, "model", ha="left")
            self._draw_note(-0.05, -0.1, "● people")


class PeoplePlot(Chart):
    """Human and model scores in each test, as in Figure 3 of Orbán et al. (2005).

    With at most ten tests, the model is also shown at the paper's inverse temperature of 1.

    Parameters
    ----------
    comparison : HumanComparison, optional
        The result of ``chunks.compare_with_people``. By default the plot is empty.
    beta : float, optional
        The inverse temperature of the model's choices. The default is the fitted ``comparison.beta``.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    size, margins, _label_pads = (9.0, 3.4), (0.6, 0.72, 0.1, 0.4), (15, 2)
    description = "Bars of correct choices on each test, by people and by the model."

    def __init__(
        self,
        comparison: HumanComparison | None = None,
        beta: float | None = None,
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__("", "", "Correct choices (%)", **kwargs)
        self.ax.set(ylim=(0, 100), yticks=[0, 25, 50, 75, 100])
        self.update(comparison, beta)

    def update(self, comparison: HumanComparison | None, beta: float | None = None) -> None:
        """Draw another comparison.

        Parameters
        ----------
        comparison : HumanComparison or None
            The result of ``chunks.compare_with_people``, or None to clear the plot.
        beta : float, optional
            The inverse temperature of the model's choices. The default is the fitted ``comparison.beta``.
        """
        self.clear_moving_artists()
        self.comparison = comparison
        if comparison is None:
            return
        is_compact = len(comparison.tests) > 10
        x = self._draw_test_labels(comparison, is_compact)
        beta_text = f"{comparison.beta:.2g} (fitted)" if beta is None else f"{beta:.2g}"
        series = {"People ± s.e.m. (digitised)": (np.nan_to_num(comparison.human_percent), GRAY)}
        if not is_compact:
            series["Model, β = 1"] = comparison.predict_percent(1), _PALE_GREEN
        series[f"Model, β = {beta_text}"] = comparison.predict_percent(beta), CHOICE_COLOR
        bar_pitch = 0.84 / len(series)
        human_x = x - bar_pitch * (len(series) - 1) / 2
        for index, (heights, color) in enumerate(series.values()):
            self._draw_bars(human_x + index * bar_pitch, heights, bar_pitch - 0.02, color)
        scores = zip(human_x, comparison.human_percent, comparison.sem, strict=True)
        intervals = [[(bar_x, mean - sem), (bar_x, mean + sem)] for bar_x, mean, sem in scores]
        self.add_collection(LineCollection(intervals, colors=DARK_GRAY))
        for bar_x in human_x[np.isnan(comparison.human_percent)]:
            self.add_text(bar_x, 2, "not available", rotation=90, va="bottom", color=GRAY, size=8)
        self.moving(self.ax.axhline(50, color=GRAY, lw=0.8, ls=":"))
        handles = [Patch(color=color, label=label) for label, (_, color) in series.items()]
        self.moving(self.ax.legend(handles=handles, loc=(0, 1.02), ncols=3, frameon=False, fontsize=9))
        self.description = (
            f"Bars of percent correct in {len(x)} tests, for people and for the model at β = {beta_text}. "
            f"They correlate at r = {comparison.correlation:.2f}."
        )

    def table(self) -> style.Columns:
        """Return the columns of the comparison.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        columns = self.comparison.columns() if self.comparison else {}
        return {name: np.asarray(values) for name, values in columns.items()}

    def _draw_test_labels(self, comparison: HumanComparison, is_compact: bool) -> NDArray[np.float64]:
        """Label the tests and their groups (experiment and training length), and return each test's x."""
        trainings = comparison.trainings or ["full"] * len(comparison.tests)
        groups = list(zip(comparison.experiments, trainings, strict=True))
        group_indices = np.cumsum([False, *(last_group != group for last_group, group in pairwise(groups))])
        x = np.arange(len(groups)) + 0.4 * group_indices
        abbreviations = _TEST_ABBREVIATIONS if is_compact else {}
        labels = (abbreviations.get(test.kind, test.kind).replace(" ", "\n") for test in comparison.tests)
        self._set_scale("x", -0.6, max(x[-1], 7.6) + 0.6, dict(zip(x, labels, strict=True)))
        for index, ((experiment, training), _) in enumerate(groupby(groups)):
            name = f"Exp. {experiment}" if is_compact else f"Experiment {experiment}"
            name += ", half" if training == "half" else ""
            self.add_text(x[group_indices == index].mean(), -21, name, weight="bold")
        return x


class TracePlot(Chart):
    """A scalar statistic at each draw of the sampler, with one line for each run.

    Parameters
    ----------
    traces : array_like of shape (run_count, draw_count) or (draw_count,), optional
        The values, such as ``posterior.traces["log_likelihood"]``.
    title, x, y : str, optional
        The title, and the labels of the horizontal and vertical axes.
    **kwargs
        ``ax`` or ``size``, as for :class:`~perceptlib.plots.style.Plot`.
    """

    size, margins, _label_pads = (8.0, 1.9), (0.75, 0.46, 0.2, 0.3), (15, 34)

    def __init__(
        self,
        traces: ArrayLike = (),
        *,
        title: str = "Trace",
        x: str = "Draw",
        y: str = "Log-likelihood",
        **kwargs: Unpack[PlotArgs],
    ) -> None:
        super().__init__(title, x, y, **kwargs)
        self.update(traces)

    def update(self, traces: ArrayLike, rejected: ArrayLike = ()) -> None:
        """Draw other traces.

        Parameters
        ----------
        traces : array_like of shape (run_count, draw_count) or (draw_count,)
            The values.
        rejected : array_like of shape (draw_count,), optional
            For a single run, the value of the rejected proposal at each step, or NaN if it was accepted.
            Values below the axis are drawn along its lower edge.
        """
        self.clear_moving_artists()
        self.traces = np.atleast_2d(np.asarray(traces, float))
        self._columns = {f"run {number}": trace for number, trace in enumerate(self.traces, 1)}
        low, high = (self.traces.min(), self.traces.max()) if self.traces.size else (-1, 0)
        padding = max(0.15 * (high - low), 3)
        self._set_scale("x", 0, max(self.traces.shape[1], 20))
        self._set_scale("y", low - 2 * padding, high + padding)
        for trace, color in zip(self.traces, cycle(PALETTE)):
            self.add_line(np.arange(len(trace)), trace, color=color, lw=1.2, drawstyle="steps-post")
        if np.size(rejected):
            rejected_y = np.maximum(np.asarray(rejected, float), low - 1.7 * padding)
            self.add_line(np.arange(len(rejected_y)), rejected_y, color=VERMILION, ls="", marker="x", ms=3.5)
            self._draw_note(1, 1.08, "× rejected", color=VERMILION)
