"""The rate of the Python worker on empty tasks, beside that of raw HTTP calls from Python.

    cargo build --release
    pip install ./clients/python
    python3 benches/clients/python/main.py target/release/turnwise

Each contender drains the same backlog from a private server on loopback, and holds at most
`--concurrency` unstarted or running tasks. Rounds alternate, so that all meet the same load.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from turnwise import Client, NewTask, RunningTask, Worker


def post(connection: HTTPConnection, path: str, body: object) -> Any:
    headers = {"Content-Type": "application/json"}
    connection.request("POST", path, json.dumps(body).encode(), headers)
    response = connection.getresponse()
    reply = json.load(response)
    if response.status != 200:
        raise RuntimeError(reply)
    return reply


def raw_loop(url: str, batch: int) -> int:
    """Claims and completes through http.client, with no heartbeats, retries or handlers."""
    done = 0
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        while True:
            claim = {"max": batch, "types": ["noop"], "request_id": str(uuid.uuid4())}
            tasks = post(connection, "/v1/queues/default/claims", claim)["tasks"]
            if not tasks:
                return done
            outcomes = [
                {
                    "id": t["id"],
                    "execution_id": t["execution_id"],
                    "outcome": "complete",
                }
                for t in tasks
            ]
            reply = post(connection, "/v1/outcomes", {"outcomes": outcomes})
            done += sum(result["state"] == "done" for result in reply["results"])


def raw(url: str, count: int, threads: int, batch: int) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        done = sum(pool.map(raw_loop, [url] * threads, [batch] * threads))
    if done != count:
        raise RuntimeError(f"{done} of {count} tasks are done")
    return time.perf_counter() - began


def package(
    url: str, count: int, concurrency: int, handler: Callable[[RunningTask], object]
) -> float:
    """The time includes the worker's start, and ends when the last outcome is recorded."""
    ends: list[float] = []

    def note(task: RunningTask, state: str) -> None:
        if state == "done":
            ends.append(time.perf_counter())
        if state != "done" or len(ends) == count:
            worker.stop()

    began = time.perf_counter()
    worker = Worker(url, concurrency=concurrency, on_outcome=note)
    worker.handler("noop")(handler)
    worker.run()
    if len(ends) != count:
        raise RuntimeError(f"{len(ends)} of {count} tasks are done")
    return ends[-1] - began


def plain(task: RunningTask) -> None:
    pass


async def coroutine(task: RunningTask) -> None:
    pass


@contextmanager
def private_server(binary: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        # As root, the cluster runs as another account, which must be able to pass through.
        os.chmod(folder, 0o711)
        flags = ["--dev", "--data-dir", f"{folder}/data", "--listen", "127.0.0.1:0"]
        command = [binary, "serve", "--json", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                yield json.loads(server.stdout.readline())["url"]
            finally:
                server.terminate()


def measure(url: str, count: int, slots: int, rounds: int) -> dict[str, list[float]]:
    contenders: dict[str, Callable[[], float]] = {
        f"raw, {slots} threads of 1 task": lambda: raw(url, count, slots, 1),
        f"raw, 1 thread of {slots} tasks": lambda: raw(url, count, 1, slots),
        "worker, plain": lambda: package(url, count, slots, plain),
        "worker, asyncio": lambda: package(url, count, slots, coroutine),
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    with Client(url) as client:
        for _ in range(rounds):
            for name, drain in contenders.items():
                backlog = (
                    NewTask("noop", n, fairness_key=n % 20) for n in range(count)
                )
                client.enqueue_all(backlog)
                rates[name].append(count / drain())
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", help="a release build of turnwise")
    parser.add_argument("--tasks", type=int, default=4000, help="at most 10,000")
    parser.add_argument("--concurrency", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with private_server(given.binary) as url:
        rates = measure(url, given.tasks, given.concurrency, given.rounds)

    medians = {name: statistics.median(each) for name, each in rates.items()}
    best_raw = max(rate for name, rate in medians.items() if name.startswith("raw"))
    print(
        f"{'tasks a second':<28}{'median':>8}{'least':>8}{'most':>8}  of the best raw"
    )
    for name, each in rates.items():
        figures = "".join(
            f"{rate:8.0f}" for rate in (medians[name], min(each), max(each))
        )
        print(f"{name:<28}{figures}  {medians[name] / best_raw:.2f}")


if __name__ == "__main__":
    main()
