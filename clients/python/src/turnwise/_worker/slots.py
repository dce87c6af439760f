"""The one pool of slots that all nodes share."""

import asyncio
from collections import deque
from typing import TypeAlias

Ticket: TypeAlias = asyncio.Future[None]
"""Is done once its holder has a slot."""


class Slots:
    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self._line: deque[Ticket] = deque()
        self._some_free = asyncio.Event()

    def join(self) -> Ticket:
        ticket: Ticket = asyncio.Future()
        self._line.append(ticket)
        self._advance()
        return ticket

    def leave(self, ticket: Ticket) -> None:
        """Gives up the slot, or the place in line."""
        if ticket.done():
            self.free += 1
        else:
            self._line.remove(ticket)
        self._advance()

    async def wait_for_free(self, count: int) -> None:
        while self.free < count:
            self._some_free.clear()
            await self._some_free.wait()

    def _advance(self) -> None:
        while self.free and self._line:
            self.free -= 1
            self._line.popleft().set_result(None)
        if self.free:
            self._some_free.set()
