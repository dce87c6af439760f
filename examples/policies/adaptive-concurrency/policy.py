"""A governor that finds how many tasks of a type an outside service will take at once.

A type runs freely until a task of it fails with the error kind `rate-limited`. Its
cap is then halved at each such tick, and raised by one at each tick of successes.
"""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.governing import (
    Decision,
    Limits,
    Ruling,
    TaskType,
    Tick,
    TypeRuling,
)

NO_LIMITS = Limits(max_running=None, max_starts=None, reason="")
NEVER = 2**64 - 1

# A cap that has grown to this is lifted.
HIGHEST_CAP = 1000


class Setup(exports.Setup):
    def configure(self, config: str) -> None:
        if json.loads(config) != {}:
            raise Err("this governor takes no config")


class Governing(exports.Governing):
    def govern(self, tick: Tick) -> Decision:
        return Decision(
            keys=[Ruling(1.0, NO_LIMITS, NEVER, b"") for _ in tick.keys],
            task_types=[rule(task_type) for task_type in tick.task_types],
            unruled=NO_LIMITS,
            queue=NO_LIMITS,
            reserves=[],
            review_at=NEVER,
            memo=b"",
        )


def rule(task_type: TaskType) -> TypeRuling:
    usage = task_type.usage
    cap = int.from_bytes(task_type.memo) if task_type.memo else HIGHEST_CAP
    refused = sum(each.count for each in usage.failed if each.kind == "rate-limited")
    if refused:
        cap = max(min(cap, usage.running + refused) // 2, 1)
    elif usage.done:
        cap += 1
    if cap >= HIGHEST_CAP:
        return TypeRuling(NO_LIMITS, NEVER, b"")
    limits = Limits(cap, None, f"its service was rate-limiting, so {cap} may run")
    return TypeRuling(limits, NEVER, cap.to_bytes(2))
