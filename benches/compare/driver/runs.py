"""Every run that scripts/compare can make, and its settings. docs/performance.md says why."""

from dataclasses import dataclass, field

Settings = dict[str, bool | int | float | str]


@dataclass
class Run:
    """One process, which prints one JSON line of figures."""

    name: str
    measure: str
    settings: Settings
    # The sizes that --smoke lays over the settings.
    smoke: Settings = field(default_factory=dict)
    # The peer's name, or None for a measure of the Rust benchmark.
    peer: str | None = None
    every_round: bool = False


LOADS: dict[str, tuple[Settings, Settings]] = {
    "drain": (
        {"tasks": 100_000, "enqueue_batch": 5000, "producers": 2},
        {"tasks": 2000, "enqueue_batch": 500},
    ),
    "latency": (
        {"samples": 300, "warm_up": 30, "pause_ms": 10},
        {"samples": 10, "warm_up": 2},
    ),
}

PEERS: dict[str, dict[str, Settings]] = {
    "graphile-worker": {
        "drain": {"concurrency": 100, "local_queue": 5000, "batch_delay_ms": 5},
        "latency": {"concurrency": 1, "local_queue": 0},
    },
    "graphile-worker-rs": {
        "drain": {
            "concurrency": 500,
            "local_queue": 5000,
            "local_queues": 4,
            "batch_delay_ms": 5,
        },
        "latency": {"concurrency": 1, "local_queue": 0},
    },
    "pg-boss": {
        "drain": {"batch": 500, "concurrency": 4, "notify": False},
        "latency": {"batch": 1, "concurrency": 1, "notify": True},
    },
    "pgqueuer": {"drain": {"batch": 1000}, "latency": {"batch": 10}},
}

POLICIES = ("php-compat", "fair-share")

# The three set-ups that the drain targets name.
SETUPS: dict[str, Settings] = {
    "php-compat": {"policy": "php-compat", "keys": 10},
    "fair-share-10": {"policy": "fair-share", "keys": 10},
    "fair-share-1000": {"policy": "fair-share", "keys": 1000},
}

# Turnwise's best for throughput: claims as large as the Rust peer's local queue.
DEEP: Settings = {"batch": 5000, "prefetch": 10_000}

SCALE_KEYS = (10, 100_000)


def in_rounds() -> list[Run]:
    """The comparison with the peers."""

    def run(measure: str, system: str, own: Settings) -> Run:
        load, smoke = LOADS[measure]
        peer = system if system in PEERS else None
        return Run(f"{measure}/{system}", measure, load | own, smoke, peer, True)

    load, smoke = LOADS["drain"]
    return [
        *(run("drain", peer, own["drain"]) for peer, own in PEERS.items()),
        Run("drain/floor", "floor", dict(load), smoke, every_round=True),
        *(run("drain", f"turnwise-{name}", own | DEEP) for name, own in SETUPS.items()),
        *(run("latency", peer, own["latency"]) for peer, own in PEERS.items()),
        *(run("latency", f"turnwise-{name}", {"policy": name}) for name in POLICIES),
    ]


def once() -> list[Run]:
    """The measures of Turnwise alone. What is not set here has the benchmark's default."""
    load, small = LOADS["drain"]
    fair = load | SETUPS["fair-share-10"]
    single: Settings = {"via": "engine", "batch": 1, "tasks": 2000}
    brief: Settings = {"window": "500ms", "backlog": 1000}
    few: Settings = {"tasks": 2000, "samples": 5}
    return [
        Run("also/claims-of-1000", "drain", fair, small),
        Run("also/retention", "drain", fair | DEEP | {"retention": "24h"}, small),
        Run("also/100000-keys", "drain", fair | {"keys": 100_000}, small),
        Run("also/http", "drain", fair | {"via": "http"}, small),
        *(
            Run(
                f"also/single-{policy}",
                "drain",
                load | single | {"policy": policy},
                {"tasks": 50},
            )
            for policy in POLICIES
        ),
        *(
            Run(f"policy/{name}", "policy", dict(own), {"samples": 2})
            for name, own in SETUPS.items()
        ),
        Run("native", "native", {}, {"samples": 10}),
        Run("retries", "retries", {}, {"tasks": 500}),
        Run("crowd", "crowd", {}, few | {"tenants": 100}),
        *(
            Run(f"scale/{keys}", "scale", {"keys": keys}, few | {"small": 500})
            for keys in SCALE_KEYS
        ),
        Run("memory", "memory", {}, {"tasks": 2000, "small": 500, "window": "500ms"}),
        *(
            Run(f"snapshot/{policy}", "snapshot", {"policy": policy}, brief)
            for policy in POLICIES
        ),
        Run("soak", "soak", {}, brief),
    ]
