"""The worker's log."""

import logging

from .._task import Task

log = logging.getLogger("turnwise")


def named(task: Task) -> str:
    return f"task {task.id} ({task.type!r} on {task.node})"
