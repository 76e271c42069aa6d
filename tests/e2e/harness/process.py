"""A running program, on the host or in the guest."""

import abc
import json
import shlex
import signal
import threading
from typing import Any, Callable, Optional

from . import TIMEOUT_S

STDOUT, STDERR = 0, 1


class Process(abc.ABC):
    """Its output is collected as it comes, so it never blocks on a full pipe."""

    pid: int
    # The exit status, or minus the signal that ended it.
    status: int

    def __init__(self, argv: list[str]) -> None:
        self.argv = argv
        self.running = True
        self.output = (bytearray(), bytearray())
        self._consumed = 0
        self._changed = threading.Condition()

    @abc.abstractmethod
    def write(self, data: bytes) -> None:
        """Sends bytes to its standard input."""

    @abc.abstractmethod
    def close_input(self) -> None:
        """Ends its standard input. May be repeated."""

    @abc.abstractmethod
    def _kill(self, pid: int, number: int) -> None:
        """Does kill(2) on its machine."""

    def signal(self, number: int, group: bool = False) -> None:
        """With `group`, signals its descendants too, as a terminal would."""
        if self.running:
            self._kill(-self.pid if group else self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL, group=True)
        self.wait()

    @property
    def stdout(self) -> str:
        return self.output[STDOUT].decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self.output[STDERR].decode(errors="surrogateescape")

    def json(self) -> Any:
        return json.loads(self.stdout)

    def wait(self, timeout: float = TIMEOUT_S) -> int:
        self._wait_for(lambda: False, "its exit", timeout)
        return self.status

    def wait_for_stderr(self, text: str, timeout: float = TIMEOUT_S) -> None:
        self._wait_for(lambda: text in self.stderr, repr(text), timeout)
        if text not in self.stderr:
            raise EOFError(f"ended without saying {text!r}: {self}")

    def read_line(self, timeout: float = TIMEOUT_S) -> bytes:
        """The next line of its standard output, with the newline. Empty once it has ended."""
        output, start = self.output[STDOUT], self._consumed
        self._wait_for(lambda: output.find(b"\n", start) >= 0, "a line", timeout)
        self._consumed = output.find(b"\n", start) + 1 or len(output)
        return bytes(output[start:self._consumed])

    def on_output(self, stream: int, data: bytes) -> None:
        with self._changed:
            self.output[stream].extend(data)
            self._changed.notify_all()

    def on_exit(self, status: int) -> None:
        with self._changed:
            self.status = status
            self.running = False
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool], what: str, timeout: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or not self.running, timeout):
                raise TimeoutError(f"waited {timeout} s for {what}: {self}")

    def __repr__(self) -> str:
        status: Optional[int] = None if self.running else self.status
        return (f"{shlex.join(self.argv)}\nstatus: {status}\n"
                f"stdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-8000:]}")
