"""One broken rule at one place, and the findings that a list of them comes to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from microcosm_core.evidence.errors import Location
from microcosm_core.findings import Code, Finding
from microcosm_core.records.privacy import Privacy


class Fault(NamedTuple):
    code: Code
    place: Location
    problem: str
    """In our own words. No value from the bundle enters it."""
    field: str = ""
    hint: str = ""
    """What to do, where there is more to say than the code's own advice."""


def findings_of(faults: Iterable[Fault], privacy: Privacy) -> Iterator[Finding]:
    """One finding a code. Its message spells out the first fault, and its subjects list them all."""
    path, name = cache(privacy.path), cache(privacy.name)

    def subject(fault: Fault) -> str:
        field = f", field {name(fault.field)}" if fault.field else ""
        return f"{fault.place._replace(file=path(fault.place.file))}{field}: {fault.problem}"

    by_code: dict[Code, list[Fault]] = defaultdict(list)
    for fault in faults:
        by_code[fault.code].append(fault)
    for code, (first, *others) in by_code.items():
        more = f" (and {len(others):,} more)" if others else ""
        advice = f"{first.hint}." if first.hint else code.action
        yield code.found(f"{subject(first)}{more}. {advice}", map(subject, [first, *others]), 1 + len(others))
