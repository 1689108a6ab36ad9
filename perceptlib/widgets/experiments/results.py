"""What the results of both experiments share: the choice of sessions, and the summary of a class."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from ipywidgets import Widget

from perceptlib.io.serialization import encode_csv
from perceptlib.plots.participants import Score
from perceptlib.plots.style import BLUE
from perceptlib.server.store import ItemFormat
from perceptlib.widgets import controls, layout
from perceptlib.widgets.download import Download
from perceptlib.widgets.markup import format_count, format_table
from perceptlib.widgets.panel import Panel
from perceptlib.widgets.work.sessions import Session, build_trial_table

#: The sessions of each subject, in chronological order.
SessionsBySubject = Sequence[Sequence[Session]]


class Results(Panel):
    """The results of one subject, or of a class without names. There is a subclass for each experiment.

    Attributes
    ----------
    format : ItemFormat
        The format of the experiment's sessions.
    min_trial_count : int
        The number of trials that a session needs to be included.
    """

    format: ClassVar[ItemFormat]
    min_trial_count: ClassVar[int]

    def __init__(self) -> None:
        super().__init__()
        self._summary, self._exclusion_note = layout.html("pl-finding"), layout.note()
        self._body = layout.column()
        self.arrange(self._summary, self._exclusion_note, self._body)

    @classmethod
    def select_session(cls, sessions: Sequence[Session]) -> Session | None:
        """Return a subject's first session with enough trials. In later sessions the subject is not naive."""
        return next((session for session in sessions if len(session.rows) >= cls.min_trial_count), None)

    @staticmethod
    def compute_scores(session: Session) -> dict[str, int]:
        """Return a session's row of the score sheet, by column name."""
        raise NotImplementedError

    def show_sessions(self, sessions_by_subject: SessionsBySubject, is_personal: bool = False) -> None:
        """Display the results, in place of any earlier ones.

        Parameters
        ----------
        sessions_by_subject : sequence of sequence of Session
            The sessions of each subject, of which :meth:`select_session` includes at most one.
        is_personal : bool, optional
            Whether to address the only subject by name, instead of summarising a class.
        """
        sessions = list(filter(None, map(self.select_session, sessions_by_subject)))
        self._exclusion_note.value = ""
        reason = f"with fewer than {self.min_trial_count} answers"
        self._report_exclusion(len(sessions_by_subject) - len(sessions), reason)
        controls.set_visible(self._body, bool(sessions))
        if sessions:
            self._analyze_sessions(sessions, is_personal)
        else:
            self.cancel_jobs()
            requirement = f"once someone has given {self.min_trial_count} answers"
            self._summary.value = f"<p>Results appear {requirement}.</p>"

    def build_score_sheet(self, sessions_by_subject: SessionsBySubject) -> list[Widget]:
        """Return a table of named scores and its download buttons, or nothing for a single subject."""
        sessions = list(filter(None, map(self.select_session, sessions_by_subject)))
        if len(sessions_by_subject) < 2 or not sessions:
            return []
        scores = pd.DataFrame(
            {"subject": session.subject, **self.compute_scores(session)} for session in sessions
        )
        trials = build_trial_table([session for group in sessions_by_subject for session in group])
        file_stem = self.format.removeprefix("perceptlib.")
        files = {
            "Download scores (CSV)": (f"{file_stem}-scores.csv", lambda: encode_csv(scores)),
            "Download all trials (CSV)": (f"{file_stem}-class.csv", lambda: encode_csv(trials)),
        }
        download = Download(files)
        download.offer()
        return [layout.html(value=format_table(scores.columns, scores.itertuples(index=False))), download]

    def _report_exclusion(self, subject_count: int, reason: str) -> None:
        """Append a sentence on the subjects excluded for ``reason``, if there are any."""
        if subject_count:
            self._exclusion_note.value += f" Not counted: {format_subject_count(subject_count)} {reason}."

    def _analyze_sessions(self, sessions: list[Session], is_personal: bool) -> None:
        """Fill the summary and the body from one session of each included subject."""
        raise NotImplementedError


def format_subject_count(subject_count: int) -> str:
    """Return text such as "1 person" or "12 people"."""
    return format_count(subject_count, "person", "people")


def compute_class_score(label: str, percents: Sequence[float]) -> Score:
    """Return the mean of the subjects' ``percents``, with an interval of one standard error."""
    mean, sem = float(np.mean(percents)), float(pd.Series(percents).std() / len(percents) ** 0.5)
    return Score(label, f"mean ± s.e.m., n = {len(percents)}", BLUE, mean, mean - sem, mean + sem, percents)
