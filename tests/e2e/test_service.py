"""The installed unit, under systemd in the guest, where perf_event_paranoid is 3.

Each start of it takes seconds there, so these tests are few and broad.
"""

import json
import re

import pytest

from harness import SOURCE_ROOT, wait_until
from harness.machine import User

MEMBER = User(1001, ["pmu"])
OTHER_MEMBER = User(1002, ["pmu"])
ADMIN = User(1003, ["pmu-admin"])
STRANGER = User(1004)


@pytest.fixture
def slow_restart(machine):
    """After a crash the daemon lies dead until the test starts it.

    Name it before `service`: systemd reads a stopped unit afresh, which spares a slow reload.
    """
    directory = "/run/systemd/system/pmud.service.d"
    machine.run(["mkdir", directory])
    machine.write(f"{directory}/slow.conf", "[Service]\nRestartSec=1h\n")
    yield
    machine.run(["rm", "-r", directory])


def unit_property(service, name):
    return service.systemctl("show", "--value", f"--property={name}", "pmud").strip()


def test_unit_is_confined(service, machine):
    report = machine.run("systemd-analyze security pmud.service").stdout
    assert float(re.findall(r"exposure level for pmud.service: ([\d.]+)", report)[0]) <= 2.2

    status = machine.read(f"/proc/{service.pid}/status")
    assert re.findall(r"Cap\w+:\t(\w+)", status) == ["0" * 16] * 5
    assert "\nUid:\t0\t" not in status

    one_uids_descriptors = 65536
    assert int(unit_property(service, "LimitNOFILE")) >= 4 * one_uids_descriptors


def test_sandbox_leaves_every_kind_of_target_and_event_working(service, machine, workloads):
    assert service.pmuctl.count("cycles:u", workloads.loop(2_000_000)) >= 2_000_000

    admin = service.connect(ADMIN)
    for event, target in [("cycles", {"cpus": "all"}), ("sched:sched_switch", {"cpus": "all"}),
                          ("cycles", {"cgroup": "pmud"}), ("cycles", {"pid": service.pid})]:
        session = admin.begin(events=[event], target=target)
        assert admin.stop(session)["events"][0]["count"] > 0, (event, target)

    command = service.pmuctl.argv("stat", "--json", "-e", "page-faults", "--",
                                  workloads.touch_pages(1000))
    in_namespace = machine.run(["unshare", "--pid", "--fork", *MEMBER.prefix(), *command])
    assert json.loads(in_namespace.stderr)["events"][0]["count"] == pytest.approx(1000, abs=200)


def test_member_counts_own_instructions_where_perf_refuses(service, machine, workloads, one_cpu):
    perf = machine.run(["perf", "stat", "-e", "instructions:u", "true"], MEMBER, check=False)
    assert perf.status != 0 and "perf_event_paranoid" in perf.stderr

    pmuctl = service.pmuctl.under(MEMBER)
    short = pmuctl.count("instructions:u", workloads.loop(2_000_000))
    long = pmuctl.count("instructions:u", workloads.loop(12_000_000))
    assert long - short == pytest.approx(10_000_000, rel=0.002)


def test_journal_records_what_a_member_did_and_was_denied(service, machine, workloads):
    others = workloads.waiting(workloads.loop(1), OTHER_MEMBER)
    member = service.connect(MEMBER)
    session = member.begin(events=["page-faults"], target={"self": True})
    member.stop(session)
    for target in [{"cpus": "all"}, {"pid": others.pid}]:
        member.fails("denied", "session.stage", config={"events": ["cycles"], "target": target})

    def records():
        lines = machine.run(["journalctl", "--output=json", f"PMUD_PID={member.stream.pid}"]).stdout
        found = [json.loads(line) for line in lines.splitlines()]
        return found if len(found) >= 5 else None

    assert [(record["PMUD_ACTION"], int(record["PMUD_UID"]), int(record["PMUD_SESSION"]))
            for record in wait_until(records, "the journal")] == \
        [("started", MEMBER.uid, session), ("stopped", MEMBER.uid, session),
         ("ended", MEMBER.uid, session), ("refused", MEMBER.uid, 0), ("refused", MEMBER.uid, 0)]


