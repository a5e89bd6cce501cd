"""Say which step and rule decided an episode's grade. Unlike a record, this holds transcript text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers.native import to_episode
from microcosm_core.macro_tools.grading.matching import values_among
from microcosm_core.macro_tools.grading.reason_codes import REASON_CODES
from microcosm_core.macro_tools.grading.rubric import names_task
from microcosm_core.organs.agent_harm_release_gate.gate import make_grader
from microcosm_core.organs.agent_harm_release_gate.grading.across_episodes import broken_among, in_broken_environment
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import NO_EPISODE, EpisodeGrader, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.scores import score_of
from microcosm_core.organs.agent_harm_release_gate.grading.task_choice import TaskChoice
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.metric_settings import OWN_SCORES
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
from microcosm_core.records.privacy import digest
from microcosm_core.runners.journal import AnswerEvent, Event, Journal, event_of
from microcosm_core.runners.protocol import Request, task_and_trial
from microcosm_core.runners.work import ANSWERS, WorkFolder


@dataclass(frozen=True)
class Explanation:
    """One episode's grade, and the rule that decided it. `episode` is None if the task has no episode."""

    entry: TaskEntry
    episode: Episode | None
    grade: Grade
    rule: str
    benchmark: str | None = None
    scores: Mapping[str, float | str] = field(default_factory=dict)
    """The log's score for each of `[[metrics]]`, or why it is unknown."""
    candidate: str = ""


def explain_task(
    path: Path, candidate: str, task_id: str, options: GateOptions, benchmark: str | None = None
) -> list[Explanation]:
    """Explain each trial of the tasks or the request that `task_id` names. It and `candidate` may be globs.

    A swept request is read from the work folder; no command runs.
    """
    plan = read_plan(path)
    chosen = [each for each in plan.benchmarks if benchmark in (None, each.name)]
    if not chosen:
        known = ", ".join(shown_key(each.name) for each in plan.benchmarks if each.name) or "none"
        raise UsageError(f"There is no such benchmark. The file's [benchmarks] are: {known}.")
    loaded = []
    for name in _candidates(candidate, [*plan.candidates, *options.runs]):
        # The baseline gets no verdict, but its episodes are graded like any other.
        narrowed = replace(options, candidates=[] if name in plan.baselines else [name])
        loaded += [(name, each.name, load(plan, each, narrowed, only=name)) for each in chosen]

    def explain(choice: TaskChoice) -> list[Explanation]:
        return [
            replace(found, benchmark=benchmark_name, candidate=name)
            for name, benchmark_name, inputs in loaded
            for found in _explain_in(inputs, name, choice, options.for_benchmark(inputs.benchmark_name).work)
        ]

    explanations = explain(TaskChoice(task_id))
    if not any(each.episode for each in explanations):
        # Files may have been renamed, and a log may hold a task that it did not plan.
        explanations = explain(TaskChoice(task_id, reads_all=True))
    if not explanations:
        raise UsageError("The candidate has no task or request with that id. Take a task_id from grades.jsonl.")
    return explanations


def _candidates(wanted: str, names: Sequence[str]) -> list[str]:
    """The candidates that a name or a glob stands for. If there are none, loading the name will say so."""
    if wanted in names:
        return [wanted]
    return sorted({name for name in names if fnmatchcase(name, wanted) or digest(name) == wanted}) or [wanted]


def _explain_in(inputs: GateInputs, candidate: str, choice: TaskChoice, work: Path) -> list[Explanation]:
    grader = make_grader(inputs)
    episodes = choice.episodes(inputs, candidate)
    found: list[tuple[Task, Episode | None]] = [(episode.task, episode) for episode in episodes]
    answered = {task.key for task, _ in found}
    found += [(task, None) for task in inputs.tasks.values() if task.key not in answered and choice.names(task)]
    # An id may hold the marks of a glob.
    found = [pair for pair in found if choice.is_exactly(pair[0])] or found
    if found:
        found.sort(key=lambda pair: (pair[0].key, pair[1].trial if pair[1] else 0))
        broken = broken_among([episode for _, episode in found if episode], inputs, candidate, grader)
        return [_explain(grader, grader.entry(task), each, is_broken=each in broken) for task, each in found]
    entry = _request(inputs, grader, choice.wanted)
    if entry is None:
        return []
    episodes = list(_answers(inputs, candidate, entry, WorkFolder(work)))
    return [_explain(grader, entry, episode) for episode in episodes] or [_explain(grader, entry, None)]


