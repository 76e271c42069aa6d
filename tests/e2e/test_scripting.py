"""The scripts of docs/scripting.md, and the README's first command."""

import os
import re

import pytest

from harness import SOURCE_ROOT

EXAMPLES = SOURCE_ROOT / "docs/examples"


def assert_told_the_whole_story(output, uid):
    assert re.search(r"^session \d+ is running$", output, re.M)
    assert f"busy: held by benchmark of uid {uid}\n" in output
    so_far = int(re.search(r"so far: (\d+) cpu-clock", output)[1])
    in_all = int(re.search(r"in all: (\d+) cpu-clock \(exact\)", output)[1])
    assert 0 < so_far < in_all
    assert output.endswith("the result is the same after a restart\n")


@pytest.mark.parametrize("name", ["measure.sh", "follow.sh"])
def test_the_page_shows_each_script_as_it_is(name):
    assert (EXAMPLES / name).read_text() in (SOURCE_ROOT / "docs/scripting.md").read_text()


def test_socat_and_jq_measure_are_told_busy_and_read_after_a_restart(machine, daemon):
    script = machine.spawn([EXAMPLES / "measure.sh", "sh", "-c", "echo restart >&2; read -r _"],
                           env={"PMUD_SOCKET": daemon.socket})
    script.wait_for_stderr("restart")
    daemon.restart()
    script.write(b"\n")
    assert script.wait() == 0, script
    assert_told_the_whole_story(script.stdout, os.geteuid())


def test_the_script_works_unchanged_against_the_installed_service(machine, service):
    script = machine.copy_in(EXAMPLES / "measure.sh")
    assert_told_the_whole_story(machine.run([script], timeout=180).stdout, 0)


@pytest.mark.punctual
def test_a_pipeline_follows_a_run_to_its_end(machine, daemon, rpc):
    followed = machine.run([EXAMPLES / "follow.sh", "page-faults"],
                           env={"PMUD_SOCKET": daemon.socket})
    counts = [int(line.split()[1]) for line in followed.stdout.splitlines()]
    assert len(counts) >= 3
    assert sum(counts) == rpc.read("follow")["events"][0]["count"]


def test_a_pipeline_fails_with_the_daemons_message(machine, daemon):
    followed = machine.run([EXAMPLES / "follow.sh", "page-fualts"],
                           env={"PMUD_SOCKET": daemon.socket}, check=False)
    assert followed.status != 0
    assert "page-fualts" in followed.stderr


@pytest.mark.root
@pytest.mark.plain
def test_the_first_command_prints_a_real_measurement(machine, workloads):
    tried = machine.run([SOURCE_ROOT / "tools/try", *workloads.touch_pages(20_000)], timeout=600)
    row = next(line for line in tried.stdout.splitlines() if "page-faults" in line)
    assert re.search(r"\b20,?[0-4]\d\d\b", row), tried.stdout
