"""A pytest plugin that repeats a failed test, but only if the host stood still during it."""

from typing import Optional

import pytest
from _pytest.runner import runtestprotocol

from .witness import Witness

# Shorter stalls excuse no failure. A test that is marked `punctual` has the narrower margin.
STALL_S = 0.25
PUNCTUAL_STALL_S = 0.005
MAX_ATTEMPTS = 5

WITNESS = pytest.StashKey[Witness]()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[WITNESS] = Witness()
    config.add_cleanup(config.stash[WITNESS].close)


def pytest_runtest_protocol(item: pytest.Function, nextitem: Optional[pytest.Item]) -> bool:
    witness = item.config.stash[WITNESS]
    excuse_s = PUNCTUAL_STALL_S if item.get_closest_marker("punctual") else STALL_S

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        witness.watch(excuse_s / 2)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        stall_s = witness.watch(STALL_S)
        # What fails in a teardown is a crash or a sanitizer's report, which no stall excuses.
        if (all(not report.failed for report in reports) or reports[-1].failed
                or stall_s < excuse_s or attempt == MAX_ATTEMPTS):
            break
        item.user_properties.append(("repeated", f"the host stalled for {stall_s * 1e3:.0f} ms"))

    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
