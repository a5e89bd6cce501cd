"""Read the members of a zip archive, such as an Inspect `.eval` log, within the limits on size and expansion."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import zstandard

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.decoding import GZIP_MAGIC, check_expansion
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.limits import LIMITS, MIB

_ZSTD = 93
_ENCRYPTED_FLAG = 1
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
    EOFError,
    ValueError,
    NotImplementedError,
    OverflowError,
)


class Archive:
    """An open zip archive."""

    def __init__(self, file: InputFile, stream: IO[bytes]) -> None:
        self.file = file
        self._zstd = zstandard.ZstdDecompressor()
        try:
            self._zip = zipfile.ZipFile(stream)
        except _DAMAGE:
            raise _corrupt(file.place) from None
        if not _is_whole(self._zip, stream):
            problem = "is not one whole zip archive: several were joined, or some of it is lost"
            raise InputError(file.place, problem, "Copy each log again, as a file of its own")
        self.members = self._zip.NameToInfo
        """By name. Inspect writes a retried sample again, so of a repeated name the last counts."""
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in self.members.values()):
            raise InputError(file.place, "is encrypted", "Name the log as it was written")
        stored_bytes = stream.seek(0, os.SEEK_END)
        # Members that share their bytes are how a small archive expands without end.
        if sum(member.compress_size for member in self.members.values()) > stored_bytes:
            raise _corrupt(file.place)
        check_expansion(stored_bytes, sum(member.file_size for member in self.members.values()), file.place)

    def read(self, member: zipfile.ZipInfo) -> tuple[Location, bytes]:
        """Where a member lies, and its text. The manifest's observer sees it."""
        place = Location(f"{self.file.path}, member {shown_key(member.filename)}")
        if max(member.file_size, member.compress_size) > LIMITS.document_bytes:
            problem = f"expands past the limit of {LIMITS.document_bytes // MIB} MiB a member"
            raise InputError(place, problem, "Check that this is the right file")
        check_expansion(member.compress_size, member.file_size, place)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD):
            raise InputError(place, "is compressed by an unknown method", "Pack it with deflate or zstd")
        try:
            text = self._unpack(member)
        except _DAMAGE:
            raise _corrupt(place) from None
        if len(text) != member.file_size:
            raise _corrupt(place)
        if self.file.ledger.observer:
            self.file.ledger.observer(Location(f"{self.file.label}/{member.filename}", 1), text)
        return place, text

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Reads at most one byte past the size that the directory states, which has been held to the limits."""
        if member.compress_type != _ZSTD:
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        # `zipfile` knows zstd only from Python 3.14, so it is asked for the packed bytes.
        as_packed = zipfile.ZipInfo(member.orig_filename)
        as_packed.header_offset = member.header_offset
        as_packed.flag_bits = member.flag_bits
        as_packed.file_size = as_packed.compress_size = member.compress_size
        packed = self._zip.read(as_packed)
        # Inspect starts a new frame every 200 MiB.
        text = self._zstd.stream_reader(packed, read_across_frames=True).read(member.file_size + 1)
        if zlib.crc32(text) != member.CRC:
            raise zipfile.BadZipFile
        return text


@contextmanager
def open_archive(file: InputFile) -> Iterator[Archive]:
    """Open a file as an archive. Its digest is taken on the way in, and it must not have changed on the way out."""
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(file.opened())
        before = _change_stamp(file)
        if file.first_bytes(2) == GZIP_MAGIC:  # It cannot be read out of order where it lies.
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(file.text_chunks())
        else:
            file.sha256()
        yield Archive(file, stream)
        if _change_stamp(file) != before:
            raise InputError(file.place, "changed while it was being read", "Run again once nothing writes to it")


def _is_whole(archive: zipfile.ZipFile, stream: IO[bytes]) -> bool:
    """True if the directory lies where the archive's end says, and has as many members.

    `zipfile` checks neither, so of two logs joined with `cat` it would read only the last.
    """
    end_record = zipfile._EndRecData(stream)  # type: ignore[attr-defined]
    stated_members, _, stated_offset = end_record[4:7]
    # Some writers keep only the count's low 16 bits.
    return bool(archive.start_dir == stated_offset and (len(archive.filelist) - stated_members) % (1 << 16) == 0)


def _change_stamp(file: InputFile) -> tuple[int, int, int]:
    status = file.path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _corrupt(place: Location) -> InputError:
    return InputError(place, "the zip archive is cut short or corrupt", "Copy the log again from where it was written")
