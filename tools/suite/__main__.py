"""Runs pmud's tests: all stages but soak, or those named. Logs are kept in build-logs/."""

import argparse
import dataclasses
import enum
import os
import sys
import threading
import time
import traceback
from typing import Callable, Optional

from . import stages
from .job import LOGS, Job, Score


class Queue(enum.Enum):
    """The stages of one queue run in turn, beside those of the others."""

    # Tests on the host's clock.
    HOST = enum.auto()
    # The emulator takes one CPU, and keeps time by counting instructions.
    GUEST = enum.auto()
    # Work that can make do with the CPU time that is left.
    SPARE = enum.auto()


@dataclasses.dataclass
class Stage:
    name: str
    run: Callable[[Job], None]
    queue: Queue
    needs: Optional[str] = None
    # Another stage runs the tests that it skips.
    may_skip: bool = False


STAGES = [
    Stage("build", stages.build, Queue.HOST),
    Stage("build-sanitized", stages.build_sanitized, Queue.SPARE),
    Stage("lint", stages.lint, Queue.SPARE),
    Stage("unit", stages.unit, Queue.HOST, needs="build"),
    Stage("e2e", stages.e2e, Queue.HOST, needs="build"),
    Stage("hardware", stages.hardware, Queue.HOST, needs="build", may_skip=True),
    Stage("unit-sanitized", stages.unit_sanitized, Queue.HOST, needs="build-sanitized"),
    Stage("e2e-sanitized", stages.e2e_sanitized, Queue.HOST, needs="build-sanitized"),
    Stage("fuzz", stages.fuzz, Queue.SPARE, needs="build-sanitized"),
    Stage("guest", stages.guest, Queue.GUEST),
    Stage("soak", stages.soak, Queue.HOST, needs="build"),
]
QUICK = {"lint", "unit", "e2e"}
EXIT_INCOMPLETE = 3


class Suite:
    def __init__(self, names: set[str], quick: bool) -> None:
        names |= {stage.needs for stage in STAGES if stage.name in names and stage.needs}
        self._stages = [stage for stage in STAGES if stage.name in names]
        self._jobs = {stage.name: Job(stage.name, 10 if stage.queue == Queue.SPARE else 0, quick)
                      for stage in self._stages}
        self._done = {name: threading.Event() for name in names}
        self._printing = threading.Lock()

    def run(self) -> Score:
        threads = [threading.Thread(target=self._run_queue, args=[queue], daemon=True)
                   for queue in Queue]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

        total = Score(failed=sum(not done.is_set() for done in self._done.values()))
        for job in self._jobs.values():
            total.add(job.score)
        return total

    def mostly_skipped(self, total: Score) -> list[str]:
        return [stage.name for stage in self._stages
                if self._jobs[stage.name].score.is_mostly_skipped
                and (total.is_mostly_skipped or not stage.may_skip)]

    def _run_queue(self, queue: Queue) -> None:
        for stage in self._stages:
            if stage.queue == queue:
                self._run_stage(stage, self._jobs[stage.name])

    def _run_stage(self, stage: Stage, job: Job) -> None:
        if stage.needs:
            self._done[stage.needs].wait()
        started = time.monotonic()
        try:
            if stage.needs and self._jobs[stage.needs].score.failed:
                job.record(Score(), False, f"not run, since {stage.needs} failed")
            else:
                stage.run(job)
        except Exception:
            job.record(Score(), False, traceback.format_exc())
        self._done[stage.name].set()

        verdict = "FAILED" if job.score.failed else "-" if job.score.is_mostly_skipped else "ok"
        counts = job.score if job.score != Score() else ""
        line = f"{stage.name:<16} {verdict:<6} {time.monotonic() - started:4.0f} s  {counts}"
        with self._printing:
            print(line.rstrip(), flush=True)
            for remark in job.remarks:
                print("    " + remark.replace("\n", "\n    "), flush=True)


def main() -> int:
    known = [stage.name for stage in STAGES]
    parser = argparse.ArgumentParser(prog="tools/test", description=__doc__)
    parser.add_argument("--quick", action="store_true",
                        help=f"only {', '.join(sorted(QUICK))}, without the slow tests")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(known):
        parser.error(f"no stage is called {', '.join(sorted(unknown))}")

    names = set(arguments.stages or (QUICK if arguments.quick else set(known) - {"soak"}))
    LOGS.mkdir(exist_ok=True)
    started = time.monotonic()
    print(f"Testing. Each stage reports as it ends, and keeps a log in {LOGS}/.", flush=True)
    suite = Suite(names, arguments.quick)
    total = suite.run()
    print(f"{'all':<23} {time.monotonic() - started:4.0f} s  "
          f"repeats after a stall of the host: {total.repeats}")
    if skipped := suite.mostly_skipped(total):
        print(f"INCOMPLETE: most tests of {', '.join(skipped)} were skipped, for the reasons above."
              + (" Run this as root." if os.geteuid() != 0 else ""))
    print(total)
    return 1 if total.failed else EXIT_INCOMPLETE if skipped else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
