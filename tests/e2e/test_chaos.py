"""Every call, at every moment of every session's life, from clients that come and go."""

import random

import pytest

from harness import wait_until
from harness.tables import share, write_tables

CLOCK = {"event": "cpu-clock", "frequency": 1000}
UNWOUND = {"callchain": True, "unwind": "dwarf"}
# Each brings threads, children or files of its own, which a run must wait for and let go.
EXTRAS = [
    {"events": [{**CLOCK, **UNWOUND}]},
    {"events": [CLOCK, {"event": "off-cpu", "sample": True, **UNWOUND}]},
    {"events": ["cpu-clock", "page-faults"], "profile": True, "profile_hz": 499},
    {"events": ["cpu-clock"], "metrics": ["minor_share"]},
]


def random_config(rng, pids):
    target = rng.choice([{"cpus": "all"}, {"cpus": "0"}, {"self": True},
                         {"cpus": "0", "per_cgroup": True}, {"pids": pids},
                         {"pid": rng.choice(pids), "per_thread": rng.random() < 0.3},
                         {"tid": rng.choice(pids)}])
    sampled = {**CLOCK, "pc": "self" not in target}
    config = {"events": rng.choice([["cpu-clock"], ["cpu-clock"], ["cs", "cycles"], [sampled]]),
              "target": target, "name": rng.choice("abc"), "attached": rng.random() < 0.5,
              "claim": rng.choice(["shared", "shared", "background", "exclusive"]),
              "interval_ms": rng.choice([1, 7, 1000])}
    if rng.random() < 0.3:
        config.update(rng.choice(EXTRAS))
    if config["claim"] == "exclusive" or rng.random() < 0.5:
        config["duration_ms"] = rng.choice([1, 3, 20])
    return config


def random_call(rng, pids, newest):
    session = {"session": rng.choice([max(newest - rng.randrange(5), 1)] * 4 + ["a", "last"])}
    if rng.random() < 0.1:
        session["run"] = rng.randint(1, 3)
    return rng.choice([
        ("session.stage", {"config": random_config(rng, pids)}),
        ("session.stage", {"config": random_config(rng, pids), **session}),
        *[("session.start", {"wait_ms": rng.choice([0, 2, 200]), **session})] * 4,
        ("session.wait", {"timeout_ms": rng.choice([0, 5]), **session}),
        ("session.mark", {"label": "m", **session}),
        ("session.descriptors", {"tid": pids[0], **session}),
        ("session.profile", {"by": rng.choice(["symbol", "stack"]), **session}),
        ("trigger.set", {"session": session["session"],
                         "trigger": {"name": "t", "when": "[cpu-clock] > 0", "duration_ms": 3,
                                     "cooldown_ms": 50}}),
        ("pmu.status", {"outsiders": False}),
        *[(f"session.{verb}", session)
          for verb in ("stop", "stop", "read", "get", "series", "explain", "subscribe", "delete")],
    ])


def collect(client, numbers):
    """Takes every answer. Gives the newest session that one of them names."""
    newest = 0
    while numbers:
        reply = client.message()
        if "id" in reply:
            numbers.remove(reply["id"])
            assert reply.get("error", {}).get("data", {}).get("kind") != "internal", reply
            newest = max(newest, reply.get("result", {}).get("session", 0))
    return newest


@pytest.mark.parametrize("seed", [1, 2])
def test_no_order_of_calls_loses_an_answer_or_a_count(make_daemon, machine, size, seed):
    write_tables(machine, machine.directory, [share("minor_share", r"minor\-faults / faults", "")])
    daemon = make_daemon(f"[events]\ntables = {machine.directory}\n").start()
    rpc = daemon.connect()
    rng = random.Random(seed)
    targets = [machine.spawn(["sleep", "1000"]) for _ in range(2)]
    clients = [daemon.connect() for _ in range(4)]
    newest = 1

    for _ in range(size(60, 1000)):
        pids = [target.pid for target in targets]
        sent = [{client.send(method, **params)
                 for method, params in (random_call(rng, pids, newest) for _ in range(3))}
                for client in clients]
        if rng.random() < 0.1:
            targets.pop(0).kill()
            targets.append(machine.spawn(["sleep", "1000"]))
        clients.pop(0).close()
        newest = max(newest, *map(collect, clients, sent[1:]))
        clients.append(daemon.connect())

    for client in clients:
        client.close()

    def all_stopped():
        status = rpc.status()
        for holder in status["running"] + status["queue"]:
            collect(rpc, {rpc.send("session.stop", session=holder["session"])})
        return status["connections"] == 1 and not status["running"] + status["queue"]

    wait_until(lambda: all_stopped() and daemon.counters() == 0, "everything to be let go")
    stopped = rpc.sessions(state="stopped")
    assert stopped
    for entry in stopped[:20]:
        intervals = rpc.series(entry["session"])
        assert sum(interval["events"][0]["count"] or 0 for interval in intervals) == \
            (rpc.read(entry["session"])["events"][0]["count"] or 0)
