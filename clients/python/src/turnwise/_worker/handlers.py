"""Runs the user's code away from the core: in a pool of threads, or on the caller's loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, NoReturn, Self, TypeAlias

from .._task import RunningTask
from .log import log, named
from .mailbox import Mailbox
from .outcomes import Outcome, outcome_of, released

Handler: TypeAlias = Callable[[RunningTask], Any]


class Call:
    """One call of a handler. Its `outcome` belongs to the core's loop.

    An `async def` runs on the caller's loop. Anything else begins in a thread, and moves to that
    loop if it returns an awaitable, as an `async def` behind a plain decorator does.
    """

    def __init__(
        self, handler: Handler, task: RunningTask, core: Mailbox, caller: Mailbox
    ) -> None:
        self.outcome: asyncio.Future[Outcome] = asyncio.Future()
        self.is_on_loop = False
        self._handler, self._task = handler, task
        self._core, self._caller = core, caller
        self._context = contextvars.Context()
        self._running: asyncio.Task[object] | None = None

    def start_on_loop(self) -> None:
        self._move_to_loop(lambda: self._handler(self._task))

    def run_in_thread(self) -> None:
        try:
            result = self._context.run(self._handler, self._task)
        except BaseException as error:  # noqa: BLE001
            self._end(partial(_raise, error))
            return
        if inspect.isawaitable(result):
            self._move_to_loop(lambda: result)
        else:
            self._end(lambda: result)

    def cancel(self, why: str) -> None:
        """Only the first counts, so that a handler's clean-up is not cut short."""
        if not self.outcome.done() and not self._task._cancelled.is_set():
            log.warning("stopping %s, since %s", named(self._task), why)
            self._task._cancelled.set()
            self._caller.post(self._interrupt)

    def abandon(self) -> None:
        """Gives the task back although the handler has not ended."""
        log.warning("releasing %s, whose handler has not stopped", named(self._task))
        self._settle(released(self._task))

    def _move_to_loop(self, work: Callable[[], Awaitable[object]]) -> None:
        self.is_on_loop = True
        self._caller.post(self._begin, work)

    def _begin(self, work: Callable[[], Awaitable[object]]) -> None:
        async def handle() -> object:
            return await work()

        self._running = asyncio.create_task(handle(), context=self._context)
        self._running.add_done_callback(self._finish)
        # It may have been cancelled while it was still in its thread.
        if self._task._cancelled.is_set():
            self._interrupt()

    def _interrupt(self) -> None:
        """A thread cannot be interrupted. Its handler has to check."""
        if self._running:
            self._running.cancel()

    def _finish(self, running: asyncio.Task[object]) -> None:
        # A loop that is closing cancels its tasks, which is no fault of this one.
        if running.cancelled() and running.cancelling():
            self._task._cancelled.set()
        self._end(running.result)

    def _end(self, handle: Callable[[], object]) -> None:
        self._core.post(self._settle, outcome_of(self._task, handle))

    def _settle(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


def _raise(error: BaseException) -> NoReturn:
    raise error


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
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._threads = self._busy_threads = 0

    def call(self, task: RunningTask) -> Call:
        handler = self._by_type[task.type]
        call = Call(handler, task, self._core, self._caller)
        if inspect.iscoroutinefunction(handler):
            call.start_on_loop()
        else:
            self._take_thread()
            call.outcome.add_done_callback(self._free_thread)
            self._calls.put(call)
        return call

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
            call.run_in_thread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _thread in range(self._threads):
            self._calls.put(None)
