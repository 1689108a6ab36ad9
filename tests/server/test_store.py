"""The room's SQLite store."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from perceptlib.errors import InputError
from perceptlib.server.store import MAX_ITEM_BYTES, RoomStore
from tests.widgets.simulated_work import build_answer, build_shapes_session

FIXTURE_DIRECTORY = Path(__file__).with_name("fixtures")


@pytest.fixture
def room(tmp_path):
    return RoomStore(tmp_path / "room.sqlite")


def test_repeated_and_stale_submissions_are_ignored(room):
    answer = build_answer("Night falls", "Nearer")
    old_session, new_session = build_shapes_session("a", [1]), build_shapes_session("a", [1, 0])
    room.submit_items("ana", [answer, new_session])
    last_change_id = room.read_changes()[-1][0]
    room.submit_items("ana", [answer, new_session, old_session])
    assert room.read_changes(last_change_id) == []
    stopped_session = {**new_session, "stopped": True}
    room.submit_items("ana", [stopped_session])
    assert [item for _, _, item in room.read_changes(last_change_id)] == [stopped_session]
    assert RoomStore(room.path).read_items("ana") == [answer, stopped_session]
    assert [path.name for path in room.path.parent.iterdir()] == ["room.sqlite"]


def test_items_are_isolated_by_student(room):
    ana_session, ben_session = build_shapes_session("a", [1]), build_shapes_session("a", [0, 0])
    room.submit_items("ana", [ana_session])
    assert room.read_items("ben") == []
    room.submit_items("ben", [ben_session])
    assert (room.read_items("ana"), room.read_items("ben")) == ([ana_session], [ben_session])


@pytest.mark.parametrize(
    ("overrides", "parameter"),
    [
        ({"format": "other"}, "item"),
        ({"code": "a/b"}, "item"),
        ({"done": 10**30}, "item"),
        ({"version": 2}, "version"),
        ({"given": "x" * MAX_ITEM_BYTES}, "item_bytes"),
    ],
)
def test_invalid_item_rejects_its_whole_batch(room, overrides, parameter):
    with pytest.raises(InputError) as error:
        room.submit_items("ana", [build_answer("a", "1"), build_answer("b", "2") | overrides])
    assert error.value.parameter == parameter
    assert room.read_changes() == []


def test_quota_applies_to_each_student(room):
    for _ in range(5):
        room.submit_items("ana", [build_answer("a", "x" * 990_000)])
    with pytest.raises(InputError, match="5 MB") as error:
        room.submit_items("ana", [build_answer("a", "x" * 990_000)])
    assert error.value.parameter == "items"
    room.submit_items("ben", [build_answer("a", "x" * 990_000)])
    assert len(room.read_changes()) == 6


def test_student_limit_excludes_the_teacher(room, monkeypatch):
    monkeypatch.setattr("perceptlib.server.store.MAX_STUDENTS", 2)
    students = [room.add_student("Ana"), room.add_student("Ben")]
    with pytest.raises(InputError):
        room.add_student("Cy")
    assert RoomStore(room.path).students == students


def test_file_that_is_not_a_database_is_rejected_unchanged(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("name,mark\nAda,10\n")
    with pytest.raises(InputError, match=r"marks\.csv") as error:
        RoomStore(path)
    assert error.value.value == path
    assert path.read_text() == "name,mark\nAda,10\n"


def dump_database(path):
    """Return the SQL statements that recreate a database."""
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def test_version_1_room_opens_with_every_user_code_and_item(tmp_path):
    room_path = tmp_path / "room.sqlite"
    with closing(sqlite3.connect(room_path)) as database:
        database.executescript((FIXTURE_DIRECTORY / "room_v1.sql").read_text("utf-8"))
    expected_room = json.loads((FIXTURE_DIRECTORY / "room_v1_contents.json").read_text("utf-8"))
    original_dump = dump_database(room_path)

    room = RoomStore(room_path)
    assert room.is_join_code(expected_room["join_code"])
    assert room.teacher_key == expected_room["teacher_key"] and room.find_user(room.teacher_key).is_teacher
    students = [room.find_user(student["code"]) for student in expected_room["students"]]
    assert students == room.students
    for student, expected_student in zip(students, expected_room["students"], strict=True):
        assert (student.id, student.name) == (expected_student["id"], expected_student["name"])
        assert room.read_items(student.id) == expected_student["items"]
    assert room.read_open_pages(since=0) == expected_room["open_pages"]
    assert room.design == expected_room["design"]
    assert dump_database(room_path) == original_dump


def test_new_room_has_the_version_1_schema(room):
    fixture_sql = (FIXTURE_DIRECTORY / "room_v1.sql").read_text("utf-8")
    assert all(
        statement in fixture_sql for statement in dump_database(room.path) if statement.startswith("CREATE")
    )
