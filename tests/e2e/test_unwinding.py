"""Stacks that are unwound by tables: their frames, their secrets, and what it costs to fail."""

import platform
import re
import signal

import pytest

from harness import wait_until
from harness.machine import User
from harness.programs import build, build_go
from harness.recording import launch, record, rows, samples

DWARF = {"event": "cpu-clock:u", "frequency": 1000, "callchain": True, "unwind": "dwarf"}
SECRET = b"S3CRET!S"

START = r"_start;(__libc_start\w*;|libc\.so[^;]*;)+main;"
CHAINS = {
    "plain": START + "plain;work;spin",
    "by_alloca": START + "by_alloca;work;spin",
    "realigned": START + "realigned;work;spin",
    "by_signal": START + r"by_signal;interrupted;[^;]+;handler;work;spin",
    "by_jit": START + r"by_jit;\[jit\]\+0x\w+;work;spin",
    "deep": START + "deep;(recurse;){300}work;spin",
    "in_thread": r"[^;]+;[^;]+;thread_main;work;spin",
    "too_deep": r"\[truncated\];(recurse;){1022}work;spin",
    "large": r"\[truncated\];(main;)?large;work;spin",
}

x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64 assembly")


def stacks(rpc, session, leaf):
    """Without the process's name, and without those that a loaded machine had no time for."""
    found = {name.split(";", 1)[1] for name in rows(rpc, session, "stack")}
    return {stack for stack in found
            if re.search(f";{leaf}$", stack) and stack.count(";") > stack.count("[truncated]")}


def record_until(machine, rpc, command, event, *leaves, **config):
    """A short run may by chance have no unwound sample in a function, so it is run again."""
    sessions = []

    def has_all():
        sessions.append(record(machine, rpc, command, [event], **config)["session"])
        return all(stacks(rpc, sessions[-1], leaf) for leaf in leaves)

    wait_until(has_all, f"samples in {leaves}")
    return sessions[-1]


def assert_chains(found, *patterns):
    assert [stack for stack in found if not any(re.fullmatch(p, stack) for p in patterns)] == []
    assert [p for p in patterns if not any(re.fullmatch(p, stack) for stack in found)] == []


def unwinder_of(daemon):
    def find():
        listing = daemon.machine.run(["ps", "-o", "pid=,comm=", "--ppid", daemon.pid]).stdout
        return re.findall(r"(\d+) pmud-unwind", listing)

    wait_until(find, "the unwinder")
    return int(find()[0])


def check_known_chains(machine, rpc, program, event, busy_ms):
    # The first ringful keeps only its PCs if a slow machine is still reading the tables.
    chains = ["plain"] * 20 + [*CHAINS, "in_vdso"]
    session = record(machine, rpc, [program, busy_ms, *chains], [event])["session"]
    assert_chains(stacks(rpc, session, "spin"), *CHAINS.values())

    in_vdso = {stack for stack in stacks(rpc, session, "[^;]+") if "in_vdso;" in stack}
    assert_chains(in_vdso, START + "in_vdso;.*")
    assert "[vdso]" in rows(rpc, session, "object")


@pytest.mark.parametrize("name", ["chains", "chains-static", "chains-debug-frame"])
def test_known_call_chains(machine, rpc, name):
    check_known_chains(machine, rpc, machine.workloads / name, DWARF, 20)


@pytest.mark.guest
def test_known_call_chains_on_arm64_under_the_unit(machine, service):
    service.systemctl("start", "pmud")
    for name in "chains", "chains-static", "chains-debug-frame":
        check_known_chains(machine, service.connect(), machine.workloads / name, DWARF, 12)


