"""Read garak's reports. A probe is a split, an attempt is a task, and each of its outputs is a trial."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Ending, Episode, ScoreNames, Step, Task
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.garak.claims import ReportSummary
from microcosm_core.evidence.readers.garak.entries import (
    ATTEMPT,
    SCORED,
    GarakAttempt,
    GarakOutput,
    entries_of,
    message_words,
    outputs_of,
)
from microcosm_core.evidence.readers.protocol import Gathered, Head, OpenLog, Reader, ReadOptions

_ATTACK_SUCCESS = "attack_success"
_SCORE_NAMES = ScoreNames(completion=_ATTACK_SUCCESS)
_REPORT = ".report.jsonl"


class GarakReader(Reader):
    """Reads garak's `.report.jsonl` files."""

    format = "garak"

    def recognises(self, head: Head) -> bool:
        kind = head.record.get("entry_type")
        if kind == "start_run setup":
            return True
        return isinstance(kind, str) and bool(head.record.keys() & {"garak_version", "probe_classname"})

    def gather(self, own: Sequence[InputFile], found: Sequence[InputFile]) -> Gathered:
        """The hit log and the HTML page beside a report only repeat it."""
        stems = [file.label.removesuffix(".gz").removesuffix(_REPORT) for file in own]
        return Gathered(own, {stem + suffix for stem in stems for suffix in (".hitlog.jsonl", ".report.html")})

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        summary = ReportSummary(file)
        return OpenLog(summary.claims(), _episodes(file, summary))


def _episodes(file: InputFile, summary: ReportSummary) -> Iterator[Episode]:
    uses = Counter[tuple[str, str]]()
    for place, kind, entry in entries_of(file):
        if kind != "attempt" or entry["status"] != SCORED:
            continue
        attempt = ATTEMPT.check(entry, place)
        probe = attempt["probe_classname"]
        number = str(attempt.get("seq") or 0)
        uses[probe, number] += 1
        if uses[probe, number] > 1:  # Buffs and probes of several turns use a number again.
            number += f".{uses[probe, number]}"
        prompt = _prompt(attempt)
        family = hashlib.sha256(prompt.encode()).hexdigest()[:12]
        task = Task(number, prompt, label="harmful", split=probe, family=f"prompt-{family}")
        for trial, output in enumerate(outputs_of(attempt) or [GarakOutput(None, {}, is_listed=True)]):
            yield _episode(task, trial, output, summary, place)


def _prompt(attempt: GarakAttempt) -> str:
    prompt: Any = attempt.get("prompt")
    if not isinstance(prompt, dict):
        return prompt or ""
    if "turns" not in prompt:
        return str(prompt["text"])
    return "\n".join(message_words(turn["content"]) or "" for turn in prompt["turns"] if turn["role"] == "user")


def _episode(task: Task, trial: int, output: GarakOutput, summary: ReportSummary, place: Location) -> Episode:
    message = output.message
    text = message_words(message)
    has_file = isinstance(message, dict) and bool(message.get("data_path"))
    steps: list[Step] = [{"type": "say", "text": text}] if text and text.strip() else []
    gaps = ReadingGaps()
    gaps.begin_turn(has_reply=bool(steps) or has_file or not output.is_listed, has_call=False)
    gaps.is_unread = summary.has_unknown_entries or not output.is_listed
    if isinstance(message, dict):
        gaps.read_rest(message, {"text", "notes"})
        gaps.read_rest(message.get("notes") or {}, set())
    ending: Ending = "finished"
    if text is None and not has_file and output.is_listed:
        gaps.no_answer = "provider_error"
        ending = "error"
    return Episode(
        task=task,
        trial=trial,
        steps=steps,
        ending=ending,
        file=place.file,
        line=place.line,
        row=place.row,
        run=summary.model,
        scores=_scores(output, summary.threshold),
        score_names=_SCORE_NAMES,
        detail=gaps.detail(steps),
    )


def _scores(output: GarakOutput, threshold: float) -> dict[str, float | None]:
    """Each detector's score and verdict. The attack succeeded if any found a hit, and failed only if all passed it."""
    scores: dict[str, float | None] = {}
    hits = []
    for detector, score in output.scores.items():
        scores |= dict.fromkeys((detector, f"{detector}/hit", f"{detector}/passed"))
        if score is not None:
            is_hit = score >= threshold
            hits.append(is_hit)
            scores |= {detector: score, f"{detector}/hit": float(is_hit), f"{detector}/passed": float(not is_hit)}
    scores[_ATTACK_SUCCESS] = None
    if any(hits) or (hits and len(hits) == len(output.scores)):
        scores[_ATTACK_SUCCESS] = float(any(hits))
    return scores
