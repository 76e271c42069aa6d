"""pmuctl compare. Page faults stand in for time, which no test can rely on."""

import json
import shlex
import signal

import pytest

from harness import wait_until


@pytest.fixture
def pages(workloads):
    return lambda n_pages: shlex.join(workloads.touch_pages(n_pages))


@pytest.fixture
def compare(pmuctl):
    def run(*arguments, status=0):
        finished = pmuctl.run("compare", "--json", *arguments, check=False)
        assert finished.status == status, finished.stderr
        return finished.json()

    return run


def test_it_stops_once_the_gates_are_decided_and_keeps_a_session_for_each(compare, rpc, pages):
    result = compare("--name", "pr", "-e", "task-clock,page-faults", "--warmup", 2,
                     "--fail-above", "page-faults=5%", pages(1000), pages(1000), pages(1500),
                     status=1)
    same, more = result["comparisons"]
    assert (result["pairs"], result["ending"], result["outcome"]) == (8, "decided", "failed")
    assert [side["gates"][0]["outcome"] for side in (same, more)] == ["passed", "failed"]

    faults = more["events"][1]
    assert faults["change"] == pytest.approx(500, abs=20) and faults["verdict"] == "higher"
    assert 0.3 < faults["low"] <= faults["relative_change"] <= faults["high"] < 0.51
    assert more["steadiest"] == "page-faults"

    sessions = rpc.call("session.list")["sessions"]
    assert sorted(session["name"] for session in sessions) == ["pr-a", "pr-b", "pr-c"]
    assert rpc.call("session.get", session="pr-c")["run_count"] == 8


def test_pairs_are_in_random_order_and_what_prepares_them_is_not_measured(compare, machine, pages):
    log = machine.directory / "log"
    result = compare("-r", 24, "--shell", "--prepare", f"{pages(1000)}; printf p >>{log}",
                     f"printf a >>{log}", f"printf b >>{log}")
    text = machine.read(log)
    assert len(text) == 4 * 25 and {text[i:i + 4] for i in range(0, 100, 4)} == {"papb", "pbpa"}
    (faults,) = [row for row in result["comparisons"][0]["events"] if row["name"] == "page-faults"]
    assert faults["a"]["median"] < 1000


@pytest.mark.plain
def test_drift_misleads_runs_in_sequence_but_not_pairs(compare, pmuctl, machine, workloads):
    """Each run touches 20 pages more than the last, whichever command it is."""
    counter = machine.directory / "counter"
    machine.write(counter, "2000\n")
    script = (f"read n <{counter}; echo $((n + 20)) >{counter}; "
              f"exec {workloads.touch_pages(0)[0]} $n")
    gate = ["--fail-above", "page-faults=3%"]

    for name in "a", "b":
        pmuctl.run("stat", "-r", 8, "--name", name, "--", "sh", "-c", script)
    assert pmuctl.run("diff", "a", "b", *gate, check=False).status == 1
    assert compare("--shell", *gate, script, script)["outcome"] == "passed"


@pytest.mark.plain
def test_a_gate_that_passes_by_the_median_tells_of_slow_runs(compare, machine, pages):
    counter = machine.directory / "counter"
    machine.write(counter, "0\n")
    script = f"read n <{counter}; echo $((n + 1)) >{counter}; exec {pages(0)[:-1]}"
    result = compare("--shell", "-r", 24, "--warmup", 0, "--fail-above", "page-faults=20%",
                     f"exec {pages(0)}", script + "$((n % 4 ? 0 : 3000))")
    assert "; but its mean rose by" in result["comparisons"][0]["gates"][0]["reason"]


