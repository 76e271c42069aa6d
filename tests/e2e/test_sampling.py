"""Taking samples, and reading them back."""

import contextlib
import itertools
import os
import sqlite3
import time

import pytest

from harness import wait_until
from harness.counter import Counter
from harness.machine import User
from harness.recording import CLOCK, launch, record, rows, samples

FAULTS = {"event": "page-faults", "period": 1, "pc": True}


def balances(event):
    return event["samples"] + event["lost"] == event["count"]


@pytest.mark.parametrize("config", [{}, {"buffer_kb": 1}])
def test_samples_and_lost_ones_add_up_to_the_count(machine, rpc, workloads, config):
    result = record(machine, rpc, workloads.touch_pages(100_000), [FAULTS], **config)
    event = result["events"][0]
    assert event["count"] == pytest.approx(100_000, abs=200)
    assert balances(event) and event["quality"] == "exact"
    profile = rpc.call("session.profile", session=result["session"])
    assert profile["samples"] == profile["period"] == event["samples"]


def test_what_a_suspended_daemon_misses_is_counted_as_lost(daemon, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(100_000))
    session = rpc.begin(events=[FAULTS], target={"pid": workload.pid}, buffer_kb=1)
    daemon.suspend()
    workload.work()
    daemon.resume()
    event = rpc.stop(session)["events"][0]
    assert balances(event)
    assert event["lost"] > 90_000 and event["samples"] > 0


def test_two_sessions_sample_the_same_faults_each_in_its_own_way(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(500))
    sessions = [rpc.begin(events=events, target={"pid": workload.pid})
                for events in ([FAULTS], [{**FAULTS, "callchain": True}, FAULTS])]
    workload.work()
    for session in sessions:
        for event in rpc.stop(session)["events"]:
            assert event["samples"] == event["count"] >= 500
        assert next(iter(rows(rpc, session))) == "touch_pages"


def test_a_period_takes_every_nth_event_beside_a_tally(machine, rpc, workloads):
    result = record(machine, rpc, workloads.touch_pages(50_000),
                    ["page-faults", {"event": "page-faults", "period": 1000}])
    tally, sampled = result["events"]
    assert "samples" not in tally and tally["count"] == sampled["count"]
    ticks = samples(rpc, result["session"])
    assert 50 - len(machine.online_cpus()) < len(ticks) == sampled["samples"] <= 50
    assert {(tick["event"], tick["period"], tick["pc"]) for tick in ticks} == {(1, 1000, None)}


def test_pages_give_every_sample_once_and_in_time_order(machine, rpc, workloads):
    result = record(machine, rpc, workloads.touch_pages(300, threads=2, churn=2), [FAULTS])
    everything = samples(rpc, result["session"])
    times = [sample["time_ns"] for sample in everything]
    assert len(everything) == result["events"][0]["count"]
    assert times == sorted(times) and times[-1] <= result["elapsed_ns"]
    assert len({sample["tid"] for sample in everything}) == 5
    assert samples(rpc, result["session"], limit=97) == everything


def test_readers_that_take_turns_each_get_every_distinct_stack(machine, rpc, workloads):
    """The stacks fill more than one dictionary, and each page goes on where the other was."""
    session = record(machine, rpc, workloads.command("maze", 20_000),
                     [{**FAULTS, "callchain": True}])["session"]
    n_samples = rpc.read(session)["events"][0]["samples"]

    def pages(limit):
        page = {"next": None}
        while "samples" not in page or page["next"]:
            page = rpc.call("session.samples", session=session, limit=limit, cursor=page["next"])
            yield [(sample["time_ns"], *sample["stack"]) for sample in page["samples"]]

    turns = list(itertools.zip_longest(pages(2000), pages(700), fillvalue=[]))
    first, second = ([sample for turn in turns for sample in turn[i]] for i in (0, 1))
    assert first == second and len(first) == n_samples
    assert len({sample[1:] for sample in first}) > n_samples - 200


