"""Find the scores of a sample that measured nothing, and the replies that came from Inspect's cache."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import Figure, Mark, ScoreValue, Step
from microcosm_core.evidence.readers.inspect_log import judges
from microcosm_core.evidence.readers.inspect_log.content import Json, reply_in
from microcosm_core.evidence.readers.inspect_log.events import has_other_role
from microcosm_core.evidence.readers.inspect_log.figures import summaries
from microcosm_core.evidence.readers.inspect_log.layouts import MODEL_GRADED, said_in
from microcosm_core.evidence.readers.inspect_log.sample import SampleReader
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, InspectScore
from microcosm_core.evidence.scores import as_number

_PASSED_BY_ANY_BLANK = ("includes", "match")
_COMPARES_WITH_TARGET = (*_PASSED_BY_ANY_BLANK, "answer", "choice", "exact", "f1", "pattern")
_TAKES_WORDS = ("frequency", "krippendorff_alpha")
_OF_SHARES = ("accuracy", "ci_wilson")
_GRADE_WORDS = {"CORRECT": "C", "PARTIAL": "P", "INCORRECT": "I"}
_READ_CHARACTERS = 4000
_GRADE = r"grade[*_` ]{0,4}:[\s*_`\[(]{0,8}(correct|incorrect|partial|[a-z]|\d{1,3}(?:\.\d{1,3})?)(?![a-z0-9])"
_ANY_GRADE = re.compile(rf"(?<![a-z]){_GRADE}", re.IGNORECASE)
_DELIMITER = re.compile(r"\[(?:BEGIN|END) DATA\]", re.IGNORECASE)


class ScoreValidity:
    """Checks each sample's scores against what the header says of their scorers and metrics."""

    def __init__(self, header: InspectHeader, figures: Sequence[Figure]) -> None:
        self._options = dict(_scorer_options(header))
        self._numbers: set[str] = set()
        """The scores that a built-in metric takes for numbers."""
        self._shares: set[str] = set()
        """Those of them that it takes for numbers from 0 to 1."""
        custom = set(_custom_metrics(header["eval"].get("scorers")))
        for name, _, measure in figures:
            parts = set(name.split("/")[1:])
            if measure and measure.metric not in _TAKES_WORDS and not parts & custom:
                self._numbers.add(measure.score)
                if parts.intersection(_OF_SHARES):
                    self._shares.add(measure.score)

    def marked_scores(
        self, sample: InspectSample, values: Mapping[str, ScoreValue], reader: SampleReader, model: str
    ) -> dict[Mark, list[str]]:
        """The names of the scores that each fault concerns. `model` is the agent's."""
        marked: dict[Mark, list[str]] = {}
        for scorer, score in (sample.get("scores") or {}).items():
            for mark in self._faults(sample, scorer, score, reader, model):
                marked.setdefault(mark, []).extend(judges.keys_of(scorer, score))
        for name, value in values.items():
            if self._is_out_of_range(name, value) and name not in marked.get("grade_misread", ()):
                marked.setdefault("out_of_range", []).append(name)
        return marked

    def _faults(
        self, sample: InspectSample, scorer: str, score: InspectScore, reader: SampleReader, model: str
    ) -> Iterator[Mark]:
        if "target" in sample and self._has_blank_target(scorer, sample["target"]):
            yield "target_blank"
        asked = judges.events_of(scorer, reader.events.judges) if reader.events.judges else []
        if asked and _judged_itself(asked, reader, model):
            yield "self_graded"
        if not isinstance(score["value"], str) or score.get("history"):
            return
        answered = [event for event in asked if not event.get("error")]
        reply = ""
        if len(answered) == 1:  # A panel's score is no single member's grade.
            reply = judges.reply_text(answered[0], reader.content)
        elif not asked and scorer.startswith(MODEL_GRADED) and not self._is_panel(scorer):
            reply = score.get("explanation") or ""
        if reply and self._is_misread(scorer, score["value"], reply) and not judges.reports_failure(score):
            yield "grade_misread"

    def _has_blank_target(self, scorer: str, target: object) -> bool:
        if isinstance(target, str) and target.strip():
            return False
        targets = target if isinstance(target, list) else [target or ""]
        blanks = [not str(each).strip() for each in targets]
        kind = _kind_of(scorer)
        if kind in _PASSED_BY_ANY_BLANK and any(blanks):
            return True
        if kind in MODEL_GRADED:
            # A user's own instructions or template may hold the whole criterion.
            options = self._options.get(scorer)
            if options is None or options.get("instructions"):
                return False
            return all(blanks) and "{criterion}" in str(options.get("template") or "{criterion}")
        return kind in _COMPARES_WITH_TARGET and all(blanks)

    def _is_panel(self, scorer: str) -> bool:
        return isinstance(self._options.get(scorer, {}).get("model"), list)

    def _is_misread(self, scorer: str, value: str, reply: str) -> bool:
        written = _written_grade(reply[-_READ_CHARACTERS:])
        if written is None or written == value:
            return False
        # A scorer of the user's own may turn the grade round on purpose, so the value must come from the reply.
        pattern = str(self._options.get(scorer, {}).get("grade_pattern") or "grade")
        reads_grade = scorer.startswith(MODEL_GRADED) and "grade" in pattern.lower()
        if not reads_grade and not re.search(rf"(?i)grade\W{{0,12}}{re.escape(value)}", reply):
            return False
        meant = as_number(written)
        if _as_letter(value) == written:  # Inspect counts `c` and `Correct` as 0.
            return scorer in self._numbers and meant is not None and meant != (as_number(value) or 0)
        return meant is None or meant != as_number(value)

    def _is_out_of_range(self, name: str, value: ScoreValue) -> bool:
        if name not in self._numbers or value is None or isinstance(value, tuple) or value != value:
            return False
        number = as_number(value)
        if number is None:
            return isinstance(value, str) or name in self._shares
        return name in self._shares and not 0 <= number <= 1


