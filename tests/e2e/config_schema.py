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
