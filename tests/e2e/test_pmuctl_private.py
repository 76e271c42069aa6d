"""pmuctl --private: a daemon for one command."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from harness import wait_until
from harness.machine import User

WAITS = ["--", "sh", "-c", "echo ready; exec cat"]


@pytest.fixture
def private(machine):
    return [machine.pmuctl, "--private"]


@pytest.fixture
def state(machine):
    return machine.directory / "state/pmud"


def daemon_pid(machine, state):
    status = machine.run([machine.pmuctl, "--socket", state / "private.sock", "status", "--json"])
    return status.json()["pid"]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] == "Z"
    except OSError:
        return True


def test_it_is_quiet_leaves_no_daemon_and_remembers(machine, private, state):
    asks = ["--", machine.pmuctl, "status", "--json"]
    first = machine.run([*private, "stat", "--name", "kept", "-o", "/dev/null", *asks])
    assert first.stderr == ""
    assert is_gone(first.json()["pid"])
    assert first.json()["store"]["path"] == str(state / "pmud.db")
    assert state.stat().st_mode & 0o777 == 0o700 and not (state / "private.sock").exists()
    assert machine.run([*private, "show", "kept", "--json"]).json()["ending"] == "target_exited"


def test_a_path_too_long_for_a_socket_address_works(machine, private):
    machine.run([*private, "stat", "--", machine.pmuctl, "mark", "inside"],
                env={"XDG_STATE_HOME": machine.directory / ("long" * 50)})


def test_ctrl_c_does_not_reach_the_daemon(machine, private):
    stat = machine.spawn([*private, "stat", "--json", *WAITS])
    stat.read_line()
    stat.signal(signal.SIGINT, group=True)
    assert stat.wait() == 130
    assert json.loads(stat.stderr)["ending"] == "target_exited"


def test_the_daemon_goes_when_pmuctl_is_killed(machine, private, state):
    stat = machine.spawn([*private, "stat", *WAITS])
    stat.read_line()
    pid = daemon_pid(machine, state)
    stat.kill()
    wait_until(lambda: is_gone(pid), "the daemon to end")
    assert machine.run([*private, "read", "last", "--json"]).json()["state"] == "stopped"


@pytest.mark.slow
def test_a_second_at_once_is_refused_and_disturbs_nothing(machine, private, state):
    stat = machine.spawn([*private, "stat", *WAITS])
    stat.read_line()
    second = machine.run([*private, "info"], check=False)
    assert second.status == 1 and f"--socket {state}/private.sock" in second.stderr
    assert not is_gone(daemon_pid(machine, state))
    stat.close_input()
    assert stat.wait() == 0


def test_a_daemon_that_fails_is_heard(machine, private, state):
    state.mkdir(parents=True)
    (state / "pmud.db").write_text("not a database" * 100)
    finished = machine.run([*private, "stat", "--", "echo", "ran"], check=False)
    assert (finished.status, finished.stdout) == (125, "")
    assert "pmud.db" in finished.stderr and "private pmud failed" in finished.stderr


def test_an_installed_tree_may_be_moved(machine, state):
    moved = machine.directory / "anywhere/bin"
    moved.mkdir(parents=True)
    for program in machine.pmuctl, machine.pmud:
        shutil.copy(program, moved)
    machine.spawn([moved / "pmuctl", "--private", "stat", *WAITS]).read_line()
    command_line = Path(f"/proc/{daemon_pid(machine, state)}/cmdline").read_text()
    assert command_line.startswith(f"{moved}/pmud\0")


@pytest.mark.root
def test_what_the_kernel_forbids_is_explained_and_not_narrowed(machine, private):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this kernel lets anybody count in kernel mode")
    finished = machine.run([*private, "stat", "-e", "page-faults", "--", "echo", "ran"],
                           user=User(54321), check=False)
    assert (finished.status, finished.stdout) == (125, "")
    assert "perf_event_paranoid" in finished.stderr


@pytest.mark.root
@pytest.mark.parametrize("command, name", [("stat", "page-faults:u"), ("record", ":u")])
def test_default_events_say_that_they_are_user_mode_only(machine, private, command, name):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("only at perf_event_paranoid 2 may a user count just user mode")
    finished = machine.run([*private, command, "--json", "-o", "-", "--", "true"], user=User(54321))
    counts = {event["name"]: event["count"] for event in finished.json()["events"]}
    assert all(each.endswith(":u") and "switches" not in each for each in counts)
    assert any(each.endswith(name) and count > 0 for each, count in counts.items())
