"""Sampling on a PMU, and under the installed unit."""

import pytest

from harness import wait_until
from harness.machine import User
from harness.recording import record, rows, samples

CYCLES = {"event": "cycles:u", "period": 100_000, "pc": True, "timebase": True}


def followed(ticks, index):
    return sum(tick["counts"][index] for tick in ticks)


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_cycles_are_sampled_in_the_right_function_with_instructions(machine, rpc, workloads):
    result = record(machine, rpc, workloads.loop(40_000_000), [CYCLES, "instructions:u"])
    cycles, instructions = result["events"]
    assert cycles["samples"] == pytest.approx(cycles["count"] / 100_000, rel=0.02)
    assert (cycles["quality"], instructions["quality"]) == ("exact", "exact")
    assert rows(rpc, result["session"])["run_loop"]["samples"] > 0.97 * cycles["samples"]

    total = followed(samples(rpc, result["session"]), 1)
    assert total + instructions["remainder"] == instructions["count"]
    assert total == pytest.approx(40_000_000, rel=0.02)


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_a_clock_leads_hardware_followers(machine, rpc, workloads):
    result = record(machine, rpc, workloads.loop(40_000_000),
                    [{"event": "cpu-clock", "period": 10**6, "timebase": True}, "instructions:u"])
    event = result["events"][1]
    assert event["count"] == pytest.approx(40_000_000, rel=0.02)
    assert followed(samples(rpc, result["session"]), 1) + event["remainder"] == event["count"]
    assert event["remainder"] < event["count"] / 2


@pytest.mark.guest
@pytest.mark.usefixtures("true_counts")
def test_followers_may_fill_the_pmu_but_not_overfill_it(machine, rpc, workloads):
    result = record(machine, rpc, workloads.loop(10_000_000), [CYCLES] + ["instructions:u"] * 6,
                    fit="exact")
    for event in result["events"][1:]:
        assert event["quality"] == "exact"
        assert event["count"] - event["remainder"] == pytest.approx(10_000_000, rel=0.03)

    error = rpc.fails("unsupported", "session.stage", config={
        "events": [CYCLES] + ["instructions:u"] * 7, "target": {"cpus": "all"}})
    assert "follow" in error.data["hint"]


@pytest.mark.guest
def test_a_timebase_that_new_threads_do_not_inherit_says_so(machine, rpc, workloads):
    result = record(machine, rpc, workloads.touch_pages(1000, threads=2), [CYCLES, "page-faults"])
    assert [gap["cause"] for gap in result["gaps"]] == ["threads_missed"]
    assert [event["quality"] for event in result["events"]] == ["partial", "exact"]
    assert result["events"][1]["remainder"] >= 2000


@pytest.mark.guest
def test_throttling_is_counted_and_leaves_a_gap(machine, rpc, workloads):
    setting = "/proc/sys/kernel/perf_event_max_sample_rate"
    before = machine.read(setting)
    machine.write(setting, "500")
    try:
        result = record(machine, rpc, workloads.loop(20_000_000), [CYCLES, "page-faults"])
    finally:
        machine.write(setting, before)
    assert result["events"][0]["throttled"] > 0
    assert [event["quality"] for event in result["events"]] == ["partial", "exact"]
    assert {gap["cause"] for gap in result["gaps"]} == {"throttled"}


def test_a_cpu_that_comes_back_is_sampled_with_names(machine, rpc, workloads, set_online):
    session = rpc.begin(events=[{"event": "page-faults:u", "period": 1, "pc": True}],
                        interval_ms=100)
    set_online(False)
    wait_until(lambda: rpc.read(session)["gaps"], "the gap")
    set_online(True)

    def is_named():
        machine.run(["taskset", "-c", "1", *workloads.touch_pages(10)])
        return "touch_pages" in rows(rpc, session, cpus="1")

    wait_until(is_named, "named samples")


@pytest.mark.guest
def test_a_cgroup_is_sampled_without_its_neighbours(machine, rpc, workloads):
    inside, outside = (workloads.waiting(workloads.touch_pages(200)) for _ in range(2))
    group = "/sys/fs/cgroup/sampled"
    machine.run(f"mkdir {group}; echo {inside.pid} >{group}/cgroup.procs")
    try:
        session = rpc.begin(events=[{"event": "page-faults", "period": 1, "pc": True}],
                            target={"cgroup": "sampled"})
        inside.work()
        outside.work()
        rpc.stop(session)
    finally:
        inside.exit()
        machine.run(["rmdir", group])
    assert [row["pid"] for row in rows(rpc, session, "process").values()] == [inside.pid]
    assert rows(rpc, session)["touch_pages"]["samples"] == 200


def test_the_unit_names_a_short_program_in_a_users_home(machine, service):
    user, home = User(1234, ["pmu"]), "/home/sampled"
    machine.run(f"install -d -o 1234 -m 700 {home}")
    machine.run(f"install -o 1234 {machine.workloads}/loop {home}")
    try:
        rpc = service.connect(user)
        session = record(machine, rpc, [f"{home}/loop", 5_000_000],
                         [{"event": "cycles:u", "period": 100_000, "callchain": True}],
                         user)["session"]
    finally:
        machine.run(["rm", "-r", home])
    name, row = next(iter(rows(rpc, session).items()))
    assert (name, row["frame"]["object"]) == ("run_loop", f"{home}/loop")
    assert all(int(address, 16) < 2**63 for sample in samples(rpc, session)
               for address in [sample["pc"] or "0", *sample["stack"]])


def test_the_unit_names_the_kernel_for_an_operator(machine, service, workloads):
    rpc = service.connect()
    session = record(machine, rpc, workloads.touch_pages(2000),
                     [{"event": "cycles", "period": 200_000, "callchain": True}])["session"]
    assert "handle_mm_fault" in rows(rpc, session)
