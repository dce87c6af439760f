"""A retry policy that reads the worker's label for the error.

Config: {"permanent": ["invalid"]} lists the kinds that are never worth a retry.
"""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.retry import (
    Failure,
    Schedule,
    Verdict,
    Verdict_Park,
    Verdict_Retry,
)

SECOND = 1000
HOUR = 3600 * SECOND

permanent = {"invalid"}


class Setup(exports.Setup):
    def configure(self, config: str) -> None:
        global permanent
        match json.loads(config):
            case {"permanent": list(kinds), **rest} if not rest:
                permanent = {str(kind) for kind in kinds}
            case dict(fields) if not fields:
                pass
            case _:
                raise Err("the only field is `permanent`, a list of error kinds")


class Retry(exports.Retry):
    def decide(self, now: int, failures: list[Failure]) -> list[Verdict]:
        return [verdict(now, failure) for failure in failures]


def verdict(now: int, failure: Failure) -> Verdict:
    if failure.error_kind in permanent:
        return Verdict_Park(f"parked: {failure.error_kind}")

    # A rate limit says nothing against the task, so it gets longer.
    limited = failure.error_kind == "rate-limited"
    expires_at = failure.first_failed_at + (72 * HOUR if limited else HOUR)
    if failure.deadline is not None:
        expires_at = min(expires_at, failure.deadline)
    if now >= expires_at:
        return Verdict_Park("parked: retry window expired")

    delay = failure.retry_after_ms
    if delay is None:
        delay = 60 * SECOND if limited else SECOND << min(failure.attempts, 8)
        delay += failure.seed % (delay // 4)
    return Verdict_Retry(Schedule(failure.last_failed_at + delay, expires_at))
