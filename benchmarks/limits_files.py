"""What the inputs of `limits_speed.py` are made of."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

REPOSITORY = Path(__file__).resolve().parent.parent
BASES = REPOSITORY / "microcosm-substrate" / "conformance" / "bases"
BLOCK_BYTES = 1 << 16
EPISODE = b'{"task_id": "h1", "steps": []}\n'

Arguments = list[str | Path]
Builder = Callable[[Path], Arguments]
"""Fills a folder, and gives the arguments that read it."""


class Excess(NamedTuple):
    limit: str
    """A field of `Limits`."""
    says: str
    build: Builder
    status: int = 2


def filler(unit: bytes, size: int) -> Iterator[bytes]:
    """A little more than `size` bytes."""
    block = unit * max(1, BLOCK_BYTES // len(unit))
    return repeat(block, size // len(block) + 2)


def write(path: Path, *parts: bytes | Iterable[bytes]) -> Path:
    with path.open("wb") as stream:
        for part in parts:
            stream.writelines([part] if isinstance(part, bytes) else part)
    return path


def base(folder: Path, *bases: str) -> Path:
    for name in bases:
        shutil.copytree(BASES / name, folder, dirs_exist_ok=True)
    return folder


def live_gate(folder: Path, command: list[str]) -> Path:
    path = base(folder, "gate", "sweep") / "gate.toml"
    path.write_text(path.read_text().replace('policy = "policy"', f"command = {json.dumps(command)}"))
    return folder


def inspect_log() -> Any:
    return json.loads((BASES / "logs" / "inspect.json").read_bytes())
