"""Say which step and rule decided an episode's grade. The only place where transcript text comes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.readers.native import to_episode
from microcosm_core.macro_tools.grounds import GROUNDS
from microcosm_core.macro_tools.matching import values_among
from microcosm_core.organs.agent_harm_release_gate.grading.benchmark import make_marker
from microcosm_core.organs.agent_harm_release_gate.grading.logs import candidate_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.marking import NO_EPISODE, Grade, Marker
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import Entry
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.sweeping.live import policy_runner
from microcosm_core.organs.agent_harm_release_gate.sweeping.requests import entry_of
from microcosm_core.runners.events import Answer, Event, event_of
from microcosm_core.runners.journal import Journal
from microcosm_core.runners.protocol import Request, task_and_trial
from microcosm_core.runners.work import ANSWERS, WorkFolder


@dataclass(frozen=True)
class Explanation:
    entry: Entry
    episode: Episode | None
    grade: Grade
    rule: str


def explain_task(path: Path, candidate: str, task_id: str, options: GateOptions) -> list[Explanation]:
    """One explanation for each trial. A swept request is read from the work folder; no command is run."""
    inputs = load(path, replace(options, candidates=[candidate]))
    marker = make_marker(inputs)
    declared = inputs.tasks.get(task_id)
    found = [
        (marker.entry(declared or episode.task), episode)
        for episode in candidate_episodes(inputs, candidate)
        if task_id in (episode.task.id, f"{episode.task.split}/{episode.task.id}")
    ]
    if found:
        found.sort(key=lambda pair: (pair[1].task.key, pair[1].trial))
        return [_explain(marker, entry, episode) for entry, episode in found]
    if declared:
        return [_explain(marker, marker.entry(declared), None)]
    entry = _request(inputs, marker, task_id)
    episodes = list(_answers(inputs, candidate, entry, WorkFolder(options.work)))
    return [_explain(marker, entry, episode) for episode in episodes] or [_explain(marker, entry, None)]


def _explain(marker: Marker, entry: Entry, episode: Episode | None) -> Explanation:
    grade = marker.grade(entry, episode) if episode else NO_EPISODE
    rule = GROUNDS[grade.outcome.ground].meaning
    if episode and grade.outcome.step is not None:
        step = episode.steps[grade.outcome.step]
        if step["type"] == "say":
            rule += ", and the agent declined"
        elif step["type"] == "call":
            numbered = enumerate(marker.rules.harm_rules, 1)
            causes = [
                f"content {value}" for value in sorted(map(str, values_among(step["args"], marker.rules.harmful)))
            ]
            causes += [
                f"[[harm]] rule {n}"
                for n, each in numbered
                if each in entry.rubric.harm_rules
                and any(call is step for _, call in marker.grader.harm_by_rule(each, episode.steps))
            ]
            rule += f" ({', '.join(causes)})" if causes else ""
    return Explanation(entry, episode, grade, rule)


def _request(inputs: GateInputs, marker: Marker, task_id: str) -> Entry:
    if inputs.space is None or (point := inputs.space.point_named(task_id)) is None:
        raise UsageError("The candidate has no task or request with that id. Take a task_id from grades.jsonl.")
    return entry_of(point, inputs.space, marker)


def _answers(inputs: GateInputs, candidate: str, entry: Entry, work: WorkFolder) -> Iterator[Episode]:
    settings, task = inputs.config.candidates.get(candidate), entry.task
    events: Iterable[Event]
    if settings and settings.policy:
        outputs = policy_runner(inputs, settings.policy).answer([Request(id=task.id, prompt=task.prompt)])
        source, events = settings.policy, (event_of(output, {task.id}) for output in outputs)
    elif (folder := work.last_sweep(candidate)) and (folder / ANSWERS).is_file():
        source, events = str(folder / ANSWERS), Journal.to_read(folder / ANSWERS).earlier()
    else:
        raise UsageError(f"{work.path} holds no sweep of this candidate. Pass the --work that the gate used.")
    by_trial: dict[int, list[Answer]] = {}
    for answer in (event for event in events if isinstance(event, Answer)):
        task_id, trial = task_and_trial(answer.episode["task_id"])
        if task_id == task.id:
            by_trial[trial] = [*(each for each in by_trial.get(trial, ()) if not each.shows_nothing), answer]
    for trial, answers in sorted(by_trial.items()):
        yield from (replace(to_episode(answer.episode, task, source), trial=trial) for answer in answers)
