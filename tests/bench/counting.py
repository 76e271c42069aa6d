"""What counting costs."""

import json
import os
import statistics
import subprocess
import time

from .report import (Figures, Settings, alternate, amount, print_bound, print_ratio, print_row,
                     spread)
from .rig import (EVENTS, Daemon, database_bytes, family, output, program, pss_bytes,
                  reaped_cpu_ns, scratch, spawn, wake_ups, wall_ns)

N_VALUES = len(EVENTS.split(",")) * (os.cpu_count() or 1)
INTERVAL_NS = 10_000_000


def perf_stat(interval_ms: int, seconds: int, path: object) -> list[object]:
    return ["perf", "stat", "-a", "-A", "-I", interval_ms, "-x,", "-e", EVENTS, "-o", path,
            "--", "sleep", seconds]


def drain(settings: Settings) -> None:
    """Every contender is charged for its whole life, start-up included."""
    n_due = settings.seconds * 10**9 // INTERVAL_NS

    def pmud() -> Figures:
        with scratch() as directory:
            Daemon(directory).__exit__()
            before_ns = reaped_cpu_ns()
            with Daemon(directory) as daemon:
                session = daemon.begin(interval_ms=10, duration_ms=settings.seconds * 1000)
                time.sleep(settings.seconds * 0.9)
                pss = pss_bytes(daemon.pids)
                daemon.call("session.wait", session=session)
            used_ns = reaped_cpu_ns() - before_ns
            with Daemon(directory) as daemon:
                ends_ns = daemon.interval_ends_ns(session)
        late_ns = [end_ns % INTERVAL_NS for end_ns in ends_ns]
        tenth = len(late_ns) // 10
        return {"cpu": used_ns / len(ends_ns), "delivered": len(ends_ns) / n_due, "pss": pss,
                "slide": abs(statistics.median(late_ns[-tenth:]) -
                             statistics.median(late_ns[:tenth]))}

    def perf() -> Figures:
        with scratch() as directory:
            before_ns = reaped_cpu_ns()
            process = spawn(*perf_stat(10, settings.seconds, directory / "out"))
            time.sleep(settings.seconds * 0.9)
            pss = pss_bytes(family(process.pid)[:1])
            process.wait()
            n_drains = (directory / "out").read_text().count("CPU0,") / len(EVENTS.split(","))
        return {"cpu": (reaped_cpu_ns() - before_ns) / n_drains, "delivered": n_drains / n_due,
                "pss": pss}

    def floor() -> Figures:
        before_ns = reaped_cpu_ns()
        output(program("floor"), n_due)
        return {"cpu": (reaped_cpu_ns() - before_ns) / n_due}

    results = alternate({"pmud": pmud, "perf": perf, "floor": floor}, settings.rounds)
    print_ratio("CPU per drain", results, "cpu", "µs", "perf", 0.07)
    print_ratio("CPU per drain", results, "cpu", "µs", "floor", 1)
    print_bound("Drains delivered", results["pmud"]["delivered"], "%", 0.995,
                f"perf: {amount(results['perf']['delivered'], '%')}", at_least=True)
    print_bound("Slide, from the first tenth to the last", results["pmud"]["slide"], "µs", 1e5)
    print_ratio("Memory while counting (PSS)", results, "pss", "MB", "perf", 0.35)


def busy(settings: Settings) -> None:
    """What a program on each CPU loses, interrupts included, beyond what it loses anyway."""
    seconds = settings.seconds

    def spin() -> Figures:
        spinners = [spawn("taskset", "-c", cpu, program("spin"), seconds, streams=subprocess.PIPE)
                    for cpu in os.sched_getaffinity(0)]
        lost, stalled = zip(*(map(int, spinner.communicate()[0].split()) for spinner in spinners))
        return {"lost": sum(lost), "unstalled": 1 - max(stalled) / (seconds * 1000)}

    def pmud() -> Figures:
        with scratch() as directory, Daemon(directory) as daemon:
            session = daemon.begin(interval_ms=1, duration_ms=seconds * 1000)
            figures = spin()
            daemon.call("session.wait", session=session)
            return {**figures, "readings": len(daemon.interval_ends_ns(session))}

    def perf() -> Figures:
        with scratch() as directory:
            process = spawn(*perf_stat(1, seconds, directory / "out"))
            figures = spin()
            process.wait()
            return {**figures, "readings": (directory / "out").read_text().count(",page-faults,") /
                    (os.cpu_count() or 1)}

    results = alternate({"pmud": pmud, "nothing": spin, "perf": perf}, settings.rounds)
    for each in results["pmud"], results["perf"]:
        each["taken"] = [(lost - anyway) / n for lost, anyway, n in
                         zip(each["lost"], results["nothing"]["lost"], each["readings"])]
        each["delivered"] = [n / (seconds * 1000) for n in each["readings"]]
    print_ratio("Time taken from busy programs for a reading at 1 ms", results, "taken", "µs",
                "perf", 0.1)
    print_bound("Readings delivered at 1 ms, under that load", results["pmud"]["delivered"], "%",
                0.999, f"perf: {amount(results['perf']['delivered'], '%')}", at_least=True)
    # A CPU that its hypervisor has stopped takes no interrupt, and so no reading.
    print_row("Milliseconds in which those programs ran, with nothing counting",
              spread(results["nothing"]["unstalled"], "%"), "", "")


