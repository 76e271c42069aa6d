"""Names of generated code, which come late, change and vanish."""

import shlex

import pytest

from harness import wait_until
from harness.programs import build
from harness.recording import launch, record, rows

CLOCK = {"event": "cpu-clock:u", "frequency": 2000, "pc": True}
# It runs the same loop whatever its name. A step is a word of its arguments, or of its input.
JIT = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
static const char loop[] = "\x48\xff\xcf\x75\xfb\xc3";
#else
static const unsigned loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif
static char *code, map[64], dump[4096];
static int dump_fd;
static void load(const char *name) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long record[] = { (56 + strlen(name) + 1) << 32, now.tv_sec * 1000000000 + now.tv_nsec, 0,
                      (long)code, (long)code, 16, 0 };
    write(dump_fd, record, 56), write(dump_fd, name, strlen(name) + 1);
}
int main(int argc, char **argv) {
    code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __builtin___clear_cache(memcpy(code, loop, sizeof(loop)), code + 4096);
    sprintf(map, "/tmp/perf-%d.map", getpid());
    sprintf(dump, "%s-dump/jit-%d.dump", argv[0], getpid());
    while (*++argv) {
        char step = **argv, *text = *argv + 1, byte;
        if (step == 'a' || step == 'w') {
            FILE *file = fopen(map, step == 'a' ? "a" : "w");
            fprintf(file, "%lx 10 %s\n", (long)code, text), fclose(file);
        } else if (step == 'r') {
            for (clock_t end = clock() + atoi(text) * 1000; clock() < end;)
                ((void (*)(long))code)(100000);
        } else if (step == 'd') {
            dump_fd = open(dump, O_RDWR | O_CREAT, 0600);
            write(dump_fd, (int[10]){ 0x4a695444, 1, 40 }, 40);
            mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump_fd, 0);
        } else if (step == 'l') {
            load(text);
        } else if (step == 's') {
            system(text);
        } else if (step == 'p') {
            write(1, "\n", 1), read(0, &byte, 1);
        } else {
            unlink(map), unlink(dump);
        }
    }
}"""


@pytest.fixture
def jit(machine):
    machine.run(["mkdir", machine.directory / "jit-dump"])
    return build(machine, "jit", {"jit.c": JIT}, "-w")


def counts(rpc, session):
    return {name: row["samples"] for name, row in rows(rpc, session).items()}


@pytest.mark.parametrize("renaming", ["anew", "wnew", "wa_longer_name"])
def test_a_map_gives_an_address_a_new_name(machine, rpc, jit, renaming):
    session, process = launch(machine, rpc, [jit, "aold", "r100", "p", renaming, "r200", "p", "u"],
                              [CLOCK])
    for name in "old", renaming[1:]:
        process.read_line()
        wait_until(lambda: name in counts(rpc, session))
        process.write(b"\n")
    process.wait()
    rpc.stop(session)
    found = counts(rpc, session)
    assert found[renaming[1:]] / found["old"] == pytest.approx(2, rel=0.3)


def test_an_always_on_profile_finds_a_map_that_comes_late(machine, rpc, jit):
    session, process = launch(machine, rpc, [jit, "r50", "alate", "r50", "p"], ["cpu-clock"],
                              profile=True, profile_hz=999)
    process.read_line()
    rpc.stop(session)
    assert next(iter(counts(rpc, session))) == "late"
    machine.run(["rm", f"/tmp/perf-{process.pid}.map"])


def test_a_jitdump_says_when_each_name_held(machine, rpc, jit):
    steps = ["d", *["la", "r10", "lb", "r30"] * 5]
    found = counts(rpc, record(machine, rpc, [jit, *steps], [CLOCK])["session"])
    assert found["b"] / found["a"] == pytest.approx(3, rel=0.3)


@pytest.mark.parametrize("naming", [["aold"], ["d", "lolder", "lold"]])
def test_names_hold_in_later_segments(machine, rpc, workloads, jit, naming):
    """A segment is full after about 20,000 of the maze's stacks."""
    maze = "s" + shlex.join(map(str, workloads.command("maze", 40_000)))
    faults = {"event": "page-faults:u", "period": 1, "callchain": True}
    session, process = launch(machine, rpc, [jit, *naming, "r100", "p", maze, "r100", "u"],
                              [CLOCK, faults], buffer_kb=2048)
    process.read_line()
    wait_until(lambda: "old" in counts(rpc, session))
    process.write(b"\n")
    process.wait()
    result = rpc.stop(session)
    if result["events"][1]["samples"] < 25_000:
        pytest.skip("the machine is so busy that too many stacks were lost")
    assert {name for name, row in rows(rpc, session).items()
            if row["frame"]["object"] == "[jit]"} == {"old"}


def test_a_jitdump_from_before_the_recording_that_has_been_deleted(machine, rpc, jit):
    process = machine.spawn([jit, "d", "lolder", "lold", "u", "p", "r50", "p"])
    process.read_line()
    session = rpc.begin(events=[CLOCK], target={"pid": process.pid})
    process.write(b"\n")
    process.read_line()
    rpc.stop(session)
    assert next(iter(counts(rpc, session))) == "old"


@pytest.mark.root
def test_a_map_that_goes_with_a_private_tmp(machine, rpc, jit):
    script = 'exec 9<"$0"; mount -t tmpfs none /tmp; exec /proc/self/fd/9 r50 p wlate'
    session, process = launch(machine, rpc, ["unshare", "-m", "sh", "-c", script, jit], [CLOCK])
    process.read_line()
    wait_until(lambda: any(name.startswith("[jit]") for name in counts(rpc, session)))
    process.write(b"\n")
    process.wait()
    rpc.stop(session)
    assert next(iter(counts(rpc, session))) == "late"
