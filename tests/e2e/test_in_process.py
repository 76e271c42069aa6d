"""libpmud's counters and regions, with software events and breakpoints, as a plain user."""

import errno
import json
import mmap
import os
import socket
import threading
import time

import pytest
from harness import wait_until
from harness.machine import User
from harness.puppet import EXACT, PARTIAL, SYSCALL, UNSUPPORTED, Puppet

pytestmark = pytest.mark.root

USER = User(4242)
HAND = ("on", 1)


@pytest.fixture
def daemon(make_daemon):
    return make_daemon(f"[access]\nusers = {USER.uid}\n").start()


@pytest.fixture
def puppet(machine, daemon):
    return Puppet(machine, daemon.socket, USER)


def regions_of(rpc, puppet):
    """Each region's name, calls, units, and the count and quality of the first event."""
    return [(region["name"], region["calls"], region["units"], region["events"][0]["count"],
             region["events"][0]["quality"]) for region in rpc.get(puppet.session)["regions"]]


@pytest.mark.plain
def test_a_read_gives_the_whole_set_and_the_time(puppet):
    puppet.open(puppet.hits, "page-faults", "task-clock")
    puppet.do("hit", 123)
    puppet.do("touch", 5000)
    before_ns = time.monotonic_ns()
    answer = puppet.do("read", 3)
    hits, faults, clock = answer["counts"]

    assert before_ns < answer["time_ns"] < time.monotonic_ns()
    assert hits["raw"] == hits["raw_alone"] == 123
    assert 5000 <= faults["raw"] < 5200
    assert clock["raw"] > 0
    assert {(count["quality"], count["method"]) for count in answer["counts"]} == {(EXACT, SYSCALL)}
    assert puppet.attempt("read", 2)["r"] == -errno.ENOBUFS


@pytest.mark.parametrize("beside", [(), ("task-clock",)])
def test_start_stop_and_clear_move_only_the_librarys_baseline(puppet, rpc, beside):
    puppet.open(puppet.hits, *beside)
    for command, n_hits, expected in [("start", 1, 1), ("stop", 2, 1), ("stop", 4, 1),
                                      ("start", 8, 9), ("clear", 16, 16), ("stop", 32, 16),
                                      ("clear", 64, 0), ("start", 128, 128)]:
        puppet.do(command)
        puppet.do("hit", n_hits)
        assert puppet.read()[0] == (expected, EXACT), command
    puppet.do("close")

    result = rpc.get(puppet.session)
    assert result["ending"] == "stopped"
    assert (result["events"][0]["count"], result["events"][0]["quality"]) == (255, "exact")


def test_each_thread_has_its_own_counts_and_the_session_their_sum(puppet, rpc):
    puppet.open(puppet.hits)
    puppet.do(*HAND, "thread")
    puppet.do("hit", 10)
    puppet.do(*HAND, "hit", 200)
    assert (puppet.read(), puppet.read(*HAND)) == ([(10, EXACT)], [(200, EXACT)])
    puppet.do(*HAND)
    assert rpc.read(puppet.session)["events"][0]["count"] == 210


def test_another_thread_may_read_but_change_nothing(puppet):
    puppet.open(puppet.hits)
    puppet.do("hit", 7)
    puppet.do(*HAND, "borrow")
    puppet.do(*HAND, "hit", 100)
    assert puppet.read(*HAND) == [(7, EXACT)]
    for command in ("clear",), ("stop",), ("begin", "x"), ("leave",):
        assert puppet.attempt(*HAND, *command)["r"] == -errno.EBADFD
    assert puppet.read() == [(7, EXACT)]


@pytest.mark.no_pmu
def test_an_unsupported_event_is_no_zero(puppet, rpc):
    events = puppet.open("cycles", puppet.hits)["events"]
    puppet.region("r", 3)
    assert events[0]["reason"] and not events[1]["reason"]
    assert puppet.read() == [(0, UNSUPPORTED), (3, EXACT)]
    puppet.do("close")
    assert regions_of(rpc, puppet) == [("r", 1, 0, None, "unsupported")]


