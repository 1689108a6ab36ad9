"""The panel in which a user designs an experiment and watches the model learn from it."""

from functools import cache, partial
from html import escape
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from perceptlib import chunks
from perceptlib.chunks import ChoiceTest, Design, Grids, Scenes
from perceptlib.chunks.designs.scenes import has_positions
from perceptlib.chunks.human_data import get_default_beta, get_human_score
from perceptlib.chunks.models.selection import SINGLE_PARENT_PRIOR, ChunkPrior
from perceptlib.plots.chunk_diagrams import NetworkPlot, ScenesPlot, get_shape_colors
from perceptlib.plots.chunk_layouts import ChunksPlot, format_chunks
from perceptlib.plots.chunk_results import ChoicesPlot, CurvePlot, LatentsPlot
from perceptlib.widgets import controls, layout
from perceptlib.widgets.chunks.design_controls import DesignControls
from perceptlib.widgets.chunks.editor import DisplayEditor, Source
from perceptlib.widgets.chunks.jobs import COMPILING_TEXT, SamplerProgress, iterate_sampler, throttle_results
from perceptlib.widgets.chunks.learner import (
    PRESENCE_MODEL,
    SPATIAL_MODEL,
    LearnerControls,
    create_beta_slider,
)
from perceptlib.widgets.chunks.scripts import build_script
from perceptlib.widgets.figure import LiveFigure, make_scrollable
from perceptlib.widgets.panel import Banner, Panel, set_stale
from perceptlib.widgets.python_code import CodeViewer, format_block, format_value

#: The number of a design's tests that fit in the plot of choices.
MAX_TEST_COUNT = 4
#: The sampler budget that "Keep going" adds, and that of each point of the learning curve.
EXTRA_BUDGET, CURVE_BUDGET = 20, 0.5


class _TrainingData(NamedTuple):
    """Scenes, whether ``max_parents=1`` suits them, and any error that left them without positions."""

    scenes: Scenes | Grids
    prefers_single_parent: bool
    placement_error: ValueError | None = None


