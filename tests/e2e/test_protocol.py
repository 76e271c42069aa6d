"""JSON-RPC 2.0 to the letter, and clients that misbehave."""

import contextlib
import json
import os
import resource
import select
import socket
import sys
import time

import pytest

from harness import SOURCE_ROOT, schema, wait_until
from harness.machine import User

MIB = 1 << 20


def request(method="session.list", number=1, **params):
    """A notification if number is an ellipsis."""
    identity = {} if number is ... else {"id": number}
    return {"jsonrpc": "2.0", **identity, "method": method, "params": params}


def line(value):
    return json.dumps(value).encode() + b"\n"


def kind(reply):
    return reply["error"]["data"]["kind"]


def everything(rpc, data):
    """All that is said to a client which sends this and closes its writing side."""
    rpc.send_raw(data)
    rpc.stream.close_input()
    return list(iter(rpc.message, None))


def send_what_fits(rpc, data):
    rpc.stream.socket.setblocking(False)
    with contextlib.suppress(BlockingIOError, ConnectionError):
        return rpc.stream.socket.send(data)
    return 0


def flood(rpc, data):
    """Sends it again and again, and never reads, until the daemon takes no more."""
    pending = data
    while select.select([], [rpc.stream.socket], [], 0.2)[1]:
        pending = pending[send_what_fits(rpc, pending):] or data


def test_every_array_in_the_schema_describes_its_items():
    def check(schema):
        kinds = schema.get("type")
        if kinds == "array" or isinstance(kinds, list) and "array" in kinds:
            assert "items" in schema, schema
        return schema

    json.loads((SOURCE_ROOT / "schemas/openrpc.json").read_text(), object_hook=check)


def test_the_reference_is_current(machine):
    made = machine.run([sys.executable, SOURCE_ROOT / "tools/rpc_reference.py"]).stdout
    assert made == (SOURCE_ROOT / "docs/rpc.md").read_text(), \
        "run tools/rpc_reference.py >docs/rpc.md"


def test_ids_come_back_as_they_were_sent(rpc):
    ids = [0, -5, 2**64 - 1, 1.5, "", "7", "é/\"\n", None]
    replies = everything(rpc, b"".join(line(request(number=number)) for number in ids))
    assert [(reply["id"], "result" in reply) for reply in replies] == [(i, True) for i in ids]


def test_a_notification_takes_effect_and_gets_no_answer(rpc):
    session = rpc.stage(events=["cs"])
    replies = everything(rpc, line(request("session.start", ..., session=session))
                         + line(request("no.such", ...))
                         + line([request("session.read", ..., bad=1)])
                         + line(request("session.read", 9, session=session)))
    assert [(reply["id"], reply["result"]["state"]) for reply in replies] == [(9, "running")]


def test_a_request_may_span_lines_or_share_one_and_come_byte_by_byte(rpc):
    text = "\ufeff" + json.dumps(request(name="é€😀"), indent=1, ensure_ascii=False)
    for byte in text.encode()[:3], *(bytes([b]) for b in text.encode()[3:]):
        rpc.send_raw(byte)
        time.sleep(0.001)
    assert rpc.message()["result"]["sessions"] == []

    replies = everything(rpc, json.dumps(request(number=2)) + json.dumps(request(number=3)))
    assert [reply["id"] for reply in replies] == [2, 3]


def test_pipelined_requests_take_effect_in_order(rpc):
    config = {"events": ["cs"], "target": {"cpus": "all"}}
    cycle = [("session.stage", {"config": config})] + [
        (f"session.{verb}", {"session": "last"}) for verb in ("start", "read", "stop", "delete")]
    calls = [request(method, i, **params) for i, (method, params) in enumerate(cycle * 4)]

    *singles, batch = everything(rpc, b"".join(map(line, calls[:10])) + line(calls[10:]))
    assert [reply["id"] for reply in singles + batch] == list(range(20))
    assert [reply["result"].get("state") for reply in singles + batch] == \
        ["staged", "running", "running", "stopped", None] * 4


def test_a_batch_answers_each_member_by_itself(rpc):
    batch = [request(number=1), request(number=...), 7, [], request("no.such", "x"), {}]
    (replies,) = everything(rpc, json.dumps(batch, indent=2))
    assert [(reply["id"], "result" in reply or kind(reply)) for reply in replies] == [
        (1, True), (None, "invalid_request"), (None, "invalid_request"), ("x", "unknown_method"),
        (None, "invalid_request")]


