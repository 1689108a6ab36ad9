"""The store of a room: its users, their access codes and their work, in one SQLite file.

A *room* is one class on one server. An *item* is a JSON object that holds one answer to a lesson's
question, or one session of an experiment. The names of tables and columns are part of the file format.
"""

import json
import re
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from perceptlib.errors import InputError

Item = dict[str, Any]

ITEM_VERSION = 1
MAX_STUDENTS = 2000
#: The whole course is about 100 items and under 0.1 MB; 1,000 scenes on a 10×10 grid take 0.4 MB.
MAX_ITEM_BYTES = 1_000_000
MAX_STUDENT_BYTES = 5_000_000
MAX_STUDENT_ITEMS = 5_000
#: Omits 0, 1, I, L and O, which are misread from a projector.
_CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
#: Length alone defeats brute force: 8 symbols resist 2,000 attempts a second for years. There is no
#: lockout by IP address, because a whole class may share one.
_JOIN_CODE_LENGTH, _RETURN_CODE_LENGTH, _TEACHER_KEY_LENGTH = 8, 12, 20

_SCHEMA = """
CREATE TABLE IF NOT EXISTS door (join_code TEXT);
CREATE TABLE IF NOT EXISTS people (id TEXT PRIMARY KEY, name TEXT, teacher, code);
CREATE TABLE IF NOT EXISTS work (
    change INTEGER PRIMARY KEY AUTOINCREMENT, student TEXT NOT NULL, key TEXT NOT NULL,
    revision INTEGER NOT NULL, bytes INTEGER NOT NULL, item TEXT NOT NULL, UNIQUE (student, key));
CREATE TABLE IF NOT EXISTS presence (student TEXT PRIMARY KEY, page TEXT NOT NULL, seen REAL NOT NULL);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""
_UPSERT_ITEM_SQL = """
INSERT OR REPLACE INTO work (student, key, revision, bytes, item)
SELECT :student, :key, :revision, length(:item), :item
WHERE NOT EXISTS (SELECT 1 FROM work WHERE student = :student AND key = :key AND revision >= :revision)
"""


class ItemFormat(StrEnum):
    """The values of an item's ``format`` field."""

    ANSWER = "perceptlib.answer"
    SHAPES = "perceptlib.shapes"
    VENTRILOQUIST = "perceptlib.ventriloquist"


_ITEM_FORMATS = frozenset(ItemFormat)


@dataclass(frozen=True)
class User:
    """A student or the teacher. ``id`` is public and permanent; ``name`` is unescaped and not unique."""

    id: str
    name: str
    is_teacher: bool = False


def validate_version(version: object) -> None:
    """Raise ``InputError`` unless this release reads items and work files of format ``version``."""
    if version != ITEM_VERSION:
        problem = "This work was saved by a later perceptlib; upgrade to open it."
        raise InputError(problem, parameter="version", value=version)


def parse_item_key(item: object) -> tuple[str, int]:
    """Return the key and the revision of ``item``, or raise ``InputError`` if it is not an item.

    Of two items with the same key, the one with the higher revision contains all the data of the other.
    """
    match item:
        case {"format": str(item_format), "version": version, "code": str(code), **fields}:
            validate_version(version)
            step_count = fields.get("done", 0)
            has_valid_key = item_format in _ITEM_FORMATS and re.fullmatch("[a-z0-9]{1,32}", code)
            if has_valid_key and type(step_count) is int and 0 <= step_count < 10**6:
                return f"{item_format}/{code}", step_count + bool(fields.get("stopped"))
    raise InputError("This is neither an answer nor a session of an experiment.", parameter="item")


