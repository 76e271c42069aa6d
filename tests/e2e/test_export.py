"""pmuctl export: the tables, the trace, and what becomes of the output file."""

import collections
import contextlib
import csv
import io
import json
import os
import re
import signal
import sqlite3
from datetime import datetime

import pytest
from harness import SOURCE_ROOT, wait_until
from harness.daemon import Pmuctl
from harness.stand_in import SECOND, Run, StandIn

TABLE_FORMATS = ["csv", "jsonl", "sqlite"]
SELF = {"pid": os.getpid()}


def read_table(pmuctl, directory, session, form, table="counts", *options):
    """Its rows, with every value as text or None, whatever the format."""
    if form == "sqlite":
        pmuctl.run("export", session, "-o", directory / "run.db", *options)
        with contextlib.closing(sqlite3.connect(directory / "run.db")) as db:
            db.row_factory = sqlite3.Row
            rows = [dict(row) for row in db.execute(f"SELECT * FROM {table}")]
    else:
        text = pmuctl.run("export", session, "--format", form, "--table", table, *options).stdout
        rows = (list(csv.DictReader(io.StringIO(text))) if form == "csv"
                else [json.loads(line) for line in text.splitlines()])
    return [{key: None if value in ("", None) else str(value) for key, value in row.items()
             if key != "rowid"} for row in rows]


def sums(rows, *keys):
    totals = collections.Counter()
    for row in rows:
        totals[tuple(int(row[key]) for key in keys)] += int(row["count"])
    return dict(totals)


@pytest.fixture
def table(pmuctl, machine):
    return lambda *arguments: read_table(pmuctl, machine.directory, *arguments)


@pytest.fixture
def stand_in(machine):
    """Gives a Pmuctl for a daemon that is only played."""
    with contextlib.ExitStack() as stack:
        def serve(run):
            stack.enter_context(StandIn(machine.directory / "stand-in", run))
            return Pmuctl(machine, machine.directory / "stand-in")

        yield serve


@pytest.fixture
def result(rpc):
    """Of a run on all CPUs, with many intervals and an event that is counted twice."""
    session = rpc.begin(events=["cpu-clock", "cs", "cs"], metrics=["context_switch_rate"],
                        interval_ms=2)
    wait_until(lambda: len(rpc.series(session, cpus=False)) >= 30, "the intervals")
    return rpc.stop(session)


def test_every_table_format_sums_to_each_cpus_totals(table, result):
    expected = {(index, cpu["cpu"]): cpu["count"]
                for index, event in enumerate(result["events"]) for cpu in event["cpus"]}
    for form in TABLE_FORMATS:
        assert sums(table(result["session"], form), "event_index", "cpu") == expected


def test_a_step_and_summed_cpus_give_fewer_rows_with_the_same_sums(table, result):
    rows = table(result["session"], "csv", "counts", "--step", "1m", "--sum-cpus")
    assert [(row["event"], row["cpu"], int(row["count"])) for row in rows] == \
        [(event["name"], None, event["count"]) for event in result["events"]]


def test_adjacent_ranges_share_the_rows_between_them(table, result):
    whole = table(result["session"], "jsonl")
    middle = f"{int(whole[len(whole) // 2]['time_ns']) - 1}ns"
    before, after = (table(result["session"], "jsonl", "counts", bound, middle)
                     for bound in ("--to", "--from"))
    assert before and after and before + after == whole


def test_a_range_of_round_times_has_the_intervals_due_in_it(pmuctl, rpc, table):
    """Each drain is a little after the time that a user asks for."""
    session = rpc.begin(events=["cs"], interval_ms=600, duration_ms=1500)
    rpc.call("session.wait", session=session)
    for interval, bounds in zip(rpc.series(session), (["--to", "600ms"],
                                                      ["--from", "600ms", "--to", "1200ms"],
                                                      ["--from", "1200ms"]), strict=True):
        rows = table(session, "csv", "counts", "--sum-cpus", *bounds)
        assert [int(row["time_ns"]) for row in rows] == [interval["time_ns"]]
        assert pmuctl.json("show", session, *bounds)["range"]["time_ns"] == interval["time_ns"]


def test_the_last_interval_goes_to_the_side_that_has_most_of_it(pmuctl, rpc, table):
    session = rpc.begin(events=["cs"], interval_ms=100, duration_ms=300)
    rpc.wait(session)
    last = rpc.series(session)[-1]
    middle_ns = (last["from_ns"] + last["time_ns"]) // 2

    def has_last(bound, time_ns):
        rows = table(session, "csv", "counts", "--sum-cpus", bound, f"{time_ns}ns")
        return last["time_ns"] in [int(row["time_ns"]) for row in rows]

    assert has_last("--to", middle_ns + 1) and not has_last("--from", middle_ns + 1)
    assert has_last("--from", middle_ns - 1) and not has_last("--to", middle_ns - 1)
    shown = pmuctl.json("show", session, "--to", f"{last['time_ns'] - 1}ns")
    assert shown["range"]["events"][0]["count"] == shown["events"][0]["count"]


