"""The programs of tests/workloads/, as command lines."""

from .machine import Machine, User
from .process import Process


class Waiting:
    """A workload that idles until it is told to do its work, so that it can be measured alone."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.pid = process.pid
        assert process.read_line() == b"ready\n", process

    def work(self) -> None:
        self.process.write(b".")
        assert self.process.read_line() == b"done\n", self.process

    def exit(self) -> None:
        self.process.close_input()
        assert self.process.wait() == 0, self.process


class Workloads:
    """The options, threads, children and churn, are those of tests/workloads/workload.h."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def command(self, name: str, *arguments: object, **options: int) -> list[str]:
        flags = [f"--{option}={value}" for option, value in options.items()]
        return [str(self._machine.workloads / name), *map(str, arguments), *flags]

    def touch_pages(self, n_pages: int, **options: int) -> list[str]:
        return self.command("touch-pages", n_pages, **options)

    def loop(self, n_instructions: int, **options: int) -> list[str]:
        return self.command("loop", n_instructions, **options)

    def burn(self, cpu_ms: int, **options: int) -> list[str]:
        return self.command("burn", cpu_ms, **options)

    def waiting(self, command: list[str], user: User | None = None) -> Waiting:
        return Waiting(self._machine.spawn([*command, "--wait"], user))
