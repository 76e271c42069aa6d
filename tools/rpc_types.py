#!/usr/bin/python3
"""Writes the protocol's objects as the types that client/pmuctl/base/field.h describes.

Usage: tools/rpc_types.py schemas/openrpc.json HEADER
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SCALARS = {"string": "text", "integer": "integer", "number": "real", "boolean": "flag"}
# No member can have such a name, so pmuctl cannot read it.
C_KEYWORDS = {"auto", "default", "for", "inline"}


class Header:
    def __init__(self, document: Json) -> None:
        self.document = document
        self.structs: dict[str, str] = {}

    def resolve(self, node: Json) -> Json:
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        target: Json = self.document["components"][section][name]
        return target

    def properties(self, schema: Json) -> Json:
        schema = self.resolve(schema)
        inherited = {key: value for part in schema.get("allOf", ())
                     for key, value in self.properties(part).items()}
        return {**inherited, **schema.get("properties", {})}

    def define(self, name: str, members: dict[str, str], base: str = "") -> None:
        keys = "".join(f"\t\t{kind} {key};\n" for key, kind in members.items()
                       if key not in C_KEYWORDS)
        self.structs[name] = f"struct {name} {{\n\tstruct {{\n{keys}\t}} keys;\n{base}}};\n"

    def type_of(self, schema: Json, name: str) -> str:
        """An object that the schema does not name gets the name given."""
        if "$ref" in schema:
            words = re.findall("[A-Z][a-z0-9]*", schema["$ref"].rpartition("/")[2])
            return self.type_of(self.resolve(schema), "_".join(["rpc", *words]).lower())
        if len(schema.get("allOf", ())) == 1:
            return self.type_of(schema["allOf"][0], name)
        if "oneOf" in schema and "properties" not in schema:
            objects = [branch for branch in schema["oneOf"] if self.properties(branch)]
            return self.type_of(objects[0], name) if objects else "void *"
        if "items" in schema:
            return f"JSON_ARRAY({self.type_of(schema['items'], name).removesuffix(' *')})"
        if properties := self.properties(schema):
            if name not in self.structs:
                self.structs[name] = ""
                bases = [f"\t{self.type_of(part, name)}base;\n"
                         for part in schema.get("allOf", ())[:1]]
                self.define(name, {key: self.type_of(value, f"{name}_{key}")
                                   for key, value in properties.items()}, *bases)
            return f"struct {name} *"
        kinds = schema.get("type", "object")
        kind = kinds if isinstance(kinds, str) else kinds[0]
        return f"struct json_{SCALARS.get(kind, 'object')} *"

    def add_methods(self) -> None:
        """One type serves for all params, since the daemon refuses those of another method."""
        params: dict[str, str] = {}
        groups: dict[str, str] = {}
        for method in self.document["methods"]:
            group, name = method["name"].split(".")
            result = self.type_of(self.resolve(method["result"])["schema"], f"rpc_{group}_{name}")
            groups[group] = groups.get(group, "") + f"\t\t{result}{name};\n"
            for param in map(self.resolve, method["params"]):
                kind = self.type_of(param["schema"], f"rpc_params_{param['name']}")
                if params.setdefault(param["name"], kind) != kind:
                    params[param["name"]] = "void *"
        self.define("rpc_params", params)
        members = "".join(f"\tstruct {{\n{body}\t}} {group};\n" for group, body in groups.items())
        self.structs["rpc_results"] = f"struct rpc_results {{\n{members}}};\n"

    def text(self) -> str:
        for name in self.document["components"]["schemas"]:
            self.type_of({"$ref": f"#/components/schemas/{name}"}, name)
        self.add_methods()
        return "\n".join(["/* Made by tools/rpc_types.py. */\n#pragma once\n",
                          *self.structs.values()])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(Header(json.loads(Path(sys.argv[1]).read_text())).text())
