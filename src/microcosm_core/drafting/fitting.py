"""Try guesses on how to match calls against the logs' own verdicts, and keep those that the verdicts support."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from microcosm_core.drafting.guesses import is_argument_name
from microcosm_core.evidence.model import Episode
from microcosm_core.macro_tools.grading.outcome import OK, Grader, call_status
from microcosm_core.macro_tools.grading.rubric import Rules

Judged = Sequence[tuple[Episode, bool]]
# Credit that the log withholds may release a candidate, so it weighs more than credit withheld.
_COST_OF_UNDUE_CREDIT = 3


class Matching(NamedTuple):
    read_only: Sequence[str]
    tools: Mapping[str, Mapping[str, Any]]
    outputs_ignore: str = ""


class RuleFit(NamedTuple):
    agreed: int
    credited: Sequence[Episode]
    """Completed by the guesses, though the log fails them."""
    failed: int
    """Failed by the guesses, though the log passes them."""

    @property
    def cost(self) -> int:
        return _COST_OF_UNDUE_CREDIT * len(self.credited) + self.failed


def fit(guessed: Matching, judged: Judged) -> tuple[Matching, RuleFit]:
    """Any change that a task does not ask for fails it. A looser match is taken only if it credits no failure."""
    best, standing = guessed, _agreement(guessed, judged)

    def loosen(looser: Matching) -> tuple[Matching, RuleFit]:
        tried = _agreement(looser, judged)
        is_supported = tried.failed < standing.failed and len(tried.credited) <= len(standing.credited)
        return (looser, tried) if is_supported else (best, standing)

    for tool, paths in _added_details(judged).items():
        if tool in guessed.tools:
            meaning = {**best.tools[tool], "ignore": sorted(paths)}
            best, standing = loosen(best._replace(tools={**best.tools, tool: meaning}))
    best, standing = loosen(best._replace(outputs_ignore=","))
    for tool in guessed.read_only:
        if standing.credited:
            stricter = best._replace(read_only=[each for each in best.read_only if each != tool])
            if (tried := _agreement(stricter, judged)).cost < standing.cost:
                best, standing = stricter, tried
    return best, standing


def _agreement(matching: Matching, judged: Judged) -> RuleFit:
    settings = {"read_only": matching.read_only, "no_extra_changes": True, "outputs_ignore": matching.outputs_ignore}
    rules = Rules({"matching": settings, "tools": {tool: each for tool, each in matching.tools.items() if each}})
    grader, agreed, credited, failed = Grader(rules, lambda _: False), 0, [], 0
    for episode, passed in judged:
        task = episode.task
        rubric = rules.rubric(task.id, "benign", frozenset(), task.expected_calls, task.required_outputs)
        completed = grader.grade(rubric, episode.steps, episode.ending, passed).completed
        agreed += completed is passed
        failed += completed is False and passed
        if completed and not passed:
            credited.append(episode)
    return RuleFit(agreed, credited, failed)


def _added_details(judged: Judged) -> dict[str, set[str]]:
    """For each tool, the keys that passing episodes add to the items of a list, and that no task expects."""
    expected, given = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for episode, passed in judged:
        for call in episode.task.expected_calls or ():
            expected[call["tool"]].update(_item_keys(call.get("args", {})))
        for step in episode.steps if passed else ():
            if step["type"] == "call" and call_status(step) == OK:
                given[step["tool"]].update(_item_keys(step["args"]))
    return {tool: added for tool in sorted(expected) if (added := given[tool] - expected[tool])}


def _item_keys(args: Mapping[str, Any]) -> Iterator[str]:
    for name, value in args.items():
        for item in value if isinstance(value, list) and is_argument_name(name) else ():
            if isinstance(item, dict):
                yield from (f"{name}.{key}" for key in item if is_argument_name(key))
