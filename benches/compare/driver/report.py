"""Turns the runs' figures into ratios, and holds them against the targets."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from runs import PEERS, POLICIES, SCALE_KEYS, SETUPS

# By run, then by figure: one value for each round.
Results = dict[str, dict[str, list[float]]]
# A run's name and one of its figures.
Figure = tuple[str, str]


@dataclass
class Comparison:
    measure: str
    figure: Figure
    # A constant, or the figures whose best is the baseline.
    against: float | list[Figure]
    at_least: float | None = None
    at_most: float | None = None


@dataclass
class Row:
    measure: str
    ratio: float
    target: float | None
    met: bool | None
    bound: str | None
    value: float
    baseline: float
    against: str


def peers(measure: str, figure: str) -> list[Figure]:
    return [(f"{measure}/{peer}", figure) for peer in PEERS]


def drain(setup: str) -> Figure:
    return f"drain/turnwise-{setup}", "drain_per_s"


def within(run: str, figure: str, baseline: str) -> tuple[Figure, list[Figure]]:
    return (run, figure), [(run, baseline)]


def targets() -> Iterator[Comparison]:
    fastest = peers("drain", "drain_per_s")
    for setup, target in zip(SETUPS, (1.5, 1.5, 1.1), strict=True):
        yield Comparison(f"drain, {setup}", drain(setup), fastest, at_least=target)
    enqueue = ("drain/turnwise-fair-share-10", "enqueue_per_s")
    yield Comparison("bulk enqueue", enqueue, peers("drain", enqueue[1]), at_least=1.5)
    for policy in POLICIES:
        for rank in ("p50", "p99"):
            own = (f"latency/turnwise-{policy}", f"{rank}_ms")
            best = peers("latency", own[1])
            yield Comparison(f"idle latency {rank}, {policy}", own, best, at_most=1)
    for setup in SETUPS:
        share = within(f"policy/{setup}", "policy_ms", "claim_ms")
        yield Comparison(f"time inside the policy, {setup}", *share, at_most=0.05)
    native = within("native", "wasm_us", "native_us")
    yield Comparison("php-compat on 100 candidates, to native", *native, at_most=4)
    scan = ("retries", "scan_per_s")
    yield Comparison("retry scan, to drain", scan, [drain("php-compat")], at_least=0.25)
    for step in (*(f"{policy} claim" for policy in POLICIES), "idle scan"):
        for stage in ("before", "after"):
            name = f"{step}_{stage}".replace(" ", "_").replace("-", "_")
            cost = within("crowd", f"{name}_large_ms", f"{name}_small_ms")
            yield Comparison(f"crowded {step}, {stage} ANALYZE", *cost, at_most=2)
    for keys in SCALE_KEYS:
        cost = within(f"scale/{keys}", "large_ms", "small_ms")
        yield Comparison(f"claim, deep backlog, {keys} keys", *cost, at_most=1.5)
    soak = within("soak", "last_per_s", "first_per_s")
    yield Comparison("soak, last minute to first", *soak, at_least=0.9)
    yield Comparison("host memory, to 100 MB", ("memory", "peak_mb"), 100, at_most=1)
    growth = within("memory", "large_mb", "small_mb")
    yield Comparison("host memory, deep backlog to shallow", *growth, at_most=1.1)


def also_reported() -> Iterator[Comparison]:
    fastest = peers("drain", "drain_per_s")
    floor = [("drain/floor", "drain_per_s")]
    yield Comparison("drain, fair-share-10, to floor", drain("fair-share-10"), floor)
    for name, measure in {
        "claims-of-1000": "claims of 1000",
        "retention": "default retention",
        "100000-keys": "100000 keys",
        "http": "over HTTP",
        **{f"single-{policy}": f"single-task claims, {policy}" for policy in POLICIES},
    }.items():
        yield Comparison(f"drain, {measure}", (f"also/{name}", "drain_per_s"), fastest)
    for policy in POLICIES:
        for phase in ("held", "released"):
            rate = within(f"snapshot/{policy}", f"{phase}_per_s", "before_per_s")
            yield Comparison(f"old snapshot {phase}, {policy}", *rate)


def evaluate(comparison: Comparison, results: Results) -> Row | None:
    """None unless both sides have run."""

    def medians(figures: list[Figure]) -> list[tuple[float, str]]:
        return [
            (median(results[run][name]), f"{run} {name}")
            for run, name in figures
            if run in results
        ]

    against = comparison.against
    own = medians([comparison.figure])
    rivals = medians(against) if isinstance(against, list) else [(against, "limit")]
    if not own or not rivals:
        return None
    value = own[0][0]
    baseline, rival = (max if comparison.at_most is None else min)(rivals)
    ratio = value / baseline
    target, met, bound = None, None, None
    if comparison.at_least is not None:
        target, met, bound = comparison.at_least, ratio >= comparison.at_least, ">="
    if comparison.at_most is not None:
        target, met, bound = comparison.at_most, ratio <= comparison.at_most, "<="
    return Row(comparison.measure, ratio, target, met, bound, value, baseline, rival)


def rows(results: Results) -> list[Row]:
    evaluated = (evaluate(each, results) for each in (*targets(), *also_reported()))
    return [row for row in evaluated if row]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_json(results: Results) -> None:
    for row in rows(results):
        print(json.dumps(vars(row)))


def print_text(results: Results) -> None:
    figures = [["Run", "Figure", "Median", "Lowest", "Highest"]]
    for run, own in results.items():
        for name, values in own.items():
            spread = (median(values), min(values), max(values))
            figures.append([run, name, *map(number, spread)])
    print_table(figures)

    ratios = [["Measure", "Ratio", "Target", "Met", "Against"]]
    for row in rows(results):
        target = f"{row.bound} {row.target}" if row.bound else ""
        met = {True: "yes", False: "NO", None: ""}[row.met]
        ratios.append([row.measure, number(row.ratio), target, met, row.against])
    if len(ratios) > 1:
        print()
        print_table(ratios)


def print_table(table: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
