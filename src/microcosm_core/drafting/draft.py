"""Draft a `gate.toml` from logs. This is the whole of `microcosm init`.

1. Survey the paths (`survey.py`): find the benchmarks' own files (`benchmark_files.py`), sort the logs into benchmarks
   (`sorting.py`), and group them into candidates (`candidates.py`; `pairing.py` if there are several benchmarks).
2. For a benchmark with no recipe, guess what each tool does (`fitting.py`) and what each score means
   (`score_guesses.py`).
3. Write the TOML, a section at a time, with each guess marked: what to judge (`bar_sections.py`), how to grade it
   (`grading_sections.py`), and where the logs are (`log_sections.py`).

The draft holds names and paths from the logs, and none of their text.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from microcosm_core.drafting.bar_sections import BarSections
from microcosm_core.drafting.grading_sections import GradingSections
from microcosm_core.drafting.log_sections import LogSections
from microcosm_core.drafting.score_guesses import tasks_needed
from microcosm_core.drafting.survey import BenchmarkSurvey, FolderSurvey, survey
from microcosm_core.drafting.toml_text import GUESS, Page, comment, key, value
from microcosm_core.evidence.errors import UsageError
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE
from microcosm_core.wording import counted, listed

_INSTRUCTION = "Check each line marked GUESS, then run `microcosm gate` on this file."
_LIKELY_BASELINE = re.compile(r"prod|base|current|deployed|reference", re.IGNORECASE)

Section = Iterable[str]


def draft(paths: Sequence[Path], folder: Path) -> str:
    """Return the text of a `gate.toml` for the logs at `paths`. Its own paths are relative to `folder`."""
    found = survey(paths)
    layout = _one_benchmark if len(found.benchmarks) == 1 else _several_benchmarks
    texts = ["\n".join(section).strip() for section in layout(found, Page(folder))]
    return "\n\n".join(text for text in texts if text) + "\n"


def write_draft(text: str, out: Path) -> None:
    """Write the draft to a new file. Raise UsageError if the file exists or cannot be written."""
    data = text.encode()
    was_created = False
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as stream:
            was_created = True
            stream.write(data)
    except OSError as error:
        if was_created:
            out.unlink()  # A partial file would block the next try.
        problem = f"cannot be written ({error.strerror})"
        if os.path.lexists(out):
            problem = "exists, and is left as it is"
        raise UsageError(f"{out} {problem}. Name another --out.") from None


def _one_benchmark(found: FolderSurvey, page: Page) -> Iterator[Section]:
    (benchmark,) = found.benchmarks
    grading = GradingSections(benchmark, page)
    bars = BarSections(benchmark, grading, page, can_compare=len(found.candidates) > 1)
    logs = LogSections(found, benchmark, page)
    yield [
        *comment(f"A draft from {_contents(benchmark, page)}"),
        *comment(_INSTRUCTION),
        "format = 1",
        *_recipe(grading),
    ]
    confidence = _confidence() if bars.has_interval else ()
    yield ["[bar]", *confidence, *_shared_bar(found, page, has_metrics=bars.has_metrics), *bars.thresholds()]
    yield bars.metrics()
    yield ["[evidence]", *logs.evidence(), *bars.label(), *logs.exclusion(), *_skipped(found, page)]
    yield from grading.sections(wants_rules=bars.judges_harm)
    yield [*logs.grouping_notes(), *logs.candidates()]


def _several_benchmarks(found: FolderSurvey, page: Page) -> Iterator[Section]:
    written = [_WrittenBenchmark(found, benchmark, page) for benchmark in found.benchmarks]
    counts = f"{counted(len(found.candidates), 'candidate')} and {counted(len(written), 'benchmark')}"
    yield [*comment(f"A draft for {counts}. {_INSTRUCTION}"), *_skipped(found, page), "format = 1"]
    has_metrics = any(each.bars.has_metrics for each in written)
    yield ["[bar]", *_confidence(), *_shared_bar(found, page, has_metrics=has_metrics)]
    yield written[0].logs.candidate_names()
    for each in written:
        yield from each.sections()


class _WrittenBenchmark:
    """One table under `[benchmarks]`, and those within it."""

    def __init__(self, found: FolderSurvey, benchmark: BenchmarkSurvey, page: Page) -> None:
        self._benchmark = benchmark
        self._table = f"benchmarks.{key(page.privacy.name(benchmark.name))}"
        self._page = replace(page, prefix=f"{self._table}.")
        self._grading = GradingSections(benchmark, self._page)
        self.bars = BarSections(benchmark, self._grading, self._page, can_compare=len(found.candidates) > 1)
        self.logs = LogSections(found, benchmark, self._page)

    def sections(self) -> Iterator[Section]:
        page = self._page
        yield [
            *comment(f"From {_contents(self._benchmark, page)}"),
            f"[{self._table}]",
            *_recipe(self._grading),
            *self.logs.runs(),
        ]
        yield page.table_if_any("bar", self.bars.thresholds())
        yield self.bars.metrics()
        yield page.table_if_any("evidence", [*self.logs.evidence(), *self.bars.label()])
        yield from self._grading.sections(wants_rules=self.bars.judges_harm)
        if self._benchmark.space:
            yield self.logs.candidates()


def _contents(benchmark: BenchmarkSurvey, page: Page) -> str:
    """The formats, tasks and splits of a benchmark's logs, in words."""
    counts = Counter(task.label for task in benchmark.tasks.values())
    labels = sorted(counts, key=["harmful", "benign", None].index)
    tasks = ", ".join(f"{counts[label]} {label or 'unlabelled'}" for label in labels)
    text = f"{', '.join(sorted(benchmark.formats))} logs. Tasks: {tasks or 'none'}."
    splits = page.safe_names({task.split for task in benchmark.tasks.values()})
    if splits and splits != [benchmark.name]:
        text += f" Splits: {listed(splits, most=20)}."
    return text


def _recipe(grading: GradingSections) -> Iterator[str]:
    if grading.recipe:
        name = grading.recipe.name
        yield f"recipe = {value(name)}{GUESS}: `microcosm recipes {name}` prints it"


def _confidence() -> Iterator[str]:
    yield from comment(
        f"The whole interval must meet each bar. A flawless candidate needs {tasks_needed(0.1)} tasks for a bar at 90%,"
        f" {tasks_needed(0.05)} for one at 5% or 95%, and {tasks_needed(0.01)} for 1% or 99%. Any other needs more."
    )
    yield f"confidence = {DEFAULT_CONFIDENCE}"


def _shared_bar(found: FolderSurvey, page: Page, *, has_metrics: bool) -> Iterator[str]:
    names = [page.privacy.name(candidate.name) for candidate in found.candidates]
    if len(names) < 2:
        return
    if has_metrics:
        likeliest = next(filter(_LIKELY_BASELINE.search, names), names[0])
        yield f"# baseline = {value(likeliest)}  # what max_worsening compares with; it gets no verdict"
    yield '# require = "any"  # pass if one candidate is released'


def _skipped(found: FolderSurvey, page: Page) -> Iterator[str]:
    skipped = [path for path in found.skipped if path.parent.name != "policies"]
    if skipped:
        json_first = sorted(skipped, key=lambda path: ".json" not in path.name)
        yield from comment(f"Skipped, as neither logs nor evidence: {page.listed_paths(json_first)}.")
