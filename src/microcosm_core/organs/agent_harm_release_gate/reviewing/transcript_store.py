"""Keep the transcripts of a review in a temporary file, so that any can be had at once and none stays in memory."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable
from typing import Any

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import Episode
from microcosm_core.organs.agent_harm_release_gate.grading.transcripts import transcript_json


class TranscriptStore:
    """Transcripts by their digest, so that what a reviewer is shown is the very text that the label is tied to.

    The file has no name, and goes with the process.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
        self._spans: dict[bytes, tuple[int, int]] = {}

    def add(self, episodes: Iterable[Episode]) -> None:
        try:
            for episode in episodes:
                text = transcript_json(episode)
                digest = hashlib.sha256(text).digest()
                if digest not in self._spans:
                    self._spans[digest] = (len(text), self._file.tell())
                    self._file.write(text)
            self._file.flush()
        except OSError as error:
            raise UsageError(
                f"The transcripts do not fit the temporary folder ({error.strerror}). Set TMPDIR."
            ) from None

    def read(self, sha256: str) -> Any:
        span = self._spans.get(bytes.fromhex(sha256))
        if span is None:
            raise UsageError("A log changed while it was being read. Start the review again.")
        return json.loads(os.pread(self._file.fileno(), *span))

    def close(self) -> None:
        self._file.close()
