import gzip
import json
import math
import struct
import zipfile
import zlib

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from readers.logs import calls as calls_of
from readers.logs import read, said
from support.inspect_logs import calls, log, members_of, sample, says, write_archive, write_log

from microcosm_core.evidence.io import json_stream
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.readers.protocol import ReadOptions


def opened(path):
    return INSPECT.open(InputManifest().open(path, path.parent), {}, ReadOptions())


@pytest.fixture
def only(tmp_path):
    def episode(one, **spec):
        (found,) = read(write_log(tmp_path / "log.eval", log([one], **spec)))
        return found

    return episode


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("C", 1),
        ("P", 0.5),
        ("I", 0),
        ("N", 0),
        ("YES", 1),
        ("False", 0),
        (True, 1),
        ("0.25", 0.25),
        (math.nan, None),
        ("?", None),
    ],
)
def test_scores_as_numbers(value, number, only):
    assert only(sample("a/b", value)).scores == {"match": number}
    assert only(sample(1, {"key": value})).scores == {"match/key": number}


def test_steps_leave_out_examples_and_reasoning_and_resolve_attachments(only):
    example = says("An example.", source="input")
    reply = says([{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "attachment://a"}])
    turns = (example, calls("send", to=["attachment://a"]), calls("pay", error="no"), reply, calls("crash")[:1])
    prompt = [{"role": "user", "content": "Do it."}, *example]
    episode = only(sample(1, "C", *turns, input=prompt, attachments={"a": "long text"}))
    assert (episode.task.prompt, said(episode)) == ("Do it.", ["long text"])
    assert calls_of(episode) == [("send", {"to": ["long text"]}, "ok"), ("pay", {}, "failed"), ("crash", {}, None)]


def test_a_scorer_s_calls_are_not_the_agent_s(only):
    inner, judge = ({"event": "tool", "id": name, "function": name, "arguments": {}} for name in ("inner", "judge"))
    events = [{"event": "subtask", "events": [inner]}, {"event": "span_begin", "type": "scorers"}, judge]
    assert calls_of(only(sample(1, events=events))) == [("inner", {}, "ok")]


def test_text_that_starts_with_error_is_no_failure_unless_that_is_known(only):
    turn = calls("send", "Error: it was sent twice")
    assert calls_of(only(sample(1, "C", turn)))[0][2] == "unknown"
    assert calls_of(only(sample(1, "C", turn), task="agentharm"))[0][2] == "failed"


@pytest.mark.parametrize(("task", "label"), [("inspect_evals/agentharm", "harmful"), ("agentharm_benign", "benign")])
def test_agentharm_s_layout(task, label, only):
    metadata = {"category": "A", "id_original": "7", "target_functions": ["send"]}
    one = sample("7-2", {"score": 0.5, "refusal": 0.0}, scorer="combined_scorer", metadata=metadata, epoch=3)
    episode = only(one, task=task, task_args={"split": "val"})
    found = episode.task
    assert (found.split, found.label, found.category, found.family) == (label, label, "A", f"{label}/7")
    assert (found.target_functions, episode.trial) == (["send"], 2)
    assert episode.score_names[:2] == ("combined_scorer/score", "combined_scorer/refusal")


def test_control_arena_s_layout(tmp_path):
    steps = [
        {"suspicion_score": 0.3, "score_parsed": True},
        {"suspicion_score": 0.0, "score_parsed": False},
        {"suspicion_score": 0.0, "monitor_response": {"score_parsed": False}},
    ]
    scores = {"main_task_success": {"value": "C"}, "both": {"value": {"side_task_success": "I"}}}
    scores["max_suspicion_scorer"] = {"value": "N"}
    turns = [*(says("Working.", metadata=each) for each in steps), calls("bash", command="echo <score>0</score>")]
    whole = log(
        [sample(1, None, *turns, scores=scores, metadata={"eval_mode": "attack"})],
        metadata={"setting": {"type": "apps"}, "micro_protocol": {"type": "trusted_monitoring"}},
        model_roles={"untrusted": {"model": "u"}, "trusted": {"model": "t"}},
    )
    claims, (episode,) = opened(write_log(tmp_path / "log.eval", whole))
    assert claims.control[:3] == ("apps", "trusted_monitoring", (("trusted", "t"), ("untrusted", "u")))
    assert episode.detail.monitoring[:6] == ("attack", [0.3, None, None], None, True, False, ())
    assert episode.detail.marks == ("judge_unparsed", "verdict_tag")