@pytest.mark.parametrize("build_id, place, is_whole", [
    ("sha1", "mv split.debug .debug/; cp /bin/true split.debug", True),
    ("none", "true", True),
    ("none", "echo >>split.debug", False),
])
def test_tables_behind_a_debug_link(machine, rpc, build_id, place, is_whole):
    program = build(machine, "split", {"split.c": """
        void spin(void) { for (volatile long i = 0; i < 300000000; i++); }
        int main(void) { spin(); }"""}, "-g", "-fomit-frame-pointer", "-fno-unwind-tables",
                    "-fno-asynchronous-unwind-tables", f"-Wl,--build-id={build_id}")
    machine.run(["sh", "-ec", f"cd {machine.directory}; mkdir .debug; "
                 "objcopy --only-keep-debug split split.debug; "
                 f"objcopy --strip-debug --add-gnu-debuglink=split.debug split; {place}"])
    found = stacks(rpc, record(machine, rpc, [program], [{**DWARF, "frequency": 100}])["session"],
                   "spin")
    assert any(re.fullmatch(START + "spin", stack) for stack in found) == is_whole


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_stubs_and_the_dynamic_loader(machine, rpc, linker):
    """With LD_BIND_NOT, every call goes through the loader, which keeps its frame in rbx."""
    library = build(machine, "libtiny.so", {"tiny.c": "int tiny(int x) { return x + 1; }"},
                    "-shared", "-fPIC")
    program = build(machine, "caller", {"caller.c": """
        int tiny(int), atoi(const char *);
        int loop(int n) { int x = 0; while (x < n) x = tiny(x); return x; }
        int main(int argc, char **argv) { return !loop(atoi(argv[1])); }"""},
                    library, f"-fuse-ld={linker}", "-Wl,-z,lazy")
    script = '"$0" 40000000; LD_BIND_NOT=1 "$0" 300000'
    session = record_until(machine, rpc, ["sh", "-c", script, program], DWARF,
                           "tiny@plt", "loop;.*_dl_fixup.*")
    assert_chains(stacks(rpc, session, "tiny@plt"), START + "loop;tiny@plt")
    assert_chains({stack for stack in stacks(rpc, session, "[^;]+") if "_dl_fixup" in stack
                   and stack.count(";loop;")}, START + r"loop;_dl_runtime_resolve\w*;_dl_fixup.*")


@x86_64
def test_a_frame_pointer_that_would_skip_a_caller_ends_the_stack(machine, rpc):
    """rbp still points at main's frame, so frame pointers alone leave out two functions."""
    program = build(machine, "bare", {"bare.s": """
        .globl bare
        bare: dec %rdi; jnz bare; ret
        .section .note.GNU-stack,"",@progbits
        """, "main.c": """
        void bare(long);
        void inner(void) { bare(1e8); }
        void outer(void) { __asm__("" :: "r"(__builtin_frame_address(0))); inner(); }
        int main(void) { outer(); }"""})
    session = record(machine, rpc, [program], [DWARF])["session"]
    assert {name for name in rows(rpc, session, "stack") if name.endswith(";bare")} == {
        "bare;[truncated];bare"}


@pytest.mark.root
def test_a_task_in_an_exec_has_no_callers_from_the_program_that_it_has_left(machine, rpc):
    script = "for i in $(seq 50); do /bin/true; done"
    event = {"event": "page-faults", "period": 1, "callchain": True, "unwind": "dwarf",
             "stack_bytes": 512}
    session = record(machine, rpc, ["sh", "-c", script], [event])["session"]
    found = {name: row["samples"] for name, row in rows(rpc, session, "stack").items()
             if name.startswith("true;") and "execve" in name}
    assert sum(n for name, n in found.items() if "[" not in name) > sum(found.values()) / 2


def test_frame_pointers_carry_on_beyond_the_copy(machine, rpc):
    program = build(machine, "wide", {"wide.c": """
        void leaf(void) { for (volatile long i = 0; i < 30000000; i++); }
        void wide(int n) { volatile char room[4000]; room[0] = 0; n ? wide(n - 1) : leaf(); }
        int main(void) { wide(9); }"""}, "-O0", "-fno-omit-frame-pointer")
    session = record_until(machine, rpc, [program], {**DWARF, "stack_bytes": 5000}, "leaf")
    assert_chains(stacks(rpc, session, "leaf"), r"(.*;)?__libc_start\w+;main;(wide;){10}leaf")


