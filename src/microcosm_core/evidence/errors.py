"""The errors that stop a run before it has a result. Their messages never quote evidence."""

from typing import NamedTuple


class Location(NamedTuple):
    """A position in the input: a file, and optionally a line of it or a row of its JSON list."""

    file: str
    line: int | None = None
    row: int | None = None

    def __str__(self) -> str:
        text = f"{self.file}"
        if self.line is not None:
            text += f", line {self.line}"
        if self.row is not None:
            text += f", row {self.row}"
        return text


Place = Location
"""An earlier name, which plug-in readers may use."""


class MicrocosmError(Exception):
    """The base of all errors that the user can fix. A command prints the message and exits 2."""


class UsageError(MicrocosmError):
    """The caller asked for something that cannot be done."""


class InputError(MicrocosmError):
    """An input file cannot be read as evidence.

    Args:
        place: Where the problem is.
        problem: What is wrong, with the file or field as its subject: "is not a number".
        hint: How to fix it, as an instruction with no full stop: "Write the score in digits".
        field: The field at fault, if there is one.
        mend: An earlier name of `hint`, which plug-in readers may use. It is also an attribute.
    """

    def __init__(self, place: Location, problem: str, hint: str = "", field: str = "", *, mend: str = "") -> None:
        hint = hint or mend
        super().__init__(place, problem, hint, field)
        self.place = place
        self.problem = problem
        self.hint = hint
        self.mend = hint
        self.field = field

    def __str__(self) -> str:
        where = str(self.place)
        if self.field:
            where += f", field {self.field}"
        return f"{where}: {self.problem}. {self.hint}."


class NothingFound(InputError):
    """A folder or a glob holds no log."""
