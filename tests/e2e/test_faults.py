"""When the disk, the database, descriptors or the clock fail, nothing acknowledged is lost."""

import contextlib
import datetime
import errno
import fcntl
import sqlite3
import struct
from pathlib import Path

import pytest

from harness import wait_until
from harness.rpc import RpcError

EVENTS = ["cpu-clock", "page-faults"]
FS_IOC_GETFLAGS, FS_IOC_SETFLAGS, FS_IMMUTABLE_FL = 0x80086601, 0x40086602, 0x10


class SmallDisk:
    """A tmpfs in a mount namespace of its own."""

    def __init__(self, machine):
        self.path = machine.directory / "disk"
        self.path.mkdir()
        holder = machine.spawn(["unshare", "--mount", "sh", "-ec",
                                f"mount -t tmpfs -o size=8m disk {self.path}; echo; cat"])
        assert holder.read_line(), holder
        self.enter = ["nsenter", f"--target={holder.pid}", "--mount"]
        self.from_outside = Path(f"/proc/{holder.pid}/root{self.path}")

    def fill(self):
        with pytest.raises(OSError) as raised, open(self.from_outside / "filler", "ab", 0) as file:
            while file.write(bytes(4096)):
                pass
        assert raised.value.errno == errno.ENOSPC

    def free(self):
        (self.from_outside / "filler").unlink()


@pytest.fixture
def disk(machine):
    return SmallDisk(machine)


@pytest.fixture
def on_disk(make_daemon, disk):
    return make_daemon(wrapper=disk.enter, database=disk.path / "pmud.db").start()


