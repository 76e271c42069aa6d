"""History keeps within its age and its size, and what goes gives its space back."""

import pytest

from harness import wait_until

# Many values an interval, so that a store fills quickly.
BULKY = {"events": ["cpu-clock"] * 100, "interval_ms": 1}


def disk_bytes(daemon):
    return sum(file.stat().st_size for file in daemon.directory.glob("pmud.db*"))


def trimmed_ns(rpc, session):
    return rpc.call("session.series", session=session, limit=1, cpus=False)["trimmed_ns"]


def test_old_sessions_go_and_a_staged_or_running_one_stays(make_daemon):
    rpc = make_daemon("[retention]\nmax_age = 1s\n").start().connect()
    staged, running = rpc.stage(events=["cs"]), rpc.begin(events=["cs"])
    stopped = rpc.stop(rpc.begin(events=["cs"]))["session"]

    wait_until(lambda: not rpc.sessions(state="stopped"), "the stopped session to expire")
    rpc.fails("not_found", "session.read", session=stopped)
    assert [each["session"] for each in rpc.sessions()] == [running, staged]


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["max_age = 1s", "max_size = 256K"])
def test_a_session_that_never_ends_is_trimmed_and_keeps_its_totals(make_daemon, limit):
    rpc = make_daemon(f"[retention]\n{limit}\n").start().connect()
    session = rpc.begin(**BULKY, target={"cpus": "0"})
    wait_until(lambda: trimmed_ns(rpc, session), "the oldest intervals to go")

    page = rpc.call("session.series", session=session, limit=1, cpus=False)
    assert all(each["from_ns"] == page["trimmed_ns"] for each in page["intervals"])
    result = rpc.read(session)
    assert result["state"] == "running"
    assert result["events"][0]["count"] == pytest.approx(result["elapsed_ns"], rel=0.1)


@pytest.mark.slow
def test_a_smaller_limit_removes_the_oldest_sessions_and_shrinks_the_files(daemon, rpc):
    sessions = []
    while rpc.status()["store"]["file_bytes"] < 2 << 20 or len(sessions) < 4:
        sessions.append(rpc.begin(**BULKY, duration_ms=250, command="x" * 4000))
        rpc.wait(sessions[-1])

    daemon.reload("[retention]\nmax_size = 256K\n")
    wait_until(lambda: disk_bytes(daemon) < 320 << 10, "the files to shrink")
    kept = [each["session"] for each in reversed(rpc.sessions())]
    assert 0 < len(kept) < len(sessions)
    assert kept == sessions[-len(kept):]
