"""A worker on the package in clients/python. Install that with `pip install ./clients/python`.

Settings: TURNWISE_URL, TURNWISE_WORKER_TOKEN, TURNWISE_QUEUE, LEASE_SECONDS.
"""

import os

from turnwise import RunningTask, Worker

QUEUE = os.environ.get("TURNWISE_QUEUE", "default")

worker = Worker(
    queue=QUEUE,
    concurrency=1,
    lease=int(os.environ.get("LEASE_SECONDS", "30")),
    on_outcome=lambda task, state: print(task.id, state, flush=True),
)


@worker.handler("sleep")
def sleep(task: RunningTask) -> None:
    """Stands for real work. Unlike `time.sleep`, this ends early if the lease is lost."""
    task.sleep(task.payload["ms"] / 1000)


if __name__ == "__main__":
    print(f"working on {QUEUE}", flush=True)
    worker.run()
