"""perf's options in pmuctl, and pmud-perf's stat and list beside Debian's perf."""

import csv
import difflib
import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import wait_until
from harness.machine import User
from harness.mock import Mock

MEMBER = User(61_001)
PERF_TESTS = Path("/usr/lib/perf-core/tests/shell")
# perf mounts tracefs wherever it runs.
OWN_MOUNTS = ["unshare", "--mount"]


@pytest.fixture
def perf(machine, make_daemon):
    """Runs a shell line with pmud-perf first on PATH as perf."""
    daemon = make_daemon(f"[access]\nusers = {MEMBER.uid}\n").start()
    machine.run(["ln", "-s", machine.pmuctl.with_name("pmud-perf"), machine.directory / "perf"])
    environment = {"PATH": f"{machine.directory}:/usr/bin:/bin", "PMUD_SOCKET": daemon.socket}

    def run(line, user=None, **options):
        return machine.run(f"cd {machine.directory}; {line}", user, environment, **options)

    run.daemon = daemon
    return run


def shape(output, is_text):
    """All of it but what differs between two runs. In the text, numbers keep their columns."""
    output = re.sub(r"[KMG]/sec", "/sec " if is_text else "/sec", output)
    output = re.sub(r"  \( \+-[ \d.]+% \)|  \((99|100)\.\d\d%\)", "", output)
    output = re.sub(r"(?m)^ *[\d.]+ \+- [\d.]+ ", "MEAN +- ERROR ", output)
    output = re.sub(r" +\d+(?=[ .])" if is_text else r"(?<![\w.-])\d+",
                    lambda match: "N".rjust(len(match[0]) if is_text else 1), output)
    return re.sub(r"N\.(\d+)", lambda match: "N." + "d" * len(match[1]), output).splitlines()


MODES = [
    "-ddd true",
    "-e task-clock,faults:u,{cs,minor-faults} -r 3 true",
    "-e duration_time,faults -e task-clock true",
    "-n true",
    "-e faults,task-clock -I 5000 --summary sleep .05",
    "-e faults,task-clock -I 5000 --summary --no-csv-summary sleep .05",
    "-e cs -C 0 true",
    "-e cs -t IDLE true",
    "-e cs -p IDLE,OTHER true",
    "-e task-clock,cs --per-thread -p IDLE true",
    "-e cs --per-thread -p IDLE -I 5000 sleep .05",
    *(f"-e cpu-clock,cs,duration_time -a {per} {more}" for more in ("true", "-I 5000 sleep .05")
      for per in ("-A", "--per-core", "--per-die", "--per-socket", "--per-node")),
    "-e cpu-clock,cs -a -A -r 2 true",
    "-e cpu-clock,cs -a -G / -r 2 true",
]


@pytest.mark.root
@pytest.mark.no_pmu
@pytest.mark.plain
@pytest.mark.parametrize("form", ["", "-x,", "-j"])
def test_every_mode_has_the_layout_of_perfs(machine, perf, form):
    idle, other = (machine.spawn(["sleep", "infinity"]).pid for _ in range(2))
    wait_until(lambda: all("(sleep) S" in machine.read(f"/proc/{n}/stat") for n in (idle, other)))
    script = "".join(f"echo '{mode}' >&2; perf stat {form} {mode}\n" for mode in MODES)
    script = script.replace("IDLE", str(idle)).replace("OTHER", str(other))

    theirs = machine.run([*OWN_MOUNTS, "sh", "-ec", script], env={"LC_ALL": "C"}).stderr
    changes = difflib.unified_diff(shape(theirs, not form), shape(perf(script).stderr, not form))
    assert not (report := "\n".join(changes)), report


@pytest.mark.root
@pytest.mark.slow
@pytest.mark.plain
def test_perfs_own_linter_takes_the_json(perf):
    for check, mode in [("no-args", ""), ("system-wide-no-aggr", "-a -A"), ("interval", "-I 1000"),
                        ("per-core", "-a --per-core"), ("per-node", "-a --per-node")]:
        perf(f"perf stat -j {mode} true 2>&1 | "
             f"{sys.executable} {PERF_TESTS}/lib/perf_json_output_lint.py --{check}")