def test_a_rows_time_is_the_clock_at_the_end_of_its_interval(table, result):
    row = table(result["session"], "csv")[-1]
    elapsed = datetime.fromisoformat(row["time"]) - datetime.fromisoformat(result["started_at"])
    assert elapsed.total_seconds() == pytest.approx(result["elapsed_ns"] / SECOND, abs=1e-5)


def test_metrics_have_a_row_for_each_cpu_and_one_for_all(table, result):
    metric = result["metrics"][0]
    for name, options in ("metric_totals", []), ("metrics", ["--step", "1m"]):
        rows = table(result["session"], "csv", name, *options)
        assert [float(row["value"]) for row in rows] == \
            pytest.approx([metric["value"], *(cpu["value"] for cpu in metric["cpus"])])


def test_marks_and_threads_have_their_counts(table, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(5000))
    session = rpc.begin(events=["page-faults"], target={"pid": workload.pid, "per_thread": True})
    rpc.call("session.mark", session=session, label="idle")
    workload.work()
    rpc.call("session.mark", session=session, label="busy", units=5)
    rpc.stop(session)

    marks = table(session, "sqlite", "marks")
    assert [(row["label"], row["units"]) for row in marks] == [("idle", None), ("busy", "5")]
    assert sums(table(session, "sqlite", "mark_counts"), "mark") == \
        pytest.approx({(0,): 0, (1,): 5000}, abs=20)
    assert sums(table(session, "sqlite", "threads"), "tid") == \
        pytest.approx({(workload.pid,): 5000}, abs=20)


def test_the_manual_lists_every_table_with_its_columns(pmuctl, machine, result):
    pmuctl.run("export", result["session"], "-o", machine.directory / "run.db")
    manual = (SOURCE_ROOT / "docs/export.md").read_text()
    with contextlib.closing(sqlite3.connect(machine.directory / "run.db")) as db:
        for name, in db.execute("SELECT name FROM sqlite_schema WHERE name NOT GLOB '_*'"):
            columns = " ".join(f"`{row[1]}`" for row in db.execute(f"PRAGMA table_info({name})"))
            further = columns.removeprefix("`session` `run` ").removesuffix(" `rowid`")
            assert re.search(rf"^\| `{name}` \|.*\| {further} \|$", manual, re.M)


@pytest.mark.parametrize("options", [["-e", "page-faults", "-c", 1, "-g"],
                                     ["-e", "page-faults/period=1/,cpu-clock/freq=5000/"],
                                     ["--timebase", "cpu-clock", "-e", "page-faults", "-g"]])
def test_the_view_of_samples_gives_each_sample_whole(pmuctl, table, workloads, options):
    """These stacks fill more than one page. JSON Lines gets each sample in full."""
    session = pmuctl.json("record", *options, "--buffer", 1024, "--",
                          workloads.command("maze", 4000))["session"]
    for name in "samples", "sample_counts":
        assert table(session, "sqlite", name) == table(session, "jsonl", name)
    assert table(session, "sqlite", "samples LIMIT 1")


def test_the_view_of_samples_numbers_its_rows_as_a_table_does(pmuctl, machine, workloads):
    pmuctl.run("record", "-e", "page-faults", "-c", 1, "-g", "--", workloads.touch_pages(500))
    pmuctl.run("export", "last", "-o", machine.directory / "run.db")
    with contextlib.closing(sqlite3.connect(machine.directory / "run.db")) as db:
        times = [row[0] for row in db.execute("SELECT time_ns FROM samples")]
        pairs = "FROM samples a JOIN samples b ON b.rowid = a.rowid + 1"
        assert db.execute(f"SELECT a.rowid, b.time_ns {pairs} ORDER BY 1").fetchall() == \
            list(enumerate(times[1:], 1))
        plan = db.execute(f"EXPLAIN QUERY PLAN SELECT b.symbol {pairs}").fetchall()
        assert len(times) > 500 and sum("SCAN" in row[3] for row in plan) == 1


