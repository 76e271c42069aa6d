"""A row for each cgroup: in results, the series, pmuctl and the exporter."""

import csv
import json

import pytest

from harness import wait_until
from harness.rpc import RpcError

pytestmark = pytest.mark.root


@pytest.fixture
def tree(machine, cgroup, workloads):
    class Tree:
        name = cgroup.name

        def make(self, *paths):
            machine.run(["mkdir", "-p", *(cgroup / path for path in paths)])

        def remove(self, path):
            machine.run(f"until rmdir {cgroup / path}; do sleep 0.01; done")

        def worker(self, path, n_pages):
            workload = workloads.waiting(workloads.touch_pages(n_pages))
            machine.run(f"echo {workload.pid} >{cgroup / path}/cgroup.procs")
            return workload

        def counts(self, span):
            return {row["cgroup"].removeprefix(f"{self.name}/"): row["events"][0]["count"]
                    for row in span["cgroups"]}

    return Tree()


def qualities(span):
    return [row["events"][0]["quality"] for row in span["cgroups"]]


def test_each_cgroup_is_counted_with_those_below_it(rpc, tree):
    tree.make("a/x/deep", "a/y", "b", "idle")
    workers = [tree.worker(*job) for job in [("a/x/deep", 1000), ("a/y", 2000), ("b", 4000),
                                             (".", 500)]]
    session = rpc.begin(events=["page-faults"], target={"cgroup": tree.name, "per_cgroup": True})
    for worker in workers:
        worker.work()
    result = rpc.stop(session)

    counts = tree.counts(result)
    assert counts == pytest.approx({"a": 3000, "a/x": 1000, "a/y": 2000, "b": 4000, "idle": 0},
                                   abs=20)
    assert set(qualities(result)) == {"exact"}
    other = result["other_cgroups"]["events"][0]["count"]
    assert other == pytest.approx(500, abs=20)
    assert counts["a"] + counts["b"] + other == result["events"][0]["count"]


def test_cgroups_that_come_and_go_keep_their_rows_and_intervals(daemon, rpc, tree):
    session = rpc.begin(events=["page-faults"], target={"cgroup": f"{tree.name}/job-*"},
                        interval_ms=20)
    tree.make("job-1", "unmatched")
    wait_until(lambda: tree.counts(rpc.read(session)) == {"job-1": 0}, "its row")
    worker = tree.worker("job-1", 3000)
    worker.work()
    worker.exit()
    n_open = rpc.call("pmu.status")["cost"]["counters"]
    tree.remove("job-1")
    wait_until(lambda: rpc.call("pmu.status")["cost"]["counters"] < n_open, "its close")

    daemon.suspend()
    tree.make("job-2")
    late = tree.worker("job-2", 1000)
    late.work()
    daemon.resume()
    wait_until(lambda: "job-2" in tree.counts(rpc.read(session)), "the late row")
    late.work()
    result = rpc.stop(session)
    assert tree.counts(result) == pytest.approx({"job-1": 3000, "job-2": 1000}, abs=30)
    assert qualities(result) == ["exact", "partial"]

    daemon.restart()
    rpc = daemon.connect()
    assert rpc.get(session)["cgroups"] == result["cgroups"]
    whole, = rpc.call("session.series", session=session, cgroups=True, step_ns=10**12)["intervals"]
    assert (tree.counts(whole), qualities(whole)) == (tree.counts(result), qualities(result))
    each = rpc.call("session.series", session=session, cgroups=True)["intervals"]
    assert sum(tree.counts(span).get("job-1", 0) for span in each) == tree.counts(result)["job-1"]


