"""Errors and messages keep their fields, and format them for Python."""

import copy
import pickle

import numpy as np
import pytest

from perceptlib._validation import validate_choice, validate_float, validate_int, validate_positive
from perceptlib.errors import Hint, InputError, Message

HINTS = ("Check the file.", Hint("Convert them", "scale", 57.3), Hint("Or name the task", code="infer()"))
TEXT = "Wrong units. Check the file. Convert them: scale=57.3. Or name the task: infer()."


@pytest.mark.parametrize("copy_value", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_fields_survive_copying_and_transfer_between_processes(copy_value):
    error = copy_value(InputError("Wrong units.", *HINTS, parameter="r_v", value=0.1))
    assert isinstance(error, ValueError)
    assert (str(error), error.parameter, error.value, error.options) == (TEXT, "r_v", 0.1, {"scale": 57.3})
    message = copy_value(Message("Wrong units.", *HINTS))
    assert (message, message.problem, message.hints) == (TEXT, "Wrong units.", error.message.hints)


def test_unspecified_values_are_formatted_as_an_ellipsis():
    assert str(Hint("Name it", "columns", {"r_v": ...})) == "Name it: columns={'r_v': …}."


@pytest.mark.parametrize(
    ("validate", "limits", "valid", "invalid_values"),
    [
        (validate_float, (0, 1), np.float32(1), [1.5, np.nan, "1", True, None]),
        (validate_positive, (), 2, [0, -1, np.inf]),
        (validate_int, (1, 3), np.int64(3), [0, 4, 2.0, True]),
        (validate_choice, (["a", "b"],), "a", ["c", None]),
    ],
)
def test_validators_report_the_parameter_and_value(validate, limits, valid, invalid_values):
    assert validate("x", valid, *limits) == valid
    for value in invalid_values:
        with pytest.raises(InputError) as raised:
            validate("x", value, *limits)
        assert raised.value.parameter == "x"
        assert raised.value.value is value
        assert str(value) in raised.value.message.problem
