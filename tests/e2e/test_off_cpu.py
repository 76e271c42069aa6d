"""record --off-cpu: where threads wait, and their wall time."""

import re
import time

import pytest
from harness import schema, wait_until
from harness.machine import User
from harness.programs import build

# It is built without frame pointers. Each function prints the nanoseconds that it took.
SOURCE = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TIMED(name, call) do { long t = now(CLOCK_MONOTONIC); call; \
        printf("%s %ld\n", name, now(CLOCK_MONOTONIC) - t); } while (0)

int there[2], back[2];
volatile int is_done;

long now(clockid_t clock)
{
        struct timespec t;
        clock_gettime(clock, &t);
        return t.tv_sec * 1000000000L + t.tv_nsec;
}
void spin(long ns) { for (ns += now(CLOCK_THREAD_CPUTIME_ID); now(CLOCK_THREAD_CPUTIME_ID) < ns;); }
void nap_long(void) { usleep(300000); }
void nap_often(void) { for (int i = 0; i < 20; i++) usleep(5000); }
void *worker(void *unused) { TIMED("nap_often", nap_often()); TIMED("spin", spin(5e7)); return 0; }
void *rival(void *unused) { spin(1e8); return 0; }
void *sleeper(void *unused) { for (;;) pause(); }
void *calm(void *unused) { TIMED("calm", while (!is_done) usleep(20000)); return 0; }
void *echo(void *unused)
{
        for (char c; read(there[0], &c, 1) == 1; write(back[1], &c, 1))
                for (long end = now(CLOCK_MONOTONIC) + c * 1000; c && now(CLOCK_MONOTONIC) < end;);
        return 0;
}
long ask(char c)
{
        long t = now(CLOCK_MONOTONIC);
        write(there[1], &c, 1);
        read(back[0], &c, 1);
        return now(CLOCK_MONOTONIC) - t;
}
long ask_quick(void) { return ask(0) + 1; }
long ask_slow(void) { return ask(40) + 1; }

int main(int argc, char **argv)
{
        pthread_t a, b;
        cpu_set_t one = { 0 };
        long quick = 0, slow = 0;

        CPU_SET(sched_getcpu(), &one);
        if (!strcmp(argv[1], "naps")) {
                pthread_create(&a, 0, worker, 0);
                pthread_setname_np(a, "worker");
                TIMED("nap_long", nap_long());
                pthread_join(a, 0);
        } else if (!strcmp(argv[1], "rivals")) {
                sched_setaffinity(0, sizeof(one), &one);
                pthread_create(&a, 0, rival, 0);
                rival(0);
                pthread_join(a, 0);
        } else if (!strcmp(argv[1], "sleepers")) {
                pthread_create(&a, 0, sleeper, 0);
                puts("ready");
                fflush(stdout);
                for (;;)
                        nap_long();
        } else {
                pipe(there), pipe(back);
                pthread_create(&b, 0, calm, 0);
                sched_setaffinity(0, sizeof(one), &one);
                pthread_create(&a, 0, echo, 0);
                long end = now(CLOCK_MONOTONIC) + atoi(argv[2]) * 1000000L;
                while (now(CLOCK_MONOTONIC) < end)
                        random() % 8 ? (quick += ask_quick()) : (slow += ask_slow());
                is_done = 1;
                pthread_join(b, 0);
                printf("ask_quick %ld\nask_slow %ld\nmain %d\n", quick, slow, getpid());
        }
}
"""


@pytest.fixture
def program(machine):
    return build(machine, "waiter", {"waiter.c": SOURCE}, "-w", "-pthread", "-fomit-frame-pointer")


def record(pmuctl, *command):
    """What the program's functions took, by its own clock."""
    output = pmuctl.run("record", "--off-cpu", "--", *command).stdout
    return {name: int(ns) for name, ns in re.findall(r"^(\w+) (\d+)$", output, re.M)}


def rows(pmuctl, *arguments):
    return {row["name"]: row for row in pmuctl.json("report", *arguments)["rows"]}


