"""The core's asyncio tasks, called jobs here. An error in any starts an ordered shutdown."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Jobs:
    """Unlike a `TaskGroup`, it lets the others go on after an error: they hold leases."""

    def __init__(self) -> None:
        self.first_error: asyncio.Future[BaseException] = asyncio.Future()
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        job = asyncio.create_task(work)
        self._running.add(job)
        job.add_done_callback(self._forget)
        return job

    async def cancel(self) -> None:
        for job in self._running:
            job.cancel()
        await wait_for_all(self._running)

    def _forget(self, job: asyncio.Task[Any]) -> None:
        self._running.discard(job)
        error = None if job.cancelled() else job.exception()
        if error and not self.first_error.done():
            self.first_error.set_result(error)


async def wait_for_all(
    futures: Iterable[asyncio.Future[Any]], timeout: float | None = None
) -> None:
    """Cancels none, even at the timeout."""
    if pending := [future for future in futures if not future.done()]:
        await asyncio.wait(pending, timeout=timeout)
