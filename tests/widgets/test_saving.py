"""The restoration of a lesson's saved answers."""

from perceptlib.widgets.lesson import Exercise, MyWork, Question


def test_saved_answers_are_restored_in_any_creation_order_and_cleared_for_a_new_student():
    """Voilà runs every cell before the browser sends the answers; JupyterLab may run one at any time."""
    question, work_bar = Question("Early", "?", {"yes": "Good.", "no": "Bad."}, "yes"), MyWork()
    work_bar._handle_custom_msg({"answers": {"Early": "no", "Late": "3"}}, [])
    exercise = Exercise("Late", "?", answer=3, tolerance=0.1, solution="Three.")
    assert "Bad." in question.feedback.value
    assert exercise.text_box.value == "3" and "Right." in exercise.feedback.value
    work_bar._handle_custom_msg({"answers": {}}, [])
    assert question.feedback.value == exercise.feedback.value == exercise.text_box.value == ""
