"""pmuctl record and report, and the exports of samples."""

import collections
import contextlib
import json
import os
import re
import shlex
import sqlite3
import time
from xml.etree import ElementTree

import pytest
from harness import schema
from harness.mock import Mock

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}
CLOCK = ["-e", "cpu-clock", "-F", 5000]
FAULTS = ["-e", "page-faults", "-c", 1]
SVG = "{http://www.w3.org/2000/svg}"


def percent_of(rows, key="self_share"):
    return {row["name"]: 100 * row[key] for row in rows}


def of_the_three(percents):
    return {name: percents[name] for name in SHARES}


def pprof(machine, *arguments):
    return machine.run(["go", "tool", "pprof", *arguments],
                       env={"HOME": machine.directory, "GOTOOLCHAIN": "local"}).stdout


def on_terminal(machine, argv):
    return machine.spawn(["script", "-qec", f"stty cols 80; {shlex.join(argv)}", "/dev/null"],
                         env={"TERM": "xterm"})


@pytest.fixture
def shares(pmuctl, workloads):
    """The result of a recording, which is `last`."""
    return pmuctl.json("record", CLOCK, "--call-graph", "fp", "--",
                       workloads.command("shares", 300))


def test_a_report_gives_self_and_total_shares(pmuctl, shares):
    schema.check(shares, schema.RESULTS["session.stop"], "pmuctl record")
    rows = pmuctl.json("report", "last")["rows"]
    assert of_the_three(percent_of(rows, "total_share")) == pytest.approx(SHARES, abs=3)
    assert sum(row["samples"] for row in rows) == shares["events"][0]["samples"]
    assert percent_of(rows, "total_share")["main"] > 95

    page = pmuctl.run("report", "last", "-n", 3).stdout
    # These three call nothing, so they get a column of totals only if an interrupt was sampled.
    assert re.findall(r"^(?: *[\d.]+%)+ +[\d,]+ +shares +(\w+)$", page, re.M) == list(SHARES)
    assert re.search(r"^ *[\d.]+% +[\d.]+% +[\d,]+ +shares +main$",
                     pmuctl.run("report", "last", "--children").stdout, re.M)
    assert "more rows" in page and "frame pointers" not in page
    assert pmuctl.json("report", "last", "--children")["rows"][0]["total_share"] > 0.95


def test_a_report_sums_by_object_process_or_stack(pmuctl, shares):
    def first_row(by):
        return pmuctl.run("report", "last", "--by", by, "-n", 1).stdout.split("\n\n")[1]

    assert re.search(r"/shares$", first_row("object"))
    assert re.search(r"100\.00% +[\d,]+ +\d+ +shares$", first_row("process"))
    assert re.search(r"% .* sixty\n.* run_shares\n(.*\n)*.* main\n(.*\n)*.* shares$",
                     first_row("stack"))


def test_filters_divide_the_samples(pmuctl, machine, workloads):
    result = pmuctl.json("record", FAULTS, "--", workloads.touch_pages(3000, children=2))
    middle = f"{result['elapsed_ns'] // 2}ns"
    whole = pmuctl.json("report", "last", "--by", "process")

    def samples(*options):
        return pmuctl.json("report", "last", *options)["samples"]

    assert samples("--to", middle) + samples("--from", middle) == whole["samples"]
    assert sum(samples("-C", cpu) for cpu in machine.online_cpus()) == whole["samples"]
    assert samples("-p", whole["rows"][0]["pid"]) == pytest.approx(3000, abs=100)
    assert f"0 of {whole['samples']:,} samples" in pmuctl.run("report", "last", "-t", 0).stdout
    assert "began only at" in pmuctl.run("report", "last", "--since", "1h").stdout


def test_the_first_rows_are_the_first_of_all_rows(pmuctl, workloads):
    """Under -F the periods vary, so the daemon's order, by samples, is not the report's."""
    pmuctl.run("record", "-e", "page-faults", "-F", 20_000, "-g", "--",
               workloads.command("maze", 50_000))
    everything = pmuctl.json("report", "last", "--by", "stack")
    periods = [row["period"] for row in everything["rows"]]
    assert periods == sorted(periods, reverse=True) and sum(periods) == everything["period"]
    assert pmuctl.json("report", "last", "--by", "stack", "-n", 5)["rows"] == everything["rows"][:5]


def test_events_are_reported_one_at_a_time(pmuctl, workloads):
    result = pmuctl.json("record", "-e", "major-faults:k,page-faults,minor-faults", "-c", 1, "--",
                         workloads.touch_pages(100))
    assert "--event chooses another" in pmuctl.run("report", "last").stdout
    assert pmuctl.json("report", "last", "-e", "minor-faults")["samples"] == \
        result["events"][2]["samples"]
    assert "It samples major-faults:k, page-faults, minor-faults." in \
        pmuctl.run("report", "last", "-e", "cs", check=False).stderr


