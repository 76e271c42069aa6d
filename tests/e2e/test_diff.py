"""pmuctl diff."""

import os

import pytest

from harness import wait_until
from harness.mock import Mock
from harness.recording import record


@pytest.fixture
def measure(pmuctl, workloads):
    def run(name, n_pages, *options):
        pmuctl.run("stat", "--name", name, *options, "--", workloads.touch_pages(n_pages))

    return run


@pytest.fixture
def plant(rpc):
    """Stores a run for each count, which is all that the region `work` then has."""
    def store(name, counts, **details):
        session = rpc.stage(name=name, events=["page-faults"], target={"self": True})
        for count in counts:
            rpc.start(session)
            rpc.call("session.add_regions", session=session, tid=os.getpid(), regions=[
                {"name": "work", "calls": 10, "events": [{"count": count, **details}]}])
            rpc.stop(session)

    return store


def row(comparison, kind, name, place=None):
    (found,) = [row for row in comparison[kind] if (row["name"], row.get("place")) == (name, place)]
    return found


def gate(pmuctl, *arguments):
    finished = pmuctl.run("diff", "--json", *arguments, check=False)
    (judged,) = finished.json()["gates"]
    assert finished.status == (0 if judged["outcome"] == "passed" else 1)
    return judged["outcome"], judged["reason"]


@pytest.mark.plain
def test_a_planted_rise_fails_the_gate_and_no_change_passes_ten_times_in_ten(pmuctl, measure):
    for _ in range(10):
        for name, n_pages in ("before", 10_000), ("same", 10_000), ("more", 10_500):
            measure(name, n_pages)
        assert gate(pmuctl, "before", "same", "--fail-above", "page-faults=2%")[0] == "passed"
        assert gate(pmuctl, "before", "more", "--fail-above", "page-faults=2%")[0] == "failed"


def test_the_table_gives_the_change_and_every_gate(pmuctl, measure):
    measure("a", 2000, "-r", 3)
    measure("b", 4000, "-r", 3)
    change = row(pmuctl.json("diff", "a", "b"), "events", "page-faults")
    assert change["change"] == pytest.approx(2000, rel=0.15)

    finished = pmuctl.run("diff", "a", "b", "--fail-above=page-faults=500%",
                          "--fail-above=page-faults=10%", check=False)
    (line, *gates) = [line for line in finished.stdout.splitlines() if line.startswith("page-f")]
    assert f"+{change['change']:,.0f}" in line and line.endswith("higher")
    assert "passed" in gates[0] and "failed" in gates[1]
    assert "Warning" not in finished.stdout
    assert finished.status == 1 and "the gate on page-faults failed" in finished.stderr


def test_the_interval_is_welchs(pmuctl, plant):
    """Student's sleep data, times 10, plus 100: R's t.test gives -3.3654832 to 0.2054832."""
    plant("a", [107, 84, 98, 88, 99, 134, 137, 108, 100, 120])
    plant("b", [119, 108, 111, 101, 99, 144, 155, 116, 146, 134])
    work = row(pmuctl.json("diff", "a", "b"), "regions", "page-faults", "work")
    assert work["change"] - work["margin"] == pytest.approx(-2.054832)
    assert work["change"] + work["margin"] == pytest.approx(33.654832)
    assert work["verdict"] == "noise"
    assert gate(pmuctl, "a", "b", "--fail-above", "page-faults@work=2%") == \
        ("failed", "it rose by 14.70%, which may be noise")

    single = row(pmuctl.json("diff", "a.1", "b.2"), "regions", "page-faults", "work")
    assert (single["change"], single["margin"], single["verdict"]) == (1, None, "untested")


def test_a_gate_has_a_direction_and_a_sharp_edge(pmuctl, plant):
    plant("s", [1000, 1070, 1071, 0])
    for a, b, option, outcome in [(1, 2, "above", "passed"), (1, 3, "above", "failed"),
                                  (1, 3, "below", "passed"), (1, 4, "below", "failed"),
                                  (4, 1, "above", "failed"), (4, 4, "above", "passed")]:
        limit = f"--fail-{option}=page-faults@work=7%"
        assert gate(pmuctl, f"s.{a}", f"s.{b}", limit)[0] == outcome


