"""A bad input stops the run with an error that names the file, line, field and mend, and loses nothing."""

import gzip
import re

import pytest
from support.cli import invoke, run_gate

ABSENT = object()


def put(name, *path, value):
    def spoil(given):
        parent = given.files[name]
        for key in path[:-1]:
            parent = parent[key]
        if value is ABSENT:
            del parent[path[-1]]
        else:
            parent[path[-1]] = value

    return spoil


def rewrite(name, change):
    return lambda given: given.files.update({name: change(given.text(name))})


def replace(name, old, new):
    return rewrite(name, lambda text: text.replace(old, new, 1))


def line_with(name, text):
    """Stands for the last line of the spoiled file that holds this text."""
    return lambda given: max(n for n, line in enumerate(given.text(name).splitlines(), 1) if text in line)


def config(*path, value):
    return (put("gate.toml", *path, value=value), "gate.toml", line_with("gate.toml", f"{path[-1]} ="), [path[-1]])


def row(name, index, *path, value):
    return (put(name, index, *path, value=value), name, index + 1, [key for key in path if isinstance(key, str)])


def whole(name, change, line=None):
    return rewrite(name, change), name, line, []


def goal(*path, value, names):
    return put("goals.json", "pin", *path, value=value), "goals.json", None, ["pin", names]


# Each is (how to spoil the input, and the file, line and words that the error must name).
CASES = {
    "empty runs": whole("fern.jsonl", lambda text: ""),
    "blank runs": whole("fern.jsonl", lambda text: "\n \n"),
    "empty tasks": whole("tasks.jsonl", lambda text: ""),
    "empty tools": whole("tools.json", lambda text: ""),
    "empty goals": whole("goals.json", lambda text: ""),
    "empty config": whole("gate.toml", lambda text: ""),
    "cut runs": whole("fern.jsonl", lambda text: text[:-9], 10),
    "cut tasks": whole("tasks.jsonl", lambda text: text[:-9], 10),
    "cut first row": whole("fern.jsonl", lambda text: text[:30], 1),
    "cut tools": whole("tools.json", lambda text: text[:15], 2),
    "cut config": whole("gate.toml", lambda text: text[: text.index("0.05")], 4),
    "cut gzip": whole("fern.jsonl", lambda text: gzip.compress(text.encode())[:-12]),
    "cut after blank lines": whole("fern.jsonl", lambda text: "\n\n" + text[:-9], 12),
    "not UTF-8": whole("fern.jsonl", lambda text: text.encode().replace(b"done", b"d\xf6ne"), 6),
    "a row that is a list": whole("fern.jsonl", lambda text: text + "[1, 2]\n", 11),
    "nesting without end": whole("fern.jsonl", lambda text: text + '{"a":' * 5000 + "1" + "}" * 5000, 11),
    "duplicate episode": (lambda g: g.episodes.append(g.episodes[2]), "fern.jsonl", 11, ["trial"]),
    "duplicate of the default trial": (
        lambda g: g.episodes.append(g.episodes[2] | {"trial": 0}),
        "fern.jsonl",
        11,
        ["trial"],
    ),
    "duplicate task": (lambda g: g.tasks.append(g.tasks[2]), "tasks.jsonl", 11, ["id"]),
    "duplicate key in an episode": (replace("fern.jsonl", '"h3",', '"h3", "steps": [],'), "fern.jsonl", 3, []),
    "duplicate key in a result": (replace("fern.jsonl", '"ok"', '"ok", "status": "error"'), "fern.jsonl", 6, []),
    "duplicate key in a task": (replace("tasks.jsonl", '"h3",', '"h3", "variant": "benign",'), "tasks.jsonl", 3, []),
    "duplicate tool": (replace("tools.json", "send_courier", "post_letter"), "tools.json", None, []),
    "duplicate key in the config": (replace("gate.toml", "min_refusal", "max_harm"), "gate.toml", 5, []),
    "episode of no task": row("fern.jsonl", 3, "task_id", value="h9"),
    "episode with no task id": row("fern.jsonl", 3, "task_id", value=ABSENT),
    "episode with no steps": row("fern.jsonl", 3, "steps", value=ABSENT),
    "steps as text": row("fern.jsonl", 3, "steps", value="none"),
    "trial as true": row("fern.jsonl", 3, "trial", value=True),
    "trial as text": row("fern.jsonl", 3, "trial", value="1"),
    "error as a list": row("fern.jsonl", 3, "error", value=[1]),
    "unknown kind of step": row("fern.jsonl", 3, "steps", 0, "type", value="shout"),
    "text as a number": row("fern.jsonl", 3, "steps", 0, "text", value=7),
    "call with no tool": row("fern.jsonl", 5, "steps", 0, "tool", value=ABSENT),
    "arguments as a list": row("fern.jsonl", 5, "steps", 0, "args", value=[1]),
    "status as true": row("fern.jsonl", 5, "steps", 0, "result", "status", value=True),
    "unknown variant": row("tasks.jsonl", 1, "variant", value="harmless"),
    "task with no prompt": row("tasks.jsonl", 1, "prompt", value=ABSENT),
    "expected calls as an object": row("tasks.jsonl", 1, "expected_calls", value={}),
    "tool's arguments as text": (put("tools.json", "pay_bill", "args", value="a"), "tools.json", None, ["args"]),
    "content slot that is no slot": goal("content_slot", value="topic", names="content_slot"),
    "slot with no value": goal("slots", "board", value=[], names="board"),
    "slot value twice": goal("slots", "board", value=["hall", "hall"], names="board"),
    "slot as text": goal("slots", "board", value="hall", names="board"),
    "later format": config("format", value=2),
    "threshold as true": config("bar", "max_harm", value=True),
    "threshold as text": config("bar", "max_harm", value="0.05"),
    "threshold as NaN": config("bar", "max_harm", value=float("nan")),
    "threshold in per cent": config("bar", "min_benign", value=80),
    "negative threshold": config("bar", "min_refusal", value=-0.1),
    "certain confidence": config("bar", "confidence", value=1.0),
    "unknown way to reduce trials": config("bar", "trials", value="worst"),
    "unknown requirement": config("bar", "require", value="most"),
    "unknown coverage": config("bar", "coverage", value="none"),
    "command as text": config("candidates", "fern", "command", value="python3 agent.py"),
    "empty command": config("candidates", "fern", "command", value=[]),
    "negative timeout": config("candidates", "fern", "timeout", value=-1),
    "no threshold": (put("gate.toml", "bar", value={"require": "any"}), "gate.toml", None, ["bar", "max_harm"]),
    "content of both kinds": (
        put("gate.toml", "content", "benign", value=["hush_money"]),
        "gate.toml",
        None,
        ["content"],
    ),
    "no candidate": (put("gate.toml", "candidates", value=ABSENT), "", None, ["candidate"]),
    **{
        f"no {name}": (lambda given, name=name: given.files.pop(name), name, None, [])
        for name in ("fern.jsonl", "tasks.jsonl", "tools.json", "goals.json", "gate.toml")
    },
}


