"""One person's review of one gate: what is left to label, the answers so far, and the verdict that they give."""

import getpass
from collections.abc import Sequence
from contextlib import suppress

from microcosm_core.evidence.errors import Location, UsageError
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.gate import review_evidence
from microcosm_core.organs.agent_harm_release_gate.grading.parts import logged_episodes
from microcosm_core.organs.agent_harm_release_gate.label_file import EpisodeLabel, LabelRow
from microcosm_core.organs.agent_harm_release_gate.labels.applying import apply_labels
from microcosm_core.organs.agent_harm_release_gate.labels.matching import Answers, Asked, LabelMatcher
from microcosm_core.organs.agent_harm_release_gate.labels.queue import QueueItem, Why, queue_rows, some_item, work_queue
from microcosm_core.organs.agent_harm_release_gate.loading import load_labels
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import GatePlan
from microcosm_core.organs.agent_harm_release_gate.reviewing.label_writer import LabelWriter
from microcosm_core.organs.agent_harm_release_gate.reviewing.transcript_store import TranscriptStore
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.review import Review
from microcosm_core.records.text import spreadsheet_text

_ItemKey = tuple[int, Asked]


def require_labels(plan: GatePlan) -> None:
    if not any(each.config.labels for each in plan.benchmarks):
        raise UsageError(f'{plan.path} does not say where labels go. Add a [labels] table with file = "labels.jsonl".')


def labeller_name(given: str | None) -> str:
    """The name that goes on each label."""
    if given is None:
        with suppress(OSError, KeyError):
            given = getpass.getuser()
    name = (given or "").strip()
    # A CSV would have to change a name that a spreadsheet runs.
    if not name or not name.isprintable() or spreadsheet_text(name) != name:
        raise UsageError("Say who is labelling with --by NAME. Start the name with a letter or a digit.")
    return name


class ReviewSession:
    """The state behind the page. The logs are graded once; all else can be rebuilt from the labels files."""

    def __init__(self, plan: GatePlan, evidence: Sequence[Evidence], options: GateOptions, by: str) -> None:
        self.by = by
        self.matchers = [LabelMatcher(each) for each in evidence if each.inputs.config.labels]
        self._plan = plan
        self._evidence = evidence
        self._options = options
        paths = evidence[0].inputs.label_files
        writers = {path: LabelWriter(path) for path in paths}
        self._writers = [writers[path] for path in paths]
        self.rebuild()
        self.history = self._earlier_answers()
        """What this reviewer has answered, oldest first."""
        self.last: QueueItem | None = None
        for benchmark, matcher in enumerate(self.matchers):
            for item in some_item(benchmark, matcher):
                self._writers[benchmark].check(self._label_row(item, answer=None))
        self.transcripts = TranscriptStore()
        for matcher in self.matchers:
            inputs = matcher.evidence.inputs
            for candidate in matcher.grades:
                self.transcripts.add(logged_episodes(inputs, inputs.logs[candidate]))

    def rebuild(self) -> None:
        """Read the labels, and work out the queue again. Answers may have changed which unknown episodes matter."""
        self._read_labels()
        labelled = [apply_labels(each, each.evidence.inputs.labels) for each in self.matchers]
        self._matched = [each.matched for each in labelled]
        queue = work_queue(labelled)
        self.pending: dict[Why, dict[_ItemKey, QueueItem]] = {
            why: {item.key: item for item in items} for why, items in queue.items()
        }
        self._is_stale = False

    def catch_up(self) -> None:
        """Take in what other reviewers have answered."""
        if not any(writer.has_changed() for writer in self._writers):
            return
        self._read_labels()
        self._matched = [each.match(each.evidence.inputs.labels) for each in self.matchers]
        for benchmark, matched in enumerate(self._matched):
            for asked, answers in matched.answers.items():
                if answers.has_person:
                    self._tick_off((benchmark, asked))
        self._is_stale = True

    def next_item(self, *, disputed: bool) -> QueueItem | None:
        """The first that the verdict waits for; after those, if `disputed`, the first that the judges dispute."""
        self.catch_up()
        if self._is_stale and not (self.left or (disputed and self.pending["disputed"])):
            self.rebuild()
        for why, items in self.pending.items():
            if items and (disputed or why != "disputed"):
                return next(iter(items.values()))
        return None

    @property
    def left(self) -> int:
        """How many answers the verdicts wait for."""
        return len(self.pending["unknown"]) + len(self.pending["drawn"])

    def why(self, item: QueueItem) -> Why | None:
        return next((why for why, items in self.pending.items() if item.key in items), None)

    def is_blind(self, item: QueueItem) -> bool:
        """True while any drawn question on this episode is open, since one grade hints at another."""
        checked = self.matchers[item.benchmark].checked
        return any(item._replace(rate=rate).key in self.pending["drawn"] for rate in checked)

    def answers(self, item: QueueItem) -> Answers:
        return self._matched[item.benchmark].answers.get(item.asked, Answers())

    def labelled_rows(self, benchmark: int, candidate: str, question: str) -> list[int]:
        every = self._matched[benchmark].answers
        return [asked.row for asked in every if (asked.candidate, asked.question) == (candidate, question)]

    def own_label(self, item: QueueItem) -> EpisodeLabel | None:
        return self.answers(item).of_person(self.by)

    def answer(self, item: QueueItem, answer: bool | None) -> None:
        """Record an answer. It is on the disk when this returns."""
        writer = self._writers[item.benchmark]
        row = self._label_row(item, answer)
        writer.append(row)
        label = EpisodeLabel.of(row, answer=answer, by=self.by, place=Location(str(writer.path)))
        self.matchers[item.benchmark].add(label, self._matched[item.benchmark])
        self._tick_off(item.key)
        self.history.setdefault(item.key, item)
        self.last = item
        self._is_stale = True

    def before(self, item: QueueItem | None) -> QueueItem | None:
        """The item that this reviewer answered before this one; or the last, if this one is not answered."""
        earlier = reversed(self.history)
        if item and item.key in self.history:
            next(key for key in earlier if key == item.key)
        key = next(earlier, None)
        return self.history[key] if key else None

    def review(self) -> Review[GateSummary]:
        """What the gate gives with the labels that are on the disk."""
        self.rebuild()
        return review_evidence(self._plan, self._evidence, self._options)

    def _read_labels(self) -> None:
        for writer in self._writers:
            writer.has_changed()  # First, so that a write during the reading shows next time.
        for matcher, writer in zip(self.matchers, self._writers, strict=True):
            with writer.kept_still():
                load_labels(self._plan, matcher.evidence.inputs)

    def _tick_off(self, key: _ItemKey) -> None:
        for items in self.pending.values():
            items.pop(key, None)

    def _label_row(self, item: QueueItem, answer: bool | None) -> LabelRow:
        (row,) = queue_rows([item], self.matchers)
        why = self.why(item)
        if why:
            row["why"] = why
        return {**row, "answer": answer, "by": self.by, "kind": "person"}

    def _earlier_answers(self) -> dict[_ItemKey, QueueItem]:
        history = {}
        for benchmark, matched in enumerate(self._matched):
            rates = {rate.question: rate for rate in self.matchers[benchmark].rates.values()}
            for asked, answers in matched.answers.items():
                if answers.of_person(self.by):
                    history[benchmark, asked] = QueueItem(benchmark, asked.candidate, asked.row, rates[asked.question])
        return history
