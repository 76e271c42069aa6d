"""Triggers: a recording that starts by itself when a session's counts meet a condition."""

import re
import sqlite3

import pytest

from harness import wait_until
from harness.machine import User
from harness.rpc import RpcError

pytestmark = pytest.mark.root

ALICE, BOB = User(61001), User(61002)
ACCESS = f"[access]\nusers = {ALICE.uid} {BOB.uid}\n"


def status(rpc):
    only, = rpc.call("trigger.list")["triggers"]
    return only


def next_firing(rpc):
    while (message := rpc.notification())["method"] != "session.trigger":
        pass
    return message["params"]


def await_intervals(rpc, session, n):
    def count():
        return len(rpc.call("session.series", session=session, cpus=False)["intervals"])

    goal = count() + n
    wait_until(lambda: count() >= goal, "more intervals")


def watch(rpc, worker, claim="shared", **trigger):
    session = rpc.begin(events=["page-faults", "task-clock"], target={"pid": worker.pid},
                        interval_ms=10, claim=claim, auto_metrics=True)
    rpc.call("trigger.set", session=session,
             trigger={"name": "t", "record": "page-faults", "duration_ms": 20, **trigger})
    return session


def test_a_spike_is_recorded_marked_and_told_once_even_across_a_restart(
        make_daemon, machine, cgroup, workloads):
    daemon = make_daemon(f"""
[trigger faults]
session = machine
when = [page-faults] / seconds > 5000
for = 2
record = page-faults
duration = 300ms
cooldown = 10m

[session machine]
events = page-faults
cgroup = {cgroup.name}
interval_ms = 50
""").start()
    rpc, pmuctl = daemon.connect(), daemon.pmuctl
    wait_until(lambda: rpc.status()["running"], "the session")
    watched = rpc.call("session.subscribe", session="machine")["session"]
    await_intervals(rpc, watched, 3)
    assert status(rpc)["firings"] == 0

    machine.spawn(["sh", "-c", f'echo 0 >{cgroup}/cgroup.procs; while "$@"; do :; done', "sh",
                   *workloads.touch_pages(20_000)])
    firing = next_firing(rpc)
    recording = firing["recording"]
    assert (firing["trigger"], firing["session"], firing["problem"]) == ("faults", watched, None)
    assert rpc.wait(recording)["ending"] == "duration"
    assert rpc.get(recording)["labels"] == {"trigger": "faults", "watched": str(watched)}
    stacks = pmuctl.run("export", recording, "--format", "folded").stdout.splitlines()
    hottest = max(stacks, key=lambda line: int(line.split()[-1]))
    # On a loaded machine, so short a recording can end before the unwinder has caught up.
    assert re.fullmatch(r"touch-pages;(\[truncated\]|.*;main(;.*)?);touch_pages \d+", hottest)

    assert [mark["label"] for mark in rpc.get(watched)["marks"]] == ["trigger faults"]
    assert f"triggered 'faults' on session {watched}" in daemon.log
    page = pmuctl.run("exporter", "--once").stdout
    assert 'pmud_trigger_firings_total{session="machine",trigger="faults"} 1' in page
    with sqlite3.connect(f"file:{daemon.database}?mode=ro", uri=True) as database:
        assert database.execute("SELECT recording FROM firings WHERE session = ?1 AND "
                                "?2 BETWEEN keep_from_ns AND keep_to_ns",
                                (watched, firing["time_ns"])).fetchall() == [(recording,)]

    daemon.restart()
    rpc = daemon.connect()
    wait_until(lambda: rpc.status()["running"], "the session")
    await_intervals(rpc, "machine", 4)
    assert (status(rpc)["firings"], status(rpc)["last"]["recording"]) == (0, recording)


def test_the_daily_cap_holds_when_it_is_set_again(rpc, workloads):
    worker = workloads.waiting(workloads.touch_pages(1))
    rule = {"when": "cpus_utilized >= 0", "cooldown_ms": 0, "max_per_day": 2}
    session = watch(rpc, worker, **rule)
    wait_until(lambda: status(rpc)["capped_intervals"], "the cap")
    assert status(rpc)["firings"] == 2

    rpc.call("trigger.set", session=session, trigger={"name": "t", **rule})
    wait_until(lambda: status(rpc)["capped_intervals"], "the cap")
    assert len(rpc.call("session.list", labels={"trigger": "t"})["sessions"]) == 2


