"""libpmud on a PMU, as a plain user. Only the emulator's instruction counts are exact."""

import json

import pytest
from harness.machine import User
from harness.puppet import DIRECT, EXACT, PARTIAL, SCALED, SYSCALL, Puppet

USER = User(4242)
INSTRUCTIONS = "instructions:u"
USER_ACCESS = "/proc/sys/kernel/perf_user_access"

# A little over what docs/performance.md states, which depends on the compiler.
REGION_INSTRUCTIONS = 120
READ_INSTRUCTIONS = 42


@pytest.fixture
def daemon(make_daemon, machine):
    if machine.emulated:
        before = machine.read(USER_ACCESS)
        machine.write(USER_ACCESS, "1")
    yield make_daemon(f"[access]\nusers = {USER.uid}\n").start()
    if machine.emulated:
        machine.write(USER_ACCESS, before)


@pytest.fixture
def trial(machine, daemon, workloads):
    def run(name, n, **config):
        command = workloads.command("count-self", name, json.dumps(config), n)
        return machine.run(command, USER, env={"PMUD_SOCKET": daemon.socket}, timeout=300).json()

    return run


def per_call(rpc, answer):
    return {region["name"]: region["events"][0]["count"] / region["calls"]
            for region in rpc.get(answer["session"])["regions"]}


def test_a_region_reads_its_loop_and_a_small_constant(one_cpu, trial, rpc):
    # A timer tick adds thousands, so take the run that had none.
    runs = [per_call(rpc, trial("regions", 10, events=[INSTRUCTIONS])) for _ in range(3)]
    empty, loop = (min(run[name] for run in runs) for name in ("empty", "loop"))
    print(f"a region adds {loop - 2000:g} instructions")
    assert loop - empty == pytest.approx(2000, abs=2)
    assert loop - 2000 <= REGION_INSTRUCTIONS


@pytest.mark.plain
@pytest.mark.hardware
def test_reading_one_counter_takes_no_system_call_and_few_instructions(trial, rpc):
    if not rpc.call("pmu.properties")["features"]["user_read"]:
        pytest.skip("this kernel lets no thread read its counters directly")
    answer = trial("cost", 100, events=[INSTRUCTIONS])
    print(f"a read takes {answer['least']} instructions")
    assert (answer["quality"], answer["method"]) == (EXACT, DIRECT)
    assert 0 < answer["least"] <= READ_INSTRUCTIONS


def test_without_user_access_reads_are_system_calls_and_say_so(one_cpu, machine, trial):
    machine.write(USER_ACCESS, "0")
    answer = trial("steps", 100, events=[INSTRUCTIONS])
    assert (answer["direct"], answer["quality"]) == (0, EXACT)
    assert answer["least"] >= 2000


def test_only_the_counted_thread_reads_the_register(one_cpu, machine, daemon, rpc):
    def read(*on):
        [count] = puppet.do(*on, "read", 1)["counts"]
        assert 1_000_000 < count["raw"] <= count["raw_alone"] < 20_000_000
        assert count["quality"] == count["quality_alone"]
        return count["method"], count["quality"]

    puppet = Puppet(machine, daemon.socket, USER)
    puppet.open(INSTRUCTIONS)
    puppet.do("hit", 1_000_000)
    assert read() == (DIRECT, EXACT)
    puppet.do("on", 1, "borrow")
    assert read("on", 1) == (SYSCALL, EXACT)
    puppet.do("fork")
    assert read() == (SYSCALL, EXACT)
    puppet.do("exit")
    rpc.stop(puppet.session)
    assert read() == (SYSCALL, PARTIAL)


def test_reads_under_multiplexing_never_fall_or_jump(one_cpu, trial):
    answer = trial("steps", 4000, events=[INSTRUCTIONS] * 9, interval_ms=5)
    assert answer["quality"] == SCALED and answer["direct"] > 0
    assert 0 <= answer["least"] and answer["most"] < 100_000
    assert answer["raw"] < answer["estimate"]


def test_reads_across_the_wrap_never_fall_or_jump(one_cpu, trial, size):
    """The register wraps after 2**31 events. At full size the count passes its width too."""
    n_loops = size(1_100_000, 2_200_000)
    answer = trial("steps", n_loops, events=[INSTRUCTIONS], interval_ms=5)
    assert (answer["direct"], answer["quality"]) == (n_loops / 2, EXACT)
    assert 2000 <= answer["least"] and answer["most"] < 100_000 and answer["raw"] > 2**31


@pytest.mark.hardware
def test_an_event_with_a_period_is_read_from_its_twin(trial):
    answer = trial("steps", 10_000, events=[{"event": "cycles:u", "period": 500_000}])
    assert answer["raw"] > 10 * 500_000 and answer["quality"] == EXACT
    assert 0 < answer["least"] and answer["most"] < 2**30


def test_a_hardware_event_armed_for_three_overflows_signals_three_times(one_cpu, trial):
    answer = trial("signals", 10_500_000, events=[{"event": "cycles:u", "period": 1_000_000}])
    assert (answer["armed"], answer["resumed"]) == (3, 10)


def test_a_multiplexed_region_is_scaled_and_right(one_cpu, trial, rpc):
    answer = trial("rounds", 25, events=[INSTRUCTIONS] * 9)
    for region in rpc.get(answer["session"])["regions"]:
        for event in region["events"]:
            assert event["quality"] == "scaled"
            assert event["count"] / event["units"] == pytest.approx(100_000, rel=0.05)


@pytest.mark.parametrize("slice_ms, interval_ms", [(1, 1000), (5, 2)])
def test_the_library_rotates_eighteen_events_between_outermost_regions(one_cpu, trial, rpc,
                                                                       slice_ms, interval_ms):
    n_rounds = 40
    answer = trial("rounds", n_rounds, events=[INSTRUCTIONS] * 18, fit="rotate",
                   slice_ms=slice_ms, interval_ms=interval_ms)
    result = rpc.get(answer["session"])

    for event, read in zip(result["events"], answer["counts"], strict=True):
        assert (event["quality"], read["quality"]) == ("scaled", SCALED)
        assert 0.25 <= event["coverage"] <= 0.45
        assert event["count"] == pytest.approx(n_rounds * 3_000_000, rel=0.05)
        assert read["estimate"] == pytest.approx(n_rounds * 3_000_000, rel=0.05)

    assert len(result["regions"]) == 4
    for region in result["regions"]:
        assert sum(event["calls"] for event in region["events"]) == 6 * region["calls"]
        for event in region["events"]:
            assert event["quality"] == "scaled"
            assert event["count"] / event["units"] == pytest.approx(100_000, rel=0.05)
