"""Checks that includes point one way: a directory may include itself, and what its row lists."""

import functools
import re
import sys
from pathlib import Path
from typing import Iterator

from . import sources

# A directory may also include whatever those in its row may. One without a row takes its parent's.
LAYERS = {
    "proto": "",
    "client/lib": "proto",
    "client/pmuctl": "client/lib",
    "client/pmuctl/code": "client/pmuctl daemon/sampling/lines",
    "daemon/base": "proto",
    "daemon/model": "daemon/base",
    "daemon/priv": "daemon/model",
    "daemon/machine/vendor": "daemon/base",
    "daemon/machine": "daemon/priv daemon/machine/vendor",
    "daemon/events": "daemon/machine",
    "daemon/sampling/ring": "daemon/machine",
    "daemon/plan": "daemon/events daemon/sampling/ring",
    "daemon/metrics": "daemon/plan",
    "daemon/count": "daemon/plan",
    "daemon/sampling/format": "daemon/model",
    "daemon/sampling/profile": "daemon/sampling/format",
    "daemon/sampling/symbols": "daemon/sampling/format daemon/sampling/ring",
    "daemon/sampling/jit": "daemon/sampling/symbols",
    "daemon/sampling/lines": "daemon/sampling/symbols",
    "daemon/sampling/unwind": "daemon/sampling/symbols",
    "daemon/sampling/capture": "daemon/sampling/jit daemon/sampling/lines daemon/sampling/unwind "
                               "daemon/count",
    "daemon/spikes": "daemon/sampling/format",
    "daemon/store/store.h": "daemon/model",
    "daemon/store/engine": "daemon/store/store.h",
    "daemon/store/tables": "daemon/store/engine daemon/sampling/profile daemon/metrics "
                           "daemon/spikes",
    "daemon/store": "daemon/store/tables",
    "daemon/run": "daemon/store daemon/metrics daemon/sampling/capture",
    "daemon/session": "daemon/run",
    "daemon/config": "daemon/session",
    "daemon/trigger": "daemon/session",
    "daemon/rpc": "daemon/config daemon/trigger",
    "daemon/service": "daemon/session",
    "daemon": "daemon/rpc daemon/service",
}
INCLUDE = re.compile(r'^#include "([^"]+/[^"]+)"', re.MULTILINE)


def layer_of(path: Path) -> str:
    return next((str(part) for part in (path, *path.parents) if str(part) in LAYERS), "")


@functools.cache
def below(layer: str) -> frozenset[str]:
    """Rows that form a cycle end in a RecursionError."""
    return frozenset([layer]).union(*map(below, LAYERS[layer].split()))


def complaints() -> Iterator[str]:
    for path in sources.with_suffix(".c", ".h"):
        if not (layer := layer_of(path)):
            continue
        if layer == "daemon" and len(path.parts) > 2:
            yield f"{path}: its directory has no row in {__file__}"
        for header in INCLUDE.findall(path.read_text()):
            if layer_of(Path(header)) not in below(layer):
                yield f"{path}: {layer} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(complaints()) or 0)
