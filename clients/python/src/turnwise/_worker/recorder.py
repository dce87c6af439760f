"""Sends a node's outcomes in batches: each holds what came while the one before was under way."""

import asyncio
from collections import deque
from typing import NamedTuple

from .._errors import Refused
from .log import log, named
from .node import FAULTS_OF_CONTENT, Node
from .outcomes import Outcome, unstorable

LOST = "lost"

# Well within the server's default limits on a request.
_MOST_OUTCOMES, _MOST_BYTES = 1000, 4 << 20


class _Entry(NamedTuple):
    outcome: Outcome
    state: asyncio.Future[str]


class Recorder:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._waiting: deque[_Entry] = deque()
        self._has_waiting = asyncio.Event()

    def record(self, outcome: Outcome) -> asyncio.Future[str]:
        """Gives the task's new state, or `LOST`. Fails if the server refuses the worker."""
        entry = _Entry(outcome, asyncio.Future())
        self._waiting.append(entry)
        self._has_waiting.set()
        return entry.state

    async def run(self) -> None:
        while True:
            await self._has_waiting.wait()
            await self._settle(self._take_batch())

    def _take_batch(self) -> list[_Entry]:
        batch: list[_Entry] = []
        size = 0
        while self._waiting and len(batch) < _MOST_OUTCOMES and size < _MOST_BYTES:
            batch.append(self._waiting.popleft())
            size += len(batch[-1].outcome.json)
        if not self._waiting:
            self._has_waiting.clear()
        return batch

    async def _settle(self, batch: list[_Entry]) -> None:
        """One bad outcome gets a whole batch refused, so halves are sent until it is alone."""
        try:
            await self._send(batch)
        except Refused as refusal:
            first, half = batch[0], len(batch) // 2
            is_content = refusal.status in FAULTS_OF_CONTENT
            if is_content and half:
                await self._settle(batch[:half])
                await self._settle(batch[half:])
            elif is_content and first.outcome.name != "fail":
                failure = unstorable(first.outcome.task, refusal)
                await self._settle([_Entry(failure, first.state)])
            else:
                for entry in batch:
                    entry.state.set_exception(refusal)

    async def _send(self, batch: list[_Entry]) -> None:
        items = ",".join(entry.outcome.json for entry in batch)
        reply = await self._node.insist("/v1/outcomes", f'{{"outcomes":[{items}]}}')
        for (outcome, state), result in zip(batch, reply["results"], strict=True):
            if problem := result.get("problem"):
                log.warning(
                    "the outcome `%s` of %s came too late: %s",
                    outcome.name,
                    named(outcome.task),
                    problem["detail"],
                )
            state.set_result(result.get("state", LOST))
