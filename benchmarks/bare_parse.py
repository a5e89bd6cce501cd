"""The yardstick: parse every line of the JSON Lines files named, and keep nothing."""

import sys

import orjson


def parse(paths: list[str]) -> None:
    for path in paths:
        with open(path, "rb") as lines:  # noqa: PTH123 (importing pathlib would pad the yardstick)
            for line in lines:
                orjson.loads(line)


if __name__ == "__main__":
    parse(sys.argv[1:])
