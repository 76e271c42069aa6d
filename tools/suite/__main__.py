"""Runs pmud's tests: all stages but soak, or those named. Logs are kept in build-logs/."""

import argparse
import dataclasses
import enum
import sys
import threading
import time
import traceback
from typing import Callable, Optional

from . import stages
from .job import LOGS, Job, Tally


class Lane(enum.Enum):
    """The stages of one lane run in turn, beside those of the others."""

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
    lane: Lane
    needs: Optional[str] = None


STAGES = [
    Stage("build", stages.build, Lane.HOST),
    Stage("build-sanitized", stages.build_sanitized, Lane.SPARE),
    Stage("lint", stages.lint, Lane.SPARE),
    Stage("unit", stages.unit, Lane.HOST, needs="build"),
    Stage("e2e", stages.e2e, Lane.HOST, needs="build"),
    Stage("hardware", stages.hardware, Lane.HOST, needs="build"),
    Stage("unit-sanitized", stages.unit_sanitized, Lane.HOST, needs="build-sanitized"),
    Stage("e2e-sanitized", stages.e2e_sanitized, Lane.HOST, needs="build-sanitized"),
    Stage("fuzz", stages.fuzz, Lane.SPARE, needs="build-sanitized"),
    Stage("guest", stages.guest, Lane.GUEST),
    Stage("soak", stages.soak, Lane.HOST, needs="build"),
]
QUICK = {"lint", "unit", "e2e"}


class Suite:
    def __init__(self, names: set[str], quick: bool) -> None:
        names |= {stage.needs for stage in STAGES if stage.name in names and stage.needs}
        self._stages = [stage for stage in STAGES if stage.name in names]
        self._jobs = {stage.name: Job(stage.name, 10 if stage.lane == Lane.SPARE else 0, quick)
                      for stage in self._stages}
        self._done = {name: threading.Event() for name in names}
        self._printing = threading.Lock()

    def run(self) -> Tally:
        lanes = [threading.Thread(target=self._run_lane, args=[lane], daemon=True) for lane in Lane]
        for lane in lanes:
            lane.start()
        for lane in lanes:
            lane.join()

        total = Tally(failed=sum(not done.is_set() for done in self._done.values()))
        for job in self._jobs.values():
            total.add(job.tally)
        return total

    def _run_lane(self, lane: Lane) -> None:
        for stage in self._stages:
            if stage.lane == lane:
                self._run_stage(stage, self._jobs[stage.name])

    def _run_stage(self, stage: Stage, job: Job) -> None:
        if stage.needs:
            self._done[stage.needs].wait()
        started = time.monotonic()
        try:
            if stage.needs and self._jobs[stage.needs].tally.failed:
                job.record(Tally(), False, f"not run, since {stage.needs} failed")
            else:
                stage.run(job)
        except Exception:
            job.record(Tally(), False, traceback.format_exc())
        self._done[stage.name].set()

        verdict = "FAILED" if job.tally.failed else "ok"
        counts = job.tally if job.tally != Tally() else ""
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
    total = Suite(names, arguments.quick).run()
    print(f"{'all':<23} {time.monotonic() - started:4.0f} s")
    print(total)
    return 1 if total.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
