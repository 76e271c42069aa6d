"""The hardware path: counting, multiplexing, sharing the PMU, and CPU hotplug."""

import pytest

from harness import wait_until


@pytest.fixture
def n_counters(rpc):
    """How many programmable counters the core PMU has."""
    cores = [pmu for pmu in rpc.call("pmu.properties")["pmus"] if pmu["kind"] == "core"]
    return max(pmu["programmable_counters"] for pmu in cores)


@pytest.fixture
def half_and_more(n_counters):
    """So many events fit, but not twice, even with a fixed counter's help."""
    return (n_counters + 1) // 2 + 1


def measure(rpc, workloads, n_instructions, events, **config):
    workload = workloads.waiting(workloads.loop(n_instructions))
    session = rpc.begin(events=events, target={"pid": workload.pid}, **config)
    workload.work()
    return rpc.stop(session)


def assert_never_multiplexed(result):
    for event in result["events"]:
        assert (event["quality"], event["running_ns"]) == ("exact", event["enabled_ns"])
        assert event["count"] > 0


@pytest.mark.guest
def test_properties_describe_the_emulated_pmu(rpc):
    properties = rpc.call("pmu.properties")
    (core,) = [pmu for pmu in properties["pmus"] if pmu["kind"] == "core"]
    assert (core["programmable_counters"], core["fixed_counters"]) == (6, 1)
    assert properties["features"]["hardware"]
    assert (properties["architecture"], properties["paranoid"]) == ("aarch64", 3)


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_a_longer_loop_reads_longer_by_its_instructions(rpc, workloads):
    short, long = (measure(rpc, workloads, n, ["instructions:u"])["events"][0]
                   for n in (20_000_000, 220_000_000))
    assert long["count"] - short["count"] == pytest.approx(200_000_000, rel=0.002)
    assert long["quality"] == "exact"


@pytest.mark.hardware
def test_the_default_events_include_cycles_and_instructions(rpc):
    events = {event["name"]: event for event in rpc.stop(rpc.begin())["events"]}
    assert events["cycles"]["count"] > 0 and events["instructions"]["count"] > 0
    assert "unsupported" not in {event["quality"] for event in events.values()}


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_more_events_than_counters_are_scaled_and_near_the_truth(machine, rpc, workloads,
                                                                 n_counters):
    truth = 200_000_000 if machine.emulated else 4_000_000_000
    result = measure(rpc, workloads, truth, ["instructions:u"] * (n_counters + 4), interval_ms=50)
    for event in result["events"]:
        assert event["quality"] == "scaled"
        assert event["raw"] < event["count"] == pytest.approx(truth, rel=0.1)

    intervals = rpc.series(result["session"])
    for index, event in enumerate(result["events"]):
        assert sum(each["events"][index]["count"] or 0 for each in intervals) == event["count"]


@pytest.mark.hardware
def test_an_exact_fit_refuses_more_events_than_counters_and_says_how_to_split(rpc, n_counters):
    config = {"events": ["instructions:u"] * (n_counters + 4), "target": {"cpus": "all"}}
    plan = rpc.call("session.stage", config=config)["plan"]
    assert {event["quality"] for event in plan["events"]} == {"scaled"}
    error = rpc.fails("unsupported", "session.stage", config=dict(config, fit="exact"))
    assert "instructions:u" in error.hint


@pytest.mark.guest
@pytest.mark.usefixtures("true_counts")
def test_an_exact_fit_uses_every_counter(rpc, workloads):
    events = ["instructions:u"] * 6 + ["cycles:u", "page-faults"]
    result = measure(rpc, workloads, 20_000_000, events, fit="exact")
    assert {event["quality"] for event in result["events"]} == {"exact"}
    assert [event["count"] for event in result["events"][:7]] == pytest.approx([2e7] * 7, rel=0.05)


@pytest.mark.guest
def test_a_group_one_too_large_is_refused_although_it_opens(rpc):
    group = "{" + ",".join(["instructions"] * 7) + "}"
    rpc.fails("unsupported", "session.stage", config={"events": [group], "target": {"cpus": "0"}})


