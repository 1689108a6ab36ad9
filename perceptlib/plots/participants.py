"""Plots that compare participants in the browser experiments with published subjects and the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from perceptlib import cues
from perceptlib.cues.arrays import Floats
from perceptlib.plots.cue_responses import BiasCurves
from perceptlib.plots.style import AUDITORY, DARK_GRAY, GRAY, TablePlot, escape_mathtext
from perceptlib.published import beierholm_figure2


@dataclass(frozen=True)
class Score:
    """One row of a :class:`ScoresPlot`.

    Attributes
    ----------
    label, detail : str
        The row's name, and a second line that states what the interval is.
    color : str
        The colour of the bar.
    percent : float
        The length of the bar.
    low, high : float
        The ends of the interval, or NaN.
    subject_percents : sequence of float
        The scores of individual subjects, which are drawn as dots.
    """

    label: str
    detail: str
    color: str
    percent: float
    low: float = math.nan
    high: float = math.nan
    subject_percents: Sequence[float] = ()


class ScoresPlot(TablePlot):
    """Percentages of correct choices as horizontal bars, with a dotted line at chance level."""

    _title, _x_label, _baseline = "Choosing the familiar display", "Correct (%); guessing gives 50", 50

    def __init__(self, scores: Sequence[Score], *, ax: Axes | None = None) -> None:
        label_inches = max(max(0.07 * len(score.label), 0.06 * len(score.detail)) for score in scores)
        self.margins = (label_inches + 0.15, 0.5, 0.55, 0.3)
        super().__init__(ax, (label_inches + 3.5, max(2.3, 0.8 + 0.45 * len(scores))))
        self.set_labels(self._title, self._x_label)
        fields = ("label", "detail", "percent", "low", "high")
        self._columns = {field: [getattr(score, field) for score in scores] for field in fields}
        phrases = (f"{score.label} ({score.detail}) {score.percent:z.0f}%" for score in scores)
        self.description = f"{self._title}: {'; '.join(phrases)}."
        x_data = [0, 100, *(value for score in scores for value in (score.percent, *score.subject_percents))]
        x_min, x_max = 25 * math.floor(min(x_data) / 25), 25 * math.ceil(max(x_data) / 25)
        self.ax.set(xticks=range(x_min, x_max + 1, 25), yticks=[])
        self.ax.set(xlim=(x_min, x_max), ylim=(len(scores) - 0.5, -0.5))
        self.ax.axvline(self._baseline, color=GRAY, lw=0.8, ls=":")
        label_x, percent_x = x_min - 0.03 * (x_max - x_min), x_max + 0.04 * (x_max - x_min)
        for row, score in enumerate(scores):
            self.ax.barh(row, score.percent, 0.6, color=score.color, alpha=0.3, lw=0)
            self.ax.plot([score.low, score.high], [row, row], color=DARK_GRAY, lw=1.4, zorder=3)
            dot_y = row + _compute_tie_offsets(score.subject_percents)
            self.ax.plot(score.subject_percents, dot_y, "o", color=score.color, ms=3.5, clip_on=False)
            label, detail = escape_mathtext(score.label), escape_mathtext(score.detail)
            self.ax.text(label_x, row, label, ha="right", va="bottom", color=DARK_GRAY, size=9)
            self.ax.text(label_x, row + 0.04, detail, ha="right", va="top", color=GRAY, size=7.5)
            percent_text = f"{score.percent:z.0f}%"
            self.ax.text(percent_x, row, percent_text, va="center", color=DARK_GRAY, size=9, weight="bold")


class BiasScoresPlot(ScoresPlot):
    """Auditory shifts, as percentages of the visual displacement, with a dotted line at 0."""

    _title, _x_label, _baseline = "How far the flash pulls the sound", "Share of the flash's move (%)", 0


def _compute_tie_offsets(values: Sequence[float]) -> Floats:
    """Return vertical offsets that separate the ``values`` that round to the same integer."""
    offsets, rounded_values = np.zeros(len(values)), np.round(values)
    for value, count in zip(*np.unique(rounded_values, return_counts=True), strict=True):
        offsets[rounded_values == value] = (np.arange(count) - (count - 1) / 2) * min(0.12, 0.7 / count)
    return offsets


class ParticipantBiasCurves(BiasCurves):
    """Auditory bias in the trials of ``fit`` (labelled ``label``), its model and the published data."""

    size = (5.0, 2.3)

    def __init__(self, fit: cues.Fit, label: str = "You", ax: Axes | None = None) -> None:
        (task,) = fit.task.parts
        super().__init__(task, ["model"], beierholm_figure2(), ax=ax)
        self.update(cues.predict(fit.observer, task))
        disparities, bias = cues.relative_bias(fit.trials[["s_v", "s_a"]], fit.trials["r_a"])
        self._columns = {**self._columns, f"{label.lower()}, % bias": 100 * bias}
        self.add_line(disparities, 100 * bias, marker="D", ls="", c=AUDITORY, mfc="none", mew=1.5, zorder=3)
        percents = np.hstack([line.get_ydata() for line in self.ax.lines])
        self.ax.set_ylim(min(-3, percents.min() - 8), 1.2 * percents.max() + 20)
        self.ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        self.add_legend(labels=["model", "published people", label.lower()], loc="upper right", ncols=3)
