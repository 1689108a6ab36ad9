"""Errors and messages as data, so that Python and the pages can each word them.

A message states a problem, and its hints state remedies. The problem and the text of a hint contain
no Python syntax. Python appends a hint's keyword argument or code; a page names its own control.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Self


@dataclass(frozen=True)
class Hint:
    """One remedy for a problem.

    Parameters
    ----------
    text : str
        The advice. With ``option`` or ``code`` it has no final full stop.
    option : str, optional
        The keyword argument that applies the remedy.
    value : object, optional
        The suggested value of ``option``. The default, ``...``, leaves the value to the user.
    code : str, optional
        Python code that applies the remedy, shown in place of the keyword argument. A page omits a hint with
        code, unless it has a control for ``option``.

    Examples
    --------
    >>> print(Hint("If left and right are swapped, mirror the responses", "scale", -1))
    If left and right are swapped, mirror the responses: scale=-1.
    """

    text: str
    option: str | None = None
    value: object = ...
    code: str | None = None

    def __str__(self) -> str:
        keyword = self.option and f"{self.option}={self.value!r}".replace("Ellipsis", "…")
        code = self.code or keyword
        return f"{self.text}: {code}." if code else self.text


class Message(str):
    """A string that also holds the problem and the hints from which it was formatted.

    Parameters
    ----------
    problem : str
        What was found, in one or more full sentences.
    *hints : Hint or str
        The remedies. A string is a full sentence of advice that needs no option.

    Attributes
    ----------
    problem : str
        What was found.
    hints : tuple of Hint
        The remedies.
    """

    problem: str
    hints: tuple[Hint, ...]

    def __new__(cls, problem: str, *hints: Hint | str) -> Self:
        """Format the text, and attach the fields."""
        message = super().__new__(cls, " ".join([problem, *map(str, hints)]))
        message.problem = problem
        message.hints = tuple(Hint(hint) if isinstance(hint, str) else hint for hint in hints)
        return message

    @property
    def options(self) -> dict[str, object]:
        """The keyword arguments that the hints suggest, with their values."""
        return {hint.option: hint.value for hint in self.hints if hint.option}


class InputError(ValueError):
    """An argument, a table or a file is invalid or ambiguous.

    Parameters
    ----------
    problem : str
        What is wrong, in one or more full sentences that name the value.
    *hints : Hint or str
        The remedies. A string is a full sentence of advice that needs no option.
    parameter : str, optional
        The name of the argument, field or column that is invalid.
    value : object, optional
        The invalid value.

    Attributes
    ----------
    message : Message
        The text of the error, with its ``problem`` and ``hints``.
    """

    def __init__(
        self, problem: str, *hints: Hint | str, parameter: str | None = None, value: object = None
    ) -> None:
        self.message = Message(problem, *hints)
        self.parameter = parameter
        self.value = value
        super().__init__(str(self.message))

    @classmethod
    def from_value(cls, parameter: str, value: object, *hints: Hint | str) -> Self:
        """Create the error whose problem reads "``parameter`` is ``value``".

        Parameters
        ----------
        parameter : str
            The name of the invalid argument.
        value : object
            The invalid value.
        *hints : Hint or str
            The remedies.

        Returns
        -------
        InputError
            The error, for the caller to raise.
        """
        value_text = str(value) if isinstance(value, Real) else repr(value)
        return cls(f"{parameter} is {value_text}.", *hints, parameter=parameter, value=value)

    @property
    def options(self) -> dict[str, object]:
        """The keyword arguments that would resolve the error, with their suggested values."""
        return self.message.options
