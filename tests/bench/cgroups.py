"""What a row for each of many cgroups costs."""

import os
import time
from pathlib import Path

from .report import Figures, Settings, alternate, print_ratio, print_row, spread
from .rig import EVENTS, Daemon, cpu_ns, output, program, scratch, spawn

N_CGROUPS = 200
N_SWITCHES = 30_000


def cgroups(settings: Settings) -> None:
    top = Path(output("findmnt", "-nt", "cgroup2", "-o", "TARGET").split()[0]) / \
        f"pmud-bench-{os.getpid()}"
    members = [top / str(number) for number in range(N_CGROUPS)]

    def switch() -> Figures:
        return {name: float(output(program("switches"), N_SWITCHES, members[0], other))
                for name, other in [("within", members[0]), ("between", members[-1])]}

    def pmud() -> Figures:
        with scratch() as directory, Daemon(directory) as daemon:
            daemon.begin({"cgroup": f"{top.name}/*"})
            figures = switch()
            before_ns = cpu_ns([daemon.process.pid])
            time.sleep(3)
            return {**figures, "cpu": (cpu_ns([daemon.process.pid]) - before_ns) / 3e9}

    def perf() -> Figures:
        process = spawn("prlimit", "--nofile=16384", "perf", "stat", "-a", "-e", EVENTS,
                        "--for-each-cgroup", f"^{top.name}/")
        time.sleep(2)
        figures = switch()
        assert process.poll() is None, "perf failed"
        process.kill()
        process.wait()
        return figures

    try:
        for member in members:
            member.mkdir(parents=True)
        results = alternate({"pmud": pmud, "perf": perf, "no counters": switch}, settings.rounds)
    finally:
        output("find", top, "-depth", "-type", "d", "-delete")

    for kind, work in [("within", "within one"), ("between", "between two")]:
        for peer in "no counters", "perf":
            print_ratio(f"A context switch {work} of {N_CGROUPS} counted cgroups", results, kind,
                        "ns", peer, None)
    print_row(f"Share of a CPU that pmud takes for {N_CGROUPS} cgroups at 1 s",
              spread(results["pmud"]["cpu"], "%"), "", "")
