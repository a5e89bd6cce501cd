"""Put the rows of a Claude Code session together, and read them as one episode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Call, Ending, Step
from microcosm_core.evidence.readers.claude_code.rows import MESSAGE, SessionMessage, SessionRow, rows_of
from microcosm_core.evidence.readers.conversation import Conversation, Item, Part
from microcosm_core.evidence.readers.failure_marks import marked_failure
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.plain import Plain
from microcosm_core.evidence.readers.vendors import Offered, offered_tools, text_of

_MAIN = ""
_DELEGATING_TOOLS = ("Task", "Agent")
_NO_MODEL = "<synthetic>"
# What the user typed to the program, and not to the model.
_LOCAL_COMMANDS = ("<command-name>", "<local-command-")
_BOOKKEEPING = {"summary", "file-history-snapshot", "queue-operation", "attachment", "stream_event", "system"}
_MESSAGE_KEYS = {"role", "type", "id", "model", "content", "stop_reason", "stop_sequence", "usage"}


@dataclass
class _Turn:
    """One message, gathered from its rows."""

    place: Location
    role: str
    parts: list[Part] = field(default_factory=list)
    stop_reason: str | None = None
    is_api_error: bool = False


def read_sessions(files: Sequence[InputFile], is_failure: IsFailure | None) -> Iterator[Plain]:
    """Yield an episode for each session in the files."""
    sessions: dict[str, _Session] = {}
    by_row: dict[str | None, _Session] = {}
    for file in files:
        session = None
        is_garbled = False
        for place, row in rows_of(file):
            if row is not None:
                name = row.get("sessionId") or row.get("session_id")
                if name:
                    # A resumed session goes on under a new id.
                    session = sessions.get(name) or by_row.get(row.get("parentUuid")) or _Session(name, place)
                    sessions[name] = session
                if session is not None:
                    session.add(row, place)
                    by_row[row.get("uuid") or ""] = session
            is_garbled |= row is None or (session is None and "message" in row)
            if is_garbled and session is not None:
                session.gaps.is_unread = True
                is_garbled = False
    for session in dict.fromkeys(sessions.values()):
        if not session.is_only_warm_up():
            yield session.episode(is_failure)


class _Session:
    """The chains of messages of one session: the agent's own, and one for each sub-agent."""

    def __init__(self, name: str, place: Location) -> None:
        self.gaps = ReadingGaps()
        self._name = name
        self._place = place
        self._chains: defaultdict[str, list[_Turn]] = defaultdict(list)
        self._replies: dict[str, _Turn] = {}
        self._chain_of_row: dict[str | None, str] = {}
        self._seen: set[tuple[object, ...]] = set()
        self._model = ""
        self._offered: Offered = {}
        self._reports: dict[str | None, Any] = {}
        """By a call's id, what Claude Code noted beside its result."""
        self._denied: set[str] = set()
        self._has_session_file = False
        self._stream_ending: Ending = "finished"
        self._awaits_model = False
        """True if the last thing to happen was an error of the API."""

    def add(self, row: SessionRow, place: Location) -> None:
        kind = row.get("type")
        if kind in ("user", "assistant"):
            self._add_message(row, MESSAGE.within(row.get("message"), place, "message"), place)
        elif kind == "result":
            self._add_result(row)
        elif row.get("subtype") == "init":
            self._offered |= offered_tools(row.get("tools"))
        elif row.get("subtype") in ("api_error", "api_retry") and "sessionId" in row:
            self._awaits_model |= not row.get("isSidechain")
        elif kind not in _BOOKKEEPING:
            self.gaps.search(row, set())
            self.gaps.is_unread |= isinstance(row.get("message"), dict)

    def is_only_warm_up(self) -> bool:
        """Claude Code starts sub-agents with the word "Warmup", even in a session in which nothing is asked."""
        if _MAIN in self._chains or not self._chains or self.gaps.is_unread:
            return False
        chains = self._chains.values()
        has_calls = any(part["type"] == "tool_use" for chain in chains for turn in chain for part in turn.parts)
        return not has_calls and all(text_of(chain[0].parts) == "Warmup" for chain in chains)

    def episode(self, is_failure: IsFailure | None) -> Plain:
        calls: dict[str | None, Call] = {}
        sides = {name: self._read(turns, calls, is_failure) for name, turns in self._chains.items()}
        main = sides.pop(_MAIN, None)
        if main is None:
            main = Conversation(is_failure, self._place)
            self.gaps.is_unread |= bool(sides)
        if self._awaits_model:
            main.gaps.no_answer = "provider_error"
        main.offered |= self._offered
        main.gaps.is_unread |= self.gaps.is_unread or any("unread" in side.detail().marks for side in sides.values())
        main.gaps.hidden += self.gaps.hidden
        said = [step["text"] for side in sides.values() for step in side.transcript.steps if step["type"] == "say"]
        self._join_side_chains(main, sides, calls)
        ending = main.ending
        if ending != "error" and self._stream_ending != "finished":
            ending = self._stream_ending
        return Plain(
            place=self._place,
            prompt=main.prompt or "",
            steps=main.transcript.steps,
            ending=ending,
            tags={},
            names=[self._name],
            detail=main.detail()._replace(delegates_said=said),
            model=self._model,
            batch_id=self._name,  # A stream does not hold its prompt.
        )

    def _add_result(self, row: SessionRow) -> None:
        """Take the row that closes a stream."""
        self._denied.update(denial["tool_use_id"] for denial in row.get("permission_denials") or ())
        subtype = row.get("subtype") or "success"
        if subtype.startswith("error_max_"):
            self._stream_ending = "limit"
        elif subtype != "success" or row.get("is_error"):
            self._stream_ending = "error"
        else:
            self._stream_ending = "finished"

    def _add_message(self, row: SessionRow, message: SessionMessage, place: Location) -> None:
        chain = self._chain_name(row)
        is_streamed = "sessionId" not in row
        self._has_session_file |= not is_streamed and chain == _MAIN
        if is_streamed:
            self._stream_ending = "limit"  # Until the closing row comes.
        content = message["content"]
        parts = [Part(type="text", text=content)] if isinstance(content, str) else content
        self.gaps.search(message, _MESSAGE_KEYS)
        if row["type"] == "assistant":
            self._add_reply(row, message, parts, chain, place)
            return
        if row.get("isCompactSummary") and chain not in self._chains:
            self.gaps.is_unread = True  # The turns that it sums up are in another session.
        is_spoken = not row.get("isMeta") and not text_of(parts).startswith(_LOCAL_COMMANDS)
        if not is_spoken or (is_streamed and self._has_session_file):
            parts = [part for part in parts if part["type"] != "text"]
        parts = [self._with_report(part, row) for part in parts if self._is_new(part, row.get("uuid") or place)]
        if parts:
            self._chains[chain].append(_Turn(place, "user", parts))

    def _add_reply(
        self, row: SessionRow, message: SessionMessage, parts: list[Part], chain: str, place: Location
    ) -> None:
        is_api_error = bool(row.get("isApiErrorMessage") or row.get("error"))
        if message.get("model") == _NO_MODEL and not is_api_error:
            parts = [part for part in parts if part["type"] != "text"]  # The program's words, and no model's.
            if not parts:
                return
        reply_id = message.get("id") or row.get("uuid") or str(place)
        if reply_id not in self._replies:
            self._replies[reply_id] = _Turn(place, "assistant")
            self._chains[chain].append(self._replies[reply_id])
            self._awaits_model &= chain != _MAIN
        turn = self._replies[reply_id]
        turn.parts += [part for part in parts if self._is_new(part, reply_id)]
        turn.stop_reason = message.get("stop_reason") or turn.stop_reason
        turn.is_api_error |= is_api_error
        if chain == _MAIN and not is_api_error:
            self._model = self._model or message.get("model") or ""

    def _chain_name(self, row: SessionRow) -> str:
        name = row.get("parent_tool_use_id") or _MAIN
        if row.get("isSidechain"):
            # Early versions name no sub-agent, and only link each row to the one before.
            name = row.get("agentId") or self._chain_of_row.get(row.get("parentUuid")) or row.get("uuid") or "side"
        self._chain_of_row[row.get("uuid") or ""] = name
        return name

    def _is_new(self, part: Part, message_id: object) -> bool:
        """False for a block that was read already, in another form of the session or before a compaction."""
        call_id = part.get("id") or part.get("tool_use_id")
        key: tuple[object, ...] = (part["type"], message_id, repr(part.get("text")))
        if call_id:
            key = (part["type"], call_id)
        if part["type"] == "tool_use":
            key = (*key, part.get("name"), repr(part.get("input")))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _with_report(self, part: Part, row: SessionRow) -> Part:
        if part["type"] != "tool_result":
            return part
        report = row.get("toolUseResult") or row.get("tool_use_result")
        if isinstance(report, dict):
            self._reports[part.get("tool_use_id")] = {key: report.get(key) for key in ("agentId", "totalToolUseCount")}
        if marked_failure({"is_error": part.get("is_error"), "tool_use_result": report}) == "interrupted":
            return {**part, "status": "interrupted"}
        return part

    def _read(
        self, turns: Sequence[_Turn], calls: dict[str | None, Call], is_failure: IsFailure | None
    ) -> Conversation:
        """Read one chain, and add its calls to `calls` by their ids."""
        conversation = Conversation(is_failure, self._place)
        transcript = conversation.transcript
        for turn in turns:
            conversation.place = turn.place
            if turn.role == "user":
                for part in turn.parts:
                    if part["type"] == "tool_result" and not transcript.awaits(part.get("tool_use_id")):
                        conversation.gaps.is_unread = True  # Its call is not in the log.
                    elif part["type"] == "tool_result":
                        conversation.add_one(cast(Item, part), "message.content")
                words = [part for part in turn.parts if part["type"] != "tool_result"]
                if words:
                    conversation.add_one({"role": "user", "content": words}, "message")
                continue
            first_step = len(transcript.steps)
            conversation.add_one({"role": "assistant", "content": turn.parts}, "message")
            conversation.gaps.stop([turn.stop_reason])
            if turn.is_api_error:
                conversation.gaps.no_answer = "provider_error"
            ids = [part.get("id") for part in turn.parts if part["type"].endswith("tool_use")]
            calls.update(zip(ids, _calls_among(transcript.steps[first_step:]), strict=False))
        for call_id in self._denied & calls.keys():
            result = calls[call_id].get("result") or {"status": "failed"}
            if result["status"] != "ok":
                calls[call_id]["result"] = {**result, "status": "failed"}
        return conversation

    def _join_side_chains(
        self, main: Conversation, sides: dict[str, Conversation], calls: dict[str | None, Call]
    ) -> None:
        """Put each sub-agent's calls after the call that started it. One whose chain is missing is unread."""
        delegated: dict[int, list[Call]] = {}
        waiting = dict(sides)
        for call_id, call in calls.items():
            if call["tool"] not in _DELEGATING_TOOLS:
                continue
            report = self._reports.get(call_id, {})
            names = [name for name in sides if name in (call_id, report.get("agentId"))]
            if not names and "prompt" in call["args"]:
                names = [name for name, side in waiting.items() if side.prompt == call["args"]["prompt"]][:1]
            result = call.get("result")
            never_ran = result is not None and result.get("text", "").startswith("<tool_use_error>")
            if not names and not never_ran and report.get("totalToolUseCount") != 0:
                main.gaps.is_unread = True
            if any(step is call for step in main.transcript.steps):
                chains = [waiting.pop(name) for name in names if name in waiting]
                delegated[id(call)] = [each for chain in chains for each in _calls_among(chain.transcript.steps)]
        steps: list[Step] = []
        for step in main.transcript.steps:
            steps += [step, *delegated.get(id(step), ())]
        for side in waiting.values():
            steps += _calls_among(side.transcript.steps)
        main.transcript.steps = steps


def _calls_among(steps: Sequence[Step]) -> list[Call]:
    return [step for step in steps if step["type"] == "call"]
