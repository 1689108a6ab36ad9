"""The results of the shapes experiment: the participants' scores beside published ones and the model's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from statistics import fmean, mode

import numpy as np

from perceptlib import chunks, published
from perceptlib.chunks.human_data import get_default_beta, get_human_score
from perceptlib.plots.chunk_diagrams import ScenesPlot, get_shape_colors
from perceptlib.plots.chunk_layouts import ChunksPlot
from perceptlib.plots.participants import Score, ScoresPlot
from perceptlib.plots.style import BLUE, GRAY, GREEN
from perceptlib.server.store import ItemFormat
from perceptlib.widgets import controls, layout
from perceptlib.widgets.experiments import results, shapes
from perceptlib.widgets.experiments.results import SessionsBySubject
from perceptlib.widgets.experiments.shapes import DEFAULT_DESIGN, ChoiceTrial
from perceptlib.widgets.figure import FigureSlot
from perceptlib.widgets.work.sessions import Session, build_trial_table

DEFAULT_DEBRIEFING = (
    "The scenes were not random: the twelve shapes formed <b>six fixed pairs</b>, three in each scene. "
    "Each question set a true pair against a mixture of shapes from two different pairs."
)
DEBRIEFING = "The scenes were not random: they were made of <b>fixed combos</b>, which the questions tested."
MODEL_NOTE = (
    "The model saw the same scenes and questions, and was told nothing about combos. It looks for hidden "
    "causes that explain which shapes come together, and where. β says how firmly it acts on what it has "
    "learnt, and is fitted to the published experiments (Fiser & Aslin; digitised from Orbán et al. 2008)."
)
UNCONVERGED_NOTE = " <b>The model's search did not settle</b>, so its score is rough."
DEFAULT_TEST_KIND = DEFAULT_DESIGN.tests[0].kind

#: A score, preceded by the kind of test that it refers to.
TestScore = tuple[str, Score]


class ShapesResults(results.Results):
    """The results of the shapes experiment. Sessions of different designs are never pooled.

    Attributes
    ----------
    preferred_design : str or None
        The JSON of the design to show (``""`` for the default), if any session ran it. Otherwise the most
        frequent design is shown.
    """

    format, min_trial_count = ItemFormat.SHAPES, shapes.MIN_TRIAL_COUNT
    preferred_design: str | None = None

    def __init__(self) -> None:
        super().__init__()
        self._score_figure, self._chunk_figure = FigureSlot("scores"), FigureSlot("chunks")
        self._scene_figure = FigureSlot("scenes", downloads=False)
        # The teacher's page hides pl-secret elements while students take part.
        self._model_note = layout.note().add_class("pl-secret")
        solution_column = layout.column(self._scene_figure, self._chunk_figure).add_class("pl-secret")
        self._body.children = [
            layout.row(layout.column(self._score_figure, self._model_note), solution_column)
        ]
        self._training_key: tuple[str, Sequence[str], int] | None = None
        self._human_scores: list[TestScore] = []
        self._model_scores: list[TestScore] = []

    @staticmethod
    def compute_scores(session: Session) -> dict[str, int]:
        """Return the training length, the number of trials and the percentage correct."""
        percent = round(_compute_percent_correct(session))
        return {"scenes": session.rows[0]["scenes"], "trials": len(session.rows), "correct (%)": percent}

    def show_sessions(self, sessions_by_subject: SessionsBySubject, is_personal: bool = False) -> None:
        """Display the results of the sessions that ran one design, and count the other subjects."""
        design_counts = Counter(
            session.design for group in sessions_by_subject for session in group if session.rows
        )
        design_json = self.preferred_design
        if design_json not in design_counts:
            design_json = max(design_counts, key=design_counts.__getitem__, default="")
        groups = [
            [session for session in group if session.design == design_json or not session.rows]
            for group in sessions_by_subject
        ]
        super().show_sessions([group for group in groups if group], is_personal)
        self._report_exclusion(groups.count([]), "who ran another design")

    def _analyze_sessions(self, sessions: list[Session], is_personal: bool) -> None:
        """Score the subjects, and train the model unless it has already seen their scenes."""
        design_json = sessions[0].design
        design = chunks.Design.from_json(design_json) if design_json else DEFAULT_DESIGN
        debriefing = DEBRIEFING if design_json else DEFAULT_DEBRIEFING
        summary = _summarize_subject(sessions[0]) if is_personal else _summarize_class(sessions)
        self._summary.value = f"<p class='pl-secret'>{debriefing}</p><p>{summary}</p>"
        self._human_scores = list(_score_sessions(sessions, design, is_personal))
        self._human_scores += _find_published_scores(design)
        drawings = _get_session_drawings(design, sessions[0]) if is_personal else design.shapes
        scene_count = mode(session.rows[0]["scenes"] for session in sessions)
        if self._training_key != (design_json, drawings, scene_count):
            self._training_key, self._model_scores = (design_json, drawings, scene_count), []
            plot = ScenesPlot(title="Some scenes, coloured by combo", size=(4.6, 1.1))
            plot.draw_grids(design.grids(6, rng=0), drawings, get_shape_colors(design))
            plot.description = "Six training scenes, in which the shapes of each combo keep their layout."
            self._scene_figure.show_plot(plot)
            controls.set_visible(self._chunk_figure, False)
            self._model_note.value = "The model is watching the same scenes…"
            questions = shapes.build_questions(design) if design_json else shapes.build_default_questions()
            grids = chunks.as_grids(np.asarray(design.grids(scene_count, rng=0)), drawings)
            train_model = partial(chunks.learn, grids, rng=0, progress=False)
            self.run_once(train_model, partial(self._show_model, questions, scene_count))
        self._draw_scores()

    def _show_model(
        self, questions: list[ChoiceTrial], scene_count: int, posterior: chunks.Posterior
    ) -> None:
        """Show the learnt chunks, and the model's mean probability correct for each kind of question."""
        beta, probabilities = get_default_beta(chunks.PlacesPrior()), defaultdict(list)
        for question in questions:
            target, foil = np.array(question["target"]["grid"]), np.array(question["foil"]["grid"])
            kind = question.get("kind", DEFAULT_TEST_KIND)
            probabilities[kind].append(posterior.choice_probability(target, foil, beta))
        self._model_scores = [
            (
                kind,
                Score("Model", f"{scene_count} scenes; β = {beta:.2g}", GREEN, 100 * fmean(p_correct)),
            )
            for kind, p_correct in probabilities.items()
        ]
        self._chunk_figure.show_plot(ChunksPlot(posterior, title="What the model learnt"))
        controls.set_visible(self._chunk_figure, True)
        self._model_note.value = MODEL_NOTE if posterior.converged else MODEL_NOTE + UNCONVERGED_NOTE
        self._draw_scores()

    def _draw_scores(self) -> None:
        """Plot the scores, grouped and labelled by kind of test if there are several kinds."""
        test_scores = [*self._human_scores, *self._model_scores]
        kinds = list(dict.fromkeys(kind for kind, _ in test_scores))
        scores = [
            replace(score, label=f"{score.label}: {kind}") if len(kinds) > 1 else score
            for kind, score in sorted(test_scores, key=lambda row: kinds.index(row[0]))
        ]
        self._score_figure.show_plot(ScoresPlot(scores))