def test_a_report_says_when_frame_pointers_are_missing(pmuctl, workloads):
    pmuctl.run("record", CLOCK, "--call-graph", "fp", "--",
               workloads.command("shares-frameless", 100))
    assert "-fno-omit-frame-pointer" in pmuctl.run("report", "last").stdout
    assert "-fno-omit-frame-pointer" in pmuctl.run("export", "last", "-f", "folded").stderr


def test_lost_samples_are_shown_and_add_up(daemon, pmuctl, workloads):
    script = f"""kill -STOP {daemon.pid}
        while grep -q '^State:.[^T]' /proc/{daemon.pid}/task/*/status; do sleep 0.01; done
        "$@"; kill -CONT {daemon.pid}"""
    said = pmuctl.run("record", FAULTS, "--buffer", 4, "--", "sh", "-c", script, "sh",
                      workloads.touch_pages(10_000)).stderr
    count, kept, lost = (int(number.replace(",", "")) for number in re.search(
        r"^page-faults +([\d,]+) .*/s +([\d,]+) +([\d,]+)$", said, re.M).groups())
    assert kept + lost == count and lost > 9000 and "larger --buffer" in said
    assert f"lost {lost} of {count} samples" in pmuctl.run("report", "last").stdout


@pytest.mark.no_pmu
def test_without_a_pmu_record_takes_the_clock_and_says_so(pmuctl, machine):
    finished = pmuctl.run("record", "--", "sh", "-c", "exit 3", check=False)
    assert finished.status == 3 and "Sampled cpu-clock, since" in finished.stderr

    failed = pmuctl.run("record", "-e", "cycles", "--", "echo", "ran", check=False)
    assert (failed.status, failed.stdout) == (125, "") and "no hardware PMU" in failed.stderr


@pytest.mark.hardware
def test_with_a_pmu_record_takes_cycles(pmuctl, rpc, workloads):
    result = pmuctl.json("record", "-c", 100_000, "--", workloads.loop(5_000_000))
    assert result["events"][0]["name"] == "cycles" and result["events"][0]["samples"] > 0
    assert len(rpc.sessions()) == 1


def test_a_timebases_readings_and_remainder_make_the_total(pmuctl, machine, workloads):
    result = pmuctl.json("record", "--timebase", "cpu-clock", "-e", "page-faults", "--",
                         workloads.touch_pages(20_000))
    pmuctl.run("export", "last", "-o", machine.directory / "run.db")
    with contextlib.closing(sqlite3.connect(machine.directory / "run.db")) as db:
        (read, remainder, n_samples), = db.execute("""
            SELECT sum(readings.count), remainder, (SELECT count(*) FROM samples)
            FROM sample_counts AS readings JOIN totals USING (event)
            WHERE event = 'page-faults'""")
    assert read > 0 and read + remainder == result["events"][1]["count"]
    assert n_samples == result["events"][0]["samples"]


def test_a_config_file_keeps_its_tallies_and_repeats_make_runs(pmuctl, rpc):
    config = {"events": ["cs", {"event": "page-faults", "period": 7}]}
    pmuctl.run("record", "--config", "-", "--call-graph", "fp", "-r", 2, "true",
               input=json.dumps(config))
    stored = rpc.get("last")
    assert stored["run_count"] == 2
    assert stored["config"]["events"] == \
        ["cs", {"event": "page-faults", "period": 7, "callchain": True}]


def test_what_cannot_be_recorded_or_reported_is_refused(pmuctl):
    assert "exclude each other" in pmuctl.run("record", "-F", 9, "-c", 9, check=False).stderr
    assert "branches" in pmuctl.run("record", "-b", CLOCK, "--", "true", check=False).stderr
    pmuctl.run("stat", "--", "true")
    assert "has no samples" in pmuctl.run("report", "last", check=False).stderr
    assert pmuctl.run("report", "last", "--by", "column", check=False).status == 2


def test_a_terminal_shows_progress_while_the_daemon_is_slow(machine, daemon, shares):
    with Mock(daemon, lambda method, _: time.sleep(1.5 * (method == "session.profile"))) as slow:
        process = on_terminal(machine, slow.pmuctl.argv("report", "last"))
        assert process.wait() == 0
    assert re.search(r"reading samples: [\d.]+ s.*\r\x1b\[KSession", process.stdout)


