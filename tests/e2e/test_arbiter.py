"""Claims, the queue, shared counters and background sessions. The PMU's part is elsewhere."""

import datetime
import os

import pytest

from harness import wait_until
from harness.counter import Counter

CLOCK = ["cpu-clock"]
EXCLUSIVE = {"events": CLOCK, "claim": "exclusive", "attached": True}
LONG_MS = 600_000


@pytest.fixture
def two_cpus(machine):
    cpus = machine.online_cpus()
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return [{"cpus": str(cpu)} for cpu in cpus[:2]]


def ids(holders):
    return [holder["session"] for holder in holders]


def holders(rpc, session):
    return rpc.fails("busy", "session.start", session=session).data["holders"]


def enqueue(rpc, **config):
    """Gives the session, and the call that is answered when it runs."""
    session = rpc.stage(**config)
    call = rpc.send("session.start", session=session, wait_ms=LONG_MS)
    assert rpc.read(session)["state"] == "queued"
    return session, call


def span_us(result):
    began = datetime.datetime.fromisoformat(result["started_at"])
    began_us = int(began.replace(microsecond=0).timestamp()) * 10**6 + began.microsecond
    return began_us, began_us + result["elapsed_ns"] // 1000


def test_busy_says_who_holds_the_claim_and_until_when(daemon, rpc):
    holder = daemon.connect_from_process()
    session = holder.begin(events=CLOCK, claim="exclusive", duration_ms=LONG_MS, name="bench")
    error = rpc.fails("busy", "session.start", session=rpc.stage(events=CLOCK))

    (listed,) = error.data["holders"]
    assert (listed["session"], listed["name"], listed["claim"]) == (session, "bench", "exclusive")
    assert (listed["uid"], listed["pid"]) == (os.geteuid(), holder.stream.pid)
    deadline = datetime.datetime.fromisoformat(listed["deadline"]).timestamp()
    assert deadline == pytest.approx(span_us(rpc.read(session))[0] / 1e6 + LONG_MS / 1e3, abs=1)
    assert "bench" in error.message and error.hint


def test_the_plan_says_whether_it_could_start_now(rpc):
    holder = rpc.begin(**EXCLUSIVE)
    plan = rpc.call("session.stage", config={"target": {"cpus": "all"}})["plan"]
    assert (plan["can_start"], ids(plan["holders"])) == (False, [holder])


def test_an_exclusive_claim_waits_for_software_sessions_too(rpc):
    running = [rpc.begin(events=[event]) for event in ("cs", "faults")]
    assert sorted(ids(holders(rpc, rpc.stage(**EXCLUSIVE)))) == running


def test_exclusive_claims_on_different_cpus_run_together(rpc, two_cpus):
    sessions = [rpc.begin(**EXCLUSIVE, target=target) for target in two_cpus]
    assert sorted(ids(rpc.status()["running"])) == sessions


def test_an_exclusive_claim_on_a_process_takes_all_cpus(rpc, workloads):
    workload = workloads.waiting(workloads.loop(2))
    holder = rpc.begin(**EXCLUSIVE, target={"pid": workload.pid})
    assert ids(holders(rpc, rpc.stage(events=CLOCK, target={"cpus": "0"}))) == [holder]


def test_a_claim_without_events_holds_no_counter_and_keeps_others_out(daemon, rpc):
    holder = rpc.begin(events=[], claim="exclusive", attached=True)
    assert ids(holders(rpc, rpc.stage(events=CLOCK))) == [holder]
    assert daemon.counters() == 0


def test_a_queued_start_is_answered_when_it_runs(rpc):
    holder = rpc.begin(**EXCLUSIVE)
    session, call = enqueue(rpc, events=CLOCK)
    assert ids(rpc.status()["queue"]) == [session]
    rpc.stop(holder)
    assert rpc.receive(call) == {"session": session, "state": "running", "run": 1}


def test_a_wait_that_expires_is_busy_and_leaves_the_queue(rpc):
    holder = rpc.begin(**EXCLUSIVE)
    session = rpc.stage(events=CLOCK)
    error = rpc.fails("busy", "session.start", session=session, wait_ms=30)
    assert ids(error.data["holders"]) == [holder]
    assert (rpc.status()["queue"], rpc.get(session)["state"]) == ([], "staged")