def test_distinct_samples_and_their_occurrences_give_all_samples(pmuctl, rpc, workloads):
    session = pmuctl.json("record", "-e", "page-faults", "-c", 1, "-g", "--",
                          workloads.touch_pages(500))["session"]
    page = rpc.call("session.samples", session=session, distinct=True, limit=400)
    numbers = iter(page["occurrences"])
    plain = rpc.call("session.samples", session=session, limit=400)["samples"]
    assert len(page["occurrences"]) == 5 * len(plain) and len(page["pcs"]) < 200
    for sample, (like, time_ns, period, pc, callers) in zip(plain, zip(*[numbers] * 5)):
        frame, pc = sample.pop("frame"), page["pcs"][pc - 1]
        stack = [pc["pc"], *("0x" + address for address in page["callers"][callers - 1].split())]
        assert sample == {**page["samples"][like], "time_ns": time_ns, "period": period,
                          "pc": pc["pc"], "stack": stack}
        assert pc["offset"] == frame["offset"]
        assert page["functions"][pc["function"]].items() <= frame.items()
    rpc.fails("invalid_params", "session.samples", session=session, distinct=True, with_places=True)


def test_64_bits_survive_and_unknown_is_not_zero(stand_in, machine):
    counts = {"odd": 2**53 + 1, "full": 2**64 - 1, "zero": 0, "unknown": None}
    gap = {"from_ns": 1, "to_ns": 2, "cause": "cpu_offline", "cpus": "0-1,3"}
    pmuctl = stand_in(Run(list(counts), 1, 1, lambda event, *_: counts[event], [gap]))

    for form in TABLE_FORMATS:
        for name in "counts", "totals":
            rows = read_table(pmuctl, machine.directory, 1, form, name)
            assert {row["event"]: row["count"] and int(row["count"]) for row in rows} == counts
            assert rows[-1]["quality"] == "not_counted"
        assert read_table(pmuctl, machine.directory, 1, form, "gaps")[0]["cpus"] == "0-1,3"

    records = pmuctl.run("export", 1, "-f", "trace", "--sum-cpus").json()["traceEvents"]
    assert {each["name"]: each["args"]["count"] for each in records if each["ph"] == "C"} == \
        {name: count for name, count in counts.items() if count is not None}
    assert [each["name"] for each in records if each["ph"] == "b"] == \
        ["unknown: not_counted", "gap: cpu_offline on CPU 0-1,3"]


def test_a_trimmed_run_is_said_not_to_sum(stand_in, machine):
    pmuctl = stand_in(Run(["cs"], 1, 10, lambda _, cpu, start, end: end - start, trimmed_s=4))
    assert "retention has trimmed the first 4 s" in pmuctl.run("export", 1).stderr
    assert pmuctl.run("export", 1, "--from", "4s").stderr == ""
    assert "do not sum" in read_table(pmuctl, machine.directory, 1, "sqlite", "session")[0]["notes"]


def test_a_run_that_began_after_the_time_asked_for_is_said_to(stand_in):
    pmuctl = stand_in(Run(["cs"], 1, 10, lambda *_: 1))

    def note(since):
        return pmuctl.run("export", 1, "--since", since, env={"TZ": "UTC"}).stderr

    assert "began only at 2026-01-31 12:00:00" in note("2026-01-31 11:59:59")
    assert note("2026-01-31 12:00") == ""


def test_a_run_that_goes_on_is_exported_up_to_now_and_said_to(pmuctl, rpc):
    session = rpc.begin(events=["cs"], interval_ms=1)
    wait_until(lambda: rpc.series(session), "an interval")
    finished = pmuctl.run("export", session)
    assert "still going" in finished.stderr and finished.stdout.count("\n") > 1
    assert pmuctl.run("export", session, "--from", "1h").stdout.count("\n") == 1


def test_users_text_is_no_formula_and_no_terminal_command(pmuctl, table, rpc):
    labels = {"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "a;-1": "a;'-1", 'x,"y"': 'x,"y"',
              "\t+1": "\\x09+1", "\x1b[2J\r\n\x9b": "\\x1b[2J\\x0d\\x0a\\xc2\\x9b", "日本": "日本"}
    session = rpc.begin(events=["cs"], target=SELF)
    for label in labels:
        rpc.call("session.mark", session=session, label=label)
    rpc.stop(session)

    assert [row["label"] for row in table(session, "csv", "marks")] == list(labels.values())
    for form in "jsonl", "sqlite":
        assert [row["label"] for row in table(session, form, "marks")] == list(labels)
    for options in ["-f", "jsonl", "--table", "marks"], ["-f", "trace"], ["-f", "html"]:
        assert not re.search("[\x1b\x9b\r]", pmuctl.run("export", session, options).stdout)


