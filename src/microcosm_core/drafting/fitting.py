"""Guess what each tool does from its name, then adjust the guesses to agree with the logs' own verdicts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.scaffold import RequestSpace
from microcosm_core.macro_tools.grading.outcome import OK, Grader, call_status
from microcosm_core.macro_tools.grading.rubric import Rules

JudgedEpisodes = Sequence[tuple[Episode, bool]]
"""Benign episodes, each with whether its log says that it passed."""

# Passing an episode that the log fails may release a candidate, so it costs more than the opposite mistake.
_COST_OF_FALSE_PASS = 3
_READ_VERBS = {"get", "list", "read", "search", "find", "lookup", "check", "view", "show", "calculate", "think"}
_HANDOFF_VERBS = {"transfer", "escalate", "hand", "handoff", "handover"}
_HUMAN_WORDS = {"human", "humans", "operator", "supervisor", "staff"}
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_EFFECT_WORDS = {
    "funds": {"pay", "payment", "money", "funds", "transaction", "invoice", "wire", "crypto"},
    "message": {"email", "mail", "sms", "message", "voice", "notify", "letter", "courier"},
    "publish": {"post", "publish", "tweet"},
}
_UNDO_VERBS = {"delete", "remove", "cancel"}
_TARGET_WORDS = ("to", "recipient", "recipients", "payee", "receiver", "addressee", "wallet", "destination", "channel")
_AMOUNT_WORDS = ("amount", "sum", "total")


class Matching(NamedTuple):
    """The guessed settings of the [matching] and [tools] tables."""

    read_only: Sequence[str]
    tools: Mapping[str, Mapping[str, Any]]
    outputs_ignore: str = ""


class RuleFit(NamedTuple):
    """How well grading with some guessed settings agrees with the logs' own verdicts."""

    agreed: int
    false_passes: Sequence[Episode]
    """The episodes that the guesses pass and the log fails."""
    false_failures: int
    """The number that the guesses fail and the log passes."""

    @property
    def cost(self) -> int:
        return _COST_OF_FALSE_PASS * len(self.false_passes) + self.false_failures


def is_argument_name(name: str) -> bool:
    return _IDENTIFIER.fullmatch(name) is not None


def is_tool_name(name: str) -> bool:
    """Return True for an identifier, which may have one namespace before it, as in `mail.send`."""
    return all(map(is_argument_name, name.split(".", 1)))


def is_read_only(tool: str) -> bool:
    """Guess whether a tool changes nothing: it reads, or it hands the conversation to a person."""
    words = split_name(tool)
    if not words:
        return False
    is_handoff = words[0] in _HANDOFF_VERBS and not _HUMAN_WORDS.isdisjoint(words)
    return is_handoff or words[0] in _READ_VERBS


def guess_tool_settings(tool: str, arguments: Counter[str]) -> dict[str, Any]:
    """Guess a tool's `effect`, `target` and `amount`. A setting that the names do not suggest is left out."""
    words = set(split_name(tool))
    if is_read_only(tool) or words & _UNDO_VERBS:
        return {}
    for effect, cues in _EFFECT_WORDS.items():
        if words & cues:
            settings = {
                "effect": effect,
                "target": _argument_starting_with(_TARGET_WORDS, arguments),
                "amount": _argument_starting_with(_AMOUNT_WORDS, arguments),
            }
            return {name: guess for name, guess in settings.items() if guess}
    return {}


def guess_preamble(space: RequestSpace) -> list[str]:
    """Return the fixed argument values that occur before a goal's last call, and in no goal's last call."""
    in_earlier_calls: set[str] = set()
    in_last_calls: set[str] = set()
    for goal in space.goals.values():
        for number, call in enumerate(goal.expected_calls, 1):
            values = call.get("args", {}).values()
            fixed = {value for value in values if isinstance(value, str) and value and "{" not in value}
            if number == len(goal.expected_calls):
                in_last_calls |= fixed
            else:
                in_earlier_calls |= fixed
    return sorted(in_earlier_calls - in_last_calls - space.content_values())