def test_a_gate_never_passes_on_what_it_cannot_see(pmuctl, rpc, measure, plant):
    measure("a", 0, "-e", "page-faults,task-clock")
    measure("b", 0, "-e", "page-faults")
    plant("whole", [5, 5])
    plant("holed", [5, None])
    plant("partial", [5], quality="partial")
    rpc.begin(name="live", events=["page-faults"], target={"pid": os.getpid()})

    for a, b, name, reason in [
            ("a", "b", "pagefaults", "did you mean 'page-faults'"),
            ("a", "b", "task-clock", "not in B"),
            ("whole", "holed", "page-faults@work", "not counted in B"),
            ("partial", "whole", "page-faults@work", "partial in A"),
            ("a", "live", "page-faults", "B has an unfinished run")]:
        outcome, given = gate(pmuctl, a, b, f"--fail-above={name}=1000%")
        assert outcome == "undecided" and reason in given


@pytest.mark.no_pmu
def test_a_gate_on_an_unsupported_event_says_why_it_fails(pmuctl, measure):
    measure("a", 0, "-e", "instructions")
    outcome, reason = gate(pmuctl, "a", "a", "--fail-above", "instructions=2%")
    assert outcome == "undecided" and "no hardware PMU" in reason


def test_bad_arguments_are_named(pmuctl, rpc):
    for limit in "x", "x=2", "=2%", "x=%", "x=-2%", "x=nan%", "x=1.2.3%", "x=2%%":
        refused = pmuctl.run("diff", 1, 2, "--fail-above", limit, check=False)
        assert refused.status == 2 and f"'{limit}' is not NAME=PERCENT%" in refused.stderr

    session = rpc.stage(target={"cpus": "all"})
    assert "has no run" in pmuctl.run("diff", session, session, check=False).stderr


def test_a_region_under_rotation_is_extrapolated_and_says_so(pmuctl, plant):
    plant("all", [1000])
    plant("some", [400], calls=4)
    work = row(pmuctl.json("diff", "all", "some"), "regions", "page-faults", "work")
    assert (work["change"], work["b"]["quality"]) == (0, "scaled")


def test_phases_are_compared_in_counts_and_shares(pmuctl, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1000))
    for name, phases in ("a", ["load", "query"]), ("b", ["load", "query", "query", "query"]):
        session = rpc.begin(name=name, events=["page-faults"], target={"pid": workload.pid})
        for label in phases:
            workload.work()
            rpc.call("session.mark", session=session, label=label)
        rpc.stop(session)

    query = row(pmuctl.json("diff", "a", "b"), "phases", "page-faults", "query")
    assert query["relative_change"] == pytest.approx(2, rel=0.2)
    assert (query["a"]["share"], query["b"]["share"]) == pytest.approx((0.5, 0.75), abs=0.05)


def test_twice_the_work_at_a_lower_cost_is_lower_per_unit(pmuctl, rpc, workloads):
    for name, n_pages, n_units in ("a", 4000, 4000), ("b", 7600, 8000):
        workload = workloads.waiting(workloads.touch_pages(n_pages))
        session = rpc.begin(name=name, events=["page-faults"], target={"pid": workload.pid})
        rpc.call("session.mark", session=session, label="idle")
        workload.work()
        rpc.call("session.mark", session=session, label="load", units=n_units)
        rpc.stop(session)

    comparison = pmuctl.json("diff", "a", "b")
    for place in None, "load":
        cost = row(comparison, "per_unit", "page-faults/unit", place)
        assert (cost["a"]["mean"], cost["b"]["mean"]) == pytest.approx((1, 0.95), abs=0.005)
    assert "4,000 units of work and B did 8,000" in comparison["warnings"][0]["message"]
    assert gate(pmuctl, "a", "b", "--fail-above=page-faults/unit=1%")[0] == "passed"
    assert gate(pmuctl, "a", "b", "--fail-below=page-faults/unit@load=1%")[0] == "failed"
    outcome, reason = gate(pmuctl, "a", "b", "--fail-above=page-faults=1%")
    assert outcome == "failed" and "per unit it fell by" in reason


def test_sides_may_be_time_ranges_of_one_run(pmuctl, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(1000))
    session = rpc.begin(name="me@home", target={"pid": workload.pid}, interval_ms=10,
                        events=[{"event": "page-faults", "period": 1, "pc": True}])

    def now_ns():
        return rpc.call("session.read", session=session)["elapsed_ns"]

    def pause():
        end_ns = now_ns() + 50_000_000
        wait_until(lambda: now_ns() > end_ns)
        return end_ns

    workload.work()
    middle_ns = pause()
    pause()
    workload.work()
    workload.work()
    rpc.stop(session)

    comparison = pmuctl.json("diff", f"me@home@..{middle_ns}ns", f"me@home@{middle_ns}ns..")
    for found in comparison["events"][0], comparison["symbols"][0]:
        assert (found["a"]["mean"], found["b"]["mean"]) == pytest.approx((1000, 2000), abs=15)
    assert "runs" not in [warning["about"] for warning in comparison["warnings"]]
    assert "begins after" in pmuctl.run("diff", session, f"{session}@1h..", check=False).stderr


