"""Takes each claimed task through a slot and its handler to a recorded outcome.

When a worker dies all its leases expire, and nothing tells which task killed it. So a task whose
lease has expired on its second or a later attempt is a *suspect*, and a worker holds only one. The
innocent ones then end, and do not keep dying beside the culprit. The next may come once that one's
handler has ended, so that a node which cannot record an outcome holds up no other node's suspects.
"""

import asyncio

from .._task import Task
from .handlers import Call, Handlers
from .jobs import Jobs, wait_for_all
from .lease import Lease
from .node import Node
from .outcomes import Outcome, released
from .recorder import LOST, Recorder
from .slots import Slots, Ticket

# Another worker may have room for it.
_LONGEST_WAIT_FOR_SLOT = 1.0
# Released at once, it would come straight back, ahead of the tasks behind it.
_SUSPECTS_SNOOZE = 1.0


def _is_suspect(task: Task) -> bool:
    return task.attempts >= 3 and task.last_error == "lease expired"


class Executions:
    def __init__(
        self, nodes: list[Node], slots: Slots, handlers: Handlers, jobs: Jobs
    ) -> None:
        self.slots = slots
        self.is_closed = False
        """No handler starts any more."""
        self.held: dict[Lease, asyncio.Task[None]] = {}
        """Each lease, until its outcome is recorded."""
        self.calls: dict[Lease, Call] = {}
        """The handlers that are running."""
        self._handlers, self._jobs = handlers, jobs
        self._suspect: Lease | None = None
        """The one that is running, or about to."""
        self._recorders = {node: Recorder(node) for node in nodes}
        for recorder in self._recorders.values():
            jobs.spawn(recorder.run())

    def admit(self, leases: list[Lease]) -> None:
        suspects = [lease for lease in leases if _is_suspect(lease.task)]
        if suspects and self._suspect is None:
            self._suspect = suspects.pop(0)
        for lease in suspects:
            snooze = released(lease.task, _SUSPECTS_SNOOZE)
            self.held[lease] = self._jobs.spawn(self._give_back(lease, snooze))
        for lease in leases:
            if lease not in self.held:
                execution = self._execute(lease, self.slots.join())
                self.held[lease] = self._jobs.spawn(execution)

    async def wait_for_recording(self, node: Node) -> None:
        """Keeps a node that records slowly, or not at all, from being asked for more."""
        while len(jobs := self._jobs_on(node)) >= 3 * self.slots.size:
            await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)

    def _jobs_on(self, node: Node) -> list[asyncio.Task[None]]:
        held = self.held.items()
        return [job for lease, job in held if lease.node is node and not job.done()]

    async def _give_back(self, lease: Lease, outcome: Outcome) -> None:
        with lease.kept(self._jobs):
            await self._finish(lease, outcome)

    async def _execute(self, lease: Lease, ticket: Ticket) -> None:
        with lease.kept(self._jobs):
            if await self._may_start(lease, ticket):
                outcome = await self._handle(lease)
            else:
                outcome = released(lease.task)
            self.slots.leave(ticket)
            if lease is self._suspect:
                self._suspect = None
            await lease.send_last_progress()
            await self._finish(lease, outcome)

    async def _may_start(self, lease: Lease, ticket: Ticket) -> bool:
        if lease is self._suspect:
            # Its node must have the others back first, in case it kills this worker too.
            others = self._suspects_beside(lease)
            await wait_for_all(others, lease.length)
            if not all(job.done() for job in others):
                return False
        await wait_for_all([ticket], min(_LONGEST_WAIT_FOR_SLOT, lease.length / 4))
        return ticket.done() and not self.is_closed and not lease.is_lost

    def _suspects_beside(self, lease: Lease) -> list[asyncio.Task[None]]:
        return [
            job
            for other, job in self.held.items()
            if other is not lease
            and other.node is lease.node
            and _is_suspect(other.task)
        ]

    async def _handle(self, lease: Lease) -> Outcome:
        call = self.calls[lease] = self._handlers.call(lease.task)
        lease.on_danger = call.cancel
        outcome = await call.outcome
        del self.calls[lease]
        return outcome

    async def _finish(self, lease: Lease, outcome: Outcome) -> None:
        if lease.is_lost and outcome.name == "release":
            state = LOST
        else:
            state = await self._recorders[lease.node].record(outcome)
        del self.held[lease]
        self._handlers.announce(lease.task, state)
