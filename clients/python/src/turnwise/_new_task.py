"""A task that is yet to be enqueued. The server checks its fields."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack
from uuid import UUID

from ._wire import Duration, duration_text

_DURATIONS = {"delay", "expires_in", "timeout", "unique_for"}


class TaskFields(TypedDict, total=False):
    """A task's optional fields. None is the same as leaving one out."""

    queue: str | None
    fairness_key: str | int | UUID | None
    fairness_weight: int | None
    flow: str | int | UUID | None
    ordered: bool | None
    priority: int | None
    requires: Sequence[str] | None
    available_at: datetime | None
    delay: Duration | None
    deadline: datetime | None
    expires_in: Duration | None
    max_attempts: int | None
    timeout: Duration | None
    unique_key: str | None
    unique_for: Duration | None
    on_duplicate: Literal["keep", "replace"] | None
    parent: int | None
    batch: int | None
    metadata: Mapping[str, Any] | None


class NewTask:
    """The arguments of one `enqueue`, for `enqueue_all` and `open_batch`."""

    def __init__(
        self, type: str, payload: object = None, **fields: Unpack[TaskFields]
    ) -> None:
        self._queue = fields.get("queue") or "default"
        self._json = {"type": type, "payload": payload} | {
            name: _as_json(name, value)
            for name, value in fields.items()
            if value is not None
        }

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in self._json.items())
        return f"NewTask({', '.join(fields)})"


def _as_json(name: str, value: Any) -> object:
    if name in _DURATIONS:
        return duration_text(value)
    match value:
        case datetime():
            return value.isoformat()
        case UUID():
            return str(value)
        case Mapping():
            return dict(value)
    return value