class ChunkExplorer(Panel):
    """The design editor and the learner's controls, with the chunks and predictions that follow from them.

    Three background jobs run in turn: ``"scenes"`` generates the scenes, ``"main"`` samples the posterior,
    and ``"curve"`` computes the learning curve.

    Parameters
    ----------
    source : Design, Scenes, Grids or array_like, optional
        The initial design or scenes. The default is Experiment 3.
    prior : Prior or PlacesPrior, optional
        The initial prior, whose type selects the learner. The default is ``PlacesPrior()``.

    Attributes
    ----------
    scenes : Scenes, Grids or None
        The training scenes, or None while they are being generated or the design is invalid.
    progress : SamplerProgress or None
        The latest snapshot of the sampler, or None before the first one for the current settings.
    """

    option_hints = {  # noqa: RUF012
        "shapes": "Delete any other columns, and open the file again.",
        "sheet": "Save that one in a file of its own.",
        "per_scene": "Put fewer combos in a scene, or choose “Each by chance”.",
    }

    def __init__(self, source: Source | None = None, prior: ChunkPrior | None = None) -> None:
        super().__init__()
        source = chunks.experiment(3) if source is None else source
        if not isinstance(source, Design):
            source = chunks.as_grids(source) if has_positions(source) else chunks.as_scenes(source)
        self.design_controls = DesignControls(self, source, self._generate_scenes)
        self.learner_controls = learner = LearnerControls(prior or chunks.PlacesPrior())
        self.beta_slider = create_beta_slider(get_default_beta(learner.prior))
        self.test_editor, self.code_viewer = DisplayEditor(), CodeViewer(self, self.build_code)
        self.color_checkbox = controls.checkbox("Colour the combos")
        self.shuffle_button, self.stop_button = controls.button("New scenes"), controls.button("Stop")
        reset_button, self.design_banner = controls.button("Reset the learner"), Banner()
        self.status, self.chunk_list = layout.note(COMPILING_TEXT), layout.note()
        self.scene_figure = LiveFigure(ScenesPlot(title="The first training scenes"), "scenes")
        self.layout_figure = LiveFigure(ChunksPlot(), "chunks")
        self.network_figure = LiveFigure(NetworkPlot(), "network")
        self.latent_figure = LiveFigure(LatentsPlot(), "latents")
        self.curve_figure = LiveFigure(CurvePlot(), "learning-curve")
        self.choice_figure = LiveFigure(ChoicesPlot(), "choices")
        network_figures = self.layout_figure, self.network_figure, self.latent_figure
        self._posterior_figures = *network_figures, self.choice_figure
        self.scenes: Scenes | Grids | None = None
        self.progress: SamplerProgress | None = None
        self._suits_single_parent: bool | None = None
        self._has_explicit_max_parents = isinstance(prior, chunks.Prior)
        self._extension_count, self._is_stopped, self._preferred_learner = 0, False, learner.menu.value

        self.on_change([learner.menu], self._change_learner)
        self.on_change(learner.prior_controls, self._restart_sampler)
        self.on_change([learner.scoring_menu, self.test_editor], self._score_tests)
        self.on_change([self.beta_slider], self._draw_choices)
        self.on_change([self.color_checkbox], self._draw_scenes)
        self.on_click(self.shuffle_button, self._shuffle_scenes)
        self.on_click(reset_button, self._reset_learner)
        self.on_click(self.stop_button, self._toggle_jobs)

        toolbar = layout.row(self.status, self.stop_button, self.color_checkbox, self.shuffle_button)
        results_column = layout.column(
            self.design_banner,  # not in the editor, where it would shift the cells under the pointer
            toolbar.add_class("ce-bar"),
            make_scrollable(self.scene_figure),
            layout.row(*network_figures),
            self.chunk_list,
            layout.row(self.curve_figure, self.choice_figure),
            self.code_viewer.view,
        ).add_class("ce-results")
        test_section = self.beta_slider, layout.heading("A test of your own"), self.test_editor
        prior_section = layout.heading("The learner's prior"), learner.view, reset_button
        sidebar = layout.sidebar(learner.menu, *test_section, *prior_section, self.code_viewer.checkbox)
        learning_row = layout.row(results_column, sidebar.add_class("ce-learner")).add_class("ce-learning")
        self.arrange(layout.row(self.design_controls.view, learning_row))
        self.call_guarded(partial(self._generate_scenes, True))

    def build_code(self) -> str:
        """Build the script that "Show the Python" displays.

        Returns
        -------
        str
            Python that computes and saves the figures and their data.
        """
        source, seed, number = self._source, self.design_controls.seed, self.design_controls.experiment_number
        prior, scoring = self.learner_controls.prior, self.learner_controls.scoring
        if isinstance(source, Design):
            design_code = f"chunks.experiment({number})" if number else format_value(source, multiline=True)
            method_name = "grids" if isinstance(self.scenes, Grids) else "scenes"
            statements = [f"design = {design_code}", f"scenes = design.{method_name}(rng={seed})"]
        else:
            file_name = self.design_controls.file_name or "your file"
            statements = [
                f"scenes = chunks.read_scenes({file_name!r})  # add its directory, if it is elsewhere"
            ]
        statements += [
            f"prior = {format_value(prior)}",
            f"sampler = chunks.Sampler(scenes, prior, rng={seed})",
            "posterior = sampler.run()",
            *[f"posterior = sampler.run({EXTRA_BUDGET})"] * self._extension_count,
            f"lengths = {self._curve_lengths}",
            f"curve = chunks.learning_curve(scenes, prior, lengths, rng={seed}, budget={CURVE_BUDGET})",
            format_block("tests = [", map(format_value, self._tests), "]"),
            f"log_odds = [posterior.log_odds(*test.displays, {scoring!r}) for test in tests]",
        ]
        plots = {
            self._structure_figure: "posterior" if self._is_spatial else "posterior.best",
            self.latent_figure: "posterior.latent_count",
            self.curve_figure: "curve",
            self.choice_figure: f"tests, log_odds, beta={self.beta_slider.value}",
        }
        return build_script(statements, plots=plots)

    @property
    def _source(self) -> Source:
        """The last valid design, or the user's scenes."""
        return self.design_controls.source

    @property
    def _is_spatial(self) -> bool:
        """Whether the spatial learner is selected."""
        return self.learner_controls.menu.value == SPATIAL_MODEL

    @property
    def _structure_figure(self) -> LiveFigure:
        """The figure that shows the selected learner's best network."""
        return self.layout_figure if self._is_spatial else self.network_figure

    @property
    def _curve_lengths(self) -> list[int]:
        """Up to ten training lengths, spaced geometrically up to the number of scenes."""
        scene_count = 0 if self.scenes is None else len(self.scenes)
        return sorted({min(round(length), scene_count) for length in np.geomspace(1, scene_count or 1, 10)})

    @property
    def _tests(self) -> list[ChoiceTest]:
        """The tests to plot: some of the design's, then the user's."""
        design_tests = _select_tests(self._source) if isinstance(self._source, Design) else []
        return list(filter(None, [*design_tests, self.test_editor.test]))

    def _generate_scenes(self, is_new_source: bool) -> None:
        """Mark every result as stale, and start the job that generates the scenes."""
        source, error, menu = self._source, self.design_controls.error, self.learner_controls.menu
        self.scenes = None
        self._invalidate_results("the design is mended" if error else "")
        self._show_design_error(error)
        if error:
            self.cancel_jobs("scenes")
            set_stale(self.scene_figure, True)
            return
        controls.set_visible([self.color_checkbox, self.shuffle_button], isinstance(source, Design))
        self.test_editor.set_source(source, reset=is_new_source)
        menu.disabled = isinstance(source, Scenes)  # scenes without positions suit only one learner
        menu.value = PRESENCE_MODEL if menu.disabled else self._preferred_learner
        if is_new_source:
            self._suits_single_parent = None
        self._set_stopped(False)
        generate_data = partial(_generate_training_data, source, self.design_controls.seed)
        self.run_once(generate_data, self._set_training_data, "scenes", [self.scene_figure])

    def _show_design_error(self, error: ValueError | None) -> None:
        """Display ``error`` above the plots, or hide the previous one."""
        self.design_banner.show_message(self.format_error(error) if error else "", "error")

    def _set_training_data(self, data: _TrainingData) -> None:
        """Show the new scenes and learn from them, with the limit on parents that suits them."""
        if data.prefers_single_parent != self._suits_single_parent and not self._has_explicit_max_parents:
            self.learner_controls.single_parent_checkbox.value = data.prefers_single_parent
        self.scenes, self._suits_single_parent = data.scenes, data.prefers_single_parent
        self._has_explicit_max_parents = False
        self._show_design_error(data.placement_error)
        self._draw_scenes()
        self._restart_sampler()

    def _invalidate_results(self, precondition: str = "") -> None:
        """Cancel sampling and mark the results as stale, until any ``precondition`` is met."""
        self.cancel_jobs("main", "curve")
        self.progress = None
        for output in (*self._posterior_figures, self.chunk_list, self.curve_figure, self.code_viewer.view):
            set_stale(output, True, updating=not precondition)
        if precondition:
            self.status.value = f"<b>Nothing to learn from</b> until {precondition}."
            controls.set_visible(self.stop_button, False)
        elif self.status.value != COMPILING_TEXT:
            self.status.value = "<b>Starting…</b>"

    def _change_learner(self) -> None:
        """Restart with the selected learner and its default β."""
        if not isinstance(self._source, Scenes):
            self._preferred_learner = self.learner_controls.menu.value
        self.beta_slider.value = get_default_beta(self.learner_controls.prior)
        self._restart_sampler()

    def _shuffle_scenes(self) -> None:
        """Generate the scenes again with the next seed."""
        self.design_controls.seed += 1
        self._generate_scenes(is_new_source=False)

    def _reset_learner(self) -> None:
        """Return the prior and β to their defaults."""
        with self.batch_changes():
            self.learner_controls.reset_values()
            self.learner_controls.single_parent_checkbox.value = bool(self._suits_single_parent)
            self.beta_slider.value = get_default_beta(self.learner_controls.prior)

    def _draw_scenes(self) -> None:
        """Draw the first training scenes."""
        if self.scenes is not None:
            source, is_colored = self._source, self.color_checkbox.value
            colors = get_shape_colors(source) if is_colored and isinstance(source, Design) else []
            self.scene_figure.plot.draw_scenes(self.scenes, colors)
            self.scene_figure.redraw_artists()

    def _restart_sampler(self) -> None:
        """Discard the results, and sample from the start with the current scenes and prior."""
        learner = self.learner_controls
        controls.set_visible(self.layout_figure, self._is_spatial)
        controls.set_visible(self.network_figure, not self._is_spatial)
        if self.scenes is None:
            return
        lacks_positions = self._is_spatial and not isinstance(self.scenes, Grids)
        self._invalidate_results("the combos fit the grid" if lacks_positions else "")
        if lacks_positions:
            return
        is_limited, seed = learner.single_parent_checkbox.value, self.design_controls.seed
        learner.single_parent_note.value = _describe_parent_limit(is_limited, self._source)
        model_label = "with places" if self._is_spatial else "without places"
        for figure in (*self._posterior_figures, self.curve_figure):
            figure.set_model_label(model_label, format_value(learner.prior).removeprefix("chunks."))
        # The job creates the sampler at its first step, and a resumed job gets the same one.
        self._get_sampler = cache(partial(chunks.Sampler, self.scenes, learner.prior, rng=seed))
        self._extension_count = 0
        self._start_sampling()

    def _start_sampling(self) -> None:
        """Start the job that advances the current sampler."""
        self._set_stopped(False)
        controls.set_visible(self.stop_button, True)
        self.cancel_jobs("curve")
        outputs = [] if self.progress else [*self._posterior_figures, self.chunk_list]
        steps = iterate_sampler(self._get_sampler, include_initial=True)
        self.run(steps, self._show_progress, outputs=outputs, skip_repeats=True)

    def _set_stopped(self, is_stopped: bool) -> None:
        """Set whether the button resumes the jobs or stops them."""
        self._is_stopped, self.stop_button.description = is_stopped, "Keep going" if is_stopped else "Stop"

    def _toggle_jobs(self) -> None:
        """Stop the running job, or resume it, with more budget if the sampler has spent its own."""
        if not self._is_stopped:
            self.cancel_jobs("main", "scenes")
            set_stale(self.curve_figure, True)
            self._set_stopped(True)
            self.status.value = "<b>Stopped</b> before converging."
        elif self.scenes is None:
            self._generate_scenes(is_new_source=False)
        else:
            if self.progress and self.progress.done:
                self._extension_count += 1
                self._get_sampler().extend(EXTRA_BUDGET)
            self._start_sampling()

    def _show_progress(self, progress: SamplerProgress) -> None:
        """Draw a snapshot of the sampler. After the last one, start on the learning curve."""
        self.progress, posterior = progress, progress.posterior
        if self._is_spatial:
            self.layout_figure.update(posterior)
        else:
            self.network_figure.update(posterior.best, progress.caption)
        self.chunk_list.value = f"<b>Chunks:</b> {escape(', '.join(format_chunks(posterior)) or 'none')}"
        self.latent_figure.update(posterior.latent_count)
        self._score_tests()
        self.status.value = progress.format_status(self._get_convergence_hint())
        self._set_stopped(progress.done)
        controls.set_visible(self.stop_button, progress.can_continue)
        if progress.done:
            self._structure_figure.offer()
            self.latent_figure.offer()
            arguments, seed = (self.scenes, posterior.prior, self._curve_lengths), self.design_controls.seed
            steps = chunks.learning_curve_steps(*arguments, rng=seed, budget=CURVE_BUDGET)
            self._curve_point_count = -1
            self.run(throttle_results(steps), self._draw_curve, "curve", [self.curve_figure])

    def _get_convergence_hint(self) -> str:
        """Return advice for a run that has not converged, consistent with ``_describe_parent_limit``."""
        if self._is_spatial:
            return "use fewer scenes"
        is_limited = self.learner_controls.single_parent_checkbox.value
        if not is_limited and not _has_overlapping_combos(self._source):
            return "tick “At most one latent a shape”"
        if isinstance(self.scenes, Grids):
            return "choose the learner with places"
        return "lower the tolerance of complexity"

    def _draw_curve(self, curve: chunks.LearningCurve) -> None:
        """Draw the learning curve, if it has gained a point."""
        if len(curve.lengths) > self._curve_point_count:
            self._curve_point_count = len(curve.lengths)
            combo_count = len(self._source.combos) if isinstance(self._source, Design) else None
            self.curve_figure.update(curve, self._curve_lengths[-1], combo_count)

    def _score_tests(self) -> None:
        """Compute the log odds of each test under the latest posterior, and draw the choices."""
        if self.progress:
            posterior, scoring = self.progress.posterior, self.learner_controls.scoring
            self._log_odds = {test: posterior.log_odds(*test.displays, scoring) for test in self._tests}
            self._draw_choices()

    def _draw_choices(self) -> None:
        """Draw the choice probabilities and any published scores, and update the script."""
        if self.progress:
            number, tests = self.design_controls.experiment_number, list(self._log_odds)
            scores = {test: get_human_score(number, test) for test in tests} if number else {}
            human_data = {test: (score.percent_correct, score.sem) for test, score in scores.items() if score}
            self.choice_figure.update(
                tests, list(self._log_odds.values()), self.beta_slider.value, human_data
            )
            self.code_viewer.update_code()
            set_stale(self.code_viewer.view, False)