def begin_counting_faults(service, workloads):
    worker = workloads.waiting(workloads.touch_pages(10_000), MEMBER)
    session = service.connect(MEMBER).begin(events=["page-faults"], target={"pid": worker.pid})
    wait_until(lambda: unit_property(service, "NFileDescriptorStore") != "0", "a stored counter")
    return worker, session


def assert_one_whole_run(service, session, n_faults):
    result = service.connect(MEMBER).stop(session)
    assert (result["run"], result["ending"], result["gaps"]) == (1, "stopped", [])
    assert result["events"][0]["quality"] == "exact"
    assert result["events"][0]["count"] == pytest.approx(n_faults, abs=10)
    wait_until(lambda: unit_property(service, "NFileDescriptorStore") == "0", "an empty store")


def test_faults_while_the_daemon_lies_dead_are_in_the_same_run(slow_restart, service, machine,
                                                               workloads):
    worker, session = begin_counting_faults(service, workloads)
    machine.run(f"kill -9 {service.pid}")
    wait_until(lambda: unit_property(service, "SubState") == "auto-restart", "the death")
    worker.work()
    assert service.pid == 0

    service.systemctl("restart", "pmud")
    assert_one_whole_run(service, session, 10_000)


def test_run_goes_on_across_a_restart(service, workloads):
    worker, session = begin_counting_faults(service, workloads)
    every_slot = service.connect().begin(events=["mem:0x1000:w"] * 4)
    before = service.pid
    worker.work()
    service.systemctl("restart", "pmud")
    worker.work()

    assert service.connect().stop(every_slot)["ending"] == "stopped"
    assert service.pid != before
    assert service.connect().status(outsiders=True)["outsiders"] == []
    assert_one_whole_run(service, session, 20_000)


@pytest.mark.parametrize("stored", [True, False])
def test_run_goes_on_across_a_kill_only_if_its_pause_was_stored(service, machine, workloads,
                                                                stored):
    rpc = service.connect()
    worker = workloads.waiting(workloads.touch_pages(10_000))
    session = rpc.begin(events=["page-faults"], target={"pid": worker.pid}, claim="background")
    holder = rpc.stage(events=[], claim="exclusive", attached=True)
    shell = machine.spawn(["sqlite3", "/var/lib/pmud/pmud.db"])
    if stored:
        rpc.start(holder)
    else:
        shell.write(b".timeout 60000\nBEGIN IMMEDIATE;\n.shell echo locked >&2\n")
        shell.wait_for_stderr("locked")
        rpc.fails("storage", "session.start", session=holder)

    before = service.pid
    machine.run(f"kill -9 {before} {shell.pid}")
    wait_until(lambda: service.pid not in (0, before), "the restart")
    rpc = service.connect()
    # systemd holds the socket, so only an answer shows that the daemon has recovered its runs.
    assert rpc.read(session)["state"] == ("running" if stored else "stopped")
    worker.work()
    result = rpc.stop(session)
    if stored:
        assert [gap["cause"] for gap in result["gaps"]] == ["paused"]
        assert result["events"][0]["count"] == pytest.approx(10_000, abs=10)
    else:
        assert result["ending"] == "interrupted"


def test_dead_helper_is_replaced_and_the_run_goes_on(service, machine, workloads):
    worker, session = begin_counting_faults(service, workloads)
    before = service.pid
    machine.run(f"kill -9 {service.connect().status()['helper']['pid']}")
    worker.work()

    wait_until(lambda: service.pid not in (0, before), "the restart")
    assert_one_whole_run(service, session, 10_000)
    assert service.pmuctl.count("page-faults", workloads.touch_pages(100)) >= 100


