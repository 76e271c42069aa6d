"""Holds what the daemon says against schemas/openrpc.json."""

import json
from typing import Any, Iterator, Optional

import jsonschema

from . import SOURCE_ROOT

DOCUMENT = json.loads((SOURCE_ROOT / "schemas/openrpc.json").read_text())


def resolved(node: Any) -> Any:
    """A copy with each $ref replaced by what it names, which validates several times faster."""
    if isinstance(node, list):
        return [resolved(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = DOCUMENT
        for step in node["$ref"].split("/")[1:]:
            target = target[step]
        return resolved(target)
    return {key: resolved(value) for key, value in node.items()}


RESULTS = {method["name"]: resolved(method["result"])["schema"] for method in DOCUMENT["methods"]}
NOTIFICATIONS = {entry["name"]: resolved(entry["params"]) for entry in DOCUMENT["x-notifications"]}
ERROR = resolved(DOCUMENT["components"]["schemas"]["Error"])


def branches(schema: Any) -> Iterator[Any]:
    yield schema
    for keyword in ("allOf", "anyOf", "oneOf"):
        for branch in schema.get(keyword, ()):
            yield from branches(branch)


def undescribed(value: Any, schemas: list[Any], path: str) -> Iterator[str]:
    """The schema is open, so that it can grow; the daemon must still send nothing beyond it."""
    if not isinstance(value, (dict, list)):
        return
    schemas = [branch for schema in schemas for branch in branches(schema)]
    if isinstance(value, list):
        items = [schema["items"] for schema in schemas if "items" in schema]
        for index, item in enumerate(value):
            yield from undescribed(item, items, f"{path}[{index}]")
    elif tables := [schema["properties"] for schema in schemas if "properties" in schema]:
        for key, item in value.items():
            if fields := [table[key] for table in tables if key in table]:
                yield from undescribed(item, fields, f"{path}.{key}")
            else:
                yield f"{path}.{key}"


def check(value: Any, schema: Any, what: str) -> None:
    error = jsonschema.exceptions.best_match(jsonschema.Draft7Validator(schema).iter_errors(value))
    assert not error, f"{what} breaks the schema at {list(error.absolute_path)}: {error.message}"
    extra = next(undescribed(value, [schema], what), None)
    assert not extra, f"the schema does not describe {extra}"


def check_message(message: Any, method: Optional[str]) -> None:
    """Checks one reply, to `method` if that is known, or one notification."""
    assert message.get("jsonrpc") == "2.0", message
    keys = set(message) - {"jsonrpc"}
    if keys == {"method", "params"}:
        check(message["params"], NOTIFICATIONS[message["method"]], message["method"])
    elif keys == {"id", "error"}:
        check(message["error"], ERROR, "error")
    else:
        assert keys == {"id", "result"}, message
        assert method, f"a result that nothing asked for: {message}"
        if method == "rpc.discover":
            assert message["result"] == DOCUMENT
        else:
            check(message["result"], RESULTS[method], method)
