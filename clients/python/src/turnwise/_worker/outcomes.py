"""How a handler's end becomes an outcome."""

import traceback
from collections.abc import Callable
from typing import NamedTuple

from .._errors import Failure, Snooze
from .._task import RunningTask
from .._wire import duration_text, encode
from .log import log, named

# The server keeps no more.
_LONGEST_ERROR = 8192


class Outcome(NamedTuple):
    task: RunningTask
    name: str
    json: str


def outcome_of(task: RunningTask, handle: Callable[[], object]) -> Outcome:
    """Never raises, since a task without an outcome would be held for ever."""
    try:
        return _chosen(task, handle)
    except BaseException as error:  # noqa: BLE001
        if task._cancelled.is_set():
            return released(task)
        log.exception("%s failed", named(task))
        message = "".join(traceback.format_exception_only(error)).strip()
        return failed(task, Failure(message, kind=type(error).__name__))


def _chosen(task: RunningTask, handle: Callable[[], object]) -> Outcome:
    try:
        result = handle()
    except Snooze as snooze:
        return released(task, snooze.delay)
    except Failure as failure:
        log.warning("%s failed: %r", named(task), failure)
        return failed(task, failure)
    try:
        return _outcome(task, "complete", result=result, cost=task._cost)
    except (TypeError, ValueError) as error:
        return unstorable(task, error)


def released(task: RunningTask, delay: float | None = None) -> Outcome:
    return _outcome(task, "release", delay=duration_text(delay) if delay else None)


def failed(task: RunningTask, failure: Failure) -> Outcome:
    delay = failure.retry_after
    return _outcome(
        task,
        "fail",
        error=str(failure)[:_LONGEST_ERROR],
        error_kind=failure.kind,
        retry_after=None if delay is None else duration_text(delay),
        permanent=failure.permanent,
        cost=task._cost,
    )


def unstorable(task: RunningTask, cause: Exception) -> Outcome:
    """Parks the task: a retry would do the work again, only to end in the same way."""
    message = f"its outcome cannot be stored: {cause}"
    log.error("%s is parked, since %s", named(task), message)
    return failed(task, Failure(message, kind="outcome-refused", permanent=True))


def _outcome(task: RunningTask, name: str, **fields: object) -> Outcome:
    lease = {"id": task.id, "execution_id": task.execution_id, "outcome": name}
    given = {field: value for field, value in fields.items() if value is not None}
    return Outcome(task, name, encode(lease | given))
