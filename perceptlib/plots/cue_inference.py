"""Plots of an observer's inference on one trial, and of how it differs from the responses over many."""

import numpy as np
from contourpy import ContourGenerator, contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from perceptlib import cues
from perceptlib.cues import single_trial
from perceptlib.cues.arrays import Floats
from perceptlib.plots import style
from perceptlib.plots.cue_responses import format_cue_label
from perceptlib.plots.style import COMMON, CUE_COLORS, DARK_GRAY, GRAY, LIGHT_GRAY, PRIOR

_CONTOUR_LEVELS = np.linspace(0, 1, 11)


def compute_plot_limits(task: cues.Task) -> tuple[float, float]:
    """Return the range of ``task.positions``, extended by 75% of its width on each side for noisy cues."""
    low, high = min(task.positions), max(task.positions)
    return low - 0.75 * (high - low), high + 0.75 * (high - low)


class _PlanePlot(style.Plot):
    """A function of two variables, with the first cue's on the vertical axis and the second's across.

    ``_values[i, j]`` is the function at ``(grid[i], grid[j])``. ``_column_names`` names the two
    variables and the function in ``table``.
    """

    grid: Floats
    _values: Floats
    _column_names: tuple[str, str, str]

    def __init__(self, task: cues.Task, title: str, quantity: str, ax: Axes | None) -> None:
        super().__init__(ax)
        self.set_labels(title, format_cue_label(task, 1, quantity), format_cue_label(task, 0, quantity))

    def table(self) -> style.Columns:
        """Return the two coordinates and the value of each grid point.

        Returns
        -------
        mapping of str to array_like
            Columns of equal length, by name.
        """
        arrays = *np.meshgrid(self.grid, self.grid, indexing="ij"), self._values
        return {name: array.ravel() for name, array in zip(self._column_names, arrays, strict=True)}


class _ContourPlot(_PlanePlot):
    """Values from 0 to 1 as ten filled contour bands, which are vector graphics at any resolution."""

    def _create_bands(self, task: cues.Task, color: str) -> None:
        """Create ``grid``, and an empty collection of bands shaded from white to ``color``."""
        limits = compute_plot_limits(task)
        self.grid = np.linspace(*limits, 81)
        self.ax.set(xlim=limits, ylim=limits, autoscale_on=False)
        self.ax.locator_params(nbins=5)
        self._colors = LinearSegmentedColormap.from_list("", ["white", color])(_CONTOUR_LEVELS[1:] - 0.05)
        self.ax.set_facecolor(self._colors[0])
        # Axes.contourf is several times slower, because it creates new artists at each frame.
        self._bands = PathCollection([], facecolors=self._colors[1:], linewidths=0, snap=False)
        self.moving(self.ax.add_collection(self._bands, autolim=False))

    def _update_bands(self, values: Floats) -> ContourGenerator:
        """Fill the region above each contour level of ``values``, over the regions of lower levels."""
        contours = contour_generator(
            self.grid, self.grid, values, fill_type="ChunkCombinedCode", line_type="ChunkCombinedNan"
        )
        regions = (contours.filled(level, np.inf) for level in _CONTOUR_LEVELS[1:-1])
        paths = [Path(region[0][0], region[1][0]) for region in regions if region[0][0] is not None]
        for path in paths:  # most of the SVG of a frame would otherwise be sub-pixel detail
            path.simplify_threshold = np.ptp(self.grid) / 1500
        self._bands.set_paths([path.cleaned(simplify=True) for path in paths])
        return contours


class CommonCausePlane(_ContourPlot):
    """The posterior probability of a common cause, for every pair of cues.

    Parameters
    ----------
    task : Task
        Provides the names of the cues, the unit and the range of positions.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    coupled : bool, optional
        Whether the title names coupled sources instead of a common cause.
    """

    size, margins = (4.1, 2.85), (0.6, 0.5, 1.3, 0.3)
    _column_names = ("x_v", "x_a", "common_cause")

    def __init__(self, task: cues.Task, ax: Axes | None = None, coupled: bool = False) -> None:
        hypothesis = "coupled sources" if coupled else "a common cause"
        super().__init__(task, f"Probability of {hypothesis}", "cue", ax)
        self._create_bands(task, COMMON)
        self._boundary = self.add_line(color=DARK_GRAY, lw=1, label="50%")
        labels = {band: f"{10 * band}–{10 * band + 10}%" for band in (9, 6, 3, 0)}
        patches = [Patch(fc=self._colors[band], ec=LIGHT_GRAY, label=labels[band]) for band in labels]
        self.add_legend(handles=[*patches, self._boundary], loc="center left", bbox_to_anchor=(1.05, 0.5))

    def update(self, observer: cues.Observer) -> None:
        """Draw the probability, and its 50% contour.

        Parameters
        ----------
        observer : Observer
            The observer, which is evaluated at its first reliability level.
        """
        self._values = observer.at_level().common_cause(self.grid[:, None], self.grid)
        vertices = self._update_bands(self._values).lines(0.5)[0][0]
        self._boundary.set_data(np.empty((2, 0)) if vertices is None else vertices.T)


