"""Check that docs/course.md agrees with the lesson notebooks."""

import re

import pytest

from tests.lessons.answer_key import ANSWERS_HEADING, COURSE_PAGE, format_answer_key
from tests.lessons.notebook import LESSON_NAMES, Lesson


def test_answer_key_matches_the_notebooks():
    section = COURSE_PAGE.read_text("utf-8").partition(ANSWERS_HEADING)[2]
    assert section == format_answer_key(), "Run python -m tests.lessons.answer_key"


@pytest.mark.parametrize("name", LESSON_NAMES)
def test_durations_match_the_notebooks(name):
    duration_minutes = re.search(r"About (\d+) minutes", Lesson(name).text)[1]
    assert f"{name}.ipynb) | {duration_minutes} |" in COURSE_PAGE.read_text("utf-8")