def test_filters_choose_the_same_samples_for_a_listing_and_a_profile(machine, rpc, workloads):
    session = record(machine, rpc, workloads.touch_pages(100, children=2),
                     [FAULTS, {**FAULTS, "period": 7}])["session"]
    everything = samples(rpc, session)
    one = everything[len(everything) // 2]
    for params, passes in [
        ({"from_ns": one["time_ns"]}, lambda sample: sample["time_ns"] >= one["time_ns"]),
        ({"to_ns": one["time_ns"]}, lambda sample: sample["time_ns"] < one["time_ns"]),
        ({"cpus": str(one["cpu"])}, lambda sample: sample["cpu"] == one["cpu"]),
        ({"pid": one["pid"]}, lambda sample: sample["pid"] == one["pid"]),
        ({"tid": one["tid"]}, lambda sample: sample["tid"] == one["tid"]),
        ({"event": 1}, lambda sample: sample["event"] == 1),
    ]:
        expected = list(filter(passes, everything))
        assert samples(rpc, session, **params) == expected
        profile = rpc.call("session.profile", session=session, by="process", **params)
        assert profile["samples"] == sum(row["samples"] for row in profile["rows"]) == len(expected)
        assert sum(row["period"] for row in profile["rows"]) == sum(s["period"] for s in expected)
    assert rpc.call("session.profile", session=session)["period"] is None


def test_a_profile_holds_still_between_its_pages_while_the_run_goes_on(rpc, workloads):
    workload = workloads.waiting(workloads.command("maze", 100))
    session = rpc.begin(events=[{**FAULTS, "callchain": True}], target={"pid": workload.pid})

    def work_until(n_samples):
        workload.work()
        wait_until(lambda: rpc.call("session.profile", session=session)["samples"] >= n_samples)

    work_until(100)
    page = first = rpc.call("session.profile", session=session, by="stack", limit=30)
    work_until(200)
    seen = list(page["rows"])
    while page["next"]:
        page = rpc.call("session.profile", session=session, by="stack", cursor=page["next"])
        seen += page["rows"]
    assert len(seen) == first["row_count"]
    assert sum(row["samples"] for row in seen) == first["samples"] < 200


def test_stacks_lead_from_main_to_the_function(machine, rpc, workloads):
    session = record(machine, rpc, workloads.command("shares", 100), [CLOCK])["session"]
    profile = rpc.call("session.profile", session=session, by="stack")
    top = profile["rows"][0]
    assert top["name"].startswith("shares;") and top["name"].endswith(";run_shares;sixty")
    assert "main" in [profile["frames"][index]["symbol"] for index in top["frames"]]
    for row in profile["rows"]:
        names = [profile["frames"][index]["name"] for index in row["frames"]]
        assert row["name"] == ";".join([row["process"], *names])
    assert not profile["stacks_cut_short"]

    caller = rows(rpc, session)["run_shares"]
    assert caller["samples"] < 0.05 * profile["samples"] < 0.1 * caller["total_samples"]
    sample = samples(rpc, session)[-1]
    assert sample["stack"][0] == sample["pc"]


def test_stacks_without_frame_pointers_are_said_to_be_cut_short(machine, rpc, workloads):
    if os.uname().machine != "x86_64":
        pytest.skip("elsewhere the frame pointer's register may be left as it was")
    session = record(machine, rpc, workloads.command("shares-frameless", 50), [CLOCK])["session"]
    assert rpc.call("session.profile", session=session)["stacks_cut_short"]


@pytest.mark.parametrize("modifier, is_kernel", [("u", False), ("k", True)])
def test_a_modifier_chooses_user_or_kernel_code(machine, rpc, workloads, modifier, is_kernel):
    session = record(machine, rpc, workloads.touch_pages(30_000),
                     [{"event": f"cpu-clock:{modifier}", "period": 20_000, "pc": True}])["session"]
    assert {name == "[kernel]" for name in rows(rpc, session, "object")} == {is_kernel}


def test_a_thread_is_sampled_without_its_siblings(machine, rpc, workloads):
    crew = machine.spawn(workloads.command("crew"))
    crew.write(b"++")
    tid, _ = int(crew.read_line()), crew.read_line()
    session = rpc.begin(events=[FAULTS], target={"tid": tid})
    crew.write(b".")
    crew.read_line()
    rpc.stop(session)
    assert {(s["pid"], s["tid"], s["process"]) for s in samples(rpc, session)} == {
        (crew.pid, tid, "crew")}


def test_cpus_are_sampled_with_processes_old_and_new(machine, rpc, workloads):
    old = workloads.waiting(workloads.command("shares", 50))
    session = rpc.begin(events=[CLOCK])
    old.work()
    new = machine.run(workloads.command("shares-fixed", 50))
    rpc.stop(session)
    for process, name in [(old, "shares"), (new, "shares-fixed")]:
        assert "sixty" in rows(rpc, session, pid=process.pid)
        assert name in rows(rpc, session, "process", pid=process.pid)


def test_a_paused_run_takes_no_samples(daemon, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(100))
    session = rpc.begin(events=[FAULTS], target={"pid": workload.pid}, claim="background")
    exclusive = rpc.begin(events=[], claim="exclusive", attached=True)
    workload.work()
    rpc.stop(exclusive)
    wait_until(lambda: rpc.read(session)["state"] == "running")
    workload.work()
    event = rpc.stop(session)["events"][0]
    assert event["samples"] == pytest.approx(100, abs=10) and event["quality"] == "partial"


def test_a_run_at_its_byte_limit_ends_whole(make_daemon, machine, workloads):
    rpc = make_daemon("[limits]\nrun_bytes = 100000\n").start().connect()
    session, process = launch(machine, rpc, workloads.command("maze", 10**9), [FAULTS])
    result = rpc.wait(session)
    assert result["ending"] == "limit" and process.running
    assert "run_bytes = 100000" in result["reason"]
    assert rpc.get(session)["reason"] == result["reason"]
    assert balances(result["events"][0])
    assert rpc.call("session.profile", session=session)["samples"] == result["events"][0]["samples"]


@pytest.mark.punctual(stall_ms=100)
def test_a_kill_keeps_all_but_the_last_second_with_names(daemon, machine, rpc, workloads):
    workload = workloads.waiting(workloads.command("shares", 60_000))
    session = rpc.begin(events=[CLOCK], target={"pid": workload.pid})
    workload.process.write(b".")
    time.sleep(1.7)
    elapsed_ns = rpc.read(session)["elapsed_ns"]
    daemon.kill()
    workload.process.kill()

    rpc = daemon.start().connect()
    assert rpc.get(session)["ending"] == "interrupted"
    assert rpc.call("session.profile", session=session, from_ns=elapsed_ns - 10**9)["samples"] > 0
    assert list(rows(rpc, session))[:3] == ["sixty", "thirty", "ten"]


def test_deleting_a_session_frees_its_samples(daemon, machine, rpc, workloads):
    session = record(machine, rpc, workloads.command("shares", 20), [CLOCK])["session"]
    count = " + ".join(f"(SELECT count(*) FROM sample_{table})"
                       for table in ("chunks", "dictionaries", "names"))

    def n_rows():
        return int(machine.run(["sqlite3", "-readonly", daemon.database, f"SELECT {count}"]).stdout)

    assert n_rows() >= 3
    rpc.call("session.delete", session=session)
    rpc.fails("not_found", "session.samples", session=session)
    wait_until(lambda: n_rows() == 0, "the rows to go")


@pytest.mark.slow
def test_retention_trims_a_recording_that_goes_on(make_daemon, machine, workloads):
    rpc = make_daemon("[retention]\nmax_size = 1M\n").start().connect()
    session, process = launch(machine, rpc, workloads.command("maze", 10**9),
                              [{**FAULTS, "callchain": True}])
    wait_until(lambda: rpc.call("session.samples", session=session, limit=1)["trimmed_ns"])
    process.kill()
    taken = rpc.stop(session)["events"][0]["samples"]
    profile = rpc.call("session.profile", session=session, limit=1)
    assert 0 < profile["samples"] < taken
    assert profile["rows"][0]["name"] in ("north", "east", "south", "west")


def test_recordings_leave_no_descriptor_behind(daemon, machine, rpc, workloads):
    def once():
        session = record(machine, rpc, workloads.command("shares", 5), [CLOCK])["session"]
        rows(rpc, session)
        return daemon.descriptors()

    baseline = once()
    for _ in range(3):
        once()
    wait_until(lambda: daemon.descriptors() <= baseline, "descriptors to close")
    assert daemon.counters() == 0


@pytest.mark.parametrize("event, kind, words", [
    ({"event": "cpu-clock", "period": 10**6, "branches": True}, "unsupported", "branches"),
    ({"event": "cpu-clock", "period": 1}, "invalid_params", "10000 ns"),
    ({"event": "page-faults", "frequency": 10**9}, "limit", "perf_event_max_sample_rate"),
    ({"event": "cs,faults", "period": 9, "timebase": True}, "invalid_params", "timebase"),
])
def test_what_cannot_be_sampled_is_refused_at_the_stage(rpc, event, kind, words):
    error = rpc.fails(kind, "session.stage", config={"events": [event], "target": {"cpus": "all"}})
    assert words in error.message and error.data["hint"]


def test_a_ring_beyond_the_locked_memory_is_refused(make_daemon):
    daemon = make_daemon(wrapper=["prlimit", "--memlock=65536"]).start()
    if daemon.machine.read("/proc/sys/kernel/perf_event_paranoid").strip() == "-1":
        pytest.skip("at perf_event_paranoid -1 the kernel sets no limit")
    rpc = daemon.connect()
    error = rpc.fails("limit", "session.start", session=rpc.stage(events=[CLOCK], buffer_kb=2**20))
    assert "buffer_kb" in error.data["hint"] and daemon.counters() == 0


def test_counted_processes_leave_locked_memory_for_a_recording(make_daemon, machine, workloads):
    rpc = make_daemon(wrapper=["prlimit", f"--memlock={4 << 20}"]).start().connect()
    target = workloads.waiting(workloads.touch_pages(1))
    for _ in range(50):
        rpc.begin(events=["cs"], target={"pid": target.pid})
    result = record(machine, rpc, workloads.touch_pages(100), [FAULTS], buffer_kb=16)
    assert result["events"][0]["samples"] >= 100


def test_two_large_profiles_read_by_turns_are_both_kept(daemon, machine, rpc, workloads):
    session = record(machine, rpc, workloads.command("maze", 60_000),
                     [{**FAULTS, "callchain": True}], buffer_kb=2048)["session"]
    cursors = {0: None, 1: None}

    def read_by_turns():
        pages = [rpc.call("session.profile", session=session, by="stack", limit=1, from_ns=from_ns,
                          cursor=cursor) for from_ns, cursor in cursors.items()]
        cursors.update(zip(cursors, [page["next"] for page in pages]))
        return [page["samples"] for page in pages]

    assert read_by_turns() == (whole := read_by_turns())
    # A profile that had to be built again would now lack samples.
    with contextlib.closing(sqlite3.connect(daemon.database, timeout=60)) as database, database:
        database.execute("DELETE FROM sample_chunks"
                         " WHERE batch < (SELECT max(batch) FROM sample_chunks)")
    assert read_by_turns() == whole


def test_a_session_without_samples_has_an_empty_profile(rpc):
    session = rpc.stage(events=["page-faults"])
    assert samples(rpc, session) == []
    rpc.start(session)
    assert rows(rpc, session) == {}
    rpc.fails("invalid_params", "session.samples", session=session, event=1)


# The timebase


def timebase(event="cpu-clock", period=100_000):
    return {"event": event, "period": period, "timebase": True}


def assert_deltas_sum_to_totals(rpc, result, indexes):
    ticks = samples(rpc, result["session"], limit=2000)
    for index in indexes:
        event = result["events"][index]
        assert sum(tick["counts"][index] for tick in ticks) + event["remainder"] == event["count"]
    return ticks


def test_a_follower_adds_up_in_every_thread_of_a_process(rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(10_000, threads=2))
    # After one round it makes no fault while it idles, between the two counters' starts.
    workload.work()
    events = [timebase(), "page-faults", {"event": "context-switches", "follow": False}]
    session = rpc.begin(events=events, target={"pid": workload.pid})
    with Counter("page-faults", pid=workload.pid) as independent:
        workload.work()
        result = rpc.stop(session)
        assert result["events"][1]["count"] == independent.read()

    ticks = assert_deltas_sum_to_totals(rpc, result, [0, 1])
    assert all(tick["counts"][2] is None for tick in ticks)
    assert result["events"][1]["quality"] == "exact"
    if "threads_missed" not in [gap["cause"] for gap in result["gaps"]]:
        assert result["events"][1]["remainder"] < 10_000


def test_a_follower_misses_nothing_on_idle_cpus(machine, rpc, workloads):
    workload = workloads.waiting(["taskset", "-c", "0", *workloads.touch_pages(2000)])
    with Counter("page-faults", cpu=0) as outer:
        session = rpc.begin(events=[timebase(), "page-faults"], target={"cpus": "0"})
        with Counter("page-faults", cpu=0) as inner:
            for _ in range(5):
                time.sleep(0.03)
                workload.work()
            least = inner.read()
        result = rpc.stop(session)
        assert 10_000 <= least <= result["events"][1]["count"] <= outer.read()

    assert_deltas_sum_to_totals(rpc, result, [1])
    leader, follower = result["events"]
    assert follower["quality"] == "exact"
    has_gap = any(gap["cause"] == "throttled" for gap in result["gaps"])
    assert has_gap == (leader["throttled"] > 0) == (leader["quality"] == "partial")


def test_a_timebase_does_not_wake_the_daemon_for_each_reading(daemon, rpc, workloads):
    def n_wakeups():
        lines = daemon.machine.run(f"grep -h ^voluntary /proc/{daemon.pid}/task/*/status").stdout
        return sum(int(line.split()[1]) for line in lines.splitlines())

    workload = workloads.waiting(workloads.burn(300))
    session = rpc.begin(events=[timebase(), "page-faults"], target={"pid": workload.pid})
    before = n_wakeups()
    workload.work()
    assert n_wakeups() - before < 100 < 2000 < rpc.stop(session)["events"][0]["samples"]


# Users


@pytest.mark.root
def test_a_user_sees_no_kernel_address_and_no_other_process(make_daemon, machine, workloads):
    user = User(1234)
    daemon = make_daemon("[access]\nusers = 1234\n").start()
    rpc, operator = daemon.connect(user), daemon.connect()
    machine.spawn(workloads.burn(60_000))
    workload = workloads.waiting(workloads.touch_pages(20_000), user)
    session = rpc.stage(events=[{**CLOCK, "frequency": 10_000}], target={"pid": workload.pid})

    for starter in rpc, operator:
        starter.start(session)
        workload.work()
        starter.stop(session)
        taken = samples(rpc, session)
        assert {sample["pid"] for sample in taken} == {workload.pid}
        assert all(int(address, 16) < 2**63 for sample in taken for address in sample["stack"])
        in_kernel = [sample for sample in taken if sample["frame"]["object"] == "[kernel]"]
        assert {(sample["pc"], sample["frame"]["offset"], sample["frame"]["symbol"])
                for sample in in_kernel} == {(None, None, None)}
        assert "0xffff" not in str(rows(operator, session, "stack", addresses=True))
        assert rows(rpc, session)["touch_pages"]["total_samples"] > len(in_kernel) / 2


@pytest.mark.root
def test_an_operators_samples_are_not_for_users(make_daemon):
    daemon = make_daemon("[access]\nusers = 1234 1235\noperators = 1235\n").start()
    user, demoted = daemon.connect(User(1234)), daemon.connect(User(1235))
    session = demoted.begin(events=[CLOCK])
    wait_until(lambda: demoted.read(session)["events"][0]["samples"])
    demoted.stop(session)
    daemon.reload("[access]\nusers = 1234 1235\n")
    for method in "session.samples", "session.profile":
        user.fails("not_found", method, session=session)
        demoted.fails("denied", method, session=session)
    user.fails("denied", "session.stage",
               config={"events": ["faults"], "target": {"self": True}, "buffer_kb": 2**20})


# At scale


@pytest.mark.plain
def test_endless_stacks_take_bounded_memory_and_delay_no_drain(daemon, rpc, workloads, size):
    n_samples = size(100_000, 10_000_000)
    rpc.begin(events=["cpu-clock"], interval_ms=10)
    workload = workloads.waiting(workloads.command("maze", 25_000))
    session = rpc.begin(events=[{**FAULTS, "callchain": True}], target={"pid": workload.pid})
    while (event := rpc.read(session)["events"][0])["count"] - event["lost"] < n_samples:
        workload.work()
    event = rpc.stop(session)["events"][0]
    assert balances(event)

    for by in "symbol", "object", "process", "stack":
        page = rpc.receive(rpc.send("session.profile", session=session, by=by, limit=20), 600)
        assert page["samples"] == event["samples"]
    assert daemon.memory_bytes("VmHWM") < 64e6
    if n_samples > 10**6:
        assert rpc.status()["cost"]["max_drain_delay_ns"] < 100e6
