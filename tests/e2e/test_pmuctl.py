"""pmuctl's command line, and its commands other than stat."""

import contextlib
import json
import os
import re
import sqlite3
from datetime import datetime, timedelta

import pytest
from harness import SOURCE_ROOT, schema, wait_until

COMPLETION = SOURCE_ROOT / "client/completion"
SELF = ["-p", os.getpid(), "-e", "task-clock"]


@pytest.fixture
def alone(machine):
    """Runs pmuctl where there is no daemon."""
    return lambda *arguments: machine.run([machine.pmuctl, *arguments], check=False)


def commands(alone):
    return re.findall(r"^  ([a-z]+)  ", alone("--help").stdout, re.M)


def test_every_command_has_help_with_examples(alone):
    assert {"stat", "show", "yield"} < set(commands(alone))
    for command in commands(alone):
        finished = alone(command, "--help")
        assert finished.status == 0
        assert f"pmuctl {command}" in finished.stdout.split("Examples:")[1]
        assert max(map(len, finished.stdout.splitlines())) <= 80
    assert re.fullmatch(r"pmuctl \d+\.\d+\.\d+\n", alone("--version").stdout)


def test_the_man_page_has_every_command_and_option(alone):
    page = (SOURCE_ROOT / "docs/pmuctl.1.scd").read_text()
    for command in commands(alone):
        options = re.findall(r"^  (?:-., |    )(--[a-z-]+)", alone(command, "-h").stdout, re.M)
        assert [word for word in [command, *options] if f"*{word}*" not in page] == []


@pytest.mark.parametrize("arguments, said", [
    ([], "no command"),
    (["sesions"], "Did you mean 'sessions'?"),
    (["stat", "--durtion=1s"], "Did you mean '--duration'?"),
    (["stat", "-e"], "-e needs a value"),
    (["stat", "--duration", "10"], "Give it a unit"),
    (["stat", "-I", "0"], "above 0"),
    (["stat", "-a", "-p", "1"], "only one of"),
    (["stat", "-t", "1,2"], "single thread"),
    (["stat", "-p", ","], "names no process"),
    (["stat", "--tree", "-a"], "--tree needs -p"),
    (["stat", "-A", "-p", "1"], "-A needs CPUs"),
    (["stat", "-a", "--per-thread"], "needs a process"),
    (["stat", "-r", "2"], "needs a command"),
    (["stat", "--claim", "mine"], "shared, exclusive or background"),
    (["record", "--call-graph", "lbr", "true"], "is not fp, dwarf"),
    (["stat", "--label", "x"], "KEY=VALUE"),
    (["sessions", "--since", "soon"], "not a time"),
    (["show"], "needs ID"),
    (["show", "1.0"], "count from 1"),
    (["info", "\x1b"], "unexpected argument '\\x1b'"),
    (["mark", "phase"], "needs ID"),
    (["delete", "1.2"], "single run"),
    (["--private", "--socket", "x", "info"], "exclude each other"),
    (["--private", "start", "1"], "end at once"),
])
def test_misuse_is_explained_with_status_2(alone, arguments, said):
    finished = alone(*arguments)
    assert (finished.status, finished.stdout) == (2, "")
    assert said in finished.stderr


def test_without_a_daemon_it_says_what_to_do(alone):
    finished = alone("status")
    assert finished.status == 1
    assert "absent.sock" in finished.stderr and "--private" in finished.stderr


@pytest.mark.plain
def test_pmuctl_loads_no_large_library(machine):
    headers = machine.run(["objdump", "-p", machine.pmuctl]).stdout
    assert set(re.findall(r"NEEDED +lib([\w-]+)", headers)) == {"c", "m", "json-c"}


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", ["info", "--help"])
def test_a_failed_write_is_a_failure(pmuctl, machine, command, redirection):
    finished = machine.run(["sh", "-c", f'"$@" {redirection}', "-", *pmuctl.argv(command)],
                           check=False)
    assert finished.status == 1 and "cannot write" in finished.stderr