def _get_session_drawings(design: chunks.Design, session: Session) -> Sequence[str]:
    """Return the drawing that each shape had in ``session``, or the default if its record is invalid."""
    drawings = tuple(session.rows[0].get("drawings") or "")
    return drawings if sorted(drawings) == sorted(shapes.get_default_drawings(design)) else design.shapes


def _compute_percent_correct(session: Session) -> float:
    """Return the percentage of correct choices in ``session``."""
    return 100 * sum(row["correct"] for row in session.rows) / len(session.rows)


def _score_sessions(sessions: list[Session], design: chunks.Design, is_personal: bool) -> Iterator[TestScore]:
    """Yield a score for each kind of test and each training length."""
    choices = build_trial_table(sessions)
    if "kind" not in choices:
        choices["kind"] = DEFAULT_TEST_KIND
    for kind in dict.fromkeys(test.kind for test in design.tests):
        for scene_count, scores in chunks.score_choices(choices[choices["kind"] == kind]).groupby("scenes"):
            if is_personal:
                percent, low, high = scores.iloc[0][["percent", "low", "high"]]
                yield kind, Score("You", "with 95% interval", BLUE, percent, low, high)
            else:
                label = "Class" if choices["scenes"].nunique() == 1 else f"Class, {scene_count} scenes"
                yield kind, results.compute_class_score(label, scores["percent"].tolist())


def _find_published_scores(design: chunks.Design) -> Iterator[TestScore]:
    """Yield the published scores, if ``design`` is a published experiment at any training length."""
    for number in sorted({score.experiment for score in published.load_chunk_scores()}):
        published_design = chunks.experiment(number)
        if replace(design, length=published_design.length, name=published_design.name) != published_design:
            continue
        detail = f"{published_design.length} scenes; mean ± s.e.m."
        for kind, score in {test.kind: get_human_score(number, test) for test in design.tests}.items():
            if score:
                mean, sem = score.percent_correct, score.sem
                yield kind, Score("Published people", detail, GRAY, mean, mean - sem, mean + sem)


def _summarize_class(sessions: list[Session]) -> str:
    """Return HTML with the mean percentage correct, and the number of subjects above chance."""
    percents = np.array([_compute_percent_correct(session) for session in sessions])
    subject_count_text = results.format_subject_count(len(sessions))
    return (
        f"<b>{subject_count_text}</b> chose correctly <b>{percents.mean():.0f}%</b> of the "
        f"time on average, and {(percents > 50).sum()} did so more often than not."
    )


def _summarize_subject(session: Session) -> str:
    """Return HTML with one subject's score, and the probability of doing as well by guessing."""
    score = chunks.score_choices(build_trial_table([session])).iloc[0]
    p_text = f"{score['p_guessing']:.0%}" if score["p_guessing"] >= 0.01 else "under 1%"
    return (
        f"{escape(session.name)}: you chose correctly in <b>{score['correct']} of {score['trials']}</b> "
        f"questions ({score['percent']:.0f}%). Tossing a coin does at least as well {p_text} of the time. "
        "So few questions say little about one person; a class's average says more."
    )
