"""Runs the user's code away from the core: in a pool of threads, or on the caller's loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from queue import SimpleQueue
from typing import Any, Self, TypeAlias

from .._task import RunningTask
from .log import log, named
from .mailbox import Mailbox
from .outcomes import Outcome, outcome_of, released

Handler: TypeAlias = Callable[[RunningTask], Any]


class Call:
    """One call of a handler. Its `outcome` belongs to the core's loop."""

    def __init__(self, handler: Handler, task: RunningTask, core: Mailbox) -> None:
        self._handler, self._task, self._core = handler, task, core
        self.outcome: asyncio.Future[Outcome] = asyncio.Future()

    def cancel(self, why: str) -> None:
        """Only the first counts, so that a handler's clean-up is not cut short."""
        if not self.outcome.done() and not self._task._cancelled.is_set():
            log.warning("stopping %s, since %s", named(self._task), why)
            self._task._cancelled.set()
            self._interrupt()

    def _interrupt(self) -> None:
        """A thread cannot be interrupted. Its handler has to check."""

    def _end(self, handle: Callable[[], object]) -> None:
        outcome = outcome_of(self._task, handle)
        self._core.post(self._settle, outcome)

    def _settle(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class ThreadCall(Call):
    def run(self) -> None:
        self._end(lambda: contextvars.Context().run(self._handler, self._task))

    def abandon(self) -> None:
        """Gives the task back although the handler has not ended."""
        log.warning("releasing %s, whose handler has not stopped", named(self._task))
        self._settle(released(self._task))


class CoroutineCall(Call):
    def start(self, caller: Mailbox) -> None:
        self._caller = caller
        caller.post(self._begin)

    def _interrupt(self) -> None:
        self._caller.post(lambda: self._running.cancel())

    def _begin(self) -> None:
        self._running = asyncio.create_task(self._handle())
        self._running.add_done_callback(self._finish)

    async def _handle(self) -> object:
        return await self._handler(self._task)

    def _finish(self, running: asyncio.Task[object]) -> None:
        # A loop that is closing cancels its tasks, which is no fault of this one.
        if running.cancelled() and running.cancelling():
            self._task._cancelled.set()
        self._end(running.result)


class Handlers:
    """Made on the caller's loop, and used from the core's."""

    def __init__(
        self,
        by_type: Mapping[str, Handler],
        on_outcome: Callable[[RunningTask, str], object] | None,
    ) -> None:
        self.types = list(by_type)
        self._by_type, self._on_outcome = by_type, on_outcome
        self._caller = Mailbox()
        self._calls: SimpleQueue[ThreadCall | None] = SimpleQueue()
        self._threads = self._busy_threads = 0

    def call(self, task: RunningTask) -> Call:
        handler = self._by_type[task.type]
        if inspect.iscoroutinefunction(handler):
            on_loop = CoroutineCall(handler, task, self._core)
            on_loop.start(self._caller)
            return on_loop
        in_thread = ThreadCall(handler, task, self._core)
        self._take_thread()
        in_thread.outcome.add_done_callback(self._free_thread)
        self._calls.put(in_thread)
        return in_thread

    def announce(self, task: RunningTask, state: str) -> None:
        if self._on_outcome:
            self._caller.post(self._on_outcome, task, state)

    @cached_property
    def _core(self) -> Mailbox:
        """Made at the first call, since the core's loop starts after this object is made."""
        return Mailbox()

    def _take_thread(self) -> None:
        self._busy_threads += 1
        if self._busy_threads > self._threads:
            self._threads += 1
            # A daemon, unlike an executor's thread, lets the process exit under a stuck handler.
            name = f"turnwise-{self._threads}"
            threading.Thread(target=self._serve, name=name, daemon=True).start()

    def _free_thread(self, _: object) -> None:
        self._busy_threads -= 1

    def _serve(self) -> None:
        while call := self._calls.get():
            call.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _thread in range(self._threads):
            self._calls.put(None)