def test_an_output_file_is_replaced_only_by_an_answer(pmuctl, machine):
    old, new = machine.directory / "old", machine.directory / "new"
    old.write_text("kept" * 10_000)
    for path in old, new:
        assert pmuctl.run("show", 99, "-o", path, check=False).status == 1
    assert old.read_text() == "kept" * 10_000 and not new.exists()

    assert pmuctl.run("info", "--json", "-o", old).stdout == ""
    assert json.loads(old.read_text())["role"] == "operator"


def test_json_is_the_protocols_own_shape(pmuctl):
    for method, arguments in [
            ("pmu.properties", ["info"]), ("pmu.status", ["status"]),
            ("session.stage", ["stage", SELF]), ("session.start", ["start", "last"]),
            ("session.read", ["read", 1]), ("session.mark", ["mark", 1, "phase"]),
            ("session.stop", ["stop", 1]), ("session.get", ["show", 1]),
            ("session.list", ["sessions"]), ("session.delete", ["delete", 1])]:
        schema.check(pmuctl.json(*arguments), schema.RESULTS[method], method)


def test_a_session_is_stepped_through_by_the_id_that_stage_prints(pmuctl, workloads):
    target = workloads.waiting(workloads.touch_pages(3000))
    session = int(pmuctl.run("stage", "-p", target.pid, "-e", "page-faults").stdout)
    assert "Has not run yet" in pmuctl.run("show", session).stdout
    pmuctl.run("start", session)
    target.work()
    assert re.search(r"running.*page-faults +3,\d\d\d ", pmuctl.run("read", session).stdout, re.S)
    assert pmuctl.run("stop", session).stdout == pmuctl.run("stop", session).stdout
    pmuctl.run("delete", session)
    assert pmuctl.run("read", session, check=False).status == 1


def test_an_id_is_a_number_a_name_or_last_with_a_run(pmuctl):
    for name in "v1", "v1.2", "other":
        pmuctl.run("stat", "-r", 3, "--name", name, "--", "true")
    for text, expected in {"1": (1, 3), "1.2": (1, 2), "v1.1": (1, 1), "v1.2": (2, 3),
                           "v1.2.1": (2, 1), "last": (3, 3), "last.2": (3, 2)}.items():
        result = pmuctl.json("read", text)
        assert (result["session"], result["run"]) == expected, text


