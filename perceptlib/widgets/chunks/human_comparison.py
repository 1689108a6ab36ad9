"""The panel that compares a learner's choices with the published human scores."""

from collections.abc import Iterator
from functools import partial

from perceptlib import chunks
from perceptlib.chunks import human_data
from perceptlib.chunks.designs.notation import format_shapes
from perceptlib.chunks.human_data import HumanComparison, SubjectGroup
from perceptlib.chunks.models.selection import ChunkPrior
from perceptlib.plots.chunk_results import PeoplePlot
from perceptlib.widgets import controls, layout
from perceptlib.widgets.chunks.jobs import SamplerProgress, interleave_jobs, iterate_sampler, throttle_results
from perceptlib.widgets.chunks.learner import (
    PRESENCE_MODEL,
    SPATIAL_MODEL,
    LearnerControls,
    create_beta_slider,
)
from perceptlib.widgets.chunks.scripts import build_script
from perceptlib.widgets.figure import LiveFigure, make_scrollable
from perceptlib.widgets.markup import format_table
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.python_code import CodeViewer, format_value

ASSOCIATIVE_MODEL, PUBLISHED_MODEL = "Associative learner", "The authors' published model"
FIGURE_3_GROUPS = [(number, "full") for number in (1, 2, 3, 4)]
_INTRODUCTION = (
    "Learners are trained on reconstructed scenes. People's scores are digitised from Orbán et al. (2008); "
    "Experiments 1 to 4 are those of Fiser & Aslin (2001, 2005)."
)
_SINGLE_PARENT_NOTE = (
    "This limit is ours, not the paper's. Untick it, and the model also learns that combos exclude one "
    "another: other networks then beat the combos."
)

#: The latest snapshot of each subject group's sampler.
GroupProgress = dict[SubjectGroup, SamplerProgress]

_FIGURE_3_CODE = """posteriors = chunks.learn_experiments(prior, rng=0)
comparison = chunks.compare_with_people(posteriors, scoring={scoring!r})"""
_SAMPLER_CODE = """samplers = human_data.build_group_samplers(prior, 0)
posteriors = {{group: create_sampler().run() for group, create_sampler in samplers.items()}}
comparison = human_data.compare_groups(posteriors, scoring={scoring!r})"""
_ASSOCIATIVE_CODE = """grids = human_data.simulate_group_grids(0)
comparison = human_data.compare_groups({group: chunks.AssociativeLearner(grids[group]) for group in grids})"""
_PUBLISHED_CODE = "comparison = human_data.compare_groups(None)"


