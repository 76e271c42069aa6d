"""Readings that timers on the CPUs take, and that the daemon collects in batches."""

import statistics
import time

import pytest

from harness import wait_until

pytestmark = pytest.mark.root

MS = 1_000_000
CLOCK = {"events": ["page-faults", "cpu-clock"], "target": {"cpus": "0"}}


@pytest.fixture
def usual_sample_rate(machine):
    """The guest's kernel lowers it after other tests' slow samples, too far for timers."""
    machine.write("/proc/sys/kernel/perf_event_max_sample_rate", "100000")


def begin_timed(rpc, daemon, **config):
    session = rpc.begin(**{**CLOCK, "interval_ms": 5, **config})
    wait_until(lambda: n_rings(daemon) == 2, "a timer runs, and its successor is open")
    return session


def n_rings(daemon):
    return daemon.machine.read(f"/proc/{daemon.pid}/maps").count("perf_event")


def values(intervals, event):
    return [interval["events"][event]["count"] for interval in intervals]


def lengths(intervals):
    ends = [interval["time_ns"] for interval in intervals]
    return [end - start for start, end in zip([0, *ends], ends)]


def assert_adds_up(rpc, session):
    result, intervals = rpc.stop(session), rpc.series(session)
    for index, event in enumerate(result["events"]):
        assert event["quality"] == "exact"
        assert sum(values(intervals, index)) == event["count"]
    assert result["events"][1]["count"] == pytest.approx(result["elapsed_ns"], rel=0.02)
    return intervals


def test_the_plan_says_who_takes_the_readings(rpc, daemon):
    def readings(**config):
        return rpc.call("session.stage", config={**CLOCK, **config})["plan"]["readings"]

    assert readings(interval_ms=10) == "timers"
    assert readings(interval_ms=1000) == "reads"
    assert readings(interval_ms=10, target={"pid": daemon.pid}) == "reads"


@pytest.mark.punctual(stall_ms=20)
@pytest.mark.parametrize("leader", ["cpu-clock", "page-faults", "task-clock"])
def test_no_interval_is_lost_while_the_daemon_stands_still(rpc, daemon, leader):
    session = begin_timed(rpc, daemon, events=[leader, "cpu-clock"])
    daemon.suspend()
    time.sleep(0.2)
    daemon.resume()

    intervals = assert_adds_up(rpc, session)
    assert max(lengths(intervals)) < 100 * MS
    assert statistics.median(lengths(intervals)) == pytest.approx(5 * MS, rel=0.02)
    assert statistics.median(values(intervals, 1)) == pytest.approx(5 * MS, rel=0.02)


def test_timers_that_run_out_cost_one_long_interval_and_no_count(rpc, daemon):
    session = begin_timed(rpc, daemon, interval_ms=1)
    daemon.suspend()
    time.sleep(1.2)
    daemon.resume()

    assert max(lengths(assert_adds_up(rpc, session))) > 150 * MS


@pytest.mark.punctual(stall_ms=20)
def test_reads_marks_and_other_runs_leave_the_intervals_in_step(rpc, daemon, workloads, machine):
    session = begin_timed(rpc, daemon)
    other = rpc.begin(**CLOCK, interval_ms=7)
    rpc.call("session.mark", session=session, label="before")
    machine.run(["taskset", "-c", "0", *workloads.touch_pages(5000)])
    mark = rpc.call("session.mark", session=session, label="work")
    assert mark["events"][0]["count"] >= 5000

    elapsed = [rpc.read(session)["elapsed_ns"] for _ in range(50)]
    assert sorted(set(elapsed)) == elapsed
    assert statistics.median(lengths(assert_adds_up(rpc, other))) == pytest.approx(7 * MS, rel=0.1)
    intervals = assert_adds_up(rpc, session)
    assert len(intervals) > 0.7 * intervals[-1]["time_ns"] / (5 * MS)
    wait_until(lambda: n_rings(daemon) == 0, "the timers are closed")


@pytest.mark.punctual(stall_ms=50)
def test_a_subscriber_does_not_wait_for_a_whole_batch(rpc, daemon):
    session = begin_timed(rpc, daemon)
    rpc.call("session.subscribe", session=session)
    arrivals = []
    while len(arrivals) < 150:
        if rpc.notification()["method"] == "session.interval":
            arrivals.append(time.monotonic())

    assert max(b - a for a, b in zip(arrivals[70:], arrivals[71:])) < 0.15


@pytest.mark.guest
def test_hardware_events_are_exact_by_timers_and_scaled_once_an_outsider_crowds_them(
        machine, rpc, daemon, workloads, one_cpu, usual_sample_rate):
    session = begin_timed(rpc, daemon, events=["instructions:u"], interval_ms=10)
    before = rpc.read(session)["events"][0]["count"]
    machine.run(workloads.loop(30_000_000))
    event = rpc.read(session)["events"][0]
    assert event["quality"] == "exact"
    assert 30_000_000 <= event["count"] - before < 60_000_000

    perf = machine.spawn(["perf", "stat", "-a", "-e", ",".join(["instructions"] * 7),
                          "sh", "-c", "echo; cat"])
    perf.read_line()
    wait_until(lambda: n_rings(daemon) == 0, "the timers are given up")
    event = rpc.stop(session)["events"][0]
    assert event["quality"] == "scaled"
    assert sum(value or 0 for value in values(rpc.series(session), 0)) == event["count"]


@pytest.mark.guest
def test_a_cpu_going_offline_leaves_the_others_their_intervals(machine, rpc, daemon, set_online,
                                                               usual_sample_rate):
    session = rpc.begin(events=["cpu-clock"], interval_ms=10)
    wait_until(lambda: n_rings(daemon) == 4, "both CPUs have timers")
    set_online(False)
    machine.run(["sleep", "0.5"])
    result = rpc.stop(session)

    assert [(gap["cause"], gap["cpus"]) for gap in result["gaps"]] == [("cpu_offline", "1")]
    assert max(lengths(rpc.series(session))) < 100 * MS
