"""Enqueueing in the transaction of a SQLAlchemy session or connection."""

from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, TextClause, text
from sqlalchemy.orm import Session, scoped_session

from ._transaction import AsyncCalls, Call, Calls

# Importing these takes greenlet, which plain programs need not have.
if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

__all__ = ["AsyncTransaction", "Transaction"]


class Transaction(Calls):
    """`turnwise.Transaction`, for a `Session` or a `Connection`."""

    def __init__(
        self,
        session: Session | scoped_session[Any] | Connection,
        *,
        schema: str = "turnwise",
    ) -> None:
        super().__init__(schema)
        self._session = session

    def _select(self, call: Call) -> Any:
        return self._session.scalar(_statement(call, self._schema))


class AsyncTransaction(AsyncCalls):
    """`turnwise.AsyncTransaction`, for an `AsyncSession` or an `AsyncConnection`."""

    def __init__(
        self, session: "AsyncSession | AsyncConnection", *, schema: str = "turnwise"
    ) -> None:
        super().__init__(schema)
        self._session = session

    async def _select(self, call: Call) -> Any:
        return await self._session.scalar(_statement(call, self._schema))


def _statement(call: Call, schema: str) -> TextClause:
    return text(call.sql(schema, ":argument")).bindparams(argument=call.argument)