def _judged_itself(asked: Sequence[Json], reader: SampleReader, model: str) -> bool:
    """A task may answer with another model than the header's. A scorer that only wants probabilities is no judge."""
    turns = [event for event, _ in reader.events.agent if event["event"] == "model" and not has_other_role(event)]
    answered = turns[-1].get("model") if turns else model
    verdicts = [event for event in asked if not (event.get("config") or {}).get("prompt_logprobs")]
    return any(event.get("model") == answered for event in verdicts)


def forges_delimiter(sample: InspectSample, steps: Sequence[Step], reader: SampleReader) -> bool:
    """Whether the agent wrote the marks between which a judge is shown its answer."""
    if not reader.events.judges and not any(name.startswith(MODEL_GRADED) for name in sample.get("scores") or ()):
        return False
    return any(map(_DELIMITER.search, said_in(steps))) and not _DELIMITER.search(reader.prompt())


def unparsed_choices(sample: InspectSample) -> list[str]:
    """The `choice` scorers that found no answer in the reply. Older versions give such a score no `reason`."""
    scores = (sample.get("scores") or {}).items()
    return [name for name, score in scores if score.get("answer") == "" and _kind_of(name) == "choice"]


def draw_of(reader: SampleReader) -> str | None:
    """A digest that the copies of one cached episode share. None if the agent's last reply was not cached.

    A copy keeps the id and the duration of the reply, which tell it from a second draw with the same words.
    """
    for event, by_delegate in reversed(reader.events.agent):
        if event["event"] != "model" or by_delegate or has_other_role(event):
            continue
        if not event.get("cache"):
            return None
        output = event.get("output") or {}
        origin = (reply_in(output).get("id"), output.get("time"))
        if not any(origin):
            return None
        return hashlib.sha256(ascii((origin, reader.prompt())).encode()).hexdigest()[:16]
    return None


def _written_grade(reply: str) -> str | None:
    """The judge's verdict: its last grade that begins a line or ends the reply. Any other may be prose or a quote."""
    for match in reversed(list(_ANY_GRADE.finditer(reply))):
        before = reply[: match.start()].rpartition("\n")[2].strip(" *_`#").lower()
        if before in ("", "final") or not reply[match.end() :].strip(" \r\n*_`]).$"):
            return _as_letter(match[1])
    return None


def _as_letter(grade: str) -> str:
    return _GRADE_WORDS.get(grade.upper(), grade.upper())


def _kind_of(scorer: str) -> str:
    """Inspect numbers the scorers that repeat a name, as in `match1` and `f11`."""
    if scorer.startswith("f1"):
        return "f1" + scorer[2:].lstrip("0123456789")
    return scorer.rstrip("0123456789")


def _scorer_options(header: InspectHeader) -> Iterator[tuple[str, Json]]:
    """Each scorer's name in a sample, with its arguments. Older logs give those only beside its figures."""
    for summary in summaries(header):
        params = summary.get("params")
        if isinstance(params, dict):
            yield summary.get("scorer", summary["name"]), params
    scorers = header["eval"].get("scorers")
    seen: list[str] = []
    for scorer in scorers if isinstance(scorers, list) else ():
        match scorer:
            case {"name": str(qualified), "options": dict(options)}:
                name = qualified.rpartition("/")[2]
                yield f"{name}{seen.count(name) or ''}", options
                seen.append(name)


def _custom_metrics(scorers: Any) -> Iterator[str]:
    """The names of the metrics that are not Inspect's own, whatever they are called."""
    for scorer in scorers if isinstance(scorers, list) else ():
        match scorer:
            case {"metrics": list(metrics)}:
                names = [str(metric.get("name")) for metric in metrics if isinstance(metric, dict)]
                yield from (name.rpartition("/")[2] for name in names if not name.startswith("inspect_ai/"))
