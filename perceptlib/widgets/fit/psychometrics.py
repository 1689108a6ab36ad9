"""The tab of psychometric curves, which need trials but no fitted model."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

from perceptlib import cues
from perceptlib._lazy import pd
from perceptlib.cues.analysis.psychometrics import Psychometrics, select_curve_tasks
from perceptlib.io.serialization import encode_csv
from perceptlib.plots.psychometrics import plot_psychometrics
from perceptlib.widgets import controls, layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.figure import FigureSlot
from perceptlib.widgets.fit.reading import Dataset
from perceptlib.widgets.fit.results import Results, ResultsView
from perceptlib.widgets.panel import Callback, set_stale

LEGEND = (
    "A threshold is the distance from the point of subjective equality to 84%. Conflict is the visual "
    "stimulus less the other. Optimal fusion's values are predicted from the single cues. Bars are 95% "
    "intervals. No model of the observer is assumed."
)
#: Each subject's analysis, or the error that it raised.
AnalysisCache = dict[Hashable, Psychometrics | ValueError]


class PsychometricsView(ResultsView):
    """The curves of one subject, and downloads of every subject's curves and thresholds."""

    placeholder = "Psychometric curves appear here for left/right or two-interval trials."

    def __init__(self) -> None:
        self.subject_menu, self._figure = controls.dropdown("Person", []), FigureSlot("psychometrics")
        self._digest, self._cache = "", AnalysisCache()
        table_csv = "psychometrics.csv", partial(self._encode_table, Psychometrics.to_frame)
        curve_csv = "psychometric-curves.csv", partial(self._encode_table, Psychometrics.curves_frame)
        files = {"Everyone's thresholds and weights (CSV)": table_csv, "Everyone's curves (CSV)": curve_csv}
        self._download = Download(files)
        super().__init__(layout.grid(self.subject_menu), self._figure, layout.note(LEGEND), self._download)
        self.on_change([self.subject_menu], self.redraw_results)

    def can_draw(self, results: Results) -> bool:
        """Return whether the task has binary responses that give a psychometric curve."""
        return bool(select_curve_tasks(results.batch.dataset.task))

    def draw_results(self, results: Results) -> None:
        """Start the analysis of the subjects in the background."""
        dataset = results.batch.dataset
        if dataset.digest != self._digest:
            self._digest, self._cache = dataset.digest, {}
            set_stale(self._download, True, updating=True)
        controls.set_options(self.subject_menu, dataset.trials["subject"].unique().tolist())
        steps = self._analyze_subjects(dataset, self.subject_menu.value, self._cache)
        self.run(steps, outputs=[self._figure])

    def _analyze_subjects(
        self, dataset: Dataset, subject_id: Hashable, cache: AnalysisCache
    ) -> Iterator[Callback]:
        """Analyse and display ``subject_id``, then analyse the others for the downloads."""
        tables = dataset.split_by_subject()
        for subject in dict.fromkeys([subject_id, *tables]):
            try:
                cache[subject] = cache.get(subject) or cues.psychometrics(dataset.task, tables[subject])
            except ValueError as error:
                cache[subject] = error
            yield (partial(self._show_analysis, cache[subject]) if subject == subject_id else lambda: None)
        if any(isinstance(analysis, Psychometrics) for analysis in cache.values()):
            yield self._download.offer
            yield partial(set_stale, self._download, False)

    def _show_analysis(self, analysis: Psychometrics | ValueError) -> None:
        """Plot ``analysis``, or raise it for the panel to display."""
        controls.set_visible(self._figure, isinstance(analysis, Psychometrics))
        if isinstance(analysis, ValueError):
            raise analysis
        self._figure.show_plot(plot_psychometrics(analysis), f"person {self.subject_menu.value}")

    def _encode_table(self, to_frame: Callable[[Psychometrics], "pd.DataFrame"]) -> bytes:
        """Return ``to_frame`` of every successful analysis as one CSV file."""
        analyses = (self._cache[subject] for _, subject in self.subject_menu.options)
        return encode_csv(pd.concat(to_frame(item) for item in analyses if isinstance(item, Psychometrics)))
