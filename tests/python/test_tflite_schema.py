"""Ulna's own TFLite schema against the classes that LiteRT generates from the full one."""

import inspect
import re
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as litert

from tflite_writer import enum_members

SCHEMA = Path(__file__).parents[2] / "src/formats/tflite/schema.fbs"
TEXT = re.sub(r"//.*", "", SCHEMA.read_text())
ENUMS = {
    name: (base, body) for name, base, body in re.findall(r"enum (\w+) : (\w+) {(.*?)}", TEXT, re.S)
}
UNIONS = dict(re.findall(r"union (\w+) {(.*?)}", TEXT, re.S))
TABLES = dict(re.findall(r"table (\w+) {(.*?)}", TEXT, re.S))
FIELD = re.compile(r"(\w+): ([\w\[\]]+)(?: = (\w+))?( \(deprecated\))?;")
SCALARS = {
    "bool": "Bool",
    "byte": "Int8",
    "ubyte": "Uint8",
    "ushort": "Uint16",
    "int": "Int32",
    "uint": "Uint32",
    "long": "Int64",
    "ulong": "Uint64",
    "float": "Float32",
}


def members(body, first):
    """A member without a value has the one after the last."""
    values, value = {}, first
    for name, given in re.findall(r"(\w+)(?: = (\d+))?", body):
        values[name] = int(given or value)
        value = values[name] + 1
    return values


def slots(body):
    """Name, type, default and whether it is read, in order of id. A union takes two ids."""
    for name, kind, default, deprecated in FIELD.findall(body):
        if kind in UNIONS:
            yield f"{name}_type", "ubyte", 0, True
        yield (
            name,
            ENUMS.get(kind, [kind])[0],
            int(default.replace("true", "1") or 0),
            not deprecated,
        )


@pytest.mark.parametrize("name", ENUMS)
def test_enum_has_every_value(name):
    assert members(ENUMS[name][1], 0) == enum_members(getattr(litert, name))


@pytest.mark.parametrize("name", UNIONS)
def test_union_has_the_same_tags(name):
    assert members(UNIONS[name], 1).items() <= enum_members(getattr(litert, name)).items()


@pytest.mark.parametrize("name", TABLES)
def test_table_has_the_same_ids_types_and_defaults(name):
    assert len(FIELD.findall(TABLES[name])) == TABLES[name].count(";")
    table = getattr(litert, name)
    for index, (field, kind, default, is_read) in enumerate(slots(TABLES[name])):
        if not is_read:
            continue
        accessor = "".join(word.capitalize() for word in field.split("_"))
        writer = inspect.getsource(getattr(litert, f"{name}Add{accessor}"))
        found = re.search(r"Prepend(\w+)Slot\((\d+), .*, (.*)\)", writer)
        expected = (SCALARS.get(kind, "UOffsetTRelative"), index, default)
        assert (found[1], int(found[2]), float(found[3])) == expected, field

        element, reader = kind.strip("[]"), inspect.getsource(getattr(table, accessor))
        assert hasattr(table, f"{accessor}Length") == kind.startswith("["), field
        if element in SCALARS:
            assert f"{SCALARS[element]}Flags" in reader, field
        elif element in TABLES:
            assert f"{element}()" in reader, field
