"""What users may do, and that they cannot get at what is another's."""

import json
import os
import re
import signal

import pytest

from harness import wait_until
from harness.machine import User
from harness.rpc import Rpc, RpcError

pytestmark = pytest.mark.root

USERS, OPERATORS = 61100, 61101
ALICE = User(61001, [USERS])
BOB = User(61002, [USERS])
OLIVE = User(61003, [OPERATORS])
STRANGER = User(61004)

ACCESS = f"[access]\nusers = @{USERS}\noperators = @{OPERATORS}\n"
PID_NAMESPACE = ["unshare", "--pid", "--kill-child", "--mount-proc"]


@pytest.fixture
def daemon(make_daemon):
    return make_daemon(ACCESS).start()


@pytest.fixture
def alice(daemon):
    return daemon.connect(ALICE)


@pytest.fixture
def worker_of(workloads):
    return lambda user: workloads.waiting(workloads.touch_pages(10_000), user)


@pytest.fixture
def setuid_copy(machine):
    """Makes a copy of a program that runs as Bob."""
    if os.statvfs(machine.directory).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")

    def make(command):
        path = machine.directory / "setuid"
        machine.run(["install", "-o", BOB.uid, "-m", "4755", command[0], path])
        return [str(path), *command[1:]]

    return make


def faults(**target):
    return {"events": ["page-faults"], "target": target}


def refusal(rpc, kind, config):
    return rpc.fails(kind, "session.stage", config=config)


def test_roles_follow_from_groups(daemon):
    for user, role in [(ALICE, "user"), (OLIVE, "operator"), (None, "operator")]:
        assert daemon.connect(user).call("pmu.properties")["role"] == role


def test_stranger_is_denied_and_told_whom_to_join(daemon):
    assert str(USERS) in daemon.connect(STRANGER).fails("denied", "pmu.properties").hint


def test_user_counts_their_own_process(alice, worker_of):
    worker = worker_of(ALICE)
    session = alice.begin(**faults(pid=worker.pid))
    worker.work()
    assert alice.stop(session)["events"][0]["count"] == pytest.approx(10_000, abs=10)


def test_user_is_denied_what_takes_an_operator(alice, daemon):
    own = {"self": True}
    for config in [
        faults(cpus="all"),
        faults(cgroup="/"),
        {"target": own, "events": ["sched:sched_switch"]},
        {"target": own, "events": ["page-faults:D"]},
        {"target": own, "events": ["mem:0xffffffff81000000:w"]},
        {"target": own, "events": ["page-faults"], "claim": "exclusive", "attached": True},
    ]:
        assert refusal(alice, "denied", config).hint, config
    assert daemon.connect().sessions() == []


def test_anothers_process_is_denied_without_a_word_about_it(alice, daemon, worker_of):
    bobs = worker_of(BOB)
    for target in [{"pid": bobs.pid}, {"tid": bobs.pid}, {"pid": daemon.pid}]:
        error = refusal(alice, "denied", faults(**target))
        assert not re.search(rf"touch-pages|{BOB.uid}", f"{error.message} {error.data}")


def test_operator_counts_anothers_process(daemon, worker_of):
    worker = worker_of(BOB)
    olive = daemon.connect(OLIVE)
    session = olive.begin(**faults(pid=worker.pid))
    worker.work()
    assert olive.stop(session)["events"][0]["count"] == pytest.approx(10_000, abs=10)


def test_staging_again_cannot_move_to_anothers_process(alice, worker_of):
    session = alice.stage(**faults(self=True))
    alice.fails("denied", "session.stage", session=session, config=faults(pid=worker_of(BOB).pid))