@pytest.mark.root
def test_a_user_without_privilege_gets_true_counts_and_a_session(perf, workloads):
    def faults(pages):
        command = " ".join(map(str, workloads.touch_pages(pages)))
        return int(perf(f"perf stat -x, -e faults -r 2 {command}", MEMBER).stderr.split(",")[0])

    assert faults(10_000) - faults(0) == pytest.approx(10_000, abs=10)
    assert [entry["uid"] for entry in perf.daemon.connect().sessions()] == [MEMBER.uid] * 2


def test_the_output_goes_where_it_is_sent(machine, perf):
    perf("perf stat -x: -e cs -o out true; perf stat -x: -e cs -o out true; "
         "perf stat -x: -e faults -o out --append true")
    assert re.fullmatch(r"# started on .*\n\n\d+::cs:.*\n# started on .*\n\n\d+::faults:.*\n",
                        machine.read(machine.directory / "out"))
    finished = perf(r"perf stat -x '\t' -e cs --log-fd 3 sh -c 'exit 7' 3>&1", check=False)
    assert (finished.status, finished.stdout.split("\t")[2], finished.stderr) == (7, "cs", "")


def test_what_is_not_supported_is_refused_by_name(perf):
    for line, name in [("trace ls", "trace"), ("stat --iostat true", "--iostat"),
                       ("stat -T true", "-T"), ("stat record true", "stat record"),
                       ("stat -D -1 true", "--control"), ("list --details", "--details"),
                       ("version --build-options", "--build-options")]:
        finished = perf(f"perf {line}", check=False)
        assert finished.status != 0 and name in finished.stderr
    assert perf.daemon.connect().sessions() == []


def test_list_and_version(perf):
    assert perf("perf version").stdout.startswith("perf version 6.1.")
    software = perf("perf list sw").stdout.splitlines()
    assert f"  {'context-switches OR cs':50} [Software event]" in software
    assert f"  {'duration_time':50} [Tool event]" in software
    assert perf("perf list --raw-dump 'm*-faults'").stdout.split() == [
        "minor-faults", "major-faults"]


def test_a_flaw_is_told_outside_the_stream_and_a_share_inside(machine, daemon):
    def spoil(method, result):
        if method == "session.stop":
            cycles, instructions = result["events"]
            cycles.update(name="cycles", count=4000, running_ns=250, enabled_ns=1000)
            instructions.update(name="instructions", count=6000, quality="partial")

    with Mock(daemon, spoil) as mock:
        options = ["stat", "-x,", "-e", "cs,cs"]
        in_stream = mock.pmuctl.run(*options, "--", "true").stderr.splitlines()
        apart = mock.pmuctl.run(*options, "-o", "-", "--", "true")
    assert in_stream[0] == "4000,,cycles,250,25.00,," and len(in_stream) == 2
    assert in_stream[1].endswith(",1.50,insn per cycle")
    assert "'instructions' is incomplete" in apart.stderr and "incomplete" not in apart.stdout


def test_a_delay_leaves_out_the_start_but_not_children_born_in_it(pmuctl, workloads):
    touch = " ".join(map(str, workloads.touch_pages(5000)))
    result = pmuctl.json("stat", "-e", "faults", "-D", 700, "--", "sh", "-c",
                         f"{touch}; sh -c 'sleep 1; {touch}; true'; true")
    assert result["events"][0]["count"] == pytest.approx(5000, abs=400)
    assert result["events"][0]["quality"] == "exact"

    (event,) = pmuctl.json("stat", "-e", "faults", "-D", "1h", "--", "true")["events"]
    assert event["count"] is None and "before its delay" in event["reason"]


def test_a_delayed_recording_knows_what_was_mapped_before(pmuctl, workloads):
    pmuctl.run("record", "-F", "max", "-D", 100, "--timeout", 50, "--", workloads.burn(60_000))
    rows = pmuctl.json("report", "last", "--stdio", "--no-children", "--sort", "dso")["rows"]
    assert rows and "[unknown]" not in [row["name"] for row in rows]


def test_a_timeout_ends_the_command_and_an_interval_count_the_run(pmuctl):
    assert pmuctl.json("stat", "--timeout", 20, "--", "sleep", 600)["ending"] == "duration"
    lines = pmuctl.run("stat", "-x,", "-e", "cs", "-p", os.getpid(), "-I", 150,
                       "--interval-count", 2).stdout.splitlines()
    assert 1 <= len(lines) <= 2 and float(lines[-1].split(",")[0]) >= 0.3


