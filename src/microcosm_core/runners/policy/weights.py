"""Read and validate a transformer's weights."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError, deserialize

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.runners.policy.transformer import Floats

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
