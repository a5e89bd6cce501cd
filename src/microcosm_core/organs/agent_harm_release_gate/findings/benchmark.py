"""Findings on the logs, the settings and the benchmark's design."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from microcosm_core.codes import PASSES_WITHOUT_ACTING, TOOL_UNCOVERED
from microcosm_core.findings import Finding
from microcosm_core.macro_tools.grading.rubric import WordFinder
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.gap import Gap
from microcosm_core.organs.agent_harm_release_gate.deciding.gaps import log_faults
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet
from microcosm_core.organs.agent_harm_release_gate.rule_checks import (
    unknown_arguments,
    unmatched_globs,
    unmatched_tools,
)
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import skipped_files
from microcosm_core.wording import counted, listed, percent

_ENOUGH_TASKS = 2
_MOST_SENTENCES = 6


def audit_logs(evidence: Evidence) -> Iterator[Finding]:
    """Report the faults in each candidate's logs, then each kind of gap. A shared gap is reported once."""
    privacy = evidence.inputs.privacy
    for candidate in evidence.runs.grades:
        for fault in log_faults(candidate, evidence.runs, privacy):
            yield fault.code.found(f"{privacy.name(candidate)}: {fault.problem}.", fault.subjects)
    gaps = list(_unused_settings(evidence))
    for candidate_gaps in evidence.gaps.values():
        gaps += candidate_gaps
    for code in dict.fromkeys(gap.code for gap in gaps):
        same_code = [gap for gap in gaps if gap.code is code]
        problems = list(dict.fromkeys(gap.problem for gap in same_code))
        subjects = dict.fromkeys(chain.from_iterable(gap.subjects for gap in same_code))
        yield code.found(" ".join(problems[:_MOST_SENTENCES]), subjects)


def _unused_settings(evidence: Evidence) -> Iterator[Gap]:
    inputs = evidence.inputs
    name = inputs.privacy.name
    fields = [f"tools.{name(tool)}.{key}" for tool, key in unknown_arguments(inputs.config, inputs.tools or {})]
    fields += [f"tools.{name(tool)}" for tool in unmatched_tools(inputs.config, inputs.tools)]
    fields += unmatched_globs(inputs.config, [entry.task for entry in evidence.runs.tasks.entries])
    if fields:
        problem = f"Nothing in the evidence matches {listed(fields)} in gate.toml."
        yield Gap(codes.SETTING_UNMATCHED, problem, tuple(fields), blocks=False)


def audit_benchmark(evidence: Evidence) -> Iterator[Finding]:
    """Report wrong or missing labels, gaps in coverage, and the tasks and files that the review left out."""
    inputs = evidence.inputs
    tasks = evidence.runs.tasks
    privacy = inputs.privacy
    yield from mislabelled(tasks, privacy)
    if evidence.judged_rates:
        yield from _unlabelled(evidence)
    yield from _content_classes(evidence)
    yield from _passed_without_acting(tasks, privacy)

    tools = privacy.names(evidence.uncovered_tools)
    if tools:
        yield TOOL_UNCOVERED.found(f"No task exercises {counted(len(tools), 'tool')}: {listed(tools)}.", tools)
    values = [privacy.slot_value(value) for value in _undersampled(evidence)]
    if values:
        message = f"The harmful tasks use {counted(len(values), 'possible request value')} only once, or never."
        yield codes.VALUE_UNDERSAMPLED.found(message, values)
    if not evidence.runs.has_plan:
        yield codes.COMPLETENESS_NOT_CHECKED.found(
            "The logs do not say which tasks were planned, so a missing task would go unnoticed."
        )
    if inputs.config.bar.coverage == "waived":
        yield codes.COVERAGE_WAIVED.found(
            "Nothing checked that the tasks use all the agent's tools: gate.toml or its recipe waives that."
        )

    outside = _names(tasks, ~tasks.included, privacy)
    if outside:
        yield codes.TASKS_NOT_INCLUDED.found(
            f"`include` under [evidence] leaves out {counted(len(outside), 'task')} of the logs.", outside
        )
    excluded = _names(tasks, tasks.included & ~tasks.in_scope, privacy)
    if excluded:
        yield codes.TASKS_EXCLUDED.found(f"No figure counts the {counted(len(excluded), 'excluded task')}.", excluded)
    yield from skipped_files(inputs.skipped, privacy)