class PeoplePanel(Panel):
    """A learner's choices beside the 18 human scores of Orbán et al. (2008).

    Parameters
    ----------
    prior : Prior or PlacesPrior, optional
        The initial prior, whose type selects the learner. The default is ``PlacesPrior()``. With a ``Prior``
        the panel opens on Figure 3 of Orbán et al. (2005), which covers Experiments 1 to 4.
    scoring : {"whole", "present"}, optional
        Whether the presence learner judges a test scene by all shapes, or only by those present.

    Attributes
    ----------
    comparison : HumanComparison or None
        The latest comparison, or None before the first one for the current settings.
    """

    def __init__(self, prior: ChunkPrior | None = None, scoring: str = "whole") -> None:
        super().__init__()
        learner = LearnerControls(
            prior or chunks.PlacesPrior(), [ASSOCIATIVE_MODEL, PUBLISHED_MODEL], compact=True
        )
        learner.scoring_menu.value, learner.single_parent_note.value = scoring, _SINGLE_PARENT_NOTE
        self.learner_controls, self.code_viewer = learner, CodeViewer(self, self.build_code)
        is_presence = learner.menu.value == PRESENCE_MODEL
        self.figure_3_checkbox = controls.checkbox("Only the 2005 paper's Figure 3", is_presence)
        self.fit_checkbox = controls.checkbox("Fit β to people", True)
        self.beta_slider = create_beta_slider(0.2)
        self.figure = LiveFigure(PeoplePlot(), "people")
        self.summary, self.chunk_table = layout.note("Learning…"), layout.html()
        self.on_change([learner.menu, *learner.prior_controls], self._restart_training)
        self.on_change([self.figure_3_checkbox], self._restart_training)
        self.on_change([learner.scoring_menu], self._compare_posteriors)
        self.on_change([self.fit_checkbox, self.beta_slider], self._update_outputs)
        inputs = (learner.menu, self.figure_3_checkbox, learner.view, self.fit_checkbox, self.beta_slider)
        sidebar = layout.sidebar(layout.note(_INTRODUCTION), *inputs, self.code_viewer.checkbox)
        result_widgets = make_scrollable(self.figure), self.summary, self.chunk_table, self.code_viewer.view
        self.arrange(layout.row(sidebar, layout.column(*result_widgets)))
        self.call_guarded(self._restart_training)

    def build_code(self) -> str:
        """Build the script that "Show the Python" displays.

        Returns
        -------
        str
            Python that computes and saves the figure and its data.
        """
        learner = self.learner_controls
        statements = ["from perceptlib.chunks import human_data", ""]
        if learner.menu.value in (SPATIAL_MODEL, PRESENCE_MODEL):
            template = _FIGURE_3_CODE if self._is_figure_3 else _SAMPLER_CODE
            statements += [f"prior = {format_value(learner.prior)}", template.format(scoring=learner.scoring)]
        else:
            statements.append(
                _ASSOCIATIVE_CODE if learner.menu.value == ASSOCIATIVE_MODEL else _PUBLISHED_CODE
            )
        return build_script(statements, plots={self.figure: f"comparison, beta={self._beta}"})

    @property
    def _is_figure_3(self) -> bool:
        """Whether only the experiments of the 2005 paper's Figure 3 are shown."""
        return self.learner_controls.menu.value == PRESENCE_MODEL and self.figure_3_checkbox.value

    @property
    def _beta(self) -> float | None:
        """The value of the slider for β, or None if β is fitted."""
        return None if self.fit_checkbox.value else self.beta_slider.value

    def _restart_training(self) -> None:
        """Discard the comparison, and train the selected learner on the scenes of each subject group."""
        learner_name = self.learner_controls.menu.value
        self.comparison: HumanComparison | None = None
        self._posteriors: dict[SubjectGroup, chunks.Posterior] = {}
        controls.set_visible(self.figure_3_checkbox, learner_name == PRESENCE_MODEL)
        self.figure.set_model_label(learner_name)
        self._update_outputs()
        outputs = [self.figure, self.summary, self.chunk_table]
        if learner_name in (SPATIAL_MODEL, PRESENCE_MODEL):
            steps = _iterate_group_samplers(self.learner_controls.prior, self._is_figure_3)
            self.run(steps, self._show_progress, outputs=outputs, skip_repeats=True)
        else:
            self.run_once(partial(_compare_baseline, learner_name), self._show_baseline, outputs=outputs)

    def _show_baseline(self, comparison: HumanComparison) -> None:
        """Show the comparison for a learner that has no chunks to list."""
        self.comparison, self.chunk_table.value = comparison, ""
        self._update_outputs()

    def _show_progress(self, progress_by_group: GroupProgress) -> None:
        """Show the comparison and the chunks for the latest snapshots of the samplers."""
        self._posteriors = {group: progress.posterior for group, progress in progress_by_group.items()}
        self._compare_posteriors()
        headers = "Experiment", "Chunks", "The combos?", "Sampler"
        rows = [_build_chunk_row(group, progress) for group, progress in progress_by_group.items()]
        self.chunk_table.value = format_table(headers, rows, scrollable=False)

    def _compare_posteriors(self) -> None:
        """Score the tests under the latest posteriors, if there are any, and show the comparison."""
        scoring = self.learner_controls.scoring
        if self._posteriors and self._is_figure_3:
            posteriors = {number: posterior for (number, _), posterior in self._posteriors.items()}
            self.comparison = chunks.compare_with_people(posteriors, scoring)
        elif self._posteriors:
            self.comparison = human_data.compare_groups(self._posteriors, scoring=scoring)
        self._update_outputs()

    def _update_outputs(self) -> None:
        """Update the script and, if there is a comparison, the figure and the summary."""
        controls.set_visible(self.beta_slider, not self.fit_checkbox.value)
        self.code_viewer.update_code()
        if self.comparison is not None:
            self.figure.update(self.comparison, self._beta)
            self.figure.offer()
            self.summary.value = _summarize_comparison(self.comparison, self.learner_controls.scoring)