def test_a_trace_has_a_track_for_each_event_and_cpu_and_a_slice_for_each_mark(pmuctl, rpc):
    session = rpc.begin(events=["cs", "cs"], metrics=["context_switch_rate"], interval_ms=5)
    mark = rpc.call("session.mark", session=session, label="first")
    result = rpc.stop(session)
    records = pmuctl.run("export", session, "--format", "trace").json()["traceEvents"]

    processes = {each["pid"]: each["args"]["name"]
                 for each in records if each["name"] == "process_name"}
    tracks = collections.Counter()
    for point in (each for each in records if each["ph"] == "C"):
        tracks[processes[point["pid"]], point["name"]] += point["args"].get("count", 0)
    assert tracks[f"session {session}", "cs #2"] == result["events"][1]["count"]
    assert ("CPU 0", "context_switch_rate (/s)") in tracks
    assert [(each["name"], each["dur"]) for each in records if each["ph"] == "X"] == \
        [("first", pytest.approx(mark["time_ns"] / 1000))]


@pytest.mark.parametrize("form", [*TABLE_FORMATS, "trace", "html"])
def test_a_failed_write_fails_and_leaves_the_old_file(stand_in, machine, form):
    pmuctl = stand_in(Run(["cs"], 2, 100, lambda *_: 1))
    directory = machine.directory / "out"
    directory.mkdir()
    (directory / "old").write_text("good")

    for name in "old", "new":
        argv = pmuctl.argv("export", 1, "--format", form, "-o", directory / name)
        failed = machine.run(["prlimit", "--fsize=4096", *argv], check=False)
        assert failed.status == 1 and f"cannot write to {directory / name}" in failed.stderr
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"old": "good"}

    full = pmuctl.run("export", 1, "--format", form, "-o", "/dev/full", check=False)
    assert full.status == 1 and full.stderr.count("No space left on device") == 1


def test_ctrl_c_leaves_the_old_file(stand_in, machine):
    pmuctl = stand_in(Run(["cs"], 1, 10**9, lambda *_: 1))
    directory = machine.directory / "out"
    directory.mkdir()
    (directory / "run.csv").write_text("good")

    process = pmuctl.spawn("export", 1, "-o", directory / "run.csv")
    wait_until(lambda: any(path.stat().st_size > 4 for path in directory.iterdir()), "a draft")
    process.signal(signal.SIGINT)
    assert process.wait() == 128 + signal.SIGINT
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"run.csv": "good"}


def test_a_replaced_file_keeps_its_mode_and_the_link_to_it(pmuctl, machine, result):
    file, link = machine.directory / "file", machine.directory / "link.csv"
    file.touch(0o640)
    link.symlink_to(file)
    pmuctl.run("export", result["session"], "-o", link)
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert file.read_text() == pmuctl.run("export", result["session"]).stdout


def test_sqlite_goes_through_a_pipe_and_leaves_nothing_behind(pmuctl, machine, result):
    scratch = machine.directory / "scratch"
    scratch.mkdir()
    piped = pmuctl.run("export", result["session"], "-f", "sqlite", env={"TMPDIR": scratch})
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(piped.output[0])
        assert db.execute("SELECT session FROM session").fetchall() == [(result["session"],)]
    assert not any(scratch.iterdir())


@pytest.mark.plain
def test_an_export_streams(stand_in, machine, size):
    """As parsed JSON, the small size would take three times this limit."""
    n_seconds = size(800, 20_000)
    pmuctl = stand_in(Run(["cs"], 256, n_seconds, lambda *_: 1))
    argv = pmuctl.argv("export", 1, "-o", machine.directory / "run.csv")
    machine.run(["prlimit", f"--data={48 << 20}", *argv], timeout=600)
    with open(machine.directory / "run.csv") as file:
        assert sum(1 for _ in file) == 1 + 256 * n_seconds


def test_what_cannot_be_exported_is_refused_with_the_cause(pmuctl, machine, rpc):
    staged, counted = rpc.stage(events=["cs"]), rpc.stop(rpc.begin(events=["cs"]))["session"]
    for arguments, status, words in [
        ([staged], 1, "has not run yet"),
        ([counted, "-f", "xlsx"], 2, "folded"),
        ([counted, "-o", machine.directory / "run.xlsx"], 2, "--format is needed"),
        ([counted, "--table", "count"], 2, "mark_counts"),
        ([counted, "-f", "html", "--table", "gaps"], 2, "--table does not apply to html"),
        ([counted, "--table", "totals", "--from", "1s"], 2, "a time range does not apply"),
        ([counted, "-C", "0"], 2, "a filter for samples does not apply"),
        ([counted, "-f", "svg", "--json"], 2, "exclude each other"),
        ([counted, "-f", "pprof"], 1, "has no samples"),
        ([counted, "--table", "samples"], 1, "has no samples"),
    ]:
        failed = pmuctl.run("export", arguments, check=False)
        assert (failed.status, failed.stdout) == (status, "") and words in failed.stderr
    assert not (machine.directory / "run.xlsx").exists()
