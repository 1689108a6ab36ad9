"""Argument validation. Each function returns the value, or raises an ``InputError`` for ``name``."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeGuard, TypeVar

from perceptlib.errors import InputError

T = TypeVar("T")


def validate_float(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return ``value`` as a finite float from ``low`` to ``high`` inclusive."""
    if not (_is_finite(value) and low <= value <= high):
        raise InputError.from_value(name, value, f"Give a finite number{_format_range(low, high)}.")
    return float(value)


def validate_positive(name: str, value: object) -> float:
    """Return ``value`` as a finite float above 0."""
    if not (_is_finite(value) and value > 0):
        raise InputError.from_value(name, value, "Give a finite number above 0.")
    return float(value)


def validate_int(name: str, value: object, low: float = 0, high: float = math.inf) -> int:
    """Return ``value`` as an int from ``low`` to ``high`` inclusive."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError.from_value(name, value, f"Give a whole number{_format_range(low, high)}.")
    return int(value)


def validate_choice(name: str, value: T, choices: Collection[object]) -> T:
    """Return ``value`` if it is one of ``choices``."""
    if value not in list(choices):
        raise InputError.from_value(name, value, f"Choose one of {', '.join(map(repr, choices))}.")
    return value


def _is_finite(value: object) -> TypeGuard[float]:
    """Return whether ``value`` is a finite real number other than a bool."""
    return isinstance(value, (float, Real)) and not isinstance(value, bool) and math.isfinite(value)


def _format_range(low: float, high: float) -> str:
    """Describe the finite ends of a range, as a phrase with a leading space."""
    if high == math.inf:
        return "" if low == -math.inf else f" of at least {low:,.10g}"
    return f" of at most {high:,.10g}" if low == -math.inf else f" from {low:,.10g} to {high:,.10g}"
