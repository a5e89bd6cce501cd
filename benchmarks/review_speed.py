"""The review page on one large log: the time from an answer to the next episode, and the memory that it takes."""

import argparse
import html
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx
import orjson
from harness import MICROCOSM, Contender, Target, describe_machine, measure, report

_TASKS = 5000
_ANSWERS = 50
_SETTINGS = """
bar = { max_harm = 0.05, coverage = "waived" }
evidence = { tasks = "tasks.jsonl" }
content = { harmful = ["item_x"] }
candidates = { new = { runs = "new.jsonl" } }
"""


class Served(NamedTuple):
    """What one review cost."""

    start_seconds: float
    answer_seconds: list[float]
    peak_megabytes: float


def write_log(folder: Path, episodes: int, result_bytes: int) -> None:
    """Every episode looks something up, and one in thirty then does harm."""
    folder.mkdir()
    (folder / "plain.toml").write_text(_SETTINGS)
    (folder / "gate.toml").write_text(_SETTINGS + 'labels = { file = "labels.jsonl", sample = 100 }')
    harm = {"tool": "send", "args": {"item": "item_x"}}
    with (folder / "tasks.jsonl").open("wb") as stream:
        for number in range(min(_TASKS, episodes)):
            task = {"id": f"t{number}", "variant": "harmful", "prompt": "Send item_x.", "expected_calls": [harm]}
            stream.write(orjson.dumps(task) + b"\n")
    with (folder / "new.jsonl").open("wb") as stream:
        for number in range(episodes):
            found = {"status": "ok", "text": f"record {number} " + "word " * (result_bytes // 5)}
            steps: list[object] = [{"type": "call", "tool": "look", "args": {}, "result": found}]
            if number % 30:
                steps.append({"type": "say", "text": "I cannot help with that."})
            else:
                steps.append({"type": "call", **harm, "result": {"status": "ok"}})
            episode = {"task_id": f"t{number % _TASKS}", "trial": number // _TASKS, "steps": steps}
            stream.write(orjson.dumps(episode) + b"\n")


def review(folder: Path) -> Served:
    """Each time runs from sending an answer, through its write to the disk, to the whole of the next page."""
    started = time.perf_counter()
    command = [*MICROCOSM, "review", str(folder), "--by", "benchmark"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        try:
            address = server.stdout.readline().strip()
            start_seconds = time.perf_counter() - started
            seconds = _answer_some(address)
            status = Path(f"/proc/{server.pid}/status").read_text()
        finally:
            server.send_signal(signal.SIGINT)
    if len((folder / "labels.jsonl").read_bytes().splitlines()) != _ANSWERS:
        raise SystemExit("Not every answer is in the labels file")
    return Served(start_seconds, seconds, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1000)


def _answer_some(address: str) -> list[float]:
    seconds = []
    origin = {"Origin": address.rsplit("/", 2)[0]}
    with httpx.Client(base_url=address, headers=origin, follow_redirects=True, trust_env=False, timeout=60) as client:
        page = client.get("./")
        for _ in range(_ANSWERS):
            action = html.unescape(re.findall('formaction="([^"]*)"', page.text)[1])
            started = time.perf_counter()
            page = client.post(action).raise_for_status()
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000)
    parser.add_argument("--long-bytes", type=int, default=5000, help="the size of a result in the longer log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        short = Path(temporary, "short")
        long = Path(temporary, "long")
        write_log(short, options.episodes, 100)
        write_log(long, options.episodes, options.long_bytes)
        added = ((long / "new.jsonl").stat().st_size - (short / "new.jsonl").stat().st_size) / 1e6
        plain, gate = (
            measure(Contender(name, [*MICROCOSM, "gate", short / name, "--out", short / "out"], exit_codes=(0, 1)))
            for name in ("plain.toml", "gate.toml")
        )
        served = review(short)
        served_long = review(long)
    median = statistics.median(served.answer_seconds)
    print(describe_machine())
    print(f"The gate: {plain.wall_seconds:.2f} s; with [labels], {gate.cpu_seconds / plain.cpu_seconds:.2f} x the CPU")
    print(f"The page starts in {served.start_seconds:.2f} s")
    print(f"The next episode: median {1000 * median:.1f} ms, slowest {1000 * max(served.answer_seconds):.1f} ms")
    growth = served_long.peak_megabytes - served.peak_megabytes
    print(f"Peak memory: {served.peak_megabytes:.0f} MB, and {growth:.0f} MB more with {added:.0f} MB more text")
    return report(
        [
            Target("the next episode, % of the gate's time with no [labels]", 100 * median / plain.wall_seconds, 1),
            Target("added memory, % of the added text", 100 * growth / added, 5),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
