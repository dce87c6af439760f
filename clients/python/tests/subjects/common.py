"""What the two subjects of clients/scenarios share."""

import contextlib
import json
import os
import sys
import time

from turnwise import Failure, Snooze, Worker

SCHEMA = os.environ["TURNWISE_SCHEMA"]
DATABASE_URL = os.environ["DATABASE_URL"]


def new_worker():
    return Worker(
        concurrency=int(os.environ["SLOTS"]),
        lease=int(os.environ["LEASE_SECONDS"]),
        shutdown_grace=int(os.environ["GRACE_SECONDS"]),
    )


def read_task():
    return json.load(sys.stdin)


@contextlib.contextmanager
def announced(task):
    os.write(1, f"start {task.id}\n".encode())
    try:
        yield
    finally:
        os.write(1, f"end {task.id}\n".encode())


def raise_error(task):
    raise ValueError(task.payload["message"])


def fail(task):
    raise Failure(**task.payload)


def resume(task):
    if task.progress is None:
        task.set_progress({"step": 1})
        raise Snooze(1)
    task.set_cost(7)
    return {"progress": task.progress, "traceparent": task.traceparent}


HANDLERS = {
    "echo": lambda task: task.payload,
    # As a coroutine, this blocks the event loop.
    "block": lambda task: time.sleep(task.payload["seconds"]),
    "raise": raise_error,
    "fail": fail,
    "resume": resume,
    "large": lambda task: "x" * task.payload["bytes"],
}
