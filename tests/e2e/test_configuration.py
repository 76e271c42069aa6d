"""The daemon's command line, its socket, its configuration file and what it tells systemd."""

import contextlib
import os
import signal
import socket
import stat
import time

import pytest

from harness import SOURCE_ROOT, TIMEOUT_S, wait_until
from harness.machine import User

ALWAYS_ON = "[session {}]\nevents = cs, page-faults\ninterval_ms = 50\n"


def check_config(machine, text):
    path = machine.directory / "checked.conf"
    machine.write(path, text)
    return machine.run([machine.pmud, "--check-config", "--config", path], check=False)


def running(rpc):
    return {entry["name"]: entry["session"] for entry in rpc.status()["running"]
            if entry["state"] == "running"}


def test_usage_errors_exit_with_2(machine):
    assert "--check-config" in machine.run([machine.pmud, "--help"]).stdout
    assert machine.run([machine.pmud, "--version"]).stdout.startswith("pmud ")
    for arguments in (["--nonsense"], ["--socket"], ["--config", ""], ["extra"]):
        finished = machine.run([machine.pmud, "--check-config", *arguments], check=False)
        assert finished.status == 2 and "--help" in finished.stderr


def test_the_example_is_valid(machine):
    assert check_config(machine, (SOURCE_ROOT / "daemon/pmud.conf").read_text()).status == 0


def test_a_check_gives_the_file_the_line_and_a_hint(machine):
    for text, line, hint in [("[limits]\r\n\r\nsesions = 3\r\n", 3, "'sessions'"),
                             ("\n[session a]\nevents = page-fualts\n", 2, "page-faults"),
                             ("[access]\n".encode("utf-16"), 1, "UTF-8")]:
        finished = check_config(machine, text)
        assert finished.status == 1
        assert f"checked.conf:{line}: " in finished.stderr and hint in finished.stderr


def test_a_file_that_was_named_must_exist(machine):
    finished = machine.run([machine.pmud, "--check-config", "--config", "absent.conf"], check=False)
    assert finished.status == 1 and "absent.conf" in finished.stderr


def test_a_bad_file_stops_the_start_before_anything_is_made(make_daemon):
    daemon = make_daemon("[nonsense]\n")
    assert daemon.spawn().wait() == 1 and "pmud.conf:1: " in daemon.log
    assert daemon.machine.names_in(daemon.directory) == ["pmud.conf"]


def test_a_reload_starts_and_stops_only_the_sessions_that_changed(make_daemon):
    daemon = make_daemon(ALWAYS_ON.format("kept") + ALWAYS_ON.format("old")).start()
    rpc = daemon.connect()
    wait_until(lambda: set(running(rpc)) == {"kept", "old"})
    kept = running(rpc)["kept"]

    daemon.reload(ALWAYS_ON.format("new") + ALWAYS_ON.format("kept").replace("\n", " \r\n"))
    wait_until(lambda: set(running(rpc)) == {"kept", "new"})
    assert (running(rpc)["kept"], rpc.read(kept)["run"]) == (kept, 1)


def test_a_bad_reload_keeps_the_old_settings(make_daemon):
    daemon = make_daemon(ALWAYS_ON.format("kept")).start()
    rpc = daemon.connect()
    before = wait_until(lambda: running(rpc))

    daemon.reload("[access]\nusers = 5\n[retention]\nmax_age = soon\n")
    assert "pmud.conf:4: " in daemon.log
    assert running(rpc) == before


@pytest.mark.root
def test_a_reload_gives_and_takes_access_also_on_open_connections(daemon):
    daemon.reload("[access]\nusers = @61300\n")
    member = daemon.connect(User(61234, [61300]))
    assert member.call("pmu.properties")["role"] == "user"

    daemon.reload("[access]\noperators = 61234\n")
    assert member.call("pmu.properties")["role"] == "operator"

    daemon.reload("")
    assert member.fails("denied", "session.list").hint


def test_the_socket_is_open_to_all_and_goes_with_the_daemon(daemon):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o666
    daemon.process.signal(signal.SIGINT)
    assert daemon.process.wait() == 0 and not daemon.socket.exists()


def test_a_stale_socket_is_replaced(daemon):
    daemon.kill()
    assert daemon.socket.exists()
    assert daemon.start().connect().sessions() == []


