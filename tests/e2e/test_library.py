"""libpmud as it is installed: its files, its symbols, and the examples built against it."""

import os
import re
import shlex
import subprocess

import pytest
from harness import SOURCE_ROOT

pytestmark = pytest.mark.plain

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def output(*argv, **options):
    finished = subprocess.run(argv, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


class Installed:
    def __init__(self, root):
        self.root = root
        self.library = self.find("libpmud.so")
        env = dict(os.environ, PKG_CONFIG_LIBDIR=self.find("libpmud.pc").parent,
                   PKG_CONFIG_SYSROOT_DIR=root)
        self.flags = shlex.split(output("pkg-config", "--cflags", "--libs", "libpmud", env=env))
        self.functions = set(re.findall(r"^\w.*?\b(pmud_\w+)\(", self.find("pmud.h").read_text(),
                                        re.MULTILINE))

    def find(self, name):
        [path] = self.root.rglob(name)
        return path

    def build(self, compiler, source, *flags):
        program = self.root / source.stem
        output(compiler, *STRICT, *flags, source, "-o", program, *self.flags,
               f"-Wl,-rpath,{self.library.parent}")
        return program

    def example(self, name):
        return self.build("cc", SOURCE_ROOT / f"docs/examples/{name}.c", "-O2")


@pytest.fixture(scope="module")
def installed(pytestconfig, tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", pytestconfig.getoption("build"), "--no-rebuild",
           "--destdir", root)
    return Installed(root)


def test_it_exports_what_the_header_declares_with_a_version(installed):
    table = output("nm", "--dynamic", "--defined-only", installed.library)
    symbols = {line.split()[2] for line in table.splitlines() if line.split()[1] != "A"}
    assert len(installed.functions) > 40
    assert symbols == {f"{name}@@PMUD_0.1" for name in installed.functions}


def test_it_has_a_soname_and_needs_only_json_c(installed):
    dynamic = output("readelf", "--dynamic", installed.library)
    assert "soname: [libpmud.so.0]" in dynamic and "NODELETE" in dynamic
    assert set(re.findall(r"Shared library: \[(lib.*?)\.so", dynamic)) == {"libc", "libjson-c"}
    assert installed.find("libpmud.so.0").resolve() == installed.library.resolve()


@pytest.mark.parametrize("compiler, suffix, standard", [("cc", "c", "c99"), ("c++", "cc", "c++11")])
def test_the_header_stands_alone_and_its_structs_keep_their_sizes(installed, tmp_path, compiler,
                                                                  suffix, standard):
    source = tmp_path / f"alone.{suffix}"
    source.write_text("""#include <pmud.h>
        int main(void) {
                return !pmud_version() || sizeof(struct pmud_count) != 32 ||
                       pmud_self_n_events(NULL) != 0;
        }""")
    output(installed.build(compiler, source, f"-std={standard}"))


def test_the_man_page_describes_every_function(installed):
    page = (SOURCE_ROOT / "docs/libpmud.3.scd").read_text()
    assert set(re.findall(r"\*(pmud_\w+)\*\(", page)) == installed.functions


@pytest.mark.punctual
def test_the_regions_example_shows_a_fault_for_each_row(installed, machine, daemon, pmuctl):
    finished = machine.run([installed.example("regions")], env={"PMUD_SOCKET": daemon.socket})
    assert finished.stdout.endswith(" page faults\n")

    [region] = pmuctl.json("show", "rows")["regions"]
    assert (region["name"], region["calls"], region["units"]) == ("fill", 10, 1000)
    assert 0 < region["events"][0]["count"] <= 1001
    assert "fill" in pmuctl.run("show", "rows").stdout


def test_the_regions_example_works_on_without_a_daemon(installed, machine):
    finished = machine.run([installed.example("regions")])
    assert finished.stdout == "" and "absent.sock" in finished.stderr


@pytest.mark.punctual
def test_the_overflow_example_gets_three_signals(installed, machine, daemon):
    finished = machine.run([installed.example("overflow")], env={"PMUD_SOCKET": daemon.socket})
    assert finished.stdout == "3 signals\n"


def test_the_call_example_prints_a_result(installed, machine, daemon, rpc):
    session = rpc.stage(events=["cpu-clock"])
    finished = machine.run([installed.example("call")], env={"PMUD_SOCKET": daemon.socket})
    assert [each["session"] for each in finished.json()["sessions"]] == [session]
