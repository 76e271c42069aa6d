"""Measures how long the host stands still, as when its hypervisor runs something else.

It is a process of its own, where pytest's interpreter lock cannot hold it up.
"""

import contextlib
import os
import subprocess
import sys
import threading
import time


def hurry(tid: int, priority: int) -> None:
    """Puts a thread, and those it starts, before all ordinary load, where that is permitted."""
    with contextlib.suppress(PermissionError, ProcessLookupError):
        os.sched_setscheduler(tid, os.SCHED_RR, os.sched_param(priority))


class Witness:
    def __init__(self) -> None:
        self._process = subprocess.Popen([sys.executable, "-I", __file__], text=True, bufsize=1,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def watch(self, period_s: float) -> float:
        """Gives the longest stall since the last call, and from now on looks this often."""
        assert self._process.stdout
        print(period_s, file=self._process.stdin)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


class Sleepers:
    """A thread on each CPU that notes how late it wakes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._period_s = 1.0
        self._longest_s = 0.0
        self._due: dict[int, float] = {}
        for cpu in os.sched_getaffinity(0):
            threading.Thread(target=self._sleep_on, args=[cpu], daemon=True).start()

    def watch(self, period_s: float) -> float:
        with self._changed:
            # A stall may not be over yet.
            longest_s = max([self._longest_s,
                             *(time.monotonic() - due for due in self._due.values())])
            self._period_s, self._longest_s = period_s, 0.0
            self._changed.notify_all()
        return longest_s

    def _sleep_on(self, cpu: int) -> None:
        os.sched_setaffinity(0, {cpu})
        with self._changed:
            while True:
                self._due[cpu] = time.monotonic() + self._period_s
                self._changed.wait(self._period_s)
                self._longest_s = max(self._longest_s, time.monotonic() - self._due[cpu])


if __name__ == "__main__":
    hurry(0, 2)
    sleepers = Sleepers()
    for line in sys.stdin:
        print(sleepers.watch(float(line)), flush=True)
