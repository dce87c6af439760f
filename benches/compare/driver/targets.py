"""What each ratio compares, and what it is held against."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from peers import PEERS
from runs import DRAIN_KEYS, POLICIES, PRODUCER_QUEUES, SCALE_KEYS, SETUPS

# A run's name and one of its figures.
Figure = tuple[str, str]


@dataclass
class Target:
    bound: Literal[">=", "<="]
    must: float
    goal: float | None = None


@dataclass
class Comparison:
    measure: str
    figure: Figure
    # A constant, or the figures whose best is the baseline.
    against: float | list[Figure]
    # None for a ratio that is only reported.
    target: Target | None = None


def best_peer(group: str, figure: str) -> list[Figure]:
    return [(f"{group}/{peer}", figure) for peer in PEERS]


def to_peers(run: str, figure: str) -> tuple[Figure, list[Figure]]:
    return (run, figure), best_peer(run.partition("/")[0], figure)


def to_run(run: str, figure: str, baseline: str) -> tuple[Figure, list[Figure]]:
    return (run, figure), [(baseline, figure)]


def within(run: str, figure: str, baseline: str) -> tuple[Figure, list[Figure]]:
    return (run, figure), [(run, baseline)]


def core(policy: str) -> Iterator[Comparison]:
    own = f"turnwise-{policy}"
    yield Comparison(
        "far, 32 one-task HTTP workers",
        *to_peers(f"claims-32/{own}", "drain_per_s"),
        Target(">=", 1.5, goal=2),
    )
    yield Comparison(
        "far, the same on 8 hosts",
        *to_run(f"hosts-8/{own}", "drain_per_s", "hosts-8/floor"),
        Target(">=", 0.3, goal=0.5),
    )
    yield Comparison(
        "far, Worker at its defaults",
        *to_peers(f"claims-10/{own}", "drain_per_s"),
        Target(">=", 1, goal=1.5),
    )
    yield Comparison(
        "far, idle start p50",
        *to_peers(f"latency/{own}", "p50_ms"),
        Target("<=", 1.25, goal=1),
    )
    for queues in PRODUCER_QUEUES:
        yield Comparison(
            f"far, 32 SQL producers, {queues} queue{'s' * (queues > 1)}",
            *within(f"producers/{own}-{queues}", "enqueue_per_s", "notifying_per_s"),
            Target(">=", 3, goal=6),
        )
    for keys, must in zip(DRAIN_KEYS, (1.5, 1.25), strict=True):
        yield Comparison(
            f"bulk drain, {keys} keys",
            *to_peers(f"drain/{own}-{keys}", "drain_per_s"),
            Target(">=", must, goal=2),
        )
    plain_drain = f"drain/{own}-{DRAIN_KEYS[0]}"
    yield Comparison(
        "bulk drain, default retention to none",
        *to_run(f"drain/{own}-retention", "drain_per_s", plain_drain),
        Target(">=", 0.75, goal=0.9),
    )
    yield Comparison(
        "rate kept under an old snapshot",
        *within(f"snapshot/{own}", "held_per_s", "before_per_s"),
        Target(">=", 0.7, goal=0.9),
    )
    enqueue = to_peers(plain_drain, "enqueue_per_s")
    yield Comparison("bulk enqueue", *enqueue, Target(">=", 1.5))
    peak = (f"memory/{own}", "peak_mb")
    yield Comparison("host memory, to 100 MB", peak, 100, Target("<=", 1))


def further(policy: str) -> Iterator[Comparison]:
    own = f"turnwise-{policy}"
    for rank in ("p50", "p99"):
        start = to_peers(f"near-latency/{own}", f"{rank}_ms")
        yield Comparison(f"near, idle start {rank}", *start, Target("<=", 1))
    growth = within(f"memory/{own}", "large_mb", "small_mb")
    yield Comparison("host memory, deep backlog to shallow", *growth, Target("<=", 1.1))
    recovered = within(f"recovery/{own}", "released_per_s", "before_per_s")
    yield Comparison("rate after an old snapshot", *recovered)
    single = (f"also/single-{policy}", "drain_per_s")
    yield Comparison("drain, one-task claims", single, best_peer("drain", single[1]))


def costs() -> Iterator[Comparison]:
    for setup in SETUPS:
        share = within(f"policy/{setup}", "policy_ms", "claim_ms")
        yield Comparison(f"time inside the policy, {setup}", *share, Target("<=", 0.05))
    native = within("native", "wasm_us", "native_us")
    yield Comparison("php-compat, to native code", *native, Target("<=", 4))
    scan, drain = (
        ("retries", "scan_per_s"),
        ("drain/turnwise-php-compat-10", "drain_per_s"),
    )
    yield Comparison("retry scan, to drain", scan, [drain], Target(">=", 0.25))
    for step in (*(f"{policy} claim" for policy in POLICIES), "idle scan"):
        for stage in ("before", "after"):
            name = f"{step}_{stage}".replace(" ", "_").replace("-", "_")
            cost = within("crowd", f"{name}_large_ms", f"{name}_small_ms")
            yield Comparison(f"crowded {step}, {stage} ANALYZE", *cost, Target("<=", 2))
    for keys in SCALE_KEYS:
        cost = within(f"scale/{keys}", "large_ms", "small_ms")
        yield Comparison(f"claim, deep backlog, {keys} keys", *cost, Target("<=", 1.5))
    for profile in ("far", "near"):
        plain = f"governor/{profile}"
        kept = to_run(f"{plain}-governed", "drain_per_s", plain)
        yield Comparison(f"{profile}, under a governor", *kept, Target(">=", 0.9))
    members = to_run("batch/members", "drain_per_s", "batch/plain")
    yield Comparison("drain of a batch, to plain", *members, Target(">=", 0.9))
    ticks = within("schedules", "took_s", "minute_s")
    yield Comparison("due schedules, to a minute", *ticks, Target("<=", 1))
    soak = within("soak", "last_per_s", "first_per_s")
    yield Comparison("soak, last minute to first", *soak, Target(">=", 0.9))


def other_loads() -> Iterator[Comparison]:
    to_floor = to_run("drain/turnwise-fair-share-10", "drain_per_s", "drain/floor")
    yield Comparison("bulk drain, to the floor", *to_floor)
    for name, measure in {
        "claims-of-1000": "claims of 1000",
        "100000-keys": "100000 keys",
        "http": "over HTTP",
    }.items():
        own = (f"also/{name}", "drain_per_s")
        yield Comparison(f"bulk drain, {measure}", own, best_peer("drain", own[1]))
    for queues in PRODUCER_QUEUES:
        gain = within(f"also/producers-{queues}", "enqueue_per_s", "notifying_per_s")
        yield Comparison(f"far, 32 SQL producers, workers on {queues}", *gain)


def comparisons() -> Iterator[Comparison]:
    for under in (core, further):
        for policy in POLICIES:
            for comparison in under(policy):
                comparison.measure = f"{policy}: {comparison.measure}"
                yield comparison
    yield from costs()
    yield from other_loads()
