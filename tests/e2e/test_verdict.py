"""What a profile says of its own shortfalls, and how they are remedied."""

import contextlib
import sqlite3

import pytest

from harness import wait_until
from harness.machine import User
from harness.recording import CLOCK, launch, record, rows, samples

FAULTS = {"event": "page-faults", "period": 1, "callchain": True}
SLOW_CLOCK = {"event": "cpu-clock", "period": 4_000_000, "pc": True}
DEEP = """
static void down(int n) { if (n) down(n - 1); else for (volatile int i = 0; i < 2e7; i++); }
int main(void) { down(2000); }
"""


def many_short_then(command):
    return ["sh", "-c", 'for i in $(seq 400); do /bin/true; done; "$@"', "sh", *command]


def causes(profile):
    return {each["cause"]: each["share"] for each in profile["verdict"]["shortfalls"]}


def compiled(machine, name, source, *flags):
    machine.write(machine.directory / f"{name}.c", source)
    machine.run(["cc", "-O0", *flags, "-o", machine.directory / name,
                 machine.directory / f"{name}.c"])
    return machine.directory / name


def test_a_sound_profile_has_no_shortfall(pmuctl, rpc, workloads):
    recorded = pmuctl.run("record", "-e", "page-faults", "-c", 1, "--buffer", 2048, "--call-graph",
                          "fp", "--", workloads.touch_pages(5000))
    verdict = rpc.call("session.profile", session="last")["verdict"]
    assert verdict["shortfalls"] == [] and verdict["sampled_share"] == 1
    assert verdict["named_share"] > 0.95 and verdict["whole_stack_share"] > 0.95
    assert "Note" not in recorded.stderr + pmuctl.run("report", "last").stdout


def test_what_short_processes_count_is_shown_as_unsampled(machine, pmuctl, rpc, workloads):
    # Each /bin/true makes far fewer faults than one period.
    recorded = pmuctl.run("record", "-e", "page-faults", "-c", 200, "--",
                          many_short_then(workloads.touch_pages(10_000)))
    event = rpc.get("last")["events"][0]
    profile = rpc.call("session.profile", session="last")
    assert profile["unsampled_period"] == event["unsampled"]
    assert event["unsampled"] == event["count"] - 200 * event["samples"]
    assert causes(profile)["short_tasks"] == pytest.approx(event["unsampled"] / event["count"])
    assert rows(rpc, "last")["touch_pages"]["self_share"] == pytest.approx(
        10_000 / event["count"], rel=0.05)

    report, export = pmuctl.run("report", "last"), pmuctl.run("export", "last", "-f", "folded")
    assert "[unsampled]" in report.stdout
    assert f"[unsampled] {event['unsampled'] // 200}\n" in export.stdout
    for told in recorded.stderr, report.stdout, export.stderr:
        assert "--short-lived" in told

    part = rpc.call("session.profile", session="last", to_ns=samples(rpc, "last")[-1]["time_ns"])
    assert part["unsampled_period"] == 0 and "short_tasks" in causes(part)


@pytest.mark.root
def test_a_user_samples_their_short_processes_and_nobody_elses(make_daemon, machine, workloads):
    user = User(1234)
    rpc = make_daemon("[access]\nusers = 1234\n").start().connect(user)
    other = machine.spawn(workloads.burn(60_000))
    result = record(machine, rpc, many_short_then(workloads.command("shares", 40)),
                    [{**SLOW_CLOCK, "short_lived": True}], user)
    other.kill()

    processes = {each["process"] for each in samples(rpc, result["session"])}
    assert {"true", "shares"} <= processes <= {"sh", "seq", "true", "shares"}
    assert result["events"][0]["unsampled"] < 0.35 * result["events"][0]["count"]
    assert all(each["pc"] is None for each in samples(rpc, result["session"])
               if each["frame"]["object"] == "[kernel]")


@pytest.mark.parametrize("event, config, words", [
    (FAULTS, {}, "takes a sampled cpu-clock"),
    ({**SLOW_CLOCK, "period": 20_000}, {}, "10,000 Hz"),
    (SLOW_CLOCK, {"target": {"cpus": "all"}}, "do not need it"),
    (SLOW_CLOCK, {"claim": "background"}, "cannot pause"),
])
def test_short_lived_is_refused_where_it_cannot_work(rpc, workloads, event, config, words):
    target = {"pid": workloads.waiting(workloads.burn(1)).pid}
    error = rpc.fails("invalid_params", "session.stage", config={
        "events": [{**event, "short_lived": True}], "target": target, **config})
    assert words in str(error)


def test_stacks_that_are_too_deep_and_code_without_names_say_so(machine, rpc):
    session = record(machine, rpc, [compiled(machine, "deep", DEEP, "-s")], [CLOCK])["session"]
    profile = rpc.call("session.profile", session=session, by="stack")
    assert causes(profile)["too_deep"] > 0.7 and causes(profile)["no_symbols"] > 0.7
    assert profile["verdict"]["whole_stack_share"] < 0.3 > profile["verdict"]["named_share"]
    assert profile["rows"][0]["name"].startswith("deep;[truncated];")


def test_rows_come_in_the_order_of_their_shares(machine, rpc, workloads):
    events = [{"event": "page-faults", "frequency": 2000, "callchain": True}]
    session = record(machine, rpc, workloads.touch_pages(30_000), events)["session"]
    for order in "self", "total":
        shares = [row[f"{order}_share"] for row in rpc.pages(
            "session.profile", "rows", session=session, sort=order, limit=3)]
        assert shares == sorted(shares, reverse=True)
    assert shares[0] > 0.9


@pytest.mark.slow
def test_names_go_with_their_segment_and_a_span_reads_no_other(make_daemon, machine, workloads):
    daemon = make_daemon("[retention]\nmax_size = 2M\n").start()
    rpc = daemon.connect()

    def ask(sql):
        with contextlib.closing(sqlite3.connect(daemon.database, timeout=60)) as database, database:
            return (database.execute(sql).fetchone() or [None])[0]

    session, process = launch(machine, rpc, workloads.command("maze", 10**9), [FAULTS])
    wait_until(lambda: (ask("SELECT min(segment) FROM sample_names") or 0) > 1, "names to expire")
    process.kill()
    rpc.stop(session)

    last = "(SELECT max(segment) FROM sample_chunks)"
    from_ns = ask(f"SELECT min(first_ns) FROM sample_chunks WHERE segment = {last}") + 1
    for table in "sample_names", "sample_dictionaries", "sample_chunks":
        ask(f"UPDATE {table} SET data = x'00' WHERE segment < {last}")
    assert rpc.call("session.profile", session=session, from_ns=from_ns)["verdict"][
        "named_share"] > 0.9
