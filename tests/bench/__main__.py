"""Runs pmud beside its peers, and prints a Markdown table. It needs root and a quiet machine."""

import argparse
import os
import platform
import re
from pathlib import Path

from . import (browser, cgroups, counting, flight, gate, growth, loop, sampling, tables, unwinding,
               waiting)
from .report import Settings, print_header
from .rig import output

BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (
    counting.drain, counting.busy,
    counting.storage, counting.idle, counting.stat, counting.round_trip,
    counting.library, loop.hold,
    counting.hundred, sampling.record, sampling.collect, sampling.report, sampling.distinct,
    sampling.sqlite,
    cgroups.cgroups, unwinding.whole, unwinding.unwind, waiting.waiting,
    flight.profile, flight.churn, tables.tables,
    growth.sessions, growth.month, growth.threads, growth.cpus, browser.flame, gate.gate)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--seconds", type=int, default=20, help="the length of a run (20)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender (3)")
    parser.add_argument("--long-seconds", type=int, default=1200,
                        help="for `storage`, and `churn` scales with it (1200)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    if os.geteuid() != 0:
        parser.error("counting whole CPUs needs root")

    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} CPUs, {model[0] if model else platform.machine()}, "
          f"Linux {platform.release()}, {output('perf', '--version').strip()}\n")
    print_header()
    for name in options.names or BENCHMARKS:
        BENCHMARKS[name](Settings(options.seconds, options.rounds, options.long_seconds))


main()
