"""The names of sampled code: where they come from, and that they are never guessed."""

import random
import re
import signal
from pathlib import Path

import pytest

from harness import wait_until
from harness.recording import CLOCK, launch, record, rows

FAULTS = {"event": "page-faults", "period": 1, "pc": True}


def copy(machine, name, to=None):
    target = machine.directory / (to or name)
    machine.run(["cp", machine.workloads / name, target])
    return target


def symbols_in(rpc, session, program):
    every_row = rpc.pages("session.profile", "rows", session=session)
    frames = [row["frame"] for row in every_row if row["samples"]]
    return {frame["symbol"] for frame in frames if frame["object"] == str(program)}


def children_named(daemon, name):
    listing = daemon.machine.run(["ps", "-o", "pid=,comm=", "--ppid", daemon.pid], check=False)
    return [int(line.split()[0]) for line in listing.stdout.splitlines() if name in line]


@pytest.mark.parametrize("name", ["shares", "shares-fixed", "shares-library", "shares-without-id"])
def test_shares_are_right_and_outlast_the_program_and_the_daemon(daemon, machine, rpc, name):
    files = [copy(machine, name), copy(machine, "libshares.so")]
    session = record(machine, rpc, [files[0], 400], [{**CLOCK, "frequency": 10_000}])["session"]
    machine.run(["rm", *files])
    daemon.restart()

    found = rows(daemon.connect(), session)
    # The rest is in the kernel, more of it the busier the machine is.
    total = sum(found[function]["samples"] for function in ("sixty", "thirty", "ten"))
    assert total > 0.8 * sum(row["samples"] for row in found.values())
    for function, share in ("sixty", 60), ("thirty", 30), ("ten", 10):
        assert 100 * found[function]["samples"] / total == pytest.approx(share, abs=3)
        assert found[function]["frame"]["object"] == str(files[name == "shares-library"])


def test_code_whose_offsets_are_not_its_addresses(machine, rpc):
    source = machine.directory / "spin.c"
    machine.write(source, "int main(void) { for (volatile int i = 0; i < 20000000; i++); }")
    machine.run(["cc", "-fuse-ld=lld", "-o", source.with_suffix(""), source])
    session = record(machine, rpc, [source.with_suffix("")], [CLOCK])["session"]
    assert next(iter(rows(rpc, session))) == "main"


def test_a_running_program_whose_file_is_replaced(machine, rpc, workloads):
    if not machine.read("/proc/self/status").count("\nUid:\t0\t"):
        pytest.skip("only a daemon with capabilities can open a deleted file")
    program = copy(machine, "shares")
    workload = workloads.waiting([str(program), "30"])
    machine.run(["mv", copy(machine, "burn"), program])
    session = rpc.begin(events=[CLOCK], target={"pid": workload.pid})
    workload.work()
    rpc.stop(session)
    assert "sixty" in symbols_in(rpc, session, program)


def test_programs_that_exit_at_once(machine, rpc, workloads):
    script = 'for i in 1 2 3 4 5; do "$0" 50; done'
    session = record(machine, rpc, ["sh", "-c", script, workloads.touch_pages(0)[0]],
                     [FAULTS])["session"]
    assert rows(rpc, session)["touch_pages"]["samples"] == 250


@pytest.mark.parametrize("name", ["shares", "shares-without-id"])
@pytest.mark.parametrize("replace", ["cp", "mv"])
def test_another_file_at_the_path_gives_no_names(daemon, machine, rpc, name, replace):
    program = copy(machine, name)
    session, process = launch(machine, rpc, ["sh", "-c", 'read -r _; exec "$0" 30', program],
                              [CLOCK])
    daemon.suspend()
    process.write(b"\n")
    process.wait()
    machine.run([replace, copy(machine, "shares-fixed"), program])
    daemon.resume()
    rpc.stop(session)
    assert symbols_in(rpc, session, program) == {None}
    assert re.fullmatch(rf"{name}\+0x[0-9a-f]+", next(iter(rows(rpc, session))))


