"""Stacks of programs without frame pointers: how many are whole, and what they cost."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterator

from .report import Figures, Results, Settings, alternate, print_bound, print_ratio
from .rig import Daemon, database_bytes, output, reaped_cpu_ns, scratch, spawn, wall_ns
from .sampling import RECORD, perf_samples, pmud_samples

HZ = 2000
EVENT = ["-e", "cpu-clock", "-F", HZ]

TURN = """
    text = json.dumps([{"key": n, "words": [str(n * k) for k in range(20)]} for n in range(300)])
    sorted(re.findall(r"\\d+", text), key=int)
    json.loads(text)
"""
# It does a fixed amount of work, and leaves the CPU time that it took in a file.
PYTHON = f"""
import json, re, sys, time
for turn in range(int(sys.argv[1])): {TURN}
open(sys.argv[2], "w").write(str(time.process_time_ns()))
"""
# For each line of input it takes 100 turns, and prints the CPU time of one.
PYTHON_ON_DEMAND = f"""
import json, re, sys, time
def turn(): {TURN}
for _ in sys.stdin:
    before_ns = time.process_time_ns()
    for _ in range(100):
        turn()
    print((time.process_time_ns() - before_ns) / 100, flush=True)
"""
NODE = """
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (let turn = 0; turn < 600; turn++) {
  const rows = Array.from({length: 2000}, (_, n) => ({key: n * 7919 % 2003, text: `row ${n}`}));
  JSON.parse(JSON.stringify(rows.sort((a, b) => a.key - b.key))).length + fib(25);
}
"""
CXX = """
#include <iostream>
#include <map>
#include <regex>
int main() { std::map<std::string, std::regex> m{{"a", std::regex("a+")}};
             std::cout << std::regex_match("aa", m["a"]); }
"""
GO = """package main
import ("encoding/json"; "sort"; "strconv"; "sync")
func main() {
    var group sync.WaitGroup
    for turn := 0; turn < 300; turn++ {
        group.Add(1)
        go func() {
            defer group.Done()
            words := []string{}
            for n := 0; n < 20000; n++ { words = append(words, strconv.Itoa(n * 7919 % 20011)) }
            sort.Strings(words)
            text, _ := json.Marshal(words)
            json.Unmarshal(text, &words)
        }()
    }
    group.Wait()
}
"""
RUST = """
fn main() {
    let work = || (0..60).map(|_| (0..100_000u64).map(|n| ((n * 7919 % 100_003).to_string(), n))
        .collect::<std::collections::BTreeMap<_, _>>().len()).sum::<usize>();
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
"""
SQL = """create table t as select n, md5(n::text) h from generate_series(1, 600000) n
create index on t (h)
select left(a.h, 2), count(*) from t a join t b using (h) group by 1 order by 2
"""

Command = list[object]


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def lines(directory: Path, n_lines: int) -> Path:
    numbers = random.Random(1)
    return written(directory / "lines",
                   "".join(f"{numbers.random()} line {n}\n" for n in range(n_lines)))


def compiled(directory: Path, source: str, text: str, *compiler: object) -> Command:
    output(*compiler, "-o", directory / "program", written(directory / source, text))
    return [directory / "program"]


def postgres(directory: Path) -> Command:
    """It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    os.chown(directory, 65534, 65534)
    output(*nobody, programs / "initdb", "--no-sync", directory / "data")
    return [*nobody, "sh", "-c", '"$0" --single -F -D "$1" postgres <"$2"', programs / "postgres",
            directory / "data", written(directory / "sql", SQL)]


# By what must be installed.
PROGRAMS: dict[str, Callable[[Path], Command]] = {
    "python3": lambda d: ["/usr/bin/python3", "-c", PYTHON, 600, d / "cpu"],
    "sort": lambda d: ["sort", lines(d, 2_000_000)],
    "xz": lambda d: ["xz", "-c", lines(d, 100_000)],
    "g++": lambda d: ["g++", "-O2", "-c", "-o", d / "o", written(d / "a.cc", CXX)],
    "pg_ctlcluster": postgres,
    "node": lambda d: ["node", "-e", NODE],
    "go": lambda d: compiled(d, "main.go", GO, "go", "build"),
    "rustc": lambda d: compiled(d, "main.rs", RUST, "rustc", "-O"),
}


def installed(name: str) -> bool:
    if not shutil.which(name):
        print(f"{name} is not on PATH, so it is left out", file=sys.stderr)
    return bool(shutil.which(name))


def whole(settings: Settings) -> None:
    for name in filter(installed, PROGRAMS):
        with scratch() as directory, scratch() as inputs, Daemon(directory) as daemon:
            command = PROGRAMS[name](inputs)
            wall_ns(*daemon.pmuctl, "record", "-g", "--", *command)
            verdict = daemon.call("session.profile", session="last", by="object")["verdict"]
            print_bound(f"Whole stacks, `record -g`: {name.replace('pg_ctlcluster', 'postgres')}",
                        [verdict["whole_stack_share"]], "%", 0.99,
                        f"{pmud_samples(daemon):,} samples", at_least=True)


@contextlib.contextmanager
def charged(figures: Figures, directory: Path) -> Iterator[None]:
    """With all the CPU time of what runs in it, but for the program's own."""
    before_ns = reaped_cpu_ns()
    yield
    figures["cpu"] = reaped_cpu_ns() - before_ns - float((directory / "cpu").read_text())


def slowdown(settings: Settings) -> Results:
    """A machine's speed drifts by more than either costs, so they take short turns."""
    def ask(process: "subprocess.Popen[bytes]", line: bytes = b"\n") -> bytes:
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), line)
        return process.stdout.readline()

    def pmud() -> Figures:
        session = daemon.begin({"pid": python.pid}, events=[
            {"event": "cpu-clock", "frequency": HZ, "callchain": True, "unwind": "dwarf"}])
        turn_ns = float(ask(python))
        daemon.call("session.stop", session=session)
        return {"turn": turn_ns}

    def perf() -> Figures:
        ask(recorder, b"enable\n")
        turn_ns = float(ask(python))
        ask(recorder, b"disable\n")
        return {"turn": turn_ns}

    with scratch() as directory, Daemon(directory) as daemon, \
            spawn("/usr/bin/python3", "-c", PYTHON_ON_DEMAND, streams=subprocess.PIPE) as python, \
            spawn(*RECORD, *EVENT, "--call-graph", "dwarf", "--delay=-1", "--control=fd:0,1",
                  "-o", directory / "out", "-p", python.pid, streams=subprocess.PIPE) as recorder:
        try:
            return alternate({"pmud": pmud, "perf": perf}, settings.rounds * settings.seconds, 0)
        finally:
            recorder.terminate()


