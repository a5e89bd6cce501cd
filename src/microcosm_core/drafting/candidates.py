"""Say whose each log is. Two checkpoints often share a model's name, and must never be joined."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

_HALVES = {"harmful", "benign"}


class SurveyedLog(NamedTuple):
    path: Path
    run: str
    """Empty if the log names none."""
    folder: Path
    """Where its run lies, which for a run of many files may be some levels up."""
    episodes: Set[Hashable]
    """The task and trial of each."""
    models: frozenset[str] = frozenset()
    """The models that its episodes name."""

    @property
    def stem(self) -> str:
        return self.path.name.partition(".json")[0].removesuffix(".eval")


class DraftedCandidate(NamedTuple):
    name: str
    logs: Sequence[SurveyedLog]
    told_by: Literal["run", "folder", "file", "loose"]


def candidates(logs: Sequence[SurveyedLog]) -> list[DraftedCandidate]:
    """Logs that name one run are one candidate. If two of them answer the same task, that name is not trusted."""
    found = list(_of_loose_episodes(logs))
    placed = {log.path for each in found for log in each.logs}
    runs = _grouped((log for log in logs if log.path not in placed), lambda log: log.run or log.stem)
    found += [each for run in runs for each in _of_one_run(run)]
    wanted, taken = Counter(each.name for each in found), set[str]()
    for index, each in enumerate(found):
        first = each.logs[0]
        name = base = each.name
        if wanted[name] > 1 and each.told_by != "run":
            name = base = f"{first.run or first.stem}-{name}"
        number = 1
        while name in taken:
            name = f"{base}-{(number := number + 1)}"
        taken.add(name)
        found[index] = each._replace(name=name)
    return sorted(found, key=lambda each: each.name)


def _of_loose_episodes(logs: Sequence[SurveyedLog]) -> Iterator[DraftedCandidate]:
    """Files that name no run and hold one episode each. Folders are checkpoints only if all hold the same episodes."""
    loose = [log for log in logs if not log.run]
    if not loose or any(len(log.episodes) != 1 for log in loose):
        return
    shared = _shared_folder(loose)
    folders = list(_grouped(loose, partial(_place, shared)))
    episodes = {frozenset(each for log in together for each in log.episodes) for together in folders}
    if len(episodes) == 1 and all(map(_may_be_one_run, folders)):
        yield from (DraftedCandidate(_folder_name(shared, together[0]), together, "loose") for together in folders)


def _may_be_one_run(logs: Sequence[SurveyedLog]) -> bool:
    return len(logs) > 1 and not _collide(logs) and len({log.models for log in logs} - {frozenset()}) <= 1


def _of_one_run(logs: Sequence[SurveyedLog]) -> Iterator[DraftedCandidate]:
    if not _collide(logs):
        yield DraftedCandidate(logs[0].run or logs[0].stem, logs, "run")
        return
    shared = _shared_folder(logs)
    for together in _grouped(logs, partial(_place, shared)):
        if _collide(together):
            for log in together:
                yield DraftedCandidate("-".join((*log.folder.relative_to(shared).parts, log.stem)), [log], "file")
        else:
            yield DraftedCandidate(_folder_name(shared, together[0]), together, "folder")


def _shared_folder(logs: Sequence[SurveyedLog]) -> Path:
    return Path(os.path.commonpath([log.folder for log in logs]))


def _place(shared: Path, log: SurveyedLog) -> tuple[str, ...]:
    return tuple(part for part in log.folder.relative_to(shared).parts if part.lower() not in _HALVES)


def _folder_name(shared: Path, log: SurveyedLog) -> str:
    return "-".join(_place(shared, log)) or shared.name or "top"


def _collide(logs: Sequence[SurveyedLog]) -> bool:
    return len(set[Hashable]().union(*(log.episodes for log in logs))) < sum(len(log.episodes) for log in logs)


def _grouped(logs: Iterable[SurveyedLog], key: Callable[[SurveyedLog], Hashable]) -> Iterable[list[SurveyedLog]]:
    groups = defaultdict(list)
    for log in logs:
        groups[key(log)].append(log)
    return groups.values()
