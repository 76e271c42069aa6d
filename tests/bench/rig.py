"""Daemons to measure, and the instruments."""

import contextlib
import json
import resource
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, Optional

BUILD = Path(__file__).resolve().parents[2] / "build"
EVENTS = "cpu-clock,task-clock,context-switches,cpu-migrations,page-faults,minor-faults"


def program(name: str) -> Path:
    return next(path for path in (BUILD / "tests" / folder / name
                                  for folder in ("bench", "workloads")) if path.exists())


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """On a disk, where /tmp may be memory, so that syncing costs what it should."""
    with tempfile.TemporaryDirectory(prefix="pmud-bench-", dir="/var/tmp") as directory:
        yield Path(directory)


def spawn(*argv: object, streams: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(list(map(str, argv)), stdin=streams, stdout=streams,
                            stderr=subprocess.DEVNULL)


def output(*argv: object) -> str:
    finished = subprocess.run(list(map(str, argv)), capture_output=True, text=True)
    if finished.returncode != 0:
        raise RuntimeError(f"{argv[0]} failed: {finished.stderr}")
    return finished.stdout


def wall_ns(*argv: object) -> int:
    start_ns = time.monotonic_ns()
    if spawn(*argv).wait() != 0:
        raise RuntimeError(f"{' '.join(map(str, argv))} failed")
    return time.monotonic_ns() - start_ns


def reaped_cpu_ns() -> float:
    """Of every child that has ended, with theirs: all threads, in user and kernel mode."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def family(pid: int) -> list[int]:
    children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def field_sum(paths: list[Path], *names: str) -> int:
    return sum(int(line.split()[1]) for path in paths for line in path.read_text().splitlines()
               if line.split(":")[0] in names)


def pss_bytes(pids: list[int]) -> int:
    return 1024 * field_sum([Path(f"/proc/{pid}/smaps_rollup") for pid in pids], "Pss")


def cpu_ns(pids: list[int]) -> int:
    """By each process's CPU clock, whose id is made from its pid."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids)


def wake_ups(pids: list[int]) -> int:
    return field_sum([path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/status")],
                     "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")


class Daemon:
    """Runs until it is closed, and then counts as a reaped child."""

    def __init__(self, directory: Path) -> None:
        self.database = directory / "pmud.db"
        self.socket = directory / "pmud.sock"
        self.pmuctl = [BUILD / "client/pmuctl/pmuctl", "--socket", self.socket]
        config = directory / "pmud.conf"
        # Groups that exist, as the package's do. A missing one has glibc load more name services.
        config.write_text("[access]\nusers = @root\noperators = @root\n"
                          "[retention]\nmax_age = 400d\n")

        self.process = spawn(BUILD / "daemon/pmud", "--socket", self.socket,
                             "--database", self.database, "--config", config)
        connection = socket.socket(socket.AF_UNIX)
        while connection.connect_ex(str(self.socket)) != 0:
            if self.process.poll() is not None:
                raise RuntimeError("pmud did not start")
            time.sleep(0.0002)
        self._stream = connection.makefile("rw")
        connection.close()
        self.call("session.list", limit=1)

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()
        self.process.terminate()
        self.process.wait()

    @property
    def pids(self) -> list[int]:
        return family(self.process.pid)

    def call(self, method: str, **params: Any) -> Any:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
              file=self._stream, flush=True)
        reply = json.loads(self._stream.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return reply["result"]

    def begin(self, target: Optional[dict[str, Any]] = None, **config: Any) -> int:
        """Starts the six events, by default on all CPUs."""
        config = {"events": [EVENTS], "target": target or {"cpus": "all"}, **config}
        session = int(self.call("session.stage", config=config)["session"])
        self.call("session.start", session=session)
        return session

    def interval_ends_ns(self, session: int) -> list[int]:
        ends: list[int] = []
        page: Any = {"next": None}
        while not ends or page["next"]:
            page = self.call("session.series", session=session, cpus=False, cursor=page["next"])
            ends += [interval["time_ns"] for interval in page["intervals"]]
        return ends

    def cost(self) -> Any:
        return self.call("pmu.status", outsiders=False)["cost"]


def database_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.glob("pmud.db*"))
