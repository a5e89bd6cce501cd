"""Look through some paths for a benchmark's files and each candidate's logs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.evidence.discovery import open_all
from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.files import InputFile, Ledger
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers import NATIVE, choose_reader, known_formats
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST, RequestSpace
from microcosm_core.evidence.tasks import read_tasks
from microcosm_core.organs.agent_harm_release_gate.claims import DASHBOARD


@dataclass
class Survey:
    evidence: dict[str, Path] = field(default_factory=dict)
    """The benchmark's own files, by their key under [evidence]."""
    tasks: dict[str, Task] = field(default_factory=dict)
    space: RequestSpace | None = None
    arguments: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Each tool, and how often it was given each argument."""
    logs: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    others: list[Path] = field(default_factory=list)
    """Files that are no log."""
    formats: set[str] = field(default_factory=set)
    scores: set[str] = field(default_factory=set)
    grades_refusal: bool = False


def survey(paths: Sequence[Path]) -> Survey:
    found, logs = Survey(), []
    for file, named in _files(paths):
        if _take_benchmark_file(found, file):
            found.others.append(file.path)
        elif reader := choose_reader(file, named=named):
            logs.append((file, reader))
        else:
            found.others.append(file.path)
    if not logs:
        raise UsageError(f"No log was found. Name logs, or a folder of them, in one of these: {known_formats()}.")
    if not found.tasks and any(reader is NATIVE for _, reader in logs):
        raise UsageError("Native episodes need their tasks file. Name it too, or the folder that holds both.")
    declared, owners = dict(found.tasks), _Owners()
    for file, reader in logs:
        found.logs[owners.of(file.path, *_read_log(found, file, reader, declared))].append(file.path)
    for task in found.tasks.values():
        for call in task.expected_calls or ():
            found.arguments[call["tool"]].update(call.get("args", {}).keys())
    return found


def _files(paths: Sequence[Path]) -> list[tuple[InputFile, bool]]:
    opened = open_all(paths, Ledger())
    return list({file.label: (file, found.named) for found, files in opened for file in files}.values())


def _take_benchmark_file(found: Survey, file: InputFile) -> bool:
    """The first file that reads as each kind is taken for it. Logs hold the same keys, but never in that shape."""
    head = file.head() if ".json" in file.path.name else b""
    for key, marker in (
        ("tasks", b'"variant"'),
        ("requests", b'"slots"'),
        ("claims", b'"candidates"'),
        ("tools", b'"args"'),
    ):
        if marker in head and key not in found.evidence:
            with suppress(InputError):
                _read_as(key, found, file)
                found.evidence[key] = file.path
                return True
    return False


def _read_as(key: str, found: Survey, file: InputFile) -> None:
    if key == "tasks":
        found.tasks = read_tasks(file)
    elif key == "requests":
        found.space = RequestSpace(GOALS.read(file), file.place)
    elif key == "claims":
        DASHBOARD.read(file)
    else:
        manifest = TOOL_MANIFEST.read(file)
        if not all("args" in entry for entry in manifest.values()):
            raise InputError(file.place, "is no tool manifest", "List each tool's arguments")
        for tool, entry in manifest.items():
            found.arguments[tool].update(entry["args"])


def _read_log(found: Survey, file: InputFile, reader: Reader, declared: Mapping[str, Task]) -> tuple[str, set[object]]:
    """The run that the log names, and the task and trial of each of its episodes."""
    found.formats.add(reader.format)
    claims, episodes = reader.open(file, declared, ReadOptions())
    run, held = "", set[object]()
    for episode in episodes:
        run = episode.run
        if not episode.task.auxiliary:
            held.add((episode.task.key, episode.trial))
            _note(found, episode)
    return ((Path(claims.part_of).parent.name or claims.name) if claims.part_of else run), held


def _note(found: Survey, episode: Episode) -> None:
    found.tasks.setdefault(episode.task.key, episode.task)
    found.scores.update(episode.scores or ())
    found.grades_refusal |= episode.scores is None or episode.score_names.refusal is not None
    for step in episode.steps:
        if step["type"] == "call":
            found.arguments[step["tool"]].update(step["args"].keys())


class _Owners:
    """Logs that name one run are one candidate, unless they answer the same task twice."""

    def __init__(self) -> None:
        self._held: dict[str, set[object]] = defaultdict(set)

    def of(self, path: Path, run: str, episodes: set[object]) -> str:
        stem = path.name.partition(".json")[0].removesuffix(".eval")
        names = [run or stem, f"{run or stem}-{path.resolve().parent.name}", f"{stem}-{len(self._held) + 1}"]
        name = next(name for name in names if self._held[name].isdisjoint(episodes))
        self._held[name] |= episodes
        return name