@pytest.mark.guest
def test_an_event_that_the_pmu_lacks_is_unsupported_beside_one_that_counts(rpc, workloads):
    misses, instructions = measure(rpc, workloads, 1_000_000,
                                   ["LLC-load-misses", "instructions:u"])["events"]
    assert (misses["count"], misses["quality"]) == (None, "unsupported") and misses["reason"]
    assert instructions["count"] >= 1_000_000


@pytest.mark.guest
@pytest.mark.parametrize("fit", ["multiplex", "exact"])
def test_one_counter_that_an_outsider_pins_leaves_every_event_a_share(machine, rpc, fit):
    perf = machine.spawn(["perf", "stat", "-a", "-e", "instructions:D", "--",
                          "sh", "-c", "echo; cat"])
    perf.read_line()
    result = rpc.wait(rpc.begin(events=["instructions"] * 6, fit=fit, duration_ms=200))
    for event in result["events"]:
        assert event["quality"] == "scaled" and event["raw"] > 0
    # A late timer makes one turn long, but five counters are always in use.
    assert sum(event["coverage"] for event in result["events"]) == pytest.approx(5, abs=0.5)


@pytest.mark.guest
def test_an_outsider_that_takes_the_pmu_shows_in_the_quality_and_the_status(machine, rpc):
    perf = machine.spawn(["perf", "stat", "-a", "-e", ",".join(["instructions:D"] * 6),
                          "sh", "-c", "echo; cat"])
    perf.read_line()
    event = rpc.wait(rpc.begin(events=["instructions"], duration_ms=50))["events"][0]
    assert (event["count"], event["quality"]) == (None, "not_counted")
    outsiders = {each["pid"]: each for each in rpc.status(outsiders=True)["outsiders"]}
    assert outsiders[perf.pid]["counters"] == 12


@pytest.mark.hardware
def test_sessions_that_do_not_fit_together_take_turns(rpc, half_and_more):
    first = rpc.begin(events=["instructions:u"] * half_and_more)
    second = rpc.stage(events=["instructions:k"] * half_and_more, duration_ms=50)
    busy = rpc.fails("busy", "session.start", session=second)
    assert [holder["session"] for holder in busy.data["holders"]] == [first]

    queued = rpc.send("session.start", session=second, wait_ms=60_000)
    assert_never_multiplexed(rpc.stop(first))
    rpc.receive(queued)
    assert_never_multiplexed(rpc.wait(second))


