"""A private Postgres, near or far, which the Rust benchmark keeps for as long as it is needed."""
# The linter runs without the peers installed.
# mypy: disable-error-code="import-not-found, import-untyped"

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote

import asyncpg


class Server:
    def __init__(self, questions: IO[str], answers: IO[str]) -> None:
        self._questions, self._answers = questions, answers
        self._address = self._read()

    def round_trip_ms(self) -> float | None:
        """The median since the last call, if the server is far."""
        print(file=self._questions, flush=True)
        median: float | None = self._read()["round_trip_ms"]
        return median

    @contextmanager
    def new_database(self) -> Iterator[str]:
        """Yields its URL. No run pays for the vacuum or the checkpoint of the one before."""
        asyncio.run(self._execute("CREATE DATABASE compare", "CHECKPOINT"))
        try:
            yield self._url("compare")
        finally:
            asyncio.run(self._execute("DROP DATABASE compare WITH (FORCE)"))

    def _read(self) -> dict[str, Any]:
        line = self._answers.readline()
        if not line:
            sys.exit("error: the private Postgres is not running")
        return dict(json.loads(line))

    def _url(self, database: str) -> str:
        """In the one form that all the drivers read alike."""
        host, port = quote(self._address["host"]), self._address["port"]
        return f"postgres:///{database}?host={host}&port={port}&user=postgres"

    async def _execute(self, *statements: str) -> None:
        connection = await asyncpg.connect(self._url("postgres"))
        for statement in statements:
            await connection.execute(statement)
        await connection.close()


@contextmanager
def private_server(benchmark: str, far: bool) -> Iterator[Server]:
    """The server stops when the pipe closes."""
    command = [benchmark, "cluster", *(["--far"] if far else [])]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as keeper:
        assert keeper.stdin and keeper.stdout
        yield Server(keeper.stdin, keeper.stdout)
