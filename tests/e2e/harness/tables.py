"""Made-up vendor tables for the processor that a test runs on."""

import json
from pathlib import Path
from typing import Optional

from .machine import Machine

MIDR = "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"

Entry = dict[str, Optional[str]]


def share(name: str, formula: str, groups: str, threshold: Optional[str] = None,
          about: str = "") -> Entry:
    return {"MetricName": name, "MetricExpr": formula, "MetricGroup": groups, "ScaleUnit": "100%",
            "MetricThreshold": threshold, "PublicDescription": about}


def write_tables(machine: Machine, directory: Path, entries: list[Entry]) -> None:
    arm = machine.run(["uname", "-m"]).stdout.strip() == "aarch64"
    root = directory / ("arm64" if arm else "x86")
    machine.run(["mkdir", "-p", root / "model"])
    machine.write(root / "model/odd-things.json", json.dumps(entries))
    machine.write(root / "mapfile.csv",
                  f"{machine.read(MIDR).strip() if arm else '.*'},v1,model,core\n")
