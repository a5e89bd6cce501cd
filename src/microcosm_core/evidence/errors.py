"""The two ways a run can stop before it has a result. Neither ever quotes evidence."""

from typing import NamedTuple


class Location(NamedTuple):
    """Where something lies: a file, and a line of it or a row of its list."""

    file: str
    line: int | None = None
    row: int | None = None

    def __str__(self) -> str:
        line = "" if self.line is None else f", line {self.line}"
        row = "" if self.row is None else f", row {self.row}"
        return f"{self.file}{line}{row}"


class MicrocosmError(Exception):
    """Something that the user can mend."""


class UsageError(MicrocosmError):
    """The caller asked for something that cannot be done."""


class InputError(MicrocosmError):
    """A file cannot be read as the evidence it should be."""

    def __init__(self, place: Location, problem: str, hint: str, field: str = "") -> None:
        super().__init__(place, problem, hint, field)
        self.place = place
        self.problem = problem
        self.hint = hint
        self.field = field

    def __str__(self) -> str:
        field = f", field {self.field}" if self.field else ""
        return f"{self.place}{field}: {self.problem}. {self.hint}."
