"""Each peer's best settings for each measure. docs/performance.md says why."""

Settings = dict[str, bool | int | float | str | None]

PEERS = (
    "awa",
    "bullmq",
    "graphile-worker",
    "graphile-worker-rs",
    "pg-boss",
    "pgqueuer",
)

POOL: Settings = {"pool": 10}


def for_throughput() -> dict[str, Settings]:
    graphile = POOL | {"local_queue": 5000, "batch_delay_ms": 5}
    return {
        "awa": {
            "pool": 20,
            "concurrency": 4096,
            "claimers": 2,
            "claim_batch": 1024,
            "deadline_s": 0,
        },
        "bullmq": POOL | {"concurrency": 32, "remove_on_complete": False},
        "graphile-worker": graphile | {"concurrency": 100},
        "graphile-worker-rs": graphile | {"concurrency": 500, "local_queues": 4},
        "pg-boss": POOL | {"batch": 500, "concurrency": 4, "notify": False},
        "pgqueuer": {"pool": 4, "batch": 1000, "concurrency": None},
    }


def for_small_claims(workers: int) -> dict[str, Settings]:
    """No peer may take a task before a worker is free for it. All else is allowed."""
    shared = POOL | {"concurrency": workers}
    graphile = shared | {"local_queue": 0, "batch_delay_ms": 1}
    return {
        "awa": shared | {"claimers": 1, "claim_batch": workers, "deadline_s": 0},
        "bullmq": shared | {"remove_on_complete": False},
        "graphile-worker": graphile,
        "graphile-worker-rs": graphile | {"local_queues": 0, "poll_ms": 1},
        "pg-boss": shared | {"batch": 1, "notify": False},
        "pgqueuer": shared | {"batch": workers // 2},
    }


def for_latency() -> dict[str, Settings]:
    shared = POOL | {"concurrency": 1}
    graphile = shared | {"local_queue": 0, "batch_delay_ms": None}
    return {
        "awa": shared | {"claimers": 1, "claim_batch": 1, "deadline_s": 0},
        "bullmq": shared | {"remove_on_complete": False},
        "graphile-worker": graphile,
        "graphile-worker-rs": graphile | {"local_queues": 0},
        "pg-boss": shared | {"batch": 1, "notify": True},
        "pgqueuer": {"pool": 4, "batch": 10, "concurrency": None},
    }


# By group, the peers that have come first or close to it. `--peers leading` runs only these.
LEADING: dict[str, tuple[str, ...]] = {
    "claims-32": ("graphile-worker", "graphile-worker-rs", "pgqueuer"),
    "claims-10": ("bullmq", "graphile-worker", "graphile-worker-rs"),
    "latency": ("bullmq", "graphile-worker", "graphile-worker-rs"),
    "near-latency": ("graphile-worker", "graphile-worker-rs"),
    "drain": ("awa", "graphile-worker", "graphile-worker-rs"),
}
