"""Enqueueing and following tasks over HTTP."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, Unpack

import httpx

from ._http import Request, Server, default_url, queue_path
from ._new_task import NewTask, TaskFields
from ._task import Task
from ._wire import Duration, duration_text, encode, seconds

# Longer than the server's own limit, so that its explanation arrives.
_TIMEOUT = 35.0


@dataclass(frozen=True, kw_only=True)
class Enqueued:
    ids: list[int]
    """In the order of the tasks."""
    duplicates: list[int]
    """The places of those that were not added, since that id holds their unique key."""


class Client:
    """A server, by default the one in `TURNWISE_URL` with `TURNWISE_WORKER_TOKEN`.

    Threads may share one. Its methods raise `Refused` or `Unavailable`, and repeat nothing.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self._server = Server(url or default_url(), token)
        self._http = httpx.Client()

    def enqueue(
        self, type: str, payload: object = None, **fields: Unpack[TaskFields]
    ) -> int:
        """Returns the task's id, or that of the task which holds its unique key."""
        return self.enqueue_all([NewTask(type, payload, **fields)]).ids[0]

    def enqueue_all(self, tasks: Iterable[NewTask]) -> Enqueued:
        """Enqueues tasks of one queue, all or none."""
        if not (tasks := list(tasks)):
            return Enqueued(ids=[], duplicates=[])
        reply = self._server.send(self._http, _enqueue(tasks))
        return Enqueued(ids=reply["ids"], duplicates=reply["duplicates"])

    def task(self, id: int, *, wait: Duration = 0) -> Task:
        """The task once it has ended, or as it stands after `wait`: check its `state`."""
        shown = self._server.send(self._http, _show(id, wait))
        return Task._read(shown, self._server.url)

    def open_batch(self, then: NewTask | None = None) -> int:
        """Returns the id for its members' `batch`. `then` follows when they have all ended."""
        return int(self._server.send(self._http, _open_batch(then))["id"])

    def close_batch(self, id: int) -> None:
        """Lets the batch end once its members have."""
        self._server.send(self._http, _close_batch(id))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self._server = Server(url or default_url(), token)
        self._http = httpx.AsyncClient()

    async def enqueue(
        self, type: str, payload: object = None, **fields: Unpack[TaskFields]
    ) -> int:
        return (await self.enqueue_all([NewTask(type, payload, **fields)])).ids[0]

    async def enqueue_all(self, tasks: Iterable[NewTask]) -> Enqueued:
        if not (tasks := list(tasks)):
            return Enqueued(ids=[], duplicates=[])
        reply = await self._server.send_async(self._http, _enqueue(tasks))
        return Enqueued(ids=reply["ids"], duplicates=reply["duplicates"])

    async def task(self, id: int, *, wait: Duration = 0) -> Task:
        shown = await self._server.send_async(self._http, _show(id, wait))
        return Task._read(shown, self._server.url)

    async def open_batch(self, then: NewTask | None = None) -> int:
        return int((await self._server.send_async(self._http, _open_batch(then)))["id"])

    async def close_batch(self, id: int) -> None:
        await self._server.send_async(self._http, _close_batch(id))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _enqueue(tasks: list[NewTask]) -> Request:
    queues = sorted({task._queue for task in tasks})
    if len(queues) > 1:
        raise ValueError(f"the tasks of one request must share a queue, got {queues}")
    body = encode({"tasks": [task._json for task in tasks]})
    return Request("POST", f"{queue_path(queues[0])}/tasks", body, _TIMEOUT)


def _show(id: int, wait: Duration) -> Request:
    query = f"?wait={duration_text(wait)}" if wait else ""
    return Request("GET", f"/v1/tasks/{id:d}{query}", None, seconds(wait) + _TIMEOUT)


def _open_batch(then: NewTask | None) -> Request:
    body = encode({"then": then._json} if then else {})
    return Request("POST", "/v1/batches", body, _TIMEOUT)


def _close_batch(id: int) -> Request:
    return Request("POST", f"/v1/batches/{id:d}/close", "{}", _TIMEOUT)
