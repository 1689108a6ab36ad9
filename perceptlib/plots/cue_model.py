"""The generative model of causal inference: Figure 1 of Beierholm et al. (2007)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from perceptlib.plots.style import AUDITORY, COMMON, DARK_GRAY, GRAY, VISUAL, Plot

_NODE_RADIUS = 0.42
# A node is (label, x, y, colour). The left branch of the graph is C = 1 and the right branch C = 2.
_LEFT_CUES = [("x_v", -2.3, 0.0, VISUAL), ("x_a", -1.1, 0.0, AUDITORY)]
_RIGHT_CUES = [("x_v", 1.1, 0.0, VISUAL), ("x_a", 2.3, 0.0, AUDITORY)]
# The source of each cue of a branch.
_COMMON_SOURCES = [("s", -1.7, 1.5, COMMON)] * 2
_COUPLED_SOURCES = [("s_v", -2.3, 1.5, VISUAL), ("s_a", -1.1, 1.5, AUDITORY)]
_INDEPENDENT_SOURCES = [("s_v", 1.1, 1.5, VISUAL), ("s_a", 2.3, 1.5, AUDITORY)]


class CausalGraph(Plot):
    """The two causal structures that can generate a pair of cues, weighted by their probabilities.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    coupled : bool, optional
        Whether the left branch has two coupled sources, as in the Bresciani and Roach observers,
        instead of one common source.
    """

    description = "A diagram of what may cause the two cues: one source, or two."
    size, margins = (5.0, 2.9), (0.35, 0.05, 0.35, 0.3)

    def __init__(self, ax: Axes | None = None, coupled: bool = False) -> None:
        super().__init__(ax)
        self.set_labels("Two sources: coupled or unrelated?" if coupled else "One source or two?")
        self.ax.set(xlim=(-4.2, 4.2), ylim=(-1.5, 3.5), aspect="equal")
        self.ax.set_axis_off()
        if coupled:
            self.ax.plot([-2.3, -1.1], [1.5, 1.5], color=COMMON, lw=4, zorder=0)
        sources = (_COUPLED_SOURCES if coupled else _COMMON_SOURCES) + _INDEPENDENT_SOURCES
        cues = _LEFT_CUES + _RIGHT_CUES
        for label, x, y, color in dict.fromkeys([("C", 0.0, 2.9, DARK_GRAY), *sources, *cues]):
            self.ax.add_artist(Circle((x, y), _NODE_RADIUS, facecolor="white", edgecolor=color, lw=1.6))
            self.ax.text(x, y, label, ha="center", va="center", size=8.5, color=DARK_GRAY)
        for y, label in ((1.5, "sources"), (0, "cues")):
            self.ax.text(-4.2, y, label, va="center", size=9, color=GRAY)
        for source, cue in zip(sources, cues, strict=True):
            displacement = np.subtract(cue[1:3], source[1:3])
            inset = _NODE_RADIUS * displacement / np.linalg.norm(displacement)
            (x, y), (dx, dy) = source[1:3] + inset, displacement - 2 * inset
            self.ax.arrow(x, y, dx, dy, width=0.02, head_width=0.16, length_includes_head=True, color=GRAY)
        names = ("coupled sources", "unrelated sources") if coupled else ("one source", "two sources")
        self._branches = []
        for name, sign, color, label in ((names[0], -1, COMMON, "C = 1"), (names[1], 1, GRAY, "C = 2")):
            self.ax.text(1.5 * sign, 2.7, "" if coupled else label, ha="center", size=8.5, color=DARK_GRAY)
            line = self.add_line([0.45 * sign, 1.4 * sign], [2.6, 2.0], color=color, solid_capstyle="round")
            self._branches.append((name, line, self.add_text(1.7 * sign, -0.7, va="top", color="black")))

    def update(self, one_source: float) -> None:
        """Set the line width and the caption of each branch from its probability.

        Parameters
        ----------
        one_source : float
            The probability of the left branch: one source, or coupled sources.
        """
        captions = []
        for (name, line, text), probability in zip(self._branches, (one_source, 1 - one_source), strict=True):
            line.set_linewidth(0.5 + 6 * probability)
            text.set_text(f"{name}\n{probability:.0%}")
            captions.append(f"{name} {probability:.0%}")
        self.description = f"A diagram of what may cause the two cues: {', '.join(captions)}"