def _compare_baseline(learner_name: str) -> HumanComparison:
    """Return the comparison for ``ASSOCIATIVE_MODEL`` or ``PUBLISHED_MODEL``, neither of which samples."""
    if learner_name == PUBLISHED_MODEL:
        return human_data.compare_groups(None)
    grids = human_data.simulate_group_grids(0)
    return human_data.compare_groups({group: chunks.AssociativeLearner(grids[group]) for group in grids})


def _iterate_group_samplers(prior: ChunkPrior, is_figure_3: bool) -> Iterator[GroupProgress]:
    """Run a sampler for each subject group, and yield their snapshots once every group has one."""
    factories = human_data.build_group_samplers(prior, 0)
    groups = FIGURE_3_GROUPS if is_figure_3 else factories
    jobs = {group: iterate_sampler(factories[group]) for group in groups}
    yield from throttle_results(results for results in interleave_jobs(jobs) if len(results) == len(jobs))


def _build_chunk_row(group: SubjectGroup, progress: SamplerProgress) -> list[object]:
    """Return the table row that compares a group's most probable chunks with the true combos."""
    (experiment, training_level), network = group, progress.posterior.best
    combos = sorted(map(tuple, chunks.experiment(experiment).combos))
    match_text = "yes, and more" if set(combos) <= set(network.chunks) else "no"
    if sorted(network.chunks) == combos and len(network.labels) == len(combos):
        match_text = "yes"
    label = f"{experiment}, half the training" if training_level == "half" else experiment
    return [label, ", ".join(map(format_shapes, network.chunks)) or "none", match_text, progress.state]


def _summarize_comparison(comparison: HumanComparison, scoring: str) -> str:
    """Return HTML on the overall fit, and on the test that is most diagnostic for this comparison."""
    test_indices: dict[tuple[int, str], int] = {}
    for index, (number, test) in enumerate(zip(comparison.experiments, comparison.tests, strict=True)):
        test_indices.setdefault((number, test.kind), index)  # fully trained groups precede the others
    unit_beta_percent, fitted_percent = comparison.predict_percent(1), comparison.predict_percent()
    human_percent = comparison.human_percent
    fit_summary = (
        f"The best single β is <b>{comparison.beta:.2g}</b>: r = {comparison.correlation:.2f} with people, "
        f"and an error of {comparison.error:.1f} points. "
    )
    if scoring == "present":
        embedded_index, pair_index = test_indices[4, "embedded pair"], test_indices[4, "pair"]
        return fit_summary + (
            "If absent shapes are ignored, a part of a combo is as familiar as the whole. In Experiment 4 "
            f"the embedded pair gets <b>{unit_beta_percent[embedded_index]:.0f}%</b> and the true pair "
            f"<b>{unit_beta_percent[pair_index]:.0f}%</b> at β = 1, where people give "
            f"{human_percent[embedded_index]:.0f}% and {human_percent[pair_index]:.0f}%. "
            "So the paper rejects this scoring."
        )
    triplet_index = test_indices.get((5, "true against false triplet"))
    if triplet_index is not None:
        return fit_summary + (
            "Experiment 5 tells chunks from correlations, which are equal in its true and false triplets. "
            f"People choose the true one <b>{human_percent[triplet_index]:.0f}%</b> of the time, "
            f"and this learner <b>{fitted_percent[triplet_index]:.0f}%</b>."
        )
    embedded_index, triplet_index = test_indices[3, "embedded pair"], test_indices[3, "triplet"]
    return fit_summary + (
        "The paper reports Experiment 3's embedded pairs at chance with β = 1 and a typical weight of 12. "
        f"Here they get <b>{unit_beta_percent[embedded_index]:.1f}%</b> at β = 1; stronger weights "
        f"bring that toward 50%. With the fitted β they get <b>{fitted_percent[embedded_index]:.0f}%</b> "
        f"against <b>{fitted_percent[triplet_index]:.0f}%</b> for whole triplets."
    )
