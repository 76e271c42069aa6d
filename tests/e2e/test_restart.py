"""What goes on beside a run's counts when the daemon is replaced."""

import contextlib
import time

import pytest

from harness import wait_until
from harness.fd_store import FdStore
from harness.machine import User
from harness.recording import samples

pytestmark = pytest.mark.root

ALICE = User(61001)


@pytest.fixture
def daemon(machine, make_daemon):
    with contextlib.closing(FdStore(machine.directory)) as store:
        daemon = make_daemon(f"[access]\nusers = {ALICE.uid}\n", wrapper=store.wrapper).start()
        yield daemon
        daemon.stop()


def replace(daemon, how):
    getattr(daemon, how)()
    daemon.start()


@pytest.mark.parametrize("how, user, tree", [("kill", None, True), ("stop", ALICE, False)])
def test_the_profile_of_a_process_resumes_on_those_that_are_counted(daemon, machine, workloads,
                                                                    how, user, tree):
    shell = machine.spawn(["sh", "-c", 'while read -r _; do "$@" --on-signal & wait_for=$!; '
                           'echo $wait_for >&2; done', "sh", *workloads.burn(50)], user)

    def add_child():
        n_before = len(shell.stderr.split())
        shell.write(b"\n")
        assert shell.read_line() == b"ready\n"
        wait_until(lambda: len(shell.stderr.split()) > n_before, "its pid")
        return int(shell.stderr.split()[-1])

    older = add_child()
    # The kernel gives a process's age in hundredths of a second.
    time.sleep(0.03)
    session = daemon.connect(user).begin(events=["task-clock"], profile=True, profile_hz=999,
                                         target={"pid": shell.pid, "tree": tree})
    younger = add_child()

    for _ in range(2):
        replace(daemon, how)
    youngest = add_child()
    for pid in older, younger, youngest:
        machine.run(f"kill -USR1 {pid}")
        assert shell.read_line() == b"done\n"
    rpc = daemon.connect(user)
    result = rpc.stop(session)

    assert {gap["cause"] for gap in result["gaps"]} == {"not_profiled"}
    assert result["events"][0]["count"] >= (150e6 if tree else 100e6) * 0.9
    taken = samples(rpc, session)
    assert {each["pid"] for each in taken} - {shell.pid} == \
        ({older, younger, youngest} if tree else {younger, youngest})


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_clients_trigger_goes_on_with_its_run_and_its_rights(daemon, workloads, how):
    worker = workloads.waiting(workloads.touch_pages(1000), ALICE)
    rpc = daemon.connect(ALICE)
    session = rpc.begin(events=["page-faults"], target={"pid": worker.pid}, interval_ms=10)
    rule = {"when": "[page-faults] > 10", "record": "page-faults", "duration_ms": 20}
    for name, cooldown_ms in ("kept", 1), ("kept", 123_000), ("deleted", 1):
        rpc.call("trigger.set", session=session,
                 trigger={**rule, "name": name, "cooldown_ms": cooldown_ms})
    rpc.call("trigger.delete", name="deleted")
    before = rpc.call("trigger.list")["triggers"]
    # Its answer comes once all before it is stored.
    rpc.call("session.mark", session=session, label="set")

    for _ in range(2):
        replace(daemon, how)
        rpc = daemon.connect(ALICE)
        wait_until(lambda: rpc.call("trigger.list")["triggers"] == before, "the trigger")

    def has_fired():
        worker.work()
        return rpc.call("trigger.list")["triggers"][0]["firings"]

    wait_until(has_fired, "the firing")
    recording = rpc.call("trigger.list")["triggers"][0]["last"]["recording"]
    assert rpc.get(recording)["provenance"]["uid"] == ALICE.uid


def test_a_trigger_whose_owner_is_shut_out_meanwhile_ends_and_says_so(daemon, machine, workloads):
    worker = workloads.waiting(workloads.touch_pages(1), ALICE)
    rpc = daemon.connect(ALICE)
    session = rpc.begin(events=["page-faults"], target={"pid": worker.pid})
    rpc.call("trigger.set", session=session, trigger={"name": "t", "when": "[page-faults] > 0"})

    machine.write(daemon.config, "[access]\nusers = 1\n")
    daemon.restart()
    wait_until(lambda: f"trigger 't' of uid {ALICE.uid} ends: " in daemon.log, "the log line")
    assert daemon.connect().call("trigger.list")["triggers"] == []
