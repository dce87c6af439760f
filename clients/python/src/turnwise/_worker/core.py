"""Starts a worker's jobs, and stops them in order."""

import asyncio
from concurrent.futures import Future
from typing import Any

from .._errors import Error
from .._http import Server
from .claims import Claims
from .executions import Executions
from .handlers import Handlers
from .jobs import Jobs, wait_for_all
from .log import log, named
from .node import Node
from .settings import Settings
from .slots import Slots

# How long a shutdown waits for each of these, in seconds.
_CANCELLED_THREADS = 2.0
_LAST_CLAIMS = 5.0
_LAST_OUTCOMES = 10.0


async def work(
    servers: list[Server], settings: Settings, handlers: Handlers, stop: Future[None]
) -> None:
    jobs, nodes = Jobs(), [Node(server) for server in servers]
    executions = Executions(nodes, Slots(settings.concurrency), handlers, jobs)
    claims = Claims(nodes, settings, handlers.types, executions, jobs)
    reasons: list[asyncio.Future[Any]] = [asyncio.wrap_future(stop), jobs.first_error]
    await asyncio.wait(reasons, return_when=asyncio.FIRST_COMPLETED)

    executions.is_closed = True
    last_claims = jobs.spawn(wait_for_all(claims.close(), _LAST_CLAIMS))
    await _end_handlers(executions, settings.shutdown_grace)
    await last_claims
    await wait_for_all(executions.held.values(), _LAST_OUTCOMES)
    await jobs.cancel()
    for node in nodes:
        await node.close()

    for lease in executions.held:
        log.error("the outcome of %s is not recorded", named(lease.task))
    if jobs.first_error.done():
        raise jobs.first_error.result()
    if executions.held:
        causes = {
            node.troubles.get("outcomes", f"no answer in time from {node.url}")
            for node in {lease.node for lease in executions.held}
        }
        raise Error(
            f"{len(executions.held)} outcomes are not recorded, so their tasks may run "
            f"again: {'; '.join(causes)}"
        )


async def _end_handlers(executions: Executions, grace: float) -> None:
    calls = list(executions.calls.values())
    outcomes = [call.outcome for call in calls]
    await wait_for_all(outcomes, grace)
    for call in calls:
        call.cancel("the worker is shutting down")
    await wait_for_all(outcomes, _CANCELLED_THREADS)
    # A thread ends with the process. A coroutine would keep its loop, and so the process, going:
    # it keeps its lease too, or the task would run twice at once.
    for call in calls:
        if not call.is_on_loop and not call.outcome.done():
            call.abandon()
    await wait_for_all(outcomes)
