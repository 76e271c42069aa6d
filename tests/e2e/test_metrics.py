"""Metrics: their values, their reasons, and definitions of one's own."""

import json
import re
import signal

import pytest

from harness import SOURCE_ROOT, wait_until

MANUAL = (SOURCE_ROOT / "docs/metrics.md").read_text()


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def measure(rpc, waiting, **config):
    session = rpc.begin(target={"pid": waiting.pid}, **config)
    waiting.work()
    return rpc.stop(session)


def define(daemon, text, name="mine.json"):
    directory = daemon.directory / "metrics.d"
    daemon.machine.run(["mkdir", "-p", "-m", "755", directory])
    daemon.machine.write(directory / name, text)


def one_metric(formula):
    return json.dumps({"metrics": [{"name": "mine", "formulas": [formula]}]})


def test_a_rate_is_the_work_over_the_time_of_each_span(rpc, workloads):
    toucher = workloads.waiting(workloads.touch_pages(5_000))
    session = rpc.begin(metrics=["page_fault_rate"], target={"pid": toucher.pid}, interval_ms=10)
    toucher.work()
    rpc.call("session.mark", session=session, label="work")
    result = rpc.stop(session)

    def faults(*spans):
        return sum(span["metrics"][0]["value"] * (span["time_ns"] - span["from_ns"]) / 1e9
                   for span in spans if span["time_ns"] > span["from_ns"])

    assert result["metrics"][0]["quality"] == "exact"
    total = result["metrics"][0]["value"] * result["elapsed_ns"] / 1e9
    assert total == pytest.approx(5_000, abs=50)
    assert faults(*rpc.series(session)) == pytest.approx(total)
    assert faults(rpc.get(session)["marks"][0]) == pytest.approx(5_000, abs=50)


@pytest.mark.root
@pytest.mark.punctual(stall_ms=50)
def test_a_cpu_target_has_a_value_for_each_cpu(make_daemon):
    daemon = make_daemon("")
    define(daemon, one_metric("[cpu-clock] / 1e9 / seconds"))
    rpc = daemon.start().connect()
    [metric] = rpc.wait(rpc.begin(metrics=["mine"], duration_ms=300))["metrics"]

    assert len(metric["cpus"]) == rpc.call("pmu.properties")["cpus"]["count"]
    assert [cpu["value"] for cpu in metric["cpus"]] == pytest.approx([1] * len(metric["cpus"]), 0.2)
    assert metric["value"] == pytest.approx(sum(cpu["value"] for cpu in metric["cpus"]))


def test_obvious_metrics_come_only_when_wanted(rpc, workloads):
    burner = workloads.waiting(workloads.burn(20))
    with_auto = measure(rpc, burner, events=["task-clock"], auto_metrics=True)
    without = measure(rpc, burner, events=["task-clock"], auto_metrics=False)

    [metric] = with_auto["metrics"]
    assert metric["name"] == "cpus_utilized"
    assert metric["value"] * with_auto["elapsed_ns"] == pytest.approx(
        with_auto["events"][0]["count"])
    assert without["metrics"] == []


@pytest.mark.no_pmu
def test_ipc_explains_itself_without_a_pmu(rpc, workloads):
    [metric] = measure(rpc, workloads.waiting(workloads.burn(1)), metrics=["ipc"])["metrics"]
    [listed] = rpc.call("pmu.metrics", match="IPC")["metrics"]

    assert (metric["value"], metric["quality"]) == (None, "unsupported")
    assert "no hardware PMU" in metric["reason"]
    assert (listed["works"], listed["reason"]) == (False, metric["reason"])


@pytest.mark.guest
def test_the_emulator_runs_one_instruction_per_cycle_and_nanosecond(rpc, workloads, one_cpu):
    looper = workloads.waiting(workloads.loop(20_000_000))
    result = measure(rpc, looper, metrics=["ipc", "ipc:u", "ghz", "branch"])
    metrics = by_name(result["metrics"])

    for name in "ipc", "ipc:u", "ghz":
        assert metrics[name]["value"] == pytest.approx(1, rel=0.02)
        assert metrics[name]["quality"] == "exact"
    assert "does not have this event" in metrics["branch_miss_ratio"]["reason"]


def test_an_unknown_metric_gets_the_nearest_name(rpc):
    error = rpc.fails("invalid_params", "session.stage",
                      config={"metrics": ["shed"], "target": {"self": True}})
    assert "Did you mean 'sched'?" in str(error)


def test_the_manual_lists_every_metric_and_bundle(rpc):
    listing = rpc.call("pmu.metrics")
    for entry in listing["metrics"] + listing["bundles"]:
        assert f"`{entry['name']}`" in MANUAL
    assert by_name(listing["bundles"])["sched"]["works"]


def test_the_manuals_example_works_with_a_bom_and_crlf(make_daemon, workloads):
    [example] = re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL)
    daemon = make_daemon("")
    define(daemon, "\ufeff" + example.replace("\n", "\r\n"))
    define(daemon, "not read", name="mine.json.bak")
    toucher = workloads.waiting(workloads.touch_pages(1_000))

    result = measure(daemon.start().connect(), toucher, metrics=["paging"])
    faults, cpu_ns = (event["count"] for event in result["events"][:2])
    assert result["metrics"][0]["value"] == pytest.approx(1e9 * faults / cpu_ns)


def test_a_reload_changes_new_sessions_and_no_stored_result(daemon, rpc, workloads):
    burner = workloads.waiting(workloads.burn(1))
    define(daemon, one_metric("[dummy] + 1"))
    daemon.reload("")
    first = measure(rpc, burner, metrics=["mine"])

    define(daemon, one_metric("1 / [dummy]"))
    daemon.reload("")
    [second] = measure(rpc, burner, metrics=["mine"])["metrics"]
    assert (second["value"], second["quality"]) == (None, "exact")

    daemon.restart()
    assert daemon.connect().get(first["session"])["metrics"][0]["value"] == 1


def test_a_broken_file_is_named_and_changes_nothing(daemon, rpc, machine):
    define(daemon, one_metric("[dummy]"))
    daemon.reload("")
    define(daemon, one_metric("[dummy] +"))
    daemon.process.signal(signal.SIGHUP)
    wait_until(lambda: "mine.json" in daemon.log, "the reload to fail")
    checked = machine.run([machine.pmud, "--check-config", "--config", daemon.config], check=False)

    assert rpc.call("pmu.metrics", match="mine")["metrics"][0]["formula"] == "[dummy]"
    assert checked.status == 1
    for log in daemon.log, checked.stderr:
        assert "metrics.d/mine.json: metric 'mine': a number" in log


def test_a_configured_sessions_metrics_are_checked(make_daemon, machine):
    daemon = make_daemon("[session watch]\nmetrics = shed\n")
    checked = machine.run([machine.pmud, "--check-config", "--config", daemon.config], check=False)
    assert "pmud.conf:1: unknown metric 'shed'" in checked.stderr
