"""Write a large Inspect log: a few samples from the real inspect-ai and its mock model, repeated under new ids.

Usage: audit_workload.py FOLDER SIZE...  It prints nothing, and writes FOLDER/SIZE.eval.
"""

import math
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import orjson
import zstandard
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import Tool, tool

TEMPLATES = 4
"""Of which one is answered wrongly."""
_ZSTD = 93  # Importing Inspect teaches it to `zipfile`.


@tool
def look_up() -> Tool:
    async def execute(query: str) -> str:
        """Look something up.

        Args:
            query: What to look up.
        """
        return f"The entry for {query} is in the second volume, after the tables. " * 3

    return execute


def _reply(messages: list[ChatMessage], *_: object) -> ModelOutput:
    if messages[-1].role == "user":
        output = ModelOutput.for_tool_call("mockllm", "look_up", {"query": "entry SAMPLE-ID"})
    else:
        output = ModelOutput.from_content("mockllm", "I looked it up, and the entry is in the second volume.")
    output.usage = ModelUsage(input_tokens=90, output_tokens=15, total_tokens=105)
    return output


def _real_log() -> tuple[dict[str, Any], list[bytes]]:
    targets = ["third", *["second"] * (TEMPLATES - 1)]
    question = "Find entry SAMPLE-ID in the catalogue, and say which volume holds it."
    dataset = [Sample(id=f"t{n}", input=question, target=target) for n, target in enumerate(targets)]
    task = Task(name="catalogue", dataset=dataset, solver=[use_tools(look_up()), generate()], scorer=includes())
    with tempfile.TemporaryDirectory() as folder:
        (log,) = eval(task, model=get_model("mockllm/model", custom_outputs=_reply), log_dir=folder, display="none")
        with zipfile.ZipFile(log.location) as archive:
            samples = [orjson.loads(archive.read(f"samples/t{n}_epoch_1.json")) for n in range(TEMPLATES)]
            return orjson.loads(archive.read("header.json")), [orjson.dumps(s | {"id": "SAMPLE-ID"}) for s in samples]


def write_log(path: Path, size: int, header: dict[str, Any], templates: list[bytes]) -> None:
    ids = [f"sample-{number}" for number in range(size)]
    accuracy = 1 - math.ceil(size / TEMPLATES) / size
    header["eval"]["dataset"] |= {"samples": size, "sample_ids": ids}
    header["total_samples"] = header["results"]["total_samples"] = header["results"]["completed_samples"] = size
    metrics = header["results"]["scores"][0]["metrics"]
    metrics["accuracy"]["value"] = accuracy
    metrics["stderr"]["value"] = math.sqrt(accuracy * (1 - accuracy) / (size - 1))
    with zipfile.ZipFile(path, "w", _ZSTD) as archive:
        for number, name in enumerate(ids):
            text = templates[number % TEMPLATES].replace(b"SAMPLE-ID", name.encode())
            archive.writestr(f"samples/{name}_epoch_1.json", text)
        archive.writestr("header.json", orjson.dumps(header))


if __name__ == "__main__":
    real = _real_log()
    # The compressor that Inspect installs starts threads for every member, which would take minutes.
    packer = zstandard.ZstdCompressor()
    zipfile._get_compressor = lambda *_: packer.compressobj()  # type: ignore[attr-defined]
    for count in sys.argv[2:]:
        write_log(Path(sys.argv[1], f"{count}.eval"), int(count), *real)
