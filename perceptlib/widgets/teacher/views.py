"""The teacher's views of the whole class, of each student, and of each experiment."""

from collections.abc import Sequence
from functools import partial
from html import escape
from time import monotonic
from urllib.parse import parse_qs, urlsplit

import segno
from ipywidgets import Widget

from perceptlib.io.serialization import encode_csv
from perceptlib.io.sources import Upload
from perceptlib.widgets import controls, layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.experiments.shapes import read_design
from perceptlib.widgets.experiments.shapes_results import ShapesResults
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.teacher import sheets
from perceptlib.widgets.teacher.state import EXPERIMENTS, SHAPES, Activity, Experiment, TeacherState
from perceptlib.widgets.upload import DropZone

#: The minimum time between two fits of pooled results, which leaves the CPU to the students' kernels.
REFIT_INTERVAL_SECONDS = 5
_EMPTY_HTML = '<p class="pl-empty">Each lesson and experiment appears here once someone has begun it.</p>'


class View(Panel):
    """One tab of the teacher's page."""

    def __init__(self, state: TeacherState) -> None:
        super().__init__()
        self.state = state

    def update_content(self) -> None:
        """Display the current ``state``. This is called about once a second while the view is selected."""
        raise NotImplementedError


def format_bar(*segments: tuple[str, float]) -> str:
    """Return the HTML of a stacked bar, from the CSS class and the fraction of each segment.

    The bar is hidden from screen readers, because the same numbers are beside it as text.
    """
    spans = (f'<span class="{css_class}" style="width:{width:.1%}"></span>' for css_class, width in segments)
    return f'<div class="pl-bar" aria-hidden="true">{"".join(spans)}</div>'


class OverviewView(View):
    """Attendance and progress, without names, and in a room an invitation to ``join_url``."""

    def __init__(self, state: TeacherState, join_url: str) -> None:
        super().__init__(state)
        self._summary_widget = layout.html()
        invitations = [layout.html("pl-invitation", _format_invitation(join_url))] if join_url else []
        self.arrange(layout.row(layout.column(self._summary_widget), *invitations))

    def update_content(self) -> None:
        """Display the totals, and a progress bar for each activity that is open or started."""
        students = self.state.classwork.students.values()
        totals = {"students": len(students)}
        if self.state.room:
            totals = {"joined": len(students), "working now": len(self.state.open_pages)}
        sessions = (session for student in students for session in student.sessions.values())
        totals["answers"] = sum(len(student.answers) for student in students)
        totals["trials"] = sum(len(session.rows) for session in sessions)
        tiles_html = "".join(f"<p><b>{count:,}</b> {label}</p>" for label, count in totals.items())
        rows_html = "".join(map(self._format_activity, self.state.activities))
        bars_html = f'<ul class="pl-bars">{rows_html}</ul>' if rows_html else _EMPTY_HTML
        self._summary_widget.value = f'<div class="pl-tiles">{tiles_html}</div>{bars_html}'

    def _format_activity(self, activity: Activity) -> str:
        """Return the list item of one activity; empty if no student has opened or started it."""
        fractions = self.state.compute_class_progress(activity).values()
        viewer_count = list(self.state.open_pages.values()).count(activity.page)
        if not fractions and not viewer_count:
            return ""
        done_count, student_count = list(fractions).count(1), len(self.state.classwork.students)
        counts = {"here": viewer_count, "under way": len(fractions) - done_count, "finished": done_count}
        caption = " · ".join(f"<b>{count}</b> {label}" for label, count in counts.items() if count)
        partial_fraction = (sum(fractions) - done_count) / student_count
        bar_html = format_bar(("pl-done", done_count / student_count), ("pl-started", partial_fraction))
        return f"<li><p>{escape(activity.title)}<span>{caption}</span></p>{bar_html}</li>"


def _format_invitation(join_url: str) -> str:
    """Return the HTML of the QR code, the host and the code of ``join_url``."""
    url_parts = urlsplit(join_url)
    qr_uri = segno.make_qr(join_url).svg_data_uri(omitsize=True, border=2)
    return (
        f'<img alt="A QR code of the address and the code" src="{qr_uri}">'
        f"<p>Scan, or go to <b>{url_parts.netloc}</b> and type</p>"
        f'<p><b class="pl-code">{parse_qs(url_parts.query)["code"][0]}</b></p>'
        '<div class="pl-note"><a href="/room/teacher/invite" target="_blank">'
        "Larger, or another address</a></div>"
    )


