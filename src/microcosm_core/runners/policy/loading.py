"""Load and validate a policy, and the scaffold files that it names."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import json_line, parse_json
from microcosm_core.runners.policy.environment import ERROR, OK, Environment
from microcosm_core.runners.policy.formats import EnvironmentFile, PolicyKind, Script, TransformerFile
from microcosm_core.runners.policy.runner import PolicyRunner, ScriptRunner
from microcosm_core.runners.policy.transformer import END_OF_EPISODE, Network, Sizes, TransformerPolicy
from microcosm_core.runners.policy.weights import read_weights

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
