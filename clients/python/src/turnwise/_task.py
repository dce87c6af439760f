"""A stored task, and one that a handler is running."""

import dataclasses
import operator
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from ._errors import Cancelled
from ._wire import Duration, encode, seconds


@dataclass(kw_only=True)
class Task:
    """A task as the server last showed it."""

    id: int
    node: str
    """The server's URL. Ids are unique only within a node."""
    queue: str
    type: str
    payload: Any
    metadata: dict[str, Any]
    state: str
    priority: int
    fairness_key: str | None
    flow: str | None
    unique_key: str | None
    parent: int | None
    batch: int | None
    enqueued_at: datetime
    attempts: int
    """How often it was claimed, a running execution included, and releases not."""
    max_attempts: int | None
    execution_id: str | None
    progress: Any
    """The latest that was stored, perhaps by an earlier execution."""
    result: Any
    last_error: str | None
    error_kind: str | None
    reason: str | None
    """Why it is parked."""

    @property
    def traceparent(self) -> str | None:
        """The W3C trace context in its metadata, if that is text which a header can hold."""
        text = self.metadata.get("traceparent")
        is_fit = isinstance(text, str) and text.isascii() and text.isprintable()
        return text if is_fit else None

    @classmethod
    def _read(cls, shown: Mapping[str, Any], node: str) -> Self:
        fields: dict[str, Any] = {name: shown.get(name) for name in _FIELDS}
        fields["node"] = node
        fields["metadata"] = fields["metadata"] or {}
        fields["enqueued_at"] = datetime.fromisoformat(fields["enqueued_at"])
        return cls(**fields)


_FIELDS = [field.name for field in dataclasses.fields(Task)]


@dataclass(kw_only=True)
class RunningTask(Task):
    """What a handler is given. Any thread may call its methods."""

    def __post_init__(self) -> None:
        self._progress_json: str | None = None
        self._cost: int | None = None
        self._cancelled = threading.Event()

    def set_progress(self, progress: object) -> None:
        """Stores any JSON of at most 8 KiB, within about a second and when the handler ends."""
        self._progress_json = encode(progress)

    def set_cost(self, cost: int) -> None:
        """Says what this execution cost, in a unit of your own, for governors to meter."""
        self._cost = operator.index(cost)

    def check(self) -> None:
        """Raises `Cancelled` if the handler should stop. Call it between steps of long work."""
        if self._cancelled.is_set():
            raise Cancelled(f"task {self.id} must stop")

    def sleep(self, duration: Duration) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the handler should stop."""
        self._cancelled.wait(seconds(duration))
        self.check()
