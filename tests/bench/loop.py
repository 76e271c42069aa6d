"""How long one request keeps the event loop from drains and from other clients."""

import platform
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from .report import Settings, print_bound
from .rig import Daemon, output, program, scratch, spawn, wall_ns


def loop_cpu_ns(daemon: Daemon) -> int:
    """The loop is the main thread. Its time is up to date once it sleeps."""
    task = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}")
    while (task / "stat").read_text().rpartition(") ")[2][0] == "R":
        time.sleep(0.001)
    return int((task / "schedstat").read_text().split()[0])


def loop_cost_ns(daemon: Daemon, method: str, params: dict[str, Any]) -> int:
    before_ns = loop_cpu_ns(daemon)
    daemon.call(method, **params)
    return loop_cpu_ns(daemon) - before_ns


def longest_turns_ns(daemon: Daemon, method: str, params: dict[str, Any], n: int) -> list[float]:
    """The n longest of n requests, in CPU time from one of the loop's waits to the next."""
    data = daemon.database.with_name("perf.data")
    wait = "epoll_wait" if platform.machine() == "x86_64" else "epoll_pwait"
    with spawn("perf", "record", "-B", "-e", f"{{syscalls:sys_enter_{wait},task-clock}}:S",
               "-t", daemon.process.pid, "-o", data, "--", "sh", "-c", "echo; cat",
               streams=subprocess.PIPE) as perf:
        assert perf.stdout
        perf.stdout.readline()
        for _ in range(n):
            loop_cost_ns(daemon, method, params)
    lines = output("perf", "script", "-F", "period,event", "-i", data).splitlines()
    return sorted(float(line.split()[0]) for line in lines if "task-clock" in line)[-n:]


def largest_requests(daemon: Daemon) -> list[tuple[str, dict[str, Any]]]:
    """Session 1 is to have thousands of intervals."""
    wall_ns(*daemon.pmuctl, "record", "--name", "maze", "-e", "page-faults", "-c", 1, "-g", "--",
            program("maze"), 6000)
    marked = daemon.begin()
    for number in range(1000):
        daemon.call("session.mark", session=marked, label=f"phase {number}")
    daemon.call("session.stop", session=marked)

    most = {"limit": 10_000}
    return [("session.series", {"session": 1, **most}),
            ("session.samples", {"session": "maze", **most}),
            ("session.profile", {"session": "maze", "by": "stack", **most}),
            ("session.places", {"session": "maze", "all": True}),
            ("session.get", {"session": marked}),
            ("session.list", most),
            ("pmu.status", {}),
            ("pmu.events", most)]


def hold(settings: Settings) -> None:
    """A long answer is sent in several turns of the loop, with others' work in between."""
    n = settings.rounds * 3
    with scratch() as directory:
        output(program("history"), directory / "pmud.db", 1, 4000)
        output(program("history"), directory / "pmud.db", 200, 1)
        with Daemon(directory) as daemon:
            requests = largest_requests(daemon)
            sums = {method: [float(loop_cost_ns(daemon, method, params)) for _ in range(n)]
                    for method, params in requests}
            turns = {method: longest_turns_ns(daemon, method, params, n)
                     for method, params in requests}
    for work, costs in ("longest turn", turns), ("CPU, in all its turns,", sums):
        worst = max(costs, key=lambda method: statistics.median(costs[method]))
        print_bound(f"The loop's {work} for the dearest request", costs[worst], "ms", 2e6,
                    f"`{worst}`")
