"""Stage, start, read, stop: what each does, and what it refuses in the wrong state."""

import datetime
import os

import pytest

from harness import wait_until

CLOCK = ["cpu-clock"]
ALL_CPUS = {"cpus": "all"}


def count(result):
    return result["events"][0]["count"]


def test_a_session_goes_from_staged_through_running_to_stopped(rpc):
    staged = rpc.call("session.stage", config={"events": CLOCK, "target": ALL_CPUS})
    session = staged["session"]
    assert staged["state"] == "staged"
    assert rpc.start(session) == {"session": session, "state": "running", "run": 1}

    running = rpc.read(session)
    assert (running["state"], running["ending"]) == ("running", None)
    stopped = rpc.stop(session)
    assert (stopped["state"], stopped["ending"], stopped["run"]) == ("stopped", "stopped", 1)
    assert 0 < count(running) < count(stopped)
    assert running["elapsed_ns"] < stopped["elapsed_ns"]


def test_a_run_is_stamped_with_the_time_it_began(rpc):
    before = datetime.datetime.now(datetime.timezone.utc)
    started_at = rpc.read(rpc.begin(events=CLOCK))["started_at"]
    after = datetime.datetime.now(datetime.timezone.utc)
    assert before <= datetime.datetime.fromisoformat(started_at) <= after


def test_the_plan_says_how_events_are_encoded_and_what_to_expect(rpc):
    config = {"events": ["page-faults:u", "cs"], "target": {"cpus": "0"}}
    plan = rpc.call("session.stage", config=config)["plan"]
    faults, switches = (event["encodings"][0] for event in plan["events"])

    assert (faults["type"], faults["config"], switches["config"]) == (1, "0x2", "0x3")
    assert "kernel" in faults["excludes"] and "kernel" not in switches["excludes"]
    assert [event["quality"] for event in plan["events"]] == ["exact", "exact"]
    assert (plan["can_start"], plan["cpus"]) == (True, "0")


def test_only_a_running_session_holds_counters(machine, daemon, rpc):
    session = rpc.stage(events=["cpu-clock", "page-faults"])
    assert daemon.counters() == 0
    rpc.start(session)
    assert daemon.counters() >= 2 * len(machine.online_cpus())
    rpc.stop(session)
    assert daemon.counters() == 0


def test_a_session_that_never_ran_has_no_numbers(rpc):
    result = rpc.get(rpc.stage(events=CLOCK))
    assert (result["state"], result["run"], result["elapsed_ns"]) == ("staged", 0, None)
    assert result["events"] == []


def test_stop_may_be_repeated_and_every_reading_agrees_with_it(rpc):
    session = rpc.begin(events=["cpu-clock", "page-faults"])
    stopped = rpc.stop(session)
    assert rpc.stop(session) == stopped
    assert rpc.read(session) == stopped
    assert rpc.wait(session) == stopped
    assert {key: rpc.get(session)[key] for key in stopped} == stopped


def test_clients_that_stop_at_once_get_the_same_result(daemon, rpc):
    session = rpc.begin(events=CLOCK)
    clients = [daemon.connect() for _ in range(5)]
    calls = [client.send("session.stop", session=session) for client in clients]
    results = [client.receive(call) for client, call in zip(clients, calls)]
    assert results == [rpc.read(session)] * 5


def test_of_clients_that_start_at_once_one_succeeds(daemon, rpc):
    session = rpc.stage(events=CLOCK)
    clients = [daemon.connect() for _ in range(5)]
    for client in clients:
        client.send("session.start", session=session)
    replies = [client.message() for client in clients]
    kinds = sorted(reply["error"]["data"]["kind"] for reply in replies if "error" in reply)
    assert kinds == ["bad_state"] * 4
    assert rpc.get(session)["run_count"] == 1


@pytest.mark.parametrize("state, method", [
    ("staged", "session.read"),
    ("staged", "session.stop"),
    ("staged", "session.wait"),
    ("running", "session.start"),
    ("running", "session.stage"),
    ("running", "session.delete"),
    ("queued", "session.start"),
    ("queued", "session.stage"),
    ("queued", "session.delete"),
])
def test_a_call_in_the_wrong_state_is_refused_and_changes_nothing(rpc, state, method):
    config = {"events": CLOCK, "target": ALL_CPUS}
    session = rpc.stage(**config)
    if state == "running":
        rpc.start(session)
    elif state == "queued":
        rpc.begin(events=[], claim="exclusive", attached=True)
        rpc.send("session.start", session=session, wait_ms=60_000)

    params = {"config": config} if method == "session.stage" else {}
    assert rpc.fails("bad_state", method, session=session, **params).hint
    assert rpc.get(session)["state"] == state


def test_each_run_counts_from_zero_and_stays_readable(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1000))
    session = rpc.stage(events=["page-faults"], target={"pid": workload.pid})
    for run, n_rounds in enumerate([3, 1, 2], 1):
        assert rpc.start(session)["run"] == run
        for _ in range(n_rounds):
            workload.work()
        rpc.stop(session)

    counts = [count(rpc.read(session, run=run)) for run in (1, 2, 3)]
    assert counts == pytest.approx([3000, 1000, 2000], abs=10)
    assert [run["run"] for run in rpc.get(session)["runs"]] == [1, 2, 3]
    rpc.fails("not_found", "session.read", session=session, run=4)


def test_a_start_that_names_its_run_may_be_retried(rpc):
    session = rpc.stage(events=CLOCK)
    assert rpc.start(session, run=1) == rpc.start(session, run=1)
    rpc.stop(session)
    assert rpc.start(session, run=1) == {"session": session, "state": "stopped", "run": 1}
    assert rpc.get(session)["run_count"] == 1


