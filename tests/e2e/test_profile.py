"""Always-on profiles: samples beside the counts, and what becomes of them."""

import pytest

from harness import wait_until
from harness.recording import rows, samples

pytestmark = pytest.mark.root


def join(machine, cgroup, workload):
    machine.run(f"echo {workload.pid} >{cgroup}/cgroup.procs")
    return workload


def causes(result):
    return [gap["cause"] for gap in result["gaps"]]


def test_profile_names_the_function_and_leaves_the_counts_exact(rpc, pmuctl, machine, cgroup,
                                                                workloads):
    worker = join(machine, cgroup, workloads.waiting(workloads.touch_pages(50_000)))
    session = rpc.begin(events=["page-faults"], target={"cgroup": cgroup.name}, profile=True,
                        profile_hz=333)
    worker.work()
    result = rpc.stop(session)

    faults, clock = result["events"]
    assert (faults["quality"], clock["name"], result["gaps"]) == ("exact", "cpu-clock", [])
    assert faults["count"] == pytest.approx(50_000, abs=20)
    assert faults["samples"] == len(samples(rpc, session, event=0)) < 1000
    assert "main" in rows(rpc, session, event=1)

    estimate = rows(rpc, session, "process", event=0)["touch-pages"]
    assert estimate["period"] == pytest.approx(50_000, rel=0.5)
    assert "samples of cpu-clock" in pmuctl.run("report", session).stdout
    assert "are estimates" in pmuctl.run("report", session, "-e", "page-faults").stdout


def test_profiled_counts_are_shared_and_yield_and_the_profile_resumes(rpc, machine, workloads):
    config = {"events": ["cpu-clock", "page-faults"], "target": {"cpus": "all"}}
    plain = rpc.begin(**config, claim="background")
    session = rpc.begin(**config, claim="background", profile=True, profile_hz=499)
    assert len({holder["counter_set"] for holder in rpc.status()["running"]}) == 1
    rpc.stop(plain)

    holder = rpc.begin(events=[], claim="exclusive", attached=True)
    machine.run(workloads.burn(50))
    rpc.stop(holder)
    machine.run(workloads.burn(100))
    result = rpc.stop(session)

    assert sorted(causes(result)) == ["not_profiled", "paused"]
    gap = result["gaps"][0]
    inside = {"from_ns": gap["from_ns"] + 20_000_000, "to_ns": gap["to_ns"]}
    assert samples(rpc, session, **inside) == []
    assert "burn" in rows(rpc, session, "process", from_ns=gap["to_ns"], event=0)


def test_keep_ages_out_samples_before_counts(make_daemon, machine, cgroup, workloads):
    daemon = make_daemon(f"[session rec]\ncgroup = {cgroup.name}\nevents = page-faults\n"
                         "profile = yes\nprofile_hz = 499\nkeep = 1s\n").start()
    rpc = daemon.connect()
    wait_until(lambda: [each for each in rpc.sessions() if each["state"] == "running"], "its run")
    join(machine, cgroup, workloads.waiting(workloads.burn(50))).work()
    assert rpc.stop("rec")["events"][1]["samples"] > 0

    wait_until(lambda: samples(rpc, "rec") == [], "the samples to go")
    assert rpc.call("session.samples", session="rec")["trimmed_ns"] > 0
    assert rpc.series("rec")[0]["from_ns"] == 0


@pytest.mark.parametrize("config, words", [
    ({"keep": "7d"}, "needs 'profile'"),
    ({"profile": True, "keep": "soon"}, "a time with its unit"),
    ({"profile": True, "events": [{"event": "cpu-clock", "frequency": 99}]}, "are sampled"),
    ({"profile": True, "target": {"self": True}}, "cannot have a 'profile'"),
])
def test_profile_refuses_what_would_mean_nothing(rpc, config, words):
    error = rpc.fails("invalid_params", "session.stage",
                      config={"target": {"cpus": "all"}, **config})
    assert words in error.message


def test_report_sums_and_filters_by_cgroup_and_unit(rpc, pmuctl, machine, cgroup, workloads):
    session = rpc.begin(events=[{"event": "page-faults", "period": 10, "callchain": True,
                                 "unwind": "auto"}], target={"cgroup": cgroup.name})
    for path, n_pages in [("db.service/worker", 3000), ("plain", 1000)]:
        machine.run(["mkdir", "-p", cgroup / path])
        join(machine, cgroup / path, workloads.waiting(workloads.touch_pages(n_pages))).work()
    rpc.stop(session)

    found = rows(rpc, session, "cgroup").values()
    assert [(row["cgroup"], row["unit"]) for row in found] == \
        [(f"{cgroup.name}/db.service/worker", "db.service"), (f"{cgroup.name}/plain", None)]
    assert [row["period"] for row in found] == pytest.approx([3000, 1000], abs=50)
    for name, n_faults in [("db", 3000), ("db.service", 3000), ("d*.service", 3000), ("/", 4000),
                           (f"/{cgroup.name}/", 4000), ("*/plain", 1000), ("plain", 0)]:
        assert pmuctl.json("report", session, "-G", name)["period"] == \
            pytest.approx(n_faults, abs=50), name
    assert "db.service" in pmuctl.run("report", session, "--by", "cgroup,command").stdout
    assert samples(rpc, session, cgroup="db")[0]["cgroup"].endswith("/worker")


def test_keep_spares_the_samples_around_a_firing(rpc, machine, cgroup, workloads):
    config = {"events": ["page-faults"], "target": {"cgroup": cgroup.name}, "interval_ms": 20,
              "profile": True, "profile_hz": 499, "keep": "1s"}
    watched, unwatched = rpc.begin(**config), rpc.begin(**config)
    rpc.call("trigger.set", session=watched,
             trigger={"name": "t", "when": "[page-faults] > 100", "duration_ms": 20})
    join(machine, cgroup, workloads.waiting(workloads.touch_pages(30_000))).work()
    wait_until(lambda: rpc.get(watched)["marks"], "the firing")
    n_samples = sum(event["samples"] for event in rpc.stop(watched)["events"])
    rpc.stop(unwatched)

    wait_until(lambda: samples(rpc, unwatched) == [], "the samples to go")
    assert len(samples(rpc, watched)) == n_samples > 0
    assert "touch_pages" in rows(rpc, watched, event=0)
