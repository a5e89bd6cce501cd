"""Strict, typed reading of documents and rows."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain, count, repeat
from typing import Any, Generic, TypeVar, cast, overload

import jiter
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import Complaint, complain
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import is_one_list, list_batches
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import FieldPath, empty_file, json_line, parse_json, parse_toml, toml_line

T = TypeVar("T")
_ANY_OBJECT = core_schema.dict_schema(core_schema.str_schema(), core_schema.any_schema())
_NEXT_OBJECT = re.compile(rb"(?<=[\r\n]\})(?=\s*\{)")


class Settings(BaseModel):
    """A table that a person writes, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Schema(Generic[T]):
    """A type that input must have. Its validator is built on first use, to keep start-up short."""

    @overload
    def __init__(self, shape: type[T]) -> None: ...
    @overload
    def __init__(self, shape: Any) -> None: ...
    def __init__(self, shape: Any) -> None:
        self.shape = shape

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.shape)

    @cached_property
    def validator(self) -> SchemaValidator:
        """It stops at the first fault in a list or a mapping, since a fault takes far more memory than a value."""
        built = dict(self.adapter.core_schema)  # A deferred model gives a stand-in until it is read.
        return SchemaValidator(_rewritten(built, _failing_fast))

    def check(self, value: object, place: Location, locate: Callable[[FieldPath], int] | None = None) -> T:
        checked = self.checked_or_complaint(value)
        if not isinstance(checked, Complaint):
            return checked
        if locate:
            place = place._replace(line=locate(checked.path))
        raise InputError(place, checked.problem, checked.hint, checked.field)

    def checked_or_complaint(self, value: object) -> T | Complaint:
        try:
            return cast(T, self.validator.validate_python(value, strict=True))
        except ValidationError as error:
            return complain(error.errors(include_url=False), value, self._json_schema)

    def within(self, value: object, place: Location, field: str) -> T:
        """Check a value that lies at `field` of a larger one."""
        try:
            return self.check(value, place)
        except InputError as error:
            whole = f"{field.rstrip('.')}.{error.field}".replace(".[", "[").strip(".")
            raise InputError(place, error.problem, error.hint, whole) from None

    def read(self, file: InputFile) -> T:
        """Read a file that is one JSON value."""
        text = file.text()
        place = file.place
        value = parse_json(text, place)
        try:
            return self._validate_all([value], strict=True)[0]
        except ValidationError:
            return self.check(value, place, partial(json_line, text))

    def read_toml(self, file: InputFile) -> T:
        text = file.text(LIMITS.config_bytes)
        return self.check(parse_toml(text, file.place), file.place, lambda path: toml_line(text, path))

    def rows(self, file: InputFile) -> Iterator[tuple[int | None, int | None, T]]:
        """Read JSON Lines, or one JSON list. Yields each value after its line, or its row in the list."""
        if file.head().startswith(b"["):
            return self._listed(file)
        return self.lines(file)

    def lines(self, file: InputFile) -> Iterator[tuple[int, None, T]]:
        """Read JSON Lines, even if a line is a list."""
        return chain.from_iterable(self._batches(file))

    def _listed(self, file: InputFile) -> Iterator[tuple[None, int, T]]:
        name = str(file.path)
        row = 0
        for batch in list_batches(file):
            for row, value in enumerate(batch.items, batch.first_row):
                yield None, row, self.check(value, Location(name, row=row), partial(batch.line_of, row))
        if not row:
            raise empty_file(file.place)

    def _batches(self, file: InputFile) -> Iterator[list[tuple[int, None, T]]]:
        is_empty = True
        for first, lines in file.line_batches(LIMITS.document_bytes):
            try:
                values = [jiter.from_json(line, catch_duplicate_keys=True, cache_mode="keys") for line in lines]
                rows = list(zip(count(first), repeat(None), self._validate_all(values, strict=True)))
            except ValueError:
                rows = list(self._each_line(file, first, lines))
            if rows:
                is_empty = False
            yield rows
        if is_empty and file.is_whole:
            raise empty_file(file.place)

    def _each_line(self, file: InputFile, first: int, lines: list[bytes]) -> Iterator[tuple[int, None, T]]:
        """The slow way, for a batch with a blank line or a fault in it."""
        for number, line in enumerate(lines, first):
            # Files joined with `cat` keep their byte order marks.
            text = line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n")
            if text.strip():
                place = file.place._replace(line=number)
                yield number, None, self.check(parse_json(text, place), place)

    @cached_property
    def _json_schema(self) -> dict[str, Any]:
        return self.adapter.json_schema()

    @cached_property
    def _validate_all(self) -> Callable[..., list[T]]:
        """The quick check of a list of parsed JSON values. When it fails, `check` says what is wrong."""
        rows = core_schema.list_schema(_rewritten(dict(self.adapter.core_schema), _for_json))
        return SchemaValidator(_rewritten(rows, _failing_fast)).validate_python


_OBJECT_OR_LIST: Schema[dict[str, Any] | list[Any]] = Schema(dict[str, Any] | list[Any])


def json_values(file: InputFile) -> Iterator[tuple[Location, Any]]:
    """The JSON values of a file: the rows of JSON Lines, the items of one list, or each of some indented objects."""
    if is_one_list(file):
        return _list_items(file)
    lines = file.head().rstrip().splitlines()
    if len(lines) > 1 and not _is_json(lines[0]):
        return _indented_objects(file)
    return ((file.place._replace(line=line), value) for line, _, value in _OBJECT_OR_LIST.lines(file))


def _list_items(file: InputFile) -> Iterator[tuple[Location, Any]]:
    name = str(file.path)
    row = 0
    for batch in list_batches(file):
        for row, item in enumerate(batch.items, batch.first_row):
            yield Location(name, row=row), item
    if not row:
        yield Location(name, line=1), []


def _is_json(line: bytes) -> bool:
    try:
        parse_json(line, Location(""))
    except InputError:
        return False
    return True


def _indented_objects(file: InputFile) -> Iterator[tuple[Location, Any]]:
    line = 1
    for piece in _NEXT_OBJECT.split(file.text()):
        text = piece.lstrip()
        blank_lines = piece.count(b"\n", 0, len(piece) - len(text))
        place = file.place._replace(line=line + blank_lines)
        yield place, parse_json(text, place)
        line += piece.count(b"\n")


def _rewritten(schema: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    """A pydantic core schema with `change` applied to each of its nodes."""
    if isinstance(schema, dict):
        return change({key: _rewritten(part, change) for key, part in schema.items()})
    if isinstance(schema, list):
        return [_rewritten(part, change) for part in schema]
    return schema


def _for_json(node: dict[str, Any]) -> Any:
    """The same checks, less one that JSON cannot fail: an object of any values need not be walked and copied."""
    if node == _ANY_OBJECT:
        return core_schema.is_instance_schema(dict)
    return node


def _failing_fast(node: dict[str, Any]) -> Any:
    if node.get("type") in ("list", "dict"):
        return node | {"fail_fast": True}
    return node
