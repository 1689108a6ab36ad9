"""A class's work, merged from a room and from students' files without counting an item twice."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from perceptlib.errors import InputError
from perceptlib.io.sources import Upload
from perceptlib.server.store import Item, ItemFormat, parse_item_key, validate_version
from perceptlib.widgets.errors import format_error
from perceptlib.widgets.work.sessions import Session, read_sessions, replace_surrogates


@dataclass
class Student:
    """One student's work.

    Attributes
    ----------
    name : str
        The name, unescaped.
    display_name : str
        The name, with a number appended if an earlier student has the same one.
    answers : dict
        For each question's title, the set of attempts as (time, item key, response).
    sessions : dict
        The latest revision of each session, by item key.
    """

    name: str
    display_name: str
    answers: dict[str, set[tuple[int, str, str]]] = field(default_factory=dict)
    sessions: dict[str, Session] = field(default_factory=dict)

    def get_responses(self, question_title: str) -> list[str]:
        """Return the responses to the question with this title, oldest first."""
        return [response for _, _, response in sorted(self.answers.get(question_title, ()))]

    def get_sessions(self, item_format: str) -> list[Session]:
        """Return the sessions of one experiment, oldest first."""
        sessions = (session for session in self.sessions.values() if session.format == item_format)
        return sorted(sessions, key=lambda session: session.started)


class Classwork:
    """The work of every student. ``students`` maps ids to students, in the order of their addition."""

    def __init__(self) -> None:
        self.students: dict[str, Student] = {}
        self._owner_ids: dict[str, str] = {}  # by item key: the first student who submitted the item
        self._name_counts: Counter[str] = Counter()

    def add_student(self, student_id: str, name: str) -> None:
        """Add a student, unless ``student_id`` is already present."""
        if student_id not in self.students:
            name = replace_surrogates(name)
            self._name_counts[name] += 1
            suffix = f" ({self._name_counts[name]})" if self._name_counts[name] > 1 else ""
            self.students[student_id] = Student(name, name + suffix)

    def add_item(self, student_id: str, item: Item) -> None:
        """Add an item to an existing student, or raise ``InputError`` if it is invalid."""
        student = self.students[student_id]
        key, _ = parse_item_key(item)
        match item:
            case {"question": str(question), "given": str(response), "started": int(start_time)}:
                attempt = start_time, key, replace_surrogates(response)[:500]
                student.answers.setdefault(question, set()).add(attempt)
                self._owner_ids.setdefault(key, student_id)
            case {"format": ItemFormat.ANSWER}:
                raise InputError(f"An answer of {student.name} is damaged.", parameter="item")
            case _:
                self._add_session(student_id, Session.from_item(item, student.name))

    def read_files(self, files: Iterable[Upload], required_format: str = "") -> dict[Upload, str]:
        """Add each readable work file or CSV file, and return a message for each other file.

        With ``required_format``, a file that has no session of that experiment also gets a message.
        """
        problems = {}
        # Work files are read first, because only they link several sessions to one student.
        for file in sorted(files, key=_is_json, reverse=True):
            try:
                formats = self._read_work_file(file) if _is_json(file) else self._read_csv_file(file)
                if required_format and required_format not in formats:
                    raise InputError("It has no trials of this experiment.")
            except ValueError as error:
                problems[file] = f"{file.name} is left out. {format_error(error)}"
        return problems

    def get_sessions(self, item_format: str) -> list[list[Session]]:
        """Return the sessions of one experiment, as one list for each student who has any."""
        return list(filter(None, (student.get_sessions(item_format) for student in self.students.values())))

    def _add_session(self, student_id: str, session: Session) -> None:
        """Keep the latest revision of ``session``, unless another student submitted it first."""
        if self._owner_ids.setdefault(session.key, student_id) != student_id:
            return
        old_session = self.students[student_id].sessions.setdefault(session.key, session)
        if (len(session.rows), session.progress or 0) > (len(old_session.rows), old_session.progress or 0):
            self.students[student_id].sessions[session.key] = session

    def _read_work_file(self, file: Upload) -> set[str]:
        """Add all of a work file's items or none, and return their formats."""
        try:
            document = json.loads(file.content)
        except (ValueError, RecursionError):
            raise InputError("It is damaged; ask for it again.") from None
        match document:
            case {"student": {"id": str(student_id), "name": str(name)}, "items": list(items), "version": _}:
                validate_version(document["version"])
            case _:
                raise InputError("It is not a file from “Download my work”.")
        scratch_classwork = Classwork()  # validates every item before any is added
        scratch_classwork.add_student(student_id, name)
        for item in items:
            scratch_classwork.add_item(student_id, item)
        # A student with the same name who already has one of these items is the same student.
        owner_ids = filter(None, map(self._owner_ids.get, scratch_classwork._owner_ids))
        student_id = next(
            (owner_id for owner_id in owner_ids if self.students[owner_id].name == name), student_id
        )
        self.add_student(student_id, name[:100])
        for item in items:
            self.add_item(student_id, item)
        return {item["format"] for item in items}

    def _read_csv_file(self, file: Upload) -> set[str]:
        """Add all of a CSV file's sessions or none, and return their formats."""
        sessions = {session.key: session for session in read_sessions(file)}
        for key, session in sessions.items():
            owner_id = self._owner_ids.get(key)
            if owner_id is not None and _has_conflict(session, self.students[owner_id].sessions[key]):
                hint = "If these are two people, give each a subject of their own."
                raise InputError(f"Another file has other answers from {session.subject}.", hint)
        for key, session in sessions.items():
            student_id = self._owner_ids.get(key, key)
            self.add_student(student_id, session.name)
            self._add_session(student_id, session)
        return {session.format for session in sessions.values()}


def _is_json(file: Upload) -> bool:
    """Return whether ``file`` starts with a JSON object, after any byte order mark."""
    return file.content[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def _has_conflict(session: Session, other_session: Session) -> bool:
    """Return whether a response differs in the trials that both sessions have."""
    row_pairs = zip(session.rows, other_session.rows, strict=False)
    return any(
        row.get(column) != other_row.get(column)
        for row, other_row in row_pairs
        for column in ("correct", "r_v", "r_a")
    )