def test_reload_reads_the_configuration_file(service, machine):
    assert "pmu" in service.connect(STRANGER).fails("denied", "pmu.properties").hint
    machine.run(f"mkdir -p /etc/pmud; printf '[access]\\nusers = {STRANGER.uid}\\n' "
                ">/etc/pmud/pmud.conf")
    try:
        service.systemctl("reload", "pmud")
        wait_until(lambda: service.pmuctl.under(STRANGER).run("info", check=False).status == 0,
                   "the reload")
    finally:
        machine.run("rm /etc/pmud/pmud.conf")


def test_cgroups_and_triggers_work_in_the_sandbox_and_across_a_kill(service, machine, workloads):
    rpc = service.connect()
    session = rpc.begin(events=["page-faults"], target={"cgroup": "spike*.service"},
                        interval_ms=200)
    rpc.call("trigger.set", session=session, trigger={
        "name": "faults", "when": "[page-faults] > 1000", "duration_ms": 100})
    machine.run(["systemd-run", "--unit=spike", "--wait", *workloads.touch_pages(20_000)])
    row, = rpc.read(session)["cgroups"]
    assert row["cgroup"] == "system.slice/spike.service"
    assert 15_000 < row["events"][0]["count"] < 22_000
    wait_until(lambda: "'faults' on session" in machine.run(
        ["journalctl", "--output=cat", "PMUD_ACTION=triggered"]).stdout, "the firing")
    assert rpc.call("trigger.list")["triggers"][0]["problem"] is None

    rpc.call("session.series", session=session, cgroups=True)
    before = service.pid
    machine.run(f"kill -9 {before}")
    wait_until(lambda: service.pid not in (0, before), "the restart")
    result = service.connect().stop(session)
    assert (result["ending"], result["events"][0]["quality"]) == ("stopped", "exact")
    assert result["cgroups"][0]["events"][0]["count"] >= row["events"][0]["count"]


def test_the_tutorials_story_of_a_spike_even_after_a_kill(service, machine, workloads):
    tutorial = (SOURCE_ROOT / "docs/tutorial.md").read_text()
    machine.run("mkdir -p /etc/pmud")
    # The emulated spike lasts only a quarter of a second.
    machine.write("/etc/pmud/pmud.conf",
                  re.findall(r"```ini\n(.*?)```", tutorial, re.S)[0] + "profile_hz = 450\n")
    original, *arguments = workloads.touch_pages(200_000)
    program = machine.directory / "reindex"

    def elapsed_ns():
        return service.connect().read("machine")["elapsed_ns"]

    def let_pass(seconds):
        end_ns = elapsed_ns() + seconds * 1e9
        machine.run(["sleep", seconds])
        wait_until(lambda: elapsed_ns() > end_ns, "quiet time")
        return elapsed_ns()

    try:
        service.systemctl("reload", "pmud")
        wait_until(lambda: service.connect().status()["running"], "the session")
        let_pass(4)
        before = service.pid
        machine.run(f"kill -9 {before}")
        wait_until(lambda: service.pid not in (0, before), "the restart")

        from_ns = let_pass(1)
        machine.run(["cp", original, program])
        machine.run(["systemd-run", "--wait", "--unit=nightly", program, *arguments])
        machine.run(["rm", program])
        to_ns = let_pass(1)
        result = service.connect().stop("machine")
    finally:
        machine.run("rm /etc/pmud/pmud.conf")

    events = {event["name"]: event for event in result["events"]}
    assert (result["run"], events["page-faults"]["quality"]) == (1, "exact")
    assert events["cycles"]["samples"] > 0
    gap, = result["gaps"]
    assert gap["cause"] == "not_profiled" and gap["to_ns"] < from_ns

    admin = service.pmuctl.under(ADMIN)
    span = ["--from", f"{from_ns // 10**9}s", "--to", f"{to_ns // 1000}us"]
    faults, = (event for event in admin.json("explain", "machine", *span)["spans"][0]["events"]
               if event["name"] == "page-faults")
    assert faults["cgroups"][0]["cgroup"] == "system.slice/nightly.service"
    assert faults["processes"][0]["process"] == "reindex"
    assert faults["functions"][0]["function"] == "touch_pages"
    text = admin.run("explain", "machine").stdout
    assert all(name in text for name in ["nightly.service", "reindex", "touch_pages"]), text
