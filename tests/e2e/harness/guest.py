"""The emulated arm64 machine, driven through tests/vm/agent.c."""

import contextlib
import enum
import itertools
import os
import queue
import secrets
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

from . import SOURCE_ROOT, TIMEOUT_S
from .machine import Machine
from .process import STDERR, STDOUT, Process

BUILD = SOURCE_ROOT / "build-arm64"
HEADER = struct.Struct("<III")
MAX_FRAME_BYTES = 1 << 16
BOOT_TIMEOUT_S = 300

Frame = enum.IntEnum(
    "Frame", "SPAWN INPUT INPUT_END SIGNAL READY STARTED STDOUT STDERR EXITED", start=0)


def build_payload() -> None:
    built = subprocess.run([SOURCE_ROOT / "tests/vm/build"], stdin=subprocess.DEVNULL,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if built.returncode != 0:
        raise RuntimeError(f"tests/vm/build failed:\n{built.stdout[-8000:]}")


def qemu_command(n_cpus: int, port: int) -> list[str]:
    # NVMe and ext4 are built into Debian's cloud kernel, so no initramfs is needed.
    kernel_line = ("root=/dev/nvme0n1 rootwait rw console=ttyAMA0 loglevel=3 panic=-1 init=/unpack "
                   "cryptomgr.notests")
    return [
        "setpriv", "--pdeathsig=KILL", "qemu-system-aarch64", "-accel", "tcg",
        "-M", "virt,gic-version=3", "-cpu", "cortex-a57", "-smp", str(n_cpus), "-m", "2048",
        # One instruction is one cycle and one nanosecond. Idle time passes as on the host.
        "-icount", "shift=0", "-nic", "none", "-nographic", "-no-reboot",
        "-kernel", "kernel", "-append", kernel_line,
        "-drive", "file=root.img,if=none,id=root,format=raw,snapshot=on",
        "-drive", "file=payload.tar,if=none,id=payload,format=raw,snapshot=on",
        "-device", "nvme,serial=0",
        "-device", "nvme-ns,drive=root,nsid=1", "-device", "nvme-ns,drive=payload,nsid=2",
        "-chardev", f"socket,id=agent,fd={port}",
        "-device", "virtio-serial-device", "-device", "virtserialport,chardev=agent",
    ]


class Emulator:
    """One boot, for use in a `with`. Nothing that it writes to its disk is kept."""

    def __init__(self, n_cpus: int) -> None:
        self._port, theirs = socket.socketpair()
        self._console = tempfile.TemporaryFile()
        with theirs:
            self._qemu = subprocess.Popen(
                qemu_command(n_cpus, theirs.fileno()), cwd=BUILD, pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL, stdout=self._console, stderr=self._console)
        self._channels = itertools.count(1)
        self._processes: dict[int, GuestProcess] = {}
        self._answers: queue.Queue[bytes] = queue.Queue()
        self._sending = threading.RLock()

    def __enter__(self) -> "Emulator":
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            self._answer(BOOT_TIMEOUT_S)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._console.close()
        self._port.close()

    def send(self, channel: int, frame: Frame, data: bytes = b"") -> None:
        with self._sending:
            self._port.sendall(HEADER.pack(channel, frame, len(data)) + data)

    def spawn(self, argv: list[str]) -> Process:
        with self._sending:
            channel = next(self._channels)
            process = self._processes[channel] = GuestProcess(argv, self, channel)
            self.send(channel, Frame.SPAWN, b"".join(os.fsencode(word) + b"\0" for word in argv))
            (process.pid,) = struct.unpack("<i", self._answer(TIMEOUT_S))
        if process.pid < 0:
            raise OSError(-process.pid, os.strerror(-process.pid), argv[0])
        return process

    def _answer(self, timeout: float) -> bytes:
        try:
            answer = self._answers.get(timeout=timeout)
        except queue.Empty:
            answer = b""
        if not answer:
            console = os.pread(self._console.fileno(), 1 << 20, 0).decode(errors="replace")
            raise RuntimeError(f"the guest does not answer. Its console:\n{console}")
        return answer

    def _receive(self) -> None:
        with self._port.makefile("rb") as port, contextlib.suppress(ConnectionResetError):
            while header := port.read(HEADER.size):
                channel, frame, size = HEADER.unpack(header)
                data = port.read(size)
                if frame in (Frame.READY, Frame.STARTED):
                    self._answers.put(data or b"ready")
                elif frame == Frame.EXITED:
                    (status,) = struct.unpack("<i", data)
                    self._processes[channel].on_exit(os.waitstatus_to_exitcode(status))
                else:
                    stream = STDOUT if frame == Frame.STDOUT else STDERR
                    self._processes[channel].on_output(stream, data)
        self._answers.put(b"")


class GuestProcess(Process):
    def __init__(self, argv: list[str], emulator: Emulator, channel: int) -> None:
        super().__init__(argv)
        self._emulator = emulator
        self._channel = channel

    def write(self, data: bytes) -> None:
        for at in range(0, len(data), MAX_FRAME_BYTES):
            self._emulator.send(self._channel, Frame.INPUT, data[at:at + MAX_FRAME_BYTES])

    def close_input(self) -> None:
        self._emulator.send(self._channel, Frame.INPUT_END)

    def _kill(self, pid: int, number: int) -> None:
        self._emulator.send(self._channel, Frame.SIGNAL, struct.pack("<ii", pid, number))


class Guest(Machine):
    emulated = True
    pmud = Path("pmud")
    pmuctl = Path("/usr/bin/pmuctl")
    workloads = Path("/opt/workloads")

    def __init__(self, emulator: Emulator) -> None:
        super().__init__()
        self._emulator = emulator
        self.directory = Path(f"/tmp/test-{secrets.token_hex(4)}")
        self.run(["mkdir", "-m", "1777", self.directory])

    def _spawn(self, argv: list[str]) -> Process:
        return self._emulator.spawn(argv)
