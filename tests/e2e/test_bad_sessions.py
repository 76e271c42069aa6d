"""A session that cannot be had is refused by name, changes nothing and leaks nothing."""

import pytest

from harness import wait_until

ABSENT_PID = 2**22 + 1

# Each is a change to a good config, the kind of error, and what the error must mention.
BAD_CONFIGS = {
    "misspelt event": ({"events": ["cs", "page-fualts"]}, "invalid_params", "page-faults"),
    "unknown modifier": ({"events": ["cs:z"]}, "invalid_params", "z"),
    "open group": ({"events": ["{cs,faults"]}, "invalid_params", "{cs,faults"),
    "unknown PMU": ({"events": ["nopmu/event=1/"]}, "invalid_params", "nopmu"),
    "no events": ({"events": []}, "invalid_params", "events"),
    "unknown metric": ({"metrics": ["no-such"]}, "invalid_params", "no-such"),
    "absent CPU": ({"target": {"cpus": "0,4000"}}, "not_found", "4000"),
    "backward CPUs": ({"target": {"cpus": "3-1"}}, "invalid_params", "3-1"),
    "absent pid": ({"target": {"pid": ABSENT_PID}}, "not_found", str(ABSENT_PID)),
    "absent tid": ({"target": {"tid": ABSENT_PID}}, "not_found", str(ABSENT_PID)),
    "absent cgroup": ({"target": {"cgroup": "no/such.scope"}}, "not_found", "such.scope"),
    "endless exclusive": ({"claim": "exclusive"}, "invalid_params", "duration_ms"),
    "number as name": ({"name": "17"}, "invalid_params", "name"),
    "last as name": ({"name": "last"}, "invalid_params", "last"),
}


def refuse(rpc, change, kind):
    config = {"events": ["cs"], "target": {"cpus": "all"}, **change}
    return rpc.fails(kind, "session.stage", config=config)


@pytest.mark.parametrize("change, kind, mention", BAD_CONFIGS.values(), ids=BAD_CONFIGS)
def test_a_bad_config_is_refused_with_its_cause_and_a_hint(rpc, change, kind, mention):
    error = refuse(rpc, change, kind)
    assert mention in str(error)
    assert error.hint
    assert rpc.sessions() == []


@pytest.mark.parametrize("session", [12345, "no-such-name", "last"])
def test_an_absent_session_is_not_found_by_any_method(rpc, session):
    for method in ("start", "read", "stop", "wait", "get", "series", "subscribe", "delete"):
        rpc.fails("not_found", f"session.{method}", session=session)


def test_a_target_that_ended_after_the_stage_cannot_start(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1))
    session = rpc.stage(events=["cs"], target={"pid": workload.pid})
    workload.exit()
    rpc.fails("not_found", "session.start", session=session)
    assert rpc.get(session)["state"] == "staged"
    assert rpc.status()["running"] == []


def test_refusals_and_finished_sessions_leave_no_descriptor_behind(daemon, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1))

    def use_and_misuse():
        for change, kind, _ in BAD_CONFIGS.values():
            refuse(rpc, change, kind)
        for target in ({"cpus": "all"}, {"pid": workload.pid}):
            rpc.stop(rpc.begin(events=["cs", "faults"], target=target))
            rpc.series("last")

    use_and_misuse()
    baseline = daemon.descriptors()
    for _ in range(5):
        use_and_misuse()
    wait_until(lambda: daemon.descriptors() <= baseline, "descriptors to close")
    assert daemon.counters() == 0