def unwind(settings: Settings) -> None:
    """The kernel's work for a sample is charged to the program, as its slowdown."""
    has_samply = installed("samply")

    def python(directory: Path) -> Command:
        return ["/usr/bin/python3", "-c", PYTHON, settings.seconds * 300, directory / "cpu"]

    def pmud() -> Figures:
        with scratch() as directory:
            Daemon(directory).__exit__()
            figures: Figures = {}
            with charged(figures, directory), Daemon(directory) as daemon:
                wall_ns(*daemon.pmuctl, "record", *EVENT, "-g", "--", *python(directory))
                n_samples = pmud_samples(daemon)
            return {"cpu": figures["cpu"] / n_samples,
                    "bytes": database_bytes(directory) / n_samples}

    def perf() -> Figures:
        with scratch() as directory:
            path = directory / "out"
            figures: Figures = {}
            with charged(figures, directory):
                wall_ns(*RECORD, *EVENT, "--call-graph", "dwarf", "-o", path, *python(directory))
                wall_ns("perf", "script", "--no-inline", "-i", path)
            n_samples, before_ns = perf_samples(path), reaped_cpu_ns()
            if has_samply:
                wall_ns("samply", "import", "--save-only", "-o", directory / "json", path)
            return {"cpu": figures["cpu"] / n_samples, "bytes": path.stat().st_size / n_samples,
                    "samply": (reaped_cpu_ns() - before_ns) / n_samples}

    results = alternate({"pmud": pmud, "perf": perf}, settings.rounds)
    results["samply import"] = {"cpu": results["perf"]["samply"]}
    work = "python3 at 2 kHz, by tables"
    print_ratio(f"CPU per sample, {work}", results, "cpu", "µs", "perf", 0.1)
    if has_samply:
        print_ratio(f"CPU per sample, {work}", results, "cpu", "µs", "samply import", 0.5)
    print_ratio(f"Bytes per sample, {work}", results, "bytes", "B", "perf",
                16 / min(results["perf"]["bytes"]))
    print_ratio(f"The program's CPU time for a turn, {work}", slowdown(settings), "turn", "µs",
                "perf", 1)