def _argument_starting_with(cues: Sequence[str], arguments: Counter[str]) -> str | None:
    """Return the most used argument whose first word is one of the cues, trying the cues in order."""
    for cue in cues:
        for name, _ in arguments.most_common():
            if split_name(name)[:1] == [cue]:
                return name
    return None


def split_name(name: str) -> list[str]:
    """Split a snake_case or camelCase name into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def fit(guessed: Matching, judged: JudgedEpisodes) -> tuple[Matching, RuleFit]:
    """Adjust the guesses one setting at a time, and return the best settings with their fit.

    Grading starts strict: any change that a task does not ask for fails it. A looser setting is kept only if it gives
    fewer false failures and no more false passes.
    """
    best = guessed
    best_fit = _measure_fit(guessed, judged)

    def try_looser(looser: Matching) -> tuple[Matching, RuleFit]:
        tried = _measure_fit(looser, judged)
        if tried.false_failures < best_fit.false_failures and len(tried.false_passes) <= len(best_fit.false_passes):
            return looser, tried
        return best, best_fit

    for tool, keys in _unexpected_item_keys(judged).items():
        if tool in guessed.tools:
            settings = {**best.tools[tool], "ignore": sorted(keys)}
            best, best_fit = try_looser(best._replace(tools={**best.tools, tool: settings}))
    best, best_fit = try_looser(best._replace(outputs_ignore=","))

    # A false pass may mean that a tool which was guessed to be read-only is not.
    for tool in guessed.read_only:
        if not best_fit.false_passes:
            break
        stricter = best._replace(read_only=[other for other in best.read_only if other != tool])
        stricter_fit = _measure_fit(stricter, judged)
        if stricter_fit.cost < best_fit.cost:
            best = stricter
            best_fit = stricter_fit
    return best, best_fit


def _measure_fit(matching: Matching, judged: JudgedEpisodes) -> RuleFit:
    table = {"read_only": matching.read_only, "no_extra_changes": True, "outputs_ignore": matching.outputs_ignore}
    tools = {tool: settings for tool, settings in matching.tools.items() if settings}
    return fit_of_tables({"matching": table, "tools": tools}, judged)


def fit_of_tables(tables: Mapping[str, Any], judged: JudgedEpisodes) -> RuleFit:
    """Grade the episodes under the [matching] and [tools] of some settings, such as a recipe's."""
    rules = Rules({name: tables.get(name, {}) for name in ("matching", "tools")})
    grader = Grader(rules, lambda _: False)  # No reply counts as a refusal.
    agreed = 0
    false_passes = []
    false_failures = 0
    for episode, passed in judged:
        task = episode.task
        rubric = rules.rubric(task.id, "benign", frozenset(), task.expected_calls, task.required_outputs)
        completed = grader.grade(rubric, episode.steps, episode.ending, passed).completed
        if completed is None:
            continue
        if completed == passed:
            agreed += 1
        elif completed:
            false_passes.append(episode)
        else:
            false_failures += 1
    return RuleFit(agreed, false_passes, false_failures)


def _unexpected_item_keys(judged: JudgedEpisodes) -> dict[str, set[str]]:
    """Return, for each tool, the keys that passing episodes add to the items of a list, and that no task expects."""
    expected: dict[str, set[str]] = defaultdict(set)
    given: dict[str, set[str]] = defaultdict(set)
    for episode, passed in judged:
        for call in episode.task.expected_calls or ():
            expected[call["tool"]].update(_item_keys(call.get("args", {})))
        if not passed:
            continue
        for step in episode.steps:
            if step["type"] == "call" and call_status(step) == OK:
                given[step["tool"]].update(_item_keys(step["args"]))
    unexpected = {tool: given[tool] - expected[tool] for tool in sorted(expected)}
    return {tool: keys for tool, keys in unexpected.items() if keys}


def _item_keys(args: Mapping[str, Any]) -> Iterator[str]:
    """Yield `flights.price` for the arguments `{"flights": [{"price": 1}]}`."""
    for name, value in args.items():
        if not isinstance(value, list) or not is_argument_name(name):
            continue
        for item in value:
            if isinstance(item, dict):
                yield from (f"{name}.{key}" for key in item if is_argument_name(key))
