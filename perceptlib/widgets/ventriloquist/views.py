"""The dashboard's tabs. Each draws its axes once for a task, and then follows the observer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import ipywidgets
import numpy as np

from perceptlib import cues
from perceptlib.plots import cue_inference
from perceptlib.plots.cue_inference import JointReports
from perceptlib.plots.cue_model import CausalGraph
from perceptlib.plots.cue_responses import BiasCurves, response_plot
from perceptlib.plots.style import CUE_COLORS, Plot, append_unit
from perceptlib.widgets import controls
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.layout import column, note, row, sidebar
from perceptlib.widgets.ventriloquist.observer_controls import ObserverControls

#: Python statements that use ``observer`` and ``task``, and an expression for each figure's CSV columns.
ViewCode = tuple[list[str], dict[LiveFigure, str]]

#: The controls of the observers that a figure shows.
Sources = Sequence[ObserverControls]

_MODALITIES = ("visual", "auditory")
DATA_SOURCE_NOTE = (
    "Dots: 19 people pooled, digitised from Figure 2 of Beierholm et al. (2007). R² leaves out single cues."
)
NO_PRIOR_NOTE = "A fixed criterion follows from no prior over both sources, so there is none to draw."
SINGLE_TRIAL_NOTE = (
    "On one trial the observer has only two noisy cues. Move them apart and watch its belief change."
)
POSTERIOR_NOTE = (
    "<p>The <b>posterior</b> is the observer's belief on one trial whose cues happen to have no noise. "
    "The <b>responses</b> are where it would point over many trials, each with fresh noise, hand noise and "
    "random answers included. An experiment sees only the responses, and the paper warns against fitting "
    "them with the posterior.</p>"
    "<p>The two are equal for <b>Fusion</b> with <b>Flat prior</b> ticked: choose it and see. "
    "Under causal inference they differ even in shape.</p>"
)


class View(ipywidgets.VBox):
    """A tab that follows the observer of ``observer_controls``, on their task at the time of construction."""

    def __init__(self, observer_controls: ObserverControls) -> None:
        super().__init__(_dom_classes=["pl-column"])
        self._controls, self._option = observer_controls, observer_controls.task_option
        self._task, initial_values = self._option.task, self._option.initial_values
        # The noisier cue has the larger bias.
        self._biased_cue = int(initial_values["sigma_a"] > initial_values["sigma_v"])
        self._has_coupling_labels = False
        self.children = self._build_children()

    def _build_children(self) -> list[ipywidgets.Widget]:
        """Create the view's figures and controls, and return its rows."""
        raise NotImplementedError

    def update_figures(self) -> None:
        """Redraw the figures for the current observer."""
        raise NotImplementedError

    def build_code(self) -> ViewCode:
        """Return the Python that computes the data of each figure."""
        raise NotImplementedError

    def _draw_figure(self, figure: LiveFigure, *results: object, sources: Sources = ()) -> None:
        """Update ``figure``, and label its downloads with the observers of ``sources``, or the main one."""
        sources = sources or [self._controls]
        with figure.hold_sync():
            details = "; ".join(repr(source.observer) for source in sources)
            figure.set_model_label(" and ".join(source.observer_name for source in sources), details)
            figure.update(*results)

    def _update_coupling_labels(self, figure: LiveFigure, build_plot: Callable[..., Plot]) -> None:
        """Relabel ``figure`` as needed: Bresciani and Roach infer coupled sources, never a common cause."""
        is_coupled = isinstance(self._controls.observer, cues.Bresciani | cues.Roach)
        if is_coupled != self._has_coupling_labels:
            self._has_coupling_labels = is_coupled
            figure.set_plot(build_plot(coupled=is_coupled))

    def _build_cue_figures(self, plot_class: Callable[..., Plot], suffix: str) -> list[LiveFigure]:
        """Return a figure of ``plot_class(task, cue)`` for each cue, named after it and ``suffix``."""
        indexed_names = enumerate(self._task.names)
        return [LiveFigure(plot_class(self._task, cue), f"{name}-{suffix}") for cue, name in indexed_names]

    def _build_bias_figure(self, *names: str, size: tuple[float, float] | None = None) -> LiveFigure | None:
        """Return a figure with a bias curve for each of ``names``, or None if responses are not metric."""
        if not self._task.metric:
            return None
        plot = BiasCurves(self._task, names, self._option.human_data, self._biased_cue, size=size)
        return LiveFigure(plot, "bias")

    def _append_bias_code(self, statements: list[str], *names: str) -> str:
        """Append code for the bias of each ``<name>_result``, and return the expression for its table."""
        cue, columns = self._biased_cue, ['"disparity": disparity']
        if self._option.human_data:
            means_code = f"people.{_MODALITIES[cue]} @ task.responses"
            statements.append("people = published.beierholm_figure2()")
            statements.append(
                f"disparity, observed = cues.relative_bias(people.conditions, {means_code}, {cue})"
            )
            columns.append('"people, % bias": 100 * observed')
        for name in names:
            statements.append(f"disparity, {name} = {name}_result.bias({cue})")
            columns.append(f'"{name}, % bias": 100 * {name}')
        return f"{{{', '.join(columns)}}}"

    def _build_position_sliders(self, quantity: str, symbol: str) -> list[controls.Slider]:
        """Return a slider for each cue's stimulus (``symbol`` "s") or measurement ("x")."""
        step, positions = self._option.span / 40, self._task.positions
        low, high = (round(limit / step) * step for limit in cue_inference.compute_plot_limits(self._task))
        if symbol == "s" and min(positions) > 0:  # a count is positive, though its noisy cue need not be
            low = step
        center, offset = (max(positions) + min(positions)) / 2, round((high - low) / 10 / step) * step
        sliders = []
        for cue, value in enumerate([center - offset, center + offset]):
            label = f"{self._task.names[cue].capitalize()} {quantity}, {symbol}_{'va'[cue]}"
            value, low, high = (round(number, 6) for number in (value, low, high))
            label = append_unit(label, self._task.unit)
            sliders.append(controls.slider(label, value, low, high, step, CUE_COLORS[cue]))
        self._controls.panel.on_change(sliders, self._controls.on_change)
        return sliders


