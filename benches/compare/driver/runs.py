"""Every run that scripts/compare can make, and its settings. docs/performance.md says why."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import peers
from peers import Settings

TURNWISE = "turnwise"
FLOOR = "floor"


@dataclass
class Run:
    """One process, which prints one JSON line of figures."""

    # The group, and after a slash the run's own name, if the group has several.
    name: str
    measure: str
    # What is not set here has the benchmark's default, and failing that the library's.
    settings: Settings
    # The sizes that --smoke lays over the settings.
    smoke: Settings = field(default_factory=dict)
    # TURNWISE, FLOOR or one of the peers.
    system: str = TURNWISE
    far: bool = False
    every_round: bool = False
    # Whether one of the core targets needs it.
    core: bool = False

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]


POLICIES = ("fair-share", "php-compat")

# The three set-ups in which the time inside the policy is measured.
SETUPS: dict[str, Settings] = {
    "php-compat": {"policy": "php-compat", "keys": 10},
    "fair-share-10": {"policy": "fair-share", "keys": 10},
    "fair-share-1000": {"policy": "fair-share", "keys": 1000},
}

DRAIN_KEYS = (10, 1000)
PRODUCER_QUEUES = (1, 32)
SCALE_KEYS = (10, 100_000)

TIMED: Settings = {"seconds": 5}
BRIEFLY: Settings = {"seconds": 0.3}

# `tasks` is a first guess at a backlog that outlasts the timing. The driver raises one that does not.
BACKLOG = TIMED | {"enqueue_batch": 5000, "producers": 2, "enqueue_seconds": 0}
SMALL_BACKLOG = BRIEFLY | {"tasks": 4000, "enqueue_batch": 500, "enqueue_seconds": 0}
IDLE = TIMED | {"warm_up": 20, "pause_ms": 10}

# A worker for short tasks, within the default limit of a claim.
PREFETCHING: Settings = {"concurrency": 100, "prefetch": 2000}
# Turnwise's best for throughput: claims as large as graphile_worker's local queue.
DEEP: Settings = {"concurrency": 100, "prefetch": 10_000, "claim_limit": 5000}
NO_RETENTION: Settings = {"retention": "0s"}


def turnwise(group: Run, own: Settings, suffix: str = "") -> Iterator[Run]:
    """A run under each policy, with the group's load."""
    for policy in POLICIES:
        name = f"{group.name}/turnwise-{policy}{suffix}"
        settings = group.settings | {"policy": policy} | own
        yield replace(group, name=name, settings=settings)


def rivals(group: Run, own_settings: dict[str, Settings]) -> Iterator[Run]:
    for system, own in own_settings.items():
        yield replace(
            group,
            name=f"{group.name}/{system}",
            measure=FLOOR if system == FLOOR else group.measure,
            settings=group.settings | own,
            system=system,
        )


def core_group(name: str, measure: str, load: Settings, smoke: Settings) -> Run:
    return Run(name, measure, load, smoke, every_round=True, core=True)


def small_claims() -> Iterator[Run]:
    def far(name: str, tasks: int) -> Run:
        group = core_group(name, "drain", BACKLOG | {"tasks": tasks}, SMALL_BACKLOG)
        return replace(group, far=True)

    one_task_clients: Settings = {"clients": 32, "batch": 1}
    group = far("claims-32", 35_000)
    yield from rivals(group, peers.for_small_claims(32))
    yield from turnwise(group, {"via": "http"} | one_task_clients)

    group = far("hosts-8", 35_000)
    yield from rivals(group, {FLOOR: one_task_clients})
    yield from turnwise(group, {"via": "http"} | one_task_clients | {"hosts": 8})

    group = far("claims-10", 25_000)
    yield from rivals(group, peers.for_small_claims(10))
    yield from turnwise(group, {})


def latency() -> Iterator[Run]:
    group = core_group("latency", "latency", IDLE, BRIEFLY | {"warm_up": 2})
    far, near = (
        replace(group, far=True),
        replace(group, name="near-latency", core=False),
    )
    for profile in (far, near):
        yield from rivals(profile, peers.for_latency())
        yield from turnwise(profile, {})


def producers() -> Iterator[Run]:
    group = replace(core_group("producers", "producers", TIMED, BRIEFLY), far=True)
    for queues in PRODUCER_QUEUES:
        yield from turnwise(group, {"queues": queues}, f"-{queues}")