def test_pages_are_the_same_alone_in_a_row_and_in_a_batch(rpc):
    session = rpc.begin(events=["cs"])
    rpc.stop(session)
    methods = ["session.series", "session.get", "session.samples", "session.export"]
    alone = [rpc.call(method, session=session) for method in methods]
    calls = [request(method, method, session=session) for method in methods]
    calls.insert(2, request("session.series", ..., session=session))

    *in_a_row, batch = everything(rpc, b"".join(map(line, [*calls, calls])))
    assert [reply["result"] for reply in in_a_row] == [reply["result"] for reply in batch] == alone


def test_later_calls_pass_one_that_waits(rpc):
    session = rpc.begin(events=["cs"])
    rpc.send_raw(line(request("session.wait", "wait", session=session))
                 + line(request("session.read", "read", session=session)))
    assert rpc.message()["id"] == "read"

    replies = everything(rpc, line(request("session.stop", "stop", session=session)))
    assert {reply["id"]: reply["result"]["ending"] for reply in replies} == \
        {"wait": "stopped", "stop": "stopped"}


def test_later_calls_pass_one_that_waits_in_a_batch(rpc):
    session = rpc.begin(events=["cs"])
    (replies,) = everything(rpc, line([request("session.wait", 1, session=session),
                                       request("session.stop", 2, session=session)]))
    assert [reply["result"]["ending"] for reply in replies] == ["stopped", "stopped"]


def test_bad_requests_are_named_and_the_connection_goes_on(rpc):
    def call(members):
        return b'{"jsonrpc":"2.0","id":1,"method":"session.list",%s}' % members

    for text, number, expected, words in [
        (b"GET / HTTP/1.1", None, "parse", "byte 1"),
        (b"{'jsonrpc':'2.0'}", None, "parse", "double quotes"),
        (b'{"a":"unfinished', None, "parse", "line break"),
        (call(b'"params":{"name":"\xff"}'), None, "parse", "UTF-8"),
        (b"[]", None, "invalid_request", "a request is an object"),
        (b"42", None, "invalid_request", "a request is an object"),
        (b'{"id":1,"method":"pmu.status"}', 1, "invalid_request", "'jsonrpc'"),
        (b'{"jsonrpc":"2.0","method":1}', None, "invalid_request", "'method'"),
        (b'{"jsonrpc":"2.0","id":[],"method":"x"}', None, "invalid_request", "'id'"),
        (b'{"jsonrpc":"2.0","id":%d,"method":"x"}' % 2**64, None, "invalid_request", "'id'"),
        (call(b'"params":3'), 1, "invalid_request", "'params'"),
        (call(b'"parms":{}'), 1, "invalid_request", "'parms'"),
        (call(b'"params":{"limit":1,"limit":2}'), 1, "invalid_request", "twice"),
        (call(b'"params":[1]'), 1, "invalid_params", "by name"),
        (call(b'"params":{"name\\u0000x":"a"}'), 1, "invalid_params", "NUL"),
        (call(b'"params":{"limit":%d}' % 2**64), 1, "invalid_params", "64 bits"),
        (call(b'"params":{"cursor":"x"}'), 1, "invalid_params", "'cursor'"),
        (call(b'"params":{"since":"yesterday"}'), 1, "invalid_params", "'since'"),
        (b"[" * 33, None, "limit", "32 levels"),
        (b"[" + b"{}," * 20000, None, "limit", "20000 values"),
        (b'"' + b"x" * 3 * MIB, None, "limit", "1048576 bytes"),
    ]:
        rpc.stream.write(text + b"\n")
        reply = rpc.message()
        assert (reply["id"], kind(reply)) == (number, expected)
        assert words in reply["error"]["message"] and reply["error"]["data"]["hint"]
        assert rpc.sessions() == []


def test_a_request_over_a_limit_is_refused_before_it_ends(rpc):
    rpc.send_raw(b'{"a":"' + b"x" * MIB)
    assert kind(rpc.message()) == "limit"


def test_no_piece_of_a_broken_request_is_taken_for_a_request(daemon, rpc):
    session = rpc.stage(events=["cs"])
    other = line(request("session.delete", 2, session=session))
    rpc.send_raw(b"[\n{broken},\n" + other + b"]\n")
    assert kind(rpc.message()) == "parse"
    assert rpc.message() is None
    assert daemon.connect().get(session)["state"] == "staged"


def test_a_request_that_is_cut_off_is_a_parse_error(rpc):
    assert [kind(reply) for reply in everything(rpc, b'{"jsonrpc":')] == ["parse"]


