"""Enqueueing through the caller's own connection, so that tasks commit with its other writes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol, Unpack

from ._new_task import NewTask, TaskFields
from ._wire import encode


class Connection(Protocol):
    def cursor(self) -> Any: ...


class Call(NamedTuple):
    """A stored function, with its one argument."""

    function: str
    argument_type: str
    argument: object

    def sql(self, schema: str, placeholder: str) -> str:
        argument = f"CAST({placeholder} AS {self.argument_type})"
        return f'SELECT "{schema}".{self.function}({argument}) AS value'


class Calls(ABC):
    """The stored functions, over any driver. A refusal is the driver's error, SQLSTATE 22023."""

    def __init__(self, schema: str) -> None:
        self._schema = _checked_schema(schema)

    @abstractmethod
    def _select(self, call: Call) -> Any: ...

    def enqueue(
        self, type: str, payload: object = None, **fields: Unpack[TaskFields]
    ) -> int:
        """Returns the task's id, or that of the task which holds its unique key."""
        return int(self._select(_enqueue(NewTask(type, payload, **fields))))

    def enqueue_all(self, tasks: Iterable[NewTask]) -> list[int]:
        """Enqueues all or none, on any queues, and returns their ids in order."""
        return list(self._select(_enqueue_all(tasks)))

    def open_batch(self, then: NewTask | None = None) -> int:
        """Returns the id for its members' `batch`. `then` follows when they have all ended."""
        return int(self._select(_open_batch(then)))

    def close_batch(self, id: int) -> None:
        """Lets the batch end once its members have."""
        self._select(_close_batch(id))


class AsyncCalls(ABC):
    """`Calls`, for asyncio."""

    def __init__(self, schema: str) -> None:
        self._schema = _checked_schema(schema)

    @abstractmethod
    async def _select(self, call: Call) -> Any: ...

    async def enqueue(
        self, type: str, payload: object = None, **fields: Unpack[TaskFields]
    ) -> int:
        return int(await self._select(_enqueue(NewTask(type, payload, **fields))))

    async def enqueue_all(self, tasks: Iterable[NewTask]) -> list[int]:
        return list(await self._select(_enqueue_all(tasks)))

    async def open_batch(self, then: NewTask | None = None) -> int:
        return int(await self._select(_open_batch(then)))

    async def close_batch(self, id: int) -> None:
        await self._select(_close_batch(id))


class Transaction(Calls):
    """Enqueues on a psycopg or Django connection. It never begins, commits or rolls back."""

    def __init__(self, connection: Connection, *, schema: str = "turnwise") -> None:
        super().__init__(schema)
        self._connection = connection

    def _select(self, call: Call) -> Any:
        with self._connection.cursor() as cursor:
            cursor.execute(call.sql(self._schema, "%s"), [call.argument])
            return _value(cursor.fetchone())


class AsyncTransaction(AsyncCalls):
    """`Transaction`, for psycopg's `AsyncConnection`."""

    def __init__(self, connection: Connection, *, schema: str = "turnwise") -> None:
        super().__init__(schema)
        self._connection = connection

    async def _select(self, call: Call) -> Any:
        async with self._connection.cursor() as cursor:
            await cursor.execute(call.sql(self._schema, "%s"), [call.argument])
            return _value(await cursor.fetchone())


def _value(row: Any) -> Any:
    # The connection's row factory is the caller's choice.
    return row["value"] if isinstance(row, Mapping) else row[0]


def _checked_schema(name: str) -> str:
    if not re.fullmatch(r"[\w -]+", name):
        raise ValueError(
            f"schema must be letters, digits, spaces, _ and -, got {name!r}"
        )
    return name


def _enqueue(task: NewTask) -> Call:
    return Call("enqueue", "json", encode(task._json))


def _enqueue_all(tasks: Iterable[NewTask]) -> Call:
    return Call("enqueue_all", "json", encode([task._json for task in tasks]))


def _open_batch(then: NewTask | None) -> Call:
    return Call("open_batch", "json", encode(then._json) if then else None)


def _close_batch(id: int) -> Call:
    return Call("close_batch", "bigint", id)
