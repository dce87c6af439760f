"""Claims tasks from several nodes, for one pool of slots.

Nodes take *turns*, in the order in which they asked. A turn comes when a slot is spare, and passes on
as soon as the node has started a claim, so that no node waits for another's answer.

- A *busy* node, whose last claim came back full, claims its share of the spare slots without waiting.
  They are reserved until the answer, so that no other node claims for the same slots. If it has died
  or gone silent, the reservation ends after a second, and its claim goes on alone.
- An idle node starts a long poll, and reserves nothing. So it keeps no slot empty, but may bring tasks
  when none is free. They wait briefly, and are otherwise given back.
"""

import asyncio
import math
import time
import uuid
from contextlib import suppress

from .._errors import Unavailable
from .._http import queue_path
from .._task import RunningTask
from .._wire import duration_text, encode
from .executions import Executions
from .jobs import Jobs
from .lease import Lease
from .node import TIMEOUT, Node
from .settings import Settings

# Short, since a shutdown waits for it: hanging up could leave tasks leased to nobody.
_LONG_POLL = 2.0
_LONGEST_RESERVATION = 1.0
_MOST_TASKS = 1000

# How long short tasks take to end. They share one interpreter, so it grows with their number.
_LEAST_LINGER, _LINGER_PER_TASK, _LONGEST_LINGER = 0.005, 0.0003, 0.1


class Claims:
    def __init__(
        self,
        nodes: list[Node],
        settings: Settings,
        types: list[str],
        executions: Executions,
        jobs: Jobs,
    ) -> None:
        self._nodes, self._settings, self._types = nodes, settings, types
        self._executions, self._slots, self._jobs = executions, executions.slots, jobs
        self._turn = asyncio.Lock()
        self._busy = set(nodes)
        self._latest: dict[Node, asyncio.Task[int]] = {}
        self._loops = [jobs.spawn(self._keep_claiming(node)) for node in nodes]

    def close(self) -> list[asyncio.Task[int]]:
        """Starts no more claims, and returns those that may be under way."""
        for loop in self._loops:
            loop.cancel()
        return list(self._latest.values())

    async def _keep_claiming(self, node: Node) -> None:
        while not self._jobs.first_error.done():
            await self._executions.wait_for_recording(node)
            async with self._turn:
                await self._slots.wait_for_spare(1)
                count = self._share(node)
            claim = self._latest[node] = self._jobs.spawn(self._claim(node, count))
            if node in self._busy:
                with self._slots.reserved(count):
                    await asyncio.wait([claim], timeout=_LONGEST_RESERVATION)
            if not claim.done():
                # Meanwhile, the other nodes have its share.
                self._busy.discard(node)
                await asyncio.wait([claim])
            await self._let_short_tasks_end(count, claim.result())

    async def _let_short_tasks_end(self, asked: int, brought: int) -> None:
        """Or the first to end would get a claim of its own, and claims would stay small."""
        linger = min(_LEAST_LINGER + brought * _LINGER_PER_TASK, _LONGEST_LINGER)
        with suppress(TimeoutError):
            async with asyncio.timeout(linger):
                await self._slots.wait_for_spare(asked)

    def _share(self, node: Node) -> int:
        sharers = self._busy if node in self._busy else self._nodes
        share = math.ceil(self._slots.size / len(sharers))
        return min(share, self._slots.spare, _MOST_TASKS)

    async def _claim(self, node: Node, count: int) -> int:
        """Returns how many tasks it brought."""
        settings, asked_at = self._settings, time.monotonic()
        wait = 0 if node in self._busy else _LONG_POLL
        claim = {
            "max": count,
            "types": self._types,
            "capabilities": settings.capabilities,
            "lease": duration_text(settings.lease),
            "wait": duration_text(wait),
            # If the reply is lost, the repeat brings the same leases.
            "request_id": str(uuid.uuid4()),
        }
        path = f"{queue_path(settings.queue)}/claims"
        try:
            reply = await node.insist(
                path, encode(claim), wait + TIMEOUT, lambda: self._executions.is_closed
            )
        except Unavailable:
            return 0
        tasks = [RunningTask._read(shown, node.url) for shown in reply["tasks"]]
        leases = [Lease(node, task, settings.lease, asked_at) for task in tasks]
        self._executions.admit(leases)
        if len(tasks) == count:
            self._busy.add(node)
        else:
            self._busy.discard(node)
        return len(tasks)