def test_a_mistyped_name_gets_the_right_one(rpc):
    assert "'session.stop'" in rpc.fails("unknown_method", "sesion.stop").hint
    assert "'pmu.status'" in rpc.fails("unknown_method", "status").hint
    assert "'wait_ms'" in rpc.fails("invalid_params", "session.start", session=1, wait=5).hint


def test_pages_cover_everything_once(rpc):
    staged = [rpc.stage(events=["cs"]) for _ in range(5)]
    assert len(rpc.call("session.list", limit=2)["sessions"]) == 2
    assert [entry["session"] for entry in rpc.sessions(limit=2)] == staged[::-1]
    assert rpc.pages("pmu.events", "events", match="*-faults", limit=1) == \
        rpc.call("pmu.events", match="*-faults", cursor=None)["events"] != []


def test_a_half_closed_subscriber_hears_the_run_to_its_end(daemon, rpc):
    session = rpc.begin(events=["cs"], interval_ms=5)
    listener = daemon.connect()
    listener.call("session.subscribe", session=session)
    listener.stream.close_input()
    while listener.message()["method"] != "session.interval":
        continue

    result = rpc.stop(session)
    assert list(iter(listener.message, None))[-1]["params"] == result


def test_a_half_close_is_no_hang_up_but_a_hang_up_after_it_is(daemon, rpc):
    holder = daemon.connect()
    session = holder.begin(events=["cs"], attached=True)
    holder.send("session.wait", session=session)
    holder.stream.close_input()
    assert rpc.wait(session, timeout_ms=100)["state"] == "running"

    holder.close()
    assert rpc.wait(session)["ending"] == "disconnected"


def test_a_hang_up_is_noticed_while_reading_is_paused(daemon, rpc):
    holder = daemon.connect()
    session = holder.begin(events=["cs"], attached=True)
    flood(holder, line(request("rpc.discover")) * 100)
    assert rpc.read(session)["state"] == "running"

    holder.close()
    assert rpc.wait(session)["ending"] == "disconnected"


def test_what_is_sent_just_before_a_hang_up_takes_effect(daemon, rpc):
    session = rpc.begin(events=["cs"])
    hasty = daemon.connect()
    hasty.send_raw(line(request("session.stop", ..., session=session)))
    hasty.close()
    assert rpc.wait(session)["ending"] == "stopped"


def test_a_slow_reader_loses_no_answer(rpc):
    rpc.stream.write(b"".join(line(request("rpc.discover", i)) for i in range(60)))
    time.sleep(0.1)
    replies = [json.loads(rpc.stream.read_line()) for _ in range(60)]
    assert [reply["id"] for reply in replies] == list(range(60))
    assert replies[-1]["result"] == schema.DOCUMENT


def test_a_batch_cannot_ask_for_endless_answers(rpc):
    rpc.stream.write(line([request("rpc.discover", i) for i in range(1000)]))
    replies = json.loads(rpc.stream.read_line())
    assert len(replies) == 1000 and "result" in replies[0] and kind(replies[-1]) == "limit"


def test_waiting_calls_are_limited(rpc):
    session = rpc.begin(events=["cs"])
    numbers = [rpc.send("session.wait", session=session) for _ in range(1025)]
    rpc.receive_error("limit", numbers[-1])


def test_a_subscriber_that_falls_behind_is_told_what_it_missed(daemon, rpc):
    session = rpc.begin(events=["cs"] * 100, interval_ms=1)
    listener = daemon.connect()
    listener.call("session.subscribe", session=session)
    unheard = rpc.status()["cost"]["drains"]
    wait_until(lambda: rpc.status()["cost"]["drains"] > unheard + 200, "megabytes of intervals")
    rpc.stop(session)
    listener.stream.close_input()

    heard = [json.loads(text) for text in iter(listener.stream.read_line, b"")]
    assert heard[-1]["params"]["state"] == "stopped"
    assert sum(message["params"].get("dropped", 0) for message in heard) > 0


