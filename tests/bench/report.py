"""Takes turns among contenders, and prints medians with their range."""

import collections
import dataclasses
import statistics
import sys
import time
from typing import Callable, Optional

Figures = dict[str, float]
# By contender and figure, one value a round.
Results = dict[str, dict[str, list[float]]]

UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "MB": 1e6, "B": 1, "%": 0.01, "": 1}


@dataclasses.dataclass
class Settings:
    seconds: int
    rounds: int
    long_seconds: int


def alternate(contenders: dict[str, Callable[[], Figures]], rounds: int,
              pause_s: float = 0.5) -> Results:
    """Each gets the same pause before it, and the order reverses every round."""
    results: Results = {name: collections.defaultdict(list) for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[::-1 if number % 2 else 1]:
            time.sleep(pause_s)
            for figure, value in contenders[name]().items():
                results[name][figure].append(value)
    return results


def digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def amount(values: list[float], unit: str) -> str:
    return f"{digits(statistics.median(values) / UNITS[unit])} {unit}".strip()


def spread(values: list[float], unit: str = "") -> str:
    low, high = (digits(pick(values) / UNITS[unit]) for pick in (min, max))
    return amount(values, unit) + (f" ({low} to {high})" if low != high else "")


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header() -> None:
    print_row("Work", "pmud", "Beside", "Ratio")
    print_row(*["---"] * 4)


def check(work: str, bound: str, holds: bool) -> None:
    """Apart from the table, which is what the manual takes."""
    if not holds:
        print(f"{work}: the aim is {bound}", file=sys.stderr)


def print_ratio(work: str, results: Results, figure: str, unit: str, peer: str,
                at_most: Optional[float], own: str = "pmud") -> None:
    ours, theirs = results[own][figure], results[peer][figure]
    ratios = [mine / other for mine, other in zip(ours, theirs)]
    print_row(work, amount(ours, unit), f"{peer}: {amount(theirs, unit)}", spread(ratios))
    if at_most:
        check(work, f"a ratio ≤ {at_most:g}", statistics.median(ratios) <= at_most)


def print_bound(work: str, values: list[float], unit: str, bound: float, beside: str = "",
                at_least: bool = False) -> None:
    middle = statistics.median(values)
    print_row(work, spread(values, unit), beside, "")
    check(work, f"{'≥' if at_least else '≤'} {amount([bound], unit)}",
          middle >= bound if at_least else middle <= bound)