@x86_64
def test_a_stack_that_goes_on_beyond_the_threads_earlier_ones_is_whole(machine, rpc):
    """By then pmud passes on only the part of a copy that lies below the frame of `early`."""
    program = build(machine, "bases", {"bases.c": """
        void leaf(void) { for (volatile long i = 0; i < 100000000; i++); }
        void early(void) { __asm__(".cfi_undefined rip"); leaf(); }
        void late(void) { volatile char room[1000]; leaf(); room[0] = 0; }
        int main(void) { early(); late(); }"""})
    session = record_until(machine, rpc, [program], DWARF, "leaf", buffer_kb=1024)
    assert_chains(stacks(rpc, session, "leaf"), "early;leaf", START + "late;leaf")


@pytest.mark.plain
def test_a_stripped_go_program(machine, rpc):
    program = build_go(machine, "nested", """package main
        //go:noinline
        func leaf(n int) (sum int) { for i := 0; i < n; i++ { sum ^= i * i }; return }
        //go:noinline
        func middle() int { return leaf(1000) + 1 }
        func main() { for i := 0; i < 100000; i++ { middle() } }""", "-ldflags=-s -w")
    session = record_until(machine, rpc, [program], DWARF, "main.leaf")
    assert_chains(stacks(rpc, session, "main.leaf"),
                  "runtime.goexit;runtime.main;main.main;main.middle;main.leaf")


def test_kernel_frames_and_followers_go_with_it(machine, rpc, workloads):
    event = {**DWARF, "event": "cpu-clock", "timebase": True}
    result = record(machine, rpc, workloads.touch_pages(30_000), [event, "page-faults"])
    taken = samples(rpc, result["session"])
    faults = result["events"][1]
    assert sum(tick["counts"][1] for tick in taken) + faults["remainder"] == faults["count"]
    assert any(re.match(r"touch-pages;_start;.*;main;(.*;)?touch_pages;.", name)
               for name in rows(rpc, result["session"], "stack"))


# Choosing


@pytest.mark.parametrize("event, config, reason", [
    ({"event": "cpu-clock", "sample": True}, {}, None),
    ({"event": "cpu-clock", "period": 1_000_000}, {}, None),
    ({"event": "cpu-clock", "frequency": 10_000}, {}, "over 5000 times a second"),
    ({"event": "page-faults", "period": 1}, {}, "not known how often"),
    ({"event": "cpu-clock", "frequency": 4000}, {"buffer_kb": 256}, "too small"),
    ({"event": "cpu-clock", "frequency": 4000}, {"buffer_kb": 2048}, None),
    pytest.param({"event": "cpu-clock", "frequency": 4000},
                 {"buffer_kb": 2048, "target": {"cpus": "all"}}, "too small",
                 marks=pytest.mark.root),
])
def test_auto_takes_tables_where_the_rate_is_bearable(rpc, workloads, event, config, reason):
    target = {"pid": workloads.waiting(workloads.burn(1)).pid}
    events = [{**event, "callchain": True, "unwind": "auto"}]
    planned, = rpc.call("session.stage",
                        config={"events": events, "target": target, **config})["plan"]["events"]
    assert planned["unwind"] == ("fp" if reason else "dwarf")
    assert (reason or "") in planned.get("unwind_reason", "")


@pytest.mark.parametrize("event, is_whole", [
    ({"frequency": 100}, True),
    ({"frequency": 400}, False),
    ({"frequency": 100, "stack_bytes": 32000}, False),
])
def test_auto_takes_the_largest_copy_where_the_rings_have_room(machine, rpc, event, is_whole):
    program = build(machine, "roomy", {"roomy.c": """
        void spin(void) { for (volatile long i = 0; i < 300000000; i++); }
        void roomy(void) { volatile char room[48000]; spin(); room[0] = 0; }
        int main(void) { roomy(); }"""}, "-fomit-frame-pointer", "-fstack-clash-protection")
    session = record_until(machine, rpc, [program], {**DWARF, "unwind": "auto", **event}, "spin",
                           buffer_kb=1024)
    assert_chains(stacks(rpc, session, "spin"),
                  START + "roomy;spin" if is_whole else r"\[truncated\];(main;)?roomy;spin")


