"""What the last release stored opens whole. released/make.py wrote the two files."""

import contextlib
import json
import lzma
import sqlite3
from pathlib import Path

FILES = Path(__file__).parent / "released"


def assert_has(now, then, where):
    """Answers may have gained fields."""
    if isinstance(then, dict):
        for key in then:
            assert_has(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then)):
            assert_has(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


def in_any_order(answer):
    """That release ranked rows by their samples, and not by what those stand for."""
    frames = answer.pop("frames", [])
    for row in answer.get("rows", []):
        row["frames"] = [frames[number] for number in row.get("frames", [])]
    answer.get("rows", []).sort(key=lambda row: (row["name"], row.get("pid", 0), row["period"]))
    return answer


def test_a_released_database_gives_the_answers_that_it_gave_then(make_daemon):
    daemon = make_daemon()
    daemon.database.write_bytes(lzma.decompress((FILES / "pmud.db.xz").read_bytes()))
    with contextlib.closing(sqlite3.connect(daemon.database)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        assert [name for name, in tables
                if not database.execute(f"SELECT 1 FROM {name}").fetchone()] == ["deleted_sessions"]
        assert database.execute("SELECT max(segment) FROM sample_chunks").fetchone() == (2,)

    daemon.machine.write(daemon.config, "[retention]\nmax_age = 0\n")
    rpc = daemon.start().connect()
    answers = json.loads(lzma.decompress((FILES / "answers.json.xz").read_bytes()))
    for method, params, then in answers:
        now = rpc.call(method, **params)
        assert_has(in_any_order(now), in_any_order(then), f"{method} {params}")
