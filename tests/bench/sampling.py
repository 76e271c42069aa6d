"""What recording and reporting cost."""

import contextlib
import re
from pathlib import Path
from typing import Iterator

from .growth import TENTH, delay_during, print_growth
from .report import Figures, Settings, alternate, print_bound, print_ratio
from .rig import (Daemon, cpu_ns, database_bytes, field_sum, output, program, reaped_cpu_ns,
                  scratch, spawn, wall_ns)

# Without the last option, perf also copies each binary into ~/.debug.
RECORD = ["perf", "record", "--no-bpf-event", "--no-buildid-cache"]


@contextlib.contextmanager
def busy_process(n_threads: int) -> Iterator[int]:
    """It is reaped only afterwards, so that its CPU time is not taken for the collector's."""
    with spawn(program("shares"), 10**7, f"--threads={n_threads}") as process:
        try:
            yield process.pid
        finally:
            process.kill()


def perf_samples(path: object) -> int:
    statistics = output("perf", "report", "--stats", "-i", path)
    return int(re.findall(r"SAMPLE events: +(\d+)", statistics)[0])


def pmud_samples(daemon: Daemon) -> int:
    return int(daemon.call("session.read", session="last")["events"][0]["samples"])


def record(settings: Settings) -> None:
    with scratch() as directory, Daemon(directory) as daemon:
        results = alternate(
            {"pmud": lambda: {"wall": wall_ns(*daemon.pmuctl, "record", "--", "true")},
             "perf": lambda: {"wall": wall_ns(*RECORD, "-o", directory / "out", "--", "true")}},
            settings.rounds * 5, 0.1)
    print_ratio("`record -- true`", results, "wall", "ms", "perf", 0.2)


def collect(settings: Settings) -> None:
    """Each is charged for its whole life, and pmud for the naming that perf leaves until later."""
    arguments = ["-e", "cpu-clock", "-F", 10_000, "-g", "-p"]

    def pmud() -> Figures:
        with scratch() as directory:
            Daemon(directory).__exit__()
            before_ns = reaped_cpu_ns()
            with Daemon(directory) as daemon:
                wall_ns(*daemon.pmuctl, "record", *arguments, pid,
                        "--duration", f"{settings.seconds}s")
                n_samples = pmud_samples(daemon)
            return {"cpu": (reaped_cpu_ns() - before_ns) / n_samples,
                    "bytes": database_bytes(directory) / n_samples}

    def perf() -> Figures:
        with scratch() as directory:
            before_ns, path = reaped_cpu_ns(), directory / "out"
            wall_ns(*RECORD, "-z", "-o", path, *arguments, pid, "--", "sleep", settings.seconds)
            used_ns, n_samples = reaped_cpu_ns() - before_ns, perf_samples(path)
            return {"cpu": used_ns / n_samples, "bytes": path.stat().st_size / n_samples}

    with busy_process(1) as pid:
        results = alternate({"pmud": pmud, "perf": perf}, settings.rounds)
    print_ratio("Collector CPU per sample, stacks at 10 kHz", results, "cpu", "ns", "perf", 1)
    print_ratio("Bytes per sample, whole file", results, "bytes", "B", "perf", 1)


def report(settings: Settings) -> None:
    """A new daemon answers each report, so that none comes from a cache."""
    arguments = ["-e", "cpu-clock", "-F", 25_000, "-g", "-p"]

    def pmud() -> Figures:
        with Daemon(directory) as daemon:
            return {"wall": wall_ns(*daemon.pmuctl, "report", "last") * 1e6 / pmud_samples(daemon)}

    def perf() -> Figures:
        return {"wall": wall_ns("perf", "report", "--stdio", "-i", path) * 1e6 / n_perf_samples}

    with scratch() as directory:
        path = directory / "out"
        with busy_process(2) as pid, Daemon(directory) as recorder:
            wall_ns(*recorder.pmuctl, "record", *arguments, pid, "--duration", "20s")
            wall_ns(*RECORD, "-z", "-o", path, *arguments, pid, "--", "sleep", 20)
        n_perf_samples = perf_samples(path)
        results = alternate({"pmud": pmud, "perf": perf}, settings.rounds)
    print_ratio("Report, per million samples", results, "wall", "ms", "perf", 0.2)


