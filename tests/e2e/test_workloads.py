"""The yardsticks are right, by counters other than pmud's."""

import pytest

from harness.counter import Counter

pytestmark = pytest.mark.plain


@pytest.mark.root
@pytest.mark.parametrize("options, faults", [
    ({}, 10_000),
    ({"threads": 3}, 30_000),
    ({"children": 2, "churn": 2}, 20_000),
])
def test_touch_pages_makes_a_fault_for_each_page(workloads, options, faults):
    workload = workloads.waiting(workloads.touch_pages(10_000, **options))
    with Counter("page-faults", workload.pid) as counter:
        workload.work()
        assert faults <= counter.read() <= faults + (200 if options else 5)


@pytest.mark.root
@pytest.mark.punctual(stall_ms=80)
def test_burn_uses_the_cpu_time_asked_of_each_thread(workloads):
    workload = workloads.waiting(workloads.burn(50, threads=2))
    with Counter("task-clock", workload.pid) as counter:
        workload.work()
        assert 99e6 <= counter.read() < 200e6


@pytest.mark.guest
@pytest.mark.usefixtures("true_counts")
def test_loop_runs_the_instructions_asked(machine, workloads):
    counted = machine.run(["perf", "stat", "-x,", "-e", "instructions:u",
                           *workloads.loop(100_000_000)])
    assert int(counted.stderr.split(",")[0]) == pytest.approx(100_000_000, rel=0.01)