def test_stop_cancels_a_queued_start(rpc):
    holder = rpc.begin(**EXCLUSIVE)
    session, call = enqueue(rpc, events=CLOCK)
    assert rpc.stop(session)["run"] == 0
    rpc.receive_error("bad_state", call)
    rpc.stop(holder)
    status = rpc.status()
    assert (status["running"], status["queue"]) == ([], [])


def test_the_stop_of_a_queued_run_may_be_repeated(rpc):
    rpc.begin(**EXCLUSIVE)
    session, _ = enqueue(rpc, events=CLOCK)
    assert rpc.stop(session, run=1) == rpc.stop(session, run=1)


def test_a_waiter_that_hangs_up_lets_those_behind_it_run(daemon, rpc):
    rpc.begin(events=CLOCK)
    leaver = daemon.connect()
    left, _ = enqueue(leaver, **EXCLUSIVE)
    _, call = enqueue(rpc, events=["cs"])
    leaver.close()
    assert rpc.receive(call)["state"] == "running"
    assert rpc.get(left)["state"] == "staged"


@pytest.mark.parametrize("watched_is_older", [True, False])
def test_a_hang_up_may_resume_a_session_that_its_client_watched(daemon, rpc, watched_is_older):
    leaver = daemon.connect()
    held = None if watched_is_older else leaver.stage(**EXCLUSIVE)
    watched = rpc.begin(events=CLOCK, claim="background")
    leaver.call("session.subscribe", session=watched)
    leaver.call("session.start", session=held or leaver.stage(**EXCLUSIVE))
    leaver.close()
    wait_until(lambda: rpc.read(watched)["state"] == "running", "it to resume")


def test_a_waiter_is_not_overtaken_by_a_session_that_would_fit_now(rpc):
    running = rpc.begin(events=CLOCK)
    exclusive, exclusive_call = enqueue(rpc, **EXCLUSIVE)
    assert ids(holders(rpc, rpc.stage(events=["cs"]))) == [exclusive]

    later, later_call = enqueue(rpc, events=["cs"])
    rpc.stop(running)
    rpc.receive(exclusive_call)
    assert ids(rpc.status()["queue"]) == [later]
    rpc.stop(exclusive)
    rpc.receive(later_call)


def test_a_waiter_does_not_hold_up_other_cpus(rpc, two_cpus):
    rpc.begin(**EXCLUSIVE, target=two_cpus[0])
    enqueue(rpc, **EXCLUSIVE, target=two_cpus[0])
    assert rpc.start(rpc.stage(events=CLOCK, target=two_cpus[1]))["state"] == "running"


def test_a_waiter_whose_target_has_ended_does_not_block_the_queue(rpc, workloads):
    holder = rpc.begin(**EXCLUSIVE)
    workload = workloads.waiting(workloads.loop(2))
    _, doomed = enqueue(rpc, **EXCLUSIVE, target={"pid": workload.pid})
    _, behind = enqueue(rpc, **EXCLUSIVE)
    workload.exit()
    rpc.stop(holder)
    rpc.receive_error("not_found", doomed)
    assert rpc.receive(behind)["state"] == "running"


def test_fifty_waiters_run_in_the_listed_order_without_overlap(daemon, rpc):
    gate = rpc.begin(**EXCLUSIVE)
    clients = [daemon.connect() for _ in range(50)]
    sessions = [each.stage(events=CLOCK, claim="exclusive", duration_ms=20) for each in clients]
    calls = [client.send("session.start", session=session, wait_ms=LONG_MS)
             for client, session in zip(clients, sessions)]
    wait_until(lambda: len(rpc.status()["queue"]) == 50)
    listed = ids(rpc.status()["queue"])

    rpc.stop(gate)
    for client, call in zip(clients, calls):
        client.receive(call)
    results = [rpc.wait(session) for session in listed]
    assert sorted(listed) == sessions
    assert all(each["ending"] == "duration" and each["elapsed_ns"] >= 20e6 for each in results)
    spans = list(map(span_us, results))
    assert all(earlier[1] <= later[0] for earlier, later in zip(spans, spans[1:]))


def test_a_killed_holder_frees_its_claim_at_once(daemon, rpc):
    holder = daemon.connect_from_process()
    held = holder.begin(**EXCLUSIVE)
    _, call = enqueue(rpc, **EXCLUSIVE)
    holder.close()
    assert rpc.receive(call)["state"] == "running"
    assert rpc.wait(held)["ending"] == "disconnected"