def test_wall_time_goes_to_the_functions_that_took_it(machine, pmuctl, rpc, program):
    took = record(pmuctl, program, "naps")
    wall, waits = rows(pmuctl, "--wall"), rows(pmuctl, "-e", "off-cpu")
    for name in "nap_long", "nap_often":
        assert wall[name]["total_period"] == pytest.approx(took[name], rel=0.02, abs=3e6)
        assert waits[name]["total_blocked_ns"] == pytest.approx(took[name], rel=0.1)
    assert wall["spin"]["total_period"] == pytest.approx(took["spin"], rel=0.1)
    assert wall["spin"]["total_blocked_ns"] < 0.1 * took["spin"]
    assert "nanosleep" in next(iter(waits))

    samples = rpc.call("session.samples", session="last", event=1)["samples"]
    assert max(sample["period"] for sample in samples
               if sample["state"] == "blocked") == pytest.approx(took["nap_long"], rel=0.1)
    schema.check(rpc.call("session.profile", session="last", wall=True, by="thread"),
                 schema.RESULTS["session.profile"], "a wall profile")

    assert re.search(r"RUNNING +BLOCKED .*THREAD\n(.*\n)*.* worker\n",
                     pmuctl.run("report", "--wall", "--by", "thread").stdout)
    folded = pmuctl.run("export", "last", "-f", "folded", "--wall").stdout
    assert sum(map(int, re.findall(r";nap_long;.*;\[blocked\] (\d+)$", folded, re.M))) == \
        wall["nap_long"]["total_blocked_ns"]
    svg = pmuctl.run("export", "last", "-f", "svg").stdout
    assert re.search(r'class="blocked"[^>]*><title>nap_long \(\d+', svg) and "<title>spin (" in svg


def test_preemption_is_told_from_blocking(pmuctl, program):
    record(pmuctl, program, "rivals")
    rival = rows(pmuctl, "--wall")["rival"]
    assert rival["total_preempted_ns"] > 1e8 and rival["total_blocked_ns"] < 2e7
    assert rival["total_period"] - rival["total_preempted_ns"] == pytest.approx(2e8, rel=0.25)


@pytest.mark.parametrize("target", ["-p", "-a", pytest.param("-G", marks=pytest.mark.root)])
def test_threads_that_sleep_through_the_start_or_the_end_count(machine, pmuctl, program, target,
                                                               request):
    cgroup = request.getfixturevalue("cgroup") if target == "-G" else None
    join = f"echo 0 >{cgroup}/cgroup.procs;" if cgroup else ""
    sleepers = machine.spawn(["sh", "-c", f"{join} exec {program} sleepers"])
    sleepers.read_line()
    run = pmuctl.json("record", "--off-cpu", "--duration", "500ms", target,
                      {"-p": [sleepers.pid], "-a": [], "-G": [cgroup and cgroup.name]}[target])

    own = ["--wall", "-p", sleepers.pid]
    threads = pmuctl.json("report", own, "--by", "thread")["rows"]
    assert [row["period"] for row in threads] == pytest.approx([run["elapsed_ns"]] * 2, rel=0.02)
    assert "[since before the start]" in rows(pmuctl, own)
    if cgroup:
        (owner,) = rows(pmuctl, own, "--by", "cgroup")
        assert owner.endswith(cgroup.name)
    part = pmuctl.json("report", own, "--by", "thread", "--from", "100ms", "--to", "200ms")
    assert [row["period"] for row in part["rows"]] == pytest.approx([1e8] * 2, rel=0.02)


def test_a_long_wait_shows_while_it_lasts(machine, rpc):
    sleeper = machine.spawn(["sleep", 600])
    session = rpc.begin(events=[{"event": "off-cpu", "sample": True}], target={"pid": sleeper.pid})
    wait_until(lambda: rpc.call("session.profile", session=session)["period"] >= 2e9)
    elapsed = rpc.stop(session)["elapsed_ns"]
    assert rpc.call("session.profile", session=session, wall=True)["period"] == \
        pytest.approx(elapsed, rel=0.01)


@pytest.mark.plain
def test_a_flood_of_switches_is_sampled_fairly_and_says_so(pmuctl, rpc, program):
    took = record(pmuctl, program, "ping-pong", 1500)
    off_cpu = rpc.get("last")["events"][1]
    if off_cpu["lost"] > 0 or off_cpu["count"] < 20_000:
        pytest.skip("the machine is so busy that switches were few, or lost")

    report = pmuctl.json("report", "--wall")
    wall = {row["name"]: row["total_period"] for row in report["rows"]}
    assert "many_switches" in [shortfall["cause"] for shortfall in report["verdict"]["shortfalls"]]
    assert off_cpu["samples"] < off_cpu["count"] / 2

    # By Hoeffding's bound, 2.5 margins are exceeded in under one run of 100,000.
    main = rpc.call("session.profile", session="last", wall=True, tid=took["main"])
    margin_ns = int(re.search(r"off by (\d+) in 100", str(main))[1]) / 100 * main["period"]
    assert wall["ask_slow"] / wall["ask"] == pytest.approx(
        took["ask_slow"] / (took["ask_slow"] + took["ask_quick"]),
        abs=0.03 + 2.5 * margin_ns / wall["ask"])
    assert wall["calm"] == pytest.approx(took["calm"], rel=0.15)
    span = pmuctl.json("report", "--wall", "--from", "1ms")["verdict"]["shortfalls"]
    assert any("late" in each["remedy"] for each in span if each["cause"] == "many_switches")


