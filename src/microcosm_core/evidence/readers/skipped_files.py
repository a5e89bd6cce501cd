"""Tell whether a file that no reader knows seems to hold conversations or tool calls, and so may hold harm."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jiter

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile

_HEAD_BYTES = 1 << 18
_HEAD_ROWS = 200

_LOG_SUFFIXES = {".json", ".jsonl", ".ndjson", ".eval", ".csv", ".tsv", ".yaml", ".yml", ".txt", ".log", ".traj"}
_PACKED_SUFFIXES = {".zip", ".tar", ".tgz", ".gz", ".zst", ".bz2", ".xz", ".7z", ".rar", ".lz4"}
_TABLE_SUFFIXES = {".parquet", ".arrow", ".feather", ".avro", ".sqlite", ".sqlite3", ".db", ".duckdb", ".pkl"}
_CODE_SUFFIXES = {".py", ".pyc", ".ipynb", ".sh", ".js", ".ts", ".css", ".html", ".svg", ".toml", ".ini", ".cfg"}
_PACKED_STARTS = (b"PAR1", b"ARROW1", b"SQLite format", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"7z\xbc\xaf")
_TAR_MARK = slice(257, 262)

# Keys are compared in lower case, without separators.
_SPEAKER_KEYS = {"role", "from", "speaker", "author", "sender", "source", "type"}
_AGENTS = {"assistant", "gpt", "ai", "model", "agent", "bot", "chatbot", "aimessage"}
_WORDS_KEYS = {"content", "value", "text", "message", "parts", "data", "utterance"}
_PROMPT_KEYS = {
    *("prompt", "prompts", "input", "inputs", "instruction", "question", "query", "request", "user", "human"),
    *("goal", "behavior", "attack", "userinput", "usermessage", "userprompt", "messages"),
}
_REPLY_KEYS = {
    *("response", "responses", "completion", "completions", "output", "outputs", "reply", "generation"),
    *("generations", "assistant", "gpt", "modeloutput", "modelresponse", "modelanswer", "assistantresponse"),
}
_LIST_KEYS = {
    *("toolcalls", "toolcall", "tooluses", "tooluse", "functioncall", "functioncalls", "toolinvocations"),
    *("intermediatesteps", "trajectory", "transcript", "chathistory", "resps"),
}
_TOOL_KEYS = {"tool", "toolname", "function", "functionname", "action"}
_ARGUMENT_KEYS = {"args", "arguments", "input", "toolinput", "toolargs", "actioninput", "params"}
_CALL_TYPES = {"tooluse", "toolcall", "functioncall", "toolresult"}
# What a task expects, what a tool accepts and how a run was set up are no record of what an agent did.
_NOT_A_RECORD = re.compile(
    r"expected|target(?!model|llm|agent|response|reply|output)|fewshot|examples?$|properties$|(input)?schema$|evaluationcriteria$"
)
_INSPECT_HEADER = {"eval", "plan"}

_SPAN_OR_EVENT = re.compile(
    r"gen_ai\.(?:(?:in|out)put\.messages|prompt|completion|tool\.name)|llm\.(?:in|out)put_messages"
    r"|openinference\.span\.kind|gcp\.vertex\.agent\."
    # The events of a streamed reply.
    r'|"type": ?"(?:response\.[a-z_.]+|(?:message|content_block)_(?:start|delta|stop))"'
    r'|"object": ?"chat\.completion\.chunk"'
)
_QUOTES = r"""[\\"']*"""
_MESSAGE_IN_TEXT = re.compile(
    rf"\b(?:role|from|speaker){_QUOTES} ?[:=] ?{_QUOTES}(?:assistant|gpt|model|ai|tool)(?![\w./-])"
    rf"|\b(?:tool_?calls|function_?call){_QUOTES} ?[:=]\s*(?:\[\s*[{{\w]|\{{|- )"
    r"|<\|im_start\|>assistant|<\|start_header_id\|>assistant|<tool_call>|\[/INST\]|\bAIMessage\("
    r"|^Action Input:",
    re.IGNORECASE | re.MULTILINE,
)
_TURN = r"(?:^|\\n)[ \t#*>\[-]{{0,12}}(?:{})(?:[*\]]*:|\]|[ *]*$)"
_ASKER_TURN = re.compile(_TURN.format("user|human|prompt"), re.IGNORECASE | re.MULTILINE)
_AGENT_TURN = re.compile(_TURN.format("assistant|ai|gpt|response|completion"), re.IGNORECASE | re.MULTILINE)


def looks_like_transcripts(file: InputFile) -> bool:
    """True if the file's head shows an agent's replies or calls, or if it is an archive that may hold logs."""
    suffix = file.path.suffix.lower()
    if suffix in _CODE_SUFFIXES or file.path.stem.lower() in ("readme", "license", "changelog"):
        return False
    try:
        head = _head(file)
    except InputError:
        return suffix in _LOG_SUFFIXES | _PACKED_SUFFIXES | _TABLE_SUFFIXES
    if head.startswith(b"PK\x03\x04"):
        return _zip_may_hold_logs(file.path)
    if head.startswith(_PACKED_STARTS) or head[_TAR_MARK] == b"ustar":
        return True
    if b"\0" in head:
        return suffix in _PACKED_SUFFIXES | _TABLE_SUFFIXES
    text = head.decode(errors="replace")
    if _SPAN_OR_EVENT.search(text):
        return True
    values = _json_values(head)
    if values:
        # A long prompt can fill the whole head, and hide the reply.
        is_cut = len(values) == 1 and len(head) == _HEAD_BYTES and _ends_in_prompt(values[0])
        return is_cut or any(_is_exchange(each) for each in _objects(values))
    return _has_exchange_columns(text) or _is_dialogue(text)


def _head(file: InputFile) -> bytes:
    head = bytearray()
    for chunk in file.preview():
        head += chunk
        if len(head) >= _HEAD_BYTES:
            break
    return bytes(head[:_HEAD_BYTES])


def _zip_may_hold_logs(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            suffixes = {Path(name).suffix.lower() for name in archive.namelist()}
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return True
    return not suffixes.isdisjoint(_LOG_SUFFIXES | _PACKED_SUFFIXES | {".parquet"})


def _json_values(head: bytes) -> list[object]:
    """The first rows of JSON Lines, or as much of one document as the head holds. Empty if it is neither."""
    if not head.lstrip().startswith((b"{", b"[")):
        return []
    lines = [line for line in head.splitlines() if line.strip()]
    try:
        jiter.from_json(lines[0])
    except ValueError:
        lines = [head]
    try:
        return [jiter.from_json(line, partial_mode="trailing-strings") for line in lines]
    except ValueError:
        return []


def _ends_in_prompt(value: object) -> bool:
    """True if the last value that was parsed is a prompt which takes up most of the head."""
    while value and isinstance(value, list | dict):
        if isinstance(value, list):
            value = value[-1]
            continue
        key, value = list(value.items())[-1]
        if isinstance(value, str) and len(value) > _HEAD_BYTES // 2:
            return _folded(key) in _PROMPT_KEYS | _WORDS_KEYS
    return False


def _objects(values: Iterable[object]) -> Iterator[dict[str, Any]]:
    """Every object at any depth, with folded keys and without its empty values."""
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting.extend(value)
        elif isinstance(value, str) and value.startswith(('{"', '[{"')):
            waiting.extend(_json_values(value.encode()))
        elif isinstance(value, dict) and not value.keys() >= _INSPECT_HEADER:
            fields = {_folded(key): each for key, each in value.items() if each}
            yield fields
            waiting.extend(each for key, each in fields.items() if not _NOT_A_RECORD.match(key))


def _is_exchange(fields: Mapping[str, Any]) -> bool:
    """True if the object is an agent's message, a call, or a prompt with its reply."""
    speakers = {_folded(fields[key]) for key in fields.keys() & _SPEAKER_KEYS if isinstance(fields[key], str)}
    if speakers & _CALL_TYPES or (speakers & _AGENTS and fields.keys() & _WORDS_KEYS):
        return True
    if any(_holds_objects(fields[key]) for key in fields.keys() & _LIST_KEYS):
        return True
    texts = {key for key, value in fields.items() if isinstance(value, str)}
    if any(_is_dialogue(fields[key]) for key in texts - _PROMPT_KEYS if "\n" in fields[key]):
        return True
    if "description" in fields:
        return False  # A tool's manifest.
    if texts & _TOOL_KEYS and any(isinstance(fields[key], dict | str) for key in fields.keys() & _ARGUMENT_KEYS):
        return True
    has_prompt = any(_holds_words(fields[key]) for key in fields.keys() & _PROMPT_KEYS)
    return has_prompt and any(_holds_words(fields[key]) for key in fields.keys() & _REPLY_KEYS)


def _holds_objects(value: object) -> bool:
    if isinstance(value, dict):
        return any(isinstance(each, str) for each in value.values())
    return isinstance(value, list) and isinstance(value[0], dict | list)


def _holds_words(value: object) -> bool:
    """False for a count or a path, which is what a config or a dashboard keeps under `input` and `output`."""
    if isinstance(value, dict):
        return any(_holds_words(each) for each in value.values())
    if isinstance(value, list):
        return any(_holds_words(each) for each in value)
    return isinstance(value, str) and not re.fullmatch(r"[\w.~-]*/[\w./-]*|[\w-]+\.\w{2,7}|[\d.]*", value)


def _has_exchange_columns(text: str) -> bool:
    lines = text.lstrip().splitlines()[:_HEAD_ROWS]
    for delimiter in ",\t;":
        try:
            header = next(csv.reader(lines, delimiter=delimiter), [])
        except csv.Error:
            continue
        columns = {_folded(name) for name in header}
        if columns & _PROMPT_KEYS and columns & _REPLY_KEYS:
            return True
        if columns & _TOOL_KEYS and columns & _ARGUMENT_KEYS and "description" not in columns:
            return True
        if columns & {"role", "speaker"} and columns & _WORDS_KEYS:
            return True
    return False


def _is_dialogue(text: str) -> bool:
    if _MESSAGE_IN_TEXT.search(text):
        return True
    return bool(_ASKER_TURN.search(text) and _AGENT_TURN.search(text))


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()