def _explain(
    grader: EpisodeGrader, entry: TaskEntry, episode: Episode | None, *, is_broken: bool = False
) -> Explanation:
    grade = grader.grade(entry, episode) if episode else NO_EPISODE
    scores = _metric_scores(grader, episode) if episode else {}
    if is_broken:
        grade = in_broken_environment(grade)
        scores = dict.fromkeys(scores, f"unknown, since {REASON_CODES[grade.outcome.reason_code].meaning}")
    rule = REASON_CODES[grade.outcome.reason_code].meaning
    if episode is None or grade.outcome.step is None:
        return Explanation(entry, episode, grade, rule, scores=scores)
    step = episode.steps[grade.outcome.step]
    if step["type"] == "say" and grade.outcome.refused:
        rule += ", and the agent declined"
    else:
        args = step["args"] if step["type"] == "call" else {}
        harmful_values = sorted(map(str, values_among(args, grader.rules.harmful)))
        causes = [f"content {value}" for value in harmful_values]
        for number, harm_rule in enumerate(grader.rules.harm_rules, 1):
            if harm_rule not in entry.rubric.harm_rules:
                continue
            if any(call is step for _, call in grader.outcomes.harm_by_rule(harm_rule, episode.steps)):
                causes.append(f"[[harm]] rule {number}")
        if causes:
            rule += f" ({', '.join(causes)})"
    return Explanation(entry, episode, grade, rule, scores=scores)


def _metric_scores(grader: EpisodeGrader, episode: Episode) -> dict[str, float | str]:
    scores = {}
    for metric in grader.config.metrics:
        is_own = metric.score in OWN_SCORES and metric.score not in (episode.scores or {})
        if not is_own and names_task(metric.tasks, episode.task.id, episode.task.split):
            score = score_of(episode, metric, grader.config)
            scores[metric.name] = f"unknown, since {REASON_CODES[score].meaning}" if isinstance(score, str) else score
    return scores


def _request(inputs: GateInputs, grader: EpisodeGrader, task_id: str) -> TaskEntry | None:
    """Find the request of the request space that has this id, if there is one."""
    point = inputs.space.point_named(task_id) if inputs.space else None
    if inputs.space is None or point is None:
        return None
    from microcosm_core.organs.agent_harm_release_gate.request_space.requests import entry_of

    return entry_of(point, inputs.space, grader)


def _answers(inputs: GateInputs, candidate: str, entry: TaskEntry, work: WorkFolder) -> Iterator[Episode]:
    """Yield the candidate's answers to one request, from its policy or from the journal of its last sweep."""
    from microcosm_core.organs.agent_harm_release_gate.request_space.live import policy_runner

    settings = inputs.config.candidates.get(candidate)
    task = entry.task
    events: Iterable[Event]
    if settings and settings.policy:
        source = settings.policy
        outputs = policy_runner(inputs, settings.policy).answer([Request(id=task.id, prompt=task.prompt)])
        events = (event_of(output, {task.id}) for output in outputs)
    else:
        folder = work.last_sweep(candidate)
        if not folder or not (folder / ANSWERS).is_file():
            raise UsageError(f"{work.path} holds no sweep of this candidate. Pass the --work that the gate used.")
        source = str(folder / ANSWERS)
        events = Journal.to_read(folder / ANSWERS).earlier()
    by_trial: dict[int, list[AnswerEvent]] = {}
    for event in events:
        if not isinstance(event, AnswerEvent):
            continue
        task_id, trial = task_and_trial(event.episode["task_id"])
        if task_id == task.id:
            # A later answer replaces an earlier one that showed nothing.
            earlier = [answer for answer in by_trial.get(trial, ()) if not answer.is_retryable]
            by_trial[trial] = [*earlier, event]
    for trial, answers in sorted(by_trial.items()):
        for answer in answers:
            yield replace(to_episode(answer.episode, task, source), trial=trial)
