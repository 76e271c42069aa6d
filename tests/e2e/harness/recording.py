"""Recording samples and reading them back, through the RPC."""

from typing import Any, Optional, Sequence

from .machine import Machine, User
from .process import Process
from .rpc import Json, Rpc

CLOCK = {"event": "cpu-clock", "frequency": 5000, "callchain": True}


def launch(machine: Machine, rpc: Rpc, command: Sequence[object], events: list[Any],
           user: Optional[User] = None, **config: Any) -> tuple[int, Process]:
    """Runs a command that is measured from its exec, and gives the session and the process."""
    process = machine.spawn(["sh", "-c", 'echo; read -r _; exec "$@"', "sh", *command], user)
    process.read_line()
    session = rpc.begin(events=events, target={"pid": process.pid, "on_exec": True}, **config)
    process.write(b"\n")
    return session, process


def record(machine: Machine, rpc: Rpc, command: Sequence[object], events: list[Any],
           user: Optional[User] = None, **config: Any) -> Any:
    """Measures a command to its end, and gives the result."""
    session, process = launch(machine, rpc, command, events, user, **config)
    assert process.wait() == 0, process
    return rpc.stop(session)


def samples(rpc: Rpc, session: int, **params: Any) -> list[Json]:
    return rpc.pages("session.samples", "samples", session=session, **params)


def rows(rpc: Rpc, session: int, by: str = "symbol", **params: Any) -> dict[str, Json]:
    """By name, most samples first."""
    return {row["name"]: row
            for row in rpc.pages("session.profile", "rows", session=session, by=by, **params)}