def test_descriptors_come_with_the_first_byte_of_their_own_reply(rpc):
    session = rpc.begin(events=["task-clock", "page-faults"], target={"self": True})
    ask = request("session.descriptors", "fds", session=session, tid=os.getpid())
    rpc.stream.write(line(request(number="before")) + line(ask) + line([ask]))

    text, arrivals = b"", {}
    while text.count(b"\n") < 3:
        byte, fds, _, _ = socket.recv_fds(rpc.stream.socket, 1, 8)
        arrivals |= {len(text): fds} if fds else {}
        text += byte
    before, reply, (in_batch,) = map(json.loads, text.splitlines())
    schema.check_message(reply, "session.descriptors")

    assert list(arrivals) == [text.index(b"\n") + 1]
    (fds,) = arrivals.values()
    assert [counter["event"] for counter in reply["result"]["counters"]] == [0, 1]
    assert [os.readlink(f"/proc/self/fd/{fd}") for fd in fds] == ["anon_inode:[perf_event]"] * 2
    assert kind(in_batch) == "invalid_request"
    for fd in fds:
        os.close(fd)


@pytest.mark.root
def test_a_stranger_is_told_why_in_answer_to_its_request(daemon):
    stranger = daemon.connect(User(61234))
    stranger.send_raw(line(request(number="mine")) + line(request(number=2)))
    reply = stranger.message()
    assert (reply["id"], kind(reply)) == ("mine", "denied")
    assert "@pmu" in reply["error"]["data"]["hint"]
    stranger.stream.wait_for_stderr("is at EOF")
    assert stranger.stream.stdout.count("\n") == 1


def test_connections_past_the_descriptor_limit_are_told_and_few_linger(make_daemon):
    daemon = make_daemon(wrapper=["prlimit", "--nofile=200"]).start()
    rpc = daemon.connect()
    crowd = [daemon.connect() for _ in range(300)]

    assert "LimitNOFILE" in crowd[-1].fails("limit", "session.list").hint
    assert kind(crowd[100].message()) == "limit"
    assert rpc.stop(rpc.begin(events=["cs"]))["ending"] == "stopped"


def cpu_ticks(daemon):
    fields = daemon.machine.read(f"/proc/{daemon.pid}/stat").rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


@pytest.mark.root
@pytest.mark.plain
def test_without_descriptors_accepting_waits_and_does_not_spin(daemon):
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    rpc = daemon.connect()
    number = rpc.send("session.list")
    daemon.process.wait_for_stderr("cannot accept")
    before = cpu_ticks(daemon)
    time.sleep(0.3)
    assert cpu_ticks(daemon) - before < 5

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert rpc.receive(number)["sessions"] == []


@pytest.mark.plain
def test_a_hostile_crowd_costs_bounded_memory_and_leaves_nothing(daemon, rpc, size):
    n_connections = size(200, 1000)
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    session = rpc.begin(events=["cs"], interval_ms=10)
    baseline = daemon.descriptors()
    habits = [b"", line(request("rpc.discover")) * 500, b"rubbish\n" * 5000, b'"' + b"x" * 100000,
              line([request("session.wait", session=session), *[request("rpc.discover")] * 20])]

    crowd = [daemon.connect() for _ in range(n_connections)]
    for _ in range(9):
        for i, member in enumerate(crowd):
            send_what_fits(member, habits[i % len(habits)])
        habits[3] = b"x" * 100000
        assert rpc.read(session)["state"] == "running"

    assert daemon.memory_bytes("VmHWM") < 80 * MIB
    if size(False, True):
        assert rpc.status()["cost"]["max_drain_delay_ns"] < 100e6
    for member in crowd:
        member.close()
    wait_until(lambda: daemon.descriptors() <= baseline, "descriptors to return to their baseline")


def test_a_shutdown_answers_the_calls_that_wait(daemon, rpc):
    session = rpc.begin(events=["cs"])
    number = rpc.send("session.wait", session=session)
    rpc.read(session)
    flood(daemon.connect(), line(request("rpc.discover")) * 100)
    daemon.stop()

    assert rpc.receive(number)["ending"] == "shutdown"
    assert rpc.message() is None


def test_properties_and_status_tell_of_this_machine_and_daemon(machine, daemon, rpc):
    properties = rpc.call("pmu.properties")
    assert properties["cpus"]["count"] == len(machine.online_cpus())
    assert (properties["kernel"], properties["role"]) == (os.uname().release, "operator")

    session = rpc.begin(events=["cs"], name="mine")
    status = rpc.status(outsiders=True)
    assert [(entry["session"], entry["name"]) for entry in status["running"]] == [(session, "mine")]
    assert (status["pid"], status["cost"]["counters"]) == (daemon.pid, daemon.counters())
    assert status["outsiders"] is not None and rpc.status()["outsiders"] is None


def test_the_schema_has_no_method_that_the_daemon_lacks(rpc):
    for method in rpc.call("rpc.discover")["methods"]:
        assert "'zzz'" in rpc.fails("invalid_params", method["name"], zzz=1).message
