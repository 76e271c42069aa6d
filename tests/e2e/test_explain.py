"""From a spike to the cgroup, process and function that caused it."""

import time

import pytest

from harness import wait_until
from harness.programs import build

pytestmark = pytest.mark.root

HOG = """
#include <string.h>
#include <sys/mman.h>

void fill_cache(size_t size)
{
        char *pages = mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        madvise(pages, size, MADV_NOHUGEPAGE);
        memset(pages, 1, size);
        munmap(pages, size);
}

int main(int argc, char **argv)
{
        for (int i = 0; i < 25; i++)
                fill_cache((size_t)argc << 24);
}
"""


def let_pass(rpc, session, seconds):
    end_ns = rpc.read(session)["elapsed_ns"] + seconds * 1e9
    wait_until(lambda: rpc.read(session)["elapsed_ns"] > end_ns, "quiet time")
    return rpc.read(session)["elapsed_ns"]


def test_explain_names_what_has_exited_and_been_deleted(rpc, pmuctl, machine, cgroup):
    hog = build(machine, "hog", {"hog.c": HOG})
    session = rpc.begin(events=["page-faults", "major-faults"], target={"cgroup": cgroup.name},
                        profile=True, profile_hz=499, interval_ms=20)
    quiet_ns = let_pass(rpc, session, 0.4)
    unit = cgroup / "nightly.service"
    started = time.monotonic()
    machine.run(f"mkdir {unit}; sh -c 'echo $$ >{unit}/cgroup.procs; exec {hog}'; rm {hog}; "
                f"until rmdir {unit}; do sleep 0.01; done")
    end_ns = rpc.read(session)["elapsed_ns"]
    let_pass(rpc, session, (time.monotonic() - started) / 2)
    rpc.stop(session)

    span, = rpc.call("session.explain", session=session, from_ns=quiet_ns, to_ns=end_ns)["spans"]
    events = {event["name"]: event for event in span["events"]}
    faults = events["page-faults"]
    assert (faults["moved"], faults["attribution"]) == (True, "estimated")
    assert faults["rate"] * (span["to_ns"] - span["from_ns"]) / 1e9 == \
        pytest.approx(25 * 4096, rel=0.1)
    assert not events["major-faults"]["moved"]

    place, process, code = (faults[key][0] for key in ["cgroups", "processes", "functions"])
    assert (place["cgroup"], place["unit"]) == (f"{cgroup.name}/nightly.service", "nightly.service")
    assert (process["process"], code["caller"]) == ("hog", "fill_cache")
    assert min(place["share"], process["share"], code["share"]) > 0.8

    found = rpc.call("session.explain", session=session)["spans"][0]
    assert found["from_ns"] < end_ns and found["to_ns"] > quiet_ns
    for when in [[], ["--at", f"{(found['from_ns'] + found['to_ns']) // 2000}us"]]:
        text = pmuctl.run("explain", session, *when).stdout
        assert all(name in text for name in ["nightly.service", "hog (pid", "from fill_cache"])
    assert "Nothing stands out" in pmuctl.run("explain", session, "--from", "200ms",
                                              "--to", "300ms").stdout


def test_explain_says_what_it_cannot_tell(rpc, pmuctl, workloads):
    worker = workloads.waiting(workloads.touch_pages(20_000))
    session = rpc.begin(events=["page-faults"], target={"pid": worker.pid}, interval_ms=10)
    quiet_ns = let_pass(rpc, session, 0.1)
    assert rpc.call("session.explain", session=session)["spans"] == []
    worker.work()
    rpc.stop(session)

    text = pmuctl.run("explain", session, "--from", f"{quiet_ns // 1000}us").stdout
    assert "page-faults is not sampled" in text and "profile = yes" in text
    assert "nothing earlier" in pmuctl.run("explain", session, "--from", "0s").stdout
    rpc.fails("not_found", "session.explain", session=session, at_ns=10**15)
    rpc.fails("invalid_params", "session.explain", session=session, at_ns=1, to_ns=2)
