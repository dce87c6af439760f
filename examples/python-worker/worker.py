"""A Turnwise worker in the standard library alone. Put your own work in HANDLERS.

Settings: TURNWISE_URL, TURNWISE_WORKER_TOKEN, TURNWISE_QUEUE, LEASE_SECONDS.
"""

import http.client
import json
import os
import signal
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

URL = os.environ.get("TURNWISE_URL", "http://127.0.0.1:7420").rstrip("/")
TOKEN = os.environ.get("TURNWISE_WORKER_TOKEN", "").strip()
QUEUE = os.environ.get("TURNWISE_QUEUE", "default")
LEASE_SECONDS = int(os.environ.get("LEASE_SECONDS", "30"))
WAIT_SECONDS = 5


def sleep(payload: Any, lost: threading.Event) -> None:
    """Stands for real work. A long handler should stop once `lost` is set."""
    lost.wait(payload["ms"] / 1000)


HANDLERS: dict[str, Callable[[Any, threading.Event], None]] = {"sleep": sleep}


class LeaseLost(Exception):
    """The task was cancelled, or its lease ran out and another worker may have it."""


class Unavailable(Exception):
    """The server or its database is away, so the same request may succeed later."""


def post(path: str, body: Json) -> Any:
    headers = {"Content-Type": "application/json"}
    if TOKEN:
        headers["Authorization"] = f"Bearer {TOKEN}"
    request = urllib.request.Request(URL + path, json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request, timeout=WAIT_SECONDS + 35) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        problem = error.read().decode(errors="replace")
        if error.code == 409:
            raise LeaseLost(problem) from error
        if error.code >= 500:
            raise Unavailable(problem) from error
        raise SystemExit(f"{path} was refused: {problem}") from error
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(error) from error


def post_patiently(path: str, body: Json, stop: threading.Event) -> Any:
    """Safe to repeat: an outcome counts once, and so does a claim with a request id."""
    while True:
        try:
            return post(path, body)
        except Unavailable as error:
            print(f"{URL} is unavailable: {error}", file=sys.stderr)
            if stop.is_set():
                raise SystemExit("stopping without an answer") from error
            time.sleep(1)


def keep_alive(task: Json, finished: threading.Event, lost: threading.Event) -> None:
    lease = {"execution_id": task["execution_id"]}
    while not finished.wait(LEASE_SECONDS / 3):
        try:
            post(f"/v1/tasks/{task['id']}/heartbeat", lease)
        except Unavailable:
            continue
        except LeaseLost:
            lost.set()
            return


def run(task: Json, stop: threading.Event) -> str:
    """Runs one task, reports its outcome, and returns its new state."""
    finished, lost = threading.Event(), threading.Event()
    threading.Thread(
        target=keep_alive, args=(task, finished, lost), daemon=True
    ).start()
    outcome, report = "complete", {"execution_id": task["execution_id"]}
    try:
        HANDLERS[task["type"]](task["payload"], lost)
    except Exception as error:  # noqa: BLE001 - whatever a handler raises fails its task
        outcome = "fail"
        report |= {"error": str(error), "error_kind": type(error).__name__}
    finally:
        finished.set()
    if lost.is_set():
        return "lost"
    try:
        path = f"/v1/tasks/{task['id']}/{outcome}"
        return str(post_patiently(path, report, stop)["state"])
    except LeaseLost:
        return "lost"


def main() -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    claims = f"/v1/queues/{urllib.parse.quote(QUEUE, safe='')}/claims"
    print(f"working on {QUEUE}", flush=True)
    while not stop.is_set():
        claim = {
            "types": list(HANDLERS),
            "lease": f"{LEASE_SECONDS}s",
            "wait": f"{WAIT_SECONDS}s",
            "request_id": str(uuid.uuid4()),
        }
        for task in post_patiently(claims, claim, stop)["tasks"]:
            print(task["id"], run(task, stop), flush=True)


if __name__ == "__main__":
    main()