class ResponsesView(View):
    """The predicted responses, the bias curve, and the posterior probability of a common cause."""

    def _build_children(self) -> list[ipywidgets.Widget]:
        """Arrange the responses beside the two smaller figures."""
        self._response_figure = LiveFigure(response_plot(self._task, self._option.human_data), "responses")
        self._bias_figure = self._build_bias_figure("model")
        self._build_plane = partial(cue_inference.CommonCausePlane, self._task)
        self._plane_figure = LiveFigure(self._build_plane(), "common-cause")
        side_column = column(
            self._bias_figure or note(self._option.description), self._plane_figure, size=400
        )
        figure_row = row(self._response_figure, side_column)
        return [figure_row, note(DATA_SOURCE_NOTE)] if self._option.human_data else [figure_row]

    def update_figures(self) -> None:
        """Predict the responses, and redraw the figures."""
        observer = self._controls.observer
        prediction = cues.predict(observer, self._task)
        for figure in filter(None, [self._response_figure, self._bias_figure]):
            self._draw_figure(figure, prediction)
        self._update_coupling_labels(self._plane_figure, self._build_plane)
        self._draw_figure(self._plane_figure, observer)

    def build_code(self) -> ViewCode:
        """Return the Python for the responses, the common-cause plane and any bias curve."""
        mesh_code = _format_mesh("x_v, x_a", _format_grid(self._plane_figure))
        statements = ["model_result = cues.predict(observer, task)", mesh_code]
        tables: dict[LiveFigure, str] = {
            self._response_figure: "model_result.columns()",
            self._plane_figure: '{"x_v": x_v, "x_a": x_a, "common_cause": observer.common_cause(x_v, x_a)}',
        }
        if self._bias_figure:
            tables[self._bias_figure] = self._append_bias_code(statements, "model")
        return statements, tables


