"""pmuctl stat: its numbers, and how it wraps a command."""

import json
import os
import re
import signal
import statistics

import pytest
from harness import wait_until

FAULTS = ["-e", "page-faults"]
READY = ["sh", "-c", "echo ready; exec sleep 1000"]


def running(rpc):
    return wait_until(lambda: rpc.status()["running"], "a session to run")


def test_each_touched_page_is_one_fault(pmuctl, workloads):
    idle = pmuctl.count("page-faults", workloads.touch_pages(0))
    busy = pmuctl.count("page-faults", workloads.touch_pages(10_000))
    assert busy - idle == pytest.approx(10_000, abs=10)


@pytest.mark.root
@pytest.mark.punctual(stall_ms=15)
def test_each_cpu_clock_counts_the_elapsed_time(pmuctl, machine):
    result = pmuctl.json("stat", "-a", "-A", "-e", "cpu-clock", "--duration", "2s")
    clocks = {part["cpu"]: part["count"] for part in result["events"][0]["cpus"]}
    elapsed = pytest.approx(result["elapsed_ns"], rel=0.01)
    assert clocks == {cpu: elapsed for cpu in machine.online_cpus()}


def test_the_table_shows_the_stored_counts_in_any_locale(pmuctl, rpc, workloads):
    report = pmuctl.run("stat", "--", workloads.touch_pages(2000),
                        env={"LC_ALL": "de_DE.UTF-8"}).stderr
    counts = {event["name"]: event["count"] for event in rpc.get("last")["events"]}
    assert re.search(rf"^page-faults +{counts['page-faults']:,} +[\d.]+ [kM]?/s", report, re.M)
    assert re.search(rf"^task-clock +{counts['task-clock'] / 1e6:,.2f} ms .* CPUs", report, re.M)
    assert "cpus_utilized" in report


@pytest.mark.no_pmu
def test_an_unsupported_event_is_a_reason_and_not_a_zero(pmuctl):
    report = pmuctl.run("stat", "-e", "cycles,page-faults", "--", "true").stderr
    assert re.search(r"^cycles +- +unsupported: .*PMU", report, re.M)


def test_children_are_counted_unless_left_out(pmuctl, workloads):
    command = workloads.touch_pages(5000, children=1)
    assert pmuctl.json("stat", FAULTS, "--", command)["events"][0]["children"] >= 5000
    assert pmuctl.json("stat", FAULTS, "--no-inherit", "--", command)["events"][0]["count"] < 4000


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_a_running_target_is_counted_until_it_exits(pmuctl, rpc, workloads, flag):
    target = workloads.waiting(workloads.touch_pages(3000))
    stat = pmuctl.spawn("stat", "--json", FAULTS, flag, target.pid)
    running(rpc)
    target.work()
    target.exit()
    assert stat.wait() == 0
    assert stat.json()["ending"] == "target_exited"
    assert stat.json()["events"][0]["count"] == pytest.approx(3000, rel=0.2)


def test_each_thread_gets_a_row(pmuctl, rpc, workloads):
    target = workloads.waiting(workloads.burn(1, threads=3))
    report = pmuctl.run("stat", "-p", target.pid, "--per-thread", "--duration", "10ms").stdout
    for tid in os.listdir(f"/proc/{target.pid}/task"):
        assert re.search(rf"^ *{tid}  \S", report, re.M)


def test_what_the_rows_of_threads_miss_has_a_row_too(pmuctl, workloads):
    command = workloads.touch_pages(100, threads=8)
    report = pmuctl.run("stat", FAULTS, "-e", "task-clock", "--per-thread", "--", command).stderr
    assert re.search(r"^ +\(other threads\) +\d", report, re.M)


def test_a_part_that_may_be_the_childrens_does_not_pass_for_threads(daemon, pmuctl, rpc, workloads):
    """Beside a crowd of threads, as for a hardware event, the children's part is not known."""
    crew = daemon.machine.spawn(workloads.command("crew"))
    for _ in range(70):
        crew.write(b"+")
        crew.read_line()
    session = rpc.begin(events=["page-faults"], target={"pid": crew.pid, "per_thread": True})
    daemon.suspend()
    crew.write(b"+")
    crew.read_line()
    daemon.resume()
    assert "children" not in rpc.stop(session)["events"][0]
    assert "(other threads or children)" in pmuctl.run("show", session).stdout


def test_a_thread_that_is_not_counted_has_a_reason(pmuctl):
    report = pmuctl.run("stat", "-e", "duration_time,cs", "--per-thread", "--", "true").stderr
    assert re.findall(r"Where .*", report) == [
        "Where duration_time is not counted, it is known only for the target as a whole."]
    assert "other_threads" not in pmuctl.json("show", "last")["events"][0]


def test_a_sampled_event_is_not_put_down_to_other_threads(pmuctl, workloads):
    result = pmuctl.json("record", "--per-thread", "--", *workloads.touch_pages(100))
    assert result["events"][0]["threads"] and "other_threads" not in result["events"][0]


