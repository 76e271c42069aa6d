"""Whether ten times the work takes more than ten times the time or memory."""

import contextlib
import functools
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

from .report import (Figures, Results, Settings, alternate, check, print_bound, print_ratio,
                     print_row, spread)
from .rig import Daemon, cpu_ns, output, program, pss_bytes, scratch, spawn, wall_ns

MONTH_S = 30 * 24 * 3600
TENTH = "a tenth"


def at_two_sizes(measure: Callable[[int], Figures], size: int, rounds: int) -> Results:
    return alternate({"pmud": functools.partial(measure, size),
                      TENTH: functools.partial(measure, size // 10)}, rounds, 0.1)


def print_growth(work: str, results: Results, **units: str) -> None:
    for figure, unit in units.items():
        print_ratio(f"{work}: {figure.replace('_', ' ')}", results, figure, unit, TENTH, 10)


def delay_during(directory: Path, *arguments: object) -> float:
    """The latest that a 10 ms drain comes while pmuctl does that, for up to 20 s."""
    with Daemon(directory) as daemon:
        daemon.begin(interval_ms=10)
        with spawn(*daemon.pmuctl, *arguments) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                if process.wait(20) != 0:
                    raise RuntimeError(f"pmuctl {arguments[0]} failed")
            process.terminate()
        return float(daemon.cost()["max_drain_delay_ns"])


def with_history(stack: contextlib.ExitStack, n_sessions: int, seconds: int) -> Path:
    directory = stack.enter_context(scratch())
    output(program("history"), directory / "pmud.db", n_sessions, seconds)
    return directory


def sessions(settings: Settings) -> None:
    def measure(size: int) -> Figures:
        start_ns = time.monotonic_ns()
        with Daemon(directories[size]) as daemon:
            return {"start_up": time.monotonic_ns() - start_ns,
                    "sessions": wall_ns(*daemon.pmuctl, "sessions"),
                    "show": wall_ns(*daemon.pmuctl, "show", size // 2),
                    "memory": pss_bytes(daemon.pids)}

    with contextlib.ExitStack() as stack:
        directories = {size: with_history(stack, size, 3) for size in (10_000, 100_000)}
        print_growth("100,000 made-up sessions",
                     at_two_sizes(measure, 100_000, settings.rounds * 3),
                     start_up="ms", sessions="ms", show="ms", memory="MB")
        print_bound("Latest drain while all are listed",
                    [delay_during(directories[100_000], "sessions", "--all", "--json")], "ms", 1e7)


def month(settings: Settings) -> None:
    def measure(size: int) -> Figures:
        with Daemon(directories[size]) as daemon:
            return {"show": wall_ns(*daemon.pmuctl, "show", 1),
                    "HTML_page": wall_ns(*daemon.pmuctl, "export", 1, "--format", "html"),
                    "memory": pss_bytes(daemon.pids)}

    with contextlib.ExitStack() as stack:
        directories = {size: with_history(stack, 1, size) for size in (MONTH_S // 10, MONTH_S)}
        print_growth("A made-up month at 1 s", at_two_sizes(measure, MONTH_S, settings.rounds),
                     show="ms", HTML_page="ms", memory="MB")
        print_bound("Latest drain while it is exported as CSV",
                    [delay_during(directories[MONTH_S], "export", 1, "--format", "csv")], "ms", 1e7)


def threads(settings: Settings) -> None:
    def measure(size: int) -> Figures:
        with spawn(program("crew"), streams=subprocess.PIPE) as crew, \
                scratch() as directory, Daemon(directory) as daemon:
            assert crew.stdin and crew.stdout
            crew.stdin.write(b"+" * size)
            crew.stdin.flush()
            for _ in range(size):
                crew.stdout.readline()

            start_ns = time.monotonic_ns()
            daemon.begin({"pid": crew.pid}, interval_ms=100)
            attach_ns, before_ns = time.monotonic_ns() - start_ns, cpu_ns(daemon.pids)
            time.sleep(2)
            return {"attach": attach_ns, "memory": pss_bytes(daemon.pids),
                    "CPU_per_drain": (cpu_ns(daemon.pids) - before_ns) / daemon.cost()["drains"]}

    print_growth("1,000 threads", at_two_sizes(measure, 1000, settings.rounds),
                 attach="ms", CPU_per_drain="µs", memory="MB")


def cpus(settings: Settings) -> None:
    """Timers take the readings if the events fit on the 6 counters, and the daemon if not."""
    def measure(n_hardware: int, size: int) -> Figures:
        with scratch() as directory:
            return dict(json.loads(output(program("simulated"), directory / "pmud.db", size,
                                          n_hardware, settings.seconds)))

    for n_hardware, how in (5, "by timers"), (10, "multiplexed"):
        work = f"256 CPUs × 20 events, simulated, {how}"
        results = at_two_sizes(functools.partial(measure, n_hardware), 256, settings.rounds)
        print_growth(work, results, CPU_per_drain="µs", heap="MB")
        check(f"{work}: CPU per drain", "≤ 500 µs",
              statistics.median(results["pmud"]["CPU_per_drain"]) <= 5e5)
        print_row(f"{work}: reads per drain", spread(results["pmud"]["reads_per_drain"]), "", "")
        for method in "session.read", "session.stop", "session.get":
            print_bound(f"{work}: the loop's CPU for `{method}`", results["pmud"][method], "ms",
                        2e6)