def test_mangled_made_and_vdso_code(machine, rpc, workloads):
    session, process = launch(machine, rpc, workloads.command("odd-code", 30_000_000), [CLOCK])
    try:
        rpc.wait(session)
    finally:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
    found = rows(rpc, session)
    assert {"shapes::Circle::area(int)", "demo::parser::parse", "demo::lexer::scan"} <= set(found)
    frames = {row["frame"]["object"]: row["frame"] for row in reversed(found.values())
              if row["frame"]["symbol"]}
    assert frames["[jit]"]["symbol"].startswith("made; <by> ")
    assert "time" in frames["[vdso]"]["symbol"]
    assert any(name.startswith('odd;"') for name in rows(rpc, session, "process"))


@pytest.mark.root
def test_an_operator_gets_the_kernels_names(machine, rpc, workloads):
    session = record(machine, rpc, workloads.touch_pages(30_000), [CLOCK])["session"]
    assert rows(rpc, session)["handle_mm_fault"]["frame"]["object"] == "[kernel]"


@pytest.mark.root
def test_a_stripped_program_in_a_container_with_its_debug_file(machine, rpc):
    """Both files exist only in the container, which is gone before the run ends."""
    build_id = re.findall(r"Build ID: (\w+)",
                          machine.run(["readelf", "-n", machine.workloads / "shares"]).stdout)[0]
    inside = machine.directory / "inside"
    session = record(machine, rpc, ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", f"""
        mkdir {inside}; mount -t tmpfs none {inside}; mount -t tmpfs none /usr/lib/debug
        mkdir -p /usr/lib/debug/.build-id/{build_id[:2]}
        objcopy --only-keep-debug "$0" /usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug
        strip -o {inside}/stripped "$0"
        exec {inside}/stripped 200""", machine.workloads / "shares"], [CLOCK])["session"]
    frame = rows(rpc, session)["sixty"]["frame"]
    assert (frame["object"], frame["build_id"]) == (f"{inside}/stripped", build_id)


def test_a_damaged_file_costs_only_its_own_names(machine, rpc):
    """The loader reads no section, so the programs still run."""
    whole = (machine.workloads / "shares").read_bytes()
    sections_at = int.from_bytes(whole[0x28:0x30], "little")
    generator = random.Random(1)
    for i in range(12):
        damaged = bytearray(whole)
        for _ in range(150):
            damaged[generator.randrange(sections_at, len(whole))] = generator.randrange(256)
        path = machine.directory / f"damaged-{i}"
        machine.write(path, bytes(damaged[:sections_at + 100] if i == 0 else damaged))
        machine.run(["chmod", "+x", path])

    sound = copy(machine, "shares-fixed")
    script = f'for program in {machine.directory}/damaged-* {sound}; do "$program" 5; done'
    session = record(machine, rpc, ["sh", "-c", script], [CLOCK])["session"]
    assert "sixty" in symbols_in(rpc, session, sound)
    assert symbols_in(rpc, session, machine.directory / "damaged-0") == {None}


@pytest.mark.parametrize("number", [signal.SIGKILL,
                                    pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)])
def test_a_child_that_dies_or_hangs_costs_only_names(daemon, machine, rpc, number):
    first, second, third = (copy(machine, name) for name in ("burn", "shares", "shares-fixed"))
    script = f'{first} 20; read -r _; {second} 20; read -r _; {third} 20'
    session, process = launch(machine, rpc, ["sh", "-c", script], [CLOCK])
    wait_until(lambda: "burn" in rows(rpc, session), "the first names")
    child, = children_named(daemon, "pmud-symbols")
    assert "Seccomp:\t2" in machine.read(f"/proc/{child}/status")
    assert "libelf" not in machine.read(f"/proc/{daemon.pid}/maps")

    machine.run(["kill", f"-{int(number)}", child])
    process.write(b"\n")
    wait_until(lambda: str(second) in rows(rpc, session, "object"), "samples without the child")
    wait_until(lambda: "pmud-symbols" in daemon.log, "the daemon to notice")
    process.write(b"\n")
    rpc.wait(session)
    assert "sixty" in symbols_in(rpc, session, third)
    assert number == signal.SIGSTOP or "sixty" in symbols_in(rpc, session, second)
    wait_until(lambda: not children_named(daemon, "pmud-symbols"), "the child to go")
