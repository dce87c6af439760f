"""What the package raises, and what a handler raises to choose its task's outcome."""

from ._wire import Duration, seconds


class Error(Exception):
    """The base of the errors that come from talking to a server."""


class Unavailable(Error):
    """The server or its database is away. The request may or may not have taken effect."""


class Refused(Error):
    """The server will not do this. Nothing changed, and repeating it will not help."""

    status: int
    code: str | None
    """Stable, such as `invalid` or `not_found`. None if a proxy answered."""
    field: str | None
    """The refused field, if there is one."""
    index: int | None
    """The place of the refused task among several."""


class Failure(Exception):
    """Raise it in a handler to fail the task, and say how it should be retried."""

    def __init__(
        self,
        message: str,
        *,
        kind: str | None = None,
        retry_after: Duration | None = None,
        permanent: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = None if retry_after is None else max(seconds(retry_after), 0)
        self.permanent = permanent


class Snooze(Exception):
    """Raise it in a handler to give the task back for a while, with no attempt spent."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        self.delay = max(seconds(delay), 0)


class Cancelled(BaseException):
    """The lease is lost, or the worker is shutting down. Let it pass.

    Like `asyncio.CancelledError`, it is not caught by `except Exception`.
    """
