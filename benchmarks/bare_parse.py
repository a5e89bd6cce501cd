"""The yardstick: parse the JSON in what is named, and keep nothing.

A folder is one of JSON files, an `.eval` file is a zip archive of them, and any other file is JSON Lines.
It imports as little as it can, so `pathlib` is left out.
"""
# ruff: noqa: PTH112, PTH123

import os
import sys

import orjson


def parse_lines(path: str) -> None:
    with open(path, "rb") as lines:
        for line in lines:
            orjson.loads(line)


def parse_folder(path: str) -> None:
    for parent, _, names in os.walk(path):
        for name in names:
            with open(f"{parent}/{name}", "rb") as file:
                orjson.loads(file.read())


def parse_archive(path: str) -> None:
    import zipfile

    if sys.version_info < (3, 14):
        import zipfile_zstd  # noqa: F401 - it teaches `zipfile` zstd

    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            orjson.loads(archive.read(member))


if __name__ == "__main__":
    for named in sys.argv[1:]:
        if os.path.isdir(named):
            parse_folder(named)
        elif named.endswith(".eval"):
            parse_archive(named)
        else:
            parse_lines(named)
