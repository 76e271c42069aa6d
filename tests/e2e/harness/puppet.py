"""A program that calls libpmud's in-process functions as told: tests/workloads/puppet.c."""

import json
from pathlib import Path
from typing import Any, Optional

from .machine import Machine, User
from .workloads import Workloads

# The values of enum pmud_quality and enum pmud_method.
EXACT, SCALED, PARTIAL, NOT_COUNTED, UNSUPPORTED = range(5)
DIRECT, SYSCALL = range(2)


class Puppet:
    """`hits` is an event that counts exactly what the command `hit` does."""

    def __init__(self, machine: Machine, socket: Path, user: Optional[User] = None) -> None:
        self.process = machine.spawn(Workloads(machine).command("puppet"), user,
                                     env={"PMUD_SOCKET": socket})
        greeting = json.loads(self.process.read_line())
        self.hits = f"mem:{greeting['watched']}/8:w:u"
        self.signal = greeting["signal"]
        self.session = 0
        self.n_events = 0

    def send(self, *words: object) -> None:
        self.process.write("\t".join(map(str, words)).encode(errors="surrogateescape") + b"\n")

    def attempt(self, *words: object) -> Any:
        self.send(*words)
        line = self.process.read_line()
        assert line, self.process
        return json.loads(line)

    def do(self, *words: object) -> Any:
        answer = self.attempt(*words)
        assert answer["r"] == 0, answer
        return answer

    def open(self, *events: object, timeout_ms: int = 30_000, **config: object) -> Any:
        """Opens a session, and the main thread's counters."""
        answer = self.do("open", "", json.dumps({"events": events, **config}), "", timeout_ms)
        self.session = answer["session"]
        self.n_events = len(answer["events"])
        self.do("thread")
        return answer

    def read(self, *on: object) -> list[tuple[int, int]]:
        """Each event's raw count and quality, which is the same if it is read alone."""
        counts = self.do(*on, "read", self.n_events)["counts"]
        assert all(count["quality"] == count["quality_alone"] for count in counts), counts
        assert all(count["raw"] <= count["raw_alone"] for count in counts), counts
        return [(count["raw"], count["quality"]) for count in counts]

    def region(self, name: str, n_hits: int, units: int = 0, on: tuple[object, ...] = ()) -> None:
        self.do(*on, "begin", name)
        self.do(*on, "hit", n_hits)
        self.do(*on, "end", name, units)

    def exit(self) -> None:
        self.process.close_input()
        assert self.process.wait() == 0, self.process