class PriorPlane(_ContourPlot):
    """The joint prior over both sources, with the cues, likelihood and estimates of one trial.

    Parameters
    ----------
    task : Task
        Provides the names of the cues, the unit and the range of positions.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    """

    size, margins = (5.0, 2.9), (0.6, 0.5, 1.8, 0.3)
    _column_names = ("s_v", "s_a", "prior_off_diagonal")

    def __init__(self, task: cues.Task, ax: Axes | None = None) -> None:
        super().__init__(task, "Prior, cues and estimates", "source", ax)
        self._create_bands(task, PRIOR)
        self._ridge = self.moving(self.ax.fill([0], [0], color=COMMON, lw=0, zorder=2)[0])
        self._cue_marker = self.add_line(marker="+", ms=9, ls="", color=DARK_GRAY, label="cues")
        self._ellipse = self.add_line(lw=0.8, color=DARK_GRAY, label="likelihood, 1 SD")
        self._estimate_marker = self.add_line(marker="o", ms=5, ls="", color=DARK_GRAY, label="estimates")
        self._connector = self.add_line(ls=":", lw=0.8, color=DARK_GRAY)
        prior_handle = Patch(facecolor=self._colors[5], label="prior")
        ridge_handle = Line2D([], [], color=COMMON, lw=3, label="prior on one source")
        handles = [prior_handle, ridge_handle, self._cue_marker, self._ellipse, self._estimate_marker]
        self.add_legend(handles=handles, loc="center left", bbox_to_anchor=(1.03, 0.5))

    def update(self, observer: cues.Observer, x_v: float, x_a: float) -> None:
        """Draw the prior and one trial.

        The prior's mass on the diagonal has no density in the plane, so it is drawn as a ridge whose
        width is proportional to its density along the diagonal.

        Parameters
        ----------
        observer : Observer
            The observer, which is evaluated at its first reliability level.
        x_v, x_a : float
            The two cues, in the task's unit.
        """
        observer, s = observer.at_level(), self.grid
        self._values = observer.prior(s[:, None], s)
        self._update_bands(0.8 * self._values / (self._values.max() or 1))
        ridge_density = observer.prior_on_diagonal(s)
        self._ridge.set_visible(bool(ridge_density.any()))
        if ridge_density.any():
            diagonal_mass = ridge_density.sum() / (ridge_density.sum() + self._values.sum() * (s[1] - s[0]))
            half_width = 0.018 * np.ptp(s) * np.sqrt(diagonal_mass) * ridge_density / ridge_density.max()
            upper_edge = np.column_stack([s - half_width, s + half_width])
            self._ridge.set_xy(np.vstack([upper_edge, upper_edge[::-1, ::-1]]))
        s_v, s_a = np.asarray(observer.estimate(x_v, x_a), float)
        encoding_v, encoding_a = observer.assumed_encoding
        angles = np.linspace(0, 2 * np.pi, 49)
        sigma_v, sigma_a = encoding_v.compute_sigma(x_v), encoding_a.compute_sigma(x_a)
        self._ellipse.set_data(x_a + sigma_a * np.cos(angles), x_v + sigma_v * np.sin(angles))
        self._cue_marker.set_data([x_a], [x_v])
        self._estimate_marker.set_data([s_a], [s_v])
        self._connector.set_data([x_a, s_a], [x_v, s_v])


