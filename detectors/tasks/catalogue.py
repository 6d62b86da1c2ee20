"""The tasks that an experiment can name."""

from ...core import InputError, unknown_name
from .classify import Classify
from .detect import Detect
from .locate import Locate
from .problem import Task
from .self_report import SelfReport

TASKS: dict[str, Task] = {task.name: task() for task in (Detect, Classify, SelfReport, Locate)}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise InputError(unknown_name("task", name, TASKS))
    return TASKS[name]