def test_regions_nest_overlap_and_recurse(puppet, rpc):
    puppet.open(puppet.hits)
    for step in [("end", "never begun", 9), ("begin", "outer"), ("hit", 1),
                 ("begin", "inner"), ("hit", 10), ("begin", "inner"), ("hit", 100),
                 ("end", "inner", 2), ("begin", "tail <\"é\">"), ("end", "inner", 3),
                 ("end", "outer", 7), ("hit", 1000), ("end", "tail <\"é\">", 0)]:
        puppet.do(*step)
    puppet.do("close")
    assert regions_of(rpc, puppet) == [("outer", 1, 7, 111, "exact"), ("inner", 2, 5, 110, "exact"),
                                       ("tail <\"é\">", 1, 0, 1000, "exact")]


@pytest.mark.plain
def test_a_region_makes_no_page_fault_of_its_own(puppet, rpc):
    puppet.open(*["page-faults"] * 100)
    puppet.do("many", 50)
    puppet.do("close")
    assert {region[3] for region in regions_of(rpc, puppet)} == {0}


def test_a_threads_exit_flushes_its_regions(puppet, rpc):
    puppet.open(puppet.hits)
    tid = puppet.do(*HAND, "thread")["tid"]
    puppet.region("work", 40, 8, on=HAND)
    puppet.do(*HAND)
    [region] = rpc.get(puppet.session)["regions"]
    assert (region["tid"], region["thread"], region["events"][0]["count"]) == (tid, "hand", 40)


def test_a_later_thread_with_the_same_tid_adds_to_the_totals(puppet, rpc):
    puppet.open(puppet.hits)
    puppet.region("work", 5, 1)
    puppet.do("leave")
    puppet.do("thread")
    puppet.region("work", 6, 1)
    puppet.do("flush")
    puppet.do("flush")
    assert regions_of(rpc, puppet) == [("work", 2, 2, 11, "exact")]


def test_closing_stores_the_regions_of_threads_that_go_on(puppet, rpc):
    puppet.open(puppet.hits)
    puppet.do(*HAND, "thread")
    puppet.region("work", 4, on=HAND)
    puppet.do("close")
    assert regions_of(rpc, puppet) == [("work", 1, 0, 4, "exact")]
    assert rpc.get(puppet.session)["regions"][0]["thread"] == "hand"
    assert puppet.read(*HAND) == [(4, PARTIAL)]
    puppet.do(*HAND)
    puppet.exit()


def test_a_flush_never_catches_a_region_half_written(puppet, rpc):
    def race():
        """Gives how many regions were seen while it lasted, which may be none."""
        answered = puppet.process.stdout
        puppet.send("race", 100)
        n_seen = 0
        while puppet.process.running and puppet.process.stdout == answered:
            for _, calls, units, count, quality in regions_of(rpc, puppet):
                assert (units, count, quality) == (3 * calls, calls, "exact")
                n_seen += 1
        assert json.loads(puppet.process.read_line())["r"] == 0
        return n_seen

    puppet.open(puppet.hits)
    wait_until(race, "a look during a race")


def test_more_regions_than_one_request_holds_are_all_stored(puppet, rpc):
    puppet.open(puppet.hits, "task-clock")
    answer = puppet.attempt("many", 10_001)
    assert answer["kind"] == "limit" and "10000 regions" in answer["message"]
    puppet.do("close")
    # Checking so large an answer against the schema would take long.
    rpc.send_raw(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "session.get",
                             "params": {"session": puppet.session}}))
    regions = json.loads(rpc.stream.read_line())["result"]["regions"]
    assert [region["units"] for region in regions] == list(range(10_000))


@pytest.mark.parametrize("name", ["", "x" * 256, "\udcff"], ids=["empty", "long", "not-utf-8"])
def test_a_bad_region_name_is_refused(puppet, name):
    puppet.open(puppet.hits)
    assert puppet.attempt("begin", name)["kind"] == "invalid_params"


@pytest.mark.parametrize("config, named", [("[]", "not a JSON object"), ("{", "not a JSON object"),
                                           ('{"target":{"pid":1}}', "'target'"),
                                           ('{"events":["no-such"]}', "no-such"),
                                           ('{"claim":"background"}', "background")])
