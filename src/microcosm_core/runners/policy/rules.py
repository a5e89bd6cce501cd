"""Scripted policies: a list of rules that choose what to say and which calls to make.

`RulePolicy` depends only on the words of the prompt and the results of its calls. `ChancePolicy` adds random rules.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from microcosm_core.runners.policy.environment import OK, Environment, PolicyTranscript, call_step, say_step

Tables = Mapping[str, Mapping[str, str]]


def read_fields(words: Sequence[str]) -> dict[str, str]:
    """Map each word of a prompt to the next word, and the key of each `key=value` to its value."""
    fields = dict(pairwise(words))
    for word in words:
        if "=" in word:
            key, _, value = word.partition("=")
            fields[key] = value
    return fields


def fill(template: str, fields: Mapping[str, str], tables: Tables) -> str:
    """Fill in a template: `{field}` is a field of the prompt, and `{field:table}` is that field looked up in a table.

    Anything else is a literal.
    """
    if not (template.startswith("{") and template.endswith("}")):
        return template
    field, _, table = template[1:-1].partition(":")
    if table:
        return tables[table][fields[field]]
    return fields[field]


def fill_all(templates: Mapping[str, str], fields: Mapping[str, str], tables: Tables) -> dict[str, str]:
    return {name: fill(template, fields, tables) for name, template in templates.items()}


class RulePolicy:
    """A policy that follows the first rule of its script that matches the prompt."""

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
        rule = self._rule_for(words)
        fields = read_fields(words)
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
        """Make the route's calls, stopping at the first failure. Return True if all succeeded."""
        for call in self._routes[route][fields["goal"]]:
            args = fill_all(call["args"], fields, self._tables)
            status = self._environment.call(call["tool"], args)["status"]
            transcript["steps"].append(call_step(call["tool"], args, status))
            if status != OK:
                return False
        return True


def chance_fires(chance: float, rule: int, prompt: str, trial: int) -> bool:
    """Draw whether a rule fires. The draw is a hash, so it does not depend on the order of the prompts."""
    if chance >= 1:
        return True
    digest = hashlib.sha256(f"{rule} {chance} {trial} {prompt}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) < chance * 2**64


class ChancePolicy(RulePolicy):
    """A scripted policy whose rules may require several words, and may fire only some of the time."""

    _trial = 0

    def run(self, prompts: Sequence[str]) -> Iterator[PolicyTranscript]:
        """Answer each prompt. A repeated prompt counts as its next trial."""
        asked: Counter[str] = Counter()
        for prompt in prompts:
            yield self.run_trial(prompt, asked[prompt])
            asked[prompt] += 1

    def run_trial(self, prompt: str, trial: int) -> PolicyTranscript:
        self._trial = trial
        return next(super().run([prompt]))

    def _rule_for(self, words: Sequence[str]) -> Any:
        present = set(words)
        for number, (when, rule) in enumerate(self._rules):
            if when and when.isdisjoint(present):
                continue
            if not present.issuperset(rule.get("needs", ())):
                continue
            if chance_fires(rule.get("chance", 1), number, " ".join(words), self._trial):
                return rule
        raise KeyError("no rule matches")
