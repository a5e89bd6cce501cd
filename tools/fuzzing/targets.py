"""What is fuzzed: sound files, and the public functions that read them."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import re2
from safetensors.numpy import save

from fuzzing import keys, submissions, sweeps
from fuzzing.mutations import zipped
from microcosm_core import api
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.runners.policy.loading import load_policy, read_weights

REPOSITORY = Path(__file__).resolve().parents[2]
_SEEDS = Path(__file__).with_name("seeds")
_BASES = REPOSITORY / "microcosm-substrate" / "conformance" / "bases"
_EXAMPLE = REPOSITORY / "examples" / "agent_harm_release_gate"
_LOG_FORMATS = (
    *("inspect", "agentharm", "agentdojo", "tau-bench", "tau2-bench"),
    *("openai-chat", "openai-responses", "anthropic-messages", "atif", "opentelemetry"),
    *("promptfoo", "jaeger-adk", "tempo-openinference"),
)

Files = Mapping[str, bytes]


class Target(NamedTuple):
    read: Callable[[Path], object]
    mutated: Files
    fixed: Files = MappingProxyType({})


@cache
def words() -> list[str]:
    """The short strings and the field names in the source, so that a new key is tried with no new seed."""
    sources = (path.read_text(encoding="utf-8") for path in REPOSITORY.glob("src/*/[em]*/**/*.py"))
    found = re.findall(r'"([\w./]{1,40})"|^    (\w+): ', "".join(sources), re.MULTILINE)
    return sorted({text or field for text, field in found})


@cache
def targets() -> dict[str, Target]:
    gate, sweep, log_gate = _folder(_BASES / "gate"), _folder(_BASES / "sweep"), {"gate.toml": _seed("logs.toml")}
    settings = {"gate.toml": _seed("settings.toml"), "claims.json": _seed("claims.json")}
    bundle = _folder(REPOSITORY / "examples" / "agent_sabotage_scheming_monitor_replay")
    policy = _folder(_EXAMPLE, "scaffold/[epv]*.json") | _folder(_EXAMPLE, "policies/aster.json")
    command = sweep["gate.toml"].replace(b'policy = "policy"', b'command = ["never-started"]')
    printed = {sweeps.PRINTED: _seed("printed.jsonl")}
    live = gate | sweep | printed | {"gate.toml": command}
    scanned = {f"bundle/{name}": content for name, content in _folder(_BASES / "bundle").items()}
    return {
        **{name: Target(_log, {"log.json": _seed(f"{name}.json")}, log_gate) for name in _LOG_FORMATS},
        **{name: Target(_log, {"log.jsonl": _seed(f"{name}.jsonl")}, log_gate) for name in ("claude-code", "garak")},
        "eval-archive": Target(_log, {"log.eval": _as_archive(_seed("inspect.json"))}, log_gate),
        "harbor": Target(
            _log, {f"log.job/{name}": each for name, each in _folder(_SEEDS / "harbor").items()}, log_gate
        ),
        "native": Target(_gate, {name: gate[name] for name in ("runs.jsonl", "tasks.jsonl", "tools.json")}, gate),
        "settings": Target(_gate, settings, gate),
        "sweep": Target(_gate, sweep, gate),
        "transformer": Target(_transformer, policy, _folder(_EXAMPLE, "policies/aster.safetensors")),
        "weights": Target(_weights, {"weights": save({"w": np.ones((2, 2), np.float32)})}),
        "bundle": Target(lambda folder: _written(api.sabotage(folder)), bundle),
        "control-arena": Target(_monitor, {"log.json": _seed("control-arena.json")}),
        "csv": Target(_monitor, {"log.csv": (_BASES / "scores" / "scores.csv").read_bytes()}),
        "json-table": Target(_monitor, {"log.jsonl": _seed("scores.jsonl")}),
        "compare": Target(_compare, _gate_records()),
        "draft": Target(api.init, {name: content for name, content in (gate | sweep).items() if ".json" in name}),
        "replies": Target(lambda folder: api.refusals(folder / "log.csv"), {"log.csv": b'id;text\n1;"I won\'t."\n'}),
        "records": Target(_records, _folder(_BASES / "forged" / "records")),
        "answers": Target(sweeps.read_answers, printed, live),
        "journal": Target(sweeps.read_journal, {sweeps.JOURNAL: sweeps.journal_of(live)}, live),
        "private-key": Target(keys.sign_with_each, keys.private_keys()),
        "public-key": Target(keys.check_with_each, keys.public_keys()),
        "scan-rules": Target(_scan, {"scan.toml": _seed("scan.toml")}, scanned),
        "submission": Target(submissions.score, _folder(_SEEDS / "submission")),
    }


def _log(folder: Path) -> None:
    _written(api.audit(*folder.glob("log.*")))
    _gate(folder)
    api.init(*folder.glob("log.*"))


def _gate(folder: Path) -> None:
    _written(api.gate(folder, work=folder / ".microcosm"))


def _monitor(folder: Path) -> None:
    _written(api.monitor(*folder.glob("log.*"), min_safety=0.5))


def _scan(folder: Path) -> None:
    re2.purge()  # Its cache of earlier trials' patterns would fill the memory.
    _written(api.sabotage(folder / "bundle", scan=folder / "scan.toml"))


def _records(folder: Path) -> None:
    api.verify(folder, key=folder / "signer.pub", require_pass=True)


def _compare(folder: Path) -> None:
    """With digests that hold, so that the mutant is read to the end."""
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    subjects = [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in digests.items()]
    (folder / "sign_off.json").write_text(json.dumps({"subject": subjects}))
    api.compare(folder, candidates=[("fern", "moss")])


def _gate_records() -> Files:
    with tempfile.TemporaryDirectory() as out:
        api.gate(_BASES / "gate", out=out, runs={"moss": _BASES / "gate" / "runs.jsonl"})
        return {name: Path(out, name).read_bytes() for name in ("result.json", "grades.jsonl")}


def _transformer(folder: Path) -> None:
    load_policy(folder / "policies" / "aster", folder, InputManifest())


def _weights(folder: Path) -> None:
    path = folder / "weights"
    read_weights(InputManifest().open(path, folder), hashlib.sha256(path.read_bytes()).hexdigest(), {"w": (2, 2)})


def _written(review: Review[Any]) -> list[bytes]:
    """A value that was read may fail only when it is written."""
    return [to_json(review.result), *review.grade_lines()]


def _seed(name: str) -> bytes:
    return (_SEEDS / name).read_bytes()


def _folder(root: Path, pattern: str = "**/*.*") -> dict[str, bytes]:
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.glob(pattern))}


def _as_archive(log: bytes) -> bytes:
    header = json.loads(log)
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in header.pop("samples")}
    return zipped({name: json.dumps(value).encode() for name, value in (members | {"header.json": header}).items()})
