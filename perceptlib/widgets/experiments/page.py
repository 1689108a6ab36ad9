"""The pages of the two experiments: a tab to take part, and a tab to open saved files."""

from collections.abc import Mapping, Sequence
from functools import partial

from ipywidgets import Widget

from perceptlib.chunks import Design
from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.server.kernels.context import get_kernel_context
from perceptlib.server.store import ItemFormat, RoomStore
from perceptlib.widgets import layout
from perceptlib.widgets.experiments.experiment import Experiment
from perceptlib.widgets.experiments.shapes import ShapesExperiment, read_design
from perceptlib.widgets.experiments.ventriloquist import VentriloquistExperiment
from perceptlib.widgets.panel import Banner, Panel
from perceptlib.widgets.upload import DropZone

_UPLOAD_INSTRUCTIONS = (
    "Open your own file to see your results again, or a whole class's files at once to pool them. "
    "The results give the experiment away, so take part first."
)


class _ResultsTab(Panel):
    """Results computed from CSV files: those that ``experiment`` produces or, without one, uploads."""

    def __init__(self, item_format: ItemFormat, experiment: Experiment | None = None) -> None:
        super().__init__()
        self._format, self.experiment, self._body = item_format, experiment, layout.column()
        if experiment:
            experiment.on_msg(self._handle_message)
            self.arrange(experiment, self._body)
        else:
            drop_zone = DropZone(self, self._show_results, hint="or drop them here")
            self.arrange(layout.note(_UPLOAD_INSTRUCTIONS), drop_zone, self._body)

    def _handle_message(self, _widget: object, message: Mapping[str, str], _buffers: object) -> None:
        """Show the results for the CSV text of a finished session, or hide them if it is empty."""
        if "csv" in message:
            files = [Upload("your data.csv", message["csv"].encode())] if message["csv"] else []
            self.call_guarded(partial(self._show_results, files))

    def _show_results(self, files: Sequence[Upload]) -> None:
        """Replace the results with those for ``files``, or with nothing if there are none or on error."""
        widgets = []
        try:
            if files:
                self._body.children = [layout.note("Working out the results…")]
                widgets = self._build_results(files)
        finally:
            self._body.children = widgets

    def _build_results(self, files: Sequence[Upload]) -> list[Widget]:
        """Return the result widgets. Models are imported lazily, to reduce the page load time."""
        from perceptlib.widgets.experiments.shapes_results import ShapesResults
        from perceptlib.widgets.experiments.ventriloquist_results import VentriloquistResults
        from perceptlib.widgets.work.classwork import Classwork

        classwork, warning_banner = Classwork(), Banner()
        read_errors = classwork.read_files(files, required_format=self._format).values()
        error_text = "\n".join(map(self.format_error, read_errors))
        sessions_by_subject = classwork.get_sessions(self._format)
        if not sessions_by_subject:
            raise InputError(error_text, parameter="files", value=[file.name for file in files])
        warning_banner.show_message(error_text, "warning")
        results = ShapesResults() if self._format == ItemFormat.SHAPES else VentriloquistResults()
        results.show_sessions(sessions_by_subject, is_personal=len(sessions_by_subject) == 1)
        return [warning_banner, results, *results.build_score_sheet(sessions_by_subject)]


class _SavedDesignTab(Panel):
    """The shapes experiment, run on an uploaded design."""

    def __init__(self) -> None:
        super().__init__()
        instructions = 'Choose a file from <b>Save design</b> on <a href="chunks.ipynb">Chunks</a>.'
        drop_zone = DropZone(self, self._open_design, "Choose a design", "or drop its file here")
        self._header = layout.note(instructions), drop_zone
        self.arrange(*self._header)

    def _open_design(self, files: Sequence[Upload]) -> None:
        """Show the experiment for the design in ``files``."""
        self.arrange(*self._header, _ResultsTab(ItemFormat.SHAPES, ShapesExperiment(read_design(files))))


def build_shapes_page(design: Design | None = None) -> layout.Tabs:
    """Build the page of the shapes experiment.

    Parameters
    ----------
    design : Design, optional
        The design to run. By default it is the one that the room's teacher has chosen, or else Experiment 1.

    Returns
    -------
    Tabs
        Tabs to take part, to open saved data and, outside a room, to run a saved design.
    """
    context = get_kernel_context()
    if context and not design:
        design_json = RoomStore(context.room_path).design
        design = Design.from_json(design_json) if design_json else None
    builders = {
        "Take part": lambda: _ResultsTab(ItemFormat.SHAPES, ShapesExperiment(design)),
        "Open saved data": lambda: _ResultsTab(ItemFormat.SHAPES),
    }
    return layout.Tabs(builders if context else {**builders, "Run a saved design": _SavedDesignTab})


def build_ventriloquist_page() -> layout.Tabs:
    """Build the page of the ventriloquist experiment, with tabs to take part and to open saved data."""
    builders = {
        "Take part": lambda: _ResultsTab(ItemFormat.VENTRILOQUIST, VentriloquistExperiment()),
        "Open saved data": lambda: _ResultsTab(ItemFormat.VENTRILOQUIST),
    }
    return layout.Tabs(builders)
