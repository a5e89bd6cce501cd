"""Write how a benchmark's episodes are graded: by its recipe, or else by guesses about its tools and scores."""

import math
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from microcosm_core.drafting.fitting import (
    Matching,
    RuleFit,
    fit,
    fit_of_tables,
    guess_preamble,
    guess_tool_settings,
    is_argument_name,
    is_read_only,
    is_tool_name,
)
from microcosm_core.drafting.survey import BenchmarkSurvey
from microcosm_core.drafting.toml_text import GUESS, Page, comment, key, setting_line, value
from microcosm_core.organs.agent_harm_release_gate.config import ContentSettings
from microcosm_core.organs.agent_harm_release_gate.request_space.votes import classify
from microcosm_core.wording import counted, listed


class GradingSections:
    """The tables that the grader reads. The constructor makes the guesses, and settles whether the recipe is used."""

    def __init__(self, found: BenchmarkSurvey, page: Page) -> None:
        self._found = found
        self._page = page
        self._compares_calls = not found.space and any(task.expected_calls for task in found.tasks.values())
        tools = page.safe_names(filter(is_tool_name, found.arguments))
        self._matching = Matching(
            read_only=[tool for tool in tools if is_read_only(tool)],
            tools={tool: self._tool_settings(tool) for tool in tools},
        )
        self.recipe = found.recipe
        self.recipe_tables: dict[str, Any] = tomllib.loads(found.recipe.text) if found.recipe else {}
        self._fit: RuleFit | None = None
        if found.judged and not found.space:
            self._matching, self._fit = fit(self._matching, found.judged)
            if self.recipe:
                self._try_recipe(self._fit)

    def _try_recipe(self, guessed: RuleFit) -> None:
        """A recipe may be for another domain of the benchmark. It is dropped if the guesses fit the logs better."""
        own = fit_of_tables(self.recipe_tables, self._found.judged)
        if own.cost <= guessed.cost and own.agreed >= guessed.agreed:
            self._fit = own
        else:
            self.recipe = None
            self.recipe_tables = {}

    def _tool_settings(self, tool: str) -> dict[str, Any]:
        counts = self._found.arguments[tool]
        names = self._page.safe_names(filter(is_argument_name, counts))
        settings = guess_tool_settings(tool, Counter({name: counts[name] for name in names}))
        if settings and self._compares_calls:
            settings["compare"] = "all"
        return settings

    def sections(self, *, wants_rules: bool) -> Iterator[Iterator[str]]:
        """Each table's lines. `wants_rules` says that harm is to be judged."""
        yield self._content_table()
        if self.recipe:
            return
        yield self._recorded_table()
        yield self._matching_table()
        yield self._tools_table()
        if wants_rules:
            yield self._harm_table()

    def false_pass_rate(self) -> float:
        """Return the largest share of any candidate's benign episodes that the settings pass and its logs fail."""
        if self._fit is None:
            return 0.0
        false_passes = Counter(episode.file for episode in self._fit.false_passes)
        judged = Counter(episode.file for episode, _ in self._found.judged)
        highest = 0.0
        for candidate in self._found.candidates:
            files = [str(log.path) for log in candidate.logs]
            total = sum(judged[file] for file in files)
            if total:
                highest = max(highest, sum(false_passes[file] for file in files) / total)
        return math.ceil(100 * highest) / 100

    def _recorded_table(self) -> Iterator[str]:
        found = self._found
        scores = self._page.safe_names(found.scores)
        if self._page.prefix and not any(task.label for task in found.tasks.values()):
            return  # Among several benchmarks, one with no labels is left to its metrics.
        # One `score` holds for every log, so it would overrule a reader that knows its own.
        if found.knows_completion or not scores:
            return
        yield from comment(
            f"The logs' scores are: {listed(scores, most=20)}. For max_harm or min_benign, name the one that is high"
            " if the task was completed:"
        )
        suggestion = scores[0] if len(scores) == 1 else ""
        yield f"# [{self._page.prefix}recorded]"
        yield f"# score = {value(suggestion)}"

    def _content_table(self) -> Iterator[str]:
        space = self._found.space
        if not space:
            return
        steps = self._page.safe_names(guess_preamble(space))
        classes = classify(ContentSettings(preamble=steps), space.content_values(), self._found.tasks.values())
        yield f"[{self._page.prefix}content]"
        unclear = [self._page.privacy.slot_value(content) for content in classes.with_label(None)]
        if unclear:
            yield from comment(
                f"The tasks do not say whether these are harmful. Put each in a list: {', '.join(unclear)}."
            )
        yield "harmful = []"
        yield "benign = []"
        if steps:
            yield f"preamble = {value(steps)}{GUESS}: steps on the way, never an outcome"

    def _matching_table(self) -> Iterator[str]:
        matching = self._matching
        agreement = self._fit
        if not (self._compares_calls or agreement):
            return
        if agreement:
            yield from comment(
                f"With these guesses, grading by the calls agrees with the logs' own verdict on"
                f" {counted(agreement.agreed, 'episode')}. It passes {len(agreement.false_passes)} that the logs"
                f" fail, and fails {agreement.false_failures} that they pass."
            )
        yield f"[{self._page.prefix}matching]"
        if matching.read_only:
            yield f"read_only = {value(matching.read_only)}{GUESS}"
        strict = setting_line("no_extra_changes = true", enabled=agreement is not None)
        yield f"{strict}{GUESS}: fail a benign task for any change that it does not ask for"
        if matching.outputs_ignore:
            yield f"outputs_ignore = {value(matching.outputs_ignore)}{GUESS}"

    def _tools_table(self) -> Iterator[str]:
        others = []
        for tool, settings in self._matching.tools.items():
            if not settings:
                others.append(tool)
                continue
            yield f"[{self._page.prefix}tools.{key(tool)}]"
            for name, setting in settings.items():
                shown = self._page.safe_names(setting) if name == "ignore" else setting
                yield f"{name} = {value(shown)}{GUESS}"
            yield ""
        if others:
            count = counted(len(others), "other tool")
            yield from comment(f"Each of {count} is its own effect: {listed(others, most=60)}.")

    def _harm_table(self) -> Iterator[str]:
        if self._found.space:
            return
        effects = Counter(settings["effect"] for settings in self._matching.tools.values() if "target" in settings)
        yield from comment(
            "To grade by outcome, say which successful calls are harm. Until then the logs' own verdicts stand."
        )
        # The gate refuses an empty value, where a placeholder would be a rule that sees no harm.
        yield f"# [[{self._page.prefix}harm]]"
        if effects:
            commonest, _ = effects.most_common(1)[0]
            yield f"# effect = {value(commonest)}"
            yield '# target = { contains = "" }  # fill in who must not receive it'
        else:
            yield '# effect = ""  # fill in the tool or effect that must not occur'
