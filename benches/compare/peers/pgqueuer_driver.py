"""The two measures for pgqueuer. The only argument is the run's settings, as JSON."""
# The linter runs without the peers installed.
# mypy: disable-error-code="import-not-found, import-untyped"

import asyncio
import json
import math
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import count
from time import perf_counter

import asyncpg
import uvloop
from pgqueuer import AsyncpgPoolDriver, Job, Queries, QueueManager

URL = os.environ["DATABASE_URL"]
SETTINGS = json.loads(sys.argv[1])


@asynccontextmanager
async def working(on_start: Callable[[int], None]) -> AsyncIterator[None]:
    """Runs a worker on connections of its own."""

    async def handle(job: Job) -> None:
        on_start(json.loads(job.payload or b"")["n"])

    # With a pool, completions are written while the next batch is fetched.
    size = SETTINGS["pool"]
    async with asyncpg.create_pool(URL, min_size=size, max_size=size) as pool:
        manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
        manager.entrypoint("noop")(handle)
        worker = asyncio.create_task(
            manager.run(
                batch_size=SETTINGS["batch"],
                max_concurrent_tasks=SETTINGS["concurrency"],
                log_aggregation_interval=timedelta(0),
            )
        )
        yield
        manager.shutdown.set()
        await worker


async def unfinished(observer: asyncpg.Pool) -> int:
    return int(await observer.fetchval("SELECT count(*) FROM pgqueuer"))


def check_each_ran_once(starts: list[int], finished: int) -> None:
    for n, runs in Counter(starts).most_common(1):
        if runs > 1:
            sys.exit(f"task {n} ran {runs} times")
    if len(starts) != finished:
        sys.exit(f"{len(starts)} tasks ran, but {finished} finished")


def payload(n: int) -> bytes:
    return b'{"n":%d}' % n


async def drain(producer: Queries, observer: asyncpg.Pool) -> dict[str, float]:
    size, tasks, began = SETTINGS["enqueue_batch"], 0, perf_counter()

    async def produce() -> None:
        nonlocal tasks
        until = began + SETTINGS["enqueue_seconds"]
        while tasks < SETTINGS["tasks"] or perf_counter() < until:
            batch: list[bytes | None] = [payload(tasks + n) for n in range(size)]
            tasks += size
            await producer.enqueue(["noop"] * size, batch, [0] * size)

    await asyncio.gather(*(produce() for _ in range(SETTINGS["producers"])))
    enqueue_per_s = tasks / (perf_counter() - began)
    await observer.execute("VACUUM ANALYZE")

    starts: list[int] = []
    first_start: asyncio.Future[float] = asyncio.Future()

    def on_start(n: int) -> None:
        if not starts:
            first_start.set_result(perf_counter())
        starts.append(n)

    async with working(on_start):
        began = await first_start
        while perf_counter() - began < SETTINGS["seconds"] and len(starts) < tasks:
            await asyncio.sleep(0.01)
        timed_s = perf_counter() - began
        finished = tasks - await unfinished(observer)
    check_each_ran_once(starts, tasks - await unfinished(observer))
    return {
        "tasks": tasks,
        "enqueue_per_s": enqueue_per_s,
        "drain_per_s": finished / timed_s,
        "timed_s": timed_s,
    }


async def latency(producer: Queries, observer: asyncpg.Pool) -> dict[str, float]:
    numbers = count()
    starts: list[int] = []
    start_times: asyncio.Queue[float] = asyncio.Queue()

    def on_start(n: int) -> None:
        start_times.put_nowait(perf_counter())
        starts.append(n)

    async def sample_ms() -> float:
        began = perf_counter()
        await producer.enqueue("noop", payload(next(numbers)))
        wait = await start_times.get() - began
        await asyncio.sleep(SETTINGS["pause_ms"] / 1000)
        return wait * 1000

    async with working(on_start):
        await asyncio.sleep(0.2)  # Until the worker listens.
        for _ in range(SETTINGS["warm_up"]):
            await sample_ms()
        began = perf_counter()
        waits = [await sample_ms()]
        while (timed_s := perf_counter() - began) < SETTINGS["seconds"]:
            waits.append(await sample_ms())
    check_each_ran_once(starts, next(numbers) - await unfinished(observer))
    waits.sort()
    return {"samples": len(waits), "timed_s": timed_s} | {
        f"p{rank}_ms": waits[math.ceil(len(waits) * rank / 100) - 1]
        for rank in (50, 99)
    }


async def main() -> None:
    size = SETTINGS.get("producers", 1)
    async with asyncpg.create_pool(URL, min_size=size, max_size=size) as pool:
        producer = Queries(AsyncpgPoolDriver(pool))
        await producer.install()
        measure = {"drain": drain, "latency": latency}[SETTINGS["measure"]]
        print(json.dumps(await measure(producer, pool)))


if __name__ == "__main__":
    uvloop.run(main())
