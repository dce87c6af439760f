"""Runs Turnwise, its peers and the floor in turn on one private Postgres.

A run is named by a pattern such as `soak`, `drain` or '*/turnwise-*'.
"""
# The linter runs without the peers installed.
# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from time import monotonic
from urllib.parse import quote

import asyncpg
import report
from runs import Run, in_rounds, once

# scripts/compare sets these.
BENCHMARK = os.environ.get("TURNWISE_COMPARE_BENCHMARK", "")
INSTALLED = Path(os.environ.get("TURNWISE_COMPARE_DIR", ""))

PEER_COMMANDS: dict[str, list[str | Path]] = {
    "graphile-worker": ["node", INSTALLED / "npm/graphile-worker.js"],
    "graphile-worker-rs": [INSTALLED / "rust/target/release/graphile-worker-rs"],
    "pg-boss": ["node", INSTALLED / "npm/pg-boss.js"],
    "pgqueuer": [
        sys.executable,
        Path(__file__).parents[1] / "peers/pgqueuer_driver.py",
    ],
}

# A run that has lost a task would wait for it for ever.
PATIENCE_S = 180
SOAK_PATIENCE_S = 900


def parse_arguments() -> tuple[argparse.Namespace, list[Run]]:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="RUN", help="make only these runs")
    add("--skip", nargs="+", default=[], metavar="RUN", help="leave these runs out")
    add("--rounds", type=int, default=3, help="of drain and latency (default: 3)")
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
    runs = in_rounds() + once()

    def named(*patterns: str) -> Iterator[Run]:
        for pattern in patterns:
            found = [
                run
                for run in runs
                if fnmatch(run.name, pattern) or run.name.startswith(f"{pattern}/")
            ]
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
            if run.peer and setting not in run.settings:
                raise ValueError(f"{run.name} has no setting {setting!r}")
            run.settings[setting] = value
    wanted, skipped = list(named(*arguments.only)), list(named(*arguments.skip))
    return [run for run in runs if run in wanted and run not in skipped]


@contextmanager
def private_cluster() -> Iterator[str]:
    """Yields the folder of the server's socket. The server stops when the pipe closes."""
    with subprocess.Popen(
        [BENCHMARK, "cluster"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        line = server.stdout.readline() if server.stdout else b""
        if not line:
            sys.exit("error: cannot start a private Postgres")
        yield json.loads(line)["socket_dir"]


def url(socket_dir: str, database: str) -> str:
    """In the one form that all the drivers read alike."""
    return f"postgres:///{database}?host={quote(socket_dir)}&port=5432&user=postgres"


async def renew_database(socket_dir: str) -> None:
    """So that no run pays for the vacuum or the checkpoint of the one before."""
    connection = await asyncpg.connect(url(socket_dir, "postgres"))
    await connection.execute("DROP DATABASE IF EXISTS compare WITH (FORCE)")
    await connection.execute("CREATE DATABASE compare")
    await connection.execute("CHECKPOINT")
    await connection.close()


def command(run: Run) -> list[str | Path]:
    if run.peer:
        settings = json.dumps(run.settings | {"measure": run.measure})
        return [*PEER_COMMANDS[run.peer], settings]
    flags = (f"--{key.replace('_', '-')}={each}" for key, each in run.settings.items())
    return [BENCHMARK, run.measure, *flags]


def make(run: Run, socket_dir: str, results: report.Results) -> bool:
    """Adds the run's figures to `results`, and returns whether it succeeded."""
    asyncio.run(renew_database(socket_dir))
    began = monotonic()
    try:
        line = subprocess.check_output(
            command(run),
            env=os.environ | {"DATABASE_URL": url(socket_dir, "compare")},
            timeout=SOAK_PATIENCE_S if run.measure == "soak" else PATIENCE_S,
            text=True,
        ).strip()
    except subprocess.SubprocessError as error:
        print(f"error: {run.name}: {error}", file=sys.stderr)
        return False
    print(f"{run.name} ({monotonic() - began:.0f} s): {line}", file=sys.stderr)
    for name, value in json.loads(line).items():
        if isinstance(value, float):
            results.setdefault(run.name, {}).setdefault(name, []).append(value)
    return True


def main() -> None:
    arguments, runs = parse_arguments()
    if arguments.list:
        report.print_table([[run.name, json.dumps(run.settings)] for run in runs])
        return
    # Every other round goes backwards, so that a drift in the machine favours nobody.
    repeated = [run for run in runs if run.every_round]
    turns = [run for n in range(arguments.rounds) for run in repeated[:: (-1) ** n]]
    turns += [run for run in runs if not run.every_round]

    results: report.Results = {}
    with private_cluster() as socket_dir:
        failed = {run.name for run in turns if not make(run, socket_dir, results)}
    (report.print_json if arguments.json else report.print_text)(results)
    if failed:
        sys.exit(f"error: the ratios leave out what failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