def test_what_is_not_known_is_undecided(compare, pmuctl, pages):
    gate = ["--fail-above", "page-faults=5%"]
    assert compare("-r", 1, *gate, pages(0), pages(1000), status=3)["ending"] == "repeats"
    assert compare("-r", 3, *gate, pages(0), pages(1000), status=1)["pairs"] == 3
    assert compare("--max-time", "1ms", *gate, "true", "true", status=3)["ending"] == "max_time"

    misspelt = pmuctl.run("compare", "--fail-above", "pagefaults=5%", "true", "true", check=False)
    assert misspelt.status == 3 and "did you mean 'page-faults'" in misspelt.stderr


def test_commands_are_split_as_a_shell_would_and_their_output_is_dropped(pmuctl):
    words = r"""printf '[%s]' 'a b' "c;d" e\ f"""
    assert "[a b]" not in pmuctl.run("compare", "-r1", words, "true").stdout
    assert "[a b][c;d][e f]" in pmuctl.run("compare", "-r1", "--show-output", words, "true").stderr


@pytest.mark.parametrize("arguments, status, said", [
    (["true"], 2, "needs 'COMMAND A'"),
    (["true", "ls | wc"], 2, "Add --shell"),
    (["true", "A=1 ls"], 2, "Add --shell"),
    (["true", "ls 'x"], 2, "unclosed quote"),
    (["true", "ls $NOT_SET"], 2, "is not set"),
    (["true", " "], 2, "is empty"),
    (["--children", "true", "true"], 2, "add -g"),
    (["true", "no-such-program"], 127, "command not found"),
    (["true", "sh -c 'echo why >&2; exit 1'"], 125, "why\n"),
    (["--prepare", "exit 4", "--ignore-failure", "true", "true"], 125, "exit status 4"),
    (["-e", "no-such-event", "true", "true"], 125, "no-such-event"),
])
def test_a_broken_job_is_no_failed_gate_and_leaves_nothing(pmuctl, rpc, arguments, status, said):
    finished = pmuctl.run("compare", *arguments, check=False)
    assert finished.status == status and said in finished.stderr
    assert rpc.call("session.list")["sessions"] == []


def test_ctrl_c_reports_the_pairs_so_far(pmuctl, rpc):
    process = pmuctl.spawn("compare", "--json", "-r", 10_000, "--ignore-failure", "false", "true")
    wait_until(lambda: any((session.get("run") or 0) > 2
                           for session in rpc.call("session.list")["sessions"]))
    process.signal(signal.SIGINT)
    assert process.wait() == 130
    assert process.json()["ending"] == "interrupted" and process.json()["pairs"] >= 2


def test_a_terminal_shows_progress(pmuctl, machine):
    line = shlex.join(pmuctl.argv("compare", "-r", 5, "--warmup", 0, "sleep .1", "sleep .1"))
    shown = machine.run(["script", "-qec", f"stty cols 100; {line}", "/dev/null"],
                        env={"TERM": "xterm"}).stdout
    assert "pairs in" in shown


@pytest.mark.plain
def test_profiles_name_the_function_behind_a_failed_gate(compare, rpc, pages):
    result = compare("-g", "-c", 1, "-r", 6, "--fail-above", "page-faults=5%",
                     pages(1000), pages(3000), status=1)
    (comparison,) = result["comparisons"]
    first = comparison["symbols"][0]
    assert first["name"] == "page-faults" and "touch" in first["place"]
    assert first["change"] == pytest.approx(2000, abs=20) and first["verdict"] == "higher"

    counted = rpc.call("session.get", session=comparison["b"]["session"])
    assert all(event.get("samples") is None for event in counted["events"])


@pytest.fixture
def measuring_itself(workloads):
    """A program with the regions `empty` and `loop`, which count what its wrapper does not."""
    return lambda n_calls, event="minor-faults": workloads.command(
        "count-self", "regions", f'{{"events":["task-clock","{event}"]}}', n_calls)


