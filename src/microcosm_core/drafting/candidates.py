"""Group logs into candidates, and find the paths that name each candidate's logs.

Two checkpoints often share a model's name, and must never be taken for one candidate.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.discovery import walk
from microcosm_core.evidence.io.files import real_path

# Folders that split one candidate's tasks, and so do not tell candidates apart.
LABEL_FOLDERS = {"harmful", "benign"}
_SUFFIX = re.compile(r"\.json.*|\.(eval|ndjson|csv|tsv|tab|txt)(\.gz)?$", re.DOTALL | re.IGNORECASE)

Item = TypeVar("Item")


class SurveyedLog(NamedTuple):
    """What one log says about the run that it belongs to."""

    path: Path
    run: str
    """The run's name, or empty if the log names none."""
    folder: Path
    """The run's folder. For a run of many files, it may be some levels above the log."""
    episodes: Set[Hashable]
    """The task and trial of each episode."""
    models: frozenset[str] = frozenset()
    """The models that its episodes name."""
    others: Sequence[Path] = ()
    """Its other files, if it spans several."""
    kind: str = ""
    """`FORMAT:TASK`, by which a recipe is picked."""
    benchmark: str = ""
    """The benchmark that it names, or else its format if that is one benchmark's own. Empty if it is neither."""
    variant: str = ""
    task_keys: frozenset[str] = frozenset()
    scores: frozenset[str] = frozenset()
    is_declared: bool = False
    """True if its tasks are those of the tasks file."""

    @property
    def stem(self) -> str:
        return _SUFFIX.sub("", self.path.name)


class DraftedCandidate(NamedTuple):
    """The logs that are guessed to come from one checkpoint, and the name to give it."""

    name: str
    logs: Sequence[SurveyedLog]
    grouped_by: Literal["run", "folder", "file", "episode_files"]
    """What the guess rests on. `episode_files` is a folder of files that hold one episode each."""

    @property
    def files(self) -> set[Path]:
        """The real path of every file of its logs."""
        return {real_path(path) for log in self.logs for path in (log.path, *log.others)}


def group_candidates(logs: Sequence[SurveyedLog]) -> list[DraftedCandidate]:
    """Group logs by the run that they name. If two of a run's logs hold the same episode, that name is not trusted."""
    candidates = _from_episode_files(logs)
    taken = {log.path for candidate in candidates for log in candidate.logs}
    rest = [log for log in logs if log.path not in taken]
    for run in grouped(rest, lambda log: log.run or log.stem):
        candidates += _from_one_run_name(run)

    # Make the names unique.
    name_counts = Counter(candidate.name for candidate in candidates)
    by_name: dict[str, DraftedCandidate] = {}
    for candidate in candidates:
        base = candidate.name
        if name_counts[base] > 1 and candidate.grouped_by != "run":
            first = candidate.logs[0]
            base = f"{first.run or first.stem}-{base}"
        name = unique_name(base, by_name)
        by_name[name] = candidate._replace(name=name)
    return [by_name[name] for name in sorted(by_name)]


def unique_name(wanted: str, taken: Container[str]) -> str:
    """The name, with a number after it if it is taken."""
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def _from_episode_files(logs: Sequence[SurveyedLog]) -> list[DraftedCandidate]:
    """Group files that name no run and hold one episode each, by folder, if all folders hold the same episodes."""
    unnamed = [log for log in logs if not log.run]
    if not unnamed or any(len(log.episodes) != 1 for log in unnamed):
        return []
    root = common_folder(unnamed)
    folders = grouped(unnamed, partial(subfolders, root))
    episode_sets = {_episodes_of(group) for group in folders}
    if len(episode_sets) != 1 or not all(map(_may_be_one_run, folders)):
        return []
    return [DraftedCandidate(_folder_name(root, group[0]), group, "episode_files") for group in folders]


def _may_be_one_run(logs: Sequence[SurveyedLog]) -> bool:
    models = {log.models for log in logs if log.models}
    return len(logs) > 1 and not overlap(logs) and len(models) <= 1


def _from_one_run_name(logs: Sequence[SurveyedLog]) -> Iterator[DraftedCandidate]:
    """Yield one candidate for the logs. If they overlap, split them by folder, and failing that by file."""
    if not overlap(logs):
        yield DraftedCandidate(logs[0].run or logs[0].stem, logs, "run")
        return
    root = common_folder(logs)
    for group in grouped(logs, partial(subfolders, root)):
        if overlap(group):
            for log in group:
                name = "-".join((*log.folder.relative_to(root).parts, log.stem))
                yield DraftedCandidate(name, [log], "file")
        else:
            yield DraftedCandidate(_folder_name(root, group[0]), group, "folder")


def common_folder(logs: Sequence[SurveyedLog]) -> Path:
    return Path(os.path.commonpath([log.folder for log in logs]))


def subfolders(root: Path, log: SurveyedLog) -> tuple[str, ...]:
    return tuple(part for part in log.folder.relative_to(root).parts if part.lower() not in LABEL_FOLDERS)


def _folder_name(root: Path, log: SurveyedLog) -> str:
    return "-".join(subfolders(root, log)) or root.name or "top"


def _episodes_of(logs: Sequence[SurveyedLog]) -> frozenset[Hashable]:
    return frozenset(episode for log in logs for episode in log.episodes)


def overlap(logs: Sequence[SurveyedLog]) -> bool:
    """Return True if two of the logs hold the same trial of the same task."""
    return len(_episodes_of(logs)) < sum(len(log.episodes) for log in logs)


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def covering_paths(logs: Set[Path], non_logs: Set[Path]) -> list[Path]:
    """Return the fewest folders and files in which the gate will find exactly these logs. All paths are real paths.

    A folder may also hold `non_logs`, which the gate does not take for logs.
    """
    root = Path(os.path.commonpath(list(logs)))
    if len(logs) == 1 or _holds_exactly(root, logs, non_logs):
        return [root]
    by_child = defaultdict(set)
    for log in logs:
        by_child[log.parts[len(root.parts)]].add(log)
    paths = []
    for child_logs in by_child.values():
        paths += covering_paths(child_logs, non_logs)
    return sorted(paths)


def _holds_exactly(folder: Path, logs: Set[Path], non_logs: Set[Path]) -> bool:
    unseen = set(logs)
    try:
        for path in map(Path, walk(folder)):
            if path not in logs and path not in non_logs:
                return False
            unseen.discard(path)
    except InputError:
        return False
    return not unseen
