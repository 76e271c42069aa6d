"""A session as a file."""

import contextlib
import ctypes
import os
import random
import sqlite3
import struct

import pytest

from harness import wait_until
from harness.machine import User

MAGIC = b"pmud session\r\n\x1a\n"
STRANGER = User(61_011)
ZSTD = ctypes.CDLL("libzstd.so.1")


@pytest.fixture
def offline(machine):
    """pmuctl without a service, and with a TMPDIR that it must leave empty."""
    scratch = machine.directory / "scratch"
    machine.run(["mkdir", "-m", "1777", scratch])
    environment = {"PMUD_SOCKET": "/nowhere", "TMPDIR": scratch, "HOME": "/nowhere"}

    def run(*arguments, user=None, check=True):
        return machine.run([machine.pmuctl, *arguments], user, environment, check=check)

    yield run
    assert machine.names_in(scratch) == []


@pytest.fixture
def file(machine):
    return machine.directory / "base.pmud"


def contents(data):
    """All pages, decompressed."""
    text, rest = b"", data[len(MAGIC):]
    while rest:
        (size,) = struct.unpack("<I", rest[:4])
        room = ctypes.create_string_buffer(5 << 20)
        n_bytes = ZSTD.ZSTD_decompress(room, len(room), rest[4:4 + size], size)
        text, rest = text + room.raw[:n_bytes], rest[4 + size:]
    return text


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def handmade(version, tables):
    """A file of one page, as docs/storage.md describes it."""
    def text(value):
        return varint(len(value) + 1) + value.encode() + b"\0"

    def field(value):
        return b"\5" if value is None else \
            b"\3" + text(value) if isinstance(value, str) else b"\1" + varint(value)

    page = varint(version) + b"\0"
    for name, row in tables.items():
        page += b"\1" + text(name) + varint(len(row)) + b"\2" + b"".join(map(field, row))
    page += b"\0\0"
    room = ctypes.create_string_buffer(len(page) + 1000)
    size = ZSTD.ZSTD_compress(room, len(room), page, len(page), 1)
    return MAGIC + struct.pack("<I", size) + room.raw[:size]


@contextlib.contextmanager
def tampering(daemon):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.database)) as database, database:
        yield database
    daemon.start()


def test_a_file_answers_as_its_session_does_for_anyone_and_holds_no_other(
        daemon, machine, pmuctl, workloads, offline, file):
    pmuctl.run("record", "--name", "secret-one", "--", workloads.burn(5))
    script = f"{' '.join(workloads.touch_pages(300))}; {machine.pmuctl} mark load --units 300"
    pmuctl.run("record", "-g", "-e", "page-faults", "-c", 1, "-r", 2, "--name", "base",
               "--label", "branch=main", "--", "sh", "-c", script)
    pmuctl.run("stat", "--name", "secret-two", "--", "true")
    pmuctl.run("export", "base", "-o", file)
    assert not any(word in contents(file.read_bytes()) for word in (b"secret", b"burn"))

    file.chmod(0o444)
    user = STRANGER if os.geteuid() == 0 else None
    for command, run, *options in [("show", "", "--json"), ("read", ".1"),
                                   ("report", ".1", "--by=stack", "--json"),
                                   ("export", "", "--table=samples"), ("export", ".1")]:
        expected = pmuctl.run(command, f"base{run}", *options).stdout
        assert offline(command, f"{file}{run}", *options, user=user).stdout == expected

    for sides in (file, "base"), ("base", file):
        comparison = pmuctl.json("diff", *sides, "--fail-above", "page-faults/unit=0%")
        assert comparison["symbols"] and comparison["events"][0]["change"] == 0
    assert "can only be read" in offline("delete", file, check=False).stderr


def test_every_table_is_in_the_file_or_the_export_fails(daemon, pmuctl, file):
    pmuctl.run("stat", "--", "true")
    with tampering(daemon) as database:
        database.execute("CREATE TABLE novelties (session INTEGER, text TEXT)")
        database.execute("INSERT INTO novelties VALUES (1, 'ours'), (2, 'theirs')")
    pmuctl.run("export", 1, "-o", file)
    assert b"ours" in contents(file.read_bytes()) and b"theirs" not in contents(file.read_bytes())

    with tampering(daemon) as database:
        database.execute("CREATE TABLE ownerless (text TEXT)")
    assert "no such column: session" in pmuctl.run("export", 1, "-o", file, check=False).stderr


def test_a_large_old_session_takes_several_pages_and_is_whole(daemon, pmuctl, offline, file):
    pmuctl.run("stat", "-e", "page-faults", "--", "true")
    with tampering(daemon) as database:
        database.executemany(
            "INSERT INTO marks (session, run, mark, label, from_ns, time_ns)"
            " VALUES (1, 1, ?, ?, 0, 1)", [(i, f"{i:>5000}") for i in range(2000)])

    rpc = daemon.connect()
    cursor = rpc.call("session.export", session=1)["next"]
    pmuctl.run("export", 1, "-o", file)
    labels = [int(mark["label"]) for mark in offline("show", "--json", file).json()["marks"]]
    assert cursor and labels == list(range(2000))

    with tampering(daemon) as database:
        database.execute("UPDATE sessions SET bytes = bytes + 1")
    params = f'{{"session":1,"cursor":"{cursor}"}}'
    stale = pmuctl.run("call", "session.export", params, check=False)
    assert "changed while it was being exported" in stale.stdout + stale.stderr