def integrity(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA integrity_check").fetchone()[0]


def health(rpc):
    return rpc.status()["store"]


def stop_until_refused(rpc, sessions):
    """Uses up the room inside the files. Gives the acknowledged results, and the refusal."""
    acknowledged = []
    for session in sessions:
        for _ in range(20):
            with contextlib.suppress(RpcError):
                rpc.stage(events=EVENTS, command="x" * 4000)
        rpc.send("session.stop", session=session)
        reply = rpc.message()
        if "error" in reply:
            assert reply["error"]["data"]["kind"] == "storage"
            return acknowledged, reply["error"]
        acknowledged.append(reply["result"])
    raise AssertionError("every stop was acknowledged")


def assert_whole(rpc, result):
    intervals = rpc.series(result["session"], step_ns=10**8, cpus=False)
    assert rpc.read(result["session"]) == result
    assert result["events"][0]["quality"] == "exact"
    assert sum(each["events"][0]["count"] for each in intervals) == result["events"][0]["count"]


@pytest.mark.root
def test_on_a_full_disk_counting_goes_on_callers_are_told_and_nothing_is_lost(disk, on_disk):
    rpc = on_disk.connect()
    lasting = rpc.begin(events=EVENTS, interval_ms=10)
    sessions = [rpc.begin(events=EVENTS) for _ in range(10)]
    disk.fill()

    acknowledged, error = stop_until_refused(rpc, sessions)
    unsaved = error["data"]["result"]
    assert "full" in error["message"] and error["data"]["hint"]
    assert not health(rpc)["healthy"] and "full" in health(rpc)["problem"]
    rpc.fails("storage", "session.stage", config={"target": {"cpus": "all"}, "command": "x" * 4000})
    assert rpc.wait(lasting, timeout_ms=1200)["state"] == "running"

    disk.free()
    assert rpc.stop(unsaved["session"]) == unsaved
    acknowledged += [unsaved, rpc.stop(lasting)]
    assert health(rpc)["healthy"]

    on_disk.kill()
    rpc = on_disk.start().connect()
    for result in acknowledged:
        assert_whole(rpc, result)
    on_disk.stop()
    assert integrity(disk.from_outside / "pmud.db") == "ok"


@pytest.mark.root
def test_writing_resumes_by_itself_when_there_is_room(disk, on_disk):
    rpc = on_disk.connect()
    session = rpc.begin(events=EVENTS, interval_ms=10)
    disk.fill()
    wait_until(lambda: not health(rpc)["healthy"], "the disk to be found full")
    reached_ns = rpc.read(session)["elapsed_ns"]
    disk.free()
    wait_until(lambda: health(rpc)["healthy"], "writing to resume")

    on_disk.kill()
    assert on_disk.start().connect().read(session)["elapsed_ns"] >= reached_ns - 1e9


@pytest.mark.root
def test_a_crash_on_a_full_disk_loses_no_acknowledged_stop(disk, on_disk, size):
    for _ in range(size(2, 20)):
        rpc = on_disk.connect()
        before = rpc.stop(rpc.begin(events=EVENTS))
        sessions = [rpc.begin(events=EVENTS, interval_ms=5) for _ in range(10)]
        disk.fill()
        acknowledged, _ = stop_until_refused(rpc, sessions)
        on_disk.kill()

        disk.free()
        rpc = on_disk.start().connect()
        for result in (before, *acknowledged):
            assert_whole(rpc, result)
        assert rpc.read(sessions[-1])["ending"] == "interrupted"
    on_disk.stop()
    assert integrity(disk.from_outside / "pmud.db") == "ok"


@contextlib.contextmanager
def locked(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def read_only(path):
    """Unlike a change of mode, the immutable flag stops writes to a file that is already open."""
    with open(f"{path}-wal", "rb") as log:
        try:
            (flags,) = struct.unpack("i", fcntl.ioctl(log, FS_IOC_GETFLAGS, bytes(4)))
            fcntl.ioctl(log, FS_IOC_SETFLAGS, struct.pack("i", flags | FS_IMMUTABLE_FL))
        except OSError as error:
            pytest.skip(f"cannot make a file in /tmp immutable: {error.strerror}")
        try:
            yield
        finally:
            fcntl.ioctl(log, FS_IOC_SETFLAGS, struct.pack("i", flags))


@pytest.mark.root
@pytest.mark.parametrize("fault", [locked, read_only])
def test_a_database_that_cannot_be_written_costs_only_a_retry(daemon, rpc, fault):
    earlier = rpc.stop(rpc.begin(events=EVENTS))
    lasting, session = (rpc.begin(events=EVENTS, interval_ms=10) for _ in range(2))
    with fault(daemon.database):
        error = rpc.fails("storage", "session.stop", session=session)
        assert health(rpc)["problem"]
        assert rpc.read(earlier["session"]) == earlier
        assert rpc.read(lasting)["state"] == "running"

    results = [rpc.stop(session), rpc.stop(lasting)]
    assert results[0] == error.data["result"]
    daemon.kill()
    rpc = daemon.start().connect()
    for result in results:
        assert_whole(rpc, result)


def assert_refuses_to_start(daemon, *mentions):
    before = daemon.database.read_bytes()
    process = daemon.spawn()
    assert process.wait() > 0
    for mention in (str(daemon.database), *mentions):
        assert mention.lower() in process.stderr.lower()
    assert daemon.database.read_bytes() == before


@pytest.fixture
def used(daemon, rpc):
    """A daemon that has stored a run, and stopped."""
    rpc.stop(rpc.begin(events=EVENTS))
    daemon.stop()
    return daemon


@pytest.mark.parametrize("offset", [0, 100], ids=["header", "schema"])
def test_a_corrupt_database_is_left_alone_and_the_way_out_is_named(used, offset):
    with open(used.database, "r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * 1000)
    assert_refuses_to_start(used, "move")


def test_a_database_from_a_newer_version_is_left_alone(used):
    with contextlib.closing(sqlite3.connect(used.database)) as database:
        database.execute("PRAGMA user_version = 9999")
    assert_refuses_to_start(used, "newer")


def test_another_programs_database_is_left_alone(make_daemon):
    daemon = make_daemon()
    with contextlib.closing(sqlite3.connect(daemon.database)) as database:
        database.execute("CREATE TABLE recipes (name)")
    assert_refuses_to_start(daemon)


def test_a_second_daemon_cannot_use_the_database(make_daemon, daemon, rpc):
    session = rpc.begin(events=EVENTS)
    second = make_daemon(database=daemon.database).spawn()
    assert second.wait() > 0
    assert "another" in second.stderr
    assert rpc.stop(session)["ending"] == "stopped"


def test_the_database_is_readable_by_the_daemon_alone(daemon, rpc):
    rpc.stop(rpc.begin(events=EVENTS))
    files = list(daemon.directory.glob("pmud.db*"))
    assert files and not [file for file in files if file.stat().st_mode & 0o077]


def test_a_start_without_enough_descriptors_is_rolled_back_and_names_the_cause(make_daemon):
    daemon = make_daemon(wrapper=["prlimit", "--nofile=200"]).start()
    rpc = daemon.connect()
    sessions = [rpc.stage(events=["cs"] * (30 + n), target={"cpus": "0"}) for n in range(7)]
    for session in sessions:
        held = daemon.counters()
        rpc.send("session.start", session=session)
        if error := rpc.message().get("error"):
            break

    assert error["data"]["kind"] == "limit" and "descriptor" in error["message"]
    assert daemon.counters() == held > 0
    assert daemon.connect().stop(sessions[0])["ending"] == "stopped"
    rpc.begin(events=["cs"])


def test_connections_that_exhaust_the_descriptors_stop_no_run(make_daemon):
    daemon = make_daemon("[limits]\nconnections = 0\n", wrapper=["prlimit", "--nofile=128"]).start()
    rpc = daemon.connect()
    session = rpc.begin(events=EVENTS, interval_ms=10)
    crowd = [daemon.connect() for _ in range(128)]

    cpu_ns = rpc.status()["cost"]["cpu_ns"]
    rpc.wait(session, timeout_ms=500)
    assert rpc.status()["cost"]["cpu_ns"] - cpu_ns < 250e6, "it spins"
    result = rpc.stop(session)
    for client in crowd:
        client.close()
    wait_until(lambda: rpc.status()["connections"] == 1)
    assert_whole(daemon.connect(), result)


@pytest.mark.guest
@pytest.mark.parametrize("step_s", [86_400, -86_400], ids=["forward", "back"])
@pytest.mark.punctual(stall_ms=80)
def test_a_clock_step_moves_no_drain_duration_or_wait(machine, rpc, step_s):
    def step(seconds):
        machine.run(f'date -s "@$(($(date +%s) + {seconds}))"')

    session = rpc.begin(events=EVENTS, interval_ms=100, duration_ms=2000, claim="exclusive")
    queued = rpc.send("session.start", session=rpc.stage(events=EVENTS), wait_ms=60_000)
    started_at = rpc.read(session)["started_at"]
    step(step_s)
    try:
        assert rpc.read(session)["state"] == "running"
        result = rpc.wait(session)
        rpc.receive(queued)
        later = rpc.read("last")["started_at"]
    finally:
        step(-step_s)

    assert (result["ending"], result["started_at"]) == ("duration", started_at)
    assert result["elapsed_ns"] == pytest.approx(2e9, rel=0.05)
    assert len(rpc.series(session)) in (19, 20, 21)
    apart = datetime.datetime.fromisoformat(later) - datetime.datetime.fromisoformat(started_at)
    assert apart.total_seconds() == pytest.approx(step_s, abs=5)
