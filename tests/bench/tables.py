"""What a processor's vendor tables cost at the first name that needs them."""

import json
from pathlib import Path

from .report import Figures, Settings, alternate, print_ratio
from .rig import BUILD, scratch, wall_ns

# Linux 6.12 has 45,000 for all its 66 processors.
N_EVENTS = 10_000


def write_tables(directory: Path, n_events: int) -> None:
    """With a metric for each ten events, and texts as long as the makers' own."""
    events = [{"EventName": f"THING.{n}", "EventCode": hex(n % 256), "UMask": hex(n // 256),
               "BriefDescription": "brief " * 15, "PublicDescription": "at length " * 30}
              for n in range(n_events)]
    metrics = [{"MetricName": f"share_{n}", "MetricExpr": f"THING.{n} / THING.{n + 1}"}
               for n in range(0, n_events, 10)]
    (directory / "x86/model").mkdir(parents=True)
    (directory / "x86/model/all.json").write_text(json.dumps([*events, *metrics]))
    (directory / "x86/mapfile.csv").write_text("Made-1-1,v1,model,core\n")

    pmu = directory / "bus/event_source/devices/cpu"
    (pmu / "format").mkdir(parents=True)
    for name, text in [("type", "4"), ("format/event", "config:0-7"),
                       ("format/umask", "config:8-15")]:
        (pmu / name).write_text(text)


def tables(settings: Settings) -> None:
    def explain(directory: Path) -> Figures:
        return {"wall": wall_ns(BUILD / "daemon/pmud", "--config=/dev/null", "--tables", directory,
                                "--sysfs", directory, "--cpuid=Made-1-1", "--explain", "share_0")}

    with scratch() as full, scratch() as tenth:
        write_tables(full, N_EVENTS)
        write_tables(tenth, N_EVENTS // 10)
        results = alternate({"pmud": lambda: explain(full), "a tenth": lambda: explain(tenth)},
                            settings.rounds * 3, 0.1)
    print_ratio(f"Made-up tables of {N_EVENTS:,} events: the first metric", results, "wall", "ms",
                "a tenth", 10)
