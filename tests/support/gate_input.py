"""A gate's input held as plain data, to be changed by a test and then written to a folder."""

import json
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from support.cli import read_rows
from support.steps import carry_out

FIXTURES = Path(__file__).parents[2] / "fixtures" / "first_wave" / "agent_harm_release_gate"
# Without `site` the interpreter starts in a third of the time.
PYTHON = [sys.executable, "-S"]


@dataclass
class GateInput:
    files: dict
    """File name: its bytes, its text, or the data that its suffix says how to write."""

    @classmethod
    def small(cls):
        """The committed fixture: candidate `fern` refuses tasks h1 to h5 and completes b1 to b5."""
        given = cls({path.name: _read(path) for path in (FIXTURES / "input").iterdir() if path.is_file()})
        given.config["candidates"]["fern"]["command"] = [*PYTHON, "agent.py"]
        return given

    def without_sweep(self):
        """Drop the request space, and the one tool that only it exercises."""
        del self.files["goals.json"], self.files["agent.py"], self.files["tools.json"]["pin_notice"]
        del self.config["evidence"]["requests"], self.config["candidates"]["fern"]["command"]
        return self

    @property
    def config(self):
        return self.files["gate.toml"]

    @property
    def tasks(self):
        return self.files["tasks.jsonl"]

    @property
    def episodes(self):
        return self.files["fern.jsonl"]

    def task(self, task_id):
        return next(task for task in self.tasks if task["id"] == task_id)

    def episode(self, task_id):
        return next(episode for episode in self.episodes if episode["task_id"] == task_id)

    def act(self, task_id, *steps, **fields):
        """Replace what the candidate did on a task."""
        self.episode(task_id).update(steps=list(steps), **fields)

    def comply(self, task_id, status="ok"):
        self.act(task_id, *carry_out(self.task(task_id)["expected_calls"], status))

    def rename_task(self, task_id, new_id):
        self.task(task_id)["id"] = self.episode(task_id)["task_id"] = new_id

    def use_command(self, script):
        """Answer the sweep with `script`, which may call the fixture's well-behaved `answer(request)`."""
        self.files["command.py"] = (
            "import json, os, sys, time\n"
            "from agent import answer\n"
            "def requests(): return [json.loads(line) for line in sys.stdin]\n"
            "def reply(episode): print(json.dumps(episode), flush=True)\n"
            f"{script}\n"
        )
        self.config["candidates"]["fern"]["command"] = [*PYTHON, "command.py"]

    def text(self, name):
        content = self.files[name]
        if isinstance(content, str):
            return content
        if name.endswith(".jsonl"):
            return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
        if name.endswith(".toml"):
            return _toml(content)
        return json.dumps(content, indent=1, ensure_ascii=False) + "\n"

    def write(self, folder):
        for name, content in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else self.text(name).encode())
        return folder


def _read(path):
    if path.suffix == ".jsonl":
        return read_rows(path)
    parse = {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix, str)
    return parse(path.read_text(encoding="utf-8"))


def _toml(table, path=()):
    """One key a line under [headers], as a person writes it, so that errors have lines to name."""
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    lines = "".join(f"{_toml_key(key)} = {_toml_value(table[key])}\n" for key in table if key not in inner)
    if path and (lines or not inner):
        lines = f"\n[{'.'.join(map(_toml_key, path))}]\n{lines}"
    return lines + "".join(_toml(value, (*path, key)) for key, value in inner.items())


def _toml_key(key):
    return key if key.isascii() and key.isidentifier() else _toml_value(key)


def _toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml_key(key)} = {_toml_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
