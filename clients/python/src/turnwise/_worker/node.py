"""A worker's connection to one server."""

import asyncio
import random
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import httpx

from .._errors import Unavailable
from .._http import Request, Server
from .log import log

TIMEOUT = 10.0
"""For a claim or a batch of outcomes, both of which are safe to repeat."""

FAULTS_OF_CONTENT = {HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE}
"""Refusals of what a request holds, and not of the worker."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Node:
    def __init__(self, server: Server) -> None:
        self.url = server.url
        self.troubles: dict[str, str] = {}
        """Why the latest request of a kind (claims, heartbeat, outcomes) had no answer."""
        self._server = server
        # A heartbeat must never wait for a connection.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        self._http = httpx.AsyncClient(limits=limits)

    async def post(self, path: str, body: str, timeout: float) -> Any:
        """Logs an outage as it begins, changes and ends, and not at each request."""
        request, kind = Request("POST", path, body, timeout), path.rpartition("/")[2]
        try:
            reply = await self._server.send_async(self._http, request)
        except Unavailable as error:
            if str(error) != self.troubles.get(kind):
                log.warning("%s; trying the %s again", error, kind)
            self.troubles[kind] = str(error)
            raise
        if self.troubles.pop(kind, None):
            log.info("%s takes the %s again", self.url, kind)
        return reply

    async def insist(
        self,
        path: str,
        body: str,
        timeout: float = TIMEOUT,
        gives_up: Callable[[], bool] = lambda: False,
    ) -> Any:
        """Repeats the request until it is answered. Once `gives_up`, it tries one last time."""
        pause = _FIRST_PAUSE
        while not gives_up():
            try:
                return await self.post(path, body, timeout)
            except Unavailable:
                await asyncio.sleep(random.uniform(pause / 2, pause))
                pause = min(pause * 2, _LONGEST_PAUSE)
        return await self.post(path, body, timeout)

    async def close(self) -> None:
        await self._http.aclose()
