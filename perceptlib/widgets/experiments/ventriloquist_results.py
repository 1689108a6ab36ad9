"""The results of the ventriloquist experiment: reports and a fitted observer, beside published data."""

from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perceptlib import cues, published
from perceptlib.cues.fitting.parameter_space import ParameterStatus
from perceptlib.io.serialization import encode_csv
from perceptlib.plots.fits import plot_fit
from perceptlib.plots.participants import BiasScoresPlot, ParticipantBiasCurves, Score
from perceptlib.plots.style import GRAY, GREEN
from perceptlib.server.store import ItemFormat
from perceptlib.widgets import layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.experiments.results import Results, compute_class_score, format_subject_count
from perceptlib.widgets.experiments.ventriloquist import MIN_TRIAL_COUNT, TASK
from perceptlib.widgets.figure import FigureSlot
from perceptlib.widgets.markup import Cell, format_table
from perceptlib.widgets.work.sessions import Session, build_trial_table

#: The auditory gain and offset are free because the sound is not calibrated. The flash needs neither, since
#: it appears directly above its button.
FIT_OPTIONS: dict[str, Any] = {"paper": True, "free": ["lapse", "gain_a", "offset_a"]}
PARAMETER_LABELS = {
    "p_common": "expecting one source",
    "sigma_v": "noise in seeing (°)",
    "sigma_a": "noise in hearing (°)",
    "sigma_p": "expected spread (°)",
    "gain_a": "stretch of heard places",
    "offset_a": "shift of heard places (°)",
    "lapse": "share of stray answers",
}
MODEL_NOTE = (
    "The <b>causal inference</b> model merges flash and sound as far as it believes they had one source, and "
    "trusts the less noisy sense more. It also draws guesses toward the middle, which adds to the bias. "
)
INTERVAL_NOTE = "A wide interval means that your trials cannot pin that number down."
MISFIT_WARNING = (
    "<b>The model does not describe these answers well</b>, so do not trust its numbers. Answering the two "
    "questions in the wrong order, or changing strategy halfway, can do that."
)
POOLING_NOTE = "One observer is fitted to everyone's trials, so differences between people count as noise."
GRID_CAPTION = (
    "Each cell is one pairing of a flash (row) and a sound (column). Dots show how often each of the five "
    "buttons was pressed, and lines how often the model would press it."
)
CALIBRATION_NOTE = (
    "Degrees are nominal (one button is 5°), <b>the sound was not calibrated</b>, and sigma_v includes the "
    "scatter of the dots, so compare patterns more than numbers. Published: 19 people in Beierholm et al. "
    "(2007), the mean of their fits and their digitised responses."
)


class _Analysis(NamedTuple):
    """A fit, its table of estimates indexed by parameter, and whether it clearly misfits."""

    fit: cues.Fit
    parameters: pd.DataFrame
    is_misfit: bool


class VentriloquistResults(Results):
    """The results of the ventriloquist experiment.

    Attributes
    ----------
    parameters : pandas.DataFrame
        The latest estimates, indexed by parameter. For one subject it also has intervals.
    """

    format, min_trial_count = ItemFormat.VENTRILOQUIST, MIN_TRIAL_COUNT

    def __init__(self) -> None:
        super().__init__()
        self.parameters = pd.DataFrame()
        self._table_view, self._model_note = layout.html(), layout.note()
        self._slope_figure, self._bias_figure = FigureSlot("pull"), FigureSlot("bias")
        self._response_figure = FigureSlot("responses")
        file_entry = (
            "ventriloquist-causal-inference-fit.csv",
            lambda: encode_csv(self.parameters.reset_index()),
        )
        self._download = Download({"Download the fit (CSV)": file_entry})
        calibration_note = layout.note(CALIBRATION_NOTE)
        estimates_column = layout.column(self._table_view, self._model_note, calibration_note, self._download)
        responses_column = layout.column(self._response_figure, layout.note(GRID_CAPTION))
        self._rows = (
            layout.row(self._slope_figure, self._bias_figure),
            layout.row(estimates_column, responses_column),
        )

    @staticmethod
    def compute_scores(session: Session) -> dict[str, int]:
        """Return the number of trials, and the slope of the auditory report on the visual stimulus."""
        return {"trials": len(session.rows), "pull (%)": round(_compute_session_slope(session))}

    def _analyze_sessions(self, sessions: list[Session], is_personal: bool) -> None:
        """Fit the observer in the background. Earlier results stay visible meanwhile."""
        if not self._body.children:
            self._summary.value = "<p>Fitting the model to the answers…</p>"
        fit_sessions = partial(_fit_sessions, sessions, is_personal)
        self.run_once(fit_sessions, partial(self._show_fit, sessions, is_personal))

    def _show_fit(self, sessions: list[Session], is_personal: bool, analysis: _Analysis) -> None:
        """Show the summary, the table and the figures."""
        fit, self.parameters, is_misfit = analysis
        human_data, prediction = published.beierholm_figure2(), cues.predict(fit.observer, TASK)
        published_slope = _compute_visual_slope(
            human_data.conditions, human_data.auditory @ published.POSITIONS
        )
        model_slope = _compute_visual_slope(TASK.stimuli, prediction.auditory @ TASK.responses)
        label = "You" if is_personal else "Class"
        score = compute_class_score(label, [_compute_session_slope(session) for session in sessions])
        subject, pronoun = f"<b>{format_subject_count(len(sessions))}</b>, {len(fit.trials):,} trials", "they"
        if is_personal:
            score = Score(label, f"{len(fit.trials)} trials", score.color, score.percent)
            subject, pronoun = escape(sessions[0].name), "you"
        self._summary.value = (
            f"<p>{subject}: moving only the flash shifted where {pronoun} placed the sound, by "
            f"<b>{score.percent:z.0f}%</b> of the flash's move (published people: {published_slope:.0f}%). "
            "A pull of sight on hearing is called the <b>ventriloquist effect</b>.</p>"
        ) + (f"<p>{MISFIT_WARNING}</p>" if is_misfit else "")
        self._table_view.value = _format_parameter_table(self.parameters, label)
        self._model_note.value = MODEL_NOTE + (INTERVAL_NOTE if is_personal else POOLING_NOTE)
        model_score = Score("Model", "fitted to these trials", GREEN, model_slope)
        published_score = Score("Published people", "pooled, n = 19", GRAY, published_slope)
        self._slope_figure.show_plot(BiasScoresPlot([score, model_score, published_score]))
        self._bias_figure.show_plot(ParticipantBiasCurves(fit, label))
        self._response_figure.show_plot(plot_fit(fit))
        self._download.offer()
        self._body.children = self._rows


