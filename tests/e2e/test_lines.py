"""Files, lines and inlined functions, which are found during a run and stored with it."""

import os
import re
import signal

import pytest

from harness import wait_until
from harness.inlined import IN_INNER, IN_OUTER, build_inlined, shell
from harness.machine import User
from harness.programs import build
from harness.recording import CLOCK, launch, record, rows

SPLIT = "objcopy --only-keep-debug {0} hot hot.debug; strip {1} hot; " \
        "objcopy --add-gnu-debuglink=hot.debug hot"
# The compiler, its flags, and what is then done to the program.
FORMS = {
    "dwarf-4": ("cc", ["-gdwarf-4", "-gz", "-no-pie"], ":"),
    "clang": ("clang", ["-fuse-ld=lld"], ":"),
    "lto": ("cc", ["-flto", "-O2"], ":"),
    "split-zstd": ("cc", ["-Wl,--build-id=none"],
                   SPLIT.format("--compress-debug-sections=zstd", "-g")),
    "dwz": ("cc", [], "cp hot twin; mkdir d; dwz -m d/common -M d/common hot twin; "
                      "readelf -S hot | grep -q altlink; " + SPLIT.format("", "")),
}


def assert_has_lines(rpc, session):
    assert set(list(rows(rpc, session, by="line"))[:2]) == {IN_INNER, IN_OUTER}
    assert re.search(r";main;outer[.\w]*;middle;inner",
                     " ".join(rows(rpc, session, by="stack", inlines=True)))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_debug_information(machine, rpc, form):
    compiler, flags, script = FORMS[form]
    program = build_inlined(machine, *flags, compiler=compiler)
    shell(machine, script)
    assert_has_lines(rpc, record(machine, rpc, [program], [CLOCK])["session"])


def test_lines_outlive_the_program_and_reach_every_output(machine, rpc, pmuctl):
    record(machine, rpc, [build_inlined(machine)], [CLOCK])
    shell(machine, "rm hot hot.c")
    assert_has_lines(rpc, "last")

    plain, inlined = rows(rpc, "last"), rows(rpc, "last", inlines=True)
    assert "inner" not in plain
    assert inlined["outer"]["total_samples"] == plain["outer"]["total_samples"]
    assert inlined["outer"]["samples"] + inlined["inner"]["samples"] == plain["outer"]["samples"]
    assert inlined["middle"]["total_samples"] == inlined["inner"]["total_samples"]

    by_line = {row["name"]: row for row in pmuctl.json("report", "last", "--by", "line")["rows"]}
    assert by_line[IN_INNER]["frame"]["file"] == f"{machine.directory}/inner.h"
    assert by_line["hot.c:13"]["total_share"] > 0.8
    assert "inner (inlined)" in pmuctl.run("report", "last", "--inline").stdout

    assert "inner" not in pmuctl.run("export", "last", "-f", "folded").stdout
    assert ";main;outer;middle;inner " in pmuctl.run("export", "last", "-f", "folded",
                                                     "--inline").stdout
    assert "middle" in pmuctl.run("export", "last", "-f", "svg", "--inline").stdout
    assert "does not apply" in pmuctl.run("export", "last", "--inline", check=False).stderr

    pmuctl.run("export", "last", "-o", machine.directory / "run.pprof")
    raw = machine.run(["go", "tool", "pprof", "-raw", machine.directory / "run.pprof"],
                      env={"HOME": machine.directory, "GOTOOLCHAIN": "local"}).stdout
    assert re.search(r"inner \S+/inner.h:3 .*\n +middle \S+/hot.c:4 .*\n +outer \S+/hot.c:8 ", raw)


@pytest.mark.parametrize("depth", [40, 60])
def test_a_stack_with_too_many_inlined_functions_says_so(machine, rpc, depth):
    """Each level of the recursion has 20 of them."""
    chain = "".join(f"static inline __attribute__((always_inline)) void f{i}(int n)"
                    f"{{ f{i - 1}(n); sink++; }}\n" for i in range(1, 21))
    program = build(machine, "deep", {"deep.c": f"""
        volatile long sink;
        void f0(int n);
        {chain}
        void spin(void) {{ for (long i = 0; i < 50000000; i++) sink++; }}
        void f0(int n) {{ if (n > 0) f20(n - 1); else spin(); }}
        int main(void) {{ f0({depth}); }}"""}, "-g", "-O0", "-fno-omit-frame-pointer")
    record(machine, rpc, [program], [CLOCK])
    profile = rpc.call("session.profile", session="last", by="stack", inlines=True)
    names = profile["rows"][0]["name"].split(";")
    causes = [shortfall["cause"] for shortfall in profile["verdict"]["shortfalls"]]

    assert names[-1] == "spin" and names.count("f0") == depth + 1
    assert len(names[names.index("f0"):-1]) == depth + 1 + min(20 * depth, 1024)
    assert ("too_many_inlined" in causes) == (20 * depth > 1024)


@pytest.mark.root
def test_a_user_gets_lines_and_nobody_else_can_change_them(machine, make_daemon):
    daemon = make_daemon("[access]\nusers = 1234 1235\n").start()
    owner, other = daemon.connect(User(1234)), daemon.connect(User(1235))
    session = record(machine, owner, [build_inlined(machine)], [CLOCK], User(1234))["session"]
    assert_has_lines(owner, session)
    other.fails("not_found", "session.places", session=session)
    other.fails("not_found", "session.symbolize", session=session, segment=1, places=[])


def test_symbolize_reads_the_inlined_functions_of_dwo_files(machine, rpc, pmuctl):
    record(machine, rpc, [build_inlined(machine, "-gsplit-dwarf")], [CLOCK])
    assert IN_INNER in rows(rpc, "last", by="line")
    pmuctl.run("symbolize", "last", "--all", env={"DEBUGINFOD_URLS": ""})
    assert_has_lines(rpc, "last")


@pytest.mark.slow
@pytest.mark.plain
def test_a_reader_that_hangs_holds_up_neither_names_nor_the_end(machine, rpc, pmuctl, daemon):
    program = build(machine, "two", {"two.c": """
        #include <unistd.h>
        void first(void) { for (volatile long i = 0; i < 9000000; i++); }
        void second(void) { for (volatile long i = 0; i < 9000000; i++); }
        int main(void) { char c; first(); read(0, &c, 1); second(); read(0, &c, 1); }"""}, "-g")
    session, process = launch(machine, rpc, [program], [CLOCK])
    wait_until(lambda: "two.c:3" in rows(rpc, session, by="line"))
    os.kill(int(machine.run(["pgrep", "-P", daemon.pid, "pmud-lines"]).stdout), signal.SIGSTOP)

    process.write(b"\n")
    wait_until(lambda: "second" in rows(rpc, session))
    rpc.stop(session)
    assert f"gave up on some lines of {program}" in pmuctl.run("report", "last", "--by",
                                                               "line").stdout
    pmuctl.run("symbolize", "last", env={"DEBUGINFOD_URLS": ""})
    assert "two.c:4" in rows(rpc, session, by="line")
