"""``python -m tests.lessons.answer_key`` rewrites the end of docs/course.md from the lessons."""

from pathlib import Path

from tests.lessons.notebook import LESSON_NAMES, Lesson

COURSE_PAGE, ANSWERS_HEADING = Path(__file__).parents[2] / "docs" / "course.md", "\n## Answers\n"
INTRODUCTION = """
Worked solutions are in the lessons. `tests/lessons/` recomputes every number, and
`python -m tests.lessons.answer_key` rewrites this section.
"""


def format_answer_key():
    """Return the Markdown that follows ``ANSWERS_HEADING`` in the course page."""
    lines = [INTRODUCTION]
    for lesson in map(Lesson, LESSON_NAMES):
        title = lesson.cells[0]["source"].splitlines()[0]
        lines += [f"##{title}", ""]
        for quiz in lesson.quizzes.values():
            tolerance_text = f" (±{quiz.tolerance:g})" if getattr(quiz, "tolerance", 0) else ""
            lines.append(f"- *{quiz.title}* {quiz.answer_text}{tolerance_text}")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    preamble = COURSE_PAGE.read_text("utf-8").partition(ANSWERS_HEADING)[0]
    COURSE_PAGE.write_text(preamble + ANSWERS_HEADING + format_answer_key(), "utf-8")
