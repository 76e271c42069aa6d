"""Software events give the answers that are known from outside pmud."""

import contextlib
import time

import pytest

from harness import wait_until
from harness.counter import Counter


def counts(result):
    return [event["count"] for event in result["events"]]


def launch(machine, rpc, command, events=("page-faults",), **target):
    """Measures a command from its exec to its end."""
    process = machine.spawn(["sh", "-c", 'echo; read -r _; exec "$@"', "sh", *command])
    process.read_line()
    session = rpc.begin(events=events, target={"pid": process.pid, "on_exec": True, **target})
    process.write(b"\n")
    return rpc.wait(session)


def test_each_touched_page_is_one_fault(machine, rpc, workloads):
    idle = launch(machine, rpc, workloads.touch_pages(0))
    busy = launch(machine, rpc, workloads.touch_pages(10_000))
    assert counts(busy)[0] - counts(idle)[0] == pytest.approx(10_000, abs=10)
    assert (busy["ending"], busy["events"][0]["quality"]) == ("target_exited", "exact")


@pytest.mark.parametrize("workers", ["children", "threads"])
def test_a_commands_children_and_threads_are_counted(machine, rpc, workloads, workers):
    (faults,) = counts(launch(machine, rpc, workloads.touch_pages(5000, **{workers: 3})))
    assert 15_000 <= faults < 15_500


@pytest.mark.parametrize("workers, expected", [("children", 0), ("threads", 10_000)])
def test_leaving_out_children_keeps_threads(machine, rpc, workloads, workers, expected):
    command = workloads.touch_pages(5000, **{workers: 2})
    (faults,) = counts(launch(machine, rpc, command, children=False))
    assert expected <= faults < expected + 500


def test_nothing_before_the_exec_is_counted(machine, rpc, workloads):
    busy = " ".join(workloads.touch_pages(10_000))
    process = machine.spawn(f"echo; read -r _; x=$(seq 200000); exec {busy}")
    process.read_line()
    session = rpc.begin(events=["page-faults"],
                        target={"pid": process.pid, "on_exec": True, "children": False})
    process.write(b"\n")
    assert 10_000 <= counts(rpc.wait(session))[0] < 10_200


def test_a_target_that_never_ran_has_an_exact_zero(machine, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1))
    wait_until(lambda: ") S " in machine.read(f"/proc/{workload.pid}/stat"))
    (event,) = rpc.stop(rpc.begin(events=["task-clock"], target={"pid": workload.pid}))["events"]
    assert (event["count"], event["quality"], event["enabled_ns"]) == (0, "exact", 0)


def test_events_keep_their_order_and_spelling_and_may_repeat(machine, rpc, workloads):
    events = ["Page-Faults", "task-clock", "faults", "page-faults:u", "page-faults:k", "faults"]
    result = launch(machine, rpc, workloads.touch_pages(1000), events)
    assert [event["name"] for event in result["events"]] == events
    first, _, alias, user, kernel, again = counts(result)
    assert first == alias == again == user + kernel
    assert user >= 1000 > kernel


@pytest.mark.punctual(stall_ms=15)
def test_each_cpus_clock_is_the_elapsed_time(machine, rpc):
    result = rpc.wait(rpc.begin(events=["cpu-clock"], duration_ms=2000))
    (clock,) = result["events"]
    assert [row["cpu"] for row in clock["cpus"]] == machine.online_cpus()
    assert sum(row["count"] for row in clock["cpus"]) == clock["count"]
    for row in clock["cpus"]:
        assert row["count"] == pytest.approx(result["elapsed_ns"], rel=0.01)


def test_a_cpu_is_charged_with_what_ran_on_it(machine, rpc, workloads):
    cpu = machine.online_cpus()[-1]
    workload = workloads.waiting(["taskset", "-c", str(cpu), *workloads.touch_pages(50_000)])
    with Counter("page-faults", cpu=cpu) as independent:
        session = rpc.begin(events=["page-faults"])
        workload.work()
        rows = rpc.stop(session)["events"][0]["cpus"]
        assert 50_000 <= rows[-1]["count"] <= independent.read()


def test_intervals_sum_to_a_total_that_an_independent_counter_confirms(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(5000))
    # After one round it makes no fault while it idles, between the two counters' starts.
    workload.work()
    with Counter("page-faults", workload.pid) as independent:
        session = rpc.begin(events=["page-faults", "task-clock"], target={"pid": workload.pid},
                            interval_ms=10)
        for _ in range(20):
            workload.work()
            rpc.read(session)
            time.sleep(0.01)
        result = rpc.stop(session)
        assert counts(result)[0] == independent.read() >= 100_000

    intervals = rpc.series(session)
    assert len(intervals) >= 10
    assert list(map(sum, zip(*map(counts, intervals)))) == counts(result)


def test_cpu_totals_lie_between_independent_readings_around_them(machine, rpc, workloads):
    with contextlib.ExitStack() as stack:
        counters = [stack.enter_context(Counter("page-faults", cpu=cpu))
                    for cpu in machine.online_cpus()]

        def read():
            return sum(counter.read() for counter in counters)

        session = rpc.begin(events=["page-faults"], interval_ms=10)
        started = read()
        machine.run(workloads.touch_pages(100_000))
        stopping = read()
        (total,) = counts(rpc.stop(session))
        assert 100_000 <= stopping - started <= total <= read()
    assert sum(counts(interval)[0] for interval in rpc.series(session)) == total


@pytest.mark.punctual
def test_the_schedule_does_not_slide(rpc):
    period_ns = 10_000_000
    session = rpc.begin(events=["cpu-clock"], interval_ms=10, duration_ms=2000)
    rpc.wait(session)
    times = [interval["time_ns"] for interval in rpc.series(session, cpus=False)]

    # A slide of 20 us a drain would spread the phases over twice this window.
    in_step = max(sum((each - first) % period_ns < 2_000_000 for each in times) for first in times)
    assert 150 <= len(times) <= 201
    assert in_step > 0.6 * len(times)


@pytest.mark.no_pmu
def test_without_a_pmu_cycles_are_unsupported_and_the_rest_still_count(machine, rpc, workloads):
    result = launch(machine, rpc, workloads.touch_pages(1000), ["cycles", "page-faults"])
    cycles, faults = result["events"]
    assert (cycles["count"], cycles["raw"], cycles["quality"]) == (None, None, "unsupported")
    assert "PMU" in cycles["reason"]
    assert faults["count"] >= 1000 and faults["quality"] == "exact"


@pytest.mark.no_pmu
def test_without_a_pmu_an_exact_fit_refuses_cycles(rpc):
    config = {"events": ["cs", "cycles"], "target": {"cpus": "all"}, "fit": "exact"}
    assert "cycles" in rpc.fails("unsupported", "session.stage", config=config).message


@pytest.mark.no_pmu
def test_without_a_pmu_the_default_events_all_count(rpc):
    assert not rpc.call("pmu.properties")["features"]["hardware"]
    events = rpc.stop(rpc.begin())["events"]
    assert "page-faults" in [event["name"] for event in events]
    assert {event["quality"] for event in events} == {"exact"}
