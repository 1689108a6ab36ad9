"""Generic charts for lessons 4 and 5: labelled bars, and the paths of Markov chains."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from perceptlib.plots.chunk_results import Chart
from perceptlib.plots.style import GRAY, LIGHT_GRAY, PALETTE, Size


class BarsPlot(Chart):
    """Probabilities as bars labelled with their percentages: one series, or one for each of ``names``."""

    size, margins, _label_pads = (4.0, 2.3), (0.35, 0.5, 0.05, 0.3), (17, 4)

    def __init__(
        self,
        title: str,
        x: str,
        y: str = "Probability (%)",
        names: Sequence[str] = (),
        size: Size | None = None,
    ) -> None:
        super().__init__(title, x, y, size=size)
        self.ax.set(xlim=(0, 1), ylim=(0, 1))
        self.names = names
        if names:
            self.ax.bar([0] * len(names), 0, color=PALETTE, label=names)  # empty bars, for the legend
            self.add_legend(loc="upper left", ncols=2, handlelength=0.8)

    def update(
        self,
        labels: Sequence[object],
        *series: ArrayLike,
        min_scale: float = 0,
        marked_index: int | None = None,
    ) -> None:
        """Draw a group of bars for each label.

        Parameters
        ----------
        labels : sequence
            The label of each group.
        *series : array_like
            For each series, one probability for each label.
        min_scale : float, optional
            A probability that the vertical scale must include.
        marked_index : int, optional
            The index of a group to highlight.
        """
        self.clear_moving_artists()
        self.labels, self.series = labels, np.array(series)
        columns = dict(zip(self.names or ["probability"], self.series, strict=True))
        self._columns = {self.ax.get_xlabel(): np.array(labels), **columns}
        pitch, max_height = 1 / len(labels), 0.76 if self.names else 0.88
        centers, width = (np.arange(len(labels)) + 0.5) * pitch, 0.84 * pitch / len(series)
        if marked_index is not None:
            edges = marked_index * pitch, (marked_index + 1) * pitch
            span = self.ax.axvspan(*edges, ymax=max_height + 0.1, fc=LIGHT_GRAY, alpha=0.6, lw=0, zorder=0)
            self.moving(span)
        for center, label in zip(centers, labels, strict=True):
            self.add_text(center, -0.03, str(label), va="top")
        sentences = [self.ax.get_title("left").rstrip("?"), self.ax.get_xlabel()]
        for index, (name, values) in enumerate(zip(self.names or ["Probability"], self.series, strict=True)):
            bar_x = centers + (index - (len(series) - 1) / 2) * width
            heights = max_height * values / self.series.max(initial=min_scale)
            self._draw_bars(bar_x, heights, width, PALETTE[index])
            for x, height, probability in zip(bar_x, heights, values, strict=True):
                text = f"{100 * probability:.0f}" if self.names else f"{100 * probability:.1f}"
                self.add_text(x, height + 0.01, text, va="bottom", size=8, color=PALETTE[index])
            sentences.append(f"{name} of {', '.join(map('{}: {:.1%}'.format, labels, values))}")
        self.description = ". ".join(sentences)


class WalkPlot(Chart):
    """The state of each of several Markov chains at every step, among states 1 to ``state_count``."""

    size, margins, _label_pads = (3.2, 2.3), (0.45, 0.5, 0.1, 0.3), (17, 4)

    def __init__(self, title: str, state_count: int) -> None:
        super().__init__(title, "Step", "Network")
        self.ax.set(xlim=(0, 1), ylim=(0.5, state_count + 0.5), yticks=range(1, state_count + 1))

    def update(self, *paths: Sequence[int]) -> None:
        """Draw ``paths``: sequences of states, all of one length."""
        self.clear_moving_artists()
        self._columns = {f"walker {number}": path for number, path in enumerate(paths, 1)}
        step_count = len(paths[0])
        ranges_text = "; ".join(f"from {path[0]}, between {min(path)} and {max(path)}" for path in paths)
        self.description = f"Where each walker stood in its first {step_count} steps: {ranges_text}."
        x = np.repeat(np.linspace(0, 1, step_count + 1), 2)[1:-1]
        offsets = 0.08 * (np.arange(len(paths)) - (len(paths) - 1) / 2)  # separates chains in one state
        lines = [np.c_[x, np.repeat(path, 2) + offset] for path, offset in zip(paths, offsets, strict=True)]
        self.add_collection(LineCollection(lines, colors=PALETTE[: len(paths)], lw=1))
        self.add_text(0, 0.25, "1", va="top", color=GRAY)
        self.add_text(1, 0.25, f"{step_count:,}", ha="right", va="top", color=GRAY)
