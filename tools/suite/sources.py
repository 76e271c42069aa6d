"""Finds the tree's source files by language, so that no linter needs a list."""

import os
import re
from pathlib import Path
from typing import Iterator

NOT_SOURCES = re.compile(r"\./(build[^/]*|obj-.*|debian/[^/]+|tests/fuzz/corpus)$"
                         r"|.*/(\.git|\.\w*cache|__pycache__)$")


def all_files() -> Iterator[Path]:
    for directory, children, names in os.walk("."):
        children[:] = sorted(child for child in children
                             if not NOT_SOURCES.match(f"{directory}/{child}"))
        yield from (Path(directory, name) for name in sorted(names))


def with_suffix(*suffixes: str) -> list[Path]:
    return [path for path in all_files() if path.suffix in suffixes]


def scripts(interpreter: bytes) -> list[Path]:
    """Files without a suffix whose first line names the interpreter."""
    first_line = re.compile(rb"(#!.*\b|# shellcheck shell=)" + interpreter + rb"\b")
    return [path for path in all_files()
            if not path.suffix and path.is_file() and first_line.match(path.read_bytes())]


def python_scripts() -> list[Path]:
    return scripts(rb"python3")


def shell() -> list[Path]:
    return with_suffix(".sh", ".bash", ".postinst", ".prerm", ".postrm") + scripts(rb"(ba)?sh")