def test_a_running_session_is_exported_as_far_as_it_has_come(pmuctl, rpc, offline, file):
    session = rpc.begin(events=["task-clock"], target={"pid": os.getpid()}, interval_ms=10)
    wait_until(lambda: rpc.call("session.series", session=session)["intervals"])
    assert "still running" in pmuctl.run("export", session, "-o", file).stderr

    shown = offline("show", "--json", file).json()
    assert shown["state"] == "stopped" and shown["events"][0]["count"] > 0
    assert "unfinished run" in offline("diff", file, file).stdout


def test_a_file_of_an_older_version_and_date_opens_and_a_newer_one_says_so(
        pmuctl, offline, file):
    tables = {
        "sessions": [7, 1234, "old", "stopped", 1, 0, 10**15, 10**15, 0, "someone", 1, 1, 1,
                     "host", "6.1", "Z80", "./bench", '{"target":{"pid":1,"on_exec":true}}'],
        "runs": [7, 1, "target_exited", 10**15, 10**9, 0, 0, 1, None],
        "events": [7, 1, 0, "page-faults", None, 1, None, None, None, 0, 0],
        "totals": [7, 1, 0, 0, None, "exact", 4711, 4711, 10**9, 10**9]}
    file.write_bytes(handmade(1, tables))
    assert offline("read", "--json", file).json()["events"][0]["count"] == 4711

    pmuctl.run("stat", "-e", "page-faults", "--", "true")
    assert "differ in processor (cpu_model): Z80 against" in pmuctl.run("diff", file, 1).stdout

    for data, said in [(handmade(99, tables), "from a newer pmud"),
                       (handmade(1, {"sqlite_schema": [1]}), "a table that no pmud has"),
                       (handmade(1, {"runs": tables["runs"]}), "does not hold one session")]:
        file.write_bytes(data)
        assert said in offline("show", file, check=False).stderr


def test_a_damaged_file_gets_an_error_and_never_a_wrong_answer(pmuctl, offline, file):
    pmuctl.run("stat", "--", "true")
    pmuctl.run("export", "last", "-o", file)
    whole, expected = file.read_bytes(), offline("show", file).stdout

    cases = [(b"", "is empty"), (b"<html>404</html>", "no session file"),
             (whole.replace(b"\r\n", b"\n"), "start is damaged"), (whole[:-1], "cut short"),
             (whole[:len(MAGIC)], "cut short"), (whole + b"\n", "follows its end")]
    for at in random.Random(1).sample(range(len(MAGIC) + 12, len(whole)), 6):
        cases.append((whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:], "it is damaged"))
    for data, said in cases:
        file.write_bytes(data)
        finished = offline("show", file, check=False)
        # A few bits of a compressed page mean nothing.
        if said != "it is damaged" or finished.stdout != expected:
            assert finished.status == 1 and f"cannot read {file}: " in finished.stderr
            assert said in finished.stderr

    file.unlink()
    assert "No such file" in offline("show", file, check=False).stderr


def test_a_session_named_like_a_file_is_still_found(pmuctl):
    for name in "/bin/true", "odd.pmud":
        pmuctl.run("stat", "--name", name, "--", "true")
        assert pmuctl.json("show", name)["name"] == name


@pytest.mark.root
def test_what_may_not_be_read_may_not_be_exported(make_daemon, machine, workloads, file):
    daemon = make_daemon(f"[access]\nusers = {STRANGER.uid}\noperators = {STRANGER.uid}\n").start()
    stranger = daemon.pmuctl.under(STRANGER)
    daemon.pmuctl.run("stat", "--", "true")
    stranger.run("record", "-a", "--", workloads.burn(20))
    daemon.reload(f"[access]\nusers = {STRANGER.uid}\n")

    assert "there is no session 1" in stranger.run("export", 1, "-o", file, check=False).stderr
    assert "operator's rights" in stranger.run("export", 2, "-o", file, check=False).stderr
    assert not file.exists()


def test_the_reader_has_no_capabilities_and_cleans_up_after_a_killed_pmuctl(
        machine, pmuctl, workloads, file):
    scratch = machine.directory / "scratch"
    machine.run(["mkdir", scratch])
    pmuctl.run("record", "-e", "page-faults", "-c", 1, "--", workloads.touch_pages(5000))
    pmuctl.run("export", "last", "-o", file)

    os.mkfifo(pipe := machine.directory / "pipe")
    reading = os.open(pipe, os.O_RDWR)
    process = pmuctl.spawn("export", file, "--table=samples", "-o", pipe, env={"TMPDIR": scratch})
    os.read(reading, 1)
    (reader,) = machine.read(f"/proc/{process.pid}/task/{process.pid}/children").split()
    for pid in reader, *machine.read(f"/proc/{reader}/task/{reader}/children").split():
        assert "CapPrm:\t0000000000000000" in machine.read(f"/proc/{pid}/status")
    process.kill()
    os.close(reading)
    wait_until(lambda: machine.names_in(scratch) == [])
