"""JSON and durations, as the server reads and writes them."""

import json
from datetime import timedelta
from typing import Any, TypeAlias

Duration: TypeAlias = float | timedelta
"""A number is seconds."""


def seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, int | float):
        return duration
    raise TypeError(f"a duration must be seconds or a timedelta, got {duration!r}")


def duration_text(duration: Duration) -> str:
    return f"{seconds(duration):.6f}s"


def encode(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def decode(text: str | bytes) -> Any:
    return json.loads(text, parse_int=_whole_number)


def _whole_number(digits: str) -> int | str:
    # Python refuses over 4,300 digits. One such payload must not spoil a whole claim.
    try:
        return int(digits)
    except ValueError:
        return digits
