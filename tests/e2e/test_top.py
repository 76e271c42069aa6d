"""pmuctl top, on the screen of a tmux of its own."""

import json
import os
import re

import pytest

from harness import wait_until
from harness.machine import User
from harness.mock import Mock


class Terminal:
    """A window that runs one command, and then shows its exit status."""

    def __init__(self, machine, argv, width=100, height=30, locale="C.UTF-8"):
        self._machine = machine
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", machine.directory / "tmux.sock"]
        self.stderr = machine.directory / "top.stderr"
        # In the foreground, the server ends with the test like any other process.
        machine.spawn([*self._tmux, "-D"])
        wait_until(lambda: machine.run([*self._tmux, "-N", "ls"], check=False).status == 0, "tmux")
        self.tmux("new-session", "-d", "-x", width, "-y", height, "sh", "-c",
                  'trap : INT; "$@" 2>"$0"; echo "status $?"; read -r _', self.stderr,
                  "env", f"LC_ALL={locale}", *argv)

    def tmux(self, *arguments):
        return self._machine.run([*self._tmux, *arguments]).stdout

    def shows(self, pattern):
        """Waits for it, and gives the match."""
        try:
            return wait_until(lambda: re.search(pattern, self.screen, re.MULTILINE), pattern)
        except TimeoutError as error:
            raise AssertionError(f"{self.screen}\n{self.stderr.read_text()}") from error

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def quit(self, key="q"):
        self.press(key)
        self.shows("^status 0$")
        assert self.stderr.read_text() == ""


def big_machine(method, interval):
    """256 CPUs, of which number N has N thousand events a second; but CPU 200 has 900 thousand."""
    if method == "session.interval":
        interval["time_ns"] = interval["from_ns"] + 10**9
        event = interval["events"][0]
        event["cpus"] = [{"cpu": cpu, "count": 1000 * (900 if cpu == 200 else cpu),
                          "quality": "scaled" if cpu == 1 else "exact"} for cpu in range(256)]
        event["count"] = sum(part["count"] for part in event["cpus"])


def test_a_burst_of_load_shows_and_nothing_is_stored(machine, pmuctl, rpc, workloads):
    terminal = Terminal(machine, pmuctl.argv("top", "-I", 100))
    terminal.shows(r"^ CPU +busy .*page-faults")
    terminal.shows(r"^ +0 +[\d.]+ ")
    assert {holder["claim"] for holder in rpc.status()["running"]} == {"background"}

    burst = machine.spawn(workloads.touch_pages(10**9))
    terminal.shows(r"^page-faults +(\d\d\.\dk|\d{3}k|[\d.]+M) /s .*[▅▆▇█]$")
    terminal.shows(r"^ +\d+ +([5-9]\d\.\d|100) ")
    burst.kill()

    terminal.quit()
    assert rpc.sessions() == []


@pytest.mark.parametrize("target", ["-a", "-p"])
def test_the_busiest_processes_and_functions_are_listed(machine, pmuctl, rpc, workloads, target):
    busy = machine.spawn(workloads.command("shares", 60_000))
    terminal = Terminal(machine, pmuctl.argv("top", "-I", 200, target,
                                             [busy.pid] * (target == "-p")), height=60)
    terminal.shows(r"^ +%CPU +PID PROCESS +%CPU FUNCTION$")
    terminal.press("f")
    terminal.shows(rf"^ +[\d.]+ +{busy.pid} shares ")
    terminal.shows(r" [\d.]+ sixty$")
    busy.kill()
    terminal.shows("^status 0$") if target == "-p" else terminal.quit()
    assert rpc.sessions() == []


def test_it_steps_aside_says_so_and_names_the_holder(machine, pmuctl, rpc):
    holder = rpc.stage(name="bench\x1b[2J", events=[], target={"cpus": "all"}, claim="exclusive",
                       attached=True)
    rpc.start(holder)
    terminal = Terminal(machine, pmuctl.argv("top", "-I", 100), locale="C")
    terminal.shows("^Paused")
    terminal.shows(r"bench\\x1b\[2J .* exclusive +running")

    rpc.stop(holder)
    terminal.shows(r"^page-faults +[\d.]+.*[_.:=+*#-]$")
    rpc.start(holder)
    terminal.shows("^Paused")
    terminal.shows(r"^page-faults +- ")
    terminal.quit("C-c")
    assert [session["session"] for session in rpc.sessions()] == [holder]


def test_it_outlasts_the_daemon(machine, daemon):
    terminal = Terminal(machine, daemon.pmuctl.argv("top", "-I", 100))
    for end in daemon.stop, daemon.kill:
        terminal.shows(r"^page-faults +\d")
        end()
        terminal.shows("^Reconnecting: no pmud is listening")
        terminal.shows(r"^page-faults +- ")
        daemon.start()

    terminal.shows(r"^page-faults +\d")
    rpc = daemon.connect()
    wait_until(lambda: len(rpc.sessions()) == 2, "its earlier sessions to go")
    daemon.suspend()
    terminal.shows("^No answer from pmud")
    terminal.quit()


