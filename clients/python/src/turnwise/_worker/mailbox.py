"""Passes calls to an event loop from other threads."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress


class Mailbox:
    """Like `call_soon_threadsafe`, but calls that come together share one wake-up.

    A wake-up writes to a socket and hands over the GIL, which costs more than a short task does.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: deque[tuple[Callable[..., object], tuple[object, ...]]] = deque()
        self._is_waking = False

    def post(self, callback: Callable[..., object], *arguments: object) -> None:
        self._calls.append((callback, arguments))
        if not self._is_waking:
            self._is_waking = True
            # The loop has closed if the worker has stopped, and an abandoned handler ends after all.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        # First, so that a call which is posted meanwhile is either counted or wakes the loop again.
        self._is_waking = False
        for _ in range(len(self._calls)):
            callback, arguments = self._calls.popleft()
            # Each on its own, so that one which raises loses no other.
            self._loop.call_soon(callback, *arguments)
