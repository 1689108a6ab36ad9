"""The checks of the coding exercises in ``notebooks/exercises``."""

from collections.abc import Callable

from perceptlib._validation import validate_choice
from perceptlib.errors import InputError
from perceptlib.exercises import chunk_exercises, cue_exercises
from perceptlib.exercises.checking import CheckResult

EXERCISES = cue_exercises.EXERCISES | chunk_exercises.EXERCISES

__all__ = ["check"]


def check(function: Callable[..., object]) -> CheckResult:
    """Run a student's function on the test cases of its exercise.

    Parameters
    ----------
    function : callable
        The student's function, whose name identifies the exercise.

    Returns
    -------
    CheckResult
        True if every case passes. Its text names a common mistake, or shows a failing case.

    Raises
    ------
    InputError
        If ``function`` is not callable, or no exercise has its name.
    """
    if not callable(function):
        raise InputError.from_value("function", function, "Give the function itself, without calling it.")
    name = validate_choice("The function's name", function.__name__, tuple(EXERCISES))
    return EXERCISES[name].check_function(function)
