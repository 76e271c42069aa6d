#!/usr/bin/python3
"""Checks pmud against a kernel's vendor tables, and against perf, without their processors.

Usage: tools/check_tables.py models TABLES
       tools/check_tables.py perf TABLES [PERF_TABLES]

TABLES is the directory that holds x86/mapfile.csv. `models` resolves every event of every model,
and plans every metric on a simulated machine. `perf` compares core events and metrics with what
perf would open. PERF_TABLES are those of perf's own version: a difference is put down to the
tables' age only if pmud agrees with perf when it reads those. It needs perf, and a build in build/.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator

BUILD = Path(__file__).parents[1] / "build"

Json = dict[str, Any]
Formats = dict[str, str]
# The type, config and config1.
Attr = tuple[int, int, int]

X86 = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
       "cmask": "config:24-31"}
INTEL = X86 | {"any": "config:21", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15",
               "frontend": "config1:0-23", "umask": "config:8-15,40-47", "eq": "config:36"}
AMD = X86 | {"event": "config:0-7,32-35"}
ARM = {"event": "config:0-15"}
# One layout with every term stands for all uncore PMUs: it shows that names resolve, and no more.
UNCORE = {term: "config2:0-63" for term in """
    umask edge inv cmask thresh ch_mask fc_mask occ_sel filter_opc filter_tid filter_nc filter_state
    enallcores enallslices sliceid threadmask rdwrmask type eventid axi_id axi_mask""".split()} | \
    {"event": "config:0-31"}
UNCORE_NAMES = {"L3PMC": "amd_l3", "DFPMC": "amd_df", "UMCPMC": "amd_umc_0",
                "iMC_DCLK": "uncore_imc_0", "UPI LL": "uncore_upi_0"}
# What drivers name in sysfs, and formulas rely on.
ALIASES = {
    "msr": "tsc aperf smi",
    "uncore_imc_0": "cas_count_read cas_count_write",
    "power": "energy-pkg energy-ram",
    "cstate_core": "c1-residency c3-residency c6-residency c7-residency",
    "cstate_module": "c6-residency",
    "cstate_pkg": " ".join(f"c{state}-residency" for state in (2, 3, 6, 7, 8, 9, 10)),
}
GENERIC = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "ref-cycles": "umask=3",
           "branch-instructions": "event=0xc4", "branch-misses": "event=0xc5"}
ORACLE_MODELS = ["GenuineIntel-6-8F-4", "GenuineIntel-6-6A-6", "AuthenticAMD-25-1-1"]
# Where pmud differs from perf 6.1 on the same tables, and why.
OVERRIDE = ("a term overrides the event's unit mask, where perf ORs the two: Intel's later tables "
            "name the event that is meant, and it has the term's mask")
DIFFERENCES = {
    "tma_ports_utilized_0": OVERRIDE,
    "tma_ports_utilization": OVERRIDE,
    "Core_Bound_Likely": "without SMT its condition is constant, by way of another metric",
    "Retire": "perf adds the metrics of the group of that name",
    "Instructions": "--explain takes the name for the generic event",
}
TOPDOWN = {"slots": 0x04} | {f"topdown-{name}": 0x80 + index for index, name in enumerate(
    "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split())}


@dataclass
class Model:
    tables: Path
    cpuid: str
    directory: Path

    def entries(self) -> list[Json]:
        files = [json.loads(path.read_text()) for path in sorted(self.directory.glob("*.json"))]
        return [entry for file in files if isinstance(file, list) for entry in file]

    def events(self, only_core: bool = False) -> list[str]:
        metrics = set(self.metrics())
        names = (entry.get("EventName") or entry.get("ArchStdEvent") for entry in self.entries()
                 if not (only_core and "Unit" in entry))
        return sorted({name for name in names if name} - metrics)

    def metrics(self) -> list[str]:
        return sorted({entry.get("MetricName") or entry["ArchStdEvent"] for entry in self.entries()
                       if "MetricExpr" in entry or entry.get("ArchStdEvent", "A").islower()})


def mapfile(tables: Path, architecture: str) -> list[tuple[str, Path]]:
    lines = (tables / architecture / "mapfile.csv").read_text().splitlines()
    return [(row[0].replace("[:xdigit:]", "0-9A-F"), tables / architecture / row[2])
            for row in (line.split(",") for line in lines)
            if len(row) > 2 and row[0].startswith(("0x", "Genuine", "Authentic"))]


def x86_models(tables: Path, cpuids: Iterable[str]) -> Iterator[Model]:
    rows = [(re.compile(f"(?:{pattern})(-.)?"), path) for pattern, path in mapfile(tables, "x86")]
    for cpuid in cpuids:
        if path := next((path for pattern, path in rows if pattern.fullmatch(cpuid)), None):
            yield Model(tables, cpuid, path)


def all_models(tables: Path) -> list[Model]:
    families = ["GenuineIntel-6", "AuthenticAMD-23", "AuthenticAMD-25", "AuthenticAMD-26"]
    cpuids = (f"{family}-{model:X}-{stepping}"
              for family in families for model in range(256) for stepping in (4, 7))
    models = [*x86_models(tables, cpuids),
              *(Model(tables, midr, path) for midr, path in mapfile(tables, "arm64"))]
    return list({model.directory: model for model in models}.values())


def add_pmu(root: Path, name: str, formats: Formats, files: dict[str, str]) -> None:
    devices = root / "bus/event_source/devices"
    number = 4 if name in ("cpu", "cpu_core") else 10 + len(list(devices.glob("*/*")))
    for path, text in ({"type": str(number)} | files |
                       {f"format/{term}": bits for term, bits in formats.items()}).items():
        (devices / name / path).parent.mkdir(parents=True, exist_ok=True)
        (devices / name / path).write_text(text + "\n")


def uncore_name(model: Model, unit: str) -> str:
    if model.cpuid.startswith("0x"):
        return unit.replace(",", "1_") + "0"
    return UNCORE_NAMES.get(unit, f"uncore_{unit.lower()}" + "_0" * (not unit[-1].isdigit()))


def arm_aliases(model: Model) -> dict[str, str]:
    """For a model whose tables leave the common events to sysfs."""
    common = json.loads((model.tables / "arm64/common-and-microarch.json").read_text())
    common += [{"EventName": "L2I_CACHE", "EventCode": "0x27"},
               {"EventName": "L2I_CACHE_REFILL", "EventCode": "0x28"}]
    return {f"events/{entry['EventName'].lower()}": f"event={entry['EventCode']}"
            for entry in ([] if "CPU_CYCLES" in model.events() else common)
            if int(entry["EventCode"], 0) < 0x40}


def make_sysfs(root: Path, model: Model) -> None:
    units = {entry["Unit"] for entry in model.entries() if "Unit" in entry and "EventName" in entry}
    topdown = {f"events/{name}": f"event=0,umask={mask:#x}" for name, mask in TOPDOWN.items()}
    if model.cpuid.startswith("0x"):
        add_pmu(root, "armv8_pmuv3_0", ARM, {"caps/slots": "0x8"} | arm_aliases(model))
    elif model.cpuid.startswith("Authentic"):
        add_pmu(root, "cpu", AMD, {})
    elif "cpu_atom" in units:
        add_pmu(root, "cpu_core", INTEL, topdown)
        add_pmu(root, "cpu_atom", INTEL, {})
    else:
        add_pmu(root, "cpu", INTEL, topdown)

    # Haswell's tables name its clock on both, and it has only the first.
    if "cbox_0" in units:
        units.discard("CLOCK")
    for name in {uncore_name(model, unit) for unit in units if not unit.startswith("cpu_")}:
        add_pmu(root, name, UNCORE, {"cpumask": "0"})
    for name, aliases in ALIASES.items():
        add_pmu(root, name, UNCORE, {"cpumask": "0"} | {
            f"events/{alias}": f"event={index}" for index, alias in enumerate(aliases.split())})


def explain(model: Model, sysfs: Path, names: Iterable[str]) -> dict[str, Json]:
    output = subprocess.run([str(BUILD / "daemon/pmud"), "--config=/dev/null",
                             f"--tables={model.tables}",
                             f"--cpuid={model.cpuid}", f"--sysfs={sysfs}", "--explain", "cs",
                             *names], stdout=subprocess.PIPE, text=True).stdout
    return {line["name"]: line for line in map(json.loads, output.splitlines())}


def report_of(model: Model, sysfs: Path) -> Json:
    """As `pmuctl doctor --report` would have it."""
    files = {f"/sys/{path.relative_to(sysfs)}": path.read_text().strip()
             for path in sysfs.rglob("*") if path.is_file()}
    files |= {f"/sys/devices/system/cpu/{state}": "0-1" for state in ("present", "online")}
    is_arm, is_intel = model.cpuid.startswith("0x"), model.cpuid.startswith("Genuine")
    if is_arm:
        files["/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"] = model.cpuid
    else:
        maker, family, number, stepping = model.cpuid.split("-")
        files["/proc/cpuinfo"] = (f"vendor_id: {maker}\ncpu family: {family}\n"
                                  f"model: {int(number, 16)}\nstepping: {stepping}")

    pmus = []
    for path in (sysfs / "bus/event_source/devices").iterdir():
        is_core = not (path / "cpumask").exists()
        pmus.append({"name": path.name, "type": int((path / "type").read_text()),
                     "kind": "core" if is_core else "uncore",
                     "programmable_counters": 6 if is_core else 4,
                     "fixed_counters": 4 if is_intel and (path / "events").exists() else
                     3 * is_intel + is_arm})
        directory = f"/sys/{path.relative_to(sysfs)}"
        if path.name in ("cpu_core", "cpu_atom"):
            files[f"{directory}/cpus"] = str(int(path.name == "cpu_atom"))
        if is_core and not is_arm:
            files |= {f"{directory}/events/{name}": terms for name, terms in GENERIC.items()}
    return {"architecture": "aarch64" if is_arm else "x86_64", "pmus": pmus, "files": files}


def model_faults(model: Model, directory: Path) -> Iterator[tuple[str, str, str]]:
    """The kind, name and fault of each event, metric and tree. The fault may be empty."""
    make_sysfs(directory / "sys", model)
    lines = explain(model, directory / "sys", model.events())
    for name in model.events():
        yield "events", name, lines[name].get("error", "")

    (directory / "report").write_text(json.dumps(report_of(model, directory / "sys")))
    output = subprocess.run([BUILD / "tests/unit/metrics/plan-all", directory / "report",
                             model.tables], stdout=subprocess.PIPE, text=True, check=True).stdout
    *metrics, tree = (line.split("\t") for line in output.splitlines())
    assert len(metrics) >= len(model.metrics()), f"{model.directory} has more metrics"
    yield from (("metrics", name, fault) for name, fault, *_ in metrics)
    yield "trees", tree[0], tree[1]


def check_models(tables: Path) -> int:
    tally: Counter[str] = Counter()
    for model in all_models(tables):
        with tempfile.TemporaryDirectory() as directory:
            for kind, name, fault in model_faults(model, Path(directory)):
                if fault:
                    print(f"{model.directory.name}: {name}: {fault}", flush=True)
                    kind = "without a latency" if "retirement latency" in fault else "faults"
                tally[kind] += 1
    print(dict(tally))
    return tally["faults"]


def perf_attrs(model: Model, sysfs: Path, *arguments: str) -> list[Attr] | None:
    """What perf tries to open, in order. None if it does not know a name."""
    result = subprocess.run(["perf", "stat", "-vv", *arguments, "true"], text=True,
                            capture_output=True,
                            env=os.environ | {"SYSFS_PATH": str(sysfs), "PERF_CPUID": model.cpuid})
    attrs = []
    for block in result.stderr.split("perf_event_attr:")[1:]:
        fields = dict(re.findall(r"(?m)^  (?:\{ bp_addr, )?(\w+)(?: \})? +(\w+)", block))
        kind, config, config1 = (int(fields.get(key, "0"), 0)
                                 for key in ("type", "config", "config1"))
        attrs.append((kind, config, config1))
    return attrs or None


def perf_events(model: Model, sysfs: Path, names: list[str]) -> dict[str, set[Attr]]:
    """perf tries each event several times, so a software event stands between any two."""
    attrs = perf_attrs(model, sysfs, "-e", ",cs,".join(names)) or []
    found: list[set[Attr]] = [set()]
    for attr in attrs:
        if attr[0] != 1:
            found[-1].add(attr)
        elif found[-1]:
            found.append(set())
    assert len(found) == len(names), f"perf did not try each of {names}"
    return dict(zip(names, found))


def pmud_attrs(model: Model, sysfs: Path, names: Iterable[str]) -> dict[str, set[Attr] | None]:
    """Of the core PMU. A metric has those of its events."""
    lines = explain(model, sysfs, names)
    lines |= explain(model, sysfs, {name for line in lines.values()
                                    for name in line.get("events", [])})
    return {name: None if "error" in line else
            {(encoding["type"], int(encoding["config"], 0), int(encoding["config1"], 0))
             for event in line.get("events", [name]) for encoding in lines[event]["encodings"]
             if encoding["pmu"] == "cpu"} for name, line in lines.items()}


def perf_answers(old: Model, sysfs: Path) -> Iterator[tuple[str, str, set[Attr] | None]]:
    events = old.events(only_core=True)
    for start in range(0, len(events), 100):
        for name, found in perf_events(old, sysfs, events[start:start + 100]).items():
            yield "events", name, found
    for name in old.metrics():
        attrs = perf_attrs(old, sysfs, "-a", "--metric-no-group", "-M", name)
        yield "metrics", name, None if attrs is None else {a for a in attrs if a[0] in (0, 3, 4)}


def check_perf(tables: Path, perf_tables: Path) -> int:
    n_unexplained = 0
    for new, old in zip(x86_models(tables, ORACLE_MODELS), x86_models(perf_tables, ORACLE_MODELS)):
        tally: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as directory:
            sysfs = Path(directory)
            make_sysfs(sysfs, old)
            (sysfs / "devices").mkdir()
            (sysfs / "devices/system").symlink_to("/sys/devices/system")
            (sysfs / "devices/cpu").symlink_to("../bus/event_source/devices/cpu")
            answers = list(perf_answers(old, sysfs))
            # The prefix keeps pmud's own metrics from hiding the tables'.
            names = [name if kind == "events" else f"cpu/{name}/" for kind, name, _ in answers]
            with_new, with_old = (pmud_attrs(model, sysfs, names) for model in (new, old))

        for (kind, name, theirs), ours in zip(answers, names):
            if theirs == with_old[ours]:
                verdict = ("equal" if theirs == with_new[ours] else
                           "gone from the tables" if with_new[ours] is None else
                           "changed in the tables")
            else:
                verdict = "explained" if name in DIFFERENCES else "unexplained"
                print(f"{new.directory.name}: {name}:",
                      DIFFERENCES.get(name, f"perf {theirs}, pmud {with_old[ours]}"))
            tally[f"{kind} {verdict}"] += 1
            n_unexplained += verdict == "unexplained"
        tally["events new in the tables"] = len({*new.events(True)} - {*old.events(True)})
        tally["metrics new in the tables"] = len({*new.metrics()} - {*old.metrics()})
        print(new.directory.name, dict(sorted(tally.items())))
    return n_unexplained


def main(command: str = "", *directories: str) -> int | str:
    if command == "models" and len(directories) == 1:
        return min(check_models(Path(directories[0])), 1)
    if command == "perf" and len(directories) in (1, 2):
        return min(check_perf(Path(directories[0]), Path(directories[-1])), 1)
    return __doc__ or ""


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
