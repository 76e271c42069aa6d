"""Names that are not simply in a program's symbol table."""

import platform

import pytest

from harness import wait_until
from harness.programs import build, build_go
from harness.recording import record, rows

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
        int main() { int x = 0; while (x < 40000000) x = tiny(x); }"""},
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
