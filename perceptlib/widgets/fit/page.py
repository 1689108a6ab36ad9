"""The page itself: upload files, confirm their columns, fit, compare and download."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from html import escape

import ipywidgets

from perceptlib.io.sources import Upload
from perceptlib.widgets import controls, layout
from perceptlib.widgets.browser_storage import Entries
from perceptlib.widgets.download import Download, FileSource
from perceptlib.widgets.fit import example
from perceptlib.widgets.fit.batch import FitBatch, FitCache, Progress, deserialize_fits
from perceptlib.widgets.fit.columns import ColumnsView
from perceptlib.widgets.fit.comparison import ComparisonView
from perceptlib.widgets.fit.export import build_downloads
from perceptlib.widgets.fit.psychometrics import PsychometricsView
from perceptlib.widgets.fit.reading import Choices, Dataset, OpenedFiles, open_files
from perceptlib.widgets.fit.results import ParametersView, PredictionView, Results, ResultsView, ScriptView
from perceptlib.widgets.fit.selection import ModelSelector
from perceptlib.widgets.panel import PAGE_LOCK, Banner, Callback, Panel
from perceptlib.widgets.upload import DropZone

DATA_TAB, PARAMETERS_TAB = "Data", "Parameters"
MAX_CACHED_DATASETS = 8  # earlier datasets whose fits are retained, in case the user returns to them


class FitYourData(Panel):
    """The Fit your data dashboard.

    The browser stores its state under ``"fit/1"``, in the entries ``files``, ``data``, ``models`` and one
    ``fits …`` entry for each model.

    Attributes
    ----------
    results : Results or None
        The cached fits that match the current controls, or None while there are no trials.
    """

    def __init__(self) -> None:
        super().__init__()
        self.results: Results | None = None
        self._batch: FitBatch | None = None
        self._exported_batch: FitBatch | None = None
        self._caches: dict[str, FitCache] = {}  # by Dataset.digest
        self._last_fitted_dataset: Dataset | None = None
        self._stored_uploads: Sequence[Upload] = ()
        self._should_open_results = False
        self._storage = self.keep("fit/1", self._restore_state)

        self.columns_view, self.model_selector = ColumnsView(self._rebuild_batch), ModelSelector()
        self._data_tab = layout.column(*example.build_instructions())
        builders = {
            DATA_TAB: lambda: self._data_tab,
            PARAMETERS_TAB: ParametersView,
            "Data against fit": PredictionView,
            "Comparison": ComparisonView,
            "Psychometrics": PsychometricsView,
            "Python": ScriptView,
        }
        self.tabs = layout.Tabs(builders)
        example_button, self.back_button = controls.button("Try an example"), controls.button("")
        self.fit_button, self.stop_button = controls.button("Fit", primary=True), controls.button("Stop")
        self._source_note, self._status_banner, self._misfit_banner = layout.note(), Banner(), Banner()
        self._progress_bar = ipywidgets.FloatProgress(0, max=1, _dom_classes=["pl-progress"])
        self.download_box = ipywidgets.Box()
        self.on_click(example_button, partial(self._open_files, lambda: [example.file()], True, {}))
        self.on_click(self.back_button, self._reopen_fitted_dataset)
        self.on_click(self.fit_button, self._start_fitting)
        self.on_click(self.stop_button, partial(self._stop_fitting, "Stopped early. "))
        self.on_change(self.model_selector.controls.values(), self._change_models)
        self.on_change([self.tabs.selector], self._draw_current_tab)
        sidebar = layout.sidebar(
            layout.heading("1. Your trials"),
            DropZone(self, self.load_files),
            example_button,
            self._source_note,
            self.back_button,
            layout.heading("2. Models"),
            *self.model_selector.widgets,
            layout.heading("3. Fit each person"),
            self.fit_button,
            self.stop_button,
            self.download_box,
        )
        content = layout.column(self._misfit_banner, self._progress_bar, self._status_banner, self.tabs)
        self.arrange(layout.style_sheet("fit/fit.css"), layout.row(sidebar.add_class("pl-steps"), content))
        self._rebuild_batch()

    def load_files(self, uploads: Sequence[Upload]) -> None:
        """Replace the data with ``uploads``, if any of them can be opened."""
        self._open_files(lambda: uploads, False, {})

    def wait_for_jobs(self) -> None:
        """Block until the jobs of this panel and of its tabs have ended."""
        super().wait_for_jobs()
        self.columns_view.wait_for_jobs()
        super().wait_for_jobs()  # a new dataset starts the export of its cached fits
        if isinstance(self.tabs.current_view, Panel):
            self.tabs.current_view.wait_for_jobs()

    def _open_files(
        self, get_uploads: Callable[[], Sequence[Upload]], is_simulated: bool, choices: Choices
    ) -> None:
        """Open files in the background, and then display them on the Data tab."""

        def show_source(source: OpenedFiles) -> None:
            name_html = f"<b>{escape(_describe_source(source))}</b>"
            self._source_note.value = example.DESCRIPTION_HTML if is_simulated else name_html
            self._data_tab.children = [self.columns_view]
            self.tabs.selector.value = DATA_TAB
            self.columns_view.set_source(source, choices)

        self.run_once(lambda: open_files(get_uploads(), is_simulated, choices), show_source, "open")

    def _reopen_fitted_dataset(self) -> None:
        """Return to the files and choices of the last dataset that had fits."""
        if dataset := self._last_fitted_dataset:
            self._open_files(lambda: dataset.source.uploads, dataset.source.is_simulated, dataset.choices)

    def _restore_state(self, entries: Entries) -> None:
        """Restore the controls, the files and the fits that the browser stored."""
        with self.batch_changes():
            for key, control in self.model_selector.controls.items():
                control.value = entries.get("models", {}).get(key, control.value)
        if "data" in entries:
            uploads = self._stored_uploads = [Upload(*file) for file in entries["files"]]
            self._open_files(lambda: uploads, entries["data"]["simulated"], entries["data"]["choices"])
        for name, record in entries.items():
            if name.startswith("fits "):
                self._caches.setdefault(record["digest"], {}).update(deserialize_fits(record))
                self._should_open_results = True

    def _store_dataset(self, dataset: Dataset) -> None:
        """Store the choices, and the files if they are new. Files that cannot be read never get here."""
        entries: Entries = {"data": {"simulated": dataset.source.is_simulated, "choices": dataset.choices}}
        if dataset.source.uploads is not self._stored_uploads:
            self._stored_uploads = dataset.source.uploads
            entries["files"] = [[file.name, file.content] for file in dataset.source.uploads]
        self._storage.save(**entries)

    def _change_models(self) -> None:
        """Apply a change of the model controls. A running batch continues with the new selection."""
        self._storage.save(
            models={key: control.value for key, control in self.model_selector.controls.items()}
        )
        was_fitting = self.is_running()
        self.cancel_jobs()
        self._rebuild_batch()
        if was_fitting:
            self._start_fitting()

    def _rebuild_batch(self) -> None:
        """Replace the batch with one for the current dataset and models, and display its cached fits."""
        dataset, self._batch = self.columns_view.dataset, None
        self.model_selector.update_visibility(dataset)
        if dataset:
            cache = self._caches.pop(dataset.digest, {})
            earlier_caches = [item for item in self._caches.items() if item[1]][-MAX_CACHED_DATASETS:]
            self._caches = dict([*earlier_caches, (dataset.digest, cache)])
            self._batch = FitBatch(dataset, self.model_selector.build_selection(dataset), cache)
            self._store_dataset(dataset)
        self.fit_button.disabled = dataset is None
        self._stop_fitting("The fit stopped, as the trials changed. " if self.is_running() else "")

    def _start_fitting(self) -> None:
        """Run the batch in the background."""
        if self._batch:
            self._batch.validate_size()
            self._should_open_results = True
            self._show_progress((0, "Starting. The first fit on a computer takes a while to compile."))
            self.run(self._run_batch(self._batch))
            self._update_fit_buttons()

    def _run_batch(self, batch: FitBatch) -> Iterator[Callback]:
        """Run ``batch``, and yield the update of the page after each step."""
        try:
            yield from (partial(self._show_progress, progress) for progress in batch.run_jobs())
        except Exception as error:
            yield partial(self.message.show_message, self.format_error(error), "error")
            yield partial(self._stop_fitting, "Stopped early. ")
        else:
            yield self._stop_fitting

    def _show_progress(self, progress: Progress) -> None:
        """Display one item of ``FitBatch.run_jobs``."""
        if progress is None:
            self._update_results()
        else:
            self._progress_bar.value, description = progress
            self._status_banner.show_message(description)

    def _stop_fitting(self, reason: str = "") -> None:
        """End any running batch and display its results. If they are incomplete, ``reason`` says why."""
        self.cancel_jobs()
        self._update_fit_buttons()
        self._update_results()
        summary = "No fit of these trials is finished." if reason else ""
        is_complete = False
        if self._batch and self._batch.get_entries():
            summary, is_complete = self._batch.summarize_progress()
        text, level = (summary, "good") if is_complete else (reason + summary, "warning")
        self._status_banner.show_message(text, level)

    def _update_fit_buttons(self) -> None:
        """Show either the Fit button, or the Stop button and the progress bar."""
        controls.set_visible(self.fit_button, not self.is_running())
        controls.set_visible([self.stop_button, self._progress_bar], self.is_running())

    def _update_results(self) -> None:
        """Take a snapshot of the batch, and update everything that displays or exports it."""
        results = self.results = Results(self._batch) if self._batch else None
        self.cancel_jobs("export")
        self._misfit_banner.show_message(results.format_misfit() if results else "", "error")
        controls.set_visible(self.download_box, bool(results and results.fits))
        if results and results.fits:
            self._last_fitted_dataset = results.batch.dataset
            # During a batch its earlier files stay available, in case the server is lost before the next.
            outputs = [] if self.is_running() and self._exported_batch is self._batch else [self.download_box]
            self.run(self._export_results(results.batch, results.script), job="export", outputs=outputs)
            if self._should_open_results and self.tabs.selector.value == DATA_TAB:
                self.tabs.selector.value = PARAMETERS_TAB
            self._should_open_results = False
        self._update_back_button()
        self._draw_current_tab()

    def _update_back_button(self) -> None:
        """Show the button if other files have replaced those that were last fitted."""
        dataset, source = self._last_fitted_dataset, self.columns_view.source
        is_visible = bool(dataset and source and dataset.source.uploads is not source.uploads)
        self.back_button.description = f"Back to {_describe_source(dataset.source)}" if dataset else ""
        controls.set_visible(self.back_button, is_visible)

    def _export_results(self, batch: FitBatch, script: str) -> Iterator[Callback]:
        """Store the fits in the browser, and build the files to download."""
        for name, record in batch.serialize_fits():
            with PAGE_LOCK:
                self._storage.save(**{name: record})
        yield partial(
            self._update_downloads, batch, build_downloads(batch.collect_fits(), script, batch.dataset)
        )

    def _update_downloads(self, batch: FitBatch, files: Mapping[str, FileSource]) -> None:
        """Replace the download buttons, and send their files to the browser."""
        download = Download(files)
        download.offer()
        previous_children, self.download_box.children = self.download_box.children, [download]
        for child in previous_children:
            child.close()
        self._exported_batch = batch

    def _draw_current_tab(self) -> None:
        """Pass the results to the selected tab. The other tabs are drawn when they are selected."""
        if isinstance(self.tabs.current_view, ResultsView):
            self.tabs.current_view.set_results(self.results)


def _describe_source(source: OpenedFiles) -> str:
    """Return the name of the only uploaded file, or the number of files."""
    return source.uploads[0].name if len(source.uploads) == 1 else f"{len(source.uploads)} files"