def bulk() -> Iterator[Run]:
    group = core_group(
        "drain", "drain", BACKLOG | {"enqueue_seconds": 5}, SMALL_BACKLOG
    )
    for run in rivals(group, peers.for_throughput()):
        fast = run.system.startswith(("awa", "graphile"))
        yield replace(run, settings=run.settings | {"tasks": 300_000 if fast else 5000})
    floor: Settings = {"clients": 4, "batch": 500, "tasks": 800_000}
    yield from rivals(replace(group, core=False), {FLOOR: floor})

    deep = DEEP | {"tasks": 500_000}
    for keys in DRAIN_KEYS:
        yield from turnwise(group, deep | NO_RETENTION | {"keys": keys}, f"-{keys}")
    yield from turnwise(group, deep | {"keys": DRAIN_KEYS[0]}, "-retention")


def endurance() -> Iterator[Run]:
    brief: Settings = {"window": "300ms", "backlog": 1000}
    snapshot = Run("snapshot", "snapshot", PREFETCHING, brief | {"held": 2}, core=True)
    yield from turnwise(snapshot, {})
    recovery = replace(snapshot, name="recovery", core=False)
    yield from turnwise(recovery, {"held": 3, "released": 15})

    few: Settings = {"tasks": 2000, "small": 500, "window": "500ms"}
    yield from turnwise(Run("memory", "memory", {"keys": 10}, few, core=True), {})
    yield Run("soak", "soak", PREFETCHING | NO_RETENTION | {"keys": 10}, brief)


def other_loads() -> Iterator[Run]:
    def drain(name: str, own: Settings) -> Run:
        settings = BACKLOG | NO_RETENTION | {"keys": 10, "tasks": 400_000} | own
        return Run(f"also/{name}", "drain", settings, SMALL_BACKLOG)

    yield drain("claims-of-1000", PREFETCHING)
    yield drain("100000-keys", PREFETCHING | {"keys": 100_000, "tasks": 100_000})
    yield drain("http", {"via": "http", "clients": 4, "batch": 1000})
    for policy in POLICIES:
        single: Settings = {"via": "engine", "clients": 4, "tasks": 30_000}
        yield drain(f"single-{policy}", single | {"policy": policy})
    for queues in PRODUCER_QUEUES:
        working = TIMED | {"queues": queues, "work": True}
        yield Run(f"also/producers-{queues}", "producers", working, BRIEFLY, far=True)


def governors() -> Iterator[Run]:
    load = BACKLOG | {"keys": 10_000, "quotas": True}
    small = Run(
        "governor/far",
        "drain",
        load | {"via": "http", "tasks": 200_000},
        far=True,
        smoke=SMALL_BACKLOG,
    )
    large = Run(
        "governor/near", "drain", load | PREFETCHING | {"tasks": 400_000}, SMALL_BACKLOG
    )
    for run in (small, large):
        plain = replace(run, every_round=True)
        yield plain
        governed = run.settings | {"governed": True}
        yield replace(plain, name=f"{run.name}-governed", settings=governed)


def batches_and_schedules() -> Iterator[Run]:
    million = BACKLOG | PREFETCHING | {"keys": 10, "tasks": 1_000_000}
    plain = Run("batch/plain", "drain", million, SMALL_BACKLOG, every_round=True)
    yield plain
    yield replace(plain, name="batch/members", settings=million | {"members": True})
    yield Run("schedules", "schedules", {}, {"schedules": 100}, far=True)


def costs() -> Iterator[Run]:
    few: Settings = {"tasks": 2000, "samples": 5}
    for name, own in SETUPS.items():
        yield Run(f"policy/{name}", "policy", own, {"samples": 2})
    yield Run("native", "native", {}, {"samples": 10})
    yield Run("retries", "retries", {"keys": 10}, {"tasks": 500})
    yield Run("crowd", "crowd", {}, few | {"tenants": 100})
    for keys in SCALE_KEYS:
        yield Run(f"scale/{keys}", "scale", {"keys": keys}, few | {"small": 500})


def all_runs() -> list[Run]:
    groups = (
        small_claims,
        latency,
        producers,
        bulk,
        governors,
        batches_and_schedules,
        other_loads,
        costs,
        endurance,
    )
    # Each gets its own copy of the settings, which the command line may change.
    return [
        replace(run, settings=dict(run.settings)) for each in groups for run in each()
    ]
