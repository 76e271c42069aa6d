"""pmuctl symbolize and annotate, which read debug files and source as the user."""

import json
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harness.inlined import IN_INNER, IN_OUTER, build_inlined, shell
from harness.recording import CLOCK, record, rows
from harness.rpc import RpcError

OFFLINE = {"DEBUGINFOD_URLS": ""}


@pytest.fixture
def stripped(machine, rpc):
    """The build id of a program that was recorded without its debug file, which is away/x."""
    program = build_inlined(machine)
    shell(machine, "mkdir away; objcopy --only-keep-debug hot away/x; strip hot")
    record(machine, rpc, [program], [CLOCK])
    return re.search("Build ID: (.*)", shell(machine, "readelf -n hot"))[1]


def assert_is_symbolized(rpc):
    assert next(iter(rows(rpc, "last"))) == "outer"
    assert set(list(rows(rpc, "last", by="line"))[:2]) == {IN_INNER, IN_OUTER}
    assert ";main;outer;middle;inner" in " ".join(rows(rpc, "last", by="stack", inlines=True))


def test_a_report_lists_what_a_directory_then_names(machine, rpc, pmuctl, daemon, stripped):
    assert re.search(f"% +{stripped} +{machine.directory}/hot\n",
                     pmuctl.run("report", "last").stdout)
    assert re.search(f"^ +0 +0 .* {stripped} ", pmuctl.run("symbolize", "last", env=OFFLINE).stdout,
                     re.MULTILINE)

    for is_first in True, False:
        found = json.loads(pmuctl.run("symbolize", "--json", "last", machine.directory / "away",
                                      env=OFFLINE).stdout)["objects"]
        assert any(each["build_id"] == stripped and each["named"] for each in found) == is_first
    daemon.restart()
    assert_is_symbolized(daemon.connect())
    assert stripped not in pmuctl.run("report", "last").stdout


def test_a_package_names_a_program_that_is_gone(machine, rpc, pmuctl, stripped):
    shell(machine, f"""rm hot; mkdir -p tmp away/DEBIAN away/usr/lib/debug/.build-id/{stripped[:2]}
        mv away/x away/usr/lib/debug/.build-id/{stripped[:2]}/{stripped[2:]}.debug
        printf 'Package: hot-dbgsym\\nVersion: 1\\nArchitecture: all\\n' >away/DEBIAN/control
        chmod 755 away/DEBIAN; dpkg-deb -Zgzip -b away hot.deb""")
    pmuctl.run("symbolize", "last", machine.directory / "hot.deb",
               env={**OFFLINE, "TMPDIR": f"{machine.directory}/tmp"})
    assert_is_symbolized(rpc)
    assert shell(machine, "ls tmp") == ""


def test_debuginfod_gives_names_and_source(machine, rpc, pmuctl, stripped):
    served = f"served/buildid/{stripped}"
    shell(machine, f"mkdir -p {served}/source{machine.directory}; mv away/x {served}/debuginfo; "
                   f"mv hot.c {served}/source{machine.directory}; mv hot {served}/executable")
    handler = partial(SimpleHTTPRequestHandler, directory=machine.directory / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
               "DEBUGINFOD_CACHE_PATH": f"{machine.directory}/cache"}
        pmuctl.run("symbolize", "last", env=env)
        source = pmuctl.run("annotate", "last", "outer", env=env).stdout
        again = pmuctl.run("symbolize", "last", env=env).stderr
        server.shutdown()
    assert "set DEBUGINFOD_URLS" not in again
    assert_is_symbolized(rpc)
    assert "/* a quarter */" in source


def test_the_files_of_another_build_name_nothing(machine, rpc, pmuctl, stripped):
    build_inlined(machine, "-O2")
    pmuctl.run("symbolize", "last", machine.directory / "hot", env=OFFLINE)
    assert next(iter(rows(rpc, "last"))).startswith("hot+0x")

    for path, cause in ("hot.c", "is no ELF file"), ("absent", "No such file"):
        refused = pmuctl.run("symbolize", "last", machine.directory / path, check=False)
        assert cause in refused.stderr
    pmuctl.run("export", "last", "-o", machine.directory / "x.pmud")
    assert "cannot be changed" in pmuctl.run("symbolize", machine.directory / "x.pmud",
                                             check=False).stderr


def test_bad_places_are_refused(rpc, workloads, stripped):
    good = {"object": 3, "offset": 0, "symbol": "x"}
    for params, cause in [({"segment": 2, "places": [good]}, "no segment 2"),
                          ({"segment": 1, "places": [{**good, "object": 1}]}, "object"),
                          ({"segment": 1, "places": [{**good, "lines": [{}]}]}, "needs a 'file'"),
                          ({"segment": 1, "places": [{"object": 3, "offset": 0}]}, "neither")]:
        with pytest.raises(RpcError, match=cause):
            rpc.call("session.symbolize", session="last", **params)

    running = rpc.begin(events=[CLOCK], target={"pid": workloads.waiting(workloads.burn(1)).pid})
    with pytest.raises(RpcError, match="still running"):
        rpc.call("session.symbolize", session=running, segment=1, places=[good])


def test_annotate(machine, rpc, pmuctl, stripped):
    def annotate(*arguments, **options):
        return pmuctl.run("annotate", "last", *arguments, env=OFFLINE, **options)

    def listed(*arguments):
        return json.loads(annotate(*arguments, "--json").stdout)["parts"][0]["rows"]

    unnamed, top = next(iter(rows(rpc, "last").items()))
    assert "no lines" in annotate(unnamed, check=False).stderr
    assert sum(row["samples"] for row in listed(unnamed, "--asm")) == top["samples"]
    pmuctl.run("symbolize", "last", machine.directory / "away", env=OFFLINE)

    by_line = rows(rpc, "last", by="line")
    lines = {row["line"]: row for row in listed("outer")}
    assert lines[8]["text"].strip() == "middle(3 * n);"
    assert lines[8]["samples"] == by_line[IN_INNER]["samples"]
    assert lines[9]["samples"] == by_line[IN_OUTER]["samples"]
    assert [row["line"] for row in listed("inner", "-U0")] == [3]
    assert max(listed("main"), key=lambda row: row["total_share"])["line"] == 13

    instructions = listed("outer", "--asm")
    assert sum(row["samples"] for row in instructions) == rows(rpc, "last")["outer"]["samples"]
    assert re.match("call|bl", max(listed("main", "--asm"),
                                   key=lambda row: row["total_share"])["text"])
    assert re.search(r"% +[\d,]+ +9 +for \(volatile", annotate("outer").stdout)
    assert "changed" not in annotate("outer").stdout
    assert "Did you mean 'outer'" in annotate("outr", check=False).stderr

    shell(machine, "cp hot away/old; echo >>hot.c")
    assert "hot.c has changed since" in annotate("outer").stdout
    build_inlined(machine, "-O2")
    assert "hot has changed since" in annotate("outer", "--asm", check=False).stderr
    assert listed("outer", "--asm", "--debug", machine.directory / "away") == instructions
    shell(machine, "mv hot.c away")
    assert "cannot read" in annotate("outer").stdout
    assert "a quarter" in annotate("outer", "--source-dir", machine.directory / "away").stdout
