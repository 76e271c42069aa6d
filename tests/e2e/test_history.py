"""What is stored: lists, series, deletion, and all of it after a restart or a crash."""

import datetime
import os
import time

import pytest

from harness import wait_until

EVENTS = ["cpu-clock", "page-faults"]


def ids(sessions):
    return [session["session"] for session in sessions]


def totals(intervals):
    return [sum(each["events"][index]["count"] for each in intervals) for index in (0, 1)]


def now():
    return datetime.datetime.now(datetime.timezone.utc).isoformat()


@pytest.fixture
def recorded(rpc):
    """A finished session of some tens of intervals."""
    session = rpc.begin(events=EVENTS, interval_ms=5)
    wait_until(lambda: len(rpc.series(session, cpus=False)) >= 30, "the intervals")
    rpc.stop(session)
    return session


def test_sessions_are_listed_newest_first_across_pages(rpc):
    staged = [rpc.stage(events=EVENTS) for _ in range(7)]
    assert ids(rpc.call("session.list", limit=3)["sessions"]) == staged[:3:-1]
    assert ids(rpc.sessions(limit=3)) == staged[::-1]


def test_paging_neither_skips_nor_repeats_while_sessions_come_and_go(rpc):
    staged = [rpc.stage(events=EVENTS) for _ in range(5)]
    first = rpc.call("session.list", limit=2)
    rpc.stage(events=EVENTS)
    rpc.call("session.delete", session=staged[3])
    assert ids(rpc.call("session.list", cursor=first["next"])["sessions"]) == staged[2::-1]


def test_the_list_is_filtered_by_name_labels_state_and_owner(rpc):
    staged = rpc.stage(name="a", labels={"branch": "main", "os": "x"})
    running = rpc.begin(name="a", labels={"branch": "main"})
    stopped = rpc.stop(rpc.begin(name="a'; --", labels={"branch": "%"}))["session"]

    assert ids(rpc.sessions(name="a")) == [running, staged]
    assert ids(rpc.sessions(name="a'; --")) == [stopped]
    assert ids(rpc.sessions(labels={"branch": "main", "os": "x"})) == [staged]
    assert ids(rpc.sessions(labels={"branch": "%"})) == [stopped]
    for state, session in dict(staged=staged, running=running, stopped=stopped).items():
        assert ids(rpc.sessions(state=state)) == [session]
    assert len(rpc.sessions(uid=os.geteuid())) == 3
    assert rpc.sessions(uid=os.geteuid() + 1) == []


def test_the_list_is_filtered_by_time(rpc):
    early = rpc.stop(rpc.begin(events=EVENTS))["session"]
    spanning = rpc.begin(events=EVENTS)
    between = now()
    late = rpc.stage(events=EVENTS)
    assert ids(rpc.sessions(until=between)) == [spanning, early]
    assert ids(rpc.sessions(since=between)) == [late, spanning]


def test_a_session_records_where_it_came_from(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(123))
    detail = rpc.get(rpc.stage(events=["faults"], target={"pid": workload.pid}))
    provenance, system = detail["provenance"], os.uname()
    assert provenance["uid"] == os.geteuid()
    assert (provenance["host"], provenance["kernel"]) == (system.nodename, system.release)
    assert "touch-pages 123" in provenance["command"]
    assert [(each["type"], each["config"]) for each in provenance["encodings"]] == [(1, "0x2")]
    assert detail["config"]["interval_ms"] == 1000


def test_intervals_cover_the_run_without_a_hole(rpc, recorded):
    intervals = rpc.series(recorded)
    ends = [interval["time_ns"] for interval in intervals]
    assert [interval["from_ns"] for interval in intervals] == [0, *ends[:-1]]
    assert ends[-1] == rpc.read(recorded)["elapsed_ns"]


def test_small_pages_give_the_same_series(rpc, recorded):
    assert len(rpc.call("session.series", session=recorded, limit=3)["intervals"]) == 3
    assert rpc.series(recorded, limit=3) == rpc.series(recorded)


def test_a_range_has_the_intervals_that_end_in_it(rpc, recorded):
    intervals = rpc.series(recorded)
    assert intervals[3:7] == rpc.series(recorded, from_ns=intervals[2]["time_ns"],
                                        to_ns=intervals[6]["time_ns"])
    assert rpc.series(recorded, from_ns=intervals[-1]["time_ns"]) == []


