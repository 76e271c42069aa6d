"""Has pmud 0.1.0 write a database, and notes what it says of it.

Run it as root in a UTS namespace of its own: `PMUD=PROGRAM unshare -u python3 make.py`.
"""

import contextlib
import json
import lzma
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path("/tmp/example")
ALWAYS_ON = "[session machine]\nevents = cpu-clock,page-faults\ninterval_ms = 100\n"
STACKS = {"event": "page-faults", "period": 1, "callchain": True}


@contextlib.contextmanager
def daemon(database, config=""):
    """Ends with a kill, which leaves runs unfinished."""
    (WORK / "conf").write_text(config)
    (WORK / "socket").unlink(missing_ok=True)
    with subprocess.Popen([os.environ["PMUD"], "--socket", WORK / "socket", "--config",
                           WORK / "conf", "--database", database]) as process:
        time.sleep(1)
        with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rw") as stream:
            peer.connect(str(WORK / "socket"))

            def call(method, **params):
                print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                      file=stream, flush=True)
                answer = json.loads(stream.readline())
                assert "result" in answer, answer
                return answer["result"]

            try:
                yield call
            finally:
                process.kill()


def measure(call, n_stacks, events, session=None, **config):
    with subprocess.Popen(["sh", "-c", f"read _; ./work {n_stacks}"], cwd=WORK,
                          stdin=subprocess.PIPE) as work:
        target = {"pid": work.pid, "per_thread": isinstance(events[0], str)}
        session = call("session.stage", config={"events": events, "target": target, **config},
                       **({"session": session} if session else {}))["session"]
        call("session.start", session=session)
        call("session.mark", session=session, label="set-up", units=3)
        work.communicate(b"\n")
    call("session.stop", session=session)
    return session


def fill(call):
    counted = None
    for n_stacks in 50, 20:
        counted = measure(call, n_stacks, ["page-faults", "task-clock"], counted, name="counted",
                          interval_ms=10, labels={"branch": "main"}, command="./work",
                          metrics=["context_switch_rate"])
    # It has more nodes than one segment holds.
    measure(call, 1600, [STACKS], buffer_kb=4096)
    measure(call, 100, [{"event": "cpu-clock", "period": 200000, "timebase": True, "pc": True},
                        "page-faults", {"event": "context-switches", "period": 10}])
    # This one, and the always-on one, give way and so have a gap.
    paused = call("session.stage", config={"events": ["cpu-clock"], "claim": "background",
                                           "target": {"cpus": "all"}})["session"]
    call("session.start", session=paused)
    measure(call, 10, ["task-clock"], claim="exclusive", attached=True)
    call("session.stop", session=paused)
    own = call("session.stage", config={"events": ["page-faults"], "target": {"self": True}})
    call("session.start", session=own["session"])
    call("session.add_regions", session=own["session"], tid=os.getpid(), thread="main",
         regions=[{"name": "parse", "calls": 4, "units": 9, "events": [{"count": 77}]}])
    call("session.stop", session=own["session"])
    call("session.stage", config={"events": ["cpu-clock"], "target": {"cpus": "0"}})
    time.sleep(2)


def questions(call):
    for listed in call("session.list")["sessions"]:
        for number in range(1, listed["run"] + 1):
            run = {"session": listed["session"], "run": number}
            yield "session.get", run
            yield "session.series", {**run, "cpus": True}
            if any("samples" in event for event in call("session.get", **run)["events"]):
                times = [each["time_ns"] for each in call("session.samples", **run)["samples"]]
                yield "session.samples", {**run, "limit": 100}
                yield "session.samples", {**run, "limit": 100, "from_ns": times[-1]}
                for by in "symbol", "object", "process", "stack":
                    yield "session.profile", {**run, "by": by, "limit": 5000}
    yield "session.list", {}


socket.sethostname("example")
WORK.mkdir()
subprocess.run(["cc", "-O0", "-o", WORK / "work", HERE / "work.c"], check=True)
with daemon(WORK / "db", ALWAYS_ON) as rpc:
    fill(rpc)
with contextlib.closing(sqlite3.connect(WORK / "db")) as written:
    written.execute("PRAGMA wal_checkpoint(TRUNCATE)")
(HERE / "pmud.db.xz").write_bytes(lzma.compress((WORK / "db").read_bytes()))
with daemon(WORK / "db") as rpc:
    answers = [(method, params, rpc(method, **params)) for method, params in questions(rpc)]
(HERE / "answers.json.xz").write_bytes(lzma.compress(json.dumps(answers).encode()))
shutil.rmtree(WORK)