class JointReports(_PlanePlot):
    """The probability of each pair of buttons, in the first condition of a task with two reports.

    Parameters
    ----------
    task : Buttons
        The task.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    """

    size = (3.3, 2.75)
    _column_names = ("r_v", "r_a", "probability")

    def __init__(self, task: cues.Task, ax: Axes | None = None) -> None:
        super().__init__(task, "Both reports together (%)", "report", ax)
        self.grid, indices = task.responses, range(len(task.responses))
        for axis in (self.ax.xaxis, self.ax.yaxis):
            axis.set_ticks(indices, list(map(style.format_signed, self.grid)))
        zeros = np.zeros((len(indices), len(indices)))
        self._cells = self.moving(self.ax.pcolor(indices, indices, zeros, cmap="Greens", vmin=0, vmax=1.4))
        self._texts = [self.add_text(x, y, va="center", size=8.5) for y in indices for x in indices]

    def update(self, prediction: cues.Prediction) -> None:
        """Shade each cell and write its percentage.

        Parameters
        ----------
        prediction : Prediction
            A prediction for the plot's task.
        """
        self._values = prediction.joint[0].ravel()
        self._cells.set_array(self._values / self._values.max())
        for text, probability in zip(self._texts, self._values, strict=True):
            text.set_text(f"{100 * probability:.0f}" if probability >= 0.005 else "")


class _DensityPair(style.TablePlot):
    """Two densities over the position of one source, on a common scale, and a marker on the axis."""

    size, margins = (5.0, 2.2), (0.35, 0.5, 0.12, 0.5)
    _title: str
    _labels: tuple[str, str, str]  # of the dashed curve, the solid curve and the marker

    def __init__(self, task: cues.Task, cue: int, ax: Axes | None = None) -> None:
        super().__init__(ax)
        self.cue, self.grid = cue, np.linspace(*compute_plot_limits(task), 201)
        title = f"{task.names[cue].capitalize()}: {self._title}"
        self.set_labels(title, format_cue_label(task, cue, "source"), "Density (scaled)", pad=20)
        self.ax.set(xlim=self.grid[[0, -1]], ylim=(0, 1.05), yticks=[])
        self._dashed_line = self.add_line(ls="--", color=GRAY, lw=1.3, label=self._labels[0])
        self._solid_line = self.add_line(color=CUE_COLORS[cue], lw=2, label=self._labels[1])
        self._marker = self.add_line(marker="^", ls="", color=DARK_GRAY, ms=7, label=self._labels[2])
        self.add_legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)

    def _draw_densities(self, dashed_y: Floats, solid_y: Floats, marker_position: float) -> None:
        """Draw both densities, divided by the larger maximum, and move the marker."""
        self._columns = {"position": self.grid, self._labels[0]: dashed_y, self._labels[1]: solid_y}
        max_density = max(dashed_y.max(), solid_y.max()) or 1
        self._dashed_line.set_data(self.grid, dashed_y / max_density)
        self._solid_line.set_data(self.grid, solid_y / max_density)
        self._marker.set_data([float(marker_position)], [0.04])


class TrialPosterior(_DensityPair):
    """The likelihood of one cue, and the posterior and estimate of its source given both cues.

    Parameters
    ----------
    task : Task
        Provides the names of the cues, the unit and the range of positions.
    cue : {0, 1}
        The index of the cue: 0 is visual and 1 is auditory.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.
    """

    _title, _labels = "belief on this trial", ("likelihood", "posterior", "estimate")

    def update(self, observer: cues.Observer, x_v: float, x_a: float) -> None:
        """Draw one trial.

        Parameters
        ----------
        observer : Observer
            The observer, which is evaluated at its first reliability level.
        x_v, x_a : float
            The two cues, in the task's unit.
        """
        cue, trial = self.cue, cues.infer(observer.at_level(), x_v, x_a, self.grid)
        self._draw_densities(trial.likelihoods[cue], trial.posteriors[cue], trial.estimates[cue])


class PosteriorAndResponses(_DensityPair):
    """The posterior on one trial, compared with the distribution of responses over many trials.

    Parameters
    ----------
    task : Task
        Provides the names of the cues, the unit and the range of positions.
    cue : {0, 1}
        The index of the cue: 0 is visual and 1 is auditory.
    ax : matplotlib.axes.Axes, optional
        The axes to draw into. By default the plot creates its own figure.

    Attributes
    ----------
    grid : ndarray of shape (201,)
        The positions at which ``update`` expects the densities.
    """

    _title, _labels = "one trial against many", ("posterior", "responses", "stimulus")

    def update(self, comparison: single_trial.PosteriorAndResponses, stimulus: float) -> None:
        """Draw both densities and mark the stimulus.

        Parameters
        ----------
        comparison : perceptlib.cues.single_trial.PosteriorAndResponses
            The result of ``cues.posterior_and_responses`` on this plot's ``grid``.
        stimulus : float
            The true position of the source, in the task's unit.
        """
        self._draw_densities(comparison.posteriors[self.cue], comparison.responses[self.cue], stimulus)