def _generate_training_data(source: Source, seed: int) -> _TrainingData:
    """Return the scenes of ``source``, without positions if its combos do not fit its grid."""
    if not isinstance(source, Design):
        return _TrainingData(source, chunks.suggest_prior(chunks.as_scenes(source)) == SINGLE_PARENT_PRIOR)
    prefers_single_parent = not source.overlapping and source not in (chunks.pilot(1), chunks.pilot(2))
    try:
        return _TrainingData(source.grids(rng=seed), prefers_single_parent)
    except ValueError as error:
        return _TrainingData(source.scenes(rng=seed), prefers_single_parent, error)


def _select_tests(design: Design) -> list[ChoiceTest]:
    """Return up to ``MAX_TEST_COUNT`` tests of ``design``, taking one of each kind in turn."""
    tests_by_kind: dict[str, list[ChoiceTest]] = {}
    for test in design.tests:
        tests_by_kind.setdefault(test.kind, []).append(test)
    interleaved_tests = [test for tests in zip_longest(*tests_by_kind.values()) for test in tests if test]
    return sorted(interleaved_tests[:MAX_TEST_COUNT], key=design.tests.index)


def _has_overlapping_combos(source: Source) -> bool:
    """Return whether ``source`` is a design in which two combos share a shape."""
    return isinstance(source, Design) and source.overlapping


def _describe_parent_limit(is_limited: bool, source: Source) -> str:
    """Return the HTML note under "At most one latent a shape"."""
    if _has_overlapping_combos(source):
        warning = '<span class="pl-problem">These combos share shapes: untick this to find them.</span>'
        return warning if is_limited else "Off, because these combos share shapes."
    if is_limited:
        return "Our addition: without it, this model learns that combos exclude one another."
    return "Off is the paper's prior: a shape can have several causes."
