"""Name a candidate's logs by the fewest folders and files in which the gate will find just those."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.discovery import walk
from microcosm_core.evidence.io.files import real_path


def widest(logs: Iterable[Path], harmless: Set[Path]) -> list[Path]:
    """A folder may also hold `harmless` files, given by their real paths, which the gate does not take for logs."""
    return sorted(_cover({real_path(path) for path in logs}, harmless))


def _cover(logs: Set[Path], harmless: Set[Path]) -> Iterator[Path]:
    shared = Path(os.path.commonpath(list(logs)))
    if len(logs) == 1 or _holds_just(shared, logs, harmless):
        yield shared
        return
    by_child = defaultdict(set)
    for log in logs:
        by_child[log.parts[len(shared.parts)]].add(log)
    for part in by_child.values():
        yield from _cover(part, harmless)


def _holds_just(folder: Path, logs: Set[Path], harmless: Set[Path]) -> bool:
    unseen = set(logs)
    try:
        for path in map(Path, walk(folder)):
            if path not in logs and path not in harmless:
                return False
            unseen.discard(path)
    except InputError:
        return False
    return not unseen
