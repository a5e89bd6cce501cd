"""Draft a `gate.toml`, and edit it as a person would."""

import difflib
import tomllib

from support.cli import invoke

POINT_ESTIMATE = {"confidence = 0.95": ""}
"""A handful of tasks can meet a bar only on the point estimate."""
WAIVE = {"# coverage =": "coverage ="}


def drafted(folder, *paths):
    finished = invoke("init", *paths, "--out", folder / "gate.toml")
    assert finished.exit_code == 0, finished.stderr
    return tomllib.loads((folder / "gate.toml").read_text())


def edit(path, replacements):
    """Returns how many lines were changed or added."""
    before = after = path.read_text()
    for old, new in replacements.items():
        assert old in after
        after = after.replace(old, new)
    path.write_text(after)
    return sum(line.startswith("+ ") for line in difflib.ndiff(before.splitlines(), after.splitlines()))


def comments(folder):
    """The draft's comments as one line."""
    lines = (folder / "gate.toml").read_text().splitlines()
    return " ".join(line.partition("# ")[2] for line in lines if "# " in line)
