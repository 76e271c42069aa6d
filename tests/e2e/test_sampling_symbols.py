"""Names that are not simply in a program's symbol table."""

import platform
import re

import pytest

from harness import wait_until
from harness.programs import build, build_go
from harness.recording import launch, record, rows

CLOCK = {"event": "cpu-clock:u", "frequency": 5000, "pc": True}
SPIN = "for (volatile long i = 0; i < 15000000; i++);"
HOT = {"hot.c": f"static void hot(void) {{ {SPIN} }} int main(void) {{ hot(); }}"}

x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86-64 assembly")


def profile(machine, rpc, *command):
    return rows(rpc, record(machine, rpc, command, [CLOCK])["session"])


def shell(machine, script):
    machine.run(["sh", "-ec", f"cd {machine.directory}; {script}"])


def test_mini_debug_info(machine, rpc):
    program = build(machine, "hot", HOT)
    shell(machine, "objcopy --only-keep-debug hot mini; xz mini; strip hot; "
                   "objcopy --add-section .gnu_debugdata=mini.xz hot")
    assert next(iter(profile(machine, rpc, program))) == "hot"


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-fuse-ld=lld",
                                   pytest.param("-Wl,-z,ibtplt,-z,now", marks=x86_64)])
def test_a_plt_stub_is_named_after_what_it_calls(machine, rpc, flags):
    library = build(machine, "libtiny.so", {"tiny.cc": "int tiny(int x) { return x + 1; }"},
                    "-shared", "-fPIC", compiler="c++")
    program = build(machine, "caller", {"caller.cc": """
        int tiny(int);
        int main() { int x = 0; while (x < 200000000) x = tiny(x); }"""},
                    library, flags, compiler="c++")
    found = profile(machine, rpc, program)
    assert found["tiny(int)@plt"]["frame"]["object"] == str(program)
    assert not any(name.startswith("caller+") and row["samples"] > 1
                   for name, row in found.items())


@x86_64
def test_a_symbol_without_a_size_reaches_to_the_next_function(machine, rpc):
    program = build(machine, "loops", {"loops.s": """
        .globl typed, label, hidden
        .type typed, @function
        typed: dec %rdi; jnz typed; ret
        label: dec %rdi; jnz label; ret
        hidden: .cfi_startproc; dec %rdi; jnz hidden; ret; .cfi_endproc
        .section .note.GNU-stack,"",@progbits
        """, "main.c": """
        void typed(long), label(long), hidden(long);
        int main(void) { typed(3e7); label(3e7); hidden(3e7); }"""})
    shell(machine, "strip -N hidden loops")
    found = profile(machine, rpc, program)
    assert {"typed", "label"} <= set(found)
    assert any(name.startswith("loops+0x") for name in list(found)[:3])


def test_among_aliases_the_global_one_is_shown(machine, rpc):
    program = build(machine, "alias", {"alias.c": f"""
        static void in(void) {{ {SPIN} }}
        void __exported(void) __attribute__((alias("in")));
        int main(void) {{ in(); }}"""})
    assert next(iter(profile(machine, rpc, program))) == "__exported"


@pytest.mark.plain
def test_a_stripped_go_program(machine, rpc):
    program = build_go(machine, "spin", """package main
        //go:noinline
        func spin(n int) (sum int) { for i := 0; i < n; i++ { sum ^= i * i }; return }
        func main() { println(spin(100000000)) }""", "-ldflags=-s -w")
    assert next(iter(profile(machine, rpc, program))) == "main.spin"


def test_a_process_whose_main_thread_has_exited(machine, rpc):
    program = build(machine, "orphan", {"orphan.c": """
        #include <pthread.h>
        static void *hot(void *unused) { for (;;); }
        int main(void) { pthread_t t; pthread_create(&t, 0, hot, 0); pthread_exit(0); }"""})
    process = machine.spawn([program])
    wait_until(lambda: "State:\tZ" in machine.read(f"/proc/{process.pid}/status"), "its exit")
    session = rpc.begin(events=[CLOCK], target={"pid": process.pid})
    wait_until(lambda: "hot" in rows(rpc, session), "the thread's name")


def test_a_function_without_a_symbol_is_one_row(machine, rpc):
    program = build(machine, "hot", HOT)
    start = int(re.search(r"(\w+) t hot", machine.run(["nm", program]).stdout)[1], 16)
    shell(machine, "strip hot")
    found = profile(machine, rpc, program)
    assert [name for name, row in found.items() if name.startswith("hot+") and row["samples"] > 1] \
        == [f"hot+{start:#x}"]
    assert found[f"hot+{start:#x}"]["frame"]["symbol"] is None


def test_static_functions_of_one_name_are_two_rows(machine, rpc):
    twin = f"static void twin(void) {{ {SPIN} }}"
    program = build(machine, "twins", {
        "a.c": twin + "void other(void) { twin(); }",
        "b.c": twin + "void other(void); int main(void) { twin(); other(); }"})
    session = record(machine, rpc, [program], [CLOCK])["session"]
    found = rpc.pages("session.profile", "rows", session=session, by="symbol")
    assert [row["frame"]["symbol"] for row in found[:2]] == ["twin", "twin"]


@pytest.mark.parametrize("build_id, place, is_named", [
    ("sha1", "mv hot.debug .debug/", True),
    ("none", "true", True),
    ("none", "echo >>hot.debug", False),
])
def test_a_debug_link(machine, rpc, build_id, place, is_named):
    program = build(machine, "hot", HOT, f"-Wl,--build-id={build_id}")
    shell(machine, "mkdir .debug; objcopy --only-keep-debug hot hot.debug; strip hot; "
                   f"objcopy --add-gnu-debuglink=hot.debug hot; {place}")
    assert ("hot" in profile(machine, rpc, program)) == is_named


@pytest.mark.parametrize("attaches", [False, True])
def test_text_that_was_moved_to_anonymous_pages(machine, rpc, attaches):
    program = build(machine, "moved", {"moved.c": f"""
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        enum {{ SIZE = 65536 }};
        __attribute__((section("moved"), aligned(SIZE))) void hot(void) {{ {SPIN} }}
        __asm__(".section moved; .skip 2 * 65536; .text");
        int main(void) {{
                static char copy[SIZE];
                memcpy(copy, hot, SIZE);
                mmap(hot, SIZE, 7, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                memcpy(hot, copy, SIZE);
                puts(""), fflush(stdout), getchar();
                hot();
        }}"""}, "-fno-toplevel-reorder")
    if attaches:
        process = machine.spawn([program])
        process.read_line()
        session = rpc.begin(events=[CLOCK], target={"pid": process.pid})
    else:
        session, process = launch(machine, rpc, [program], [CLOCK])
    process.write(b"\n")
    rpc.wait(session)
    assert rows(rpc, session)["hot"]["frame"]["object"] == str(program)
