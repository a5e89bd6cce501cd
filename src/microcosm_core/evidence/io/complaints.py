"""Say what is wrong with a value in our own words, since pydantic's quote the input."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic_core import ErrorDetails

from microcosm_core.evidence.io.syntax import FieldPath

_PLAIN_KEY = re.compile(r"[\w./:-]{1,64}")
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number with a fraction",
    str: "text",
    list: "a list",
    dict: "an object",
    type(None): "null",
}
_WANTED = {
    "bool_type": "true or false",
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "string_type": "text, in quotes",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
    "model_attributes_type": "an object",
}
_RULES = {
    "missing": ("is missing", "Add it"),
    "finite_number": ("is not a finite number", "Write a finite number"),
    "literal_error": ("has a value that is not allowed", "Write {expected}"),
    "union_tag_invalid": ("has a value that is not allowed", "Write one of {expected_tags}"),
    "union_tag_not_found": ("is missing", "Add it"),
    "greater_than": ("is too small", "Write a number above {gt}"),
    "greater_than_equal": ("is too small", "Write a number of at least {ge}"),
    "less_than": ("is too large", "Write a number below {lt}"),
    "less_than_equal": ("is too large", "Write a number of at most {le}"),
    "too_short": ("has too few entries", "Give at least {min_length}"),
    "too_long": ("has too many entries", "Give at most {max_length}"),
    "string_too_short": ("is empty", "Fill it in"),
    "string_pattern_mismatch": ("has the wrong form", "Make it match {pattern}"),
}


class BrokenRule(ValueError):
    """A value breaks a rule of ours. Raised by our own validators, whose words quote no input and so can be shown."""

    def __init__(self, problem: str, hint: str, *within: str | int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.hint = hint
        self.within = within


class Complaint(NamedTuple):
    """What is wrong with one field, and what to do about it."""

    path: FieldPath
    problem: str
    hint: str

    @property
    def field(self) -> str:
        """The path as a message shows it, such as `steps[2].tool`."""
        parts = [f"[{part}]" if isinstance(part, int) else f".{shown_key(part)}" for part in self.path]
        return "".join(parts).lstrip(".")


def shown_key(key: str) -> str:
    """A key as an error may show it. One that is long or odd could be a piece of a transcript."""
    return key if _PLAIN_KEY.fullmatch(key) else "<key>"


def complain(errors: list[ErrorDetails], value: object, json_schema: Mapping[str, Any]) -> Complaint:
    """The most useful of pydantic's errors about `value`, in our own words."""
    error = _most_useful(errors, value)
    kind = error["type"]
    context = error.get("ctx", {})
    path = _path_in(value, error)
    rule = context.get("error")
    if isinstance(rule, BrokenRule):
        return Complaint([*path, *rule.within], rule.problem, rule.hint)
    if kind == "extra_forbidden":
        return Complaint(path, "is an unknown key", _suggest_key(path, json_schema))
    if kind.startswith("union_tag"):
        path.append(str(context["discriminator"]).strip("'"))
    if kind in _RULES:
        problem, hint = _RULES[kind]
        return Complaint(path, problem, hint.format_map(context))
    wanted = [_WANTED[each["type"]] for each in errors if each["type"] in _WANTED and _path_in(value, each) == path]
    found = _KINDS.get(type(error["input"]), "of another type")
    return Complaint(path, f"has the wrong type: it is {found}", f"Write {_either(wanted)}")


def _most_useful(errors: list[ErrorDetails], value: object) -> ErrorDetails:
    # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
    for error in errors:
        if error["type"] == "extra_forbidden":
            return error
    if errors[0]["type"] not in _WANTED:
        return errors[0]
    # Each member of a union reports. One that has more to say than "not my type" is the one that was meant.
    first = _path_in(value, errors[0])
    for error in errors:
        path = _path_in(value, error)
        if path[: len(first)] == first and (path != first or error["type"] not in _WANTED):
            return error
    return errors[0]


def _either(kinds: list[str]) -> str:
    distinct = list(dict.fromkeys(kinds))
    if len(distinct) <= 2:
        return " or ".join(distinct) or "what its schema asks"
    return "one of: " + "; ".join(distinct)


def _path_in(value: Any, error: ErrorDetails) -> list[str | int]:
    """pydantic's location, less the names of union members, which are not in the user's file."""
    path: list[str | int] = []
    location = list(error["loc"])
    missing_key = [location.pop()] if error["type"] == "missing" else []
    for part in location:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            path.append(part)
            value = value[part]  # type: ignore[index]
    return path + missing_key


def _suggest_key(path: FieldPath, json_schema: Mapping[str, Any]) -> str:
    definitions = json_schema.get("$defs", {})
    nodes = list(_alternatives(json_schema, definitions))
    for part in path[:-1]:
        children = (
            node.get("properties", {}).get(part) or node.get("items") or node.get("additionalProperties")
            for node in nodes
        )
        nodes = [each for child in children if isinstance(child, dict) for each in _alternatives(child, definitions)]
    keys = sorted({key for node in nodes for key in node.get("properties", {})})
    nearest = difflib.get_close_matches(str(path[-1]), keys, n=1, cutoff=0.5)
    if nearest:
        return f"Write {nearest[0]}, the nearest known key, or remove it"
    return f"Remove it; the known keys are {', '.join(keys)}"


def _alternatives(node: Mapping[str, Any], definitions: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    yield node
    for option in node.get("anyOf", ()):
        yield from _alternatives(option, definitions)
