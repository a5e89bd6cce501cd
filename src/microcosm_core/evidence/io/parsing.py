"""Strict, typed reading of documents and rows."""

import codecs
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain, count, repeat
from typing import Any, Generic, TypeVar, cast, overload

import jiter
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import complain
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.json_list import list_batches
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.memory import require_memory_to_parse
from microcosm_core.evidence.io.syntax import FieldPath, empty_file, json_line, parse_json, parse_toml, toml_line

T = TypeVar("T")
_ANY_OBJECT = core_schema.dict_schema(core_schema.str_schema(), core_schema.any_schema())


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
        try:
            return cast(T, self.validator.validate_python(value, strict=True))
        except ValidationError as error:
            complaint = complain(error.errors(include_url=False), value, self._json_schema)
        if locate:
            place = place._replace(line=locate(complaint.path))
        raise InputError(place, complaint.problem, complaint.hint, complaint.field)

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
        return self.check(parse_json(text, file.place), file.place, lambda path: json_line(text, path))

    def read_toml(self, file: InputFile) -> T:
        text = file.text(LIMITS.config_bytes)
        return self.check(parse_toml(text, file.place), file.place, lambda path: toml_line(text, path))

    def rows(self, file: InputFile) -> Iterator[tuple[int | None, int | None, T]]:
        """Read JSON Lines, or one JSON list. Yields each value after its line, or its row in the list."""
        return self._listed(file) if file.head().startswith(b"[") else self.lines(file)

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
        empty = True
        for first, lines in file.line_batches(LIMITS.document_bytes):
            if lines:  # Only the first can be longer than one read.
                require_memory_to_parse(lines[0], file.place._replace(line=first))
            try:
                rows = list(zip(count(first), repeat(None), self._validate_all(_parse_all(lines), strict=True)))
            except ValueError:
                rows = list(self._each_line(file, first, lines))
            empty = empty and not rows
            yield rows
            del rows  # The next batch then reuses memory that is still in the processor's cache.
        if empty and file.is_whole:
            raise empty_file(file.place)

    def _each_line(self, file: InputFile, first: int, lines: list[bytes]) -> Iterator[tuple[int, None, T]]:
        """The slow way, for a batch with a blank line or a fault in it."""
        for number, line in enumerate(lines, first):
            # Files joined with `cat` keep their byte order marks.
            if (text := line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n")).strip():
                place = file.place._replace(line=number)
                yield number, None, self.check(parse_json(text, place), place)

    @cached_property
    def _json_schema(self) -> dict[str, Any]:
        return self.adapter.json_schema()

    @cached_property
    def _validate_all(self) -> Callable[..., list[T]]:
        rows = core_schema.list_schema(_rewritten(self.adapter.core_schema, _for_json))
        return SchemaValidator(_rewritten(rows, _failing_fast)).validate_python


def _rewritten(schema: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    if isinstance(schema, dict):
        return change({key: _rewritten(part, change) for key, part in schema.items()})
    return [_rewritten(part, change) for part in schema] if isinstance(schema, list) else schema


def _for_json(node: dict[str, Any]) -> Any:
    """The same checks, less one that JSON cannot fail: an object of any values need not be walked and copied."""
    return core_schema.is_instance_schema(dict) if node == _ANY_OBJECT else node


def _failing_fast(node: dict[str, Any]) -> Any:
    return node | {"fail_fast": True} if node.get("type") in ("list", "dict") else node


def _parse_all(lines: list[bytes]) -> list[object]:
    return [jiter.from_json(line, catch_duplicate_keys=True, cache_mode="keys") for line in lines]
