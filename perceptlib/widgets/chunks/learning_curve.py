"""The panel on Occam's razor: a live version of Figure 2 of Orbán et al. (2005)."""

from functools import partial

from perceptlib.chunks import LearningCurve, Prior, Sampler, learning_curve_steps, pilot
from perceptlib.chunks.designs.notation import format_shapes
from perceptlib.chunks.designs.scenes import EMPTY
from perceptlib.plots.chunk_diagrams import NetworkPlot, ScenesPlot, get_shape_colors
from perceptlib.plots.chunk_results import CurvePlot, LatentsPlot
from perceptlib.widgets import controls, layout
from perceptlib.widgets.chunks import jobs
from perceptlib.widgets.chunks.learner import apply_sliders, create_prior_sliders
from perceptlib.widgets.chunks.scripts import build_script
from perceptlib.widgets.figure import LiveFigure
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.python_code import CodeViewer, format_value

PILOTS = {f"Pilot {number}": pilot(number) for number in (1, 2)}
MAX_LENGTH = 30
CURVE_LENGTHS = [*range(1, 11), 12, 15, 20, 25, MAX_LENGTH]
_INTRODUCTION = (
    "The paper's <b>Figure 2</b>, on reconstructed scenes. The model is never told how many combos there "
    "are. It takes on a latent only once the scenes repay its cost, and stops at the true number."
)


class LearningCurvePanel(Panel):
    """The learning curves of both pilot designs, and the network after a chosen number of scenes of one.

    Parameters
    ----------
    length : int, optional
        The initial number of scenes seen, from 1 to 30.
    prior : Prior, optional
        The initial prior. The default is ``Prior()``.
    """

    def __init__(self, length: int = MAX_LENGTH, prior: Prior | None = None) -> None:
        super().__init__()
        options = {f"{name}: {', '.join(map(format_shapes, PILOTS[name].combos))}": name for name in PILOTS}
        self.pilot_menu = controls.dropdown("Combos (two in a scene)", options)
        self.length_slider = controls.count_slider("Scenes seen", length, 1, MAX_LENGTH)
        self._initial_prior, self._seed, self._has_results = prior or Prior(), 0, False
        self.sliders = create_prior_sliders(self._initial_prior, ["complexity", "weight_mean"])
        self.status, self.code_viewer = layout.note(), CodeViewer(self, self.build_code)
        shuffle_button = controls.button("Another order of scenes")
        scene_plot = ScenesPlot(title="Scenes seen, with the combos coloured", size=(5.8, 2.2))
        curve_plot = CurvePlot(size=(5.8, 2.8), title="Latents against training length")
        self.scene_figure = LiveFigure(scene_plot, "pilot-scenes")
        self.curve_figure = LiveFigure(curve_plot, "pilot-curves")
        self.network_figure = LiveFigure(NetworkPlot(size=(4.2, 2.2)), "pilot-network")
        self.latent_figure = LiveFigure(LatentsPlot(size=(4.2, 2.8)), "pilot-latents")
        self.on_change([self.pilot_menu, self.length_slider], self._restart_sampler)
        self.on_change(self.sliders.values(), self._restart_jobs)
        self.on_click(shuffle_button, self._shuffle_scenes)
        input_widgets = self.pilot_menu, self.length_slider, *self.sliders.values(), shuffle_button
        sidebar = layout.sidebar(layout.note(_INTRODUCTION), *input_widgets, self.code_viewer.checkbox)
        top_row = layout.row(self.scene_figure, self.network_figure)
        bottom_row = layout.row(self.curve_figure, self.latent_figure)
        results_column = layout.column(self.status, top_row, bottom_row, self.code_viewer.view)
        self.arrange(layout.row(sidebar, results_column))
        self.call_guarded(self._restart_jobs)

    @property
    def prior(self) -> Prior:
        """The prior that the sliders specify."""
        return apply_sliders(self._initial_prior, self.sliders)

    def build_code(self) -> str:
        """Build the script that "Show the Python" displays.

        Returns
        -------
        str
            Python that computes and saves the figures and their data.
        """
        seed = self._seed
        statements = [
            f"prior = {format_value(self.prior)}",
            f'scenes = {{f"Pilot {{n}}": chunks.pilot(n).scenes(rng={seed}) for n in (1, 2)}}',
            f'seen = scenes["{self.pilot_menu.value}"][:{self.length_slider.value}]',
            f"posterior = chunks.learn(seen, prior, rng={seed})",
            f"lengths = {CURVE_LENGTHS}",
            f"curves = {{n: chunks.learning_curve(scenes[n], prior, lengths, rng={seed}) for n in scenes}}",
        ]
        figures = self.network_figure, self.latent_figure, self.curve_figure
        arguments = "posterior.best", "posterior.latent_count", "curves"
        return build_script(statements, plots=dict(zip(figures, arguments, strict=True)))

    def _shuffle_scenes(self) -> None:
        """Start again with the next seed."""
        self._seed += 1
        self._restart_jobs()

    def _restart_jobs(self) -> None:
        """Generate both pilots' scenes, and restart the sampler and the learning curves."""
        self._scenes = {name: design.scenes(rng=self._seed) for name, design in PILOTS.items()}
        self._curves: dict[str, LearningCurve] = {}
        self._restart_sampler()
        iterate_curve = partial(learning_curve_steps, prior=self.prior, lengths=CURVE_LENGTHS, rng=self._seed)
        curve_jobs = {name: iterate_curve(scenes) for name, scenes in self._scenes.items()}
        steps = jobs.throttle_results(jobs.interleave_jobs(curve_jobs))
        self.run(steps, self._draw_curves, "curves", [self.curve_figure], skip_repeats=True)

    def _restart_sampler(self) -> None:
        """Draw the scenes seen so far, and sample the posterior given them."""
        name, length = self.pilot_menu.value, self.length_slider.value
        create_sampler = partial(Sampler, self._scenes[name][:length], self.prior, rng=self._seed)
        self.status.value = "<b>Starting…</b>" if self._has_results else jobs.COMPILING_TEXT
        steps, outputs = jobs.iterate_sampler(create_sampler), [self.network_figure, self.latent_figure]
        self.run(steps, self._show_progress, outputs=outputs, skip_repeats=True)
        self.code_viewer.update_code()
        self._draw_curves(self._curves)
        grids = PILOTS[name].grids(rng=self._seed)
        grids[length:] = EMPTY
        self.scene_figure.plot.draw_grids(grids, PILOTS[name].shapes, get_shape_colors(PILOTS[name]))
        self.scene_figure.redraw_artists()

    def _show_progress(self, progress: jobs.SamplerProgress) -> None:
        """Draw a snapshot of the sampler."""
        self._has_results = True
        hint = "lower the tolerance of complexity"
        self.status.value = progress.format_status(hint, has_continue_button=False)
        self.latent_figure.update(progress.posterior.latent_count)
        self.network_figure.update(progress.posterior.best, progress.caption)

    def _draw_curves(self, curves: dict[str, LearningCurve]) -> None:
        """Draw ``curves``, with the number of scenes seen marked."""
        self._curves = curves
        self.curve_figure.update(curves, MAX_LENGTH, marked=self.length_slider.value)
