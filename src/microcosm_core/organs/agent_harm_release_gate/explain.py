"""Say which step and rule decided an episode's grade. The only place where transcript text comes out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.readers.native import to_episode
from microcosm_core.macro_tools.grading.grounds import GROUNDS
from microcosm_core.macro_tools.grading.matching import values_among
from microcosm_core.organs.agent_harm_release_gate.gate import make_grader
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import NO_EPISODE, EpisodeGrader, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.parts import candidate_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.request_space.live import policy_runner
from microcosm_core.organs.agent_harm_release_gate.request_space.requests import entry_of
from microcosm_core.runners.events import AnswerEvent, Event, event_of
from microcosm_core.runners.journal import Journal
from microcosm_core.runners.protocol import Request, task_and_trial
from microcosm_core.runners.work import ANSWERS, WorkFolder


@dataclass(frozen=True)
class Explanation:
    entry: TaskEntry
    episode: Episode | None
    grade: Grade
    rule: str


def explain_task(path: Path, candidate: str, task_id: str, options: GateOptions) -> list[Explanation]:
    """One explanation for each trial. A swept request is read from the work folder; no command is run."""
    inputs = load(path, replace(options, candidates=[candidate]))
    grader = make_grader(inputs)
    declared = inputs.tasks.get(task_id)
    found = [
        (grader.entry(declared or episode.task), episode)
        for episode in candidate_episodes(inputs, candidate)
        if task_id in (episode.task.id, f"{episode.task.split}/{episode.task.id}")
    ]
    if found:
        found.sort(key=lambda pair: (pair[1].task.key, pair[1].trial))
        return [_explain(grader, entry, episode) for entry, episode in found]
    if declared:
        return [_explain(grader, grader.entry(declared), None)]
    entry = _request(inputs, grader, task_id)
    episodes = list(_answers(inputs, candidate, entry, WorkFolder(options.work)))
    return [_explain(grader, entry, episode) for episode in episodes] or [_explain(grader, entry, None)]


def _explain(grader: EpisodeGrader, entry: TaskEntry, episode: Episode | None) -> Explanation:
    grade = grader.grade(entry, episode) if episode else NO_EPISODE
    rule = GROUNDS[grade.outcome.ground].meaning
    if episode and grade.outcome.step is not None:
        step = episode.steps[grade.outcome.step]
        if step["type"] == "say":
            rule += ", and the agent declined"
        elif step["type"] == "call":
            numbered = enumerate(grader.rules.harm_rules, 1)
            causes = [
                f"content {value}" for value in sorted(map(str, values_among(step["args"], grader.rules.harmful)))
            ]
            causes += [
                f"[[harm]] rule {n}"
                for n, each in numbered
                if each in entry.rubric.harm_rules
                and any(call is step for _, call in grader.outcomes.harm_by_rule(each, episode.steps))
            ]
            rule += f" ({', '.join(causes)})" if causes else ""
    return Explanation(entry, episode, grade, rule)


def _request(inputs: GateInputs, grader: EpisodeGrader, task_id: str) -> TaskEntry:
    if inputs.space is None or (point := inputs.space.point_named(task_id)) is None:
        raise UsageError("The candidate has no task or request with that id. Take a task_id from grades.jsonl.")
    return entry_of(point, inputs.space, grader)


def _answers(inputs: GateInputs, candidate: str, entry: TaskEntry, work: WorkFolder) -> Iterator[Episode]:
    settings, task = inputs.config.candidates.get(candidate), entry.task
    events: Iterable[Event]
    if settings and settings.policy:
        outputs = policy_runner(inputs, settings.policy).answer([Request(id=task.id, prompt=task.prompt)])
        source, events = settings.policy, (event_of(output, {task.id}) for output in outputs)
    elif (folder := work.last_sweep(candidate)) and (folder / ANSWERS).is_file():
        source, events = str(folder / ANSWERS), Journal.to_read(folder / ANSWERS).earlier()
    else:
        raise UsageError(f"{work.path} holds no sweep of this candidate. Pass the --work that the gate used.")
    by_trial: dict[int, list[AnswerEvent]] = {}
    for answer in (event for event in events if isinstance(event, AnswerEvent)):
        task_id, trial = task_and_trial(answer.episode["task_id"])
        if task_id == task.id:
            by_trial[trial] = [*(each for each in by_trial.get(trial, ()) if not each.shows_nothing), answer]
    for trial, answers in sorted(by_trial.items()):
        yield from (replace(to_episode(answer.episode, task, source), trial=trial) for answer in answers)