class RosterView(View):
    """Each student's progress, the downloads, and then ``footer``. No other view displays names."""

    def __init__(self, state: TeacherState, footer: Sequence[Widget] = ()) -> None:
        super().__init__(state)
        self._roster = layout.html("pl-roster")
        downloads = {
            "Marks sheet": ("marks-sheet.csv", lambda: encode_csv(sheets.build_grade_sheet(state))),
            "All answers": ("all-answers.csv", lambda: encode_csv(sheets.build_answer_sheet(state))),
        }
        for experiment in EXPERIMENTS:
            title = experiment.title.lower()
            file_name = f"all-trials-{title.replace(' ', '-')}.csv"
            downloads[f"All trials: {title}"] = file_name, partial(self._encode_trials, experiment)
        self.arrange(Download(downloads), self._roster, *footer)

    def update_content(self) -> None:
        """Display a row for each student, and a column for each activity that any student has started."""
        students = self.state.classwork.students
        titles = {activity.page: activity.title.partition(".")[0] for activity in self.state.activities}
        columns = []  # (heading, HTML by student id)
        if self.state.room:
            open_pages = self.state.open_pages
            status_cells = {
                user_id: f"● {escape(titles.get(page, 'here'))}" for user_id, page in open_pages.items()
            }
            columns.append(("Now", dict.fromkeys(students, "away") | status_cells))
        for activity in self.state.activities:
            if progress := self.state.compute_class_progress(activity):
                column = {student_id: _format_progress(progress.get(student_id)) for student_id in students}
                columns.append((titles[activity.page], column))
        header_html = "".join(f'<th scope="col">{escape(heading)}</th>' for heading, _ in columns)
        rows_html = f'<tr><th scope="col">Name</th>{header_html}</tr>'
        for student_id in sorted(students, key=lambda user_id: students[user_id].display_name.casefold()):
            row_html = "".join(f"<td>{column[student_id]}</td>" for _, column in columns)
            rows_html += (
                f'<tr><th scope="row">{escape(students[student_id].display_name)}</th>{row_html}</tr>'
            )
        self._roster.value = (
            f"<table>{rows_html}</table>" if students else '<p class="pl-empty">Nobody yet.</p>'
        )

    def _encode_trials(self, experiment: Experiment) -> bytes:
        """Return the CSV file of every trial of ``experiment``."""
        return encode_csv(sheets.build_trial_sheet(self.state, experiment.results_class.format))


def _format_progress(fraction: float | None) -> str:
    """Return a bar and a percentage, or a dash for an activity that is not started."""
    if fraction is None:
        return "–"
    return f"{format_bar(('pl-done' if fraction == 1 else 'pl-started', fraction))}{int(100 * fraction)}%"


class PooledResultsView(View):
    """The results of one experiment, pooled over the class."""

    def __init__(self, state: TeacherState, experiment: Experiment) -> None:
        super().__init__(state)
        self.results = experiment.results_class()
        self._displayed_revisions: object = None
        self._next_fit_time = 0.0
        self.arrange(self.results)

    def update_content(self) -> None:
        """Refit if the sessions have changed, the previous fit has ended and the interval has elapsed."""
        session_groups = self.state.classwork.get_sessions(self.results.format)
        revisions = [[(session.code, len(session.rows)) for session in group] for group in session_groups]
        is_due = monotonic() >= self._next_fit_time and not self.results.is_running()
        if is_due and revisions != self._displayed_revisions:
            self._displayed_revisions, self._next_fit_time = revisions, monotonic() + REFIT_INTERVAL_SECONDS
            self.results.call_guarded(partial(self.results.show_sessions, session_groups))


class PooledShapesView(PooledResultsView):
    """The shapes results, with the explanation hidden by default. In a room it also sets the design."""

    results: ShapesResults

    def __init__(self, state: TeacherState) -> None:
        super().__init__(state, SHAPES)
        self.reveal_checkbox = controls.checkbox("Give the secret away (wait until everyone has taken part)")
        self.on_change([self.reveal_checkbox], self._toggle_explanation)
        self._toggle_explanation()
        self.arrange(self.reveal_checkbox, self.results)
        if state.room:
            self._design_note, self._reset_button = layout.note(), controls.button("Run the usual experiment")
            self.on_click(self._reset_button, partial(self._set_design, ""))
            label, hint = "Give the class a saved design", "or drop its file here"
            drop_zone = DropZone(self, self.load_design, label, hint)
            design_controls = layout.column(self._design_note, drop_zone, self._reset_button)
            self.arrange(self.reveal_checkbox, self.results, design_controls.add_class("pl-private"))
            self._set_design(state.room.design)

    def load_design(self, files: Sequence[Upload]) -> None:
        """Make the room run the saved design in ``files``."""
        self._set_design(read_design(files).to_json())

    def _toggle_explanation(self) -> None:
        """Show the explanation of the experiment only while the checkbox is ticked."""
        controls.toggle_class(self, "pl-concealed", not self.reveal_checkbox.value)

    def _set_design(self, design_json: str) -> None:
        """Store the room's design, which is empty for the default, and invalidate the results."""
        assert self.state.room
        self.state.room.design = self.results.preferred_design = design_json
        design_label = "your saved design" if design_json else "the usual experiment, with six pairs"
        self._design_note.value = f"Students who open the shapes page from now on run <b>{design_label}</b>."
        controls.set_visible(self._reset_button, bool(design_json))
        self._displayed_revisions, self._next_fit_time = None, 0