@pytest.mark.parametrize("limit", [1, 1000])
def test_a_step_merges_intervals_and_keeps_their_sum(rpc, recorded, limit):
    fine = rpc.series(recorded)
    coarse = rpc.series(recorded, step_ns=50_000_000, limit=limit)
    assert len(coarse) == len({each["from_ns"] // 50_000_000 for each in fine})
    for merged in coarse:
        parts = [each for each in fine if merged["from_ns"] < each["time_ns"] <= merged["time_ns"]]
        assert totals([merged]) == totals(parts)
    assert totals(coarse) == totals([rpc.read(recorded)])


def test_a_running_sessions_series_is_up_to_date(rpc):
    session = rpc.begin(events=EVENTS, interval_ms=10)
    rpc.call("session.subscribe", session=session)
    announced = rpc.notification()["params"]["time_ns"]
    assert announced in [interval["time_ns"] for interval in rpc.series(session)]


def test_a_deleted_session_is_gone_and_its_id_is_never_reused(daemon, rpc, recorded):
    rpc.call("session.delete", session=recorded)
    rpc.fails("not_found", "session.series", session=recorded)
    daemon.kill()
    rpc = daemon.start().connect()
    assert rpc.sessions() == []
    assert rpc.stage(events=EVENTS) > recorded


def test_naming_another_run_than_the_last_deletes_and_stages_nothing(rpc, recorded):
    rpc.start(recorded)
    rpc.stop(recorded)
    before = rpc.get(recorded)
    config = before["config"] | {"target": {"pid": 1}}
    for run, kind in [(1, "bad_state"), (3, "not_found")]:
        assert rpc.fails(kind, "session.delete", session=recorded, run=run).hint
        rpc.fails(kind, "session.stage", session=recorded, run=run, config=config)
    assert rpc.get(recorded) == before

    rpc.call("session.delete", session=recorded, run=2)
    assert rpc.sessions() == []


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_history_is_the_same_under_the_next_daemon(daemon, rpc, recorded, ending):
    rpc.stage(events=EVENTS, name="né\n\"", labels={"k": "\x1b[2J"})
    before = rpc.get(recorded), rpc.series(recorded), rpc.sessions()
    getattr(daemon, ending)()
    rpc = daemon.start().connect()
    assert (rpc.get(recorded), rpc.series(recorded), rpc.sessions()) == before


def test_a_session_runs_again_under_the_next_daemon(daemon, rpc):
    session = rpc.wait(rpc.begin(events=EVENTS, duration_ms=10))["session"]
    daemon.restart()
    rpc = daemon.connect()
    assert rpc.start(session)["run"] == 2
    assert rpc.wait(session)["ending"] == "duration"


def test_a_shutdown_ends_runs_with_their_last_counts(daemon, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1000))
    session = rpc.begin(events=["faults"], target={"pid": workload.pid}, interval_ms=3_600_000)
    waiting = rpc.send("session.wait", session=session)
    rpc.status()
    workload.work()
    daemon.restart()

    result = daemon.connect().read(session)
    assert result["ending"] == "shutdown"
    assert result["events"][0]["count"] == pytest.approx(1000, abs=10)
    assert rpc.receive(waiting) == result


@pytest.mark.punctual(stall_ms=50)
def test_a_killed_run_is_interrupted_with_all_but_its_last_second(daemon, rpc):
    session = rpc.begin(events=EVENTS, interval_ms=10)
    time.sleep(1.9)
    reached_ns = rpc.read(session)["elapsed_ns"]
    daemon.kill()

    rpc = daemon.start().connect()
    result, intervals = rpc.read(session), rpc.series(session)
    assert (result["state"], result["ending"]) == ("stopped", "interrupted")
    assert intervals[-1]["time_ns"] >= reached_ns - 1e9
    assert totals(intervals) == totals([result])


@pytest.mark.punctual
def test_a_run_killed_before_its_first_reading_has_no_count(daemon, rpc):
    session = rpc.begin(events=EVENTS, interval_ms=3_600_000)
    daemon.kill()
    result = daemon.start().connect().read(session)
    assert (result["ending"], result["elapsed_ns"]) == ("interrupted", 0)
    assert result["events"][0]["reason"]
    assert [event["count"] for event in result["events"]] == [None, None]


def test_a_queued_start_is_dropped_by_a_crash(daemon, rpc):
    rpc.begin(events=[], claim="exclusive", duration_ms=60_000)
    session = rpc.stage(events=EVENTS)
    rpc.send("session.start", session=session, wait_ms=60_000)
    wait_until(lambda: rpc.sessions(state="queued"))
    daemon.kill()

    rpc = daemon.start().connect()
    assert rpc.get(session)["state"] == "staged"
    assert rpc.start(session)["run"] == 1