def test_for_asks_for_intervals_in_a_row(rpc, workloads):
    worker = workloads.waiting(workloads.touch_pages(3))
    session = watch(rpc, worker, when="[page-faults] > 0", **{"for": 4})
    for _ in range(4):
        worker.work()
        await_intervals(rpc, session, 3)
    assert status(rpc)["firings"] == 0


def test_a_count_that_is_unknown_is_not_taken_for_zero(rpc, workloads):
    worker = workloads.waiting(workloads.touch_pages(1))
    session = rpc.begin(events=["page-faults"], target={"pid": worker.pid}, interval_ms=10,
                        claim="background")
    exclusive = rpc.begin(events=[], claim="exclusive", attached=True)
    rpc.call("trigger.set", session=session, trigger={"name": "t", "when": "[page-faults] < 1"})
    wait_until(lambda: status(rpc)["unknown_intervals"] > 2, "paused intervals")
    assert status(rpc)["firings"] == 0
    rpc.stop(exclusive)
    wait_until(lambda: status(rpc)["firings"] == 1, "the firing")


def test_a_recording_does_not_pass_the_queue(daemon, rpc, workloads):
    worker = workloads.waiting(workloads.touch_pages(100))
    session = watch(rpc, worker, when="[page-faults] > 0")
    waiter = daemon.connect()
    waiter.send("session.start", wait_ms=60_000,
                session=waiter.stage(events=[], claim="exclusive", attached=True))
    wait_until(lambda: rpc.status()["queue"], "the waiter")
    rpc.call("session.subscribe", session=session)
    worker.work()

    firing = next_firing(rpc)
    assert firing["recording"] is None and "exclusive claim" in firing["problem"]
    assert status(rpc)["failures"] == 1
    wait_until(lambda: not rpc.call("session.list", labels={"trigger": "t"})["sessions"],
               "the unused session's end")


def test_a_user_sets_one_within_their_own_rights(make_daemon, workloads):
    daemon = make_daemon(ACCESS).start()
    setter, alice, bob = (daemon.connect(user) for user in (ALICE, ALICE, BOB))
    worker = workloads.waiting(workloads.touch_pages(100), ALICE)
    session = watch(setter, worker, when="[page-faults] > 0")
    setter.close()

    rule = {"name": "t", "when": "[page-faults] > 0"}
    bob.fails("not_found", "trigger.set", session=session, trigger=rule)
    bob.fails("not_found", "trigger.delete", name="t", uid=ALICE.uid)
    assert bob.call("trigger.list")["triggers"] == []
    with pytest.raises(RpcError, match="operator"):
        alice.call("trigger.set", session=session,
                   trigger={**rule, "record": "sched:sched_switch"})

    alice.call("session.subscribe", session=session)
    worker.work()
    assert alice.get(next_firing(alice)["recording"])["provenance"]["uid"] == ALICE.uid
    alice.stop(session)
    alice.call("session.delete", session=session)
    assert alice.call("trigger.list")["triggers"] == []


@pytest.mark.parametrize("rule, message", [
    ({"when": "[cycles] > 1"}, "no event or metric 'cycles'"),
    ({"when": "[page-faults] >"}, "is missing at byte"),
    ({"when": "1", "record": "page-fualts"}, "page-fualts"),
])
def test_a_bad_rule_is_refused_when_it_is_set_or_checked(rpc, machine, rule, message):
    session = rpc.stage(events=["page-faults"])
    with pytest.raises(RpcError, match=message):
        rpc.call("trigger.set", session=session, trigger={"name": "t", **rule})

    path = machine.directory / "checked.conf"
    machine.write(path, "[session s]\nevents = page-faults\n[trigger t]\nsession = s\n" +
                  "".join(f"{key} = {value}\n" for key, value in rule.items()))
    checked = machine.run([machine.pmud, "--check-config", "--config", path], check=False)
    assert checked.status != 0 and message in checked.stderr
