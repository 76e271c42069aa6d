"""What an always-on profile costs."""

import contextlib
import os
import shutil
import sqlite3
import time
from pathlib import Path

from .report import Figures, Settings, alternate, print_bound, print_ratio
from .rig import Daemon, cpu_ns, program, pss_bytes, scratch, spawn, wall_ns

DAY_S = 24 * 3600
SEGMENT_S = 300
SAMPLE_TABLES = {"sample_chunks": ["first_ns", "end_ns"], "sample_dictionaries": ["end_ns"],
                 "sample_names": ["end_ns"]}


def begin(daemon: Daemon) -> None:
    daemon.begin(events=["cpu-clock,context-switches,cpu-migrations,page-faults"], profile=True)


def sample_bytes(database: Path) -> int:
    """The pages of the tables and their indexes."""
    with contextlib.closing(sqlite3.connect(database)) as db:
        return int(db.execute("SELECT sum(pgsize - (pagetype = 'leaf' AND path = '/') * unused)"
                              " FROM dbstat WHERE name LIKE 'sample%'").fetchone()[0])


def repeat_samples(database: Path, seconds: int) -> None:
    """Makes the run that long, of copies of its first segment. Only the original is read."""
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        for table, times in SAMPLE_TABLES.items():
            steps = {"batch": 10**6, "segment": 1, **dict.fromkeys(times, SEGMENT_S * 10**9)}
            columns = ", ".join(f"{name} + n * {steps[name]}" if name in steps else name
                                for _, name, *_ in db.execute(f"PRAGMA table_info({table})"))
            db.execute(f"DELETE FROM {table} WHERE segment > 1")
            db.execute("WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies"
                       f" WHERE n < {seconds // SEGMENT_S}) INSERT INTO {table}"
                       f" SELECT {columns} FROM copies CROSS JOIN {table}")


def profile(settings: Settings) -> None:
    def report(directory: Path) -> Figures:
        with Daemon(directory) as daemon:
            return {"wall": wall_ns(*daemon.pmuctl, "report", 1, "--to", f"{SEGMENT_S}s")}

    n_cpus = os.cpu_count() or 1
    with scratch() as week, scratch() as hour:
        with Daemon(week) as daemon, \
                spawn(program("shares-frameless"), 10**7, f"--threads={n_cpus}") as busy:
            begin(daemon)
            time.sleep(10)
            before_ns = cpu_ns(daemon.pids)
            time.sleep(SEGMENT_S - 10)
            share = (cpu_ns(daemon.pids) - before_ns) / ((SEGMENT_S - 10) * 1e9 * n_cpus)
            busy.kill()
        print_bound("Share of a busy machine's CPU, with a profile", [share], "%", 0.003)
        print_bound("Its samples, a day for each CPU",
                    [sample_bytes(daemon.database) * DAY_S / SEGMENT_S / n_cpus], "MB", 50e6)

        (hour / "pmud.db").write_bytes(daemon.database.read_bytes())
        repeat_samples(week / "pmud.db", 7 * DAY_S)
        repeat_samples(hour / "pmud.db", 3600)
        results = alternate({"pmud": lambda: report(week), "of an hour": lambda: report(hour)},
                            settings.rounds * 3, 0.1)
    print_ratio("Report on five minutes of a made-up week", results, "wall", "ms", "of an hour", 2)


def churn(settings: Settings) -> None:
    """A month's short processes, as fast as they will go. One in 100 is a new program."""
    def run(path: Path, *arguments: str) -> None:
        os.waitpid(os.posix_spawn(path, [path.name, *arguments], {"LANG": "C"}), 0)

    n_processes = 1_000_000 * settings.long_seconds // 1200
    parts = []

    with scratch() as directory, Daemon(directory) as daemon:
        begin(daemon)
        for _ in range(10):
            for number in range(n_processes // 10):
                if number % 100 > 0:
                    run(Path("/bin/true"))
                    continue
                # Long enough for half to be sampled. Each stays until the next tenth replaces it.
                new = directory / f"program-{number}"
                new.unlink(missing_ok=True)
                run(Path(shutil.copy(program("burn"), new)), "10")
            parts.append({Path(f"/proc/{pid}/comm").read_text().strip(): pss_bytes([pid])
                          for pid in daemon.pids})

    sizes = [sum(part.values()) for part in parts]
    at_most = ", ".join(f"{name} {size / 1e6:.0f}"
                        for name, size in parts[sizes.index(max(sizes))].items())
    print_bound(f"Memory with the sandboxes (PSS), over {n_processes:,} short processes",
                [max(sizes)], "MB", 64e6,
                f"after a tenth: {sizes[0] / 1e6:.3g} MB; half: {sizes[4] / 1e6:.3g} MB; "
                f"the most is {at_most}")