def test_a_late_stop_does_not_end_the_next_run(rpc):
    session = rpc.begin(events=CLOCK)
    first = rpc.stop(session)
    rpc.start(session)
    assert rpc.stop(session, run=1)["events"] == first["events"]
    assert rpc.read(session)["state"] == "running"


def test_staging_again_replaces_the_config(rpc):
    session = rpc.stage(events=CLOCK)
    rpc.call("session.stage", session=session, config={"events": ["cs"], "target": {"cpus": "0"}})
    rpc.start(session)
    (event,) = rpc.stop(session)["events"]
    assert (event["name"], [row["cpu"] for row in event["cpus"]]) == ("cs", [0])


def test_a_failed_stage_keeps_the_config(rpc):
    session = rpc.stage(events=CLOCK)
    before = rpc.get(session)
    rpc.fails("invalid_params", "session.stage", session=session,
              config={"events": ["cs", "no-such-event"], "target": ALL_CPUS})
    assert rpc.get(session) == before


def test_after_a_run_only_the_target_may_change(rpc, workloads):
    session = rpc.begin(events=["page-faults"])
    first = rpc.stop(session)
    rpc.fails("bad_state", "session.stage", session=session,
              config={"events": ["cs"], "target": ALL_CPUS})

    workload = workloads.waiting(workloads.touch_pages(1000))
    rpc.call("session.stage", session=session,
             config={"events": ["page-faults"], "target": {"pid": workload.pid}})
    rpc.start(session)
    workload.work()
    assert count(rpc.stop(session)) == pytest.approx(1000, abs=10)
    assert rpc.read(session, run=1)["events"] == first["events"]


def test_each_run_keeps_the_target_and_command_that_it_had(rpc, workloads):
    def stage(pid, **session):
        config = {"events": ["cs"], "target": {"pid": pid}, "command": f"number {pid}"}
        return rpc.call("session.stage", config=config, **session)["session"]

    def staged(**run):
        detail = rpc.get(session, **run)
        return detail["config"]["target"]["pid"], detail["provenance"]["command"]

    first, second = os.getpid(), workloads.waiting(workloads.loop(2)).pid
    session = stage(first)
    for pid in (None, second, first):
        rpc.start(session)
        rpc.stop(session)
        if pid:
            stage(pid, session=session)
    stage(first, session=session)

    assert [staged(run=run) for run in (1, 2, 3)] == \
        [(pid, f"number {pid}") for pid in (first, first, second)]
    assert staged() == (first, f"number {first}")


def test_a_session_outlives_its_connection(daemon, rpc):
    starter = daemon.connect()
    session = starter.begin(events=CLOCK)
    starter.close()
    wait_until(lambda: rpc.status()["connections"] == 1)
    assert rpc.stop(session)["ending"] == "stopped"


def test_an_attached_run_ends_with_the_connection_that_started_it(daemon, rpc):
    session = rpc.stage(events=CLOCK, attached=True)
    starter = daemon.connect()
    starter.start(session)
    starter.close()
    result = rpc.wait(session)
    assert (result["ending"], result["events"][0]["quality"]) == ("disconnected", "exact")


@pytest.mark.punctual
def test_a_run_with_a_duration_ends_by_itself(rpc):
    result = rpc.wait(rpc.begin(events=CLOCK, duration_ms=150))
    assert result["ending"] == "duration"
    assert 150e6 <= result["elapsed_ns"] < 900e6


def test_wait_gives_the_running_result_when_its_time_is_up(rpc):
    result = rpc.wait(rpc.begin(events=CLOCK), timeout_ms=50)
    assert result["state"] == "running"
    assert result["elapsed_ns"] >= 50e6


def test_wait_lets_the_stop_behind_it_pass(rpc):
    session = rpc.begin(events=CLOCK)
    waiting = rpc.send("session.wait", session=session)
    stopped = rpc.stop(session)
    assert rpc.receive(waiting) == stopped


def test_a_waiter_that_hangs_up_disturbs_nobody(daemon, rpc):
    session = rpc.begin(events=CLOCK)
    waiter = daemon.connect()
    waiter.send("session.wait", session=session)
    waiter.status()
    waiter.close()
    wait_until(lambda: rpc.status()["connections"] == 1)
    assert rpc.stop(session)["ending"] == "stopped"


def test_a_name_means_the_newest_session_of_that_name(rpc):
    rpc.stage(name="build")
    newest = rpc.stage(name="build")
    other = rpc.stage(name="other")
    assert rpc.start("build")["session"] == newest
    assert rpc.get("last")["session"] == other


def notifications_until_stopped(rpc):
    received = [rpc.notification()]
    while received[-1]["params"].get("state") != "stopped":
        received.append(rpc.notification())
    return received


def test_a_subscriber_gets_every_interval_and_then_the_result(daemon, rpc):
    session = rpc.stage(events=CLOCK, interval_ms=20, duration_ms=210)
    subscriber = daemon.connect()
    subscriber.call("session.subscribe", session=session)
    rpc.start(session)

    received = notifications_until_stopped(subscriber)
    intervals = [each["params"] for each in received if each["method"] == "session.interval"]
    assert intervals == [dict(each, session=session, run=1) for each in rpc.series(session)]
    assert received[0]["params"]["state"] == "running"
    assert received[-1]["params"] == rpc.read(session)


def test_a_subscription_lasts_through_later_runs(rpc):
    session = rpc.stage(events=CLOCK, duration_ms=10)
    rpc.call("session.subscribe", session=session)
    for run in (1, 2):
        rpc.start(session)
        assert {each["params"]["run"] for each in notifications_until_stopped(rpc)} == {run}