def _fit_sessions(sessions: list[Session], is_personal: bool) -> _Analysis:
    """Fit one observer to all trials. Intervals and the misfit check are valid only for one subject."""
    trials = build_trial_table(sessions)[["s_v", "s_a", "r_v", "r_a"]].astype(float)
    fit = cues.fit(cues.CausalInference, TASK, trials, **FIT_OPTIONS)
    if is_personal:
        return _Analysis(fit, fit.intervals(), fit.check().clear)
    estimates = pd.Series({name: getattr(fit.observer, name) for name in PARAMETER_LABELS}, name="estimate")
    return _Analysis(fit, estimates.rename_axis("parameter").to_frame(), is_misfit=False)


def _compute_session_slope(session: Session) -> float:
    """Apply ``_compute_visual_slope`` to the trials of ``session``."""
    trials = np.array([[row.get(name) for name in ("s_v", "s_a", "r_a")] for row in session.rows], float)
    return _compute_visual_slope(trials[:, :2], trials[:, 2])


def _compute_visual_slope(stimuli: np.ndarray, r_a: np.ndarray) -> float:
    """Return the coefficient of s_v, in percent, in a least-squares regression of ``r_a`` on s_v and s_a.

    Only bimodal trials are used. Unlike the relative bias, its expected value under guessing is 0.
    """
    bimodal_mask = ~np.isnan(stimuli.sum(axis=1) + r_a)
    design_matrix = np.column_stack([stimuli[bimodal_mask], np.ones(bimodal_mask.sum())])
    return 100 * np.linalg.lstsq(design_matrix, r_a[bimodal_mask])[0][0]


def _format_parameter_table(parameters: pd.DataFrame, subject_label: str) -> str:
    """Return an HTML table of the estimates, any intervals and the published values."""
    has_intervals, rows = "low" in parameters, []
    for name, label in PARAMETER_LABELS.items():
        if name in parameters.index:
            row = parameters.T[name]
            cells = _format_interval_cells(row) if has_intervals else [f"{row['estimate']:z.2f}"]
            rows.append([Cell(name, label), *cells, published.CAUSAL_INFERENCE_FIT.get(name, "")])
    value_headers = [subject_label, "95% interval"] if has_intervals else [subject_label]
    return format_table(["Parameter", *value_headers, "Published"], rows, scrollable=False)


def _format_interval_cells(row: pd.Series) -> list[Cell | str]:
    """Return the cells for an estimate and its interval, omitting a limit that the data do not give."""
    estimate, low, high = (f"{row[name]:z.2f}" for name in ("estimate", "low", "high"))
    match row["status"]:
        case ParameterStatus.UNDETERMINED:
            return ["unknown", "any value"]
        case ParameterStatus.NO_UPPER_LIMIT:
            return [estimate, f"above {low}"]
        case ParameterStatus.NO_LOWER_LIMIT:
            return [estimate, f"below {high}"]
        case ParameterStatus.AT_LOWER_BOUND | ParameterStatus.AT_UPPER_BOUND:
            return [Cell(estimate, row["status"]), f"{low} to {high}"]
    return [estimate, f"{low} to {high}"]
