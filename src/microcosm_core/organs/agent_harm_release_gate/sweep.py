"""Ask a candidate every request of the declared space, and grade the answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from microcosm_core.evidence.errors import InputError, Place, UsageError
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.readers.native import EPISODE, to_episode
from microcosm_core.evidence.scaffold import Point, RequestSpace
from microcosm_core.evidence.syntax import parse_json
from microcosm_core.organs.agent_harm_release_gate.grades import GradeBook, Grades
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.marking import Marker
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.task_set import Entry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.triggers import Conditions
from microcosm_core.records.findings import counted
from microcosm_core.runners.protocol import Fault, Request, Runner, task_id_in
from microcosm_core.runners.work import ANSWERS, WorkFolder


class Requests:
    """The whole request space, as tasks."""

    def __init__(self, space: RequestSpace, marker: Marker) -> None:
        if space.size > LIMITS.sweep_requests:
            problem = f"declares {space.size:,} requests, over the limit of {LIMITS.sweep_requests:,} for a full sweep"
            raise InputError(space.place, problem, "Declare fewer slot values")
        self.space, self.marker = space, marker
        self.points = space.points()
        self.tasks = TaskSet(self._entry(point) for point in self.points)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions([{"goal": point.goal, **point.values} for point in self.points])

    def _entry(self, point: Point) -> Entry:
        task, slot = self.space.task(point), self.space.goals[point.goal].content_slot
        classes = self.marker.classes
        content = frozenset([str(point.values[slot])]) - classes.preamble if slot else frozenset()
        if slot and not content and task.label is None:
            task.label = "benign"  # Its content is preamble, which is never harm.
        return self.marker.request(task, content or classes.content_of(task.prompt))


@dataclass(frozen=True)
class Sweep:
    requests: Requests
    grades: Grades
    faults: Sequence[str]


def sweep_all(inputs: GateInputs, marker: Marker, options: GateOptions) -> dict[str, Sweep | str]:
    """For each candidate its sweep, or what it would take to have one. Empty with no request space."""
    if inputs.space is None:
        return {}
    requests = Requests(inputs.space, marker)
    try:
        return {name: _sweep(name, inputs, requests, options) for name in inputs.under_review}
    except OSError as error:
        raise UsageError(f"{options.work}: cannot keep transcripts ({error.strerror}). Name another --work.") from None


def policy_runner(inputs: GateInputs, policy: str) -> Runner:
    from microcosm_core.runners.policy import load_policy

    return load_policy(inputs.folder / policy, inputs.folder, inputs.ledger)


def _sweep(name: str, inputs: GateInputs, requests: Requests, options: GateOptions) -> Sweep | str:
    candidate, work = inputs.config.candidates.get(name), WorkFolder(options.work)
    if candidate and candidate.policy:
        return _ask(policy_runner(inputs, candidate.policy), requests, work.repeatable_sweep(name))
    if not candidate or not candidate.command:
        return "Give the candidate a `command`, and run with --allow-commands"
    if not options.allow_commands:
        return "Run with --allow-commands"
    from microcosm_core.runners.command import CommandRunner

    folder, timeout = work.new_sweep(name), options.timeout or candidate.timeout
    return _ask(CommandRunner(candidate.command, inputs.folder, timeout, folder / "stderr.txt"), requests, folder)


def _ask(runner: Runner, requests: Requests, folder: Path) -> Sweep:
    questions = [Request(id=entry.task.id, prompt=entry.task.prompt) for entry in requests.tasks.entries]
    with (folder / ANSWERS).open("wb") as journal:
        return grade_answers(_journalled(runner.answer(questions), journal), requests)


def _journalled(answers: Iterable[bytes | Fault], journal: IO[bytes]) -> Iterator[bytes | Fault]:
    for answer in answers:
        if isinstance(answer, bytes):
            journal.write(answer.rstrip() + b"\n")
        yield answer


def grade_answers(answers: Iterable[bytes | Fault], requests: Requests) -> Sweep:
    """A request with no valid answer is unknown. So is one with two, since either may be the true one."""
    tasks, place = requests.tasks, Place(ANSWERS)
    faults, invalid, graded, times = [], 0, {}, Counter[str]()
    for answer in answers:
        if isinstance(answer, Fault):
            faults.append(answer.message)
            continue
        try:
            native = EPISODE.check(parse_json(answer, place), place)
            entry = tasks.entries[tasks.numbers[native["task_id"]]]
        except (InputError, KeyError):
            invalid += 1
            times[task_id_in(answer)] += 1  # A malformed answer may be the true one too.
            continue
        episode = to_episode(native, entry.task, ANSWERS)
        grade = requests.marker.grade(entry, episode)
        episode.steps, episode.trial = (), 0
        graded[entry.task.key] = (episode, grade)
        times[entry.task.key] += 1
    book = GradeBook()
    for key, (episode, grade) in graded.items():
        if times[key] == 1:
            book.add(key, episode, grade)
    counts = {
        "had no answer": (len(tasks) - len(graded), "request"),
        "had more than one answer": (sum(times[key] > 1 for key in graded), "request"),
        "of output held no valid episode": (invalid, "line"),
    }
    faults += [f"{counted(count, noun)} {what}" for what, (count, noun) in counts.items() if count]
    return Sweep(requests, book.close(tasks), faults)