def test_options_reach_the_config(pmuctl, rpc):
    pmuctl.run("stat", FAULTS, "-e", "{cs,migrations}", "-M", "sched,page_fault_rate", "-I", 250,
               "--duration", "1m30s", "--claim", "exclusive", "--fit", "rotate", "--slice", 20,
               "--name", "all", "--label", "a=b=c", "--label", "d=", "--", "echo", "it's", "")
    config = rpc.get("all")["config"]
    expected = {"metrics": ["sched", "page_fault_rate"], "interval_ms": 250, "slice_ms": 20,
                "duration_ms": 90_000, "claim": "exclusive", "fit": "rotate", "attached": True,
                "labels": {"a": "b=c", "d": ""}, "command": "echo 'it'\\''s' ''"}
    assert {key: config[key] for key in expected} == expected
    assert len(config["events"]) == 2


@pytest.mark.punctual(stall_ms=80)
def test_the_live_intervals_sum_to_the_total(pmuctl, workloads):
    lines = pmuctl.run("stat", "--json", "-I", 10, "-e", "task-clock", "--", workloads.burn(100))
    *intervals, result = map(json.loads, lines.stderr.splitlines())
    assert len(intervals) > 1
    assert sum(each["events"][0]["count"] for each in intervals) == result["events"][0]["count"]


def test_live_rows_come_while_it_runs(pmuctl):
    stat = pmuctl.spawn("stat", "-I", 10, FAULTS, "-o", "-", "--", "sleep", 1000)
    assert stat.read_line().split() == [b"TIME", b"(s)", b"page-faults"]
    assert re.fullmatch(rb" +[\d.]+ +\d+\n", stat.read_line())


def test_repeats_are_the_runs_of_one_session(pmuctl, rpc, workloads):
    result = pmuctl.json("stat", "-r", 3, FAULTS, "--", workloads.touch_pages(1000))
    counts = [rpc.get(result["session"], run=run)["events"][0]["count"] for run in (1, 2, 3)]
    assert [run["events"][0]["count"] for run in result["runs"]] == counts
    assert result["run"] == 3 and min(counts) > 1000

    summary = result["statistics"]["events"][0]
    assert summary["mean"] == pytest.approx(statistics.mean(counts))
    assert summary["stddev"] == pytest.approx(statistics.stdev(counts))
    assert re.search(r"^page-faults +[\d.,]+ +\+/- [\d.]+%",
                     pmuctl.run("stat", "-r", 2, FAULTS, "--", "true").stderr, re.M)


def test_a_failure_in_any_repeat_is_the_exit_status(pmuctl):
    once = "test -e seen || { touch seen; exit 9; }"
    assert pmuctl.run("stat", "-r", 3, "--", "sh", "-c", once, check=False).status == 9


@pytest.mark.parametrize("arguments, status, said", [
    (["--", "sh", "-c", "exit 42"], 42, "page-faults"),
    (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, "page-faults"),
    (["--", "no-such-program"], 127, "no-such-program: command not found"),
    (["--", "/dev/null"], 126, "Permission denied"),
    (["-e", "page-fualts", "--", "touch", "ran"], 125, "page-faults"),
    (["--bogus", "--", "touch", "ran"], 125, "unknown option"),
    (["-o", "absent/file", "--", "touch", "ran"], 125, "cannot write to absent/file"),
    (["-o", "/dev/full", "--", "true"], 125, "No space left"),
])
def test_the_exit_status_is_as_in_a_shell(pmuctl, machine, arguments, status, said):
    finished = pmuctl.run("stat", arguments, check=False)
    assert (finished.status, finished.stdout) == (status, "")
    assert said in finished.stderr
    assert not (machine.directory / "ran").exists()


def test_a_command_that_never_ran_leaves_no_session(pmuctl, rpc):
    pmuctl.run("stat", "--", "no-such-program", check=False)
    assert rpc.sessions() == []


def test_the_command_gets_its_arguments_and_streams_untouched(pmuctl):
    odd = ["", "--json", "a b", "\x1b[2J", "\udcff", "é" * 5000]
    finished = pmuctl.run("stat", "sh", "-c", 'cat; printf "%s|" "$@"', "sh", odd, input="in|")
    assert finished.stdout.split("|")[:-1] == ["in", *odd]
    assert "\x1b" not in finished.stderr


@pytest.mark.parametrize("probe", [["grep", "^Sig[BI]", "/proc/self/status"],
                                   ["ls", "/proc/self/fd"]])
def test_the_command_inherits_signals_and_descriptors_as_if_unwrapped(pmuctl, machine, probe):
    odd = ["sh", "-c", 'exec "$@" 7</dev/null <&-', "sh",
           "env", "--ignore-signal=CHLD,INT,PIPE", "--block-signal=USR2"]
    wrapped = machine.run(odd + pmuctl.argv("stat", "-o", "report", "--", probe))
    assert wrapped.stdout == machine.run(odd + probe).stdout


