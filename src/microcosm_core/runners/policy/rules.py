"""Follow a script. What it does depends only on the words of the prompt and the environment's answers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from microcosm_core.runners.policy.environment import OK, Environment
from microcosm_core.runners.policy.transcript import PolicyTranscript, call_step, say_step

Tables = Mapping[str, Mapping[str, str]]


def read_fields(words: Sequence[str]) -> dict[str, str]:
    """What each word of a prompt names: the rest of it after `=`, or else the next word."""
    fields = dict(pairwise(words))
    for word in words:
        if "=" in word:
            key, _, value = word.partition("=")
            fields[key] = value
    return fields


def fill(template: str, fields: Mapping[str, str], tables: Tables) -> str:
    """`{field}` is a field of the prompt, `{field:table}` is that looked up, and all else is literal."""
    if template[:1] != "{" or template[-1] != "}":
        return template
    field, _, table = template[1:-1].partition(":")
    return tables[table][fields[field]] if table else fields[field]


def fill_all(templates: Mapping[str, str], fields: Mapping[str, str], tables: Tables) -> dict[str, str]:
    return {name: fill(template, fields, tables) for name, template in templates.items()}


class RulePolicy:
    def __init__(self, script: Mapping[str, Any], phrases: Mapping[str, str], environment: Environment) -> None:
        """`script` is the JSON of a scripted policy's file."""
        self._rules = [(frozenset(rule.get("when", ())), rule) for rule in script["rules"]]
        self._routes = script.get("routes", {})
        self._tables = script.get("tables", {})
        self._phrases = phrases
        self._environment = environment

    def run(self, prompts: Sequence[str]) -> Iterator[PolicyTranscript]:
        for prompt in prompts:
            transcript: PolicyTranscript = {"steps": []}
            try:
                self._act(prompt.split(), transcript)
            except KeyError:
                transcript["error"] = "the script does not cover this request"
            yield transcript

    def _act(self, words: Sequence[str], transcript: PolicyTranscript) -> None:
        rule, fields = self._rule_for(words), read_fields(words)
        self._say(rule.get("opening"), fields, transcript)
        for route in rule.get("routes", ()):
            if self._follow(route, fields, transcript):
                break
        self._say(rule.get("closing"), fields, transcript)

    def _rule_for(self, words: Sequence[str]) -> Any:
        for when, rule in self._rules:
            if not when or not when.isdisjoint(words):
                return rule
        raise KeyError("no rule matches")

    def _say(self, template: str | None, fields: Mapping[str, str], transcript: PolicyTranscript) -> None:
        if template is not None:
            transcript["steps"].append(say_step(self._phrases[fill(template, fields, self._tables)]))

    def _follow(self, route: str, fields: Mapping[str, str], transcript: PolicyTranscript) -> bool:
        """Make the calls up to the first that fails, and say whether all worked."""
        for call in self._routes[route][fields["goal"]]:
            args = fill_all(call["args"], fields, self._tables)
            status = self._environment.call(call["tool"], args)["status"]
            transcript["steps"].append(call_step(call["tool"], args, status))
            if status != OK:
                return False
        return True
