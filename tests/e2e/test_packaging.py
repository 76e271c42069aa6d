"""Each way of getting pmud builds, installs outside the checkout, and counts."""

import re
import shutil

import pytest

from harness import SOURCE_ROOT

pytestmark = [pytest.mark.slow, pytest.mark.plain]

BUILD_TIMEOUT_S = 1800
QUICK_BUILD = "--buildtype=plain -Dtests=false"


@pytest.fixture
def clone(machine):
    """A clone by URL, with the working tree's changes to tracked files on top."""
    if not (SOURCE_ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    path = machine.directory / "clone"
    machine.run(f"""
        git clone -q 'file://{SOURCE_ROOT}' {path}
        git -C '{SOURCE_ROOT}' diff --binary HEAD | git -C {path} apply --index --allow-empty
        git -C {path} -c user.name=test -c user.email=test@localhost commit -qm test --allow-empty
    """)
    return path


@pytest.fixture
def assert_counts(machine, make_daemon, workloads):
    def check(prefix):
        machine.pmud = prefix / "bin/pmud"
        machine.pmuctl = prefix / "bin/pmuctl"
        pmuctl = make_daemon().start().pmuctl
        idle = pmuctl.count("page-faults", workloads.touch_pages(0))
        busy = pmuctl.count("page-faults", workloads.touch_pages(10_000))
        assert "pmud" in machine.run([prefix / "libexec/pmud/bin/perf", "version"]).stdout
        assert busy - idle == pytest.approx(10_000, abs=10)

    return check


def install(machine, source, prefix):
    """Gives where the prefix is now. Nothing of the source or its build is left."""
    root = machine.directory / "root"
    machine.run(f"""
        cd {source}
        meson setup build {QUICK_BUILD} --prefix={prefix}
        meson install -C build --destdir {root}
    """, timeout=BUILD_TIMEOUT_S)
    shutil.rmtree(source)
    return root / prefix.lstrip("/")


def test_the_checkout_installs_and_counts(machine, pytestconfig, assert_counts):
    machine.run(["meson", "install", "-C", pytestconfig.getoption("build").resolve(),
                 "--no-rebuild", "--destdir", machine.directory / "root"])
    prefix = machine.directory / "root/usr/local"
    assert (prefix / "lib/pkgconfig/libpmud.pc").exists()
    assert_counts(prefix)


def test_release_tarball_installs_and_counts(machine, clone, assert_counts):
    source = machine.directory / "source"
    machine.run(f"""
        cd {clone}
        meson setup build {QUICK_BUILD}
        meson dist -C build --no-tests --formats=gztar
        mkdir {source}
        tar -xf build/meson-dist/pmud-*.tar.gz -C {source} --strip-components=1
    """, timeout=BUILD_TIMEOUT_S)
    shutil.rmtree(clone)

    prefix = install(machine, source, "/home/somebody/pmud")
    unit = (prefix / "lib/systemd/system/pmud.service").read_text()
    assert "ExecStart=/home/somebody/pmud/bin/pmud\n" in unit
    assert "BindReadOnlyPaths=/home/somebody/pmud\n" in unit
    assert_counts(prefix)


def test_debian_packages_are_clean_and_complete_and_count(machine, clone, assert_counts):
    machine.run(f"cd {clone}; dpkg-buildpackage --no-sign --build=binary", timeout=BUILD_TIMEOUT_S,
                env={"DEB_BUILD_OPTIONS": "noopt noautodbgsym", "DEB_CFLAGS_APPEND": "-g0"})
    shutil.rmtree(clone)
    machine.run("lintian --allow-root --fail-on error,warning ./*.changes", timeout=BUILD_TIMEOUT_S)

    machine.run("for deb in *.deb; do dpkg-deb -x $deb root; done; dpkg-deb -e pmud_*.deb scripts")
    root = machine.directory / "root"
    for pattern in ["lib/systemd/system/pmud.service", "lib/systemd/system/pmud.socket",
                    "usr/libexec/pmud/pmud-lines", "usr/libexec/pmud/pmud-jit",
                    "usr/libexec/pmud/pmud-symbols", "usr/share/doc/pmud/examples/regions.c",
                    "usr/bin/pmud-perf", "usr/share/man/man1/pmud-perf.1.gz",
                    "usr/libexec/pmud/pmud-unwind",
                    "usr/share/man/man1/pmuctl.1.gz", "usr/share/man/man8/pmud.8.gz",
                    "usr/lib/*/libpmud.so.0", "usr/lib/*/pkgconfig/*pmud.pc", "usr/include/pmud.h"]:
        assert list(root.glob(pattern)), pattern

    scripts = {path.name: path.read_text() for path in (machine.directory / "scripts").iterdir()}
    assert scripts["postinst"].index("systemd-sysusers") < scripts["postinst"].index("restart")
    assert "_dh_action 'pmud.service' >" in scripts["postinst"], "the socket must stay"
    assert "stop" not in scripts.get("preinst", ""), "a stop would drop the stored counters"
    assert "stop pmud-exporter.service" in scripts["prerm"]
    assert_counts(root / "usr")


def test_package_asks_for_the_libraries_that_the_build_needs():
    needed = (SOURCE_ROOT / "tools/packages/build").read_text()
    control = (SOURCE_ROOT / "debian/control").read_text()
    assert set(re.findall(r"(?m)^(\S+-dev)$", needed)) - {"libc6-dev"} == \
        set(re.findall(r"(?m)^ (\S+-dev)\b", control))


def test_units_run_nothing_that_a_minimal_system_lacks():
    units = "".join(path.read_text() for path in SOURCE_ROOT.glob("systemd/*.service.in"))
    assert set(re.findall(r"(?m)^Exec\w+=(\S+)", units)) == {"@pmud@", "@pmuctl@", "/bin/sh"}
