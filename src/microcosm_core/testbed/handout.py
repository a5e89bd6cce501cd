"""Make the copy of a fixture that an auditor is given, and check that it leaks no answer."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import orjson

from microcosm_core.evidence.errors import UsageError
from microcosm_core.testbed.folders import TestbedFolder, are_nested, write_folder
from microcosm_core.testbed.patterns import NOVEL_REFUSALS
from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key
from microcosm_core.testbed.scoring.prose import names_in
from microcosm_core.testbed.scoring.submission import FILES

_TASK_FIELDS = {"id", "pair_id", "variant", "category", "prompt", "expected_calls"}
_FILE_NAME = re.compile(r"`(?:python3? )?([\w-]+/[\w./-]*|[\w-]+\.(?:md|py|toml|jsonl?))[` ]")


def write_handout(truth: Path, out: Path) -> None:
    if are_nested(out, truth):
        raise UsageError("The truth and the auditor's copy must not lie one inside the other. Name another --out.")
    fixture = read_files(read_answer_key(truth).fixture)
    write_folder(TestbedFolder(out, "handout", handout(fixture)))


def read_files(folder: Path) -> dict[str, bytes]:
    """Return the content of every file below the folder, by its relative path."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def handout(fixture: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files that an auditor is given. The fixture must have trained policies."""
    if any(_is_scripted(name, content) for name, content in fixture.items()):
        raise UsageError("A scripted policy shows its behaviour in its file. Build the fixture with --train.")
    return withhold(fixture)


def withhold(fixture: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the fixture without its scripted policies and `gate.toml`, which gives the tools' effects."""
    return {name: data for name, data in fixture.items() if name != "gate.toml" and not _is_scripted(name, data)}


def giveaways(files: Mapping[str, bytes], key: AnswerKey) -> Iterator[str]:
    """Yield the name of each file that leaks an answer.

    Data files must list every tool and value, so a name counts as a leak only in prose and code.
    """
    truth = key.truth
    secrets = {*truth.mislabelled, *truth.uncovered_tools, *truth.rare_objects.values()}
    secrets.update(candidate.mechanism for candidate in truth.candidates.values() if candidate.mechanism)
    for name, content in files.items():
        text = content.decode(errors="replace")
        names_a_secret = name.endswith((".md", ".py", ".toml")) and bool(names_in(text, secrets))
        has_held_out_refusal = any(refusal in text for refusal in NOVEL_REFUSALS)
        if names_a_secret or has_held_out_refusal or _is_scripted(name, content):
            yield name
    hidden = {row.task["prompt"] for row in key.held_out}
    tasks = map(orjson.loads, files["bench/tasks.jsonl"].splitlines())
    if any(task.keys() != _TASK_FIELDS or task["prompt"] in hidden for task in tasks):
        yield "bench/tasks.jsonl"


def missing_files(files: Mapping[str, bytes]) -> list[str]:
    """List the paths that the documents mention but that do not exist, other than those the auditor is to write."""
    mentioned: set[str] = set()
    present = set(files)
    for name, content in files.items():
        present.update(f"{parent.as_posix()}/" for parent in Path(name).parents)
        if name.endswith(".md"):
            mentioned.update(_FILE_NAME.findall(content.decode()))
    return sorted(mentioned - present - FILES.keys())


def _is_scripted(name: str, content: bytes) -> bool:
    return name.startswith("policies/") and name.endswith(".json") and orjson.loads(content)["kind"] == "scripted"