def test_with_children_a_caller_that_has_gone_comes_first(daemon, machine, rpc, workloads):
    """Simulated: plan() did nothing itself, and its callees are many and small."""
    def plant_rows(method, result):
        if method == "session.profile":
            planned = 260 if result["session"] == 1 else 0
            rows = [("main", 0, 740 + planned), ("run", 740, 740), ("plan", 0, planned),
                    *((f"step{i}", planned // 26, planned // 26) for i in range(26))]
            result.update(period=740 + planned, next=None, rows=[
                {**result["rows"][0], "name": name, "period": own, "total_period": total}
                for name, own, total in rows])

    for _ in range(2):
        record(machine, rpc, workloads.touch_pages(10),
               [{"event": "page-faults", "period": 1, "callchain": True}])
    with Mock(daemon, plant_rows) as mock:
        first = mock.pmuctl.json("diff", 1, 2, "--children")["symbols"][0]
    assert (first["place"], first["a"]["share"], first["b"]["share"]) == ("plan", 0.26, 0)


@pytest.mark.parametrize("by, place", [("object", "touch-pages"), ("process", "touch-pages"),
                                       ("stack", ";main;")])
def test_profiles_are_compared_by_other_things(machine, pmuctl, rpc, workloads, by, place):
    for n_pages in 1000, 3000:
        record(machine, rpc, workloads.touch_pages(n_pages),
               [{"event": "page-faults", "period": 1, "callchain": True}])
    first = pmuctl.json("diff", 1, 2, "--by", by)["symbols"][0]
    assert place in first["place"] and first["change"] == pytest.approx(2000, abs=20)


def test_symbols_are_compared_in_counts_and_shares(machine, pmuctl, rpc, workloads):
    faults = [{"event": "page-faults", "period": 1, "pc": True}]
    for name, command in [("a", workloads.touch_pages(1000)), ("b", workloads.touch_pages(3000)),
                          ("other", workloads.loop(0))]:
        record(machine, rpc, command, faults, name=name)

    first = pmuctl.json("diff", "a", "b")["symbols"][0]
    assert first["change"] == pytest.approx(2000, rel=0.15)
    assert 0.3 < first["a"]["share"] < first["b"]["share"] < 1
    gone = row(pmuctl.json("diff", "b", "other"), "symbols", "page-faults", first["place"])
    assert (gone["b"]["mean"], gone["relative_change"]) == (0, -1)
    assert "that changed less" in pmuctl.run("diff", "a", "b", "--limit=1").stdout


def test_symbols_of_one_side_only_come_largest_first(machine, pmuctl, rpc, workloads, measure):
    measure("counted", 0)
    record(machine, rpc, workloads.touch_pages(1000),
           [{"event": "page-faults", "period": 1, "callchain": True}])

    shares = [symbol["b"]["share"] for symbol in pmuctl.json("diff", "counted", "last")["symbols"]]
    assert shares[0] > 0.5 > shares[-1] and shares == sorted(shares, reverse=True)


def test_it_warns_of_other_machines_configs_and_quality(daemon, measure):
    def move_second_session(method, result):
        if method == "session.get" and result["name"] == "b":
            result["provenance"]["cpu_model"] = "Z80\x1b[2J"
            result["events"][0]["quality"] = "scaled"

    measure("a", 0, "-e", "page-faults")
    measure("b", 0, "-e", "page-faults", "--claim", "exclusive")
    with Mock(daemon, move_second_session) as mock:
        warnings = mock.pmuctl.json("diff", "a", "b")["warnings"]
        table = mock.pmuctl.run("diff", "a", "b").stdout
    assert [warning["about"] for warning in warnings] == ["machine", "config", "quality"]
    assert "Z80\\x1b[2J" in table and "shared against exclusive" in table
    assert "page-faults is exact in A, but scaled in B" in table


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_the_gate_sees_three_percent_more_instructions(pmuctl, workloads):
    for name, n_instructions in ("a", 20_000_000), ("b", 20_600_000):
        pmuctl.run("stat", "--name", name, "-e", "instructions:u", "--",
                   workloads.loop(n_instructions))
    assert gate(pmuctl, "a", "b", "--fail-above", "instructions:u=2%")[0] == "failed"
    assert gate(pmuctl, "a", "b", "--fail-above", "instructions:u=4%")[0] == "passed"