def test_a_live_socket_and_another_kind_of_file_are_left_alone(machine, daemon):
    for path, words in [(daemon.socket, "listening"), (daemon.config, "not a socket")]:
        second = machine.run([machine.pmud, "--socket", path, "--config", daemon.config,
                              "--database", machine.directory / "second.db"], check=False)
        assert second.status == 1 and words in second.stderr
    assert daemon.config.is_file() and daemon.connect().sessions() == []


@pytest.mark.slow
@pytest.mark.plain
def test_an_idle_daemon_never_wakes(daemon, rpc, size):
    rpc.stop(rpc.begin(events=["cs"], interval_ms=10))

    def switches():
        return daemon.machine.run(f"grep ctxt_switches /proc/{daemon.pid}/task/*/status").stdout

    def sleeps_through(seconds):
        before = switches()
        time.sleep(seconds)
        return switches() == before

    wait_until(lambda: sleeps_through(1.1), "the last write to be done")
    assert sleeps_through(size(15, 150))


@pytest.fixture
def supervised(machine, make_daemon):
    """Starts a daemon that reports to this test, and gives it with a way to await a report."""
    with contextlib.closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as listener:
        path = machine.directory / "notify"
        listener.bind(str(path))
        listener.settimeout(TIMEOUT_S)

        def expect(field):
            """Gives the report's fields, and how many descriptors came with it."""
            while True:
                report, fds, _, _ = socket.recv_fds(listener, 4096, 1024)
                for fd in fds:
                    os.close(fd)
                if field in (fields := report.decode().split("\n")):
                    return set(fields), len(fds)

        def start(*variables):
            return make_daemon(wrapper=["env", f"NOTIFY_SOCKET={path}", *variables]).start(), expect

        yield start


def test_systemd_hears_of_each_phase(supervised):
    daemon, expect = supervised("WATCHDOG_USEC=600000")
    expect("READY=1")
    expect("WATCHDOG=1")
    daemon.process.signal(signal.SIGHUP)
    expect("RELOADING=1")
    expect("READY=1")
    daemon.process.signal(signal.SIGTERM)
    expect("STOPPING=1")
    assert daemon.process.wait() == 0


def test_systemd_is_given_a_runs_counters_and_told_to_drop_them(supervised):
    daemon, expect = supervised("FDSTORE=4096")
    rpc = daemon.connect()
    session = rpc.begin(events=["cs"] * 256, target={"cpus": str(daemon.machine.online_cpus()[0])})
    (fields, first), (_, second) = expect("FDSTORE=1"), expect("FDSTORE=1")
    assert "FDPOLL=0" in fields and (first, second) == (253, 3)

    rpc.stop(session)
    assert expect("FDSTOREREMOVE=1")[0] & fields == fields - {"FDSTORE=1", "FDPOLL=0"}


@pytest.mark.root
def test_a_user_cannot_fill_what_systemd_keeps(supervised, workloads):
    daemon, _ = supervised("FDSTORE=40")
    daemon.reload("[access]\nusers = 61001 61002\n")

    def survives(user, n_counters):
        rpc = daemon.connect(user)
        target = {"tid": workloads.waiting(workloads.touch_pages(1), user).pid}
        session = rpc.begin(events=["cs"] * n_counters, target=target)
        return next(each["survives_restart"] for each in rpc.status()["running"]
                    if each.get("session") == session)

    assert [survives(User(61001), n) for n in (15, 6, 5, 1)] == [True, False, True, False]
    assert [survives(User(61002), n) for n in (11, 10)] == [False, True]
    assert [survives(None, n) for n in (10, 1)] == [True, False]


@pytest.mark.root
def test_after_its_helper_dies_it_exits_once_that_ends_no_run(supervised):
    daemon, _ = supervised()
    rpc = daemon.connect()
    session = rpc.begin(events=["cs"], attached=True)
    os.kill(rpc.status()["helper"]["pid"], signal.SIGKILL)
    daemon.process.wait_for_stderr("helper has died")

    assert rpc.status()["helper"]["state"] == "dead"
    assert rpc.stop(session)["ending"] == "stopped"
    assert daemon.process.wait() == 1