def test_binary_exports_stay_off_a_terminal(machine, pmuctl, shares):
    process = on_terminal(machine, pmuctl.argv("export", "last", "-f", "pprof"))
    assert process.wait() == 2 and "not for a terminal" in process.stdout


def test_folded_stacks_sum_to_the_samples_or_their_periods(pmuctl, shares):
    def weights(*options):
        """Two stacks read alike if their functions have the same names."""
        sums = collections.Counter()
        for line in pmuctl.run("export", "last", "-f", "folded", *options).stdout.splitlines():
            stack, weight = line.rsplit(" ", 1)
            sums[stack] += int(weight)
        return sums

    stacks = weights()
    assert sum(stacks.values()) == shares["events"][0]["samples"]
    assert re.fullmatch(r"shares;.*;main;.*;run_shares;sixty", max(stacks, key=stacks.get))
    assert sum(weights("--period").values()) == pmuctl.json("report", "last")["period"]


def test_go_reads_the_pprof_export(pmuctl, machine, shares):
    path = machine.directory / "run.pprof"
    pmuctl.run("export", "last", "-o", path)
    top = pprof(machine, "-top", "-sample_index=samples", path)
    totals = {name: float(share) for share, name in re.findall(r"([\d.]+)%  (\w+)$", top, re.M)}
    assert of_the_three(totals) == pytest.approx(SHARES, abs=3) and totals["main"] > 95
    assert f"Total samples = {shares['events'][0]['samples']}" in top
    assert "Type: cpu-clock" in pprof(machine, "-top", path)


@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_pprof_takes_the_heaviest_process_for_the_program(pmuctl, machine, stacks):
    pmuctl.run("record", CLOCK, *stacks, "--", "sh", "-c",
               "dd if=/dev/zero of=/dev/null bs=1M count=2000; true")
    pmuctl.run("export", "last", "-o", "run.pprof")
    assert "File: dd\n" in pprof(machine, "-top", machine.directory / "run.pprof")


def test_one_run_of_several_says_so(pmuctl):
    recorded = pmuctl.run("record", FAULTS, "-r", 2, "-o", "perf.data", "--", "true")
    assert "pmuctl export 1 --format perf -o perf.data" in recorded.stderr
    assert "only run 2 of the session's 2" in pmuctl.run("export", "last").stderr
    assert "only run 2 of the session's 2" in pmuctl.run("report", "last").stdout
    assert "only run" not in pmuctl.run("export", "last.1").stderr


def test_a_flame_graph_draws_each_frame_as_wide_as_its_share(pmuctl, shares):
    graph = ElementTree.fromstring(pmuctl.run("export", "last", "-f", "svg").stdout)
    # A function is drawn a second time if one of its stacks was cut.
    widths = collections.Counter()
    for frame in graph.find(f"{SVG}g"):
        widths[frame.find(f"{SVG}text").text] += float(frame.get("width").rstrip("%"))
    assert of_the_three(widths) == pytest.approx(SHARES, abs=3) and widths["all"] == 100


def test_a_huge_still_flame_graph_drops_its_narrowest_frames_and_says_so(pmuctl, workloads):
    pmuctl.run("record", FAULTS, "-g", "--", workloads.command("maze", 3000))
    text = pmuctl.run("export", "last", "-f", "svg").stdout
    assert 100 < len(ElementTree.fromstring(text).find(f"{SVG}g")) <= 2000
    assert float(re.search(r"([\d.]+)% of the samples end in frames that", text)[1]) > 90


def test_odd_bytes_in_names_stay_text(pmuctl, machine, workloads):
    program = machine.directory / "a\x1b[2J;<&\uffff\udcff"
    os.symlink(workloads.command("odd-code")[0], program)
    pmuctl.run("record", CLOCK, "-g", "--", program, 10_000_000)
    pmuctl.run("export", "last", "-o", machine.directory / "run.pprof")

    outputs = {form: pmuctl.run("export", "last", "-f", form).stdout for form in ("folded", "svg")}
    outputs["csv"] = pmuctl.run("export", "last", "--table", "samples").stdout
    outputs["report"] = pmuctl.run("report", "last", "--by", "stack", "-n", 0).stdout
    outputs["pprof"] = pprof(machine, "-traces", machine.directory / "run.pprof")
    for text in outputs.values():
        assert not re.search("[\x1b\udc80-\udcff]", text)

    assert re.search(r"^[^;]+;(.*;)?made: <by> \ufffd \d+$", outputs["folded"], re.M)
    assert all("made; <by> \ufffd" in outputs[form] for form in ("csv", "report", "pprof"))
    assert "made; <by> \ufffd" in \
        [node.text for node in ElementTree.fromstring(outputs["svg"]).iter(f"{SVG}text")]
