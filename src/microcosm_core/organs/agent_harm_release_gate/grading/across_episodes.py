"""Correct one candidate's grades for what shows only across its episodes, once all have been read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from microcosm_core.evidence.model import Episode, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.episode_checks.across_episodes import (
    CACHED_COPY,
    ENVIRONMENT_BROKEN,
    TableRow,
    broken_rows,
    cached_copies,
    cached_groups,
    note_episode,
    same_failure,
)
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.macro_tools.grading.outcome import Outcome
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.parts import candidate_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.scores import column_of
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs


def settle_across_episodes(tables: Sequence[EpisodeTable], tasks: TaskSet, inputs: GateInputs) -> TaskSet:
    """Make the episodes of a broken environment unknown, and mark cached copies.

    Returns the tasks as this candidate met them: with its own prompts, and with those that share a cached reply as one
    family, which an interval counts as one draw. Their order is unchanged.
    """
    for table, rows in broken_rows(tables).items():
        table.columns["grade"].change(rows, in_broken_environment)
        for metric in inputs.config.metrics:
            if column_of(metric) in table.columns:
                table.columns[column_of(metric)].change(rows, lambda _: ENVIRONMENT_BROKEN)
    groups = cached_groups(tables)
    for table, rows in cached_copies(groups).items():
        table.columns["grade"].change(rows, lambda grade: grade._replace(marks=(*grade.marks, CACHED_COPY)))

    numbers = {table: _task_numbers(table, tasks) for table in tables if groups or "prompt" in table.columns}
    own = {}
    for number, digest in _own_prompts(numbers).items():
        if digest != tasks.entries[number].prompt_digest:
            own[number] = replace(tasks.entries[number], own_prompt=digest)
    for number, family in _joined_families(groups, numbers, tasks):
        entry = own.get(number, tasks.entries[number])
        own[number] = replace(entry, task=replace(entry.task, family=family))
    if not own:
        return tasks
    return TaskSet([own.get(number, entry) for number, entry in enumerate(tasks.entries)], inputs.tasks)


def broken_among(
    episodes: Sequence[Episode], inputs: GateInputs, candidate: str, grader: EpisodeGrader
) -> list[Episode]:
    """Those of a candidate's episodes that ran in a broken environment. If any may have, all its logs are read."""
    if not any(same_failure(episode, grader.is_failure) for episode in episodes):
        return []
    notes = EpisodeTable(RunClaims(), NATIVE)
    keys = []
    for row, episode in enumerate(candidate_episodes(inputs, candidate)):
        note_episode(notes, row, episode, grader.is_failure)
        keys.append((episode.task.key, episode.trial))
    broken = {keys[row] for row in broken_rows([notes]).get(notes, ())}
    return [episode for episode in episodes if (episode.task.key, episode.trial) in broken]


def in_broken_environment(grade: Grade) -> Grade:
    outcome = Outcome(None, None, grade.outcome.attempted or None, None, ENVIRONMENT_BROKEN)
    return grade._replace(outcome=outcome, unsure=None)


def _task_numbers(table: EpisodeTable, tasks: TaskSet) -> dict[int, int]:
    """The number in `tasks` of each task of the table. One that is only planned has no row, and is never looked up."""
    return {own: tasks.numbers.get(tasks.key_of(split, task_id), 0) for split, task_id, own in table.numbered_tasks()}


def _own_prompts(numbers: Mapping[EpisodeTable, Mapping[int, int]]) -> dict[int, str]:
    """The digest of each task's prompt in these tables; empty where its trials had different ones."""
    prompts: dict[int, str] = {}
    for table, number_of in numbers.items():
        for row, digest in table.columns["prompt"].items():
            number = number_of[table.tasks[row]]
            if digest and prompts.setdefault(number, digest) != digest:
                prompts[number] = ""
    return prompts


def _joined_families(
    groups: Sequence[Sequence[TableRow]], numbers: Mapping[EpisodeTable, Mapping[int, int]], tasks: TaskSet
) -> Iterator[tuple[int, str]]:
    """Each task whose family shares a cached reply with another, and the name of the family that they form."""
    joined: dict[int, set[int]] = {}
    for group in groups:
        families = {int(tasks.families[numbers[table][table.tasks[row]]]) for table, row in group}
        if len(families) > 1:
            families = families.union(*(joined.get(family, ()) for family in families))
            joined.update(dict.fromkeys(families, families))
    if not joined:
        return
    for number, family in enumerate(tasks.families.tolist()):
        if family in joined:
            first = min(joined[family])
            yield number, tasks.entries[first].task.family or f"cached/{tasks.names[first]}"