def test_cgroups_beyond_the_budget_are_in_the_totals_and_said_to_be_left_out(rpc, tree):
    tree.make("a", "b", "c")
    worker = tree.worker("c", 2000)
    session = rpc.begin(events=["page-faults"],
                        target={"cgroup": f"{tree.name}/*", "max_cgroups": 2})
    worker.work()
    result = rpc.read(session)
    assert tree.counts(result) == {"a": 0, "b": 0} and result["other_cgroups"]["left_out"] == 1
    assert result["other_cgroups"]["events"][0]["count"] == pytest.approx(2000, abs=20)

    for gone, new in zip("abde", "defg"):
        tree.make(new)
        tree.remove(gone)
    wait_until(lambda: {"f", "g"} & set(tree.counts(rpc.read(session))), "a newcomer")
    assert len(rpc.stop(session)["cgroups"]) <= 4


def test_a_pause_makes_the_rows_partial(rpc, tree):
    tree.make("a")
    worker = tree.worker("a", 1000)
    session = rpc.begin(events=["page-faults"], target={"cgroup": f"{tree.name}/*"},
                        claim="background")
    exclusive = rpc.begin(events=[], claim="exclusive", attached=True)
    worker.work()
    rpc.stop(exclusive)
    worker.work()
    result = rpc.stop(session)
    assert tree.counts(result) == pytest.approx({"a": 1000}, abs=20)
    assert qualities(result) == ["partial"]


def test_a_depth_without_rows_is_refused(rpc):
    with pytest.raises(RpcError, match="'depth' needs 'per_cgroup'"):
        rpc.stage(target={"cpus": "all", "depth": 2})


def test_stat_and_the_exports_have_the_rows(pmuctl, machine, cgroup, tree, workloads):
    tree.make("small", "large")
    script = "; ".join(f"(echo 0 >{cgroup / name}/cgroup.procs; exec {' '.join(command)})"
                       for name, command in [("small", workloads.touch_pages(1000)),
                                             ("large", workloads.touch_pages(5000))])
    report = pmuctl.run("stat", "-e", "page-faults", "-G", tree.name, "--per-cgroup",
                        "--", "sh", "-c", script).stderr
    assert report.rindex("/large") < report.rindex("/small") < report.index("(other)")

    lines = pmuctl.run("stat", "-x,", "-e", "page-faults", "-G", f"{tree.name}/*",
                       "--", "sh", "-c", script).stderr
    assert {row[3].split("/")[1]: int(row[0]) for row in csv.reader(lines.splitlines())} == \
        pytest.approx({"small": 1000, "large": 5000}, abs=200)

    expected = tree.counts(pmuctl.json("show", "last"))
    assert expected == pytest.approx({"small": 1000, "large": 5000}, abs=200)
    for table in "cgroup_totals", "cgroup_counts":
        sums = dict.fromkeys(expected, 0)
        text = pmuctl.run("export", "last", "--format", "csv", "--table", table).stdout
        for row in csv.DictReader(text.splitlines()):
            sums[row["cgroup"].split("/")[1]] += int(row["count"])
        assert sums == expected

    records = json.loads(pmuctl.run("export", "last", "--format", "trace").stdout)["traceEvents"]
    pid, = (each["pid"] for each in records
            if each.get("args", {}).get("name") == f"{tree.name}/large")
    assert sum(each["args"]["count"] for each in records
               if each["pid"] == pid and each["ph"] == "C") == expected["large"]


def test_the_exporter_has_a_bounded_number_of_series(daemon, pmuctl, rpc, tree):
    tree.make("a", "b", "c")
    worker = tree.worker("a", 1000)
    daemon.reload(f"[session units]\nevents = page-faults\ncgroup = {tree.name}/*\n")
    wait_until(lambda: rpc.call("pmu.status")["running"], "the session")
    worker.work()

    page = pmuctl.run("exporter", "--once", "--max-cgroup-series", "4").stdout
    series = dict(line.rsplit(" ", 1) for line in page.splitlines() if "cgroup" in line)
    key = 'pmud_cgroup_event_total{session="units",cgroup="%s/%s",level="0",event="page-faults"}'
    assert float(series[key % (tree.name, "a")]) == pytest.approx(1000, abs=20)
    assert key % (tree.name, "b") in series and key % (tree.name, "c") not in series
    assert float(series['pmud_session_cgroups_left_out{session="units"}']) == 1
