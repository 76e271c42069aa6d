"""What each stage does."""

import collections
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from . import sources
from .job import LOGS, Job, Score

PLAIN = Path("build")
SANITIZED = Path("build-sanitize")
N_CPUS = len(os.sched_getaffinity(0))


def configure(job: Job, directory: Path, compiler: str, *options: str) -> bool:
    again = ["--reconfigure"] if (directory / "build.ninja").exists() else []
    return job.prepare("env", f"CC={compiler}", "meson", "setup", *again, directory,
                       "-Dwerror=true", "-Dtests=enabled", *options)


def configure_sanitized(job: Job) -> bool:
    return configure(job, SANITIZED, "clang", "-Dfuzz=true", "-Db_sanitize=address,undefined",
                     "-Db_lundef=false", "-Doptimization=1", "-Dman=disabled",
                     "-Dc_link_args=-fuse-ld=lld", "-Ddebug=false",
                     "-Dc_args=-fno-sanitize-recover=all -gline-tables-only")


def build(job: Job) -> None:
    if configure(job, PLAIN, "gcc"):
        job.prepare("ninja", "-C", PLAIN, "--quiet", "-k", 0)


def build_sanitized(job: Job) -> None:
    if configure_sanitized(job):
        job.prepare("ninja", "-C", SANITIZED, "--quiet", "-k", 0)


def check_each(job: Job, command: list[object], paths: list[Path], n_at_once: int) -> None:
    """One test, made of a run for each file."""
    with ThreadPoolExecutor(n_at_once) as pool:
        runs = list(pool.map(lambda path: job.capture(*command, path), paths))
    complaints = [f"{run.args[-1]}:\n{run.stdout}" for run in runs if run.returncode != 0]
    job.record(Score(passed=int(not complaints)), not complaints, "".join(complaints))


def lint(job: Job) -> None:
    modules, scripts = sources.with_suffix(".py"), sources.python_scripts()
    tools = [path for path in modules
             if path.parent not in (Path("tests/e2e"), Path("tests/e2e/released"))]

    job.check("clang-format", "--dry-run", "--Werror", *sources.with_suffix(".c", ".h"))
    job.check(sys.executable, "-m", "tools.suite.layers")
    job.check("shellcheck", *sources.shell())
    job.check(sys.executable, "-m", "flake8", *modules, *scripts)
    job.check(sys.executable, "-m", "mypy", *tools)
    check_each(job, [sys.executable, "-m", "mypy"], scripts, 1)
    # Only this build knows how the fuzz targets are compiled.
    if configure_sanitized(job) and job.prepare("ninja", "-C", SANITIZED, "--quiet",
                                                "client/pmuctl/rpc_types.h"):
        check_each(job, ["clang-tidy", "--quiet", "-p", SANITIZED], sources.with_suffix(".c"),
                   N_CPUS)


def run_unit_tests(job: Job, directory: Path) -> None:
    log = directory / "meson-logs/testlog.json"
    log.unlink(missing_ok=True)
    finished = job.capture("meson", "test", "-C", directory, "--no-rebuild")
    programs = map(json.loads, log.read_text().splitlines() if log.exists() else [])

    for program in programs:
        output = program["stdout"] + program.get("stderr", "")
        score = Score(passed=output.count("[       OK ] "),
                      skipped=sum(map(int, re.findall(r"\[  SKIPPED \] (\d+) test", output))))
        score.failed = max(output.count("[ RUN      ] ") - score.passed - score.skipped, 0)
        succeeded = program["result"] in ("OK", "SKIP")
        job.record(score, succeeded, f"{program['name']}:\n{output}")
        if score.skipped:
            job.remarks.append(f"{score.skipped} skipped in {program['name']}: see {log}")
    if not job.score.failed:
        job.record(Score(), finished.returncode == 0 and job.score.passed > 0, finished.stdout)


def run_pytest(job: Job, marks: str, *options: object) -> None:
    report = LOGS / f"{job.name}.xml"
    report.unlink(missing_ok=True)
    finished = job.capture(sys.executable, "-m", "pytest", "-q", "--tb=short", "--durations=10",
                           "-p", "no:cacheprovider", f"--junit-xml={report}", *options,
                           "-m", f"({marks}) and not slow" if job.quick else marks, "tests/e2e")
    score = Score()
    reasons: collections.Counter[str] = collections.Counter()

    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        for entry in case.iterfind("properties/property[@name='repeated']"):
            job.remarks.append(f"{case.attrib['name']} was repeated: {entry.attrib['value']}")
            score.repeats += 1
        if case.find("failure") is not None or case.find("error") is not None:
            score.failed += 1
        elif (skipped := case.find("skipped")) is not None:
            score.skipped += 1
            reasons[skipped.attrib["message"]] += 1
        else:
            score.passed += 1
    job.record(score, finished.returncode == 0, finished.stdout)
    job.remarks += [f"{count} skipped: {reason}" for reason, count in reasons.items()]


def unit(job: Job) -> None:
    run_unit_tests(job, PLAIN)


def unit_sanitized(job: Job) -> None:
    run_unit_tests(job, SANITIZED)


def e2e(job: Job) -> None:
    run_pytest(job, "not guest and not hardware", "-n", 2)


def e2e_sanitized(job: Job) -> None:
    run_pytest(job, "not guest and not hardware and not plain", "-n", 2, f"--build={SANITIZED}")


def hardware(job: Job) -> None:
    """One at a time, since each wants the whole PMU."""
    run_pytest(job, "hardware and not guest")


def guest(job: Job) -> None:
    if job.prepare("tests/vm/build"):
        run_pytest(job, "guest", "--guest-built")


def fuzz(job: Job) -> None:
    for source in sorted(Path("tests/fuzz").glob("*.c")):
        job.check("tests/fuzz/run", source.stem)


def soak(job: Job) -> None:
    run_pytest(job, "soak", "--soak")
