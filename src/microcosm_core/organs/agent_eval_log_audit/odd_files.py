"""Files in a folder that cannot be read. They are reported, and the other logs are still audited."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.decoding import LfsPointer
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers.folders import BrokenFile
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.readers.skipped_files import looks_like_transcripts
from microcosm_core.executors.parts import Log
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_eval_log_audit import codes
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted


def unreadable_logs(
    logs: Sequence[Log], tasks_for: Callable[[Reader], Mapping[str, Task]], options: ReadOptions
) -> set[str]:
    """The labels of the logs that cannot be read to their end. It is asked only once some log has failed."""
    labels = set()
    for file, reader in logs:
        try:
            deque(reader.open(file, tasks_for(reader), options).episodes, maxlen=0)
        except LfsPointer:
            raise  # The logs were never fetched.
        except InputError:
            labels.add(file.label)
    return labels


def odd_file_findings(broken: Sequence[BrokenFile], unreadable: set[str], privacy: Privacy) -> Iterator[Finding]:
    """A log that was left out blocks, since nothing it states was checked. Another broken file only warns."""
    logs = unreadable | {each.file.label for each in broken if each.is_log or looks_like_transcripts(each.file)}
    others = {each.file.label for each in broken} - logs
    for code, labels, what in ((codes.LOG_UNREADABLE, logs, "log"), (codes.FILE_UNREADABLE, others, "file")):
        if labels:
            message = f"Left out {counted(len(labels), what)} that could not be read."
            yield code.found(message, map(privacy.path, sorted(labels)), len(labels))
