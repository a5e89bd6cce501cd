"""Build one Python file that runs without Microcosm, from the modules that Microcosm itself runs.

The file holds the entry module and every top-level definition that it needs, each as it stands in its source.
Modules must take each other's names with `from … import …`, and do nothing on import but define names.
"""

import ast
import copy
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_PACKAGE = __name__.partition(".")[0]
_LIBRARIES = sys.stdlib_module_names | {"numpy", "safetensors"}


class Definition(NamedTuple):
    module: str
    name: str


class _SourceStatement(NamedTuple):
    node: ast.stmt
    text: str


def assemble(
    entry: str, values: Mapping[str, object] | None = None, stand_ins: Mapping[Definition, Definition] | None = None
) -> str:
    """The source of the stand-alone form of module `entry`, with `values` in place of its constants.

    `stand_ins` gives another definition for a name that some module imports.
    """
    return _Assembly(entry, values or {}, stand_ins or {}).source()


class _Assembly:
    def __init__(self, entry: str, values: Mapping[str, object], stand_ins: Mapping[Definition, Definition]) -> None:
        self._entry, self._values, self._stand_ins = entry, values, stand_ins
        self._names: dict[Definition, str] = {}
        self._imports: set[str] = set()
        self._written: set[ast.stmt] = set()
        self._parts: list[str] = []

    def source(self) -> str:
        docstring, *statements = _statements(self._entry)
        for name in _definitions(self._entry):  # First, so that the entry's own names are never changed.
            self._name_of(_origin(self._entry, name))
        for statement in statements:
            for name in _bound(statement.node):
                self._need(_origin(self._entry, name))
            self._write(self._entry, statement)
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        return "\n\n\n".join([f"{docstring.text}\n\n" + "\n".join(imports), *self._parts]) + "\n"

    def _need(self, definition: Definition) -> None:
        for statement in _definitions(definition.module)[definition.name]:
            if isinstance(statement.node, ast.Import | ast.ImportFrom):
                self._imports.add(_import_line(statement.node, definition, self._name_of(definition)))
            else:
                self._write(definition.module, statement)

    def _write(self, module: str, statement: _SourceStatement) -> None:
        """Add the statement, after all that it needs."""
        node = statement.node
        if node in self._written or isinstance(node, ast.Import | ast.ImportFrom):
            return
        self._written.add(node)
        if module == self._entry and (given := [name for name in _bound(node) if name in self._values]):
            self._parts += [f"{name} = {self._values[name]!r}" for name in given]
            return
        origins = {name: _origin(module, name) for name in _mentioned(node) if name in _definitions(module)}
        origins = {name: self._stand_ins.get(Definition(module, name), origin) for name, origin in origins.items()}
        for origin in origins.values():
            self._need(origin)
        renamed = {name: new for name, origin in origins.items() if (new := self._name_of(origin)) != name}
        self._parts.append(_renamed(node, renamed) if renamed else statement.text)

    def _name_of(self, definition: Definition) -> str:
        """Its own name, unless another module's definition has that."""
        if definition not in self._names:
            rivals = {_meaning(other) for other, name in self._names.items() if name == definition.name}
            suffix = f"_{definition.module.rpartition('.')[2]}" if rivals - {_meaning(definition)} else ""
            self._names[definition] = definition.name + suffix
        return self._names[definition]


@cache
def _statements(module: str) -> list[_SourceStatement]:
    spec = find_spec(module)
    assert spec and spec.origin, module
    source = Path(spec.origin).read_text(encoding="utf-8")
    lines, statements, start = source.split("\n"), [], 0
    for node in ast.parse(source).body:  # Each takes the comments above it along.
        statements.append(_SourceStatement(node, "\n".join(lines[start : node.end_lineno]).strip("\n")))
        start = node.end_lineno or start
    return statements


@cache
def _definitions(module: str) -> dict[str, list[_SourceStatement]]:
    definitions: dict[str, list[_SourceStatement]] = {}
    for statement in _statements(module):
        for name in _bound(statement.node):
            definitions.setdefault(name, []).append(statement)
    return definitions


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [_alias_name(alias) for alias in node.names]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]


def _mentioned(node: ast.stmt) -> Iterator[str]:
    yield from _bound(node)
    yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _origin(module: str, name: str) -> Definition:
    """Where the name is defined, or taken from a library."""
    node = _definitions(module)[name][0].node
    if isinstance(node, ast.ImportFrom) and node.module and node.module.partition(".")[0] == _PACKAGE:
        return _origin(node.module, next(alias.name for alias in node.names if _alias_name(alias) == name))
    return Definition(module, name)


def _meaning(definition: Definition) -> object:
    """The same import in two modules is one thing."""
    node = _definitions(definition.module)[definition.name][0].node
    if isinstance(node, ast.Import | ast.ImportFrom):
        return _library_name(node, definition.name)
    return definition


def _library_name(node: ast.Import | ast.ImportFrom, name: str) -> tuple[str | None, str]:
    source = node.module if isinstance(node, ast.ImportFrom) else None
    return source, next(alias.name for alias in node.names if _alias_name(alias) == name)


def _import_line(node: ast.Import | ast.ImportFrom, definition: Definition, name: str) -> str:
    source, imported = _library_name(node, definition.name)
    if (source or imported).partition(".")[0] not in _LIBRARIES:
        raise ImportError(f"{definition.module} needs {source or imported}, which a stand-alone file cannot import")
    alias = "" if name == imported.partition(".")[0] else f" as {name}"
    return f"from {source} import {imported}{alias}" if source else f"import {imported}{alias}"


def _renamed(node: ast.stmt, names: Mapping[str, str]) -> str:
    node = copy.deepcopy(node)
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        node.name = names.get(node.name, node.name)
    for part in ast.walk(node):
        if isinstance(part, ast.Name):
            part.id = names.get(part.id, part.id)
        elif isinstance(part, ast.arg):
            part.arg = names.get(part.arg, part.arg)
    return ast.unparse(node)
