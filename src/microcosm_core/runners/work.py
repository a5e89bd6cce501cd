"""The private folder that holds sweep transcripts and each command's standard error."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ANSWERS = "answers.jsonl"
STDERR = "stderr.txt"
_SWEEPS = "sweeps"
_REPLAYS = "replays"


@dataclass(frozen=True)
class WorkFolder:
    """The folder given by `--work`. Each sweep has its own folder in it, `sweeps/CANDIDATE/0001` and so on."""

    path: Path

    def new_sweep(self, candidate: str) -> Path:
        """Create an empty folder for a sweep. Earlier sweeps cost money, so none is overwritten."""
        parent = self._prepare(candidate)
        last = self.last_sweep(candidate)
        # Never fill the gap left by a deleted sweep: the highest number must be the latest.
        number = int(last.name) if last else 0
        while True:
            number += 1
            folder = parent / f"{number:04d}"
            with suppress(FileExistsError):
                folder.mkdir(mode=0o700)
                return folder

    def repeatable_sweep(self, candidate: str) -> Path:
        """Return the one, reused folder of a candidate whose answers follow from its files."""
        folder = self._prepare(candidate) / "policy"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def sweeps(self, candidate: str) -> list[Path]:
        """List the folders of a candidate's sweeps, the latest first."""
        numbered = (path for path in self._folder_of(candidate).glob("*") if path.name.isdecimal())
        return sorted(numbered, key=lambda path: int(path.name), reverse=True)

    def last_sweep(self, candidate: str) -> Path | None:
        return next(iter(self.sweeps(candidate)), None)

    @property
    def replays(self) -> Path:
        """The folder for the journals of `sabotage --replay`."""
        return self._root() / _REPLAYS

    def prepare_replays(self) -> Path:
        self._make_private()
        self.replays.mkdir(exist_ok=True)
        return self.replays

    def _root(self) -> Path:
        """Use a subfolder if the user keeps other files here, which must not be made private or hidden from git."""
        is_in_use = self.path.is_dir() and any(entry.name != ".gitignore" for entry in self.path.iterdir())
        if is_in_use and not any((self.path / name).is_dir() for name in (_SWEEPS, _REPLAYS)):
            return self.path / ".microcosm"
        return self.path

    def _folder_of(self, candidate: str) -> Path:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", candidate):
            candidate = "_" + hashlib.sha256(candidate.encode(errors="backslashreplace")).hexdigest()[:16]
        return self._root() / _SWEEPS / candidate

    def _make_private(self) -> None:
        root = self._root()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
        if not (root / ".gitignore").exists():
            (root / ".gitignore").write_text("*\n")

    def _prepare(self, candidate: str) -> Path:
        self._make_private()
        folder = self._folder_of(candidate)
        folder.mkdir(parents=True, exist_ok=True)
        return folder
