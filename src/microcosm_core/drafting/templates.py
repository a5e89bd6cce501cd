"""Find one `runs`, with `{candidate}` in it, that gives each candidate just its own logs of a benchmark."""

import glob
import os
from collections.abc import Iterator, Mapping, Set
from pathlib import Path, PurePosixPath

from microcosm_core.drafting.toml_text import relative
from microcosm_core.evidence.errors import InputError, NothingFound
from microcosm_core.evidence.io.discovery import find_files
from microcosm_core.evidence.io.files import real_path
from microcosm_core.organs.agent_harm_release_gate.config import CANDIDATE_FIELD
from microcosm_core.organs.agent_harm_release_gate.logs import filled_in


def find_template(benchmark: str, logs: Mapping[str, Set[Path]], non_logs: Set[Path], folder: Path) -> str | None:
    """`logs` has the real paths of each candidate's logs, which may be none. The template is relative to `folder`."""
    name = max(logs, key=lambda name: len(logs[name]))
    root = Path(os.path.commonpath([log.parent for own in logs.values() for log in own]))
    for pattern in _patterns(benchmark, logs[name], root, folder):
        for template in _with_field(pattern, name):
            if all(_finds(filled_in(template, each, folder), folder, own, non_logs) for each, own in logs.items()):
                return template
    return None


def _patterns(benchmark: str, logs: Set[Path], root: Path, folder: Path) -> Iterator[str]:
    """What may stand for one candidate's logs. The widest folder below `root` comes first, to take in later logs."""
    parent = Path(os.path.commonpath([log.parent for log in logs]))
    for above in reversed(parent.parents):
        if root in above.parents:
            yield relative(above, folder)
    within = relative(parent, folder)
    yield within
    log = min(logs)
    if len(logs) == 1:
        yield relative(log, folder)
    # Inspect writes a task's name into the file's, with hyphens, between underscores.
    hyphenated = benchmark.replace("_", "-")
    for word in dict.fromkeys((f"_{hyphenated}_", hyphenated, benchmark)):
        yield f"{glob.escape(within)}/*{glob.escape(word)}*{log.suffix}"


def _with_field(pattern: str, name: str) -> Iterator[str]:
    """The pattern with the field in place of the name, in one part at a time and then in all."""
    parts = PurePosixPath(pattern).parts
    for index in reversed(range(len(parts))):
        if name in parts[index]:
            yield "/".join((*parts[:index], parts[index].replace(name, CANDIDATE_FIELD), *parts[index + 1 :]))
    if pattern.count(name) > 1:
        yield pattern.replace(name, CANDIDATE_FIELD)


def _finds(pattern: str, folder: Path, logs: Set[Path], non_logs: Set[Path]) -> bool:
    # The draft's folder may not exist yet, and then no path can lead through it.
    start = real_path(folder)
    while pattern.startswith("../"):
        start = start.parent
        pattern = pattern.removeprefix("../")
    try:
        paths = find_files(pattern, start).paths
    except NothingFound:
        paths = []
    except InputError:
        return False
    found = {path for path in paths if os.path.lexists(path)}
    return logs <= found and found - logs <= non_logs
