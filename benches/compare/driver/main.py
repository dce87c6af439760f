"""Runs Turnwise, its peers and the floor in turn on a private Postgres.

A run is named by a pattern such as `soak`, `drain` or '*/turnwise-fair-share*'.
`core` names all that the core targets need.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from pathlib import Path
from time import monotonic
from typing import Any

import report
from peers import LEADING, PEERS
from runs import FLOOR, TURNWISE, Run, all_runs
from server import Server, private_server

# scripts/compare sets these.
BENCHMARK = os.environ.get("TURNWISE_COMPARE_BENCHMARK", "")
INSTALLED = Path(os.environ.get("TURNWISE_COMPARE_DIR", ""))

PEER_COMMANDS: dict[str, list[str | Path]] = {
    "awa": [INSTALLED / "rust/target/release/awa"],
    "bullmq": ["node", INSTALLED / "npm/bullmq.js"],
    "graphile-worker": ["node", INSTALLED / "npm/graphile-worker.js"],
    "graphile-worker-rs": [INSTALLED / "rust/target/release/graphile-worker-rs"],
    "pg-boss": ["node", INSTALLED / "npm/pg-boss.js"],
    "pgqueuer": [
        sys.executable,
        Path(__file__).parents[1] / "peers/pgqueuer_driver.py",
    ],
}

# A run that has lost a task would wait for it for ever.
PATIENCE_S = 240
SOAK_PATIENCE_S = 900
# How often a drain is tried, on an ever larger backlog, until one outlasts the timing.
TRIES = 3


def parse_arguments() -> tuple[argparse.Namespace, list[Run]]:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="RUN", help="make only these runs")
    add("--skip", nargs="+", default=[], metavar="RUN", help="leave these runs out")
    add(
        "--peers",
        nargs="+",
        default=["all"],
        choices=["all", "leading", "none", FLOOR, *PEERS],
        metavar="PEER",
        help="`all` (the default), `none`, some by name, or `leading`: the best few at each measure",
    )
    add("--rounds", type=int, default=3, help="of the short runs (default: 3)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="RUN.SETTING=VALUE",
        help="change a setting, as in drain/pg-boss.batch=1000",
    )
    add("--smoke", action="store_true", help="use tiny sizes, to check that all runs")
    add("--list", action="store_true", help="list the runs and their settings")
    add("--json", action="store_true", help="print each comparison as a line of JSON")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    try:
        return arguments, choose_runs(arguments)
    except ValueError as error:
        parser.error(str(error))


def choose_runs(arguments: argparse.Namespace) -> list[Run]:
    runs = all_runs()

    def named(*patterns: str) -> Iterator[Run]:
        for pattern in patterns:
            found = [run for run in runs if is_named(run, pattern)]
            if not found:
                raise ValueError(f"no run is named {pattern!r}; --list shows them")
            yield from found

    if arguments.smoke:
        for run in runs:
            run.settings |= run.smoke
    for change in arguments.set:
        place, _, value = change.partition("=")
        pattern, _, setting = place.rpartition(".")
        if not (pattern and setting and value):
            raise ValueError(f"--set takes RUN.SETTING=VALUE, not {change!r}")
        with suppress(json.JSONDecodeError):
            value = json.loads(value)
        for run in named(pattern):
            # The Rust benchmark refuses an unknown flag itself.
            if run.system in PEERS and setting not in run.settings:
                raise ValueError(f"{run.name} has no setting {setting!r}")
            run.settings[setting] = value
    wanted, skipped = list(named(*arguments.only)), list(named(*arguments.skip))
    chosen = [run for run in runs if run in wanted and run not in skipped]
    return [run for run in chosen if is_invited(run, arguments.peers)]


def is_named(run: Run, pattern: str) -> bool:
    if pattern == "core":
        return run.core
    return fnmatch(run.name, pattern) or run.group == pattern


def is_invited(run: Run, peers: list[str]) -> bool:
    if run.system == TURNWISE or "all" in peers or run.system in peers:
        return True
    return "leading" in peers and run.system in (FLOOR, *LEADING.get(run.group, ()))


def arguments_of(run: Run) -> list[str]:
    if run.system in PEERS:
        return [json.dumps(run.settings | {"measure": run.measure})]
    flags = {f"--{key.replace('_', '-')}": each for key, each in run.settings.items()}
    return [run.measure] + [
        flag if value is True else f"{flag}={value}"
        for flag, value in flags.items()
        if value is not None and value is not False
    ]


def describe(run: Run) -> list[str]:
    """Its name, and its arguments. With those, the Rust benchmark makes one of its runs alone."""
    return [run.name, " ".join((["--far"] if run.far else []) + arguments_of(run))]


def make_once(run: Run, server: Server) -> dict[str, Any]:
    program = PEER_COMMANDS.get(run.system, [BENCHMARK])
    began = monotonic()
    with server.new_database() as url:
        server.round_trip_ms()  # Forgets the time between runs.
        line = subprocess.check_output(
            [*program, *arguments_of(run)],
            env=os.environ | {"DATABASE_URL": url},
            timeout=SOAK_PATIENCE_S if run.measure == "soak" else PATIENCE_S,
        )
        figures = dict(json.loads(line))
        if run.far:
            figures["round_trip_ms"] = server.round_trip_ms()
    took = monotonic() - began
    print(f"{run.name} ({took:.0f} s): {json.dumps(figures)}", file=sys.stderr)
    return figures


def make(run: Run, server: Server) -> dict[str, Any]:
    """Returns only figures that were timed for as long as the run's settings ask."""
    seconds = float(run.settings.get("seconds") or 0)
    for _ in range(TRIES):
        figures = make_once(run, server)
        if not seconds or figures["timed_s"] >= seconds:
            return figures
        # Later rounds keep the larger backlog.
        enough = figures["tasks"] * seconds / figures["timed_s"]
        run.settings["tasks"] = math.ceil(enough * 1.3)
        print(f"{run.name}: too short, so again on more tasks", file=sys.stderr)
    raise subprocess.SubprocessError(f"no backlog lasted {seconds} s")


def main() -> None:
    arguments, runs = parse_arguments()
    if arguments.list:
        report.print_table([describe(run) for run in runs])
        return
    # Every other round goes backwards, so that a drift in the machine favours nobody.
    repeated = [run for run in runs if run.every_round]
    turns = [run for n in range(arguments.rounds) for run in repeated[:: (-1) ** n]]
    turns += [run for run in runs if not run.every_round]

    results: report.Results = {}
    failed = []
    with ExitStack() as stack:
        servers = {
            far: stack.enter_context(private_server(BENCHMARK, far))
            for far in {run.far for run in runs}
        }
        for run in turns:
            try:
                report.add(results, run.name, make(run, servers[run.far]))
            except subprocess.SubprocessError as error:
                print(f"error: {run.name}: {error}", file=sys.stderr)
                failed.append(run.name)
    (report.print_json if arguments.json else report.print_text)(results)
    if failed:
        sys.exit(f"error: the ratios leave out what failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
