"""The private folder that holds sweep transcripts and each command's standard error."""

import hashlib
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path

ANSWERS = "answers.jsonl"
STDERR = "stderr.txt"
_SWEEPS = "sweeps"


@dataclass(frozen=True)
class WorkFolder:
    path: Path

    def new_sweep(self, candidate: str) -> Path:
        """An empty folder. Earlier sweeps cost money, so none is overwritten."""
        parent = self._prepare(candidate)
        last = self.last_sweep(candidate)
        # After the last, not in a gap left by a deleted one: the highest number must be the latest sweep.
        for number in count(int(last.name) + 1 if last else 1):
            try:
                (parent / f"{number:04d}").mkdir(mode=0o700)
            except FileExistsError:
                continue
            break
        return parent / f"{number:04d}"

    def repeatable_sweep(self, candidate: str) -> Path:
        """The one folder for a candidate whose answers follow from its files."""
        folder = self._prepare(candidate) / "policy"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def sweeps(self, candidate: str) -> list[Path]:
        """The latest first."""
        numbered = (path for path in self._folder_of(candidate).glob("*") if path.name.isdecimal())
        return sorted(numbered, key=lambda path: int(path.name), reverse=True)

    def last_sweep(self, candidate: str) -> Path | None:
        return next(iter(self.sweeps(candidate)), None)

    def _root(self) -> Path:
        # A folder with other things in it is not ours to lock or to hide from git.
        taken = self.path.is_dir() and any(entry.name != ".gitignore" for entry in self.path.iterdir())
        return self.path / ".microcosm" if taken and not (self.path / _SWEEPS).is_dir() else self.path

    def _folder_of(self, candidate: str) -> Path:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", candidate):
            candidate = "_" + hashlib.sha256(candidate.encode(errors="backslashreplace")).hexdigest()[:16]
        return self._root() / _SWEEPS / candidate

    def _prepare(self, candidate: str) -> Path:
        root = self._root()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
        if not (root / ".gitignore").exists():
            (root / ".gitignore").write_text("*\n")
        folder = self._folder_of(candidate)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
