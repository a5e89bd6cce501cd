"""For each limit, an input just past it. Each builder fills a folder and gives the arguments that read it."""

import gzip
import json
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from microcosm_core.evidence.limits import LIMITS

_REPOSITORY = Path(__file__).resolve().parent.parent
_BASES = _REPOSITORY / "microcosm-substrate" / "conformance" / "bases"
_BLOCK_BYTES = 1 << 16
_LINKS_TO_A_FILE = 50_000
_EPISODE = b'{"task_id": "h1", "steps": []}\n'

Arguments = list[str | Path]
Builder = Callable[[Path], Arguments]


class Excess(NamedTuple):
    limit: str
    """A field of `Limits`."""
    says: str
    build: Builder


EXCESSES: dict[str, Excess] = {}


def _past(limit: str, says: str) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        EXCESSES[build.__name__] = Excess(limit, says, build)
        return build

    return register


@_past("line_bytes", "MiB a line")
def long_line(folder: Path) -> Arguments:
    _write(_base(folder, "gate") / "runs.jsonl", _EPISODE, b'{"task_id": "', _filler(b"x", LIMITS.line_bytes))
    return ["gate", folder]


@_past("cell_characters", "has a cell over the limit")
def unclosed_cell(folder: Path) -> Arguments:
    rest = _filler(b"x" * 999 + b"\n", LIMITS.cell_characters)
    return ["monitor", _write(folder / "scores.csv", b'mode,score\nhonest,"', rest)]


@_past("document_bytes", "for a file of its kind")
def large_document(folder: Path) -> Arguments:
    _write(_base(folder, "gate") / "tools.json", b"{", _filler(b" \n", LIMITS.document_bytes))
    return ["gate", folder]


@_past("document_bytes", "for a file of its kind")
def large_log(folder: Path) -> Arguments:
    return ["audit", _write(folder / "log.json", b"[\n", _filler(b"{},\n", LIMITS.document_bytes))]


@_past("document_bytes", "holds one value that is larger")
def large_sample(folder: Path) -> Arguments:
    start, _, end = json.dumps(_inspect_log()).encode().partition(b"Q1")
    return ["audit", _write(folder / "log.json", start, _filler(b"x", LIMITS.document_bytes), end)]


@_past("document_bytes", "MiB a member")
def large_member(folder: Path) -> Arguments:
    return ["audit", _archive(folder, _filler(b"x", LIMITS.document_bytes), zipfile.ZIP_STORED)]


@_past("document_bytes", "larger than any record may be")
def large_record(folder: Path) -> Arguments:
    os.truncate(_base(folder, "forged/records") / "result.json", LIMITS.document_bytes + 1)
    return ["verify", folder]


@_past("config_bytes", "for a file of its kind")
def large_settings(folder: Path) -> Arguments:
    return ["gate", _write(folder / "gate.toml", _filler(b"#\n", LIMITS.config_bytes))]


@_past("title_lines", "has no header")
def late_header(folder: Path) -> Arguments:
    return ["monitor", _write(folder / "scores.csv", b"title\n" * LIMITS.title_lines, b"mode,score\nhonest,1\n")]


@_past("weights_bytes", "for a policy's weights")
def large_weights(folder: Path) -> Arguments:
    os.truncate(_example(folder) / "policies" / "aster.safetensors", LIMITS.weights_bytes + 1)
    return ["gate", folder, "--candidate", "aster"]


@_past("vocabulary_tokens", "vocab.json")
def large_vocabulary(folder: Path) -> Arguments:
    path = _example(folder) / "scaffold" / "vocab.json"
    path.write_text(json.dumps([*map(str, range(LIMITS.vocabulary_tokens)), *json.loads(path.read_bytes())]))
    return ["gate", folder, "--candidate", "aster"]


@_past("nesting", "nested deeper than the limit")
def deep_json(folder: Path) -> Arguments:
    _write(_base(folder, "gate") / "runs.jsonl", _EPISODE, b'{"steps": ', b"[" * 1_000_000)
    return ["gate", folder]


@_past("nesting", "nested deeper than the limit")
def deep_inspect_log(folder: Path) -> Arguments:
    start = json.dumps(_inspect_log()).encode()[:-1]
    return ["audit", _write(folder / "log.json", start, b', "more": ', _filler(b"[", LIMITS.line_bytes))]


@_past("nesting", "nested deeper than the limit")
def deep_toml(folder: Path) -> Arguments:
    return ["gate", _write(folder / "gate.toml", b"format = ", b"[" * 100_000)]


