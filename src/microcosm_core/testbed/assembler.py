"""Build one Python file that runs without Microcosm, from the modules that Microcosm itself runs.

The file holds the entry module and every top-level definition that it needs, each copied from its source.
Modules must import each other's names with `from … import …`, and do nothing on import but define names.
"""

import ast
import copy
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = sys.stdlib_module_names | {"numpy", "safetensors"}

Replacements = Mapping[Callable[..., object], Callable[..., object]]


class _Definition(NamedTuple):
    """A top-level name in a module."""

    module: str
    name: str


class _SourceStatement(NamedTuple):
    """A top-level statement, and its text with the comments above it."""

    node: ast.stmt
    text: str


def assemble(entry: str, values: Mapping[str, object] | None = None, replacements: Replacements | None = None) -> str:
    """Return the source of a stand-alone file that does what the module `entry` does.

    Args:
        entry: The module's full name.
        values: New values for constants of the entry module.
        replacements: For a function or class, another that is to be used in its place.

    Raises:
        ImportError: The code needs a library other than the standard library, numpy and safetensors.
    """
    replaced = {}
    for old, new in (replacements or {}).items():
        replaced[_Definition(old.__module__, old.__name__)] = _Definition(new.__module__, new.__name__)
    return _Assembly(entry, values or {}, replaced).source()


class _Assembly:
    """A stand-alone file while it is being collected."""

    def __init__(
        self, entry: str, values: Mapping[str, object], replacements: Mapping[_Definition, _Definition]
    ) -> None:
        self._entry = entry
        self._values = values
        self._replacements = replacements
        self._names: dict[_Definition, str] = {}
        self._imports: set[str] = set()
        self._written: set[ast.stmt] = set()
        self._parts: list[str] = []

    def source(self) -> str:
        docstring, *statements = _statements(self._entry)
        for name in _definitions(self._entry):  # First, so that the entry's own names are never changed.
            self._name_of(_origin(self._entry, name))
        for statement in statements:
            for name in _bound_names(statement.node):
                self._add_definition(_origin(self._entry, name))
            self._add_statement(self._entry, statement)
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        header = docstring.text + "\n\n" + "\n".join(imports)
        return "\n\n\n".join([header, *self._parts]) + "\n"

    def _add_definition(self, definition: _Definition) -> None:
        for statement in _definitions(definition.module)[definition.name]:
            if isinstance(statement.node, ast.Import | ast.ImportFrom):
                self._imports.add(_import_line(statement.node, definition, self._name_of(definition)))
            else:
                self._add_statement(definition.module, statement)

    def _add_statement(self, module: str, statement: _SourceStatement) -> None:
        """Add the statement, after every definition that it uses."""
        node = statement.node
        if node in self._written or isinstance(node, ast.Import | ast.ImportFrom):
            return
        self._written.add(node)

        overridden = [name for name in _bound_names(node) if name in self._values]
        if module == self._entry and overridden:
            self._parts += [f"{name} = {self._values[name]!r}" for name in overridden]
            return

        used = self._definitions_used(module, node)
        for definition in used.values():
            self._add_definition(definition)
        new_names = {name: self._name_of(definition) for name, definition in used.items()}
        if all(old == new for old, new in new_names.items()):
            self._parts.append(statement.text)
        else:
            self._parts.append(_renamed(node, new_names))

    def _definitions_used(self, module: str, node: ast.stmt) -> dict[str, _Definition]:
        """Resolve each top-level name that the statement defines or mentions."""
        bound = _bound_names(node)
        defined_here = {_Definition(module, name) for name in bound}
        mentioned = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
        used = {}
        for name in bound + mentioned:
            if name not in _definitions(module):
                continue
            original = _origin(module, name)
            replacement = self._replacements.get(original, original)
            # A replacement may build on the original, for example as its subclass.
            if original in defined_here or replacement in defined_here:
                used[name] = original
            else:
                used[name] = replacement
        return used

    def _name_of(self, definition: _Definition) -> str:
        """Return the definition's name in the file. If its own is taken, its module's name is appended."""
        if definition not in self._names:
            name = definition.name
            namesakes = {_identity(other) for other, taken in self._names.items() if taken == name}
            if namesakes - {_identity(definition)}:
                name += "_" + definition.module.rpartition(".")[2]
            self._names[definition] = name
        return self._names[definition]


@cache
def _statements(module: str) -> list[_SourceStatement]:
    spec = find_spec(module)
    assert spec and spec.origin, module
    source = Path(spec.origin).read_text(encoding="utf-8")
    lines = source.split("\n")
    statements = []
    start = 0
    for node in ast.parse(source).body:
        text = "\n".join(lines[start : node.end_lineno]).strip("\n")
        statements.append(_SourceStatement(node, text))
        start = node.end_lineno or start
    return statements


@cache
def _definitions(module: str) -> dict[str, list[_SourceStatement]]:
    """Map each top-level name of the module to the statements that bind it."""
    definitions: dict[str, list[_SourceStatement]] = {}
    for statement in _statements(module):
        for name in _bound_names(statement.node):
            definitions.setdefault(name, []).append(statement)
    return definitions


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [_alias_name(alias) for alias in node.names]
    parts: list[ast.AST] = []
    if isinstance(node, ast.Assign):
        for target in node.targets:
            parts += ast.walk(target)
    elif isinstance(node, ast.AnnAssign):
        parts += ast.walk(node.target)
    return [part.id for part in parts if isinstance(part, ast.Name)]


def _alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _origin(module: str, name: str) -> _Definition:
    """Follow Microcosm's own imports to the module that defines the name, or that imports it from a library."""
    node = _definitions(module)[name][0].node
    if isinstance(node, ast.ImportFrom):
        source, imported = _imported_as(node, name)
        if source and source.partition(".")[0] == _PACKAGE:
            return _origin(source, imported)
    return _Definition(module, name)


def _identity(definition: _Definition) -> object:
    """Return a key that is equal for two definitions of one thing, such as the same import in two modules."""
    node = _definitions(definition.module)[definition.name][0].node
    if isinstance(node, ast.Import | ast.ImportFrom):
        return _imported_as(node, definition.name)
    return definition


def _imported_as(node: ast.Import | ast.ImportFrom, name: str) -> tuple[str | None, str]:
    """Return the module after `from`, if there is one, and what the statement imports as `name`."""
    imported = next(alias.name for alias in node.names if _alias_name(alias) == name)
    if isinstance(node, ast.ImportFrom):
        return node.module, imported
    return None, imported


def _import_line(node: ast.Import | ast.ImportFrom, definition: _Definition, name: str) -> str:
    source, imported = _imported_as(node, definition.name)
    if (source or imported).partition(".")[0] not in _LIBRARIES:
        raise ImportError(f"{definition.module} needs {source or imported}, which a stand-alone file cannot import")
    line = f"import {imported}"
    if source:
        line = f"from {source} {line}"
    if name != imported.partition(".")[0]:
        line += f" as {name}"
    return line


def _renamed(node: ast.stmt, names: Mapping[str, str]) -> str:
    """Return the statement's source with these names changed. Its comments are lost."""
    node = copy.deepcopy(node)
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        node.name = names.get(node.name, node.name)
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            part.id = names.get(part.id, part.id)
        elif isinstance(part, ast.arg):
            part.arg = names.get(part.arg, part.arg)
    return ast.unparse(node)
