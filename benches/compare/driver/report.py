"""Turns the runs' figures into ratios, and holds them against the targets."""

import json
import operator
from dataclasses import dataclass
from statistics import median

from targets import Comparison, Figure, comparisons

# By run, then by figure: one value for each round.
Results = dict[str, dict[str, list[float]]]


@dataclass
class Row:
    measure: str
    ratio: float
    value: float
    baseline: float
    against: str
    bound: str | None = None
    target: float | None = None
    met: bool | None = None
    goal: float | None = None
    goal_met: bool | None = None


def add(results: Results, run: str, figures: dict[str, object]) -> None:
    """Keeps what has a median: a figure's name ends in its unit, and a count's does not."""
    for name, value in figures.items():
        if isinstance(value, int | float) and "_" in name:
            results.setdefault(run, {}).setdefault(name, []).append(value)


def evaluate(comparison: Comparison, results: Results) -> Row | None:
    """None unless both sides have run."""

    def medians(figures: list[Figure]) -> list[tuple[float, str]]:
        return [
            (median(results[run][name]), f"{run} {name}")
            for run, name in figures
            if name in results.get(run, {})
        ]

    against, target = comparison.against, comparison.target
    own = medians([comparison.figure])
    rivals = medians(against) if isinstance(against, list) else [(against, "limit")]
    if not own or not rivals:
        return None
    less_is_better = target is not None and target.bound == "<="
    value = own[0][0]
    baseline, rival = (min if less_is_better else max)(rivals)
    if baseline == 0:
        return None
    row = Row(comparison.measure, value / baseline, value, baseline, rival)
    if target:
        reaches = operator.le if less_is_better else operator.ge
        row.bound, row.target, row.goal = target.bound, target.must, target.goal
        row.met = reaches(row.ratio, target.must)
        row.goal_met = None if target.goal is None else reaches(row.ratio, target.goal)
    return row


def rows(results: Results) -> list[Row]:
    return [row for each in comparisons() if (row := evaluate(each, results))]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(bound: str | None, limit: float | None, met: bool | None) -> str:
    return "" if limit is None else f"{bound} {limit:<4} {'yes' if met else 'NO'}"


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

    ratios = [["Measure", "Ratio", "Must reach", "Goal", "Figure", "Baseline", "From"]]
    for row in rows(results):
        must = verdict(row.bound, row.target, row.met)
        goal = verdict(row.bound, row.goal, row.goal_met)
        sides = [number(row.value), number(row.baseline), row.against]
        ratios.append([row.measure, number(row.ratio), must, goal, *sides])
    if len(ratios) > 1:
        print()
        print_table(ratios)


def print_table(table: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