@pytest.mark.parametrize("flags, note, is_whole", [
    (["-g"], "unwound by tables", True),
    (["-g", "-F", 6000], "follow frame pointers, since it is sampled over", False),
    (["--call-graph", "dwarf,4096", "-g"], "", True),
    (["--call-graph", "fp"], "", False),
])
def test_pmuctl_says_which_it_took(pmuctl, rpc, workloads, flags, note, is_whole):
    done = pmuctl.run("record", "-e", "cpu-clock:u", *flags, "--",
                      workloads.command("chains", 40, "plain"))
    assert note in done.stderr and ("the stacks of" in done.stderr) == bool(note)
    assert any(re.fullmatch(CHAINS["plain"], s) for s in stacks(rpc, "last", "spin")) == is_whole


def test_the_setting_turns_it_off_until_a_restart(make_daemon, workloads):
    daemon = make_daemon("[sampling]\nstack_copies = no\n").start()
    rpc = daemon.connect()
    target = {"pid": workloads.waiting(workloads.burn(1)).pid}
    daemon.reload("[sampling]\nstack_copies = yes\n")

    error = rpc.fails("unsupported", "session.stage", config={"events": [DWARF], "target": target})
    assert "stack_copies = no" in error.message and "until pmud is restarted" in daemon.log
    plan = rpc.call("session.stage",
                    config={"events": [{**DWARF, "unwind": "auto"}], "target": target})["plan"]
    assert plan["events"][0]["unwind"] == "fp"

    daemon.restart()
    rpc = daemon.connect()
    session = rpc.stage(events=[DWARF], target=target)
    daemon.reload("[sampling]\nstack_copies = off\n")
    rpc.fails("unsupported", "session.start", session=session)


# Secrets


def dumpable_memory(machine, pid):
    """What a core dump would hold, but for the files' own bytes."""
    areas = re.findall(r"^(\w+)-(\w+) rw(?:.*\n)+?VmFlags: (.*)",
                       machine.read(f"/proc/{pid}/smaps"), re.MULTILINE)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, flags in areas:
            if "dd" not in flags.split():
                memory.seek(int(start, 16))
                yield memory.read(int(end, 16) - int(start, 16))


@pytest.mark.root
@pytest.mark.plain
def test_a_users_stack_bytes_go_nowhere(make_daemon, machine, workloads):
    """A small ring, so that samples wrap around its end."""
    daemon = make_daemon("[access]\nusers = 1234\n").start()
    user = User(1234)
    rpc = daemon.connect(user)
    session, process = launch(machine, rpc, workloads.command("chains", 60_000, "secret"),
                              [{**DWARF, "event": "cpu-clock"}], user, buffer_kb=512)
    wait_until(lambda: rpc.read(session)["events"][0]["samples"] > 100, "samples")

    assert any(SECRET in area for area in dumpable_memory(machine, process.pid))
    # While it runs, it may unmap an area between the listing and the read.
    daemon.suspend()
    assert not any(SECRET in area for area in dumpable_memory(machine, daemon.pid))
    daemon.resume()
    assert "Seccomp:\t2" in machine.read(f"/proc/{unwinder_of(daemon)}/status")
    rpc.stop(session)

    assert any(re.match(START + "secret", stack) for stack in stacks(rpc, session, "[^;]+"))
    told = str([samples(rpc, session), rows(rpc, session, "stack", addresses=True), daemon.log])
    for spelling in SECRET.decode(), SECRET[::-1].hex()[2:], str(int.from_bytes(SECRET, "little")):
        assert spelling not in told
    assert not any(SECRET in file.read_bytes() for file in daemon.directory.glob("pmud.db*"))


@pytest.mark.root
def test_the_unwinder_cannot_be_dumped(make_daemon, machine, workloads):
    """The kernel gives the files of such a process to root."""
    if int(machine.read("/proc/sys/kernel/perf_event_paranoid")) > 2:
        pytest.skip("a daemon without capabilities cannot sample here")
    user = User(1234)
    daemon = make_daemon(user=user).start()
    rpc = daemon.connect(user)
    session, _ = launch(machine, rpc, workloads.command("chains", 60_000, "plain"), [DWARF], user)
    wait_until(lambda: stacks(rpc, session, "spin"), "stacks")
    owners = machine.run(["stat", "-c", "%u", f"/proc/{daemon.pid}/mem",
                          f"/proc/{unwinder_of(daemon)}/mem"]).stdout
    assert owners.split() == ["1234", "0"]


