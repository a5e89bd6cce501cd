"""Field types for trials and task ids. They accept whole floats, since pandas writes 0 and 1 as 0.0 and 1.0."""

from typing import Annotated

from pydantic import BeforeValidator, Field


def _whole(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _as_text(value: object) -> object:
    number = _whole(value)
    if type(number) is int:
        return str(number)
    return value


# The usual form is tried first, so that it costs no call into Python.
_IN_ORDER = Field(union_mode="left_to_right")
_Count = Annotated[int, Field(ge=0, le=2**31 - 1)]

Trial = Annotated[_Count | Annotated[_Count, BeforeValidator(_whole)], _IN_ORDER]
TaskId = Annotated[str | Annotated[str, BeforeValidator(_as_text)], _IN_ORDER]
