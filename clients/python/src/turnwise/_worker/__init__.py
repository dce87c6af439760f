"""A worker.

Its *core* claims tasks, renews their leases and records their outcomes, on an event loop in a
thread of its own. No handler runs there, so none can hold up a heartbeat: plain handlers run in a
pool of threads, and coroutines on the caller's loop.
"""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from .._http import Server, default_url
from .._task import RunningTask
from .._wire import Duration, seconds
from .core import work
from .handlers import Handler, Handlers
from .settings import Settings

AnyHandler = TypeVar("AnyHandler", bound=Handler)


class Worker:
    """Runs the tasks of one queue for which it has handlers.

    Args:
        url: A server, or several nodes in a list or between commas. Default: `TURNWISE_URL`.
        token: Default: `TURNWISE_WORKER_TOKEN`.
        concurrency: The most handlers at once, over all nodes.
        capabilities: What this worker has, for tasks with `requires`.
        lease: How long a task stays with a worker that has died.
        shutdown_grace: How long running handlers may go on after `stop`.
        on_outcome: Is given each task and its new state, or `lost` if it had moved on.
    """

    def __init__(
        self,
        url: str | Iterable[str] | None = None,
        *,
        token: str | None = None,
        queue: str = "default",
        concurrency: int = 10,
        capabilities: Iterable[str] = (),
        lease: Duration = 30,
        shutdown_grace: Duration = 15,
        on_outcome: Callable[[RunningTask, str], object] | None = None,
    ) -> None:
        if url is None or isinstance(url, str):
            url = (url or default_url()).split(",")
        self._servers = [Server(each, token) for each in url]
        if not self._servers:
            raise ValueError("url must name at least one server")
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"concurrency must be 1 or more, got {concurrency!r}")
        if isinstance(capabilities, str):
            raise TypeError(f"capabilities must be a list, got {capabilities!r}")
        self._settings = Settings(
            queue=queue,
            concurrency=concurrency,
            capabilities=list(capabilities),
            lease=seconds(lease),
            shutdown_grace=seconds(shutdown_grace),
        )
        self._on_outcome = on_outcome
        self._handlers: dict[str, Handler] = {}
        self._stop: Future[None] = Future()
        self._has_run = False

    def handler(self, type: str) -> Callable[[AnyHandler], AnyHandler]:
        """Decorates the `def` or `async def` that runs a type. What it returns is the result."""
        if not isinstance(type, str):
            raise TypeError('name the task\'s type, as in @worker.handler("email")')

        def register(handler: AnyHandler) -> AnyHandler:
            if self._has_run:
                raise RuntimeError(f"the handler of {type!r} comes after the start")
            if type in self._handlers:
                raise ValueError(f"the type {type!r} already has a handler")
            self._handlers[type] = handler
            return handler

        return register

    def run(self) -> None:
        """`run_async` on a new event loop. In the main thread, SIGTERM and Ctrl-C call `stop`."""
        with _on_signals(self.stop):
            asyncio.run(self.run_async())

    async def run_async(self) -> None:
        """Works, through any outage, until `stop` or until it is cancelled. Then it:

        1. stops claiming, and releases unstarted tasks;
        2. lets running handlers end, for up to `shutdown_grace`;
        3. cancels the rest, and releases their tasks with no attempt spent;
        4. records the last outcomes, trying for up to 10 seconds.

        A refused claim starts the same steps, and raises `Refused`. It raises `Error` if any
        outcome is left unrecorded.
        """
        if not self._handlers:
            raise ValueError("the worker has no handler")
        if self._has_run:
            raise RuntimeError("a worker runs only once")
        self._has_run = True
        with Handlers(self._handlers, self._on_outcome) as handlers:
            core = work(self._servers, self._settings, handlers, self._stop)
            running = _run_in_thread(core)
            try:
                await asyncio.shield(running)
            except asyncio.CancelledError:
                self.stop()
                await running
                raise

    def stop(self) -> None:
        """Begins the shutdown, and returns at once. Any thread or signal handler may call it."""
        with suppress(InvalidStateError):
            self._stop.set_result(None)


def _run_in_thread(core: Coroutine[Any, Any, None]) -> asyncio.Future[None]:
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ended.set_result(asyncio.run(core))
        except BaseException as error:  # noqa: BLE001
            ended.set_exception(error)

    # A daemon, so that a program which ends without `stop` does not hang with its leases.
    threading.Thread(target=run, name="turnwise", daemon=True).start()
    return asyncio.wrap_future(ended)


@contextmanager
def _on_signals(action: Callable[[], None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
    earlier = [signal.signal(number, lambda *_: action()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
