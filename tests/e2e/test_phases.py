"""A run cut in time: by rotation and by marks."""

import pytest


@pytest.mark.parametrize("interval_ms", [1000, 4])
def test_eighteen_events_take_turns_on_six_counters(one_cpu, rpc, workloads, interval_ms):
    n_instructions = 200_000_000
    workload = workloads.waiting(workloads.loop(n_instructions))
    session = rpc.begin(events=["instructions:u"] * 18, target={"pid": workload.pid},
                        fit="rotate", slice_ms=10, interval_ms=interval_ms)
    workload.work()
    events = rpc.stop(session)["events"]
    intervals = rpc.series(session)

    for index, event in enumerate(events):
        assert event["quality"] == "scaled"
        assert 0.25 <= event["coverage"] <= 0.45
        assert event["count"] == pytest.approx(n_instructions, rel=0.05)
        assert sum(each["events"][index]["count"] or 0 for each in intervals) == event["count"]


def test_rotation_waits_for_the_exec_of_a_launched_command(one_cpu, pmuctl, workloads):
    result = pmuctl.json("stat", "-e", ",".join(["instructions:u"] * 12), "--fit", "rotate",
                         "--slice", "5ms", "--", workloads.loop(100_000_000))
    for event in result["events"]:
        assert event["count"] == pytest.approx(100_000_000, rel=0.05)


def test_events_that_fit_are_not_rotated(rpc):
    session = rpc.begin(events=["cpu-clock", "page-faults"], fit="rotate", slice_ms=1,
                        duration_ms=20)
    assert [event["quality"] for event in rpc.wait(session)["events"]] == ["exact", "exact"]


def test_each_mark_has_the_counts_of_its_own_phase(daemon, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1000))
    session = rpc.begin(events=["page-faults"], target={"pid": workload.pid}, interval_ms=7)
    workload.work()
    first = rpc.call("session.mark", session=session, label="warm <up>")
    workload.work()
    workload.work()
    second = rpc.call("session.mark", session=session, label="load", units=200)
    total = rpc.stop(session)["events"][0]["count"]

    daemon.restart()
    marks = daemon.connect().get(session)["marks"]
    counts = [mark["events"][0]["count"] for mark in marks]
    assert [(mark["label"], mark["units"]) for mark in marks] == [("warm <up>", None),
                                                                  ("load", 200)]
    assert counts == pytest.approx([1000, 2000], abs=10)
    assert sum(counts) == total
    assert counts == [first["events"][0]["count"], second["events"][0]["count"]]
    assert marks[1]["from_ns"] == marks[0]["time_ns"]


def test_an_acknowledged_mark_survives_a_kill(daemon, rpc):
    session = rpc.begin(events=["cpu-clock"], interval_ms=3_600_000)
    mark = rpc.call("session.mark", session=session, label="only")
    daemon.kill()

    rpc = daemon.start().connect()
    stored = rpc.get(session)
    assert stored["ending"] == "interrupted"
    assert stored["events"][0]["count"] >= mark["events"][0]["count"]
    assert [each["label"] for each in stored["marks"]] == ["only"]
    assert sum(each["events"][0]["count"] for each in rpc.series(session)) == \
        stored["events"][0]["count"]


def test_only_a_run_under_way_takes_marks(rpc):
    session = rpc.stage(events=["cpu-clock"])
    rpc.fails("bad_state", "session.mark", session=session, label="early")
    rpc.start(session)
    rpc.stop(session)
    rpc.fails("bad_state", "session.mark", session=session, label="late")
