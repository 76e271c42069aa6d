"""Event names, and the machine's description, on real kernels."""

import pytest


def listed(rpc, match):
    return {entry["name"]: entry for entry in rpc.pages("pmu.events", "events", match=match)}


@pytest.mark.no_pmu
def test_the_list_says_why_hardware_events_do_not_work(rpc):
    assert "no hardware PMU" in listed(rpc, "cycles")["cycles"]["reason"]
    assert listed(rpc, "faults")["page-faults"]["works"]


@pytest.mark.guest
def test_the_emulated_pmu_is_described_as_it_is(rpc):
    properties = rpc.call("pmu.properties")
    [core] = [pmu for pmu in properties["pmus"] if pmu["kind"] == "core"]

    assert (core["programmable_counters"], core["fixed_counters"]) == (6, 1)
    for feature in "hardware", "cpus", "cgroups", "tracepoints", "vendor_events":
        assert properties["features"][feature], feature
    assert not listed(rpc, "branch-misses")["branch-misses"]["works"]
    # The core would open this one, and count 0.
    assert not listed(rpc, "L1D_CACHE_REFILL")["L1D_CACHE_REFILL"]["works"]


@pytest.mark.guest
def test_every_spelling_of_an_event_counts_the_same(rpc, workloads, one_cpu):
    spellings = ["Instructions:u", "r8:u", "inst_retired:u", "armv8_pmuv3/event=8/u",
                 "arm_ac57::INST_RETIRED:u"]
    looper = workloads.waiting(workloads.loop(2_000_000))
    session = rpc.begin(events=[",".join(spellings)], target={"pid": looper.pid})
    looper.work()
    events = rpc.stop(session)["events"]

    assert [event["name"] for event in events] == spellings
    assert [event["count"] for event in events] == pytest.approx([2_000_000] * 5, rel=0.01)


@pytest.mark.guest
def test_a_mistyped_tracepoint_gets_the_nearest_name(rpc):
    error = rpc.fails("invalid_params", "session.stage",
                      config={"events": ["sched:sched_swich"], "target": {"cpus": "all"}})
    assert "Did you mean 'sched:sched_switch'?" in str(error)
    assert listed(rpc, "sched:sched_sw*")["sched:sched_switch"]["restricted"]


@pytest.mark.guest
def test_a_tracepoint_counts_what_its_software_twin_does(rpc):
    session = rpc.begin(events=["{sched:sched_switch,context-switches}"], duration_ms=200)
    traced, counted = (event["count"] for event in rpc.wait(session)["events"])
    assert counted > 0 and traced == pytest.approx(counted, abs=4)
