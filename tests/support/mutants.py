"""Generates mutants of a JSON value by walking it beside its JSON Schema. Each differs from it in one place."""

import math
from typing import NamedTuple

REMOVED = object()
NOWHERE = "no_such_name"
OF_EACH_TYPE = (None, True, 7, 0.5, "7", [], {})


class Mutant(NamedTuple):
    path: tuple
    change: str
    value: object
    """The whole value, which shares what was not changed with the original."""

    def __str__(self):
        return f"{'/'.join(map(str, self.path))}: {self.change}"


def mutants(value, schema, *, thresholds=(), alternatives=lambda path: ()):
    """Every field deleted and retyped, every item dropped and doubled, every number moved across every bound.

    `thresholds` adds bounds that the schema does not know. `alternatives(path)` gives other values for a string.
    """
    for path, part, rules in _parts(value, schema, schema):
        for new in _replacements(part, rules, thresholds, alternatives(path)):
            yield Mutant(path, f"set to {new!r}", replaced(value, path, new))
        if path:
            yield Mutant(path, "removed", replaced(value, path, REMOVED))
        if isinstance(part, list):
            for index, item in enumerate(part):
                yield Mutant((*path, index), "doubled", replaced(value, path, [*part, item]))


def planted(value, key, content):
    """`{key: content}` put into every object and list, at every depth."""
    for path, part, _ in _parts(value, {}, {}):
        if isinstance(part, dict):
            yield Mutant(path, f"given {key}", replaced(value, path, {**part, key: content}))
        elif isinstance(part, list):
            yield Mutant(path, f"given an item with {key}", replaced(value, path, [*part, {key: content}]))


def replaced(value, path, new):
    if not path:
        return new
    copy, child = value.copy(), replaced(value[path[0]], path[1:], new)
    if child is REMOVED:
        del copy[path[0]]
    else:
        copy[path[0]] = child
    return copy


def _parts(value, schema, root, path=()):
    """Each part of the value, with its path and the schemas that could describe it."""
    rules = list(_options(schema, root))
    yield path, value, rules
    if isinstance(value, dict):
        for key, child in value.items():
            described = [rule.get("properties", {}).get(key, rule.get("additionalProperties")) for rule in rules]
            yield from _parts(child, {"anyOf": described}, root, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _parts(child, {"anyOf": [rule.get("items") for rule in rules]}, root, (*path, index))


def _options(schema, root):
    if isinstance(schema, dict):
        yield schema
        referred = [root["$defs"][schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else []
        for option in (*referred, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _options(option, root)


def _replacements(value, rules, thresholds, alternatives):
    others = [other for other in OF_EACH_TYPE if type(other) is not type(value)]
    if isinstance(value, bool):
        others += [not value, int(value)]
    elif isinstance(value, int | float):
        keys = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
        for bound in (*thresholds, *(rule[key] for rule in rules for key in keys if key in rule)):
            others += [math.nextafter(bound, -math.inf), bound, math.nextafter(bound, math.inf)]
        others += [math.inf, math.nan]
    elif isinstance(value, str):
        others += ["", NOWHERE, *(choice for rule in rules for choice in rule.get("enum", ())), *alternatives]
    distinct = {repr(other): other for other in others}
    distinct.pop(repr(value), None)
    return distinct.values()
