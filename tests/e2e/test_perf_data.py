"""perf.data and the text of perf script, as Debian's perf reads and writes them."""

import lzma
import re
from collections import Counter

import pytest

from harness import SOURCE_ROOT
from harness.machine import User
from harness.mock import Mock
from harness.programs import build

MEMBER = User(61_001)
SOURCE = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>

void touch(int n)
{
        char *pages = mmap(0, n * 4096L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        madvise(pages, n * 4096L, MADV_NOHUGEPAGE);
        for (int i = 0; i < n; i++)
                pages[i * 4096L] = 1;
}
void *left(void *unused) { pthread_setname_np(pthread_self(), "left hand"); touch(300); return 0; }
void right(void) { touch(100); }

int main(void)
{
        pthread_t thread;

        pthread_create(&thread, 0, left, 0);
        pthread_join(thread, 0);
        right();
}
"""
BUSY_IN_KERNEL = "dd if=/dev/zero of=/dev/null bs=1M count=2000 status=none"


@pytest.fixture
def shell(machine, make_daemon):
    """Runs a line in which perf is Debian's. That mounts tracefs, and reads stdin if it can."""
    daemon = make_daemon(f"[access]\nusers = {MEMBER.uid}\n").start()
    environment = {"PATH": f"{machine.pmuctl.parent}:/usr/bin:/bin", "PMUD_SOCKET": daemon.socket,
                   "HOME": machine.directory}

    def run(line, user=None, **options):
        own_mounts = "</dev/null unshare --mount " if line.startswith("perf ") else ""
        return machine.run(f"cd {machine.directory}; {own_mounts}{line}", user, environment,
                           **options)

    run.daemon = daemon
    return run


@pytest.fixture
def faults(machine):
    return build(machine, "faults", {"faults.c": SOURCE}, "-O0", "-pthread")


def own_lines(script):
    """The two choose differently among the aliases of the C library's functions."""
    return [re.sub(r"(?<=[0-9a-f]) \S+ \((/usr)?/lib", " (", line) for line in script.splitlines()]


def record(shell, faults, options):
    shell(f"pmud-perf record -e page-faults:u,minor-faults:u -c 1 {options} -- "
          f"sh -c '{faults}; exec {faults}'", MEMBER)


@pytest.mark.root
@pytest.mark.parametrize("stacks, options", [
    ("", "-F -cpu"), ("--call-graph fp", "-F -cpu"),
    ("--call-graph fp", "-G -F comm,pid,tid,cpu,time,event,ip,dso --ns")])
def test_script_has_the_text_of_perfs(shell, faults, stacks, options):
    record(shell, faults, stacks)
    assert own_lines(shell(f"pmud-perf script {options}").stdout) == \
        own_lines(shell(f"perf script -f --no-inline {options}").stdout)
    assert shell("pmuctl export 1 --format script").stdout == shell("pmud-perf script").stdout


def own_entries(report):
    """The rows of the program's functions, with their graphs. perf adds empty columns for IPC."""
    report = re.sub(r"(0x[0-9a-f]+|__libc\S+|start_thread)\n", "libc\n", report)
    entries = re.findall(r"(?m)^(.*\] (?:touch|left|right|main))\b.*\n((?: {12}.*\n)*)", report)
    return sorted((row.split(), graph) for row, graph in entries)


@pytest.mark.root
def test_perf_reads_what_a_user_records_as_pmud_does(shell, faults):
    record(shell, faults, "--call-graph fp")
    for options in ("", "-n --no-children --sort symbol,pid --show-total-period"):
        ours = own_entries(shell(f"pmud-perf report --stdio {options}").stdout)
        assert ours == own_entries(shell(f"perf report -f --stdio --no-inline {options}").stdout)
        assert any("right" in graph for row, graph in ours)

    report = shell("perf report -f --stdio -g none -n --no-children --sort comm,sym").stdout
    assert re.findall(r"(\d+) +(left hand|faults) +\[\.\] touch", report) == \
        [("600", "left hand"), ("200", "faults")] * 2
    build_id = re.search(r"Build ID: (\w+)", shell(f"readelf -n {faults}").stdout)[1]
    assert f"{build_id} {faults}" in shell("perf buildid-list -f").stdout
    assert re.search(r"minor-faults:u: .*config: 0x5, .* }: 1, .*exclude_kernel: 1",
                     shell("perf evlist -f -v").stdout)


@pytest.mark.root
def test_only_an_operators_file_has_the_kernels_addresses(shell):
    def kernel_frames(program):
        script = shell(f"{program} script -f -F ip,sym,dso").stdout
        return Counter(re.findall(r"(\w+) (\S+) \(\[kernel", script))

    shell(f"pmud-perf record -e cpu-clock -g -- {BUSY_IN_KERNEL}", MEMBER)
    assert list(kernel_frames("perf")) == [("0", "[unknown]")]
    assert kernel_frames("perf") == kernel_frames("pmud-perf")
    assert not re.search(r"\bffff[0-9a-f]{12}\b", shell("perf script -f --show-mmap-events").stdout)

    shell(f"rm perf.data; pmud-perf record -e cpu-clock -g -- {BUSY_IN_KERNEL}")
    (frame, count), = [item for item in kernel_frames("pmud-perf").most_common()
                       if item[0][1] == "vfs_read"][:1]
    assert kernel_frames("perf")[frame] == count


@pytest.mark.root
def test_perf_reads_branches_and_lost_samples(machine, shell, faults):
    def add_branches(method, answer):
        if method == "session.get":
            answer["events"][0]["lost"] = 7
        for sample in answer["samples"] if method == "session.samples" else []:
            sample["branches"] = [{"from": "0x10", "to": "0x20", "mispredicted": True},
                                  {"from": None, "to": "0x30", "mispredicted": False}]

    shell(f"pmuctl record -e page-faults -c 100 -g -- {faults}")
    with Mock(shell.daemon, add_branches) as mock:
        mock.pmuctl.run("export", "last", "-o", machine.directory / "perf.data")
    assert {tuple(branch[:11] for branch in line.split())
            for line in shell("perf script -F brstack").stdout.splitlines()} == \
        {("0x10/0x20/M", "0x0/0x30/P/")}
    assert "Total Lost Samples: 7" in shell("perf report --stdio --no-branch-stack").stdout


@pytest.mark.root
def test_a_recording_ends_as_perfs_does(machine, shell):
    assert shell("pmud-perf record '-F 99' -q sh -c 'exit 3'", check=False).status == 3
    assert shell("stat -c %a perf.data").stdout == "600\n"
    assert "sh -c" in shell("perf report --header-only").stdout

    interrupted = shell("pmud-perf record -- sh -c 'kill -INT $PPID; exec sleep 9'", check=False)
    assert "Captured and wrote" in interrupted.stderr
    assert "sleep 9" in shell("pmud-perf script --header-only").stdout
    assert "exit 3" in shell("pmud-perf script --header-only -i perf.data.old").stdout

    assert shell("pmud-perf record ./missing", check=False).status == 127
    assert "sleep 9" in shell("pmuctl show perf.data").stdout


@pytest.mark.root
def test_what_cannot_be_read_or_done_is_named(shell, faults):
    shell(f"pmud-perf record -e page-faults -c 1 -o 7.2 {faults}")
    shell("pmuctl export last -C 0 -o part.data; head -c 5000 7.2 >cut; head -c -9 7.2 >end; >0")
    assert "touch" in shell("pmud-perf report -i 7.2").stdout

    for line, cause in [("script", "perf.data: No such file"), ("script -i 0", "not a perf.data"),
                        ("script -i part.data", "holds no session"), ("report -i cut", "cut short"),
                        ("report -i end", "cannot read ./end"), ("script -i -", "pipe mode"),
                        ("record -o - true", "pipe mode"), ("script -F addr", "'addr'"),
                        ("script --inline", "--inline"), ("report --sort mem", "'mem'"),
                        ("report -g fractal", "'fractal'"), ("record -d true", "-d")]:
        refused = shell(f"pmud-perf {line}", check=False)
        assert refused.status != 0 and cause in refused.stderr and not refused.stdout, line


@pytest.mark.root
def test_a_run_of_the_first_release_says_what_it_lacks(machine, shell):
    daemon = shell.daemon
    daemon.stop()
    for path in daemon.database.parent.glob(daemon.database.name + "*"):
        path.unlink()
    stored = SOURCE_ROOT / "tests/e2e/released/pmud.db.xz"
    daemon.database.write_bytes(lzma.decompress(stored.read_bytes()))
    machine.write(daemon.config, "[retention]\nmax_age = 0\n")
    rpc = daemon.start().connect()
    runs = (rpc.call("session.get", session=item["session"]) for item in rpc.sessions())
    session = next(run["session"] for run in runs
                   if any(event.get("samples") for event in run["events"]))

    assert "without mappings" in shell(f"pmuctl export {session} -o perf.data").stderr
    assert shell("perf script -F comm,tid,time,period,event,ip").stdout == \
        shell("pmud-perf script -F comm,tid,time,period,event,ip").stdout != ""
