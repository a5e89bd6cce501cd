"""Sort logs into benchmarks: by their recipe or their task's name, or else by the tasks and scores that they share."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from microcosm_core.drafting.candidates import LABEL_FOLDERS, SurveyedLog, grouped, overlap, unique_name
from microcosm_core.recipes import Recipe, built_in_recipe, recipe_names


class SortedBenchmark(NamedTuple):
    """The logs that are guessed to be of one benchmark, from all candidates."""

    name: str
    logs: Sequence[SurveyedLog]
    recipe: Recipe | None = None


def sort_benchmarks(logs: Sequence[SurveyedLog]) -> list[SortedBenchmark]:
    """Give each log to one benchmark. The benchmarks have different names, and come in their order."""
    recipes = [recipe for recipe in map(built_in_recipe, recipe_names()) if recipe]

    @cache
    def recipe_name(kind: str) -> str:
        fitting = (recipe.name for recipe in recipes if any(fnmatchcase(kind, glob) for glob in recipe.fits))
        return next(fitting, "")

    def shared_recipe(group: Sequence[SurveyedLog]) -> Recipe | None:
        names = {recipe_name(log.kind) for log in group}
        return built_in_recipe(names.pop()) if len(names) == 1 else None

    named = defaultdict(list)
    unnamed = []
    for log in logs:
        name = recipe_name(log.kind) or log.benchmark
        if name and not log.is_declared:
            named[name].append(log)
        elif not log.is_declared:
            unnamed.append(log)
    groups = [each for name, group in named.items() for each in _by_variant(name, group)]
    for group in ([log for log in logs if log.is_declared], *_by_content(unnamed)):
        if group:
            groups.append((_name_of(group, logs), group))
    benchmarks: dict[str, SortedBenchmark] = {}
    for wanted, group in groups:
        name = unique_name(wanted, benchmarks)
        benchmarks[name] = SortedBenchmark(name, group, shared_recipe(group))
    return [benchmarks[name] for name in sorted(benchmarks)]


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name)


def _by_variant(name: str, logs: Sequence[SurveyedLog]) -> Iterator[tuple[str, Sequence[SurveyedLog]]]:
    """If one run of a task was repeated with other arguments, and its ids recur, each set of arguments is its own."""
    runs = grouped(logs, lambda log: (log.folder, log.run, log.kind))
    if not any(len({log.variant for log in run}) > 1 and overlap(run) for run in runs):
        yield name, logs
        return
    for group in grouped(logs, lambda log: log.variant):
        yield f"{name}-{group[0].variant}".rstrip("-"), group


def _by_content(logs: Sequence[SurveyedLog]) -> Iterator[Sequence[SurveyedLog]]:
    """Sort the logs that name no benchmark. Transcripts stay together unless each part is seen in several files."""
    transcripts = [log for log in logs if not log.scores]
    if any(len(log.episodes) <= 1 for log in transcripts):
        yield transcripts
    else:
        parts = _sharing_tasks(transcripts)
        yield from parts if all(len(part) > 1 for part in parts) else [transcripts]
    for tables in _sharing_tasks([log for log in logs if log.scores]):
        yield from _split_grid(tables)


def _sharing_tasks(logs: Sequence[SurveyedLog]) -> list[list[SurveyedLog]]:
    """Put each log with the largest one that has any of its tasks and, if it has scores, any of those."""
    groups: list[list[SurveyedLog]] = []
    for log in sorted(logs, key=lambda log: -len(log.episodes)):
        for group in groups:
            first = group[0]
            if (not log.scores or log.scores & first.scores) and not log.task_keys.isdisjoint(first.task_keys):
                group.append(log)
                break
        else:
            groups.append([log])
    return groups


def _split_grid(tables: Sequence[SurveyedLog]) -> list[list[SurveyedLog]]:
    """Tables of different benchmarks may all have ids from 1 and a `score`. The same names in each folder show it."""
    by_stem = grouped(tables, lambda log: log.stem)
    by_folder = grouped(tables, lambda log: log.folder)
    if len(by_stem) < 2 or len(by_folder) < 2 or len(by_stem) == len(tables):
        return [list(tables)]

    def doubts(groups: Sequence[Sequence[SurveyedLog]], names: Sequence[str]) -> tuple[int, bool]:
        """A benchmark's tables have the same tasks, and it is checkpoints whose names have numbers."""
        uneven = sum(len({log.task_keys for log in group}) > 1 for group in groups)
        return uneven, any(map(str.isdigit, "".join(names)))

    stems = [log.stem for log in tables]
    folders = [log.folder.name for log in tables]
    return by_folder if doubts(by_folder, folders) < doubts(by_stem, stems) else by_stem


def _name_of(group: Sequence[SurveyedLog], every_log: Sequence[SurveyedLog]) -> str:
    """What the paths of these logs have in common, and the paths of others lack. Failing that, a score or a format."""
    first = group[0]
    if all(log.stem == first.stem for log in group) and _is_telling(first.stem, group, every_log):
        return first.stem
    for folder in reversed(first.folder.parts):
        if folder not in LABEL_FOLDERS and _is_telling(folder, group, every_log):
            return folder
    words = [word for word in words_of(first.stem) if _is_telling(word, group, every_log)]
    return "-".join(words) or min(first.scores, default=first.kind.partition(":")[0])


def _is_telling(name: str, group: Sequence[SurveyedLog], every_log: Sequence[SurveyedLog]) -> bool:
    def has_it(log: SurveyedLog) -> bool:
        return name in (*log.folder.parts, log.stem, *words_of(log.stem))

    return all(map(has_it, group)) and not all(map(has_it, every_log))
