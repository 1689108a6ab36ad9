"""Compare a student's function with the solution, and with implementations of common mistakes."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np

Function = Callable[..., Any]


@dataclass(frozen=True)
class CheckResult:
    """The outcome of a check. It is truthy if the check passed, and a notebook displays its text.

    Attributes
    ----------
    passed : bool
        Whether the function returned the expected value for every test case.
    text : str
        The feedback for the student.
    """

    passed: bool
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class CodingExercise:
    """The test cases, solution and common mistakes of one exercise.

    Attributes
    ----------
    cases : sequence of tuple
        The positional arguments of each test case.
    solution : callable
        The reference implementation.
    mistakes : mapping of str to callable
        Feedback, mapped to the incorrect implementation to which it applies.
    """

    cases: Sequence[tuple[object, ...]]
    solution: Function
    mistakes: Mapping[str, Function]

    def check_function(self, function: Function) -> CheckResult:
        """Call ``function`` on every case, and compare its results with those of the solution."""
        if _has_ellipsis(function.__code__):
            return CheckResult(False, "Nothing to check yet. Replace each ... with code.")
        results = []
        call_texts = [
            f"{function.__name__}({', '.join(map(_format_value, arguments))})" for arguments in self.cases
        ]
        for arguments, call_text in zip(self.cases, call_texts, strict=True):
            try:
                results.append(function(*deepcopy(arguments)))
            except Exception as error:
                return CheckResult(False, _format_exception(error, call_text, function.__code__.co_filename))
        if any(result is None for result in results):
            feedback = "Not quite. The function gives nothing back: end it with return, not print."
            return CheckResult(False, feedback)
        failed_indices = self._find_mismatches(results, self.solution)
        if not failed_indices:
            return CheckResult(True, f"✓ Right, on all {len(self.cases)} test cases.")
        case_index = failed_indices[0]
        actual_text = _format_value(results[case_index])
        expected_text = _format_value(self.solution(*self.cases[case_index]))
        example_text = f"{call_texts[case_index]}\n  gives     {actual_text}\n  should be {expected_text}"
        return CheckResult(False, f"Not quite. {self._identify_mistake(results)}\n\n{example_text}")

    def _find_mismatches(self, results: Sequence[object], implementation: Function) -> list[int]:
        """Return the indices of the cases for which ``implementation`` does not return ``results``."""
        return [i for i, case in enumerate(self.cases) if not _is_close(results[i], implementation(*case))]

    def _identify_mistake(self, results: Sequence[object]) -> str:
        """Return the feedback of the first mistake that reproduces ``results``, or general advice."""
        with np.errstate(all="ignore"):
            for feedback, implementation in self.mistakes.items():
                if not self._find_mismatches(results, implementation):
                    return feedback
        return "Work this case out by hand, and print each step of your function."


def _has_ellipsis(code: CodeType) -> bool:
    """Return whether ``code``, or code nested in it, still contains the ``...`` placeholder."""
    nested_code = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return ... in code.co_consts or any(map(_has_ellipsis, nested_code))


def _is_close(actual: Any, expected: Any) -> bool:
    """Return whether two values have the same shape and nearly equal numbers."""
    try:
        is_same_shape = np.shape(actual) == np.shape(expected)
        return is_same_shape and np.allclose(actual, expected, rtol=1e-4, atol=1e-7, equal_nan=True)
    except (TypeError, ValueError):  # not numeric
        return False


def _format_exception(error: Exception, call_text: str, file_name: str) -> str:
    """Describe ``error``, with the last line of ``file_name`` in its traceback."""
    lines = [frame.line for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file_name]
    line = lines[-1] if lines and lines[-1] else ""
    hint = "\nIn Python a power is written **, not ^." if "^" in line else ""
    return f"Not quite. {call_text} stops with\n  {type(error).__name__}: {error}\n  {line}{hint}".rstrip()


def _format_value(value: object) -> str:
    """Format an argument or a result as a student would type it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else getattr(value, "__name__", repr(value))
