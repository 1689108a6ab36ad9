"""Tasks: the stimuli that an experiment presents, and the responses that it records."""

from typing import Any

from perceptlib.cues.tasks.buttons import Buttons, LeftRight
from perceptlib.cues.tasks.judgement import Unity
from perceptlib.cues.tasks.pointer import Pointer
from perceptlib.cues.tasks.several import Several, validate_task
from perceptlib.cues.tasks.task import Task
from perceptlib.cues.tasks.two_interval import TwoInterval

__all__ = ["Buttons", "LeftRight", "Pointer", "Several", "Task", "TwoInterval", "Unity", "validate_task"]

#: The task types that ``infer_task`` tries, and that a saved fit can name. The first type to match a
#: column claims it, so a more specific type precedes a more general one.
TASKS: list[type[Task]] = [LeftRight, Buttons, Pointer, Unity, TwoInterval]


def from_record(record: dict[str, Any]) -> Task | Several:
    """Rebuild the task whose ``to_record`` returned ``record``."""
    arguments = dict(record)
    type_name = arguments.pop("kind")
    if type_name == "Several":
        return Several(*map(from_record, arguments["parts"]))
    return {task_type.__name__: task_type for task_type in TASKS}[type_name](**arguments)
