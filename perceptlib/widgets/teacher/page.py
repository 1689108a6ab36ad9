"""The teacher's page: its tabs, their polling, and the uploaded files."""

from functools import partial
from pathlib import Path
from typing import Any

import anywidget

from perceptlib.io.sources import Upload
from perceptlib.server.kernels.context import get_kernel_context
from perceptlib.widgets import controls, layout
from perceptlib.widgets.assets import build_esm, read_assets
from perceptlib.widgets.panel import Banner, Panel
from perceptlib.widgets.teacher import views
from perceptlib.widgets.teacher.state import SHAPES, VENTRILOQUIST, TeacherState, read_course
from perceptlib.widgets.teacher.votes import VotesView
from perceptlib.widgets.upload import DropZone

_ROSTER_TITLE = "Names and marks"


class _Poller(anywidget.AnyWidget):
    """An invisible widget that sends a message every second, and loads the page's stylesheet."""

    _esm = build_esm("dom.js", "teacher/poller.js")
    _css = read_assets("teacher/teacher.css")


class TeacherPage(Panel):
    """The page that shows a class's progress, votes and pooled results.

    In a room it follows the room's store, and it also reads uploaded files. It always opens on a view
    without names, so that reloading a projected page reveals none.

    Parameters
    ----------
    notebook_directory : pathlib.Path, optional
        The directory of the lessons. The default is the working directory.
    """

    def __init__(self, notebook_directory: Path = Path()) -> None:
        super().__init__()
        self.add_class("pl-teacher")
        context = get_kernel_context()
        if context and not context.user.is_teacher:
            self.message.show_message("This page is the teacher's.", "warning")
            self.arrange()
            return
        self.state = TeacherState(read_course(notebook_directory), context.room_path if context else None)
        self._files: list[Upload] = []
        self._storage = self.keep("teacher/1", self._restore_files)
        self._file_banner, self._close_button = Banner(), controls.button("Close the files")
        self.on_click(self._close_button, partial(self._set_files, []))
        controls.set_visible(self._close_button, False)
        drop_zone = DropZone(self, self.add_files, "Open students' files", "or drop them all here")
        upload_column = layout.column(drop_zone, self._file_banner, layout.row(self._close_button))
        upload_column.add_class("pl-private")
        # In a room files are the exception, so their controls are under the roster instead of at the top.
        header_widgets, roster_footer = ([], [upload_column]) if context else ([upload_column], [])
        self._view_builders = {
            "Class": partial(views.OverviewView, self.state, context.join_urls[0] if context else ""),
            "Votes": partial(VotesView, self.state),
            VENTRILOQUIST.title: partial(views.PooledResultsView, self.state, VENTRILOQUIST),
            SHAPES.title: partial(views.PooledShapesView, self.state),
            _ROSTER_TITLE: partial(views.RosterView, self.state, roster_footer),
        }
        self.tabs = layout.Tabs(self._view_builders)
        self.projector_checkbox = controls.checkbox("Projector view: large, and without names")
        self.on_change([self.projector_checkbox], self._toggle_projector_mode)
        self.on_change([self.tabs.selector], self.update_view)
        self._poller = _Poller(_dom_classes=["pl-hidden"])
        self._poller.on_msg(self._handle_poll)
        self.arrange(self._poller, *header_widgets, self.projector_checkbox, self.tabs)
        self.update_view()

    def update_view(self) -> None:
        """Read the room's changes, and update the selected view."""
        self.state.poll_room()
        assert isinstance(self.tabs.current_view, views.View)
        self.tabs.current_view.update_content()

    def add_files(self, files: list[Upload]) -> None:
        """Open more files, skipping any whose content is already open.

        Parameters
        ----------
        files : list of Upload
            Students' work files, and CSV files of the experiments.
        """
        open_contents = {file.content for file in self._files}
        self._set_files(self._files + [file for file in files if file.content not in open_contents])

    def _set_files(self, files: list[Upload]) -> None:
        """Replace the open files with the readable ones of ``files``, and report the others."""
        problems = self.state.load_work(files)
        self._files = [file for file in files if file not in problems]
        self._storage.save(files=[[file.name, file.content] for file in self._files])
        count_text = "1 file is open." if len(self._files) == 1 else f"{len(self._files)} files are open."
        report_text = "\n".join([count_text, *problems.values()])
        self._file_banner.show_message(report_text, "warning" if problems else "good")
        controls.set_visible(self._file_banner, bool(files))
        controls.set_visible(self._close_button, bool(self._files))
        self.update_view()

    def _restore_files(self, entries: dict[str, Any]) -> None:
        """Reopen the files that the browser stored."""
        self._set_files([Upload(name, bytes(content)) for name, content in entries["files"]])

    def _handle_poll(self, *_: object) -> None:
        """Update the view, leaving any error message on the page, and acknowledge the poll."""
        self.call_guarded(self.update_view, clear_error=False)
        self._poller.send({})

    def _toggle_projector_mode(self) -> None:
        """Enlarge the page and remove the roster while the checkbox is ticked."""
        is_projected, selected_title = self.projector_checkbox.value, self.tabs.selector.value
        tab_titles = [title for title in self._view_builders if title != _ROSTER_TITLE or not is_projected]
        with self.tabs.batch_changes(), self.batch_changes():
            self.tabs.selector.options = tab_titles
            self.tabs.selector.value = selected_title if selected_title in tab_titles else tab_titles[0]
        controls.toggle_class(self, "pl-projector", is_projected)