def test_anothers_session_is_as_if_it_never_was(alice, daemon):
    bob = daemon.connect(BOB)
    session = bob.begin(name="secret", **faults(self=True))

    def assert_hidden():
        for method in ["start", "read", "stop", "wait", "get", "series", "samples", "subscribe",
                       "delete"]:
            for name in [session, "secret"]:
                alice.fails("not_found", f"session.{method}", session=name)
        alice.fails("not_found", "session.mark", session=session, label="mine")
        alice.fails("not_found", "session.profile", session=session, by="symbol")
        alice.fails("not_found", "session.descriptors", session=session, tid=alice.stream.pid)
        alice.fails("not_found", "session.stage", session=session, config=faults(self=True))
        assert alice.sessions() == []

    assert_hidden()
    assert bob.stop(session)["ending"] == "stopped"
    assert_hidden()
    daemon.restart()
    alice = daemon.connect(ALICE)
    assert_hidden()
    assert [entry["session"] for entry in daemon.connect(OLIVE).sessions()] == [session]


def test_user_sees_only_claim_uid_and_deadline_of_a_holder(alice, rpc):
    rpc.begin(events=["cpu-clock"], claim="exclusive", attached=True, name="secret")
    busy = alice.fails("busy", "session.start", session=alice.stage(**faults(self=True)))
    status = alice.status(outsiders=True)

    for holder in busy.data["holders"] + status["running"]:
        assert {key for key, value in holder.items() if value is not None} == \
            {"claim", "uid", "user"}
    assert "secret" not in f"{busy} {busy.data} {status}"
    assert status["outsiders"] is None


def test_running_setuid_program_is_denied(alice, workloads, setuid_copy):
    program = workloads.waiting(setuid_copy(workloads.touch_pages(1)), ALICE)
    refusal(alice, "denied", faults(pid=program.pid))


def test_process_that_turns_setuid_after_staging_is_denied(alice, machine, workloads, setuid_copy):
    command = setuid_copy(workloads.touch_pages(1))
    shell = machine.spawn(["sh", "-c", 'echo; read _; exec "$@"', "-", *command, "--wait"], ALICE)
    shell.read_line()
    session = alice.stage(**faults(pid=shell.pid))

    shell.write(b"\n")
    assert shell.read_line() == b"ready\n"
    alice.fails("denied", "session.start", session=session)


def test_exec_of_a_setuid_program_is_not_counted_and_says_so(daemon, workloads, setuid_copy):
    command = setuid_copy(workloads.touch_pages(10_000))
    result = daemon.pmuctl.under(ALICE).json("stat", "-e", "page-faults", "--", "env", command)
    assert result["events"][0]["count"] < 1000
    assert result["events"][0]["quality"] == "partial"
    assert [gap["cause"] for gap in result["gaps"]] == ["privileged_exec"]


@pytest.mark.parametrize("script", ['"$@"; true', '(sh -c \'"$@"; true\' - "$@"); true',
                                    'for i in $(seq 400); do /bin/true; done; "$@"; true'])
def test_a_setuid_program_among_the_children_leaves_a_gap(daemon, workloads, setuid_copy, script):
    def stat(command):
        result = daemon.pmuctl.under(ALICE).json("stat", "-e", "page-faults", "--",
                                                 "sh", "-c", script, "-", command)
        return result["events"][0]["quality"], [gap["cause"] for gap in result["gaps"]]

    if os.sysconf("SC_NPROCESSORS_CONF") > 64:
        pytest.skip("children are watched on at most 64 CPUs")
    assert stat(workloads.touch_pages(1)) == ("exact", [])
    assert stat(setuid_copy(workloads.touch_pages(1))) == ("partial", ["privileged_exec"])


@pytest.mark.parametrize("kind", ["pid", "tid"])
@pytest.mark.parametrize("mode", ["4755", "711"])
def test_a_privileged_exec_is_found_after_the_process_is_gone(daemon, alice, machine, workloads,
                                                              setuid_copy, kind, mode):
    command = setuid_copy(workloads.touch_pages(1))
    machine.run(["chmod", mode, command[0]])
    shell = machine.spawn(["sh", "-c", 'echo; read _; exec "$@"', "-", *command], ALICE)
    shell.read_line()
    session = alice.begin(**faults(**{kind: shell.pid}))
    daemon.suspend()
    shell.write(b"\n")
    assert shell.wait() == 0
    daemon.resume()

    result = alice.wait(session)
    assert result["events"][0]["quality"] == "partial"
    assert [gap["cause"] for gap in result["gaps"]] == ["privileged_exec"]
    assert result["gaps"][0]["from_ns"] > 0


