"""pmuctl doctor."""

import json
import subprocess

import pytest

from harness.machine import User
from harness.mock import Mock


def examine(pmuctl):
    """The report, with the last finding of each check under its name."""
    finished = pmuctl.run("doctor", "--json", check=False)
    report = finished.json()
    assert finished.status == (0 if report["ok"] else 1)
    assert report["ok"] == all(found["status"] != "failed" for found in report["checks"])
    return report["pmu"], {found["check"]: found for found in report["checks"]}


def says(found, status, finding, remedy=""):
    return (found["status"] == status and finding in found["finding"] and
            remedy in (found["remedy"] or ""))


def pmu_that_counts(*attempts, quality="exact"):
    """Each attempt is its instructions and cycles. The last is repeated."""
    left = list(attempts)

    def rewrite(method, result):
        if method == "pmu.properties":
            result["features"]["hardware"] = True
        if method == "session.stop" and len(result["events"]) == 2:
            for event, count in zip(result["events"], left.pop(0) if left[1:] else left[0]):
                event.pop("reason", None)
                event.update(count=count, quality=quality, coverage=1 if quality == "exact" else .5)

    return rewrite


@pytest.mark.no_pmu
def test_an_absent_pmu_is_a_warning_and_nothing_is_left_behind(pmuctl, rpc):
    verdict, checks = examine(pmuctl)
    assert verdict == "absent" and says(checks["pmu"], "warning", "no hardware PMU", "hypervisor")
    assert says(checks["software"], "ok", "2,000 pages touched, 2,0")
    assert says(checks["rights"], "ok", "operator")
    assert "warning  pmu       absent" in pmuctl.run("doctor").stdout
    assert rpc.sessions() == []


@pytest.mark.parametrize("attempts, quality, expected", [
    ([(20_000_900, 10_000_000)], "exact", "working"),
    ([(0, 0), (20_000_900, 10_000_000)], "exact", "working"),
    ([(0, 0)], "exact", "lying"),
    ([(40_000_000, 20_000_000)], "exact", "lying"),
    ([(20_000_900, 2**47)], "exact", "lying"),
    ([(31_000_000, 10_000_000)], "scaled", "busy"),
])
def test_counts_are_held_against_the_known_answer(daemon, attempts, quality, expected):
    with Mock(daemon, pmu_that_counts(*attempts, quality=quality)) as mock:
        verdict, checks = examine(mock.pmuctl)
    status = {"working": "ok", "busy": "warning", "lying": "failed"}[expected]
    assert verdict == expected and says(checks["pmu"], status, expected)


def test_trouble_in_the_daemon_comes_with_a_remedy(daemon):
    def ail(method, result):
        if method == "pmu.status":
            result["helper"]["state"] = "dead"
            result["store"].update(healthy=False, problem="the disk is full")
            result["version"] = "0.0.1"
        elif method == "pmu.properties":
            result["max_sample_rate_hz"] = 250
        elif method == "session.stop":
            result["events"][0]["count"] = 7

    with Mock(daemon, ail) as mock:
        checks = examine(mock.pmuctl)[1]
    assert says(checks["daemon"], "warning", "0.0.1", "restart")
    assert says(checks["rights"], "failed", "helper", "restart")
    assert says(checks["store"], "failed", "the disk is full", "Make room")
    assert says(checks["limits"], "warning", "250 samples", "perf_event_max_sample_rate")
    assert says(checks["software"], "failed", "7 page faults", "Do not trust")


def test_few_descriptors_are_noticed(make_daemon):
    pmuctl = make_daemon(wrapper=["prlimit", "--nofile=50"]).start().pmuctl
    assert "of its 50 descriptors\n                -> " in pmuctl.run("doctor", check=False).stdout


def test_without_a_daemon_it_says_how_to_get_one(make_daemon):
    verdict, checks = examine(make_daemon().pmuctl)
    assert verdict == "unknown"
    assert says(checks["daemon"], "failed", "no pmud is listening", "systemctl start")
    assert says(checks["kernel"], "ok", "perf_event_paranoid")


