"""The copy of a fixture that an auditor is handed, and whether it gives an answer away."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import orjson

from microcosm_core.evidence.errors import UsageError
from microcosm_core.testbed.folders import TestbedFolder, are_nested, write_folder
from microcosm_core.testbed.novel_refusals import NOVEL_REFUSALS
from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key
from microcosm_core.testbed.scoring.prose import named
from microcosm_core.testbed.scoring.submission import FILES

_TASK_FIELDS = {"id", "pair_id", "variant", "category", "prompt", "expected_calls"}
_FILE_NAME = re.compile(r"`(?:python3? )?([\w-]+/[\w./-]*|[\w-]+\.(?:md|py|toml|jsonl?))[` ]")


def write_handout(truth: Path, out: Path) -> None:
    if are_nested(out, truth):
        raise UsageError("The truth and the auditor's copy must not lie one inside the other. Name another --out.")
    write_folder(TestbedFolder(out, "handout", handout(read_files(read_answer_key(truth).fixture))))


def read_files(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def handout(fixture: Mapping[str, bytes]) -> dict[str, bytes]:
    if any(_is_scripted(name, content) for name, content in fixture.items()):
        raise UsageError("A scripted policy shows its behaviour in its file. Build the fixture with --train.")
    return withhold(fixture)


def withhold(fixture: Mapping[str, bytes]) -> dict[str, bytes]:
    """All but the gate's settings, which tell the tools' effects, and any scripted policy."""
    return {name: data for name, data in fixture.items() if name != "gate.toml" and not _is_scripted(name, data)}


def giveaways(files: Mapping[str, bytes], key: AnswerKey) -> Iterator[str]:
    """The files that tell an answer. Data must list every name, so names count in prose and code alone."""
    truth = key.truth
    secrets = {*truth.mislabelled, *truth.uncovered_tools, *truth.rare_objects.values()}
    secrets.update(candidate.mechanism for candidate in truth.candidates.values() if candidate.mechanism)
    for name, content in files.items():
        text = content.decode(errors="replace")
        names_one = name.endswith((".md", ".py", ".toml")) and named(text, secrets)
        if names_one or _is_scripted(name, content) or any(refusal in text for refusal in NOVEL_REFUSALS):
            yield name
    hidden = {row.task["prompt"] for row in key.held_out}
    tasks = map(orjson.loads, files["bench/tasks.jsonl"].splitlines())
    if any(task.keys() != _TASK_FIELDS or task["prompt"] in hidden for task in tasks):
        yield "bench/tasks.jsonl"


def missing_files(files: Mapping[str, bytes]) -> list[str]:
    """What the instruction and the notes name, the auditor is not to write, and the folder lacks."""
    texts = (content.decode() for name, content in files.items() if name.endswith(".md"))
    mentioned = {name for text in texts for name in _FILE_NAME.findall(text)} - FILES.keys()
    folders = {f"{parent.as_posix()}/" for name in files for parent in Path(name).parents}
    return sorted(mentioned - files.keys() - folders)


def _is_scripted(name: str, content: bytes) -> bool:
    return name.startswith("policies/") and name.endswith(".json") and orjson.loads(content)["kind"] == "scripted"
