"""How often a 3% gate is right, under a load that drifts."""

import collections
import contextlib
import json
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

from .report import Settings, check, print_row
from .rig import Daemon, output

N_TRIALS = 100
N_TURNS = 800_000
# Static, so that little of its few milliseconds is start-up.
SOURCE = """
#include <stdlib.h>
int main(int argc, char **argv)
{
        unsigned long x = 2;
        for (long n = atol(argv[1]); n > 0; n--)
                x = x * x * x + 1;
        return x == 7;
}
"""
LIMIT = 0.03
PLANTED = 0.06


def load() -> None:
    """Copies memory for a part of every 10 ms. That part wanders, and now and then jumps."""
    chance, block, duty = random.Random(1), bytearray(4 << 20), 0.5
    while True:
        duty = chance.choice([0, 1]) if chance.random() < 0.03 else duty + chance.gauss(0, 0.05)
        duty = min(max(duty, 0), 1)
        end = time.monotonic() + duty * 0.01
        while time.monotonic() < end:
            block = block[:]
        time.sleep((1 - duty) * 0.01)


@contextlib.contextmanager
def drifting_load() -> Iterator[None]:
    process = multiprocessing.Process(target=load)
    process.start()
    try:
        yield
    finally:
        process.kill()


def build(directory: Path) -> Path:
    (directory / "spin.c").write_text(SOURCE)
    output("cc", "-O2", "-static", "-o", directory / "spin", directory / "spin.c")
    return directory / "spin"


def compare(daemon: Daemon, base: str, other: str, *options: object) -> Any:
    argv = [*daemon.pmuctl, "compare", "--json", "-e", "task-clock", *options, base, other]
    return json.loads(subprocess.run(list(map(str, argv)), capture_output=True).stdout)


def hyperfine(directory: Path, base: str, other: str, n_runs: int) -> dict[str, bool]:
    """Whether its means fail the gate."""
    output("hyperfine", "-N", "--warmup", 1, "--runs", n_runs, "--export-json",
           directory / "result", base, other)
    a, b = json.loads((directory / "result").read_text())["results"]
    return {"wall": b["mean"] > a["mean"] * (1 + LIMIT),
            "cpu": b["user"] + b["system"] > (a["user"] + a["system"]) * (1 + LIMIT)}


def gate(settings: Settings) -> None:
    """hyperfine follows each trial at once, with as many runs as compare took."""
    # In memory, since a sync after every run would only make it take longer.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path, Daemon(Path(path)) as daemon:
        spin = build(Path(path))
        base = f"{spin} {N_TURNS}"
        # Start-up is a part of the time, so 6% more time takes over 6% more turns.
        doubled = compare(daemon, base, f"{spin} {2 * N_TURNS}", "-r", 200)["comparisons"][0]
        more = round(N_TURNS * (1 + PLANTED / doubled["events"][0]["relative_change"]))
        others = {"equal": base, "slower": f"{spin} {more}"}
        counts = {name: collections.Counter[str]() for name in others}
        pairs: dict[str, list[int]] = {name: [] for name in others}

        with drifting_load():
            for name, other in list(others.items()) * N_TRIALS:
                result = compare(daemon, base, other, f"--fail-above=task-clock={LIMIT:.0%}")
                counts[name].update([result["outcome"]])
                counts[name].update(hyperfine(Path(path), base, other, result["pairs"]))
                pairs[name].append(result["pairs"])

    for name, work, target, met in [
            ("equal", "Equal programs that fail a 3% gate", "≤ 2", counts["equal"]["failed"] <= 2),
            ("slower", "Planted 6% that fail it", "≥ 95", counts["slower"]["failed"] >= 95)]:
        count = counts[name]
        print_row(f"{work}, of {N_TRIALS}",
                  f"{count['failed']} ({count['undecided']} undecided; a median of "
                  f"{statistics.median(pairs[name]):g} pairs, at most {max(pairs[name])})",
                  f"hyperfine's means: {count['cpu']} by CPU time, {count['wall']} by wall time",
                  "")
        check(work, target, met)
