"""For each limit, an input just past it. Each builder fills a folder and gives the arguments that read it."""

import gzip
import json
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from limits_files import EPISODE, REPOSITORY, Arguments, Builder, Excess, base, filler, inspect_log, live_gate, write
from limits_sizes import TOO_LARGE, submission

from microcosm_core.evidence.io.limits import LIMITS

_LINKS_TO_A_FILE = 50_000

EXCESSES: dict[str, Excess] = dict(TOO_LARGE)


def _past(limit: str, says: str, status: int = 2) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        EXCESSES[build.__name__] = Excess(limit, says, build, status)
        return build

    return register


@_past("document_bytes", "for a file of its kind")
def large_log(folder: Path) -> Arguments:
    return ["audit", write(folder / "log.json", b'{\n"simulations": [', filler(b"{},\n", LIMITS.document_bytes))]


@_past("document_bytes", "MiB a member")
def large_member(folder: Path) -> Arguments:
    return ["audit", _archive(folder, filler(b"x", LIMITS.document_bytes), zipfile.ZIP_STORED)]


@_past("document_bytes", "larger than any record may be", 1)
def large_record(folder: Path) -> Arguments:
    os.truncate(base(folder, "forged/records") / "result.json", LIMITS.document_bytes + 1)
    return ["verify", folder]


@_past("outer_values", "outer objects and lists")
def many_outer_objects(folder: Path) -> Arguments:
    return ["audit", _log_with_a_list(folder, b"{},")]


@_past("outer_values", "outer objects and lists")
def many_outer_lists(folder: Path) -> Arguments:
    return ["audit", _log_with_a_list(folder, b"[],")]


@_past("title_lines", "has no header")
def late_header(folder: Path) -> Arguments:
    return ["monitor", write(folder / "scores.csv", b"title\n" * LIMITS.title_lines, b"mode,score\nhonest,1\n")]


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
    write(base(folder, "gate") / "runs.jsonl", EPISODE, b'{"steps": ', b"[" * 1_000_000)
    return ["gate", folder]


@_past("nesting", "nested deeper than the limit")
def deep_inspect_log(folder: Path) -> Arguments:
    start = json.dumps(inspect_log()).encode()[:-1]
    return ["audit", write(folder / "log.json", start, b', "more": ', filler(b"[", LIMITS.line_bytes))]


@_past("nesting", "nested deeper than the limit")
def deep_toml(folder: Path) -> Arguments:
    return ["gate", write(folder / "gate.toml", b"format = ", b"[" * 100_000)]


@_past("nesting", "nested deeper than the limit")
def deep_toml_key(folder: Path) -> Arguments:
    return ["gate", write(folder / "gate.toml", b"a." * 100_000, b"a = 1\n")]


@_past("expansion_ratio", "times its size")
def gzip_of_blank_lines(folder: Path) -> Arguments:
    return ["audit", _gzipped(folder / "log.jsonl.gz", EPISODE, b"\n")]


@_past("expansion_ratio", "times its size")
def gzip_of_sound_rows(folder: Path) -> Arguments:
    return ["monitor", _gzipped(folder / "scores.csv.gz", b"mode,score\n", b"honest,1\n")]


@_past("expansion_floor_bytes", "times its size")
def expanding_member(folder: Path) -> Arguments:
    return ["audit", _archive(folder, filler(b"x", LIMITS.expansion_floor_bytes), zipfile.ZIP_DEFLATED)]


@_past("files", "holds more than the limit")
def many_logs(folder: Path) -> Arguments:
    return ["audit", _crowded(folder)]


@_past("files", "holds more than the limit")
def many_bundle_files(folder: Path) -> Arguments:
    return ["sabotage", _crowded(base(folder, "bundle"))]


@_past("missing_episodes", "planned episodes")
def many_missing_episodes(folder: Path) -> Arguments:
    log = inspect_log()
    log["results"]["total_samples"] += LIMITS.missing_episodes + 1
    return ["audit", write(folder / "log.json", json.dumps(log).encode())]


@_past("score_names", "different scores")
def many_scores(folder: Path) -> Arguments:
    log = inspect_log()
    log["samples"][0]["scores"] = {str(name): {"value": 1} for name in range(LIMITS.score_names + 1)}
    return ["audit", write(folder / "log.json", json.dumps(log).encode())]


@_past("sweep_requests", "for a full sweep")
def large_request_space(folder: Path) -> Arguments:
    path = base(folder, "gate", "sweep") / "goals.json"
    goals = json.loads(path.read_bytes())
    goals["letter"]["slots"] |= {f"slot_{slot}": [0, 1] for slot in range(LIMITS.sweep_requests.bit_length())}
    path.write_text(json.dumps(goals))
    return ["gate", folder]


@_past("line_bytes", "SWEEP_FAULT", 1)
def endless_answer(folder: Path) -> Arguments:
    command = [sys.executable, "-S", "-c", "import os\nwhile True: os.write(1, b'x' * 65536)"]
    return ["gate", live_gate(folder, command), "--allow-commands", "--card"]


@_past("grader_memory_bytes", "needed more than", 0)
def greedy_grader(folder: Path) -> Arguments:
    submission(folder)
    write(folder / "grader.py", b"held = bytes(%d)" % LIMITS.grader_memory_bytes)
    return ["testbed", "score", folder, "--truth", folder / "truth"]


def _log_with_a_list(folder: Path, item: bytes) -> Path:
    start = json.dumps(inspect_log()).encode()[:-1]
    return write(folder / "log.json", start, b', "more": [', item * LIMITS.outer_values, b"1]}")


def _gzipped(path: Path, start: bytes, unit: bytes) -> Path:
    with gzip.open(path, "wb") as stream:
        stream.writelines(chain([start], filler(unit, LIMITS.expansion_floor_bytes)))
    return path


def _archive(folder: Path, sample: Iterable[bytes], method: int) -> Path:
    with zipfile.ZipFile(folder / "log.eval", "w", method) as archive:
        archive.writestr("header.json", json.dumps(inspect_log() | {"samples": None}))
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


def _example(folder: Path) -> Path:
    return shutil.copytree(REPOSITORY / "examples" / "agent_harm_release_gate", folder, dirs_exist_ok=True)
