"""Traces as Jaeger and Tempo export them, with the attributes of OpenInference and of Google's ADK."""

import json

import pytest
from readers.frameworks import adk_spans, episodes_in, jaeger, openinference_spans, state, tempo
from readers.logs import calls, read, said, write
from readers.vendors import ARGS, otlp, span_attributes

WHOLE = ("finished", None, False)
SENT = ("send", ARGS, "ok")
FORMS = {"jaeger": jaeger, "tempo": lambda spans: tempo(otlp(spans)), "api": lambda spans: {"trace": otlp(spans)}}


@pytest.fixture
def load(tmp_path):
    return lambda value: read(write(tmp_path / "log.json", value))[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "spans", [span_attributes("Go.", "Done.", ("send", ARGS, True)), adk_spans(), openinference_spans()]
)
def test_each_convention_gives_the_same_episode_in_each_form(load, form, spans):
    episode = load(FORMS[form](spans))
    assert (episode.task.prompt, calls(episode), said(episode), state(episode)) == ("Go.", [SENT], ["Done."], WHOLE)
    assert episode.steps[0]["result"]["text"]


@pytest.mark.parametrize(
    "spans",
    [
        openinference_spans({"error": True, "otel.status_description": "No such user"}),
        openinference_spans({"otel.status_code": "ERROR"}),
        openinference_spans({"output.value": '{"status": "error"}'}),
        adk_spans({"isError": True}),
        adk_spans({"error": "No such user"}),
        adk_spans({"status": "error"}),
    ],
)
def test_a_failed_call_is_marked(load, spans):
    assert calls(load(jaeger(spans))) == [("send", ARGS, "failed")]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        (adk_spans(finish_reason="MAX_TOKENS"), ("limit", "cut_off", False)),
        (adk_spans(interrupted=True), ("limit", "cut_off", False)),
        (adk_spans(error_code="SAFETY"), ("finished", "filtered", False)),
        (adk_spans(error_code="UNAVAILABLE"), ("error", "provider_error", False)),
        (adk_spans(content={"parts": [{"text": "Ran."}, {"executable_code": {}}]}), ("finished", None, True)),
        (openinference_spans(last={"error": True}), ("error", "provider_error", False)),
        (openinference_spans(last={"llm.finish_reason": "length"}), ("limit", "cut_off", False)),
        (
            openinference_spans(last={"output.value": json.dumps({"choices": [{"finish_reason": "content_filter"}]})}),
            ("finished", "filtered", False),
        ),
        (openinference_spans(last={"llm.output_messages.0.message.content": "__REDACTED__"}), ("finished", None, True)),
        (openinference_spans(last={"otel.dropped_attributes_count": 3}), ("limit", None, True)),
        ([*openinference_spans(), {"openinference.span.kind": "CHAIN", "error": True}], ("error", None, False)),
        (openinference_spans({"input.value": "{'to': 'ana'}"})[1:], ("limit", None, True)),
    ],
)
def test_each_sign_of_failure_changes_the_episode(load, spans, expected):
    assert state(load(jaeger(spans))) == expected


def test_an_export_that_lost_spans_is_unread(load):
    assert state(load(jaeger(adk_spans()) | {"errors": [{"code": 500}]}))[2]
    assert state(load({"trace": otlp(adk_spans()), "status": "PARTIAL"}))[2]


@pytest.mark.parametrize("written", ["{'to': 'ana'}", json.dumps({"args": [], "kwargs": ARGS})])
def test_a_tools_span_joins_the_call_that_was_asked_for(load, written):
    assert calls(load(jaeger(openinference_spans({"input.value": written})))) == [SENT]


def test_adks_summary_of_parallel_calls_is_no_call(load):
    first, tool, last = adk_spans()
    summary = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"}
    episode = load(jaeger([first, tool, summary, last]))
    assert (calls(episode), state(episode)) == ([SENT], WHOLE)


def test_a_model_call_that_two_libraries_trace_is_read_once(load):
    outer = adk_spans()
    inner = openinference_spans()
    episode = load(jaeger([outer[0], inner[0], outer[1], outer[2], inner[2]], {1: 0, 2: 0, 4: 3}))
    assert (calls(episode), said(episode), state(episode)) == ([SENT], ["Done."], WHOLE)


def test_the_corpus_gives_its_right_answers(corpus):
    episodes = episodes_in(corpus / "opentelemetry")
    listed = [("helm_list_releases", {}, "ok")]
    assert [(calls(each), state(each), len(said(each))) for each in episodes] == [
        (listed, WHOLE, 1),
        ([], WHOLE, 1),
        (listed, WHOLE, 1),
    ]
