#!/usr/bin/python3
"""Prints the reference that is made from schemas/openrpc.json.

Usage: tools/rpc_reference.py >docs/rpc.md
"""

import json
from pathlib import Path
from typing import Any, Iterable, Iterator

Json = dict[str, Any]

DOCUMENT: Json = json.loads((Path(__file__).parents[1] / "schemas/openrpc.json").read_text())

# A bound at or past this is only that of the integer type.
TYPE_BOUND = 2**31 - 1


def resolve(node: Json) -> Json:
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    target: Json = DOCUMENT["components"][section][name]
    return target


def link(name: str) -> str:
    return f"[{name}](#{name.lower().replace('.', '')})"


def code(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def bounds(schema: Json) -> str:
    if schema.get("maximum", TYPE_BOUND) < TYPE_BOUND:
        return f", {schema['minimum']:,} to {schema['maximum']:,}"
    if "maxLength" in schema:
        return f", up to {schema['maxLength']:,} bytes"
    if "maxItems" in schema:
        return f", up to {schema['maxItems']:,}"
    return ""


def type_of(schema: Json) -> str:
    if "$ref" in schema:
        return link(schema["$ref"].rpartition("/")[2])
    if "allOf" in schema:
        return type_of(schema["allOf"][0])
    if "enum" in schema or "const" in schema:
        return ", ".join(map(code, schema.get("enum") or [schema["const"]]))
    if "type" not in schema:
        return " or ".join(map(type_of, schema["oneOf"]))

    first, *others = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    if "items" in schema:
        first = f"array of {type_of(schema['items'])}"
    elif schema.get("format") == "date-time":
        first = "time"
    return " or ".join([first, *others]) + bounds(schema)


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |"
                     for line in lines)


def row(name: str, required: bool, schema: Json, description: str) -> list[str]:
    default = f" Default: {code(schema['default'])}." if "default" in schema else ""
    return [code(name) + ("" if required else "?"), type_of(schema), description + default]


def shape(schema: Json) -> Iterator[str]:
    if "allOf" in schema:
        base, addition = schema["allOf"]
        yield f"It has the fields of {type_of(base)}, and:"
        yield from shape(addition)
    elif "properties" in schema:
        yield table(["Field", "Type", "Meaning"],
                    (row(name, name in schema.get("required", ()), field,
                         field.get("description", ""))
                     for name, field in schema["properties"].items()))
    else:
        yield f"Type: {type_of(schema)}."


def method_section(method: Json) -> Iterator[str]:
    yield f"### {method['name']}"
    yield f"{method['summary']} {method['description']}"
    if method["params"]:
        yield table(["Param", "Type", "Meaning"],
                    (row(param["name"], param.get("required", False), param["schema"],
                         param["description"]) for param in map(resolve, method["params"])))

    result = resolve(method["result"])["schema"]
    if "$ref" in result:
        yield f"Result: {type_of(result)}."
    else:
        yield f"Result: {result.get('description', 'an object.')}"
        yield from shape(result)
    if kinds := [code(resolve(error)["data"]["kind"]) for error in method.get("errors", ())]:
        yield f"Errors: {', '.join(kinds)}."


def paragraphs() -> Iterator[str]:
    yield "<!-- Made by tools/rpc_reference.py from schemas/openrpc.json. Do not edit. -->"
    yield "# RPC reference"
    yield DOCUMENT["info"]["description"]
    yield ("[The protocol](protocol.md) says how requests and replies travel. Below, `?` marks a "
           "param or field that may be absent.")

    yield "## Methods"
    yield table(["Method", "Purpose"],
                ([link(method["name"]), method["summary"]] for method in DOCUMENT["methods"]))
    for method in DOCUMENT["methods"]:
        yield from method_section(method)

    yield "## Notifications"
    yield table(["Method", "Params", "When"],
                ([code(entry["name"]), type_of(entry["params"]),
                  f"{entry['summary']} {entry['description']}"]
                 for entry in DOCUMENT["x-notifications"]))

    yield "## Errors"
    yield table(["`data.kind`", "Code", "Meaning"],
                ([code(kind), str(error["code"]), error["message"]]
                 for kind, error in DOCUMENT["components"]["errors"].items()))

    yield "## Types"
    for name, schema in sorted(DOCUMENT["components"]["schemas"].items()):
        yield f"### {name}"
        yield schema["description"]
        yield from shape(schema)


if __name__ == "__main__":
    print("\n\n".join(paragraphs()))
