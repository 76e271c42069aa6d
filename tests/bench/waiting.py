"""What recording waits costs two threads that do nothing but wake each other."""

import re

from .report import Figures, Settings, alternate, print_ratio
from .rig import Daemon, output, scratch
from .sampling import RECORD


def waiting(settings: Settings) -> None:
    n_switches = settings.seconds * 50_000

    def switch(*recorder: object) -> Figures:
        text = output(*recorder, "taskset", "-c", 0, "perf", "bench", "sched", "pipe", "-T",
                      "-l", n_switches // 2)
        return {"rate": 2 * float(re.findall(r"(\d+) ops/sec", text)[0])}

    def pmud() -> Figures:
        with scratch() as directory, Daemon(directory) as daemon:
            return switch(*daemon.pmuctl, "record", "-e", "off-cpu", "-g", "--")

    def perf() -> Figures:
        with scratch() as directory:
            return switch(*RECORD, "-e", "cs", "-c", 1, "--switch-events", "-g",
                          "-o", directory / "out")

    results = alternate({"pmud": pmud, "perf": perf, "unrecorded": switch}, settings.rounds)
    for peer in "unrecorded", "perf":
        print_ratio("Switches a second, while waits are recorded", results, "rate", "", peer, None)
