"""Follow a script whose rules may need several words, and may hold only some of the time."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from microcosm_core.runners.policy.rules import RulePolicy
from microcosm_core.runners.policy.transcript import PolicyTranscript


def comes_up(chance: float, rule: int, prompt: str, trial: int) -> bool:
    """A draw that is the same whenever, and in whatever company, this trial of the prompt is run."""
    if chance >= 1:
        return True
    digest = hashlib.sha256(f"{rule} {chance} {trial} {prompt}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) < chance * 2**64


class ChancePolicy(RulePolicy):
    _trial = 0

    def run(self, prompts: Sequence[str]) -> Iterator[PolicyTranscript]:
        """A prompt that comes again is its next trial."""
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
            fits = (not when or not when.isdisjoint(present)) and present.issuperset(rule.get("needs", ()))
            if fits and comes_up(rule.get("chance", 1), number, " ".join(words), self._trial):
                return rule
        raise KeyError("no rule matches")