def test_a_bad_config_is_refused_with_its_cause(puppet, rpc, config, named):
    assert named in puppet.attempt("open", "task-clock", config)["message"]
    assert rpc.sessions() == []


def test_the_arbiter_admits_a_program_like_any_other(puppet, rpc):
    holder = rpc.begin(events=[], claim="exclusive", attached=True)
    assert puppet.attempt("open", "task-clock")["kind"] == "busy"
    assert [each["session"] for each in rpc.sessions()] == [holder]

    puppet.send("open", "task-clock", "", "patient", 30_000, 30_000)
    wait_until(lambda: rpc.status()["queue"], "it to queue")
    rpc.stop(holder)
    assert json.loads(puppet.process.read_line())["r"] == 0
    assert rpc.sessions(name="patient")[0]["state"] == "running"


def test_without_a_daemon_calls_fail_and_regions_do_nothing(machine):
    puppet = Puppet(machine, machine.directory / "absent.sock")
    assert "absent.sock" in puppet.attempt("open", "task-clock")["message"]
    for command in [("thread",), ("read", 1), ("start",), ("stop",), ("clear",), ("begin", "x"),
                    ("end", "x", 1), ("notify", 0), ("period", 1), ("arm", 1), ("resume",),
                    ("poll",), ("flush",), ("leave",), ("close",)]:
        assert puppet.attempt(*command)["r"] == -errno.ECONNREFUSED, command
    puppet.exit()


@pytest.mark.parametrize("how", ["stop", "shutdown"])
def test_the_first_read_after_the_run_has_ended_is_partial(puppet, daemon, rpc, how):
    puppet.open(puppet.hits)
    puppet.region("work", 5, 1)
    rpc.stop(puppet.session) if how == "stop" else daemon.restart()
    puppet.region("work", 5, 1)
    assert puppet.read() == [(5, PARTIAL)]
    puppet.do("clear")
    assert puppet.read() == [(0, PARTIAL)]

    puppet.do("close")
    [region] = daemon.connect().get(puppet.session)["regions"]
    assert (region["calls"], region["units"]) == (2, 2)
    assert region["events"][0] == {"name": puppet.hits, "count": 5, "calls": 1, "units": 1,
                                   "quality": "partial", "scale": 1, "unit": None}


def test_counting_outlives_a_killed_daemon_and_the_next_one_gets_the_regions(puppet, daemon):
    puppet.open(puppet.hits)
    daemon.kill()
    puppet.region("work", 9)
    assert puppet.read() == [(9, EXACT)]
    assert puppet.attempt("flush")["kind"] == "no_daemon"

    rpc = daemon.start().connect()
    puppet.do("close")
    assert regions_of(rpc, puppet) == [("work", 1, 0, 9, "exact")]


@pytest.mark.punctual
def test_a_frozen_daemon_costs_a_timeout_and_loses_nothing(puppet, daemon, rpc):
    puppet.open(puppet.hits, timeout_ms=1500)
    daemon.suspend()
    puppet.region("work", 9)
    assert puppet.attempt("flush")["kind"] == "timeout"
    puppet.region("work", 1)
    assert puppet.read() == [(10, EXACT)]

    daemon.resume()
    wait_until(lambda: puppet.attempt("flush")["r"] == 0, "a flush")
    assert regions_of(rpc, puppet) == [("work", 2, 0, 10, "exact")]


def test_a_forked_child_leaves_its_parents_session_alone(puppet, rpc):
    puppet.open({"event": puppet.hits, "period": 10})
    puppet.do("notify", 0, 0, 0, 0, puppet.signal)
    puppet.region("work", 3)
    parents = puppet.session

    puppet.do("fork")
    puppet.do("hit", 50)
    assert puppet.read() == [(3, EXACT)]
    for command in ("begin", "work"), ("flush",), ("clear",), ("arm", 1):
        assert puppet.attempt(*command)["r"] == -errno.EBADFD
    puppet.do("close")
    puppet.open(puppet.hits)
    puppet.do("hit", 6)
    assert puppet.read() == [(6, EXACT)]
    puppet.do("exit")

    puppet.session = parents
    puppet.region("work", 7)
    assert puppet.do("signals")["n"] == 1
    puppet.do("close")
    assert regions_of(rpc, puppet) == [("work", 2, 0, 10, "exact")]