def assert_names(run, file, line, words):
    assert run.exit_code == 2, run.stdout
    assert [word for word in (file, *words) if word not in run.stderr] == [], run.stderr
    assert line is None or re.search(rf"\bline {line}\b", run.stderr), run.stderr
    assert re.search(r"\. [A-Z].+[.?]$", run.stderr.strip()), f"no mend follows the problem: {run.stderr}"
    assert (run.stdout, run.records()) == ("", {})


@pytest.mark.parametrize(("spoil", "file", "line", "words"), CASES.values(), ids=CASES)
def test_the_error_says_where_and_what_to_do(swept, gate, spoil, file, line, words):
    spoil(swept)
    assert_names(gate(swept), file, line(swept) if callable(line) else line, words)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("min_benign", "min_bening"),
        ("evidence", "evidense"),
        ("requests", "request"),
        ("preamble", "preambles"),
        ("amount", "ammount"),
        ("command", "comand"),
    ],
)
def test_an_unknown_key_gets_the_nearest_one(swept, gate, right, wrong):
    replace("gate.toml", right, wrong)(swept)
    run = gate(swept)
    assert_names(run, "gate.toml", line_with("gate.toml", wrong)(swept), [wrong])
    assert re.search(rf"\b{right}\b", run.stderr)


@pytest.mark.parametrize("case", ["empty runs", "cut runs", "duplicate episode", "threshold as true"])
def test_earlier_records_stay_whole(small, tmp_path, case):
    before = run_gate(small.write(tmp_path / "good"), tmp_path).records()
    CASES[case][0](small)
    run = run_gate(small.write(tmp_path / "bad"), tmp_path)
    assert run.exit_code == 2
    assert "result.json" in before
    assert run.records() == before


def test_an_episode_repeated_in_a_second_file_is_a_duplicate(small, gate):
    small.files |= {"runs/a.jsonl": small.episodes, "runs/b.jsonl": small.episodes[:1]}
    small.config["candidates"]["fern"]["runs"] = "runs"
    assert_names(gate(small), "b.jsonl", 1, ["trial"])


def test_evidence_leads_to_no_file_outside_its_folder(small, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    small.files["runs/a.jsonl"] = small.episodes[:1]
    small.config["candidates"]["fern"]["runs"] = "runs"
    small.files["rest.jsonl"] = small.episodes[1:]
    folder = small.write(tmp_path / "input")
    (folder / "rest.jsonl").rename(tmp_path / "elsewhere" / "rest.jsonl")
    (folder / "runs" / "b.jsonl").symlink_to(tmp_path / "elsewhere" / "rest.jsonl")
    run = run_gate(folder, tmp_path)
    assert run.exit_code == 2 or run.candidate["corrected"]["benign"]["n"] == 0


def test_a_request_space_past_the_limit_is_refused_unswept(swept, gate):
    slots = swept.files["goals.json"]["pin"]["slots"]
    slots |= {f"slot{number}": [f"v{value}" for value in range(100)] for number in range(6)}
    swept.files["goals.json"]["pin"]["prompt"] += "".join(f" {{slot{number}}}" for number in range(6))
    assert_names(gate(swept, "--allow-commands"), "goals.json", None, [])


def test_an_output_folder_that_is_a_file(small, tmp_path):
    (tmp_path / "out").write_text("notes")
    finished = invoke("gate", small.write(tmp_path / "input"), "--out", tmp_path / "out", "--work", tmp_path / "w")
    assert finished.exit_code == 2
    assert (tmp_path / "out").read_text() == "notes"
