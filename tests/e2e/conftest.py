"""The fixtures and marks of the end-to-end tests. docs/testing.md describes them."""

import contextlib
import itertools
import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import SOURCE_ROOT, stalls  # noqa: E402
from harness.counter import can_count, host_has_pmu  # noqa: E402
from harness.daemon import Daemon, Service  # noqa: E402
from harness.guest import Emulator, Guest, build_payload  # noqa: E402
from harness.host import Host, reachable_by_all  # noqa: E402
from harness.workloads import Workloads  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=SOURCE_ROOT / "build",
                     help="the build directory to test on the host")
    parser.addoption("--soak", action="store_true", help="use full sizes")
    parser.addoption("--guest-built", action="store_true", help="do not run tests/vm/build first")


def pytest_configure(config):
    config.pluginmanager.register(stalls)
    # A shell's background job ignores SIGINT, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("hardware"):
        machines = ["host", pytest.param("guest", marks=pytest.mark.guest)]
        metafunc.parametrize("machine", machines, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Some marks follow from a test's fixtures. Guest tests come last, to idle no emulator."""
    for item in items:
        if {"service", "one_cpu", "set_online"} & set(item.fixturenames):
            item.add_marker("guest")
        if "size" in item.fixturenames:
            item.add_marker("soak")
    items.sort(key=lambda item: bool(item.get_closest_marker("guest")))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed:
        for daemon in getattr(item, "daemons", ()):
            report.sections.append((f"log of {daemon.socket}", daemon.log[-8000:]))
        # A worker cannot send on text that holds bytes which are not UTF-8.
        report.longrepr = report.longreprtext.encode(errors="backslashreplace").decode()
        report.sections = [(title, text.encode(errors="backslashreplace").decode())
                           for title, text in report.sections]


@pytest.fixture(scope="session")
def build(pytestconfig):
    with tempfile.TemporaryDirectory(prefix="pmud-build-", dir="/tmp") as scratch:
        yield reachable_by_all(pytestconfig.getoption("build").resolve(), Path(scratch))


@pytest.fixture(scope="session")
def emulator(pytestconfig):
    if not pytestconfig.getoption("guest_built"):
        build_payload()
    with Emulator(n_cpus=2) as booted:
        yield booted


@pytest.fixture
def machine(request):
    marks = {mark.name for mark in request.node.iter_markers()}
    if "guest" in marks:
        made = Guest(request.getfixturevalue("emulator"))
    elif "root" in marks and os.geteuid() != 0:
        pytest.skip("needs root")
    elif "hardware" in marks and not host_has_pmu():
        pytest.skip("this host has no PMU; the guest runs the same test")
    elif "no_pmu" in marks and host_has_pmu():
        pytest.skip("needs a host without a PMU")
    elif "make_daemon" in request.fixturenames and not can_count("cpu-clock", cpu=0):
        pytest.skip("needs root, or kernel.perf_event_paranoid at most 0")
    else:
        made = Host(request.getfixturevalue("build"))
    with contextlib.closing(made):
        yield made


@pytest.fixture
def make_daemon(request, machine):
    """Makes daemons that are not started yet, from the options of Daemon."""
    numbers = itertools.count(1)
    request.node.daemons = []

    with contextlib.ExitStack() as stack:
        def make(config="", **options):
            if request.node.get_closest_marker("punctual") and not machine.emulated:
                memory = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
                options |= {"database": Path(memory, "pmud.db"), "urgent": True}
            made = Daemon(machine, machine.directory / f"d{next(numbers)}", config, **options)
            request.node.daemons.append(made)
            return stack.enter_context(contextlib.closing(made))

        yield make


@pytest.fixture
def daemon(make_daemon):
    return make_daemon().start()


@pytest.fixture
def service(request, machine):
    with contextlib.closing(Service(machine)) as made:
        request.node.daemons = [made]
        made.systemctl("start", "pmud")
        yield made


@pytest.fixture
def set_online(machine):
    """Takes the guest's CPU 1 offline or brings it back. It is online again after the test."""
    assert machine.emulated

    def switch(online):
        machine.write("/sys/devices/system/cpu/cpu1/online", str(int(online)))

    yield switch
    switch(True)


@pytest.fixture
def one_cpu(set_online):
    set_online(False)


@pytest.fixture
def true_counts(request, machine):
    """The emulator lets a counter see what the other CPU runs, so there that one is offline."""
    if machine.emulated:
        request.getfixturevalue("one_cpu")


@pytest.fixture
def rpc(daemon):
    return daemon.connect()


@pytest.fixture
def pmuctl(daemon):
    return daemon.pmuctl


@pytest.fixture
def workloads(machine):
    return Workloads(machine)


@pytest.fixture
def size(pytestconfig):
    """size(small, full) gives `full` under tools/soak."""
    return lambda small, full: full if pytestconfig.getoption("soak") else small


@pytest.fixture
def cgroup(machine):
    mounts = machine.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], check=False).stdout.split()
    path = Path(mounts[0] if mounts else "/nonexistent") / f"pmud-{machine.directory.name}"
    if machine.run(["mkdir", path], check=False).status != 0:
        pytest.skip("needs a cgroup v2 hierarchy that may be written")
    yield path
    machine.run(f"echo 1 >{path}/cgroup.kill; "
                f"until find {path} -depth -type d -delete; do sleep 0.01; done", check=False)
