"""Vendor tables in a running daemon. The tables are made up, and mostly count software events."""

import json
import re

import pytest

from harness import SOURCE_ROOT, wait_until
from harness.machine import User
from harness.tables import share, write_tables

FIXTURES = SOURCE_ROOT / "tests/tables"
TREE = [
    share("tma_first", r"minor\-faults / faults", "TopdownL1", "tma_first > 0.5"),
    share("tma_second", r"major\-faults / faults", "TopdownL1", "tma_second > 0.5"),
    share("tma_inner", "tma_first / 4", "TopdownL2;tma_first_group", "tma_inner > 0.1",
          "A quarter. Sample with: minor-faults."),
    {"EventName": "THING.DONE", "EventCode": "0x4001", "BriefDescription": "Some finished things"},
]


@pytest.fixture
def with_tables(machine, make_daemon):
    def start(entries, config=""):
        if entries:
            write_tables(machine, machine.directory / "tables", entries)
        return make_daemon(f"[events]\ntables = {machine.directory}/tables\n{config}").start()

    return start


def explain(machine, *arguments, user=None):
    output = machine.run([machine.pmud, "--config=/dev/null", *arguments], user, check=False).stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.root
def test_anybody_can_explain_names_for_another_processor(machine):
    pmu = machine.directory / "sys/bus/event_source/devices/cpu"
    machine.run(f"mkdir -p {pmu}/format; cp -r {FIXTURES} {machine.directory}; echo 4 >{pmu}/type; "
                f"echo config:0-7 >{pmu}/format/event; echo config:8-15 >{pmu}/format/umask")
    event, metric, unknown = explain(
        machine, "--tables", machine.directory / "tables", "--cpuid", "GenuineIntel-6-8F-4",
        "--sysfs", machine.directory / "sys", "--explain", "loads.hit:uI", "tma_back", "loads.hot",
        user=User(54321))

    [encoding] = event["encodings"]
    assert (event["name"], encoding["pmu"], encoding["type"], encoding["config"]) == \
        ("loads.hit:uI", "cpu", 4, "0x1d1")
    assert encoding["excludes"] == ["kernel", "hypervisor", "idle"]
    assert metric == {"name": "tma_back",
                      "events": ["topdown-be-bound", "cpu/slots/", "topdown-retiring"]}
    assert "Did you mean 'LOADS.HIT'?" in unknown["error"]


def test_tables_are_read_on_first_need_and_found_once_installed(machine, with_tables, workloads):
    daemon = with_tables(None)
    refused = daemon.pmuctl.run("stat", "-e", "thing.done", "--", "true", check=False)
    assert "pmud-install-tables" in refused.stderr

    tree = machine.directory / "linux"
    write_tables(machine, tree / "tools/perf/pmu-events/arch", [*TREE, {"EventName": "NO.CODE"}])
    machine.run(f"tar -C {tree}/.. -cf linux.tar linux; sh {SOURCE_ROOT}/daemon/"
                f"pmud-install-tables.sh --to {machine.directory}/tables linux.tar")
    daemon.pmuctl.run("stat", "--", "true")
    assert "NO.CODE" not in daemon.log

    listing = daemon.pmuctl.run("list", "pmu", "finished things").stdout
    assert re.search(r"THING.DONE +vendor +odd things .*Some finished things", listing)
    wait_until(lambda: "odd-things.json:1: NO.CODE: key 'EventCode' is missing" in daemon.log)


def test_list_takes_perfs_kinds(with_tables):
    pmuctl = with_tables(TREE).pmuctl
    assert {event["kind"] for event in pmuctl.json("list", "sw")["events"]} == {"software"}
    assert pmuctl.run("list", "--names", "metric", "tma_").stdout.split() == \
        ["tma_first", "tma_second", "tma_inner"]
    groups = pmuctl.json("list", "metricgroup", "TopdownL1")
    assert [bundle["metrics"] for bundle in groups["bundles"]] == [["tma_first", "tma_second"]]
    assert groups["events"] == groups["metrics"] == []


def test_topdown_marks_the_tree_and_says_how_to_locate_it(with_tables, workloads):
    daemon = with_tables(TREE)
    daemon.connect().call("pmu.metrics", topdown=2)
    command = workloads.touch_pages(10_000)
    report = daemon.pmuctl.run("stat", "--topdown=2", "--", *command).stderr

    assert re.search(r"\ntma_first +(100.0|99.\d) % +<== over its threshold"
                     r"\n  tma_inner +(25.0|24.\d) % +<== over its threshold"
                     r"\ntma_second +0.\d+ %\n", report), report
    [record] = re.findall(r"pmuctl (record -e minor-faults -- .*)", report)
    assert "samples" in daemon.pmuctl.run(*record.split()).stderr.lower()

    nodes = daemon.pmuctl.json("stat", "--topdown", "-r", 2, "--", *command)["topdown"]
    assert [(node["name"], node["over_threshold"]) for node in nodes] == \
        [("tma_first", True), ("tma_second", False)]


@pytest.mark.guest
def test_spread_groups_are_exact_and_say_which_run_gave_them(with_tables, workloads, one_cpu):
    # Thirteen counts of instructions, which the emulator takes for different events.
    modes = ["u", "uk", "uh", "ukh", "uH", "ukH", "uhH"]
    names = [f"{name}:{mode}" for name in ("instructions", "inst_retired") for mode in modes][:13]
    entries = [share("tma_all", f"({' + '.join(names)}) / 13 / 1e7", "TopdownL1", "tma_all > 0.5")]
    pmuctl = with_tables(entries).pmuctl
    command = workloads.loop(10_000_000)

    assert "With --spread" in pmuctl.run("stat", "--topdown", "-r", 2, "--", *command).stderr
    result = pmuctl.json("stat", "--topdown", "--spread", "--", *command)
    n_runs = len(result["runs"])
    assert n_runs > 1
    for event in result["statistics"]["events"]:
        assert event["quality"] == "exact" and len(event["from_runs"]) == 1
    assert {event["quality"] for event in result["runs"][0]["events"]} == {"exact", "not_counted"}

    [node] = result["topdown"]
    assert node["from_runs"] == list(range(1, n_runs + 1)) and node["over_threshold"]
    assert 100 <= node["value"] < 150 and node["quality"] == "exact"
    assert "1+2" in pmuctl.run("stat", "--topdown", "--spread", "--", *command).stderr


def test_times_are_those_of_the_clock_and_of_the_kernels_accounts(machine, pmuctl):
    script = "i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done; times >times"
    result = pmuctl.json("stat", "-e", "duration_time,user_time,system_time", "--", "sh", "-c",
                         script)
    duration, user, system = (event["count"] / 1e9 for event in result["events"])
    own = re.findall(r"0m([\d.]+)s", machine.read(machine.directory / "times"))

    assert duration == pytest.approx(result["elapsed_ns"] / 1e9, abs=0.25)
    assert user > 0 and (user, system) == pytest.approx((float(own[0]), float(own[1])), abs=0.031)
    assert {event["quality"] for event in result["events"]} == {"exact"}


def test_terms_and_modifiers_say_how_to_sample(pmuctl, workloads):
    command = workloads.touch_pages(10_000)
    [faults] = pmuctl.json("record", "-e", "faults/period=100/", "--", *command)["events"]
    assert faults["samples"] == pytest.approx(faults["count"] / 100, abs=3)

    leader, member = pmuctl.json("record", "-c", 100, "-e", "work{faults,minor-faults}:S", "--",
                                 *command)["events"]
    assert leader["samples"] > 90 and "samples" not in member and "remainder" in member