@pytest.mark.hardware
def test_sessions_that_fit_together_run_together(rpc, n_counters):
    sessions = [rpc.begin(events=[event] * ((n_counters - 1) // 2))
                for event in ("instructions:u", "instructions:k")]
    rpc.wait(sessions[0], timeout_ms=50)
    for session in sessions:
        assert_never_multiplexed(rpc.stop(session))


@pytest.mark.hardware
def test_an_overfull_session_needs_the_pmu_to_itself(rpc, n_counters):
    small = rpc.begin(events=["instructions:k"])
    overfull = rpc.stage(events=["instructions:u"] * (n_counters + 4))
    rpc.fails("busy", "session.start", session=overfull)
    rpc.stop(small)
    rpc.start(overfull)
    rpc.fails("busy", "session.start", session=small)
    rpc.begin(events=["page-faults"])


@pytest.mark.hardware
def test_a_process_competes_with_cpus_and_itself_but_not_with_others(rpc, workloads,
                                                                     half_and_more):
    def stage(target):
        return rpc.stage(events=["instructions:u"] * half_and_more, target=target)

    one, other = (workloads.waiting(workloads.loop(2)) for _ in range(2))
    rpc.start(stage({"pid": one.pid}))
    rpc.start(stage({"pid": other.pid}))
    rpc.fails("busy", "session.start", session=stage({"pid": one.pid}))
    rpc.fails("busy", "session.start", session=stage({"cpus": "0"}))


@pytest.mark.hardware
def test_twenty_identical_sessions_use_one_set_of_counters(daemon, rpc, half_and_more):
    sessions = [rpc.begin(events=["instructions"] * half_and_more)]
    one_set = daemon.counters()
    sessions += [rpc.begin(events=["instructions"] * half_and_more) for _ in range(19)]
    assert daemon.counters() == one_set > 0
    for session in sessions:
        assert_never_multiplexed(rpc.stop(session))


@pytest.mark.hardware
@pytest.mark.parametrize("claim", ["exclusive", "shared"])
def test_a_background_session_gives_up_its_counters_and_takes_them_back(rpc, half_and_more, claim):
    background = rpc.begin(events=["instructions:u"] * half_and_more, claim="background")
    foreground = rpc.begin(events=["instructions:k"] * half_and_more, claim=claim, attached=True)
    paused = rpc.wait(background, timeout_ms=50)
    assert paused["state"] == "paused"
    assert_never_multiplexed(rpc.stop(foreground))

    wait_until(lambda: rpc.read(background)["events"][0]["count"] > paused["events"][0]["count"])
    result = rpc.stop(background)
    assert [gap["cause"] for gap in result["gaps"]] == ["paused"]
    for event in result["events"]:
        assert (event["quality"], event["count"]) == ("partial", event["raw"])


@pytest.mark.guest
def test_yield_lets_perf_have_every_counter(rpc, pmuctl):
    rpc.begin(events=["instructions:k"] * 6, claim="background")
    perf = pmuctl.run("yield", "--", "perf", "stat", "-a", "-x,",
                      "-e", ",".join(["instructions"] * 6), "sleep", "0.05")
    assert [line.split(",")[4] for line in perf.stderr.splitlines()] == ["100.00"] * 6


def cpu_row(result, event, cpu):
    return next(row for row in result["events"][event]["cpus"] if row["cpu"] == cpu)


@pytest.mark.parametrize("interval_ms, reopened_ms", [(50, 200), (3_600_000, 1100)],
                         ids=["drained", "between drains"])
def test_a_cpu_that_was_offline_counts_again_and_the_gap_is_listed(
        machine, rpc, workloads, set_online, interval_ms, reopened_ms):
    session = rpc.begin(events=["cycles", "instructions:u"], interval_ms=interval_ms)
    set_online(False)
    machine.run(["sleep", "0.2"])
    set_online(True)
    workload = workloads.waiting(["taskset", "-c", "1", *workloads.loop(20_000_000)])
    rpc.wait(session, timeout_ms=reopened_ms)
    before = cpu_row(rpc.read(session), 1, 1)["count"] or 0
    workload.work()

    result = rpc.stop(session)
    assert cpu_row(result, 1, 1)["count"] - before >= 20_000_000
    assert [cpu_row(result, 1, cpu)["quality"] for cpu in (0, 1)] == ["exact", "partial"]
    assert result["events"][1]["quality"] == "partial"
    (gap,) = result["gaps"]
    assert (gap["cause"], gap["cpus"]) == ("cpu_offline", "1")
    assert gap["to_ns"] - gap["from_ns"] >= 200e6


def test_a_cpu_that_comes_online_during_a_run_on_all_cpus_is_counted(rpc, set_online):
    set_online(False)
    session = rpc.begin(events=["cpu-clock"], interval_ms=50)
    set_online(True)
    rpc.wait(session, timeout_ms=1300)
    assert cpu_row(rpc.stop(session), 0, 1)["count"] >= 200e6


def test_an_offline_cpu_cannot_be_asked_for(rpc, one_cpu):
    error = rpc.fails("not_found", "session.stage", config={"target": {"cpus": "1"}})
    assert "offline" in str(error)
    assert rpc.call("pmu.properties")["cpus"] == {"present": "0-1", "online": "0", "count": 1}


@pytest.mark.guest
def test_a_cgroups_row_counts_instructions_and_follows_a_cpu_that_returns(
        rpc, machine, cgroup, workloads, set_online):
    machine.run(["mkdir", cgroup / "a"])
    worker = workloads.waiting(workloads.loop(10_000_000))
    machine.run(f"echo {worker.pid} >{cgroup}/a/cgroup.procs")
    set_online(False)
    session = rpc.begin(events=["instructions:u"], target={"cgroup": f"{cgroup.name}/*"})

    def row():
        return rpc.read(session)["cgroups"][0]["events"][0]

    worker.work()
    assert (row()["count"], row()["quality"]) == (pytest.approx(10_000_000, rel=0.01), "exact")

    n_open = rpc.status()["cost"]["counters"]
    set_online(True)
    wait_until(lambda: rpc.status()["cost"]["counters"] == 2 * n_open, "the CPU's counters")
    machine.run(["taskset", "-pc", 1, worker.pid])
    worker.work()
    assert row()["count"] > 19_900_000 and row()["quality"] == "partial"