def test_256_cpus_fit_in_a_grid_and_scroll_in_a_table(machine, daemon):
    with Mock(daemon, big_machine) as mock:
        terminal = Terminal(machine, mock.pmuctl.argv("top", "-e", "faults", "-I", 100), 80, 24)
        terminal.shows(r"^faults +33\.3M /s")
        terminal.press("Down")
        terminal.shows("highest on CPU 200: +900k /s")
        terminal.shows(r"^ 192  ▃{8} █▃{7}( ▃{8}){6}$")

        terminal.resize(120, 40)
        terminal.shows(r"^   0 +0 1\.00k\*2\.00k ")
        terminal.shows(r"^ 240 +240k .* 255k$")

        terminal.press("g", "End")
        terminal.shows(r"^ 255 +\S+ +255k ")
        terminal.press("s")
        terminal.shows(r"^ CPU .*\n 200 +\S+ +900k .*\n 255 ")
        terminal.quit()


def test_any_size_of_terminal_will_do(machine, daemon):
    with Mock(daemon, big_machine) as mock:
        terminal = Terminal(machine, mock.pmuctl.argv("top", "-e", "faults", "-I", 50))
        terminal.shows("^faults")
        for width, height in (1, 1), (2, 30), (7, 16), (300, 2), (9, 3), (500, 150), (30, 15):
            terminal.resize(width, height)
            terminal.press("g", "Down", "NPage", "Up")
        terminal.resize(20, 4)
        terminal.shows(r"^faults +33\.3M /s")
        terminal.resize(80, 24)
        terminal.shows(r"\Apmuctl top.*\d\d:\d\d:\d\d\n(.*\n){22}q quit")
        terminal.quit()


def test_json_gives_a_line_for_each_update(pmuctl, rpc):
    killed = pmuctl.spawn("top", "--json", "-I", 50)
    killed.read_line()
    killed.kill()
    wait_until(lambda: rpc.sessions(state="stopped"))

    other = rpc.begin(events=["page-faults"], target={"pid": os.getpid()})
    lines = pmuctl.run("top", "--json", "-e", "cs", "-I", 50, "-n", 5).stdout.splitlines()
    last = json.loads(lines[-1])
    assert len(lines) == 5 and last["state"] == "running"
    assert last["interval"]["events"][0]["name"] == "cs"
    assert [session["session"] for session in rpc.sessions()] == [other]


@pytest.mark.root
def test_what_cannot_work_is_refused_before_the_screen_is_taken(make_daemon):
    pmuctl = make_daemon("[access]\nusers = 5001\n").start().pmuctl
    for caller, arguments, status, cause in [
            (pmuctl, [], 2, "only on a terminal"),
            (pmuctl, ["--json", "-I", 1], 2, "at least 50 ms"),
            (pmuctl, ["--json", "-e", "page-fualts"], 1, "page-faults"),
            (pmuctl.under(User(5001)), ["--json"], 1, "operator")]:
        refused = caller.run("top", arguments, check=False)
        assert refused.status == status and cause in refused.stderr


@pytest.mark.guest
def test_it_gives_up_the_pmu_to_a_session_that_needs_all_of_it(pmuctl, rpc):
    def next_frame(state):
        return wait_until(lambda: (got := json.loads(top.read_line()))["state"] == state and got)

    top = pmuctl.spawn("top", "--json", "-I", 200)
    assert "ipc" in [metric["name"] for metric in next_frame("running")["interval"]["metrics"]]

    session = rpc.begin(events=["instructions"] * 6, target={"cpus": "all"})
    assert next_frame("paused")["interval"] is None
    assert {event["quality"] for event in rpc.stop(session)["events"]} == {"exact"}
    next_frame("running")


@pytest.mark.root
def test_cgroups_take_the_place_of_cpus_with_the_highest_first(pmuctl, machine, cgroup):
    machine.run(["mkdir", cgroup / "calm", cgroup / "wild"])
    for name, loop in [("calm", "sleep 0.05"), ("wild", "/bin/true")]:
        machine.spawn(["sh", "-c",
                       f"echo 0 >{cgroup / name}/cgroup.procs; while {loop}; do :; done"])
    terminal = Terminal(machine, pmuctl.argv("top", "-e", "page-faults", "-I", 200, "-G",
                                             f"{cgroup.name}/*"))
    terminal.shows(r"^CGROUP \(2\) +page-faults\n\S+/wild +[\d.]+k\n\S+/calm +[\d.]+k?$")
    terminal.quit()
