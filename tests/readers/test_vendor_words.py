"""Every stop reason, block, item and event of the vendors' packages is one that a reader has classified."""

import typing

import pytest
from readers.logs import write

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers.skipped_files import looks_like_transcripts
from microcosm_core.evidence.readers.vendors import BLOCK_KINDS, TOOL_ERRORS, stop_of


def members(shape):
    """The classes and literal values within unions, lists and aliases."""
    if typing.get_origin(shape) is typing.Annotated:
        return members(typing.get_args(shape)[0])
    if hasattr(shape, "__value__"):
        return members(shape.__value__)
    return [member for each in typing.get_args(shape) for member in members(each)] or [shape]


def field_type(shape, field):
    if hasattr(shape, "model_fields"):
        return getattr(shape.model_fields.get(field), "annotation", None)
    return typing.get_type_hints(shape).get(field)


def words(module, name, *fields):
    """The literal values that the vendor's type allows at the end of `fields`."""
    found = members(getattr(pytest.importorskip(module), name))
    for field in fields:
        found = [member for each in found if isinstance(each, type) for member in members(field_type(each, field))]
    values = {each for each in found if isinstance(each, str)}
    assert values
    return values


@pytest.mark.parametrize(
    "path",
    [
        "openai.types.chat ChatCompletion choices finish_reason",
        "openai.types.responses Response status",
        "openai.types.responses Response incomplete_details reason",
        "openai.types.responses ResponseOutputMessage status",
        "anthropic.types StopReason",
        "anthropic.types.beta BetaStopReason",
        "anthropic.types.messages MessageBatchResult type",
    ],
)
def test_every_stop_reason_is_classified(path):
    assert {word for word in words(*path.split()) if stop_of(word) is None} == set()


@pytest.mark.parametrize(
    "path",
    [
        "openai.types.chat ChatCompletionMessageParam content type",
        "openai.types.responses ResponseOutputItem type",
        "openai.types.responses ResponseInputItemParam type",
        "openai.types.responses ResponseOutputMessage content type",
        "openai.types.responses ResponseInputContentParam type",
        "anthropic.types ContentBlock type",
        "anthropic.types ContentBlockParam type",
        "anthropic.types.beta BetaContentBlock type",
        "anthropic.types.beta BetaContentBlockParam type",
    ],
)
def test_every_block_and_item_is_classified(path):
    assert words(*path.split()) - {"message"} - BLOCK_KINDS.keys() == set()


def test_every_error_of_anthropics_own_tools_is_classified():
    assert words("anthropic.types.beta", "BetaContentBlock", "content", "error_code") - TOOL_ERRORS.keys() == set()


@pytest.mark.parametrize(
    "path",
    [
        "openai.types.responses ResponseStreamEvent type",
        "openai.types.chat ChatCompletionChunk object",
        "anthropic.types RawMessageStreamEvent type",
        "anthropic.types.beta BetaRawMessageStreamEvent type",
    ],
)
def test_every_streaming_event_marks_its_file_as_transcripts_that_were_not_read(path, tmp_path):
    # An `error` event holds nothing of the model's.
    for word in words(*path.split()) - {"error"}:
        file = write(tmp_path / "events.json", {path.split()[-1]: word})
        assert looks_like_transcripts(InputManifest().open(file, tmp_path)), word