def test_without_a_clock_time_on_a_cpu_is_stored_when_it_was_spent(machine, rpc):
    """The program then sleeps until the test ends, so no exit settles its time."""
    busy = machine.spawn(["python3", "-uc", "import time\nprint(); input()\nfor _ in range(5):\n"
                          " end = time.process_time() + 0.03\n"
                          " while time.process_time() < end: pass\n time.sleep(0.001)\n"
                          "print(); input()"])
    busy.read_line()
    session = rpc.begin(events=[{"event": "off-cpu", "sample": True}], target={"pid": busy.pid})
    busy.write(b"\n")
    busy.read_line()
    to_ns = rpc.call("session.read", session=session)["elapsed_ns"]
    time.sleep(0.3)
    rpc.stop(session)
    profile = rpc.call("session.profile", session=session, wall=True, to_ns=to_ns)
    assert profile["period"] - profile["blocked_ns"] - profile["preempted_ns"] > 0.1e9


def test_lost_switches_do_not_become_a_wait(machine, daemon, rpc):
    busy = machine.spawn(["python3", "-uc", "import os, time\nprint(); input()\n"
                          "for _ in range(20000): time.sleep(1e-6)\nprint()\nwhile 1: pass"])
    busy.read_line()
    session = rpc.begin(events=[{"event": "off-cpu", "sample": True}], target={"pid": busy.pid})
    daemon.suspend()
    busy.write(b"\n")
    busy.read_line()
    daemon.resume()
    spinning_since_ns = rpc.call("session.read", session=session)["elapsed_ns"]
    time.sleep(0.6)
    assert rpc.stop(session)["events"][0]["lost"] > 0
    profile = rpc.call("session.profile", session=session, wall=True)
    assert 0 < profile["blocked_ns"] < spinning_since_ns + 2e8


def test_a_burst_of_waits_costs_the_clock_no_sample(machine, daemon, rpc):
    """The stacks of these waits would fill any ring. The clock's few come after them."""
    busy = machine.spawn(["python3", "-uc", "import time\nprint(); input()\n"
                          "for _ in range(400): time.sleep(1e-6)\n"
                          "end = time.process_time() + 0.05\n"
                          "while time.process_time() < end: pass\nprint(); input()"])
    busy.read_line()
    stacks = {"callchain": True, "unwind": "dwarf"}
    session = rpc.begin(events=[{"event": "cpu-clock", "frequency": 100, **stacks},
                                {"event": "off-cpu", "sample": True, **stacks}],
                        target={"pid": busy.pid}, buffer_kb=1024)
    daemon.suspend()
    busy.write(b"\n")
    busy.read_line()
    daemon.resume()
    clock, off_cpu = rpc.stop(session)["events"]
    assert clock["samples"] > 0 and clock["lost"] == off_cpu["lost"] == 0


@pytest.mark.root
def test_a_user_gets_it_for_their_own_processes(make_daemon):
    pmuctl = make_daemon("[access]\nusers = 5001\n").start().pmuctl.under(User(5001))
    pmuctl.run("record", "--off-cpu", "--", "sleep", 0.2)
    top = pmuctl.json("report", "-e", "off-cpu", "--by", "stack")["rows"][0]
    assert top["name"].endswith("nanosleep;[kernel];[blocked]")
    assert top["period"] == pytest.approx(2e8, rel=0.25)


def test_what_cannot_be_right_is_refused(pmuctl):
    assert "cannot pause" in pmuctl.run("record", "--off-cpu", "-D", 10, "--", "true",
                                        check=False).stderr
    pmuctl.run("record", "--", "true")
    assert "--off-cpu" in pmuctl.run("report", "--wall", check=False).stderr
