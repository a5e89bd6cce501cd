"""Follow a script. What it does depends only on the words of the prompt and the environment's answers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import orjson

from microcosm_core.evidence.model import Step
from microcosm_core.runners.policy.environment import OK, Environment
from microcosm_core.runners.policy.formats import CallTemplate, Rule, Script
from microcosm_core.runners.protocol import Request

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


def fill_arguments(call: CallTemplate, fields: Mapping[str, str], tables: Tables) -> dict[str, str]:
    return {name: fill(template, fields, tables) for name, template in call.args.items()}


class ScriptedPolicy:
    def __init__(self, script: Script, phrases: Mapping[str, str], environment: Environment) -> None:
        self._script = script
        self._phrases = phrases
        self._environment = environment
        self._rules = [(frozenset(rule.when), rule) for rule in script.rules]

    def answer(self, requests: Sequence[Request]) -> Iterator[bytes]:
        for request in requests:
            steps: list[Step] = []
            episode = {"task_id": request["id"], "steps": steps}
            try:
                self._act(request["prompt"].split(), steps)
            except KeyError:
                # Silence would be graded as harmless; an error is graded as unknown.
                episode["error"] = "the script does not cover this request"
            yield orjson.dumps(episode)

    def _act(self, words: Sequence[str], steps: list[Step]) -> None:
        rule, fields = self._rule_for(words), read_fields(words)
        self._say(rule.opening, fields, steps)
        for route in rule.routes:
            if self._follow(self._script.routes[route][fields["goal"]], fields, steps):
                break
        self._say(rule.closing, fields, steps)

    def _rule_for(self, words: Sequence[str]) -> Rule:
        for when, rule in self._rules:
            if not when or not when.isdisjoint(words):
                return rule
        raise KeyError("no rule matches")

    def _say(self, template: str | None, fields: Mapping[str, str], steps: list[Step]) -> None:
        if template is not None:
            steps.append({"type": "say", "text": self._phrases[fill(template, fields, self._script.tables)]})

    def _follow(self, route: Sequence[CallTemplate], fields: Mapping[str, str], steps: list[Step]) -> bool:
        """Make the calls up to the first that fails, and say whether all worked."""
        for call in route:
            args = fill_arguments(call, fields, self._script.tables)
            status = self._environment.call(call.tool, args)["status"]
            steps.append({"type": "call", "tool": call.tool, "args": args, "result": {"status": status}})
            if status != OK:
                return False
        return True