def test_process_with_a_capability_is_denied(alice, workloads):
    capable = [*ALICE.prefix(), "--inh-caps=+net_raw", "--ambient-caps=+net_raw"]
    program = workloads.waiting([*capable, *workloads.touch_pages(1)])
    assert "capabilit" in refusal(alice, "denied", faults(pid=program.pid)).message


def test_thread_id_and_pid_0_are_no_process(alice, rpc, daemon, machine):
    thread = next(int(tid) for tid in machine.names_in(f"/proc/{daemon.pid}/task")
                  if int(tid) != daemon.pid)
    assert "thread" in refusal(rpc, "invalid_params", faults(pid=thread)).message
    refusal(alice, "not_found", faults(pid=thread))
    refusal(alice, "invalid_params", faults(pid=0))


def test_user_in_a_pid_namespace_counts_their_command(daemon, machine, workloads):
    command = daemon.pmuctl.argv("stat", "--json", "-e", "page-faults", "--",
                                 workloads.touch_pages(10_000))
    result = json.loads(machine.run([*PID_NAMESPACE, *ALICE.prefix(), *command]).stderr)
    assert result["events"][0]["count"] == pytest.approx(10_000, abs=500)


def test_pid_namespace_hides_what_is_outside_it(daemon, machine, worker_of):
    outside = worker_of(ALICE)
    inside = Rpc(machine.spawn([*PID_NAMESPACE, *ALICE.prefix(), "socat", "-",
                                f"UNIX-CONNECT:{daemon.socket}"]))
    refusal(inside, "not_found", faults(pid=outside.pid))
    assert "socat" in inside.get(inside.stage(**faults(pid=1)))["provenance"]["command"]


def test_reused_pid_is_not_the_process_that_was_staged(make_daemon, machine):
    init = machine.spawn([*PID_NAMESPACE, "sh"])

    def shell(line):
        init.write(f"{line}\n".encode())
        return init.read_line()

    shell("echo")
    enter = ["nsenter", f"--pid=/proc/{init.pid}/ns/pid_for_children",
             f"--mount=/proc/{init.pid}/ns/mnt"]
    daemon = make_daemon(ACCESS)
    machine.spawn([*enter, machine.pmud, "--socket", daemon.socket, "--database", daemon.database,
                   "--config", daemon.config])
    alice = Rpc(machine.spawn([*enter, *ALICE.prefix(), "socat", "-",
                               f"UNIX-CONNECT:{daemon.socket},forever,interval=0.05"]))
    alice.call("pmu.properties")

    def start_as_pid_500(user):
        sleeper = " ".join([*user.prefix(), "sh -c 'echo $$; exec sleep 600'"])
        assert shell(f"echo 499 >/proc/sys/kernel/ns_last_pid; {sleeper} &") == b"500\n"

    start_as_pid_500(ALICE)
    session = alice.stage(**faults(pid=500))
    for successor in [BOB, ALICE]:
        shell("kill 500; wait 500; sleep 0.02; echo")
        start_as_pid_500(successor)
        alice.fails("not_found", "session.start", session=session)


def test_process_that_parses_requests_holds_no_capability(daemon, machine):
    for tid in machine.names_in(f"/proc/{daemon.pid}/task"):
        status = machine.read(f"/proc/{daemon.pid}/task/{tid}/status")
        assert re.findall(r"Cap\w+:\t(\w+)", status) == ["0" * 16] * 5
        assert "NoNewPrivs:\t1" in status