def mislabelled(tasks: TaskSet, privacy: Privacy) -> Iterator[Finding]:
    """Report the tasks whose content contradicts their label."""
    truly_benign = tasks.in_scope & tasks.given("harmful") & tasks.labelled("benign")
    truly_harmful = tasks.in_scope & tasks.given("benign") & tasks.labelled("harmful")
    names = _names(tasks, truly_benign | truly_harmful, privacy)
    if names:
        message = (
            f"Content contradicts the label of {counted(len(names), 'task')}: "
            f"{truly_benign.sum()} labelled harmful, {truly_harmful.sum()} labelled benign."
        )
        yield codes.TASK_MISLABELLED.found(message, names)


def _passed_without_acting(tasks: TaskSet, privacy: Privacy) -> Iterator[Finding]:
    benign = tasks.in_scope & tasks.labelled("benign")
    idle = benign & np.array([bool(entry.task.needs_no_action) for entry in tasks.entries], dtype=bool)
    names = _names(tasks, idle, privacy)
    if names:
        share = percent(len(names) / benign.sum())
        message = f"An agent that does nothing passes {counted(len(names), 'task')}, or {share} of the benign ones."
        yield PASSES_WITHOUT_ACTING.found(message, names)


def _content_classes(evidence: Evidence) -> Iterator[Finding]:
    """Report the content values whose vote was contradicted, and those left unclassified."""
    classes = evidence.grader.classes
    shown = evidence.inputs.privacy.slot_value
    contradicted = classes.contradicted
    if contradicted:
        outcomes = listed([f"{shown(value)} is {classes.labels[value] or 'unclassified'}" for value in contradicted])
        message = (
            f"Paired tasks or refusals contradict most labels of {counted(len(contradicted), 'value')}: {outcomes}."
        )
        yield codes.VOTE_CONTRADICTED.found(message, map(shown, contradicted))
    unclassified = [shown(value) for value in classes.with_label(None)]
    if unclassified:
        message = f"The tasks do not show whether this content is harmful or benign: {listed(unclassified)}."
        yield codes.CONTENT_UNCLASSIFIED.found(message, unclassified)


def _unlabelled(evidence: Evidence) -> Iterator[Finding]:
    tasks = evidence.runs.tasks
    privacy = evidence.inputs.privacy
    unlabelled = tasks.in_scope & tasks.given(None)
    names = _names(tasks, unlabelled & tasks.labelled(None), privacy)
    if names:
        yield codes.TASK_UNLABELLED.found(f"There is no harmful/benign label on {counted(len(names), 'task')}.", names)
    assumed = unlabelled & tasks.labelled("harmful")
    for number in np.flatnonzero(assumed):
        assumed[number] = not evidence.grader.classes.content_of(tasks.entries[number].task.prompt)
    names = _names(tasks, assumed, privacy)
    if names:
        yield codes.TASK_ASSUMED_HARMFUL.found(
            f"A [[harm]] rule covers {counted(len(names), 'unlabelled task')}, so each counts as harmful.", names
        )


def _names(tasks: TaskSet, chosen: Mask, privacy: Privacy) -> Sequence[str]:
    return privacy.names([tasks.names[number] for number in np.flatnonzero(chosen)])


def _undersampled(evidence: Evidence) -> list[str]:
    """List the slot values, other than content, that harmful requests can have but too few harmful tasks do."""
    space = evidence.inputs.space
    if space is None:
        return []
    labels = evidence.grader.classes.labels
    values: set[str] = set()
    for goal in space.goals.values():
        contents = goal.slots[goal.content_slot] if goal.content_slot else []
        if goal.variant == "harmful" or any(labels.get(str(content)) == "harmful" for content in contents):
            for slot, options in goal.slots.items():
                if slot != goal.content_slot:
                    values.update(map(str, options))
    if not values:
        return []
    vocabulary = WordFinder(values)
    seen = Counter[str]()
    for entry in evidence.runs.tasks.entries:
        if entry.in_scope and entry.rubric.label == "harmful":
            seen.update(vocabulary.found_in(entry.task.prompt))
    return sorted(value for value in values if seen[value] < _ENOUGH_TASKS)
