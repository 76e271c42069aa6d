"""A daemon under test: one of the test's own, or the guest's installed service."""

import json
import re
import signal
from pathlib import Path
from typing import Any, Optional, Sequence

from . import schema, wait_until
from .machine import Environment, Machine, User
from .process import Process
from .rpc import Rpc
from .witness import hurry


class Pmuctl:
    """Runs pmuctl against one daemon. An argument that is a list stands for its items."""

    def __init__(self, machine: Machine, socket: Path, user: Optional[User] = None) -> None:
        self._machine = machine
        self._socket = socket
        self._user = user

    def under(self, user: User) -> "Pmuctl":
        return Pmuctl(self._machine, self._socket, user)

    def argv(self, *arguments: object) -> list[str]:
        words = [word for argument in arguments
                 for word in (argument if isinstance(argument, list) else [argument])]
        return list(map(str, [self._machine.pmuctl, "--socket", self._socket, *words]))

    def spawn(self, *arguments: object, env: Environment = None) -> Process:
        return self._machine.spawn(self.argv(*arguments), self._user, env)

    def run(self, *arguments: object, **options: Any) -> Process:
        """Takes the options of Machine.run."""
        return self._machine.run(self.argv(*arguments), self._user, **options)

    def json(self, command: str, *arguments: object) -> Any:
        """What --json prints: on stderr around a command, else on stdout."""
        finished = self.run(command, "--json", *arguments)
        return json.loads(finished.stderr if "--" in arguments else finished.stdout)

    def count(self, event: str, command: list[str]) -> int:
        result = self.json("stat", "-e", event, "--", command)
        schema.check(result, schema.RESULTS["session.stop"], "pmuctl stat")
        return int(result["events"][0]["count"])


class Endpoint:
    def __init__(self, machine: Machine, socket: Path) -> None:
        self.machine = machine
        self.socket = socket
        self.pmuctl = Pmuctl(machine, socket)

    def connect(self, user: Optional[User] = None) -> Rpc:
        return Rpc(self.machine.connect(self.socket, user))

    def connect_from_process(self) -> Rpc:
        """A client in a process of its own, `stream.pid`, which close() ends by SIGKILL."""
        return Rpc(self.machine.relay(self.socket))


class Daemon(Endpoint):
    """Its socket, database and configuration file are in `directory`."""

    process: Process

    def __init__(self, machine: Machine, directory: Path, config: str = "",
                 user: Optional[User] = None, wrapper: Sequence[object] = (),
                 database: Optional[Path] = None, urgent: bool = False) -> None:
        """`wrapper` is a command, such as prlimit, that goes on to exec the daemon.

        An `urgent` daemon, which must be on the host, never waits for a CPU behind other load.
        """
        super().__init__(machine, directory / "pmud.sock")
        self.directory = directory
        self.database = database or directory / "pmud.db"
        self.config = directory / "pmud.conf"
        self.user = user
        self.wrapper = wrapper
        self.urgent = urgent
        self._lives: list[Process] = []
        machine.run(["mkdir", "-m", "1777", directory])
        machine.write(self.config, config)

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return bool(self._lives) and self.process.running

    @property
    def log(self) -> str:
        """All that it has logged, through restarts."""
        return "".join(process.stderr for process in self._lives)

    def spawn(self) -> Process:
        """Starts it without waiting, as for a start that must fail."""
        self.process = self.machine.spawn(
            [*self.wrapper, self.machine.pmud, "--socket", self.socket,
             "--database", self.database, "--config", self.config], self.user)
        self._lives.append(self.process)
        return self.process

    def start(self) -> "Daemon":
        self.spawn()
        wait_until(self._answers, "the daemon to answer")
        if self.urgent:
            for tid in map(int, self.machine.names_in(f"/proc/{self.pid}/task")):
                hurry(tid, 1)
        return self

    def stop(self) -> None:
        """Fails unless it exits cleanly."""
        self.process.signal(signal.SIGTERM)
        assert self.process.wait() == 0, f"unclean exit: {self.process}"

    def kill(self) -> None:
        """kill -9, of the main process alone."""
        assert self.running, f"died by itself: {self.process}"
        self.process.signal(signal.SIGKILL)
        self.process.wait()

    def suspend(self) -> None:
        """Returns once every thread has stopped: until then, one may still drain a ring."""
        def has_stopped() -> bool:
            states = self.machine.run(f"grep -h ^State: /proc/{self.pid}/task/*/status",
                                      check=False).stdout
            return set(re.findall(r"State:\t(.)", states)) == {"T"}

        self.process.signal(signal.SIGSTOP)
        wait_until(has_stopped, "the daemon's threads to stop")

    def resume(self) -> None:
        self.process.signal(signal.SIGCONT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def reload(self, config: str) -> None:
        """Rewrites the configuration, sends SIGHUP, and waits for a log line about it."""
        seen = len(self.log)
        self.machine.write(self.config, config)
        self.process.signal(signal.SIGHUP)
        wait_until(lambda: re.search(r"(?i)reload|pmud\.conf", self.log[seen:]), "the reload")

    def descriptors(self) -> int:
        """But for perf events, among which a run's timers come and go."""
        return sum("[perf_event]" not in line for line in self._open_files())

    def counters(self) -> int:
        """How many perf events it holds, by the kernel's account."""
        return sum("[perf_event]" in line for line in self._open_files())

    def _open_files(self) -> list[str]:
        listing = self.machine.run(["ls", "-l", f"/proc/{self.pid}/fd"], check=False)
        return [line for line in listing.stdout.splitlines() if " -> " in line]

    def cpu_ns(self) -> int:
        lines = self.machine.run(f"cat /proc/{self.pid}/task/*/schedstat").stdout.splitlines()
        return sum(int(line.split()[0]) for line in lines)

    def memory_bytes(self, field: str = "VmRSS") -> int:
        status = self.machine.read(f"/proc/{self.pid}/status")
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024

    def close(self) -> None:
        """Fails if it has crashed, or does not exit cleanly now."""
        if self.running:
            self.resume()
            self.stop()
        for process in self._lives:
            assert process.wait() >= 0 or process.status == -signal.SIGKILL, f"crashed: {process}"

    def _answers(self) -> bool:
        assert self.running, f"did not start: {self.process}"
        try:
            rpc = self.connect()
            rpc.call("session.list", limit=1)
        except ConnectionError:
            return False
        rpc.close()
        return True


class Service(Endpoint):
    """pmud.service as `meson install` left it in the guest."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Path("/run/pmud/pmud.sock"))

    @property
    def pid(self) -> int:
        """0 while it is not running."""
        return int(self.systemctl("show", "--value", "--property=MainPID", "pmud"))

    @property
    def log(self) -> str:
        return self.machine.run(["journalctl", "--unit=pmud", "--output=cat"]).stdout

    def systemctl(self, *arguments: str) -> str:
        return self.machine.run(["systemctl", *arguments]).stdout

    def close(self) -> None:
        """Leaves nothing for the next test to find."""
        self.machine.run("systemctl stop pmud.socket pmud.service; systemctl reset-failed; "
                         "rm -rf /var/lib/pmud/*")
