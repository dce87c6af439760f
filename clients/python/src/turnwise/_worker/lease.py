"""Keeps one task's lease alive, and sends its progress."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from .._errors import Refused, Unavailable
from .._task import RunningTask
from .._wire import encode
from .jobs import Jobs
from .log import log, named
from .node import FAULTS_OF_CONTENT, Node

_PROGRESS_INTERVAL = 1.0
_SHORTEST_TIMEOUT = 1.0


class Lease:
    def __init__(
        self, node: Node, task: RunningTask, length: float, asked_at: float
    ) -> None:
        self.node, self.task = node, task
        self.is_lost = False
        """The server has said so."""
        self.on_danger: Callable[[str], None] = lambda why: None
        """Is called when another worker may have the task."""
        self.length, self._renewed_at = length, asked_at
        self._tick = min(length / 4, _PROGRESS_INTERVAL)
        self._sent_progress: str | None = None
        self._has_lapsed = False
        # One heartbeat at a time, or older progress could overwrite newer.
        self._sending = asyncio.Lock()

    @contextmanager
    def kept(self, jobs: Jobs) -> Iterator[None]:
        """Sends heartbeats meanwhile. A short task needs none, and pays only for a timer."""
        renewing: asyncio.Task[None] | None = None

        def start() -> None:
            nonlocal renewing
            renewing = jobs.spawn(self._keep_renewing())

        timer = asyncio.get_running_loop().call_later(self._tick, start)
        try:
            yield
        finally:
            timer.cancel()
            if renewing:
                renewing.cancel()

    async def send_last_progress(self) -> None:
        """The next execution may resume from it, so it goes before the outcome."""
        while self._has_new_progress() and not self.is_lost:
            async with self._sending:
                is_answered = await self._heartbeat()
            if not is_answered:
                await asyncio.sleep(self._tick)

    async def _keep_renewing(self) -> None:
        while not self.is_lost:
            async with self._sending:
                if self._is_due():
                    await self._heartbeat()
            await asyncio.sleep(self._tick)

    def _has_new_progress(self) -> bool:
        return self.task._progress_json != self._sent_progress

    def _is_due(self) -> bool:
        return self._age() >= self.length / 4 or self._has_new_progress()

    def _age(self) -> float:
        return time.monotonic() - self._renewed_at

    async def _heartbeat(self) -> bool:
        """Says whether the server answered."""
        progress = self.task._progress_json
        try:
            await self._renew(progress if self._has_new_progress() else None)
        except Unavailable as error:
            self._missed(error)
            return False
        except Refused as refusal:
            if refusal.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                self.is_lost = True
                self.on_danger(f"its lease is lost: {refusal}")
            else:
                log.error("%s cannot send a heartbeat: %s", named(self.task), refusal)
                self._missed(refusal)
        self._sent_progress = progress
        return True

    async def _renew(self, progress: str | None) -> None:
        asked_at, path = time.monotonic(), f"/v1/tasks/{self.task.id}/heartbeat"
        fields = f'"execution_id":{encode(self.task.execution_id)}'
        if progress:
            fields += f',"progress":{progress}'
        try:
            await self.node.post(path, f"{{{fields}}}", self._timeout())
        except Refused as refusal:
            if not progress or refusal.status not in FAULTS_OF_CONTENT:
                raise
            # Progress that is too large must not cost the lease.
            log.error("%s cannot store its progress: %s", named(self.task), refusal)
            await self._renew(None)
        self._renewed_at, self._has_lapsed = asked_at, False

    def _timeout(self) -> float:
        # A silent connection is given up while there is time to try another.
        longest = self.length / 2
        if self._has_lapsed:
            return longest
        # Only a failed heartbeat stops the handler, so it must fail when the lease ends.
        return min(longest, max(self.length - self._age(), _SHORTEST_TIMEOUT))

    def _missed(self, cause: Exception) -> None:
        if self._age() >= self.length:
            self._has_lapsed = True
            self.on_danger(f"its lease could not be renewed in time: {cause}")