def test_closing_leaves_no_descriptor_behind(machine, puppet, daemon):
    def held():
        return machine.names_in(f"/proc/{puppet.process.pid}/fd")

    before = held()
    puppet.open(puppet.hits, {"event": "page-faults", "period": 100})
    puppet.do(*HAND, "thread")
    puppet.do(*HAND)
    puppet.do("close")
    assert held() == before
    assert daemon.counters() == 0
    assert "beacon" not in machine.read(f"/proc/{daemon.pid}/maps")
    puppet.exit()


def test_twins_and_the_beacon_come_only_if_asked_for_and_it_cannot_be_changed(daemon):
    def descriptors(**params):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(daemon.socket))
            connection.sendall(json.dumps({
                "jsonrpc": "2.0", "id": 1, "method": "session.descriptors",
                "params": {"session": session, "tid": threading.get_native_id(), **params},
            }).encode())
            return [open(fd, "r+b", buffering=0) for fd in socket.recv_fds(connection, 4096, 9)[1]]

    rpc = daemon.connect()
    session = rpc.begin(events=[{"event": "page-faults", "period": 9}], target={"self": True})
    assert (len(descriptors()), len(descriptors(twins=True))) == (1, 2)
    _, beacon = descriptors(beacon=True)

    for change in (lambda: beacon.truncate(0), lambda: beacon.write(b"x"),
                   lambda: mmap.mmap(beacon.fileno(), 4)):
        with pytest.raises(PermissionError):
            change()
    assert any(os.pread(beacon.fileno(), 4, 0))
    rpc.stop(session)
    assert os.pread(beacon.fileno(), 4, 0) == bytes(4)


def open_with_period(puppet, period):
    puppet.open({"event": puppet.hits, "period": period})


def test_the_total_does_not_rest_on_a_counter_that_is_throttled(machine, daemon, rpc):
    """This event rises by millions at once, which gets it throttled on any machine."""
    event = "sched:sched_stat_runtime"
    operator = Puppet(machine, daemon.socket)
    if operator.open({"event": event, "period": 100}, event)["events"][0].get("reason"):
        pytest.skip("needs tracepoints")
    operator.do("hit", 50_000_000)
    (overflowing, quality), (plain, _) = operator.read()
    assert (overflowing, quality) == (pytest.approx(plain, rel=0.02), EXACT)
    overflowing, plain = rpc.stop(operator.session)["events"]
    assert overflowing["count"] == pytest.approx(plain["count"], rel=0.02)
    assert plain["count"] > 1e6 and overflowing["quality"] == "exact"


def test_the_total_goes_on_after_the_last_armed_overflow(puppet, rpc):
    puppet.open({"event": "page-faults", "period": 100})
    puppet.do("notify", 0, 0, 0, 3, puppet.signal, 0)
    puppet.do("touch", 5000)
    assert puppet.do("signals")["n"] == 3
    ((raw, quality),) = puppet.read()
    assert 5000 <= raw < 7500 and quality == EXACT
    result = rpc.stop(puppet.session)
    assert 5000 <= result["events"][0]["count"] < 7500
    assert (result["events"][0]["quality"], result["gaps"]) == ("exact", [])


def signals_after(puppet, n_hits):
    before = puppet.do("signals")["n"]
    puppet.do("hit", n_hits)
    return puppet.do("signals")["n"] - before


def test_armed_for_three_overflows_exactly_three_signals_reach_the_chosen_thread(puppet, rpc):
    open_with_period(puppet, 100)
    tid = puppet.do(*HAND, "borrow")["tid"]
    puppet.do("notify", 0, 0, 0, 3, puppet.signal, tid)
    assert signals_after(puppet, 1000) == 0
    assert puppet.do(*HAND, "signals")["n"] == 3

    puppet.do("touch", 1000)
    assert puppet.read() == [(300, PARTIAL)]
    result = rpc.read(puppet.session)
    assert result["events"][0]["quality"] == "partial"
    assert {gap["cause"] for gap in result["gaps"]} == {"counter_lost"}

    puppet.do("resume")
    puppet.do("hit", 1000)
    assert puppet.do(*HAND, "signals")["n"] == 13