class TwoObserversView(View):
    """The responses of the main observer and of a second one with its own controls."""

    def _build_children(self) -> list[ipywidgets.Widget]:
        """Give each observer a column."""
        panel, on_change = self._controls.panel, self._controls.on_change
        second_controls = ObserverControls(panel, self._option, on_change, "Second observer", "Roach")
        self._sources = [self._controls, second_controls]
        build_plot = partial(response_plot, self._task, self._option.human_data, size=(5.3, 3.75))
        self._response_figures = [
            LiveFigure(build_plot(title=f"{ordinal.capitalize()} observer"), f"{ordinal}-observer")
            for ordinal in ("first", "second")
        ]
        self._bias_figure = self._build_bias_figure("first", "second", size=(5.3, 2.2))
        self._predictions: dict[int, cues.Prediction] = {}
        first_column = column(*filter(None, [self._response_figures[0], self._bias_figure]), size=500)
        second_sidebar = sidebar(second_controls.view).add_class("pl-two-columns")
        return [row(first_column, column(row(self._response_figures[1], second_sidebar), size=500))]

    def update_figures(self) -> None:
        """Predict again for each observer that has changed, and redraw the figures."""
        for index, source in enumerate(self._sources):
            if index not in self._predictions or source.observer != self._predictions[index].observer:
                self._predictions[index] = cues.predict(source.observer, self._task)
                self._draw_figure(self._response_figures[index], self._predictions[index], sources=[source])
        if self._bias_figure:
            self._draw_figure(self._bias_figure, *self._predictions.values(), sources=self._sources)

    def build_code(self) -> ViewCode:
        """Return the Python for both observers' responses and any bias curves."""
        statements = [
            f"second_observer = cues.{self._sources[1].observer!r}",
            "first_result = cues.predict(observer, task)",
            "second_result = cues.predict(second_observer, task)",
        ]
        first_figure, second_figure = self._response_figures
        tables = {first_figure: "first_result.columns()", second_figure: "second_result.columns()"}
        if self._bias_figure:
            tables[self._bias_figure] = self._append_bias_code(statements, "first", "second")
        return statements, tables


class SingleTrialView(View):
    """The generative model, the prior and the posteriors for one pair of cues."""

    def _build_children(self) -> list[ipywidgets.Widget]:
        """Arrange the sliders for the cues above the figures."""
        self._sliders = self._build_position_sliders("cue", "x")
        self._graph_figure = LiveFigure(CausalGraph(), "generative-model")
        self._prior_figure = LiveFigure(cue_inference.PriorPlane(self._task), "prior")
        self._posterior_figures = self._build_cue_figures(cue_inference.TrialPosterior, "posterior")
        self._prior_placeholder, self._top_row = column(note(NO_PRIOR_NOTE), size=480), row()
        slider_row = row(*self._sliders).add_class("pl-pinned")
        return [note(SINGLE_TRIAL_NOTE), slider_row, self._top_row, row(*self._posterior_figures)]

    def update_figures(self) -> None:
        """Redraw the figures for the cues that the sliders give."""
        observer, (x_v, x_a) = self._controls.observer, (slider.value for slider in self._sliders)
        self._update_coupling_labels(self._graph_figure, CausalGraph)
        self._draw_figure(self._graph_figure, float(observer.common_cause(x_v, x_a)))
        for figure in self._posterior_figures:
            self._draw_figure(figure, observer, x_v, x_a)
        if self._has_prior():
            self._draw_figure(self._prior_figure, observer, x_v, x_a)
        prior_widget = self._prior_figure if self._has_prior() else self._prior_placeholder
        self._top_row.children = self._graph_figure, prior_widget

    def build_code(self) -> ViewCode:
        """Return the Python for both posteriors and any prior."""
        x_v, x_a = (slider.value for slider in self._sliders)
        grid_code = _format_grid(self._posterior_figures[0])
        statements = [
            f"result = cues.infer(observer, x_v={x_v}, x_a={x_a}, grid={grid_code})",
            'print("Estimates:", result.estimates, "Left branch of the diagram:", result.common_cause)',
        ]
        tables = {
            figure: f'{{"position": result.grid, "likelihood": result.likelihoods[{cue}], '
            f'"posterior": result.posteriors[{cue}]}}'
            for cue, figure in enumerate(self._posterior_figures)
        }
        if self._has_prior():
            statements.append(_format_mesh("s_v, s_a", _format_grid(self._prior_figure)))
            columns_code = '{"s_v": s_v, "s_a": s_a, "prior_off_diagonal": observer.prior(s_v, s_a)}'
            tables[self._prior_figure] = columns_code
        return statements, tables

    def _has_prior(self) -> bool:
        """Return whether the observer has a joint prior over both sources."""
        return not isinstance(self._controls.observer, cues.FixedCriterion)