def storage(settings: Settings) -> None:
    """At 1 s, many sessions at once stand in for one long run."""
    duration_ms = settings.long_seconds * 1000
    with scratch() as fast, scratch() as slow:
        with Daemon(fast) as first, Daemon(slow) as second:
            sessions = [(first, [first.begin(interval_ms=10, duration_ms=duration_ms)]),
                        (second, [second.begin(duration_ms=duration_ms) for _ in range(200)])]
            n_values = []
            for daemon, ids in sessions:
                for session in ids:
                    daemon.call("session.wait", session=session)
                n_values.append(N_VALUES * sum(len(daemon.interval_ends_ns(each)) for each in ids))
        for interval, directory, n in zip(("10 ms", "1 s"), (fast, slow), n_values):
            print_bound(f"Bytes per value at {interval}, whole file",
                        [database_bytes(directory) / n], "B", 1.2 if directory == fast else 3)


def idle(settings: Settings) -> None:
    with scratch() as directory, Daemon(directory) as daemon:
        daemon.call("session.wait", session=daemon.begin(duration_ms=100))
        time.sleep(2)
        before = wake_ups(daemon.pids)
        time.sleep(settings.seconds)
        print_bound(f"Wake-ups in {settings.seconds} s of idling", [wake_ups(daemon.pids) - before],
                    "", 0)


def stat(settings: Settings) -> None:
    """A second after the last per-task counter is closed, the kernel makes the next open wait."""
    with scratch() as directory, Daemon(directory) as daemon:
        arguments = ["stat", "-e", "task-clock", "--", "true"]
        for pause_s in (0.1, 1.5):
            results = alternate({"pmud": lambda: {"wall": wall_ns(*daemon.pmuctl, *arguments)},
                                 "perf": lambda: {"wall": wall_ns("perf", *arguments)}},
                                settings.rounds * (10 if pause_s < 1 else 3), pause_s)
            print_ratio(f"`stat -- true`, {pause_s} s apart", results, "wall", "ms", "perf", 0.75)


def round_trip(settings: Settings) -> None:
    with scratch() as directory, Daemon(directory) as daemon:
        session = daemon.begin()
        timer = [program("round-trip"), 10_000]
        results = alternate(
            {"pmud": lambda: {"wall": float(output(*timer, daemon.socket, session))},
             "echo and reads": lambda: {"wall": float(output(*timer))}}, settings.rounds * 3, 0.1)
    print_ratio("`session.read` round trip", results, "wall", "µs", "echo and reads", 3)


def library(settings: Settings) -> None:
    with scratch() as directory, Daemon(directory) as daemon:
        rounds = [json.loads(output(program("library-read"), daemon.socket, EVENTS))
                  for _ in range(settings.rounds * 3)]
    results = {name: {"wall": [each[name] for each in rounds]} for name in rounds[0]}
    work = "libpmud read of 6 software events"
    print_ratio(work, results, "wall", "ns", "bare read", 1.03)
    if "PAPI" in results:
        print_ratio(work, results, "wall", "ns", "PAPI", None)
    print_ratio("An empty region of them", results, "wall", "ns", "bare read", None, own="region")


def hundred(settings: Settings) -> None:
    seconds = settings.seconds

    def pmud() -> Figures:
        before_ns = reaped_cpu_ns()
        with scratch() as directory, Daemon(directory) as daemon:
            for session in [daemon.begin(interval_ms=100, duration_ms=seconds * 1000)
                            for _ in range(100)]:
                daemon.call("session.wait", session=session)
        return {"cpu": reaped_cpu_ns() - before_ns}

    def perf() -> Figures:
        before_ns = reaped_cpu_ns()
        with scratch() as directory:
            for process in [spawn(*perf_stat(100, seconds, directory / str(number)))
                            for number in range(100)]:
                process.wait()
        return {"cpu": reaped_cpu_ns() - before_ns}

    results = alternate({"pmud": pmud, "perf": perf}, settings.rounds)
    print_ratio(f"CPU of 100 identical sessions at 100 ms for {seconds} s", results, "cpu", "s",
                "perf", 0.05)
