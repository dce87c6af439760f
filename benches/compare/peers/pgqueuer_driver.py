"""The two measures for pgqueuer. The only argument is the run's settings, as JSON."""
# The linter runs without the peers installed.
# mypy: disable-error-code="import-not-found, import-untyped"

import asyncio
import json
import math
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from time import perf_counter

import asyncpg
import uvloop
from pgqueuer import AsyncpgPoolDriver, Job, Queries, QueueManager

URL = os.environ["DATABASE_URL"]
SETTINGS = json.loads(sys.argv[1])


@asynccontextmanager
async def working(tasks: int, on_start: Callable[[], None]) -> AsyncIterator[None]:
    """Runs a worker on connections of its own, then checks that each task ran once."""
    runs = [0] * tasks

    async def handle(job: Job) -> None:
        on_start()
        runs[json.loads(job.payload or b"")["n"]] += 1

    # With a pool, completions are written while the next batch is fetched.
    async with asyncpg.create_pool(URL, min_size=4, max_size=4) as pool:
        manager = QueueManager(Queries(AsyncpgPoolDriver(pool)))
        manager.entrypoint("noop")(handle)
        worker = asyncio.create_task(
            manager.run(
                batch_size=SETTINGS["batch"], log_aggregation_interval=timedelta(0)
            )
        )
        yield
        manager.shutdown.set()
        await worker
    for n, count in enumerate(runs):
        if count != 1:
            sys.exit(f"task {n} ran {count} times")


async def committed(observer: asyncpg.Pool) -> None:
    while await observer.fetchval("SELECT EXISTS (SELECT FROM pgqueuer)"):
        await asyncio.sleep(0.002)


def payload(n: int) -> bytes:
    return b'{"n":%d}' % n


async def drain(producer: Queries, observer: asyncpg.Pool) -> dict[str, float]:
    tasks, size = SETTINGS["tasks"], SETTINGS["enqueue_batch"]
    firsts = iter(range(0, tasks, size))

    async def produce() -> None:
        for first in firsts:
            batch: list[bytes | None] = [
                payload(n) for n in range(first, min(first + size, tasks))
            ]
            await producer.enqueue(["noop"] * len(batch), batch, [0] * len(batch))

    began = perf_counter()
    await asyncio.gather(*(produce() for _ in range(SETTINGS["producers"])))
    enqueue_per_s = tasks / (perf_counter() - began)
    await observer.execute("VACUUM ANALYZE")

    all_started = asyncio.Event()
    started = 0

    def on_start() -> None:
        nonlocal began, started
        started += 1
        if started == 1:
            began = perf_counter()
        if started == tasks:
            all_started.set()

    async with working(tasks, on_start):
        await all_started.wait()
        await committed(observer)
        drain_per_s = tasks / (perf_counter() - began)
    return {"enqueue_per_s": enqueue_per_s, "drain_per_s": drain_per_s}


async def latency(producer: Queries, observer: asyncpg.Pool) -> dict[str, float]:
    samples, warm_up = SETTINGS["samples"], SETTINGS["warm_up"]
    starts: asyncio.Queue[float] = asyncio.Queue()
    waits = []
    async with working(warm_up + samples, lambda: starts.put_nowait(perf_counter())):
        await asyncio.sleep(0.5)  # Until the worker listens.
        for n in range(warm_up + samples):
            began = perf_counter()
            await producer.enqueue("noop", payload(n))
            waits.append((await starts.get() - began) * 1000)
            await asyncio.sleep(SETTINGS["pause_ms"] / 1000)
        await committed(observer)
    waits = sorted(waits[warm_up:])
    return {
        f"p{rank}_ms": waits[math.ceil(samples * rank / 100) - 1] for rank in (50, 99)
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
