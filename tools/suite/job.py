"""What one stage has run, and how that went."""

import dataclasses
import subprocess
from pathlib import Path

LOGS = Path("build-logs")
TIMEOUT_S = 3600


@dataclasses.dataclass
class Score:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    repeats: int = 0

    def add(self, other: "Score") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped
        self.repeats += other.repeats

    @property
    def is_mostly_skipped(self) -> bool:
        return self.skipped > self.passed + self.failed

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


class Job:
    def __init__(self, name: str, niceness: int, quick: bool) -> None:
        self.name = name
        self.quick = quick
        self.score = Score()
        # What the reader must see: the output of what failed, and each skip and repeat.
        self.remarks: list[str] = []
        self._niceness = niceness
        self._log = LOGS / f"{name}.log"
        self._log.write_text("")

    def capture(self, *command: object) -> "subprocess.CompletedProcess[str]":
        """Runs a command, and leaves the verdict to the caller."""
        argv = ["nice", "-n", self._niceness, "timeout", "--foreground", TIMEOUT_S, *command]
        finished = subprocess.run(list(map(str, argv)), stdin=subprocess.DEVNULL, errors="replace",
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with self._log.open("a") as log:
            log.write(f"$ {' '.join(map(str, command))}\n{finished.stdout}")
        return finished

    def record(self, score: Score, succeeded: bool, output: str) -> bool:
        """A failure that no test case accounts for, such as a crash, counts as one."""
        if not succeeded:
            score.failed = max(score.failed, 1)
        if score.failed:
            self.remarks.append("\n".join(output.splitlines()[-300:]))
        self.score.add(score)
        return not score.failed

    def prepare(self, *command: object) -> bool:
        """A step that is no test: only its failure counts."""
        finished = self.capture(*command)
        return self.record(Score(), finished.returncode == 0, finished.stdout)

    def check(self, *command: object) -> None:
        """A command that is one test."""
        finished = self.capture(*command)
        succeeded = finished.returncode == 0
        self.record(Score(passed=int(succeeded)), succeeded, finished.stdout)
