"""The schema is held to the parser, whose messages list the keys of each table and the choices of each key."""

import copy
import json
import re

import jsonschema
import pytest
from config_schema import keys_of, load_valid, places, problems, said, schema

from harness import ROOT

PROGRAM = {"target": {"bench": "./app"}}
SERVER = {"serve": {"command": "./server", "accuracy": "./evaluate"}}
# What a table cannot be without.
LEAST = {
    "serve": SERVER,
    "load": SERVER,
    "kernel": {"kernel": {"source": "kernel.c"}},
    "agent": {**PROGRAM, "agent": {"command": "agent"}},
    "cluster": {**PROGRAM, "cluster": {"engine": "slurm"}},
    "knobs": {**PROGRAM, "knobs": {"N": {"values": [8]}}},
}


def placed(value, path, within):
    if not path:
        return {**within, **value} if isinstance(value, dict) and isinstance(within, dict) else value
    if path[0] == 0:
        return [placed(value, path[1:], within[0] if isinstance(within, list) else within)]
    within = within if isinstance(within, dict) else {}
    return {**within, path[0]: placed(value, path[1:], within.get(path[0]))}


def document_with(path, value):
    least = copy.deepcopy(LEAST.get(path[0] if path else "", PROGRAM))
    if path[-1:] == ("range",):
        del least["knobs"]["N"]["values"]
    if "price" in path[:-1]:
        least = placed({"input": 1, "output": 1}, path[:-1], least)
    return placed(value, path, least)


def toml_of(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml_of(inner)}" for key, inner in value.items()) + "}"
    return "[" + ", ".join(map(toml_of, value)) + "]" if isinstance(value, list) else json.dumps(value)


@pytest.fixture
def complaint(make):
    """What the parser says of a document; empty if it takes it."""
    repo = make({"a": ""})

    def complaint_about(document):
        repo.write({"arbor.toml": "".join(f"{key} = {toml_of(value)}\n" for key, value in document.items())})
        error = repo.arbor("try", "--set", "NO_SUCH_KNOB=1")["error"]
        return "" if "has no knob" in error else error

    return complaint_about


def listed(heading, message):
    found = re.search(heading + " (.*)", message)
    return sorted(found[1].split(", ")) if found else None


def test_the_binary_prints_the_file_and_it_is_a_schema():
    assert schema() == json.loads((ROOT / "schema/arbor.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema())
    assert [path for path, node in places(schema()) if not said(node, "description")] == []


def test_each_table_has_the_same_keys_for_both(complaint):
    for path, node in places(schema()):
        document = document_with(path, {"zzz": 1})
        if path == ("knobs",):
            continue  # any name is a knob's
        keys = keys_of(node)
        assert listed("The keys here are", complaint(document)) == (keys and sorted(keys)), path
        assert not keys or problems(document), path


def test_each_key_has_the_same_choices_for_both(complaint):
    for path, node in places(schema()):
        if path and not keys_of(node):
            choices = said(node, "enum")
            assert listed("The choices are", complaint(document_with(path, "zzz"))) == (choices and sorted(choices)), (
                path
            )


def test_both_take_each_default_and_example_and_refuse_what_is_out_of_bounds(complaint):
    for path, node in places(schema()):
        values = said(node, "examples") or said(node, "enum") or [said(node, "default")]
        if values == [None]:
            assert keys_of(node) or path == ("knobs",), f"{path} has no example"
            continue
        document = document_with(path, values[0])
        assert (complaint(document), problems(document)) == ("", []), path
        for word, step in (("minimum", -1), ("maximum", 1)):
            if word in node and path[0] != "kernel":  # the harness checks a kernel's values
                beyond = document_with(path, node[word] + step)
                assert complaint(beyond) and problems(beyond), path


def test_every_example_is_valid():
    paths = list(ROOT.glob("examples/*/arbor.toml"))
    assert len(paths) >= 5
    for path in paths:
        load_valid(path)


@pytest.mark.parametrize("document", [{}, {"target": {"build": "make"}}, {**PROGRAM, "load": {}}])
def test_both_refuse_a_file_with_nothing_to_measure(complaint, document):
    assert complaint(document) and problems(document)