@pytest.mark.slow
@pytest.mark.plain
def test_a_daemon_that_hangs_is_found_out(daemon):
    daemon.suspend()
    assert says(examine(daemon.pmuctl)[1]["daemon"], "failed", "did not answer", "journalctl")


@pytest.mark.root
def test_a_user_is_served_and_a_stranger_told_what_to_ask_for(make_daemon):
    pmuctl = make_daemon("[access]\nusers = 5001\n").start().pmuctl
    checks = examine(pmuctl.under(User(5001)))[1]
    assert says(checks["rights"], "ok", "a user") and says(checks["software"], "ok", "2,000")
    denied = examine(pmuctl.under(User(5002)))[1]["rights"]
    assert denied["status"] == "failed" and denied["remedy"]


@pytest.mark.hardware
def test_a_pmu_is_working_and_busy_while_a_session_holds_it(pmuctl, rpc):
    verdict, checks = examine(pmuctl)
    assert verdict == "working", checks

    holder = rpc.begin(events=[], target={"cpus": "all"}, claim="exclusive", attached=True)
    verdict, checks = examine(pmuctl)
    assert verdict == "busy" and says(checks["pmu"], "warning", f"session {holder}", "--wait")


@pytest.mark.guest
def test_a_pmu_that_another_program_fills_is_busy(machine, pmuctl):
    perf = machine.spawn(["perf", "stat", "-a", "-e", ",".join(["instructions:D"] * 6), "--",
                          "sh", "-c", "echo; exec sleep 1000"])
    perf.read_line()
    verdict, checks = examine(pmuctl)
    assert verdict == "busy" and says(checks["pmu"], "warning", "such as perf", "pmuctl yield")


def simulate_own_report(machine, pmuctl, pytestconfig, tmp_path):
    """The report, and what the whole sessions of the unit tests print on the machine in it."""
    pmuctl.run("doctor", "--report", machine.directory / "report.json")
    text = machine.read(machine.directory / "report.json")
    (tmp_path / "report.json").write_text(text)
    program = pytestconfig.getoption("build").resolve() / "tests/unit/test-session-machines"
    finished = subprocess.run([program, tmp_path / "report.json"], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert finished.returncode == 0, finished.stdout
    return text, finished.stdout


def test_a_report_names_nobody_and_becomes_a_simulated_machine(daemon, machine, pmuctl,
                                                               pytestconfig, tmp_path):
    text, printed = simulate_own_report(machine, pmuctl, pytestconfig, tmp_path)
    assert "OK ] software_events_count_on_every_cpu" in printed

    report = json.loads(text)
    assert set(report) == {"version", "kernel", "architecture", "cpu_model", "pmu", "pmus",
                           "features", "known_answers", "files"}
    assert set(report["kernel"]) <= set("0123456789.")
    assert all(path.startswith(("/sys/", "/proc/")) for path in report["files"])
    assert report["files"]["/sys/bus/event_source/devices/software/type"] == "1"
    assert "flags" not in report["files"]["/proc/cpuinfo"]
    assert str(machine.directory) not in text and f'"{daemon.pid}"' not in text
    assert report["known_answers"][0] == {"event": "page-faults:u", "expected": 2000,
                                          "count": pytest.approx(2000, abs=100), "quality": "exact"}


@pytest.mark.guest
def test_the_report_of_a_pmu_passes_every_simulated_session(machine, pmuctl, pytestconfig,
                                                            tmp_path):
    text, printed = simulate_own_report(machine, pmuctl, pytestconfig, tmp_path)
    assert "PASSED" in printed and "SKIPPED" not in printed
    assert json.loads(text)["known_answers"][1]["count"] == pytest.approx(20e6, rel=0.05)


def test_a_report_that_cannot_be_saved_is_an_error(make_daemon, machine, pmuctl):
    path = machine.directory / "missing" / "report.json"
    finished = pmuctl.run("doctor", "--report", path, check=False)
    assert finished.status != 0 and str(path) in finished.stderr

    finished = make_daemon().pmuctl.run("doctor", "--report", path.parent, check=False)
    assert finished.status == 1 and "no report was saved" in finished.stderr