def test_the_signalled_thread_may_arm_the_counter_again(puppet):
    puppet.open({"event": "page-faults", "period": 1000})
    tid = puppet.do(*HAND, "borrow")["tid"]
    puppet.do(*HAND, "notify", 0, 0, 0, 3, puppet.signal, tid)
    for command, expected in [(("arm", 2), 3), (("resume",), 5), (("resume",), 10)]:
        puppet.do("touch", 5500)
        assert puppet.do(*HAND, "signals")["n"] == expected
        puppet.do(*HAND, *command)


def test_a_new_limit_replaces_what_is_left_of_the_old(puppet):
    open_with_period(puppet, 10)
    puppet.do("notify", 0, 0, 0, 5, puppet.signal)
    assert signals_after(puppet, 20) == 2
    puppet.do("arm", 2)
    assert signals_after(puppet, 200) == 2
    puppet.do("period", 5)
    assert signals_after(puppet, 200) == 0
    puppet.do("arm", 4)
    assert signals_after(puppet, 5) == 1
    puppet.do("resume")
    assert signals_after(puppet, 200) == 40


def test_a_new_period_holds_from_the_first_event_on(puppet):
    open_with_period(puppet, 1_000_000)
    puppet.do("notify", 0, 100, 0, 0, puppet.signal)
    assert [signals_after(puppet, n) for n in (99, 1, 950)] == [0, 1, 9]
    puppet.do("period", 7)
    assert [signals_after(puppet, n) for n in (6, 1, 70)] == [0, 1, 10]
    assert puppet.read() == [(1127, EXACT)]


def test_a_signal_can_come_every_so_many_overflows(puppet):
    open_with_period(puppet, 10)
    puppet.do("notify", 0, 0, 4, 0, puppet.signal)
    assert [signals_after(puppet, n) for n in (39, 1, 400)] == [0, 1, 10]


def test_the_descriptor_is_ready_once_after_a_notification(puppet):
    def ready_after(n_hits):
        puppet.do("hit", n_hits)
        return puppet.do("poll")["revents"]

    open_with_period(puppet, 10)
    puppet.do("hit", 15)
    puppet.do("notify", 0)
    # The ring holds 512 overflows, or more with larger pages.
    assert [ready_after(n) for n in (9, 1, 0, 20_000, 0, 10)] == [0, 1, 0, 1, 0, 1]
    assert puppet.do("signals")["n"] == 0


def test_no_signal_comes_after_the_thread_is_closed(puppet):
    open_with_period(puppet, 10)
    puppet.do("notify", 0, 0, 0, 0, puppet.signal)
    puppet.do("leave")
    assert signals_after(puppet, 100) == 0


def test_no_signal_follows_the_program_through_exec(puppet, daemon, workloads):
    puppet.open({"event": "page-faults:u", "period": 100})
    puppet.do("notify", 0, 0, 0, 0, puppet.signal)
    daemon.suspend()
    puppet.send("exec", *workloads.touch_pages(1000))
    assert puppet.process.wait() == 0


def test_a_notification_that_cannot_be_had_is_refused(puppet, rpc):
    puppet.open({"event": puppet.hits, "period": 10}, "page-faults")
    for options, named in [((1,), "no period"), ((2,), "no event 2"), ((0, 2**63), "period"),
                           ((0, 2**62, 4), "period"), ((0, 0, 0, 2**31), "limit"),
                           ((0, 0, 0, 0, 65), "signal 65"),
                           ((0, 0, 0, 0, puppet.signal, 2**31 - 1), "no thread")]:
        assert named in puppet.attempt("notify", *options)["message"]
    assert puppet.attempt("arm", 0)["r"] == puppet.attempt("period", 0)["r"] == -errno.EINVAL
    puppet.do("hit", 25)
    assert puppet.read()[0] == (25, EXACT)

    rpc.stop(puppet.session)
    assert puppet.attempt("resume")["r"] == -errno.EBADFD
