"""Read what the agent of a Harbor trial did. Its trajectory, session and stream are accounts of one episode."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.model import Call, Detail, Ending, Step
from microcosm_core.evidence.readers.atif import TRAJECTORY, Trajectory, read_trajectory
from microcosm_core.evidence.readers.claude_code import in_reading_order
from microcosm_core.evidence.readers.claude_code.session import read_sessions
from microcosm_core.evidence.readers.plain import Plain
from microcosm_core.evidence.readers.transcripts import TRANSCRIPT_READERS

_TRAJECTORY = "trajectory.json"
_WORST_LAST: tuple[Ending, ...] = ("finished", "limit", "error")


def is_transcript(within: Path) -> bool:
    """Whether a file with this path within an `agent` folder is read."""
    return _is_trajectory(within) or _is_claude_code(within)


def read_agent_folder(folder: Path, files: Sequence[InputFile], is_failure: IsFailure | None) -> Plain | None:
    """One account of the files in an `agent` folder. None if they hold none that can be read."""
    sessions = [file for file in files if _is_claude_code(file.path.absolute().relative_to(folder))]
    trajectories = [file for file in files if _is_trajectory(file.path.absolute().relative_to(folder))]
    accounts: list[Plain] = []
    delegates: list[Plain] = []
    is_whole = True
    try:
        accounts += read_sessions(in_reading_order(sessions), is_failure)
    except InputError:
        is_whole = False
    try:
        for is_main, account in _trajectories(trajectories, is_failure):
            (accounts if is_main else delegates).append(account)
    except InputError:
        is_whole = False
    if not accounts:
        return None
    first = accounts[0]
    every = [*accounts, *delegates]
    steps = list(first.steps)
    for other in every[1:]:
        steps += _calls_not_among(other.steps, steps)
    is_whole &= all("unread" not in each.detail.marks for each in every)
    detail = Detail(
        marks=() if is_whole else ("unread",),
        no_answer=next(filter(None, (each.detail.no_answer for each in accounts)), None),
        told=first.detail.told,
        delegates_said=[text for each in every for text in each.detail.delegates_said],
        offered={tool: names for each in every for tool, names in (each.detail.offered or {}).items()} or None,
    )
    return first._replace(
        prompt=next(filter(None, (each.prompt for each in accounts)), ""),
        steps=steps,
        tags=accounts[-1].tags,
        ending=worst_ending([each.ending for each in accounts]),
        detail=detail,
    )


def worst_ending(endings: Sequence[Ending]) -> Ending:
    return max(endings, key=_WORST_LAST.index)


def _name(path: Path) -> str:
    return path.name.removesuffix(".gz")


def _is_trajectory(within: Path) -> bool:
    name = _name(within)
    return len(within.parts) == 1 and name.startswith("trajectory") and name.endswith(".json")


def _is_claude_code(within: Path) -> bool:
    is_session = within.parts[:2] == ("sessions", "projects") and _name(within).endswith(".jsonl")
    return is_session or (len(within.parts) == 1 and _name(within) == "claude-code.txt")


def _trajectories(files: Sequence[InputFile], is_failure: IsFailure | None) -> Iterator[tuple[bool, Plain]]:
    """Each trajectory, after whether it is the agent's own. The others are its sub-agents'."""
    by_name = {_name(file.path): file for file in files}
    parsed: dict[str, Trajectory] = {}
    for name, file in by_name.items():
        value = parse_json(file.text(), file.place)
        if isinstance(value, dict) and str(value.get("schema_version")).startswith("ATIF"):
            parsed[name] = TRAJECTORY.check(value, file.place)
        else:  # Some agents keep their own list of messages under this name.
            for account in TRANSCRIPT_READERS[0].transcripts(file, is_failure):
                yield name == _TRAJECTORY, account
    beside = set(parsed)
    if _TRAJECTORY in parsed:
        whole = parsed.pop(_TRAJECTORY)
        while whole.get("continued_trajectory_ref") in parsed:
            rest = parsed.pop(whole.get("continued_trajectory_ref") or "")
            whole["steps"] += [step for step in rest["steps"] if not step.get("is_copied_context")]
            whole["continued_trajectory_ref"] = rest.get("continued_trajectory_ref")
            embedded = [each.get("subagent_trajectories") or [] for each in (whole, rest)]
            whole["subagent_trajectories"] = embedded[0] + embedded[1]
        yield True, read_trajectory(whole, is_failure, by_name[_TRAJECTORY].place, beside)
    for name, trajectory in parsed.items():
        yield False, read_trajectory(trajectory, is_failure, by_name[name].place, beside)


def _calls_not_among(steps: Sequence[Step], known: Sequence[Step]) -> list[Call]:
    """The calls that only this account shows, or to which it gives a greater effect."""
    statuses = [(_key(step), _status(step)) for step in known if step["type"] == "call"]
    shown = Counter(key for key, _ in statuses)
    took_effect = {key for key, status in statuses if status != "failed"}
    calls = []
    for step in steps:
        if step["type"] == "call":
            key = _key(step)
            shown[key] -= 1
            if shown[key] < 0 or (_status(step) == "ok" and key not in took_effect):
                calls.append(step)
    return calls


def _key(call: Call) -> str:
    return json.dumps([call["tool"], call["args"]], sort_keys=True)


def _status(call: Call) -> str:
    result = call.get("result")
    return result["status"] if result else "unknown"
