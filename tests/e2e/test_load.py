"""Crashes at random moments, and crowds of bad clients. tools/soak runs both at full size."""

import contextlib
import itertools
import json
import random
import resource
import shutil
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until

EVENTS = ["cpu-clock", "page-faults", "context-switches"]


def stop_runs_until_hung_up(rpc, acknowledged, config):
    with contextlib.suppress(ConnectionError):
        while True:
            session = rpc.begin(events=EVENTS, interval_ms=1, **config)
            rpc.wait(session, timeout_ms=3)
            acknowledged.append(rpc.stop(session))


def integrity_of_a_copy(daemon, scratch):
    """The original is left as the crash left it, for the daemon to recover."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(daemon.directory, scratch, ignore=shutil.ignore_patterns("*.sock*", "*-shm"))
    with contextlib.closing(sqlite3.connect(scratch / daemon.database.name)) as database:
        return database.execute("PRAGMA integrity_check").fetchone()[0]


def test_kills_at_random_moments_lose_no_acknowledged_stop(daemon, size, tmp_path):
    dice = random.Random(1)
    configs = [{}, {}, {"profile": True, "profile_hz": 999}]
    everything = []
    for _ in range(size(8, 200)):
        acknowledged = []
        with ThreadPoolExecutor() as pool:
            clients = [daemon.connect() for _ in configs]
            workers = [pool.submit(stop_runs_until_hung_up, client, acknowledged, config)
                       for client, config in zip(clients, configs)]
            # However slow the disk is, there must be something to lose.
            wait_until(lambda: everything or acknowledged or any(each.done() for each in workers))
            time.sleep(dice.uniform(0, 0.3))
            daemon.kill()
        for worker in workers:
            worker.result()
        assert integrity_of_a_copy(daemon, tmp_path / "copy") == "ok"

        rpc = daemon.start().connect()
        assert [rpc.read(result["session"]) for result in acknowledged] == acknowledged
        assert rpc.sessions(state="running") == []
        everything += acknowledged
        for client in (rpc, *clients):
            client.close()

    rpc = daemon.connect()
    assert len({result["session"] for result in everything}) == len(everything) > 0
    for result in everything:
        (whole,) = rpc.series(result["session"], step_ns=10**12)
        assert whole["events"][0]["count"] == result["events"][0]["count"]


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


class Crowd:
    """Connections of five kinds. None of them ever reads."""

    def __init__(self, path, n_connections, session):
        dice = random.Random(1)
        # What each kind sends at first, and what it sends again and again.
        self._kinds = [
            (b"", lambda: b""),
            (request("session.subscribe", session=session), lambda: b""),
            (b"", lambda: request("rpc.discover") * 20),
            (b"", lambda: dice.randbytes(1000)),
            (b'{"jsonrpc": "', lambda: b"x" * 1000),
        ]
        self._path = str(path)
        self._sockets = [self._connect(index) for index in range(n_connections)]

    def _connect(self, index):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self._path)
        connection.sendall(self._kinds[index % len(self._kinds)][0])
        connection.setblocking(False)
        return connection

    def pester(self):
        """Those that the daemon has dropped come back."""
        for index, (_, again) in zip(range(len(self._sockets)), itertools.cycle(self._kinds)):
            try:
                with contextlib.suppress(BlockingIOError):
                    self._sockets[index].send(again())
            except ConnectionError:
                self._sockets[index].close()
                self._sockets[index] = self._connect(index)

    def close(self):
        for connection in self._sockets:
            connection.close()


@pytest.mark.plain
@pytest.mark.punctual(stall_ms=80)
def test_a_crowd_of_bad_clients_delays_no_drain_and_leaves_nothing_behind(make_daemon, size):
    n_connections, duration_s = size((100, 1), (1000, 20))
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    daemon = make_daemon("[limits]\nconnections = 0\n").start()
    rpc = daemon.connect()
    session = rpc.begin(events=EVENTS, interval_ms=10)
    wait_until(lambda: rpc.status()["connections"] == 1)
    descriptors, memory = daemon.descriptors(), daemon.memory_bytes()

    with contextlib.closing(Crowd(daemon.socket, n_connections, session)) as crowd:
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline:
            crowd.pester()
            assert rpc.wait(session, timeout_ms=20)["state"] == "running"
        assert rpc.status()["connections"] >= 0.6 * n_connections
    wait_until(lambda: daemon.descriptors() <= descriptors, "descriptors to close")

    assert daemon.memory_bytes("VmHWM") - memory < 16e6 + n_connections * 150e3
    assert rpc.status()["cost"]["max_drain_delay_ns"] < 100e6
    rpc.stop(session)
    intervals = rpc.series(session, cpus=False)
    assert max(each["time_ns"] - each["from_ns"] for each in intervals) < 110e6


@pytest.mark.plain
def test_work_for_a_client_that_has_gone_is_cancelled(daemon, pmuctl, rpc, workloads):
    pmuctl.run("record", "-e", "page-faults", "-c", 1, "-g", "--",
               workloads.command("maze", 200_000))

    def cost_ns(n_abandoned):
        before_ns = daemon.cpu_ns()
        for _ in range(n_abandoned):
            with contextlib.closing(daemon.connect()) as gone:
                gone.send("session.profile", session="last", by="stack")
        rpc.call("session.profile", session="last", by="stack", limit=1)
        return daemon.cpu_ns() - before_ns

    alone_ns = cost_ns(0)
    assert cost_ns(20) < 8 * alone_ns
