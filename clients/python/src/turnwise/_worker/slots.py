"""The one pool of slots that all nodes share."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

Ticket: TypeAlias = asyncio.Future[None]
"""Is done once its holder has a slot."""


class Slots:
    def __init__(self, size: int) -> None:
        self.size = self._free = size
        self._reserved = 0
        self._line: deque[Ticket] = deque()
        self._some_spare = asyncio.Event()

    @property
    def spare(self) -> int:
        """How many are free, and not reserved."""
        return max(self._free - self._reserved, 0)

    @contextmanager
    def reserved(self, count: int) -> Iterator[None]:
        """Keeps slots from other claims, but not from tasks that have already come."""
        self._reserved += count
        try:
            yield
        finally:
            self._reserved -= count
            self._advance()

    def join(self) -> Ticket:
        ticket: Ticket = asyncio.Future()
        self._line.append(ticket)
        self._advance()
        return ticket

    def leave(self, ticket: Ticket) -> None:
        """Gives up the slot, or the place in line."""
        if ticket.done():
            self._free += 1
        else:
            self._line.remove(ticket)
        self._advance()

    async def wait_for_spare(self, count: int) -> None:
        while self.spare < count:
            self._some_spare.clear()
            await self._some_spare.wait()

    def _advance(self) -> None:
        while self._free and self._line:
            self._free -= 1
            self._line.popleft().set_result(None)
        if self.spare:
            self._some_spare.set()
