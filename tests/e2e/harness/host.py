"""The machine that pytest runs on."""

import contextlib
import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Optional, Union

from . import TIMEOUT_S
from .machine import Machine, Stream, User
from .process import STDERR, STDOUT, Process


class HostProcess(Process):
    def __init__(self, argv: list[str], directory: Path) -> None:
        super().__init__(argv)
        reader, self._input = os.pipe()
        # Nothing may reach a daemon or a history that the person running the tests has.
        env = dict(os.environ, PMUD_SOCKET=f"{directory}/absent.sock",
                   XDG_STATE_HOME=f"{directory}/state", UBSAN_OPTIONS="print_stacktrace=1")
        try:
            self._child = subprocess.Popen(argv, stdin=reader, stdout=subprocess.PIPE,
                                           stderr=subprocess.PIPE, bufsize=0, cwd=directory,
                                           env=env, start_new_session=True)
        finally:
            os.close(reader)
        self.pid = self._child.pid
        threading.Thread(target=self._watch, daemon=True).start()

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._input, data)

    def close_input(self) -> None:
        if self._input >= 0:
            os.close(self._input)
            self._input = -1

    def _kill(self, pid: int, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    def _watch(self) -> None:
        """Reports the exit after all that came before it, though a child may write on."""
        assert self._child.stdout and self._child.stderr
        pipes = {self._child.stdout: STDOUT, self._child.stderr: STDERR}
        pidfd = os.pidfd_open(self.pid)
        poller = select.poll()
        for fd in (pidfd, *(pipe.fileno() for pipe in pipes)):
            os.set_blocking(fd, False)
            poller.register(fd, select.POLLIN)

        while pipes or self.running:
            ready = dict(poller.poll())
            for pipe, stream in list(pipes.items()):
                while data := pipe.read(1 << 16):
                    self.on_output(stream, data)
                if data is not None:
                    poller.unregister(pipe)
                    pipe.close()
                    del pipes[pipe]
            if self.running and pidfd in ready:
                poller.unregister(pidfd)
                os.close(pidfd)
                self.on_exit(self._child.wait())


class SocketStream:
    def __init__(self, path: Path) -> None:
        self.pid = os.getpid()
        self.socket = socket.socket(socket.AF_UNIX)
        self._received = bytearray()
        try:
            self.socket.connect(str(path))
        except OSError as error:
            self.socket.close()
            raise ConnectionError(f"{path}: {error}") from error

    def write(self, data: bytes) -> None:
        """A peer that has hung up shows in the next read, after whatever it said first."""
        self.socket.settimeout(TIMEOUT_S)
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(data)

    def read_line(self, timeout: float = TIMEOUT_S) -> bytes:
        self.socket.settimeout(timeout)
        with contextlib.suppress(ConnectionResetError):
            while b"\n" not in self._received and (data := self.socket.recv(1 << 20)):
                self._received += data
        line, newline, self._received = self._received.partition(b"\n")
        return bytes(line + newline) if newline else b""

    def close_input(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self.socket.close()


class Host(Machine):
    emulated = False

    def __init__(self, build: Path) -> None:
        super().__init__()
        self.pmud = build / "daemon/pmud"
        self.pmuctl = build / "client/pmuctl/pmuctl"
        self.workloads = build / "tests/workloads"
        # pytest's own directories are closed to other uids, and too deep for a socket's path.
        self.directory = Path(tempfile.mkdtemp(prefix="pmud-test-", dir="/tmp"))
        self.directory.chmod(0o1777)
        self._sockets: list[SocketStream] = []

    def _spawn(self, argv: list[str]) -> Process:
        return HostProcess(argv, self.directory)

    def read(self, path: Union[str, Path]) -> str:
        return Path(path).read_text(errors="surrogateescape")

    def write(self, path: Union[str, Path], content: Union[str, bytes]) -> None:
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)

    def names_in(self, path: Union[str, Path]) -> list[str]:
        return sorted(os.listdir(path))

    def connect(self, path: Path, user: Optional[User] = None) -> Stream:
        if user:
            return self.relay(path, user)
        self._sockets.append(SocketStream(path))
        return self._sockets[-1]

    def close(self) -> None:
        try:
            for stream in self._sockets:
                stream.kill()
            super().close()
        finally:
            shutil.rmtree(self.directory)


def reachable_by_all(build: Path, scratch: Path) -> Path:
    """The build, or a copy of its programs if other uids cannot reach it, as under /root."""
    if all(directory.stat().st_mode & 0o001 for directory in (build, *build.parents)):
        return build
    scratch.chmod(0o755)
    for part in ("daemon", "client", "tests/workloads"):
        shutil.copytree(build / part, scratch / part, symlinks=True,
                        ignore=shutil.ignore_patterns("*.p", "*.a"))
    return scratch
