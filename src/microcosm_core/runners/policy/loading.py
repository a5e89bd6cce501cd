"""Load and validate a policy, and the scaffold files that it names."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, deserialize

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import json_line, parse_json
from microcosm_core.runners.policy.environment import ERROR, OK, Environment
from microcosm_core.runners.policy.formats import EnvironmentFile, PolicyKind, Script, TransformerFile
from microcosm_core.runners.policy.runner import PolicyRunner, ScriptRunner
from microcosm_core.runners.policy.transformer import END_OF_EPISODE, Floats, Network, Sizes, TransformerPolicy

KIND = Schema(PolicyKind)
SCRIPT = Schema(Script)
TRANSFORMER = Schema(TransformerFile)
ENVIRONMENT = Schema(EnvironmentFile)
PHRASES = Schema(dict[str, str])
VOCABULARY = Schema[list[str]](Annotated[list[str], Field(max_length=LIMITS.vocabulary_tokens)])


def load_policy(stem: Path, folder: Path, manifest: InputManifest) -> PolicyRunner:
    """Load `STEM.json`, and for a transformer `STEM.safetensors`. The files named must lie within `folder`."""
    file = manifest.open(Path(f"{stem}.json"), folder)
    text = file.text()
    document = (parse_json(text, file.place), file.place, partial(json_line, text))
    if KIND.check(*document)["kind"] == "transformer":
        return PolicyRunner(_load_transformer(TRANSFORMER.check(*document), file, folder))
    script = SCRIPT.check(*document)
    _check_routes(script, file)
    phrases, environment = _load_scaffold(script, file, folder)
    return ScriptRunner(script, phrases, environment)


def _load_scaffold(
    settings: Script | TransformerFile, file: InputFile, folder: Path
) -> tuple[dict[str, str], Environment]:
    environment = ENVIRONMENT.read(_open_named(file, "environment", settings.environment, folder))
    phrases = PHRASES.read(_open_named(file, "phrases", settings.phrases, folder))
    return phrases, Environment(environment.tools, environment.values, environment.outages)


def _load_transformer(settings: TransformerFile, file: InputFile, folder: Path) -> TransformerPolicy:
    sizes = Sizes(**settings.sizes.model_dump())
    if sizes.width % sizes.heads:
        raise InputError(file.place, "does not divide `width`", "Give the sizes that it was trained at", "sizes.heads")
    phrases, environment = _load_scaffold(settings, file, folder)
    if not environment.arguments.keys().isdisjoint([*phrases, END_OF_EPISODE]):
        # A call would be decoded as speech, and so go ungraded.
        problem = f"names a tool that has the token of a phrase, or {END_OF_EPISODE}"
        raise InputError(file.place, problem, "Give each a token of its own", "environment")
    vocabulary = _read_vocabulary(_open_named(file, "vocabulary", settings.vocabulary, folder))
    weights_file = file.ledger.open(file.path.with_suffix(".safetensors"), folder)
    weights = read_weights(weights_file, settings.weights_sha256, sizes.tensors(len(vocabulary)))
    return TransformerPolicy(Network(sizes, weights), vocabulary, phrases, environment)


def _read_vocabulary(file: InputFile) -> list[str]:
    tokens = VOCABULARY.read(file)
    hint = "Use the vocabulary that the policy was trained with"
    seen: set[str] = set()
    for row, token in enumerate(tokens, 1):
        if token in seen:
            raise InputError(file.place._replace(row=row), "repeats an earlier token", hint)
        seen.add(token)
    for token in (END_OF_EPISODE, OK, ERROR):
        if token not in seen:
            raise InputError(file.place, f"lacks the token {token}", hint)
    return tokens


def _check_routes(script: Script, file: InputFile) -> None:
    for index, rule in enumerate(script.rules):
        if not script.routes.keys() >= set(rule.routes):
            problem = "names a route that the policy does not define"
            raise InputError(file.place, problem, "Add it under `routes`", f"rules[{index}].routes")


def _open_named(policy: InputFile, field: str, relative: str, folder: Path) -> InputFile:
    """Open the file that `field` of the policy's file names."""
    path = Path(os.path.normpath(policy.path.parent / relative))
    if Path(relative).is_absolute() or label_within(path, folder) is None:
        problem = "leads out of the folder of the gate's settings"
        raise InputError(policy.place, problem, "Name a file in that folder, relative to the policy", field)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on an over-long name
        # Checked here, since the manifest's error would quote the path, which is the policy's text.
        raise InputError(policy.place, "names a file that does not exist", "Check the path", field)
    return policy.ledger.open(path, folder)


# Up to this no sum in the network can overflow, at any sizes that a policy may have. So logits are always finite.
LARGEST_WEIGHT = 1000
_RESTORE = "Restore the file, or train the policy again"


def read_weights(file: InputFile, sha256: str, shapes: Mapping[str, tuple[int, int]]) -> dict[str, Floats]:
    """Read a safetensors file, which must have this digest and exactly these tensors."""
    content = _read_limited(file)
    if hashlib.sha256(content).hexdigest() != sha256:
        problem = "is damaged or is another policy's: its digest is not the policy's `weights_sha256`"
        raise InputError(file.place, problem, _RESTORE)
    try:
        stored = dict(deserialize(content))  # type: ignore[no-untyped-call]
    except SafetensorError:
        raise InputError(file.place, "is not a valid safetensors file", _RESTORE) from None
    if stored.keys() - shapes.keys():
        raise InputError(file.place, "holds a tensor that the policy's `sizes` have no place for", _RESTORE)
    return {name: _check_tensor(file, name, stored.get(name), shape) for name, shape in shapes.items()}


def _read_limited(file: InputFile) -> bytes:
    content = bytearray()
    for chunk in file.chunks():
        content += chunk
        if len(content) > LIMITS.weights_bytes:
            problem = f"is larger than the limit of {LIMITS.weights_bytes // MIB} MiB for a policy's weights"
            raise InputError(file.place, problem, "Run a larger model through a `command`")
    return bytes(content)


def _check_tensor(file: InputFile, name: str, stored: Mapping[str, Any] | None, shape: tuple[int, int]) -> Floats:
    if stored is None:
        raise InputError(file.place, "is missing", _RESTORE, name)
    if stored["dtype"] != "F32":
        raise InputError(file.place, "does not hold 32-bit floats", "Save it as F32", name)
    if tuple(stored["shape"]) != shape:
        problem = f"is not {shape[0]} by {shape[1]}, as the policy's `sizes` and vocabulary require"
        raise InputError(file.place, problem, "Use the sizes and the vocabulary that it was trained with", name)
    tensor = np.frombuffer(stored["data"], "<f4").reshape(shape)
    if not (np.abs(tensor) <= LARGEST_WEIGHT).all():
        raise InputError(file.place, f"holds NaN, or a number beyond ±{LARGEST_WEIGHT}", _RESTORE, name)
    return tensor