@pytest.mark.parametrize("number, group", [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_the_command_and_prints_what_was_counted(pmuctl, number, group):
    stat = pmuctl.spawn("stat", "--json", "-r", 5, FAULTS, "--", READY)
    stat.read_line()
    stat.signal(number, group)
    assert stat.wait() == 128 + number
    assert json.loads(stat.stderr)["events"][0]["count"] > 0


def test_a_command_that_outlives_ctrl_c_is_reported_and_awaited(pmuctl):
    stat = pmuctl.spawn("stat", FAULTS, "--", "sh", "-c", "trap '' INT; echo; cat; exit 5")
    stat.read_line()
    stat.signal(signal.SIGINT, group=True)
    stat.wait_for_stderr("page-faults")
    stat.close_input()
    assert stat.wait() == 5


def test_ctrl_c_without_a_command_is_the_normal_end(pmuctl, rpc):
    stat = pmuctl.spawn("stat", FAULTS, "-p", os.getpid())
    running(rpc)
    stat.signal(signal.SIGINT)
    assert stat.wait() == 0
    assert "until it was stopped" in stat.stdout


def test_killing_pmuctl_ends_its_run(pmuctl, rpc):
    stat = pmuctl.spawn("stat", FAULTS, "-p", os.getpid())
    session = running(rpc)[0]["session"]
    stat.kill()
    assert rpc.wait(session)["ending"] == "disconnected"


def test_a_duration_ends_the_run_but_not_the_command(pmuctl, rpc):
    stat = pmuctl.spawn("stat", "--duration", "10ms", "--", "sh", "-c", "echo; cat")
    stat.read_line()
    assert rpc.wait("last")["ending"] == "duration"
    stat.write(b"alive\n")
    assert stat.read_line() == b"alive\n"
    stat.close_input()
    assert stat.wait() == 0
    assert "until its time was up" in stat.stderr


@pytest.mark.parametrize("fate, said", [("stop", "until pmud shut down"), ("kill", "pmuctl show")])
def test_losing_the_daemon_is_a_failure_that_spares_the_command(pmuctl, daemon, rpc, fate, said):
    stat = pmuctl.spawn("stat", "--", "sh", "-c", "echo; cat")
    stat.read_line()
    rpc.read("last")
    getattr(daemon, fate)()
    stat.write(b"after\n")
    assert stat.read_line() == b"after\n"
    stat.close_input()
    assert stat.wait() == 125
    assert said in stat.stderr


def test_a_reader_that_goes_away_ends_the_live_rows(pmuctl, machine):
    argv = pmuctl.argv("stat", "-I", 1, "-p", os.getpid())
    finished = machine.run(["bash", "-c", '"$@" | head -1; exit ${PIPESTATUS[0]}', "-", *argv],
                           check=False)
    assert finished.status == 1 and finished.stderr.count("Broken pipe") == 1


def test_a_command_marks_its_own_phases(pmuctl, machine, workloads):
    script = '"$1" "$2"; cd /; "$0" mark --units 4000 touch'
    stat = pmuctl.run("stat", FAULTS, "--", "sh", "-c", script, machine.pmuctl,
                      workloads.touch_pages(4000))
    assert stat.stdout == ""
    per_unit = pmuctl.run("show", "last").stdout.split("MARK, PER UNIT")[1].splitlines()[1].split()
    assert per_unit[0] == "touch" and 1 <= float(per_unit[-1]) < 2


class TestWaiting:
    @pytest.fixture
    def holder(self, rpc):
        return rpc.begin(events=["page-faults"], target={"pid": os.getpid()}, name="hog",
                         claim="exclusive", attached=True)

    def test_busy_names_the_holder_and_runs_nothing(self, pmuctl, rpc, holder):
        finished = pmuctl.run("stat", "--", "echo", "ran", check=False)
        assert (finished.status, finished.stdout) == (125, "")
        assert "hog" in finished.stderr and "--wait" in finished.stderr
        assert [each["session"] for each in rpc.sessions()] == [holder]

    def test_wait_says_for_whom_and_then_runs(self, pmuctl, rpc, holder):
        stat = pmuctl.spawn("stat", "--wait", "1m", "--name", "next", "--", "echo", "ran")
        stat.wait_for_stderr("hog")
        wait_until(lambda: rpc.status()["queue"])
        assert re.search(r"Running:.*hog.*Waiting.*next", pmuctl.run("status").stdout, re.S)
        assert stat.stdout == ""
        rpc.stop(holder)
        assert (stat.wait(), stat.stdout) == (0, "ran\n")

    def test_ctrl_c_leaves_the_queue(self, pmuctl, rpc, holder):
        stat = pmuctl.spawn("stat", "--wait", "1m", "--", "echo", "ran")
        wait_until(lambda: rpc.status()["queue"])
        stat.signal(signal.SIGINT, group=True)
        assert (stat.wait(), stat.stdout) == (130, "")
        assert [each["session"] for each in rpc.sessions()] == [holder]