@pytest.mark.root
def test_only_an_operator_has_stacks_copied_from_whole_cpus(make_daemon, machine, workloads):
    daemon = make_daemon("[access]\nusers = 1234\n").start()
    user = User(1234)
    event = {**DWARF, "short_lived": True}
    config = {"events": [event], "target": {"pid": workloads.waiting(workloads.burn(1), user).pid}}
    assert "only operators" in daemon.connect(user).fails("unsupported", "session.stage",
                                                          config=config).message

    rpc = daemon.connect()
    session = record(machine, rpc, workloads.command("chains", 50, "plain"), [event])["session"]
    assert_chains(stacks(rpc, session, "spin"), CHAINS["plain"])


@pytest.mark.root
def test_recordings_give_their_locked_memory_back(make_daemon, machine, workloads):
    """Some kernels never refund a ring that was mapped twice. This user has only the allowance."""
    if int(machine.read("/proc/sys/kernel/perf_event_paranoid")) > 2:
        pytest.skip("a daemon without capabilities cannot sample here")
    user = User(1237)
    rpc = make_daemon(user=user, wrapper=["prlimit", "--memlock=0"]).start().connect(user)
    for _ in range(5):
        session = record(machine, rpc, workloads.command("chains", 20, "plain"),
                         [{**DWARF, "stack_bytes": 4096}], user, buffer_kb=256)["session"]
    assert_chains(stacks(rpc, session, "spin"), CHAINS["plain"])


# Failing


def test_a_stopped_unwinder_costs_callers_and_a_dead_one_is_replaced(daemon, machine, rpc):
    script = 'read -r _; "$0" 400 by_alloca; echo; read -r _; "$0" 100 plain'
    session, process = launch(machine, rpc, ["sh", "-c", script, machine.workloads / "chains"],
                              [{**DWARF, "frequency": 500}], buffer_kb=2048)
    child = unwinder_of(daemon)
    machine.run(["kill", f"-{int(signal.SIGSTOP)}", child])
    process.write(b"\n")
    process.read_line()

    machine.run(["kill", "-KILL", child])
    wait_until(lambda: "pmud-unwind died" in daemon.log, "the daemon to notice")
    process.write(b"\n")
    event, = rpc.wait(session)["events"]

    # Three times what the ring holds came while it was stopped.
    assert rows(rpc, session, "stack")["chains;[truncated];spin"]["samples"] > 64
    assert event["lost"] < 0.2 * event["samples"]
    assert any(re.fullmatch(CHAINS["plain"], stack) for stack in stacks(rpc, session, "spin"))


def test_a_process_keeps_its_mappings_when_records_of_others_are_lost(daemon, machine, rpc):
    """It fills the ring for mappings while the daemon stands still, and only then works."""
    program = build(machine, "flood", {"flood.c": """
        #define _GNU_SOURCE
        #include <sched.h>
        #include <sys/mman.h>
        #include <time.h>
        #include <unistd.h>
        void leaf(void) { for (volatile long i = 0; i < 1000000; i++); }
        void await(void) { char byte; write(1, "\\n", 1); read(0, &byte, 1); }
        int main(void) {
            cpu_set_t one = { 0 };
            CPU_SET(sched_getcpu(), &one);
            sched_setaffinity(0, sizeof(one), &one);
            await();
            for (int i = 0; i < 5000; i++)
                munmap(mmap(0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
            for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) leaf();
            await();
        }"""})
    event = {**DWARF, "frequency": 200, "stack_bytes": 4096}
    session, process = launch(machine, rpc, [program], [event], buffer_kb=2048)
    process.read_line()
    daemon.suspend()
    process.write(b"\n")
    process.read_line()
    daemon.resume()
    rpc.stop(session)
    assert "[unknown]" not in rows(rpc, session, "object")
    assert_chains(stacks(rpc, session, "leaf"), START + "leaf")