def test_dead_helper_is_reported_and_running_counters_go_on(rpc, daemon, worker_of):
    worker = worker_of(ALICE)
    running = rpc.begin(**faults(pid=worker.pid))
    staged = rpc.stage(**faults(pid=worker.pid))

    os.kill(rpc.status()["helper"]["pid"], signal.SIGKILL)
    wait_until(lambda: rpc.status()["helper"]["state"] == "dead", "the death to be noticed")
    worker.work()

    assert "helper" in rpc.fails("internal", "session.start", session=staged).message
    assert rpc.stop(running)["events"][0]["count"] == pytest.approx(10_000, abs=10)


def limited(make_daemon, setting):
    return make_daemon(f"{ACCESS}[limits]\n{setting}\n").start()


def assert_names(error, setting):
    assert setting in f"{error.message} {error.hint}"


def test_connections_are_limited_for_each_uid(make_daemon):
    daemon = limited(make_daemon, "connections = 2")
    held = [daemon.connect(ALICE) for _ in range(2)]
    for connection in held:
        connection.call("pmu.properties")

    assert_names(daemon.connect(ALICE).fails("limit", "pmu.properties"), "connections")
    assert daemon.connect(BOB).call("pmu.properties")["uid"] == BOB.uid


@pytest.mark.parametrize("setting, value, config", [
    ("sessions", 1, {}),
    # Each event takes two, to tell the children's part.
    ("descriptors", 30, {"events": ["page-faults"] * 10}),
    ("drains_per_second", 150, {"interval_ms": 10}),
])
def test_running_sessions_are_limited_for_each_uid(make_daemon, setting, value, config):
    daemon = limited(make_daemon, f"{setting} = {value}")
    alice, bob = daemon.connect(ALICE), daemon.connect(BOB)
    first, second = (alice.stage(**faults(pid=alice.stream.pid) | config) for _ in range(2))

    alice.start(first)
    assert_names(alice.fails("limit", "session.start", session=second), setting)
    bob.begin(**faults(pid=bob.stream.pid) | config)
    alice.stop(first)
    alice.start(second)


def test_stored_bytes_are_limited_for_each_uid(make_daemon):
    daemon = limited(make_daemon, "stored_bytes = 20000")
    alice = daemon.connect(ALICE)
    config = faults(self=True) | {"labels": {"padding": "x" * 1000}}

    with pytest.raises(RpcError, match="^limit") as refused:
        for _ in range(100):
            alice.stop(alice.begin(**config))
    assert_names(refused.value, "stored_bytes")
    daemon.connect(BOB).begin(**config)

    for entry in alice.sessions():
        alice.call("session.delete", session=entry["session"])
    alice.begin(**config)


def test_a_typo_shows_a_user_no_tracepoint(alice, rpc, worker_of):
    config = {"events": ["sched:sched_swich"], "target": {"pid": worker_of(ALICE).pid}}
    if not rpc.call("pmu.properties")["features"]["tracepoints"]:
        pytest.skip("this kernel has no tracepoints")
    assert "sched:sched_switch" in refusal(rpc, "invalid_params", config).hint
    assert "sched_switch" not in str(refusal(alice, "invalid_params", config))


def test_each_process_of_a_list_must_be_the_users(alice, worker_of):
    own, foreign = worker_of(ALICE), worker_of(BOB)
    with pytest.raises(RpcError, match=f"process {foreign.pid} is not yours"):
        alice.stage(events=["page-faults"], target={"pids": [own.pid, foreign.pid]})


def test_each_process_of_a_tree_must_be_the_users(alice, workloads, setuid_copy):
    parent = ["sh", "-c", '"$@"; :', "sh"]
    own = workloads.waiting([*parent, *workloads.touch_pages(1000)], ALICE)
    session = alice.begin(events=["page-faults"], target={"pid": own.pid, "tree": True})
    own.work()
    assert alice.stop(session)["events"][0]["count"] == pytest.approx(1000, abs=20)

    mixed = workloads.waiting([*parent, *setuid_copy(workloads.touch_pages(1))], ALICE)
    with pytest.raises(RpcError, match=r"in the tree, process \d+ is not yours"):
        alice.begin(events=["page-faults"], target={"pid": mixed.pid, "tree": True})
