"""Enqueue and run tasks on Turnwise, a fair multi-tenant task queue on Postgres."""

from ._client import AsyncClient, Client, Enqueued
from ._errors import Cancelled, Error, Failure, Refused, Snooze, Unavailable
from ._new_task import NewTask, TaskFields
from ._task import RunningTask, Task
from ._transaction import AsyncTransaction, Transaction
from ._worker import Worker

__all__ = [
    "AsyncClient",
    "AsyncTransaction",
    "Cancelled",
    "Client",
    "Enqueued",
    "Error",
    "Failure",
    "NewTask",
    "Refused",
    "RunningTask",
    "Snooze",
    "Task",
    "TaskFields",
    "Transaction",
    "Unavailable",
    "Worker",
]
