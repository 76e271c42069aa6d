"""Where a test runs its programs: this host, or the emulated guest."""

import abc
import dataclasses
import os
import re
from pathlib import Path
from typing import Mapping, Optional, Protocol, Sequence, Union

from . import TIMEOUT_S
from .process import Process

# A list of arguments, or a line for the shell.
Command = Union[str, Sequence[object]]
Environment = Optional[Mapping[str, object]]

SANITIZER_REPORT = re.compile(r"^==\d+==.*Sanitizer|: runtime error: ", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class User:
    """An identity that needs no account. Its gid is its uid; groups are numbers or names."""

    uid: int
    groups: Sequence[Union[int, str]] = ()

    def prefix(self) -> list[str]:
        groups = ",".join(map(str, self.groups))
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}",
                f"--groups={groups}" if groups else "--clear-groups"]


class Stream(Protocol):
    """A connection to a Unix socket."""

    # The process that the other side sees as its peer.
    pid: int

    def write(self, data: bytes) -> None: ...
    def read_line(self, timeout: float = TIMEOUT_S) -> bytes: ...
    def close_input(self) -> None: ...
    def kill(self) -> None: ...


class Machine(abc.ABC):
    """Lasts for one test, and then ends whatever that test left running."""

    emulated: bool
    # A directory for this test alone, in which every uid may make files.
    directory: Path
    pmud: Path
    pmuctl: Path
    workloads: Path

    def __init__(self) -> None:
        self._processes: list[Process] = []

    @abc.abstractmethod
    def _spawn(self, argv: list[str]) -> Process:
        """Starts a program in a process group of its own."""

    def spawn(self, command: Command, user: Optional[User] = None,
              env: Environment = None) -> Process:
        argv = ["sh", "-ec", command] if isinstance(command, str) else list(map(str, command))
        if env:
            argv = ["env", *(f"{name}={value}" for name, value in env.items()), *argv]
        process = self._spawn(user.prefix() + argv if user else argv)
        self._processes.append(process)
        return process

    def run(self, command: Command, user: Optional[User] = None, env: Environment = None,
            input: Union[str, bytes] = b"", check: bool = True,
            timeout: float = TIMEOUT_S) -> Process:
        """Runs a program to its end. With `check`, a status other than 0 fails the test."""
        process = self.spawn(command, user, env)
        process.write(input.encode() if isinstance(input, str) else input)
        process.close_input()
        status = process.wait(timeout)
        assert status == 0 or not check, f"failed: {process}"
        return process

    def read(self, path: Union[str, Path]) -> str:
        return self.run(["cat", path]).stdout

    def write(self, path: Union[str, Path], content: Union[str, bytes]) -> None:
        self.run(["sh", "-c", 'cat >"$0"', path], input=content)

    def names_in(self, path: Union[str, Path]) -> list[str]:
        return self.run(["ls", "-A", path]).stdout.splitlines()

    def copy_in(self, source: Path) -> Path:
        """Copies one of the host's files into the test's directory, as an executable."""
        target = self.directory / source.name
        self.run(["install", "/dev/stdin", target], input=source.read_bytes())
        return target

    def online_cpus(self) -> list[int]:
        spans = [span.split("-") for span in self.read("/sys/devices/system/cpu/online").split(",")]
        return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]

    def connect(self, path: Path, user: Optional[User] = None) -> Stream:
        return self.relay(path, user)

    def relay(self, path: Path, user: Optional[User] = None) -> Process:
        """Connects through a process of its own, which may be killed."""
        relay = self.spawn(["socat", "-d", "-d", "-t", TIMEOUT_S, "-,shut-close",
                            f"UNIX-CONNECT:{path}"], user)
        try:
            relay.wait_for_stderr("starting data transfer loop")
        except EOFError as error:
            raise ConnectionError(relay.stderr) from error
        return relay

    def close(self) -> None:
        """Fails if a sanitizer has reported on any program."""
        for process in self._processes:
            process.kill()
            process.close_input()
        for process in self._processes:
            assert not SANITIZER_REPORT.search(process.stderr), \
                f"{os.path.basename(process.argv[0])}: {process.stderr}"
