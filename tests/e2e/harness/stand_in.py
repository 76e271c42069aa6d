"""Plays a daemon that holds one run, of a size or with counts that no test could really make."""

import json
import socketserver
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional

from . import schema
from .rpc import Json

SECOND = 10**9
STARTED_AT = "2026-01-31T12:00:00.000000Z"


@dataclass
class Run:
    """`count(event, cpu, from_s, to_s)` is None where that is unknown. It is read every second."""

    events: list[str]
    n_cpus: int
    n_seconds: int
    count: Callable[[str, int, int, int], Optional[int]]
    gaps: list[Json] = field(default_factory=list)
    trimmed_s: int = 0
    # The first event's samples, by folded stack.
    stacks: dict[str, int] = field(default_factory=dict)

    def event(self, name: str, from_s: int, to_s: int, per_cpu: bool = True) -> Json:
        counts = [self.count(name, cpu, from_s, to_s) for cpu in range(self.n_cpus)]
        known = [count for count in counts if count is not None]
        total = sum(known) if known else None
        quality = "exact" if len(known) == len(counts) else "partial" if known else "not_counted"
        event: Json = {
            "name": name, "count": total, "raw": total, "quality": quality, "unit": None,
            "scale": 1, "enabled_ns": 0, "running_ns": 0, "coverage": None}
        if not known:
            event["reason"] = "it was not on a counter in this time"
        if per_cpu:
            event["cpus"] = [
                {"cpu": cpu, "count": count, "quality": "not_counted" if count is None else "exact"}
                for cpu, count in enumerate(counts)]
        return event

    def get(self) -> Json:
        run = {"run": 1, "ending": "stopped", "started_at": STARTED_AT,
               "elapsed_ns": self.n_seconds * SECOND}
        events = [self.event(name, 0, self.n_seconds) for name in self.events]
        if self.stacks:
            events[0].update(samples=sum(self.stacks.values()), lost=0, throttled=0)
        return {
            **run, "session": 1, "state": "stopped", "name": None, "labels": {}, "always_on": False,
            "events": events, "metrics": [], "gaps": self.gaps, "run_count": 1, "runs": [run],
            "marks": [], "regions": [],
            "config": {"target": {"cpus": "all"}, "interval_ms": 1000, "claim": "shared",
                       "fit": "multiplex"},
            "provenance": {"uid": 0, "user": None, "command": None, "created_at": STARTED_AT,
                           "host": None, "kernel": None, "cpu_model": None, "encodings": []}}

    def series(self, params: Json) -> Json:
        step_s = max(params.get("step_ns", 0) // SECOND, 1)
        first_s = int(params.get("cursor") or self.trimmed_s)
        starts = range(first_s, self.n_seconds, step_s)[:params["limit"]]
        spans = [(start, min(start + step_s, self.n_seconds)) for start in starts]
        intervals: list[Json] = [
            {"from_ns": from_s * SECOND, "time_ns": to_s * SECOND, "metrics": [],
             "events": [self.event(name, from_s, to_s, params["cpus"]) for name in self.events]}
            for from_s, to_s in spans]
        for interval, (from_s, to_s) in zip(intervals, spans):
            for event in interval["events"]:
                # Within a step the rate is steady.
                if params.get("peaks") and event["count"] is not None:
                    event["peak"] = {"value": event["count"] / (to_s - from_s),
                                     "from_ns": from_s * SECOND, "time_ns": (from_s + 1) * SECOND}
        return {
            "session": 1, "run": 1, "started_at": STARTED_AT, "trimmed_ns": self.trimmed_s * SECOND,
            "next": str(spans[-1][1]) if spans[-1][1] < self.n_seconds else None,
            "intervals": intervals}

    def profile(self) -> Json:
        """Only what a flame graph reads."""
        indexes: dict[str, int] = {}
        rows = [{"process": "program", "samples": samples, "period": samples * 1000,
                 "frames": [indexes.setdefault(name, len(indexes)) for name in stack.split(";")]}
                for stack, samples in self.stacks.items()]
        return {"rows": rows, "next": None,
                "frames": [{"name": name, "symbol": name, "object": "/bin/a"} for name in indexes]}


class StandIn(socketserver.UnixStreamServer):
    """A context manager. `requests` has the params of each session.series so far."""

    def __init__(self, path: Path, run: Run) -> None:
        self.run = run
        self.requests: list[Json] = []
        schema.check(run.get(), schema.RESULTS["session.get"], "the stand-in")
        schema.check(run.series({"limit": 1, "cpus": False}), schema.RESULTS["session.series"],
                     "the stand-in")
        super().__init__(str(path), Conversation)
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class Conversation(socketserver.StreamRequestHandler):
    server: StandIn

    def handle(self) -> None:
        for request in map(json.loads, self.rfile):
            if request["method"] == "session.series":
                self.server.requests.append(request["params"])
                result = self.server.run.series(request["params"])
            elif request["method"] == "session.profile":
                result = self.server.run.profile()
            else:
                result = self.server.run.get()
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
            self.wfile.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