class RoomStore:
    """Open the SQLite file of a room, and create it if it is missing.

    Each call is one transaction, which is on disk when the call returns and leaves no journal file.
    Users are cached in memory, so authenticating a request does not read the disk.

    Parameters
    ----------
    path : pathlib.Path
        The room's file. A new file is readable by its owner only, since it holds the teacher's key.

    Attributes
    ----------
    join_code : str
        The code with which a new student joins.

    Raises
    ------
    InputError
        If ``path`` is not a room's database.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(0o600)
        try:
            with self._open_transaction() as database:
                database.executescript(_SCHEMA)
                if not database.execute("SELECT * FROM door").fetchone():
                    database.execute("INSERT INTO door VALUES (?)", (_generate_code(_JOIN_CODE_LENGTH),))
                    teacher_credentials = secrets.token_hex(8), _generate_code(_TEACHER_KEY_LENGTH)
                    database.execute("INSERT INTO people VALUES (?, 'Teacher', 1, ?)", teacher_credentials)
                self.join_code: str = database.execute("SELECT join_code FROM door").fetchone()[0]
            self.reload_users()
        except sqlite3.DatabaseError as error:
            problem = f"{path} cannot be a room's file ({error})."
            raise InputError(problem, "Name another after --room.", parameter="path", value=path) from None

    def reload_users(self) -> None:
        """Refill the cache of users, to include those that another process has added."""
        rows = self._fetch_rows("SELECT code, id, name, teacher FROM people ORDER BY rowid")
        self._users = {code: User(user_id, name, bool(teacher)) for code, user_id, name, teacher in rows}

    @property
    def teacher_key(self) -> str:
        """The teacher's access code."""
        return next(code for code, user in self._users.items() if user.is_teacher)

    @property
    def students(self) -> list[User]:
        """The cached students, in order of joining."""
        return [user for user in self._users.values() if not user.is_teacher]

    def find_user(self, code: str) -> User | None:
        """Return the user whose access code is ``code``, ignoring case and punctuation."""
        return self._users.get(_normalize_code(code))

    def get_access_code(self, user: User) -> str:
        """Return a student's return code, or the teacher's key."""
        return next(code for code, candidate in self._users.items() if candidate == user)

    def is_join_code(self, code: str) -> bool:
        """Compare ``code`` with the join code in constant time, ignoring case and punctuation."""
        return secrets.compare_digest(_normalize_code(code), self.join_code)

    def add_student(self, name: str) -> User:
        """Register a student with a new id and return code. Raise ``InputError`` at ``MAX_STUDENTS``."""
        if len(self.students) >= MAX_STUDENTS:
            hint = "Ask your teacher to open a new one."
            raise InputError(f"This room has had {MAX_STUDENTS:,} people.", hint)
        student, return_code = User(secrets.token_hex(8), name), _generate_code(_RETURN_CODE_LENGTH)
        with self._open_transaction(timeout=5) as database:  # this call blocks the server's event loop
            database.execute("INSERT INTO people VALUES (?, ?, 0, ?)", (student.id, name, return_code))
        self._users[return_code] = student
        return student

    def submit_items(self, student_id: str, items: Sequence[Item], page: str = "") -> None:
        """Store all of ``items`` or none, and record that the student has ``page`` open.

        An item is ignored if the same or a later revision of it is stored, so a retry is harmless.

        Raises
        ------
        InputError
            If an item is invalid or too large, or the student's quota would be exceeded.
        """
        rows = []
        for item in items:
            item_key, revision = parse_item_key(item)
            item_json = json.dumps(item, separators=(",", ":"), allow_nan=False)
            if len(item_json) > MAX_ITEM_BYTES:
                problem = f"A room takes sessions of up to {MAX_ITEM_BYTES / 1e6:g} MB."
                raise InputError(problem, parameter="item_bytes", value=len(item_json))
            rows.append({"student": student_id, "key": item_key, "revision": revision, "item": item_json})
        with self._open_transaction() as database:
            database.execute("REPLACE INTO presence VALUES (?, ?, ?)", (student_id, page, time.time()))
            database.executemany(_UPSERT_ITEM_SQL, rows)
            query = "SELECT count(*), total(bytes) FROM work WHERE student = ?"
            item_count, byte_count = database.execute(query, (student_id,)).fetchone()
            if item_count > MAX_STUDENT_ITEMS or byte_count > MAX_STUDENT_BYTES:
                quota_text = f"{MAX_STUDENT_ITEMS:,} answers and {MAX_STUDENT_BYTES / 1e6:g} MB"
                raise InputError(f"A room takes up to {quota_text} from each student.", parameter="items")

    def read_items(self, student_id: str) -> list[Item]:
        """Return the items of one student."""
        rows = self._fetch_rows("SELECT item FROM work WHERE student = ?", student_id)
        return [json.loads(item_json) for (item_json,) in rows]

    def read_changes(self, after_change_id: int = 0) -> list[tuple[int, str, Item]]:
        """Return (change id, student id, item) for each write after ``after_change_id``, oldest first."""
        query = "SELECT change, student, item FROM work WHERE change > ? ORDER BY change"
        rows = self._fetch_rows(query, after_change_id)
        return [(change_id, student_id, json.loads(item_json)) for change_id, student_id, item_json in rows]

    def read_open_pages(self, since: float) -> dict[str, str]:
        """Return the latest page, by student id, of the students active after the Unix time ``since``."""
        return dict(self._fetch_rows("SELECT student, page FROM presence WHERE seen > ?", since))

    @property
    def design(self) -> str:
        """The JSON of the design that the class's shapes experiment runs; empty for the default design."""
        rows = self._fetch_rows("SELECT value FROM settings WHERE name = 'design'")
        return rows[0][0] if rows else ""

    @design.setter
    def design(self, design_json: str) -> None:
        """Replace the stored design."""
        with self._open_transaction() as database:
            database.execute("REPLACE INTO settings VALUES ('design', ?)", (design_json,))

    def _fetch_rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run one read-only query."""
        with self._open_transaction() as database:
            return database.execute(query, parameters).fetchall()

    @contextmanager
    def _open_transaction(self, timeout: float = 30) -> Iterator[sqlite3.Connection]:
        """Open a connection for one transaction, waiting up to ``timeout`` seconds for a lock."""
        with closing(sqlite3.connect(self.path, timeout=timeout)) as database, database:
            yield database


def _generate_code(length: int) -> str:
    """Return a cryptographically random code of ``length`` symbols."""
    return _normalize_code("".join(secrets.choice(_CODE_ALPHABET) for _ in range(length)))


def _normalize_code(code: str) -> str:
    """Format ``code`` in upper case and groups of four symbols, as in K7F3-9QXA."""
    return "-".join(re.findall(".{1,4}", re.sub("[^A-Z0-9]", "", code.upper())))
