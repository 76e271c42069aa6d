"""Programs that a test builds for itself, because how they are built is what it tests."""

import os
from pathlib import Path

from .machine import Machine


def build(machine: Machine, name: str, sources: dict[str, str], *flags: object,
          compiler: str = "cc") -> Path:
    """sources are texts by their file names."""
    program = machine.directory / name
    for file, text in sources.items():
        machine.write(machine.directory / file, text)
    machine.run([compiler, "-O1", "-fno-inline", "-o", program,
                 *(machine.directory / file for file in sources), *flags])
    return program


def build_go(machine: Machine, name: str, source: str, *flags: str) -> Path:
    program = machine.directory / name
    machine.write(program.with_suffix(".go"), source)
    machine.run(["env", f"GOCACHE={os.path.expanduser('~/.cache/go-build')}", "GOPROXY=off",
                 "go", "build", *flags, "-o", program, program.with_suffix(".go")])
    return program