@pytest.mark.punctual(stall_ms=40)
def test_identical_sessions_share_counters_each_from_its_own_baseline(machine, daemon, rpc):
    first = rpc.begin(events=CLOCK, interval_ms=10)
    rpc.wait(first, timeout_ms=300)
    n_cpus, one_set = len(machine.online_cpus()), daemon.counters()
    second = rpc.begin(events=CLOCK, interval_ms=70)
    assert daemon.counters() == one_set
    assert len({holder["counter_set"] for holder in rpc.status()["running"]}) == 1

    results = [rpc.stop(first)]
    rpc.wait(second, timeout_ms=600)
    results.append(rpc.stop(second))
    for result in results:
        clock = result["events"][0]
        assert clock["quality"] == "exact"
        assert clock["count"] / n_cpus == pytest.approx(result["elapsed_ns"], abs=50e6)
    assert daemon.counters() == 0


@pytest.mark.punctual(stall_ms=40)
def test_a_background_session_pauses_for_an_exclusive_one_and_lists_the_gap(rpc):
    background = rpc.begin(events=CLOCK, target={"cpus": "0"}, claim="background", interval_ms=20)
    exclusive = rpc.begin(events=[], claim="exclusive", attached=True)
    assert rpc.wait(background, timeout_ms=300)["state"] == "paused"
    held_ns = rpc.stop(exclusive)["elapsed_ns"]
    wait_until(lambda: rpc.read(background)["state"] == "running")
    rpc.wait(background, timeout_ms=100)

    result = rpc.stop(background)
    (gap,), (clock,) = result["gaps"], result["events"]
    gap_ns = gap["to_ns"] - gap["from_ns"]
    assert (gap["cause"], clock["quality"]) == ("paused", "partial")
    assert gap_ns >= held_ns
    assert clock["count"] == pytest.approx(result["elapsed_ns"] - gap_ns, abs=50e6)

    deltas = [interval["events"][0]["count"] for interval in rpc.series(background)]
    assert sum(delta or 0 for delta in deltas) == clock["count"]
    assert 0 not in deltas


def test_a_background_session_runs_beside_a_shared_one(rpc):
    background = rpc.begin(events=CLOCK, claim="background")
    rpc.stop(rpc.begin(events=["cs"]))
    result = rpc.stop(background)
    assert (result["events"][0]["quality"], result["gaps"]) == ("exact", [])


def test_a_paused_session_can_be_stopped(rpc):
    background = rpc.begin(events=CLOCK, claim="background")
    rpc.begin(**EXCLUSIVE)
    result = rpc.stop(background)
    assert result["ending"] == "stopped"
    assert result["gaps"][0]["to_ns"] == result["elapsed_ns"]


def test_yield_clears_the_way_for_an_outside_tool(rpc, pmuctl):
    background = rpc.begin(events=CLOCK, claim="background")
    tool = pmuctl.spawn("yield", "--", "sh", "-c", "echo; cat")
    tool.read_line()
    assert rpc.read(background)["state"] == "paused"
    assert holders(rpc, rpc.stage(events=CLOCK))[0]["pid"] == tool.pid

    tool.close_input()
    assert tool.wait() == 0
    wait_until(lambda: rpc.read(background)["state"] == "running")


def test_status_names_outside_processes_that_hold_counters(daemon, rpc):
    def outsiders():
        return {each["pid"]: each["counters"] for each in rpc.status(outsiders=True)["outsiders"]}

    rpc.begin(events=CLOCK)
    assert not {os.getpid(), daemon.pid} & set(outsiders())
    with Counter("cpu-clock", cpu=0), Counter("page-faults", pid=0):
        assert outsiders()[os.getpid()] == 2


def test_a_crowd_of_identical_runs_is_drained_together_and_each_sums_to_its_total(rpc):
    sessions = [rpc.begin(events=["cpu-clock"], target={"cpus": "0"}, interval_ms=50)
                for _ in range(8)]
    wait_until(lambda: len(rpc.series(sessions[-1])) >= 4, "some drains")
    middles = []
    for session in sessions[-2:]:
        result = rpc.stop(session)
        counts = [interval["events"][0]["count"] for interval in rpc.series(session)]
        assert sum(counts) == result["events"][0]["count"]
        middles.append(counts[1:-1])
    assert set(middles[0]) & set(middles[1])