def test_a_result_that_cannot_be_stored_is_printed_and_a_failure(pmuctl, daemon):
    pmuctl.run("stage", SELF)
    pmuctl.run("start", 1)
    with contextlib.closing(sqlite3.connect(daemon.database, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        failed = pmuctl.run("stop", "--json", 1, check=False)
    assert failed.status == 1 and "locked" in failed.stderr
    assert failed.json() == pmuctl.json("stop", 1)


def test_a_config_file_may_have_a_bom_and_crlf_and_options_override_it(pmuctl, rpc):
    config = {"events": ["cs"], "target": {"pid": os.getpid()}, "name": "a", "labels": {"k": "v:"}}
    text = "\ufeff" + json.dumps(config, indent=1).replace("\n", "\r\n") + "\r\n"
    pmuctl.run("stage", "--config", "-", "--name", "b", "--label", "l=w", input=text)
    stored = rpc.get("b")
    assert stored["labels"] == {"k": "v:", "l": "w"}
    assert stored["config"]["target"]["pid"] == os.getpid()


@pytest.mark.parametrize("text, said", [
    ("", "is empty"),
    ("\ufeff\r\n", "is empty"),
    ("[]", "does not hold a JSON object"),
    ("\n// mine\n{}", "config.json:2: the file begins with a comment"),
    ("{\n# mine\n}", "without comments"),
    ("{}".encode("utf-16"), "is in UTF-16"),
    ("{}".encode("utf-16-le"), "is in UTF-16"),
    ("{}".encode("utf-32"), "is in UTF-32"),
    ('{\n"name": "a",\n}', "config.json:3:"),
    ("{'name': 'a'}", "invalid JSON"),
    ('{"name": "a",}', "trailing commas"),
    ("{}\n{}", "config.json:2: text follows"),
    ('{"labels": {"a": "1", "a": "2"}}', "same key twice"),
    ('{"interval_ms": 18446744073709551616}', "64 bits"),
    ('{"intervall_ms": 5}', "intervall_ms"),
])
def test_a_config_file_is_strict_json(pmuctl, machine, rpc, text, said):
    (machine.directory / "config.json").write_bytes(
        text if isinstance(text, bytes) else text.encode())
    finished = pmuctl.run("stage", "--config", "config.json", check=False)
    assert finished.status == 1 and said in finished.stderr
    assert rpc.sessions() == []


def test_sessions_filters_and_pages(pmuctl, rpc):
    for i in range(210):
        rpc.stage(events=["cs"], target={"pid": os.getpid()}, name=f"n{i % 100}",
                  labels={"odd": str(i % 2), "text": "\x1b[2J"})
    rpc.start(5)

    def found(*arguments):
        return [each["session"] for each in pmuctl.json("sessions", *arguments)["sessions"]]

    assert found() == found("--since", "1h", "--owner", os.geteuid()) == list(range(210, 0, -1))
    assert found("--name", "n1") == [202, 102, 2]
    assert found("--label", "odd=1", "-n", 2) == [210, 208]
    assert found("--state", "running") == [5]
    assert found("--until", "1h") == found("--owner", "nobody") == []

    table = pmuctl.run("sessions")
    assert len(table.stdout.splitlines()) == 51 and "--all" in table.stderr
    assert "text=\\x1b[2J" in table.stdout


def test_show_finds_a_burst_in_its_plot_steps_and_range(pmuctl, rpc, workloads):
    target = workloads.waiting(workloads.touch_pages(5000))
    session = rpc.begin(events=["page-faults"], target={"pid": target.pid}, interval_ms=10)
    wait_until(lambda: rpc.read(session)["elapsed_ns"] > 200e6 and len(rpc.series(session)) > 2)
    quiet_ns = rpc.series(session)[-3]["time_ns"]
    target.work()
    total = rpc.stop(session)["events"][0]["count"]

    page = pmuctl.run("show", session, env={"LC_ALL": "C.UTF-8"}).stdout
    assert re.search(r"^page-faults +[▁▂]*▁[▁-█]*█", page, re.M), page
    assert pmuctl.run("show", session, env={"LC_ALL": "C"}).stdout.isascii()
    assert re.search(r"^OVER TIME +[-\d]{10} [:\d]{8}  [-\d]{10} [:\d]{8} ",
                     pmuctl.run("show", session, "--since", "1h").stdout, re.M)
    assert os.uname().release in page and "software/config=0x2/" in page

    steps = pmuctl.json("show", session, "--step", "50ms")["intervals"]
    assert len(steps) > 1 and sum(step["events"][0]["count"] for step in steps) == total
    before, after = (pmuctl.json("show", session, bound, f"{quiet_ns}ns")["range"]["events"][0]
                     for bound in ("--to", "--from"))
    assert after["count"] >= 5000 and before["count"] + after["count"] == total
    assert pmuctl.json("show", session, "--since", "1h")["range"]["events"][0]["count"] == total
    assert "no stored interval" in pmuctl.run("show", session, "--from", "1h", check=False).stderr


def test_show_answers_by_the_clock_when_asked_by_it(pmuctl):
    result = pmuctl.json("stat", "-e", "cs", "--", "true")
    began = datetime.fromisoformat(result["started_at"])
    ended = began + timedelta(microseconds=result["elapsed_ns"] // 1000)
    start, end = (f"{each:%F %T.%f}"[:-3] for each in (began, ended))

    shown = pmuctl.run("show", "last", "--since", "1h", "--step", "1m", env={"TZ": "UTC"})
    assert f"Counts from {start} to {end}\n" in shown.stdout and f"\n{end} " in shown.stdout
    assert "began only at" in shown.stderr


def test_a_range_before_the_run_tells_how_to_find_an_earlier_one(pmuctl):
    pmuctl.run("stat", "--", "true")
    refusal = pmuctl.run("show", "last", "--since", "2h", "--until", "1h", check=False).stderr
    assert "before the run began" in refusal and "pmuctl sessions --until" in refusal


def test_a_small_count_per_unit_keeps_three_digits(pmuctl, rpc):
    session = rpc.begin(events=["page-faults"], target={"self": True}, attached=True)
    rpc.call("session.add_regions", session=session, tid=os.getpid(), regions=[
        {"name": "parse", "calls": 1, "units": 10_000, "events": [{"count": 149}]}])
    rpc.stop(session)
    assert re.search(r"^parse .* 0\.0149$", pmuctl.run("show", session).stdout, re.M)


def test_show_lists_regions_per_unit(pmuctl, rpc):
    session = rpc.begin(events=["page-faults"], target={"self": True}, attached=True)
    rpc.call("session.add_regions", session=session, tid=os.getpid(), regions=[
        {"name": "parse", "calls": 4, "units": 1000, "events": [{"count": 2**53 + 1}]},
        {"name": "send", "calls": 2, "units": 1000, "events": [{"count": 2500}]}])
    page = pmuctl.run("show", session).stdout
    assert re.search(r"^parse .* 4 +1,000 +9,007,199,254,740,993$", page, re.M)
    assert re.search(r"^send .* 2\.50$", page, re.M)
    assert pmuctl.json("show", session)["regions"][0]["events"][0]["count"] == 2**53 + 1


def test_list_has_events_and_metrics(pmuctl):
    table = pmuctl.run("list", "FAULT").stdout
    assert re.search(r"^page-faults +software +yes .*also faults", table, re.M)
    assert re.search(r"^page_fault_rate +yes", table, re.M)
    assert pmuctl.run("list", "--names", "--events", "*-clock").stdout == "cpu-clock\ntask-clock\n"
    assert pmuctl.run("list", "no-such-thing", check=False).status == 1


def test_info_shows_the_machine(pmuctl):
    page = pmuctl.run("info").stdout
    assert os.uname().release in page and re.search(r"^Works +software events", page, re.M)


def test_call_passes_results_and_errors_on(pmuctl, rpc):
    assert pmuctl.run("call", "rpc.discover").json() == rpc.call("rpc.discover")
    assert pmuctl.run("call", "session.list", "-", input='{"limit": 1}').json()["sessions"] == []
    failed = pmuctl.run("call", "--json", "session.read", '{"session": 9}', check=False)
    assert failed.status == 1 and failed.json()["error"]["data"]["kind"] == "not_found"
    assert "invalid JSON" in pmuctl.run("call", "session.read", '{"session":', check=False).stderr


@pytest.mark.parametrize("line, expected", [
    ("pmuctl ses", ["sessions"]),
    ("pmuctl --private stat --per-t", ["--per-thread"]),
    ("pmuctl stat --claim ex", ["exclusive"]),
    ("pmuctl stat -e cs,task-c", ["cs,task-clock"]),
    ("pmuctl stat -M page_fault_r", ["page_fault_rate"]),
    ("pmuctl show la", ["last"]),
    ("pmuctl export last --format s", ["sqlite", "svg"]),
])
def test_bash_completes_commands_options_and_names(daemon, machine, line, expected):
    script = ('. "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _pmuctl pmuctl "${1##* }"; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    env = {"PATH": f"{machine.pmuctl.parent}:/usr/bin:/bin", "PMUD_SOCKET": daemon.socket}
    finished = machine.run(["bash", "-c", script, COMPLETION / "pmuctl", line], env=env)
    assert finished.stdout.split() == expected


def test_zsh_completes_event_names(daemon, machine):
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell "fpath=($0 \$fpath); autoload compinit; compinit -u -D; echo read''y"
        zpty -r shell said '*ready*'
        zpty -w shell $'pmuctl stat --js\t -o - -e cs,task-cl\t -- true'
        zpty -r shell said '*("gaps"|pmuctl: )*'
        print -r -- $said
    """
    env = {"PATH": f"{machine.pmuctl.parent}:/usr/bin:/bin", "PMUD_SOCKET": daemon.socket,
           "TERM": "xterm"}
    finished = machine.run(["zsh", "-fc", script, COMPLETION], env=env)
    assert '"name":"task-clock"' in finished.stdout