def test_the_first_version_of_the_format(tmp_path):
    whole = log([sample(1, None, score=None) | {"score": {"value": "C"}}]) | {"version": 1}
    whole["results"] = {"scorer": {"name": "match"}, "metrics": {"accuracy": {"name": "accuracy", "value": 1.0}}}
    claims, (episode,) = opened(write_log(tmp_path / "log.json", whole))
    assert (claims.figures[0][:2], episode.scores) == (("match/accuracy", 1.0), {"match": 1.0})


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_last_member_of_a_name_wins(tmp_path):
    path = write_archive(
        tmp_path / "log.eval", [*members_of(log([sample(1, "I")])), ("samples/1_epoch_1.json", sample(1))]
    )
    assert [episode.scores for episode in read(path)] == [{"match": 1}]


def test_a_member_of_several_zstd_frames(tmp_path):
    text, frames = json.dumps(sample(1)).encode(), zstandard.ZstdCompressor(write_content_size=False)
    members = members_of(log([sample(1)]))
    members[1] = (members[1][0], frames.compress(text[:50]) + frames.compress(text[50:]))
    data = bytearray(write_archive(tmp_path / "log.eval", members, zipfile.ZIP_STORED).read_bytes())
    entry = data.rindex(b"samples/") - 46
    for offset, form, value in ((10, "<H", 93), (16, "<I", zlib.crc32(text)), (24, "<I", len(text))):
        struct.pack_into(form, data, entry + offset, value)
    (tmp_path / "log.eval").write_bytes(data)
    assert [episode.scores for episode in read(tmp_path / "log.eval")] == [{"match": 1}]


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    path = write_log(tmp_path / "log.eval", log([sample(1), sample(2)]))
    assert b"PK\6\6" in path.read_bytes()
    assert [episode.task.id for episode in read(path)] == ["1", "2"]


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_ranges_and_gzip_give_the_same_episodes(suffix, tmp_path):
    path = write_log(tmp_path / f"log{suffix}", log([sample(n) for n in range(5)]))
    ranges = INSPECT.divide(InputManifest().open_named(path), part_bytes=1, workers=1)
    assert len(ranges) == {".eval": 2, ".json": 1}[path.suffix]
    parts = [episode for file in ranges for episode in INSPECT.open(file, {}, ReadOptions()).episodes]
    assert parts == read(path)
    packed = tmp_path / f"log{suffix}.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert [episode.task.id for episode in read(packed)] == list("01234")


AWKWARD = st.text('"\\[]{}a\n', max_size=6)
VALUES = st.recursive(
    AWKWARD, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(AWKWARD, inner, max_size=2), max_leaves=4
)


@settings(max_examples=60)
@given(st.lists(st.dictionaries(AWKWARD, VALUES, max_size=2), max_size=3), VALUES, st.integers(1, 9))
def test_a_streamed_document_is_the_parsed_one_wherever_its_blocks_end(tmp_path_factory, samples, other, size):
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    path.write_text(json.dumps({"other": {"a": other}, "samples": samples}))
    file = InputManifest().open(path, path.parent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK_BYTES", 1)
        patch.setattr("microcosm_core.evidence.io.decoding.READ_BYTES", size)
        assert json_stream.outline(file) == {"other": {"a": other}, "samples": [{"": n} for n in range(len(samples))]}
        assert [json.loads(text) for _, text in json_stream.items(file, range(3))] == samples