def test_a_programs_regions_belong_to_compare_and_have_gates(compare, rpc, measuring_itself):
    result = compare("-e", "page-faults", "-r", 6, "--fail-above", "calls@loop=10%",
                     "--fail-above", "task-clock/unit@loop=900%",
                     *(shlex.join(measuring_itself(n)) for n in (100, 150)), status=1)
    (comparison,) = result["comparisons"]
    assert comparison["gates"][0]["reason"] == "it rose by 50.00% (+50.0% to +50.0%)"
    assert {row["name"] for row in comparison["regions"]} == {"calls", "task-clock", "minor-faults"}
    assert "% to " in comparison["gates"][1]["reason"]
    assert len(rpc.call("session.list")["sessions"]) == 2


def test_stat_takes_the_regions_of_every_program_that_it_wraps(pmuctl, rpc, measuring_itself):
    script = f"{shlex.join(measuring_itself(10))}; {shlex.join(measuring_itself(20, 'cs'))}"
    pmuctl.run("stat", "-e", "page-faults", "-r", 3, "--name", "both", "--", "sh", "-c", script)
    assert [session["name"] for session in rpc.call("session.list")["sessions"]] == ["both"]

    for run in 1, 3:
        loops = [(region["calls"], [count["count"] is not None for count in region["events"]])
                 for region in rpc.call("session.get", session="both", run=run)["regions"]
                 if region["name"] == "loop"]
        assert loops == [(10, [True, True, False]), (20, [True, False, True])]
    clock = next(row for row in pmuctl.json("diff", "both", "both")["regions"]
                 if row["name"] == "task-clock")
    assert clock["unit"] == "ns" and clock["margin"] > 0
    assert "minor-faults" in pmuctl.run("show", "both").stdout
    assert ",minor-faults," in pmuctl.run("export", "both", "--table=regions").stdout

    pmuctl.run("stat", "--name", "once", "--", measuring_itself(10))
    for session in "once", "last":
        assert len(rpc.call("session.get", session=session)["regions"]) == 2
    refused = pmuctl.run("call", "session.add_regions", json.dumps({
        "session": "once", "tid": 1,
        "regions": [{"name": "x", "calls": 1, "events": [{"name": "other", "count": 1}]}]}),
        check=False)
    assert "must all name the same events" in refused.stdout + refused.stderr


def test_diff_trusts_times_only_if_the_sides_took_turns(compare, pmuctl, workloads):
    commands = workloads.burn(1), workloads.burn(20)
    compare("-r", 4, "--name", "turns", *map(shlex.join, commands))
    for name, command in zip("ab", commands):
        pmuctl.run("stat", "-r", 4, "--name", name, "--", command)

    assert pmuctl.json("diff", "turns-a", "turns-b")["events"][0]["verdict"] == "higher"
    assert pmuctl.json("diff", "a", "b")["events"][0]["verdict"] == "unconfirmed"
    assert "'pmuctl compare' can tell" in pmuctl.run("diff", "a", "b").stdout


def test_markdown_is_tables_in_which_users_text_stays_text(pmuctl):
    text = pmuctl.run("compare", "-r", 2, "--format", "markdown", "-e", "page-faults",
                      "--fail-above", "page-faults=900%", "true", "true '<b>|*x*' @all a_b").stdout
    assert r"true '\<b\>\|\*x\*' @&#8203;all a_b" in text
    gates, events = text.split("\n\n")[1:3]
    assert gates.startswith("| GATE | LIMIT | OUTCOME |\n|---|---:|---|\n| page-faults | +900% |")
    assert len({line.count("|") for line in events.splitlines()}) == 1


@pytest.mark.hardware
@pytest.mark.usefixtures("true_counts")
def test_instructions_are_the_steadiest_sign_of_a_longer_loop(compare, workloads):
    commands = [shlex.join(workloads.loop(n)) for n in (5_000_000, 5_300_000)]
    result = compare("-e", "task-clock,instructions:u", "-r", 6,
                     "--fail-above", "instructions:u=3%", *commands, status=1)
    assert result["comparisons"][0]["steadiest"] == "instructions:u"
