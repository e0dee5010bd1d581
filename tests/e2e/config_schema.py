"""The JSON Schema of arbor.toml, as the binary prints it."""

import functools
import json
import subprocess

import jsonschema
import tomllib

from harness import ARBOR


@functools.cache
def schema():
    return json.loads(subprocess.check_output([ARBOR, "init", "--schema"], cwd="/"))


def problems(document):
    return [error.message for error in jsonschema.Draft7Validator(schema()).iter_errors(document)]


def load_valid(path):
    document = tomllib.loads(path.read_text())
    assert problems(document) == []
    return document


def forms(node):
    """`node`, and all that it refers to or allows."""
    yield node
    if "$ref" in node:
        target = schema()
        for part in node["$ref"].split("/")[1:]:
            target = target[part]
        yield from forms(target)
    for other in node.get("allOf", []) + node.get("anyOf", []):
        yield from forms(other)


def said(node, word):
    return next((form[word] for form in forms(node) if word in form), None)


def keys_of(node):
    """Of the table that `node` allows; None if it allows none with fixed keys."""
    return next((form["properties"] for form in forms(node) if form.get("additionalProperties") is False), None)


def places(node, path=()):
    """Every key that the schema has. In a path, 0 stands for an item of a list."""
    yield path, node
    for key, inner in (keys_of(node) or {}).items():
        yield from places(inner, (*path, key))
    for step, word in (("N", "additionalProperties"), (0, "items")):
        inner = said(node, word)
        if isinstance(inner, dict) and keys_of(inner):
            yield from places(inner, (*path, step))
