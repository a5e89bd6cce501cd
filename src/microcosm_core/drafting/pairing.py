"""Say which logs of several benchmarks are one candidate's.

Each way of telling candidates apart is tried: a level of folders, several levels, the model, and the files' names. The
one that needs the fewest candidates wins. Logs that it leaves with the same episode are each a candidate of their own,
so two checkpoints are never taken for one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from microcosm_core.drafting.candidates import (
    DraftedCandidate,
    SurveyedLog,
    common_folder,
    grouped,
    overlap,
    subfolders,
    unique_name,
)
from microcosm_core.drafting.sorting import SortedBenchmark, words_of


class _Placed(NamedTuple):
    """A log, with all that may name its candidate."""

    log: SurveyedLog
    benchmark: str
    levels: Sequence[str]
    """Its folders below those that all logs share, and then its own name if it names no run."""
    model: str


def pair_candidates(benchmarks: Sequence[SortedBenchmark]) -> list[DraftedCandidate]:
    """The candidates, each with its logs of every benchmark."""
    root = common_folder([log for benchmark in benchmarks for log in benchmark.logs])
    placed = list(_placed(benchmarks, root))
    tried = [_candidates(placed, naming, root) for naming in _namings(placed, root)]
    best = min(tried, key=lambda found: (len(found), sum(each.grouped_by == "file" for each in found)))
    return sorted(best, key=lambda candidate: candidate.name)


def _placed(benchmarks: Sequence[SortedBenchmark], root: Path) -> Iterator[_Placed]:
    # One format may write `lab/model` where another writes `model`.
    full_names = defaultdict(set)
    for benchmark in benchmarks:
        for log in benchmark.logs:
            if "/" in log.run:
                full_names[log.run.rpartition("/")[2]].add(log.run)
    for benchmark in benchmarks:
        for log in benchmark.logs:
            levels = subfolders(root, log)
            if not log.run:
                levels += (log.stem,)
            model = log.run or min(log.models, default="")
            if len(full_names.get(model, ())) == 1:
                (model,) = full_names[model]
            yield _Placed(log, benchmark.name, levels, model)


def _namings(placed: Sequence[_Placed], root: Path) -> Iterator[Callable[[_Placed], str]]:
    """The ways to name a log's candidate, the most trusted first."""
    by_benchmark = defaultdict(list)
    for each in placed:
        by_benchmark[each.benchmark].append(each)
    depths = []
    for depth in range(max(len(each.levels) for each in placed)):
        if any(len(_names_at(depth, group)) > 1 for group in by_benchmark.values()):
            depths.append(depth)
            uses = Counter(name for group in by_benchmark.values() for name in _names_at(depth, group))
            yield partial(_by_level, depth, {name for name, count in uses.items() if count > 1})
    for count in range(2, len(depths) + 1):
        yield partial(_by_levels, depths[:count])
    models = {each.model for each in placed if each.model}
    yield partial(_by_model, sorted(models, key=lambda model: (-len(model), model)))
    by_file_name = partial(_by_file_name, root)
    if len(set(map(by_file_name, placed))) < len(placed):
        yield by_file_name


def _names_at(depth: int, placed: Sequence[_Placed]) -> set[str]:
    return {each.levels[depth] for each in placed if depth < len(each.levels)}


def _by_level(depth: int, known: set[str], placed: _Placed) -> str:
    """A name that several benchmarks have at this level is a candidate's, at whatever level another log has it."""
    own = _by_levels([depth], placed)
    if own in known:
        return own
    return next((name for name in placed.levels if name in known), own)


def _by_levels(depths: Sequence[int], placed: _Placed) -> str:
    return "-".join(placed.levels[depth] for depth in depths if depth < len(placed.levels)) or placed.model


def _by_model(models: Sequence[str], placed: _Placed) -> str:
    """A log that names no model may have one in its path."""
    if placed.model:
        return placed.model
    path = "/".join(placed.levels)
    for model in models:
        if re.search(rf"(?<![^\W_]){re.escape(model.rpartition('/')[2])}(?![^\W_]|\.\d)", path):
            return model
    return "-".join(placed.levels)


def _by_file_name(root: Path, placed: _Placed) -> str:
    """The path, without the words that name the benchmark."""
    name = "-".join((*subfolders(root, placed.log), placed.log.stem))
    for word in words_of(placed.benchmark):
        name = re.sub(rf"(?<![^\W_]){word}(?![^\W_])[-_. ]?", "", name)
    return name.strip("-_. ")


def _candidates(placed: Sequence[_Placed], naming: Callable[[_Placed], str], root: Path) -> list[DraftedCandidate]:
    by_name = defaultdict(list)
    for each in placed:
        by_name[naming(each) or root.name or "top"].append(each)
    candidates: dict[str, DraftedCandidate] = {}
    for name, group in by_name.items():
        for own_name, own in _by_model_if_mixed(name, group):
            for candidate in _without_clashes(own_name, own, root):
                unique = unique_name(candidate.name, candidates)
                candidates[unique] = candidate._replace(name=unique)
    return list(candidates.values())


def _by_model_if_mixed(name: str, placed: Sequence[_Placed]) -> Iterator[tuple[str, Sequence[_Placed]]]:
    """Formats name a model in different ways, so only two names in one format show two models."""
    models = {(each.log.kind.partition(":")[0], each.model) for each in placed if each.model}
    if len(models) == len(dict(models)):
        yield name, placed
        return
    for group in grouped(placed, lambda each: each.model):
        yield f"{name}-{group[0].model}".rstrip("-"), group


def _without_clashes(name: str, placed: Sequence[_Placed], root: Path) -> Iterator[DraftedCandidate]:
    paired = []
    for group in grouped(placed, lambda each: each.benchmark):
        logs = [each.log for each in group]
        if not overlap(logs):
            paired += logs
            continue
        for log in logs:
            yield DraftedCandidate("-".join((*log.folder.relative_to(root).parts, log.stem)), [log], "file")
    if paired:
        is_model = any(each.model == name and name not in each.levels for each in placed)
        yield DraftedCandidate(name, paired, "run" if is_model else "folder")
