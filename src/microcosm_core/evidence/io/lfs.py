"""Git LFS pointers, which a clone holds in place of large files until they are pulled."""

from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location

_POINTER_STARTS = (b"version https://git-lfs.github.com/spec/", b"version https://hawser.github.com/spec/")
_NO_LOG_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".bmp", ".tif", ".tiff", ".ico", ".pdf"),
    *(".mp3", ".wav", ".flac", ".ogg", ".mp4", ".mov", ".webm", ".mkv", ".avi", ".ttf", ".otf", ".woff", ".woff2"),
    *(".safetensors", ".pt", ".pth", ".ckpt", ".onnx", ".gguf", ".h5", ".tflite", ".bin", ".model", ".npy", ".npz"),
}


class LfsPointer(InputError):
    """A file is a Git LFS pointer, so its content is not here."""


def refuse_pointer(start: bytes, place: Location) -> None:
    if start.startswith(_POINTER_STARTS):
        problem = "is a Git LFS pointer, and not the file that it stands for"
        raise LfsPointer(place, problem, "Run `git lfs pull` in its repository")


def may_be_log(path: Path) -> bool:
    """False if the name alone shows that the file is no log, as for an image or weights."""
    return path.suffix.lower() not in _NO_LOG_SUFFIXES