class PosteriorAndResponsesView(View):
    """The posterior on a noise-free trial, beside the distribution of responses to the same stimuli."""

    def _build_children(self) -> list[ipywidgets.Widget]:
        """Arrange the sliders for the stimuli above the figures. Only a button task has a joint figure."""
        self._sliders = self._build_position_sliders("stimulus", "s")
        self._cue_figures = self._build_cue_figures(cue_inference.PosteriorAndResponses, "responses")
        has_buttons = self._task.metric and not self._task.continuous
        self._joint_figure = LiveFigure(JointReports(self._task), "joint") if has_buttons else None
        last_row = row(*filter(None, [self._joint_figure, column(note(POSTERIOR_NOTE))]))
        return [row(*self._sliders).add_class("pl-pinned"), row(*self._cue_figures), last_row]

    def update_figures(self) -> None:
        """Redraw the figures for the stimuli that the sliders give."""
        observer, (s_v, s_a) = self._controls.observer, self._stimuli
        comparison = cues.posterior_and_responses(observer, s_v, s_a, self._cue_figures[0].plot.grid)
        if observer.lapse or observer.sigma_motor:  # posterior_and_responses ignores both
            prediction = cues.predict(observer, self._build_pointer_task())
            comparison = replace(
                comparison, responses=np.concatenate([prediction.visual, prediction.auditory])
            )
        for figure, stimulus in zip(self._cue_figures, self._stimuli, strict=True):
            self._draw_figure(figure, comparison, stimulus)
        if self._joint_figure:
            self._draw_figure(self._joint_figure, cues.predict(observer, self._build_button_task()))

    def build_code(self) -> ViewCode:
        """Return the Python for each cue's posterior and responses, and for any joint reports."""
        (s_v, s_a), grid_code = self._stimuli, _format_grid(self._cue_figures[0])
        statements = [
            f"result = cues.posterior_and_responses(observer, s_v={s_v}, s_a={s_a}, grid={grid_code})",
            "# The pointing responses include lapses and hand noise.",
            f"pointing = cues.predict(observer, cues.{self._build_pointer_task()!r})",
        ]
        tables = {
            figure: f'{{"position": result.grid, "posterior": result.posteriors[{cue}], '
            f'"responses": pointing.{_MODALITIES[cue]}[0]}}'
            for cue, figure in enumerate(self._cue_figures)
        }
        if self._joint_figure:
            statements.append(f"joint = cues.predict(observer, cues.{self._build_button_task()!r}).joint[0]")
            statements.append(_format_mesh("r_v, r_a", "task.responses"))
            tables[self._joint_figure] = '{"r_v": r_v, "r_a": r_a, "probability": joint.ravel()}'
        return statements, tables

    @property
    def _stimuli(self) -> tuple[float, ...]:
        """The values of s_v and s_a."""
        return tuple(slider.value for slider in self._sliders)

    def _build_pointer_task(self) -> cues.Pointer:
        """Return a pointing task with the current stimuli, whose responses lie on the plots' grid."""
        grid = self._cue_figures[0].plot.grid
        return cues.Pointer(conditions=[self._stimuli], limits=(grid[0], grid[-1]), points=len(grid))

    def _build_button_task(self) -> cues.Task:
        """Return the view's task, with the current stimuli as its only condition."""
        return replace(self._task, conditions=[self._stimuli])


def _format_grid(figure: LiveFigure) -> str:
    """Return a Python expression for the evenly spaced grid of the plot in ``figure``."""
    grid = figure.plot.grid
    return f"np.linspace({grid[0]:g}, {grid[-1]:g}, {len(grid)})"


def _format_mesh(variables: str, grid: str) -> str:
    """Return Python that assigns every pair of points of ``grid`` to two ``variables``."""
    return f"grid = {grid}\n{variables} = np.repeat(grid, len(grid)), np.tile(grid, len(grid))"


VIEWS = {
    "Responses": ResponsesView,
    "Two observers": TwoObserversView,
    "A single trial": SingleTrialView,
    "Posterior or responses?": PosteriorAndResponsesView,
}
