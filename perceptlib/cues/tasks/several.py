"""Several tasks in one experiment, whose log-likelihoods add."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from perceptlib.cues.tasks.task import Task
from perceptlib.errors import InputError


@dataclass(frozen=True, init=False, repr=False)
class Several:
    """Several tasks in one experiment. Each trial holds whichever responses were asked for.

    Parameters
    ----------
    *tasks : Task or Several
        The tasks. Two may share a response column if they have the same responses; the first scores it.

    Attributes
    ----------
    parts : tuple of Task
        The tasks, with any nested ``Several`` flattened.
    """

    parts: tuple[Task, ...]

    def __init__(self, *tasks: "Task | Several") -> None:
        for task in tasks or [None]:
            validate_task(task)
        object.__setattr__(self, "parts", tuple(subtask for task in tasks for subtask in task.parts))
        for first_task, second_task in combinations(self.parts, 2):
            _validate_compatible(first_task, second_task)

    @property
    def response_columns(self) -> tuple[str, ...]:
        """The response columns of all the tasks."""
        return tuple(dict.fromkeys(name for subtask in self.parts for name in subtask.response_columns))

    @property
    def description(self) -> str:
        """The human-readable names of the task types."""
        return ", and ".join(dict.fromkeys(subtask.description for subtask in self.parts))

    @property
    def names(self) -> tuple[str, str]:
        """The names of the cues in the first task."""
        return self.parts[0].names

    @property
    def unit(self) -> str:
        """The unit of the first task."""
        return self.parts[0].unit

    @property
    def levels_v(self) -> Sequence[Hashable]:
        """The visual reliability levels of the tasks that have any."""
        return max((subtask.levels_v for subtask in self.parts), key=len)

    @property
    def levels_a(self) -> Sequence[Hashable]:
        """The auditory reliability levels of the tasks that have any."""
        return max((subtask.levels_a for subtask in self.parts), key=len)

    def to_record(self) -> dict[str, Any]:
        """Return the JSON-compatible values from which ``from_record`` rebuilds the task."""
        return {"kind": "Several", "parts": [subtask.to_record() for subtask in self.parts]}

    def __repr__(self) -> str:
        return f"Several({', '.join(map(repr, self.parts))})"


def _validate_compatible(task_1: Task, task_2: Task) -> None:
    """Raise if two tasks have different levels, or different responses in one column."""
    for name in ("levels_v", "levels_a"):
        levels_1, levels_2 = getattr(task_1, name), getattr(task_2, name)
        if levels_1 and levels_2 and levels_1 != levels_2:
            problem = f"One task's {name} is {levels_1} and another's {levels_2}."
            raise InputError(problem, f"Give both tasks the same {name}.", parameter=name, value=levels_2)
    shared_columns = set(task_1.response_columns) & set(task_2.response_columns)
    has_same_responses = type(task_1) is type(task_2) and np.array_equal(task_1.responses, task_2.responses)
    if shared_columns and not (has_same_responses and np.array_equal(task_1.edges, task_2.edges)):
        name, types_text = min(shared_columns), f"{task_1.description} and {task_2.description}"
        problem = f"Two tasks, of {types_text}, have different responses in {name}."
        raise InputError(problem, "Give them the same buttons or limits, or a report each.", parameter=name)


def validate_task(task: object) -> None:
    """Raise a ``TypeError`` unless ``task`` is a ``Task`` or a ``Several``."""
    if not isinstance(task, (Task, Several)):
        hint = "Give one such as cues.Buttons(…), cues.Pointer(…) or cues.Unity(…)."
        raise TypeError(f"task is {task!r}. {hint}")
