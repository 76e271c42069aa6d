"""Hardware breakpoints have few slots, and cannot share them."""

import platform

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64",
                                reason="only x86 is known to have four slots")


@pytest.fixture
def pid(workloads):
    return workloads.waiting(workloads.touch_pages(1)).pid


def breakpoints(n):
    return [f"mem:{0x1000 + 8 * i:#x}/8:w:u" for i in range(n)]


@pytest.mark.parametrize("fit", ["exact", "multiplex", "rotate"])
def test_a_fifth_is_refused_at_stage(rpc, pid, fit):
    error = rpc.fails("limit", "session.stage",
                      config={"events": breakpoints(5), "target": {"pid": pid}, "fit": fit})
    assert "need 5 slots, and only 4 are free" in error.message

    session = rpc.begin(events=breakpoints(4), target={"pid": pid}, fit=fit)
    assert [event["quality"] for event in rpc.stop(session)["events"]] == ["exact"] * 4


def test_rows_for_threads_take_slots_too(rpc, pid):
    target = {"pid": pid, "per_thread": True}
    error = rpc.fails("limit", "session.stage", config={"events": breakpoints(3), "target": target})
    assert "need 6 slots" in error.message and "threads" in error.hint
    rpc.begin(events=breakpoints(2), target=target)


def test_a_sampled_one_takes_a_single_slot_on_all_cpus(rpc, pid):
    rpc.begin(events=[{"event": name, "period": 1} for name in breakpoints(4)], target={"pid": pid})


def test_slots_that_another_run_holds_on_the_process_fail_only_the_start(rpc, pid):
    first = rpc.begin(events=breakpoints(4), target={"pid": pid})
    second = rpc.stage(events=breakpoints(1), target={"pid": pid})
    assert "no free slot" in rpc.fails("limit", "session.start", session=second).message
    rpc.stop(first)
    rpc.start(second)


def test_by_default_every_hit_is_a_sample(rpc, pid):
    events = [{"event": name, "sample": True} for name in (*breakpoints(1), "page-faults")]
    plan = rpc.call("session.stage", config={"events": events, "target": {"pid": pid}})["plan"]
    rates = [(event.get("period"), event.get("frequency")) for event in plan["events"]]
    assert rates == [(1, None), (None, 999)]
