"""The checks that every other test leans on do fail when they should."""

import sys

import pytest

from harness import SOURCE_ROOT, schema
from harness.host import Host

pytestmark = pytest.mark.plain

STARTED = {"session": 1, "state": "running", "run": 1}


def check_start(result):
    schema.check_message({"jsonrpc": "2.0", "id": 1, "result": result}, "session.start")


@pytest.mark.parametrize("change, complaint", [
    ({"state": "walking"}, "breaks the schema"),
    ({"run": "1"}, "breaks the schema"),
    ({"extra": 1}, "does not describe session.start.extra"),
])
def test_a_reply_that_strays_from_the_schema_fails(change, complaint):
    check_start(STARTED)
    with pytest.raises(AssertionError, match=complaint):
        check_start(STARTED | change)


def test_a_sanitizers_report_fails_the_test_whatever_the_exit_status(build):
    host = Host(build)
    host.run("echo '==1==ERROR: LeakSanitizer: detected memory leaks' >&2")
    with pytest.raises(AssertionError, match="LeakSanitizer"):
        host.close()


FAILS_ONCE = """
import pytest, signal, time
from harness.stalls import WITNESS

attempts = []

@pytest.mark.punctual({bound})
def test_it(pytestconfig):
    witness = pytestconfig.stash[WITNESS]
    attempts.append(None)
    if {stalls}:
        witness._process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        witness._process.send_signal(signal.SIGCONT)
    else:
        witness.watch = lambda period_s: 0.2
    assert len(attempts) > 1
"""


@pytest.mark.parametrize("stalls, bound, is_repeated",
                         [(True, "", True), (False, "", False), (False, "stall_ms=150", True)])
def test_a_failure_is_repeated_only_after_a_stall_that_explains_it(machine, stalls, bound,
                                                                   is_repeated):
    machine.write(machine.directory / "test_it.py", FAILS_ONCE.format(stalls=stalls, bound=bound))
    finished = machine.run([sys.executable, "-m", "pytest", "-p", "harness.stalls"], check=False,
                           env={"PYTHONPATH": SOURCE_ROOT / "tests/e2e"})
    assert ("1 passed" if is_repeated else "1 failed") in finished.stdout
    assert ("took 2 attempts: the host stalled for" in finished.stdout) == is_repeated


@pytest.mark.parametrize("passed, skipped, status", [(600, 19, 0), (300, 600, 3), (0, 19, 3)])
def test_a_run_that_skipped_most_tests_is_no_success(machine, passed, skipped, status):
    (machine.directory / "tools").symlink_to(SOURCE_ROOT / "tools")
    finished = machine.run([sys.executable, "-Bc", f"""
import sys
from tools.suite import __main__ as suite, job
suite.STAGES[:] = [suite.Stage("e2e", lambda it: it.record(job.Score({passed}, 0, {skipped}), True,
                                                           ""), suite.Queue.HOST)]
sys.exit(suite.main())"""], check=False)
    assert finished.status == status
    assert ("INCOMPLETE" in finished.stdout) == (status != 0)
