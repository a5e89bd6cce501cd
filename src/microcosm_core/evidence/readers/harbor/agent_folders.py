"""Read the `agent` folder of a Harbor trial that has no result, as when its job was killed."""

from collections.abc import Iterator, Sequence

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.groups import FileGroup, files_of
from microcosm_core.evidence.readers.atif import AtifReader
from microcosm_core.evidence.readers.harbor.transcripts import is_transcript, read_agent_folder
from microcosm_core.evidence.readers.plain import Plain
from microcosm_core.evidence.readers.protocol import Gathered


class AgentFolderReader(AtifReader):
    """Reads ATIF trajectories. An `agent/trajectory.json` is one episode with the other transcripts in its folder."""

    def gather(self, own: Sequence[InputFile], found: Sequence[InputFile]) -> Gathered:
        groups = {file.path.parent: [file] for file in own if file.path.parts[-2:] == ("agent", "trajectory.json")}
        if not groups:
            return Gathered(own)
        for file in found:
            folder = next((folder for folder in file.path.parents if folder in groups), None)
            if folder and file is not groups[folder][0] and is_transcript(file.path.relative_to(folder)):
                groups[folder].append(file)
        joined = [files for files in groups.values() if len(files) > 1]
        taken = {file.label for files in joined for file in files}
        return Gathered([*map(FileGroup.of, joined), *(file for file in own if file.label not in taken)])

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        account = None
        if isinstance(file, FileGroup):
            account = read_agent_folder(file.path.absolute().parent, files_of(file), is_failure)
        if account is None:
            return super().transcripts(file, is_failure)
        return iter([account])
