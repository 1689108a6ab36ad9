"""The tab that compares the fitted models."""

from collections.abc import Sequence
from html import escape

from perceptlib import cues
from perceptlib._lazy import pd
from perceptlib.plots.factorial import plot_factors
from perceptlib.plots.fits import plot_bias, plot_comparison
from perceptlib.plots.style import format_signed
from perceptlib.widgets import controls, layout
from perceptlib.widgets.figure import FigureSlot
from perceptlib.widgets.fit.results import Results, ResultsView
from perceptlib.widgets.markup import Cell, format_table

CRITERION_HEADERS = {
    "log_likelihood": Cell("Δ log-likelihood", "higher is better"),
    "aic": Cell("Δ AIC", "lower is better"),
    "bic": Cell("Δ BIC", "lower is better"),
}
GROUP_HEADERS = [
    Cell("Best for", "people"),
    Cell("Followed by", "share of people"),
    Cell("Most common", "probability"),
]
LEGEND = "Δ is the difference from the best model. AIC and BIC charge for each parameter."
GROUP_LEGEND = (
    f"{LEGEND} Values are means ± s.e.m. across people. The last two columns allow that people may follow "
    "different models (random-effects selection on BIC)."
)


class ComparisonView(ResultsView):
    """The information criteria, the bias curves and, for a factorial selection, each component's evidence."""

    placeholder = "Fit at least two models to compare them."

    def __init__(self) -> None:
        self._conclusion, self._table, self._legend = layout.html(), layout.html(), layout.note()
        self._criterion_figure, self._bias_figure = FigureSlot("model-comparison"), FigureSlot("bias")
        self._factor_table, self._factor_figure = layout.html(), FigureSlot("evidence-for-parts")
        self._factor_column = layout.column(
            layout.heading("The evidence for each part"),
            layout.note("A part's evidence is the mean over all the fitted models that have it."),
            self._factor_table,
            self._factor_figure,
            layout.heading("The combinations"),
        )
        figures = layout.row(self._criterion_figure, self._bias_figure)
        super().__init__(self._factor_column, self._conclusion, self._table, self._legend, figures)

    def can_draw(self, results: Results) -> bool:
        """Return whether at least two models are fitted."""
        return len(results.fits.models) > 1

    def draw_results(self, results: Results) -> None:
        """Compare the fits, and update the tables and figures."""
        comparison = cues.compare(results.fits)
        scores = comparison.to_frame().sort_values("delta_bic")
        is_group = len(comparison.differences()) > 1
        table = scores.set_index(scores["parameters"].map("{:.0f}".format), append=True)
        self._conclusion.value = _format_conclusion(scores, comparison.left_out)
        self._table.value = _format_scores(table, ["Model", "Parameters"], [*CRITERION_HEADERS], is_group)
        self._legend.value = GROUP_LEGEND if is_group else LEGEND
        self._criterion_figure.show_plot(plot_comparison(comparison, "bic"))

        controls.set_visible(self._factor_column, results.batch.selection.is_factorial)
        if results.batch.selection.is_factorial:
            factorial = cues.Factorial(results.fits)
            level_scores = factorial.to_frame()
            self._factor_table.value = _format_scores(level_scores, ["Factor", "Part"], ["bic"], is_group)
            self._factor_figure.show_plot(plot_factors(factorial))

        fit = next(iter(results.fits))
        reported_cues = [cue for subtask in fit.task.parts if subtask.metric for cue in subtask.reported]
        has_bias = bool(reported_cues) and any(abs(fit.trials["s_v"] - fit.trials["s_a"]) > 0)
        controls.set_visible(self._bias_figure, has_bias)
        if has_bias:
            data_label = "simulated data" if results.batch.dataset.source.is_simulated else "data"
            self._bias_figure.show_plot(plot_bias(results.fits, max(reported_cues), data_label))


def _format_conclusion(scores: "pd.DataFrame", excluded_subjects: Sequence[object]) -> str:
    """Name the best model in ``scores``, which are sorted by BIC, and say if the second is close."""
    delta_bic, standard_error = scores.iloc[1][["delta_bic", "sem_bic"]]
    best_name, second_name = (escape(str(name)) for name in scores.index[:2])
    is_close = delta_bic < 2 or delta_bic < 2 * standard_error
    caveat = f", but these trials do not clearly set it above {second_name}" if is_close else ""
    conclusion_html = f"<b>{best_name}</b> has the best BIC{caveat}."
    if excluded_subjects:
        conclusion_html += f" Left out, for want of a fit: {escape(', '.join(map(str, excluded_subjects)))}."
    return conclusion_html


def _format_scores(scores: "pd.DataFrame", titles: list[str], criteria: list[str], is_group: bool) -> str:
    """Return a table of ``criteria``. The two index levels of ``scores`` come first, under ``titles``."""
    rows = []
    for labels, score in zip(scores.index, scores.to_dict("records"), strict=True):
        cells = list(labels)
        for criterion in criteria:
            difference, sem = format_signed(score[f"delta_{criterion}"], "z.1f"), score[f"sem_{criterion}"]
            cells.append(f"{difference} ± {sem:.1f}" if sem > 0 else difference)
        if is_group:
            cells += [f"{score['wins']:.0f}", f"{score['frequency']:.0%}", f"{score['exceedance']:.2f}"]
        rows.append(cells)
    headers = [*titles, *map(CRITERION_HEADERS.get, criteria), *(GROUP_HEADERS if is_group else [])]
    return format_table(headers, rows)