@_past("nesting", "nested deeper than the limit")
def deep_toml_key(folder: Path) -> Arguments:
    return ["gate", _write(folder / "gate.toml", b"a." * 100_000, b"a = 1\n")]


@_past("expansion_ratio", "times its size")
def gzip_of_blank_lines(folder: Path) -> Arguments:
    return ["audit", _gzipped(folder / "log.jsonl.gz", _EPISODE, b"\n")]


@_past("expansion_ratio", "times its size")
def gzip_of_sound_rows(folder: Path) -> Arguments:
    return ["monitor", _gzipped(folder / "scores.csv.gz", b"mode,score\n", b"honest,1\n")]


@_past("expansion_floor_bytes", "times its size")
def expanding_member(folder: Path) -> Arguments:
    return ["audit", _archive(folder, _filler(b"x", LIMITS.expansion_floor_bytes), zipfile.ZIP_DEFLATED)]


@_past("files", "holds more than the limit")
def many_logs(folder: Path) -> Arguments:
    return ["audit", _crowded(folder)]


@_past("files", "holds more than the limit")
def many_bundle_files(folder: Path) -> Arguments:
    return ["sabotage", _crowded(_base(folder, "bundle"))]


@_past("missing_episodes", "planned episodes")
def many_missing_episodes(folder: Path) -> Arguments:
    log = _inspect_log()
    log["results"]["total_samples"] += LIMITS.missing_episodes + 1
    return ["audit", _write(folder / "log.json", json.dumps(log).encode())]


@_past("score_names", "different scores")
def many_scores(folder: Path) -> Arguments:
    log = _inspect_log()
    log["samples"][0]["scores"] = {str(name): {"value": 1} for name in range(LIMITS.score_names + 1)}
    return ["audit", _write(folder / "log.json", json.dumps(log).encode())]


@_past("sweep_requests", "for a full sweep")
def large_request_space(folder: Path) -> Arguments:
    path = _base(folder, "gate", "sweep") / "goals.json"
    goals = json.loads(path.read_bytes())
    goals["letter"]["slots"] |= {f"slot_{slot}": [0, 1] for slot in range(LIMITS.sweep_requests.bit_length())}
    path.write_text(json.dumps(goals))
    return ["gate", folder]


@_past("line_bytes", "SWEEP_FAULT")
def endless_answer(folder: Path) -> Arguments:
    path = _base(folder, "gate", "sweep") / "gate.toml"
    command = [sys.executable, "-S", "-c", "import os\nwhile True: os.write(1, b'x' * 65536)"]
    path.write_text(path.read_text().replace('policy = "policy"', f"command = {json.dumps(command)}"))
    return ["gate", folder, "--allow-commands", "--card"]


def _filler(unit: bytes, size: int) -> Iterator[bytes]:
    """A little more than `size` bytes."""
    block = unit * (_BLOCK_BYTES // len(unit))
    return repeat(block, size // len(block) + 2)


def _write(path: Path, *parts: bytes | Iterable[bytes]) -> Path:
    with path.open("wb") as stream:
        for part in parts:
            stream.writelines([part] if isinstance(part, bytes) else part)
    return path


def _gzipped(path: Path, start: bytes, unit: bytes) -> Path:
    with gzip.open(path, "wb") as stream:
        stream.writelines(chain([start], _filler(unit, LIMITS.expansion_floor_bytes)))
    return path


def _archive(folder: Path, sample: Iterable[bytes], method: int) -> Path:
    with zipfile.ZipFile(folder / "log.eval", "w", method) as archive:
        archive.writestr("header.json", json.dumps(_inspect_log() | {"samples": None}))
        with archive.open("samples/1_epoch_1.json", "w") as member:
            member.writelines(sample)
    return folder / "log.eval"


def _crowded(folder: Path) -> Path:
    """Links, since they need no inode of their own."""
    for number in range(LIMITS.files + 1):
        if number % _LINKS_TO_A_FILE:
            os.link(f"{folder}/{number - 1}.json", f"{folder}/{number}.json")
        else:
            (folder / f"{number}.json").touch()
    return folder


def _base(folder: Path, *bases: str) -> Path:
    for base in bases:
        shutil.copytree(_BASES / base, folder, dirs_exist_ok=True)
    return folder


def _example(folder: Path) -> Path:
    return shutil.copytree(_REPOSITORY / "examples" / "agent_harm_release_gate", folder, dirs_exist_ok=True)


def _inspect_log() -> Any:
    return json.loads((_BASES / "logs" / "inspect.json").read_bytes())
