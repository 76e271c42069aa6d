"""A program whose time is spent on known lines, three quarters of it in inlined functions."""

from pathlib import Path

from .machine import Machine
from .programs import build

HEADER = """\
static inline __attribute__((always_inline)) void inner(long n)
{
        for (volatile long i = 0; i < n; i++);
}
"""
SOURCE = """\
#include "inner.h"
static inline __attribute__((always_inline)) void middle(long n)
{
        inner(n);
}
static __attribute__((noinline)) void outer(long n)
{
        middle(3 * n);
\tfor (volatile long i = 0; i < n; i++); /* a quarter */
}
int main(int argc, char **argv)
{
        outer(8000000 * argc);
        return 0;
}
"""
IN_INNER, IN_OUTER = "inner.h:3", "hot.c:9"


def build_inlined(machine: Machine, *flags: str, compiler: str = "cc") -> Path:
    machine.write(machine.directory / "inner.h", HEADER)
    return build(machine, "hot", {"hot.c": SOURCE}, "-g", "-fno-omit-frame-pointer", *flags,
                 compiler=compiler)


def shell(machine: Machine, script: str) -> str:
    return machine.run(["sh", "-ec", f"cd {machine.directory}; {script}"]).stdout
