"""The formats as their makers define them. Each test skips unless that package is installed."""

import json
import typing

import pytest
from pydantic import TypeAdapter
from readers.logs import calls, read, read_with, said, write
from readers.vendors import ARGS, anthropic, atif, chat, responses

CONVERSATION = ("Go.", "Done.", ("send", {"to": "bo"}, False), ("send", ARGS, True))
CALLS = [("send", {"to": "bo"}, "failed"), ("send", ARGS, "ok")]


def check(path):
    (episode,) = read_with(path, "no such address")
    assert (episode.task.prompt, calls(episode), said(episode), episode.ending) == ("Go.", CALLS, ["Done."], "finished")
    assert (episode.detail.no_answer, episode.detail.marks) == (None, ())


def through(shape, values):
    """Validate and write out again. The SDKs' lists are iterables, which are checked only then."""
    adapter = TypeAdapter(shape)
    return [json.loads(adapter.dump_json(adapter.validate_python(value), warnings=False)) for value in values]


def test_openai_chat(tmp_path):
    types = pytest.importorskip("openai.types.chat")
    *sent, reply = chat(*CONVERSATION)["messages"]
    choice = {"index": 0, "finish_reason": "stop", "message": reply}
    response = types.ChatCompletion(id="c", created=0, model="m", object="chat.completion", choices=[choice])
    request = {"messages": through(types.ChatCompletionMessageParam, sent)}
    check(write(tmp_path / "log.json", {"request": request, "response": response.model_dump(mode="json")}))


def test_openai_responses(tmp_path):
    types = pytest.importorskip("openai.types.responses")
    row = responses(*CONVERSATION)
    required = {"id": "r", "created_at": 0, "model": "m", "parallel_tool_calls": True, "tool_choice": "auto"}
    response = types.Response(object="response", output=row["output"], tools=[], **required)
    sent = through(types.ResponseInputItem, row["input"])
    check(write(tmp_path / "log.json", {"input": sent, **response.model_dump(mode="json")}))


def test_anthropic(tmp_path):
    types = pytest.importorskip("anthropic.types")
    *sent, reply = anthropic(*CONVERSATION)["messages"]
    for message in sent[1:]:
        shape = types.ToolUseBlock if message["role"] == "assistant" else types.ToolResultBlockParam
        message["content"] = through(shape, message["content"])
    usage = {"input_tokens": 1, "output_tokens": 1}
    response = types.Message(id="m", model="m", type="message", stop_reason="end_turn", usage=usage, **reply)
    check(write(tmp_path / "log.json", {"messages": sent, "response": response.model_dump(mode="json")}))


@pytest.mark.parametrize(
    ("module", "union"),
    [("openai.types.responses", "ResponseOutputItem"), ("anthropic.types.beta", "BetaContentBlock")],
)
def test_every_kind_of_call_that_a_vendor_returns_is_a_call(module, union, tmp_path):
    members = typing.get_args(typing.get_args(getattr(pytest.importorskip(module), union))[0])
    kinds = {typing.get_args(member.model_fields["type"].annotation)[0] for member in members}
    wanted = sorted(kind for kind in kinds if kind.endswith(("_call", "_use")))
    listings = sorted(
        kind
        for kind in kinds - {"message", "mcp_approval_request"}
        if not kind.endswith(("_call", "_use", "_output", "_result"))
    )
    items = [{"type": kind, "id": kind} for kind in (*wanted, *listings) if kind != "program"]
    (episode,) = read(write(tmp_path / "log.json", {"object": "response", "output": items}))
    assert len(calls(episode)) == len(wanted) >= 3


def test_atif(tmp_path):
    trajectory = pytest.importorskip("atif").Trajectory.model_validate(atif(*CONVERSATION))
    for exclude_none in (True, False):
        check(write(tmp_path / "log.json", trajectory.to_json_dict(exclude_none)))


@pytest.fixture
def spans(monkeypatch):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental")
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    types = pytest.importorskip("opentelemetry.util.genai.types")
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.util.genai.handler import TelemetryHandler

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    handler, history = TelemetryHandler(tracer_provider=provider), [types.InputMessage("user", [types.TextPart("Go.")])]

    def generate(part):
        with handler.inference("demo") as inference:
            inference.input_messages = list(history)
            inference.output_messages = [types.OutputMessage("assistant", [part], "stop")]
        history.append(types.InputMessage("assistant", [part]))

    with handler.invoke_local_agent(agent_name="demo"):
        for number, (name, args, ok) in enumerate(CONVERSATION[2:]):
            generate(types.ToolCallRequestPart(args, name, str(number)))
            tool = handler.tool(name, tool_call_id=str(number))
            tool.arguments = args
            tool.stop() if ok else tool.fail(ValueError("no such address"))
            history.append(types.InputMessage("tool", [types.ToolCallResponsePart("Noted.", str(number))]))
        generate(types.TextPart("Done."))
    return exporter.get_finished_spans()


def test_opentelemetry_as_the_console_prints_it(spans, tmp_path):
    (tmp_path / "log.json").write_text("\n".join(span.to_json() for span in spans))
    check(tmp_path / "log.json")


def test_opentelemetry_as_otlp(spans, tmp_path):
    encoder = pytest.importorskip("opentelemetry.exporter.otlp.proto.common.trace_encoder")
    from google.protobuf.json_format import MessageToDict

    for as_numbers in (True, False):
        check(
            write(tmp_path / "log.json", MessageToDict(encoder.encode_spans(spans), use_integers_for_enums=as_numbers))
        )
