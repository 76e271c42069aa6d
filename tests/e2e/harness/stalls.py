"""A pytest plugin that repeats a failed test, but only if the host stood still during it."""

from typing import Optional

import pytest
from _pytest.runner import runtestprotocol
from _pytest.terminal import TerminalReporter

from .witness import Witness

# Shorter stalls excuse no failure, unless a `punctual` test says that its bound is tighter.
STALL_MS = 250
MAX_ATTEMPTS = 3

WITNESS = pytest.StashKey[Witness]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[WITNESS] = Witness()
    config.add_cleanup(config.stash[WITNESS].close)


def pytest_runtest_protocol(item: pytest.Function, nextitem: Optional[pytest.Item]) -> bool:
    witness = item.config.stash[WITNESS]
    punctual = item.get_closest_marker("punctual")
    excuse_s = (punctual.kwargs.get("stall_ms", STALL_MS) if punctual else STALL_MS) / 1e3

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        witness.watch(excuse_s / 4)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        stall_s = witness.watch(STALL_MS / 1e3)
        # What fails in a teardown is a crash or a sanitizer's report, which no stall excuses.
        if (all(not report.failed for report in reports) or reports[-1].failed
                or stall_s < excuse_s or attempt == MAX_ATTEMPTS):
            break
        item.user_properties.append(("repeated", f"the host stalled for {stall_s * 1e3:.0f} ms"))

    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        stalls = [str(value) for name, value in report.user_properties if name == "repeated"]
        if stalls:
            terminalreporter.write_line(f"{report.nodeid} took {len(stalls) + 1} attempts: "
                                        + "; ".join(stalls))
