"""Processes, threads and cgroups as targets."""

import os
import time
from pathlib import Path

import pytest

from harness import wait_until
from harness.rpc import RpcError

ON_HOST_AND_GUEST = pytest.mark.parametrize(
    "machine", [pytest.param("host", marks=pytest.mark.root),
                pytest.param("guest", marks=pytest.mark.guest)], indirect=True)


class Crew:
    def __init__(self, machine, workloads, n_workers):
        self.process = machine.spawn(workloads.command("crew"))
        self.pid = self.process.pid
        self.tids = [self.order("+") for _ in range(n_workers)]

    def order(self, order):
        self.process.write(order.encode())
        return int(self.process.read_line())


def cpu_ns(pid):
    """The kernel's own account, of living and dead threads."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def stolen_ns():
    """What interrupts and a hypervisor have taken. task-clock counts it, and CPU time may not."""
    ticks = sum(map(int, Path("/proc/stat").read_text().split()[6:9]))
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


def first_count(result):
    return result["events"][0]["count"]


def rows(result):
    return {row["name"]: row for row in result["events"][0]["threads"]}


def test_attaching_counts_threads_old_and_new(rpc, machine, workloads):
    crew = Crew(machine, workloads, 2)
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid})
    crew.order("+")
    crew.order(".")
    event = rpc.stop(session)["events"][0]
    assert event["count"] == pytest.approx(1000 + 2000 + 3000, abs=20)
    assert event["quality"] == "exact"


@pytest.mark.parametrize("churn", [1, 50])
def test_task_clock_is_the_cpu_time_of_four_workers(rpc, workloads, churn):
    workload = workloads.waiting(workloads.burn(300, threads=4, churn=churn))
    session = rpc.begin(events=["task-clock"], target={"pid": workload.pid}, interval_ms=5)
    before_ns, stolen_before_ns = cpu_ns(workload.pid), stolen_ns()
    workload.work()
    used_ns = cpu_ns(workload.pid) - before_ns
    event = rpc.stop(session)["events"][0]
    assert 0.98 * used_ns <= event["count"] <= 1.02 * used_ns + stolen_ns() - stolen_before_ns
    assert event["quality"] == "exact"


@pytest.mark.parametrize("churn", [1, 100])
def test_attaching_to_workers_that_are_already_busy(rpc, workloads, churn):
    workload = workloads.waiting(workloads.burn(500, threads=4, churn=churn))
    workload.process.write(b".")
    wait_until(lambda: cpu_ns(workload.pid) > 20e6, "the workers")
    session = rpc.stage(events=["task-clock", "page-faults"], target={"pid": workload.pid})
    earliest_ns, stolen_before_ns = cpu_ns(workload.pid), stolen_ns()
    rpc.start(session)
    latest_ns = cpu_ns(workload.pid)
    # After a slow start, too little of that round is left to be judged within 2%.
    if latest_ns > 1e9:
        workload.work()
    assert workload.process.read_line() == b"done\n"
    end_ns = cpu_ns(workload.pid)

    event = rpc.stop(session)["events"][0]
    most_ns = 1.02 * (end_ns - earliest_ns) + stolen_ns() - stolen_before_ns
    assert 0.98 * (end_ns - latest_ns) <= event["count"] <= most_ns


def test_threads_that_outrun_the_attach_are_never_silently_missed(rpc, machine, workloads):
    relay = machine.spawn(workloads.command("relay", 20))
    relay.read_line()
    for _ in range(3):
        session = rpc.begin(events=["task-clock"], target={"pid": relay.pid})
        before_ns = cpu_ns(relay.pid)
        wait_until(lambda: cpu_ns(relay.pid) > before_ns + 100e6, "some work")
        result = rpc.stop(session)
        if result["events"][0]["quality"] == "exact":
            assert first_count(result) > 30e6
        else:
            assert [gap["cause"] for gap in result["gaps"]] == ["threads_missed"]


def test_a_process_whose_main_thread_has_ended_can_be_attached_to(rpc, machine, workloads):
    crew = Crew(machine, workloads, 1)
    crew.order("m")
    wait_until(lambda: "zombie" in machine.read(f"/proc/{crew.pid}/status"), "the main thread")
    session = rpc.begin(events=["task-clock"], target={"pid": crew.pid})
    crew.process.kill()
    result = rpc.wait(session)
    assert result["ending"] == "target_exited"
    assert first_count(result) > 0


def test_several_processes_are_summed_until_the_last_exits(rpc, workloads):
    first, second = (workloads.waiting(workloads.touch_pages(n)) for n in (1000, 4000))
    session = rpc.begin(events=["page-faults"],
                        target={"pids": [first.pid, second.pid, first.pid], "per_thread": True})
    first.work()
    first.exit()
    second.work()
    assert rpc.read(session)["state"] == "running"
    second.exit()

    result = rpc.wait(session)
    event = result["events"][0]
    assert (result["ending"], event["quality"]) == ("target_exited", "exact")
    assert event["count"] == pytest.approx(5000, abs=60)
    assert {row["tid"]: row["count"] for row in event["threads"]} == \
        pytest.approx({first.pid: 1000, second.pid: 4000}, abs=30)


def test_several_processes_must_all_live_at_the_start(rpc, workloads):
    first, second = (workloads.waiting(workloads.touch_pages(1)) for _ in range(2))
    session = rpc.stage(events=["page-faults"], target={"pids": [first.pid, second.pid]})
    second.exit()
    with pytest.raises(RpcError, match=f"no process {second.pid}"):
        rpc.start(session)


def test_a_tree_has_the_descendants_that_a_pid_leaves_out(rpc, pmuctl, workloads):
    parent = ["sh", "-c", '"$@"; :', "sh"]
    family = workloads.waiting([*parent, *parent, *workloads.touch_pages(3000)])
    sampled = [{"event": "page-faults", "period": 1, "pc": True}, "minor-faults"]
    alone = rpc.begin(events=["page-faults"], target={"pid": family.pid})
    tree = rpc.begin(events=sampled, target={"pid": family.pid, "tree": True})
    family.work()

    assert first_count(rpc.stop(alone)) == 0
    samples, counted = rpc.stop(tree)["events"]
    assert counted["count"] == counted["children"] == pytest.approx(3000, abs=20)
    assert (samples["samples"], counted["quality"]) == (counted["count"], "exact")
    assert "touch-pages" in pmuctl.run("report", tree, "--by", "object").stdout

    stat = ["stat", "-e", "cs", "--duration", "1ms", "-p", family.pid]
    assert "2 descendants, which only --tree" in pmuctl.run(*stat).stderr
    assert pmuctl.run(*stat, "--tree").stderr == ""


def test_the_rows_of_threads_count_a_sampled_event(rpc, machine, workloads):
    crew = Crew(machine, workloads, 2)
    session = rpc.begin(events=[{"event": "page-faults", "period": 100}],
                        target={"pid": crew.pid, "per_thread": True})
    crew.order(".")
    result = rpc.stop(session)
    assert {name: row["count"] for name, row in rows(result).items()} == \
        pytest.approx({"crew": 0, "worker-1": 1000, "worker-2": 2000}, abs=20)
    assert result["events"][0]["samples"] == pytest.approx(30, abs=4)


def test_a_tid_is_that_thread_alone_and_ends_with_it(rpc, machine, workloads):
    crew = Crew(machine, workloads, 3)
    session = rpc.begin(events=["page-faults"], target={"tid": crew.tids[2]})
    crew.order(".")
    crew.order("-")
    result = rpc.wait(session)
    assert result["ending"] == "target_exited"
    assert first_count(result) == pytest.approx(3000, abs=20)


def test_each_thread_has_a_row_under_its_name(rpc, machine, workloads):
    crew = Crew(machine, workloads, 2)
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid, "per_thread": True})
    late_tid = crew.order("+")
    wait_until(lambda: "worker-3" in rows(rpc.read(session)), "the new thread's row")
    crew.order(".")
    crew.order("-")
    result = rpc.stop(session)

    by_name = rows(result)
    assert set(by_name) == {"crew", "worker-1", "worker-2", "worker-3"}
    for number, tid in enumerate([*crew.tids, late_tid], 1):
        row = by_name[f"worker-{number}"]
        assert row["tid"] == tid
        assert row["count"] == pytest.approx(number * 1000, abs=20)
        assert row["quality"] == ("partial" if tid == late_tid else "exact")
    assert result["events"][0]["quality"] == "exact"
    assert rpc.get(session)["events"] == result["events"]


def test_threads_that_were_never_found_are_accounted_for(daemon, rpc, machine, workloads):
    crew = Crew(machine, workloads, 1)
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid, "per_thread": True})
    daemon.suspend()
    for order in "+.-":
        crew.order(order)
    daemon.resume()

    event = rpc.stop(session)["events"][0]
    assert event["other_threads"] == pytest.approx(2000, abs=20)
    assert event["other_threads"] + sum(row["count"] for row in event["threads"]) == event["count"]


def test_a_thread_that_makes_an_exec_does_not_take_over_the_main_row(rpc, machine, workloads):
    crew = machine.spawn(workloads.command("crew", *workloads.touch_pages(5000), "--wait"))
    crew.write(b"-")
    crew.read_line()
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid, "per_thread": True})
    crew.write(b"x")
    assert crew.read_line() == b"ready\n"
    wait_until(lambda: "touch-pages" in rows(rpc.read(session)), "the new program's row")
    crew.write(b".")
    assert crew.read_line() == b"done\n"

    old, *_, new = rpc.stop(session)["events"][0]["threads"]
    assert (old["tid"], old["name"], old["quality"]) == (crew.pid, "crew", "exact")
    assert (new["tid"], new["name"], new["quality"]) == (crew.pid, "touch-pages", "partial")
    assert old["count"] < 100 and new["count"] == pytest.approx(5000, abs=200)


@pytest.mark.parametrize("options, own, children", [({"threads": 2}, 10_000, 0),
                                                    ({"children": 2}, 0, 10_000)])
def test_the_childrens_part_is_told_from_the_threads(rpc, workloads, options, own, children):
    workload = workloads.waiting(workloads.touch_pages(5000, **options))
    whole = rpc.begin(events=["page-faults"], target={"pid": workload.pid})
    alone = rpc.begin(events=["page-faults"], target={"pid": workload.pid, "children": False})
    workload.work()

    event = rpc.stop(whole)["events"][0]
    assert event["children"] == pytest.approx(children, rel=0.02)
    assert event["count"] - event["children"] == pytest.approx(own, abs=50)
    assert first_count(rpc.stop(alone)) == pytest.approx(event["count"] - event["children"], abs=5)


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_split_children_tells_their_part_of_a_hardware_event(rpc, workloads):
    workload = workloads.waiting(workloads.loop(5_000_000, children=2))
    session = rpc.begin(events=["instructions:u"],
                        target={"pid": workload.pid, "split_children": True})
    workload.work()
    event = rpc.stop(session)["events"][0]
    assert event["children"] == pytest.approx(10_000_000, rel=0.1)
    assert event["count"] - event["children"] < 1_000_000


def test_a_run_ends_with_its_process_and_has_its_last_counts(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(10_000))
    session = rpc.begin(events=["page-faults"], target={"pid": workload.pid},
                        interval_ms=3_600_000)
    workload.work()
    workload.exit()
    result = rpc.wait(session)
    assert result["ending"] == "target_exited"
    assert first_count(result) == pytest.approx(10_000, abs=30)


@ON_HOST_AND_GUEST
def test_a_cgroup_counts_its_own_faults_and_ends_when_removed(rpc, machine, workloads, cgroup):
    inside = workloads.waiting(workloads.touch_pages(3000))
    outside = workloads.waiting(workloads.touch_pages(7000))
    machine.write(cgroup / "cgroup.procs", str(inside.pid))
    session = rpc.begin(events=["page-faults"], target={"cgroup": cgroup.name}, interval_ms=100)
    outside.process.write(b".")
    inside.work()
    assert outside.process.read_line() == b"done\n"
    inside.exit()
    machine.run(["rmdir", cgroup])

    result = rpc.wait(session)
    assert result["ending"] == "target_exited"
    assert first_count(result) == pytest.approx(3000, abs=30)
    assert result["events"][0]["quality"] == "exact"


def test_a_systemd_units_name_stands_for_its_cgroup(service, machine, workloads):
    machine.run(["systemd-run", "--collect", "--unit=toucher",
                 *workloads.touch_pages(2000), "--on-signal"])
    try:
        rpc = service.connect()
        wait_until(lambda: "ready" in machine.run("journalctl -o cat -u toucher").stdout, "it")
        session = rpc.begin(events=["page-faults"], target={"cgroup": "toucher.service"})
        machine.run("systemctl kill --signal=USR1 toucher")
        wait_until(lambda: first_count(rpc.read(session)) >= 2000, "the faults")
    finally:
        machine.run("systemctl stop toucher")
    result = rpc.wait(session)
    assert result["ending"] == "target_exited"
    assert first_count(result) == pytest.approx(2000, abs=30)


def test_a_crowd_of_threads_takes_one_descriptor_each(rpc, machine, workloads):
    crew = Crew(machine, workloads, 99)
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid})
    assert rpc.status()["cost"]["counters"] == 100 + 1  # That one watches for execs.
    assert "children" not in rpc.stop(session)["events"][0]

    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid, "split_children": True})
    assert rpc.stop(session)["events"][0]["children"] == 0