def sqlite(settings: Settings) -> None:
    """The CPU is that of pmuctl and the daemon together. CSV spells every sample out."""
    def export(form: str) -> Figures:
        path = directory / f"export.{form}"
        options = ["--table", "samples"] if form == "csv" else []
        before_ns = reaped_cpu_ns() + cpu_ns(daemon.pids)
        wall_ns(*daemon.pmuctl, "export", "last", "--format", form, *options, "-o", path)
        return {"cpu": (reaped_cpu_ns() + cpu_ns(daemon.pids) - before_ns) / n_samples,
                "bytes": path.stat().st_size / n_samples}

    with scratch() as directory, Daemon(directory) as daemon:
        with busy_process(2) as pid:
            wall_ns(*daemon.pmuctl, "record", "-e", "cpu-clock", "-F", 25_000, "-g", "-p", pid,
                    "--duration", f"{settings.seconds}s")
        n_samples = pmud_samples(daemon)
        results = alternate({"pmud": lambda: export("sqlite"), "CSV": lambda: export("csv")},
                            settings.rounds)
    print_ratio("SQLite export, CPU per sample with a stack", results, "cpu", "ns", "CSV", None)
    print_ratio("SQLite export, bytes per sample with a stack", results, "bytes", "B", "CSV", 0.2)


def distinct(settings: Settings) -> None:
    """Nearly every sample has a stack of its own, which is the worst case for a reader."""
    size = 500_000
    arguments = ["-e", "page-faults", "-c", 1, "-g", "--", program("maze")]
    csv = ["--format", "csv", "--table", "samples"]

    def record_whole(recorder: Daemon, n_faults: int) -> None:
        """The workload is about as fast as the collector, so a try may overrun the ring."""
        for _ in range(10):
            wall_ns(*recorder.pmuctl, "record", "--name", f"maze-{n_faults}",
                    "--buffer", 2048, *arguments, n_faults)
            if pmud_samples(recorder) >= 0.99 * n_faults:
                return
            recorder.call("session.delete", session="last")
        raise RuntimeError("pmud lost samples; the machine is not quiet")

    def pmud(n_faults: int) -> Figures:
        name = f"maze-{n_faults}"
        with Daemon(directory) as daemon:
            return {"report": wall_ns(*daemon.pmuctl, "report", name),
                    "flame_graph": wall_ns(*daemon.pmuctl, "export", name, "--format", "svg"),
                    "CSV": wall_ns(*daemon.pmuctl, "export", name, *csv),
                    "peak_memory": 1024 * field_sum([Path(f"/proc/{daemon.process.pid}/status")],
                                                    "VmHWM")}

    def perf() -> Figures:
        return {"report": wall_ns("perf", "report", "--stdio", "-i", path),
                "CSV": wall_ns("perf", "script", "-i", path)}

    with scratch() as directory:
        path = directory / "out"
        with Daemon(directory) as recorder:
            for n_faults in size, size // 10:
                record_whole(recorder, n_faults)
        wall_ns(*RECORD, "-z", "-m", "2M", "-o", path, *arguments, size // 10)
        if perf_samples(path) < 0.99 * size / 10:
            raise RuntimeError("perf lost samples; the machine is not quiet")

        results = alternate({"pmud": lambda: pmud(size), TENTH: lambda: pmud(size // 10),
                             "perf": perf}, settings.rounds, 0.1)
        delay_ns = delay_during(directory, "export", f"maze-{size}", *csv)

    work = f"{size // 10:,} distinct stacks"
    print_ratio(f"Report on {work}", results, "report", "ms", "perf", 0.2, TENTH)
    print_ratio(f"CSV of {work}, beside `perf script`", results, "CSV", "ms", "perf", None, TENTH)
    print_growth(f"{size:,} distinct stacks", results,
                 report="ms", flame_graph="ms", CSV="ms", peak_memory="MB")
    print_bound("Latest drain while they are exported as CSV", [delay_ns], "ms", 1e7)