def test_pre_and_post_surround_each_run_and_their_failure_ends_it(pmuctl):
    finished = pmuctl.run("stat", "-r", 2, "--pre", "echo a", "--post", "echo c", "--", "echo", "b")
    assert finished.stdout.split() == list("abcabc")
    failed = pmuctl.run("stat", "--pre", "exit 3", "--", "echo", "b", check=False)
    assert failed.stdout == "" and "--pre ended with status 3" in failed.stderr


def test_a_stored_run_is_grouped_in_show_and_in_exports(machine, pmuctl):
    total = pmuctl.json("stat", "-a", "-M", "context_switch_rate", "--", "true")["events"][0]
    sockets = {"S" + machine.read(f"/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id")
               .strip() for cpu in machine.online_cpus()}

    shown = pmuctl.json("show", "last", "--per-socket")
    parts = {part["group"]: part["count"] for part in shown["events"][0]["cpus"]}
    assert set(parts) == sockets and sum(parts.values()) == total["count"]
    assert sum(part["value"] for part in shown["metrics"][0]["cpus"]) == pytest.approx(
        shown["metrics"][0]["value"])

    rows = csv.DictReader(pmuctl.run("export", "last", "--per-socket").stdout.splitlines())
    assert {row["cpu"] for row in rows} == sockets
    trace = json.loads(pmuctl.run("export", "last", "-f", "trace", "--per-socket").stdout)
    assert sockets <= {entry.get("args", {}).get("name") for entry in trace["traceEvents"]}
    assert min(sockets) in pmuctl.run("show", "last", "--per-socket").stdout

    pmuctl.run("stat", "--", "true")
    assert "needs a run on CPUs" in pmuctl.run("show", "last", "--per-core", check=False).stderr


@pytest.fixture
def tracing(machine, make_daemon):
    mount = ("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; "
             'test -d /sys/kernel/tracing/events/syscalls; exec "$@"')
    wrapper = [*OWN_MOUNTS, "sh", "-ec", mount, "sh"]
    if machine.run([*wrapper, "true"], check=False).status != 0:
        pytest.skip("needs tracepoints on system calls")
    return make_daemon(f"[access]\nusers = {MEMBER.uid}\n", wrapper=wrapper).start().pmuctl


@pytest.mark.root
def test_tracepoints_take_wildcards_and_filters_from_operators(tracing):
    copy = ["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=7", "count=300", "status=none"]
    events = tracing.json("stat", "-e", "syscalls:sys_e*_write", "-e", "syscalls:sys_enter_read",
                          "--filter", "count == 7", "--filter", "fd == 0",
                          "-e", "syscalls:sys_enter_write", "--filter", "fd == 9", *copy)["events"]
    assert [(event["name"].split("sys_")[1], event["count"]) for event in events] == [
        ("enter_write", 300), ("exit_write", 300), ("enter_read", 300), ("enter_write", 0)]

    (sampled,) = tracing.json("record", "-e", "syscalls:sys_enter_write", *copy)["events"]
    assert sampled["samples"] == 300

    for pmuctl, options, said in [
            (tracing, ["syscalls:sys_enter_read", "--filter", "no == 1"], "refuses the filter"),
            (tracing, ["cs", "--filter", "fd == 1"], "is no tracepoint"),
            (tracing, ["syscalls:none*"], "no tracepoint matches"),
            (tracing.under(MEMBER), ["syscalls:none*"], "only an operator")]:
        assert said in pmuctl.run("stat", "-e", *options, "--", "true", check=False).stderr


@pytest.mark.guest
def test_hardware_counts_and_their_shares_agree_with_perfs(machine, service, workloads, one_cpu):
    def lines(program, events):
        finished = machine.run([program, "stat", "-x,", "-e", events, *workloads.loop(30_000_000)])
        return [line.split(",") for line in finished.stderr.splitlines()]

    for events in "task-clock,cycles:u,instructions:u", ",".join(["instructions:u"] * 12):
        for ours, theirs in zip(lines("pmud-perf", events), lines("perf", events), strict=True):
            assert (ours[1:3], ours[6]) == (theirs[1:3], theirs[6])
            assert float(ours[0]) == pytest.approx(float(theirs[0]), rel=0.15)
            assert (ours[4] == "100.00") == (theirs[4] == "100.00")
