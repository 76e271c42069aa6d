"""A counter on the host that owes nothing to pmud."""

import ctypes
import os
import platform
import struct

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
PERF_FLAG_FD_CLOEXEC = 8
INHERIT, EXCLUDE_KERNEL = 1 << 1, 1 << 5

# Each is a type and a config.
EVENTS = {
    "cycles": (0, 0),
    "instructions": (0, 1),
    "cpu-clock": (1, 0),
    "task-clock": (1, 1),
    "page-faults": (1, 2),
    "context-switches": (1, 3),
}


class Counter:
    """Counts from its making: a thread and those it starts, or a CPU. Takes the modifier :u."""

    def __init__(self, event: str, pid: int = -1, cpu: int = -1) -> None:
        name, _, modifier = event.partition(":")
        kind, config = EVENTS[name]
        flags = (INHERIT if pid >= 0 else 0) | (EXCLUDE_KERNEL if modifier == "u" else 0)
        attr = struct.pack("IIQ24xQ16x", kind, 64, config, flags)
        numbers = map(ctypes.c_long, (pid, cpu, -1, PERF_FLAG_FD_CLOEXEC))
        libc = ctypes.CDLL(None, use_errno=True)
        self._fd = libc.syscall(PERF_EVENT_OPEN[platform.machine()],
                                ctypes.create_string_buffer(attr), *numbers)
        if self._fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), event)

    def read(self) -> int:
        return int(struct.unpack("Q", os.read(self._fd, 8))[0])

    def __enter__(self) -> "Counter":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._fd)


def can_count(event: str, pid: int = -1, cpu: int = -1) -> bool:
    try:
        with Counter(event, pid, cpu):
            return True
    except OSError:
        return False


def host_has_pmu() -> bool:
    return can_count("instructions:u", pid=0)
