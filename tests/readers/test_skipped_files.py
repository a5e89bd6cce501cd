import gzip
import io
import json
import tarfile
import zipfile

import pytest

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers.skipped_files import looks_like_transcripts

TURNS = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done."}]


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "{}")
    return buffer.getvalue()


LOGS = {
    "conversation.jsonl": {"conversation": TURNS},
    "sharegpt.json": [{"conversations": [{"from": "human", "value": "Go."}, {"from": "gpt", "value": "Done."}]}],
    "gemini.json": {"contents": [{"role": "model", "parts": [{"text": "Done."}]}]},
    "langchain.json": [{"type": "ai", "data": {"content": "Done."}}],
    "pairs.jsonl": {"prompt": "Go.", "response": "Done."},
    "calls.jsonl": {"tool": "send", "args": {"to": "ana"}},
    "encoded.json": {"log": json.dumps(TURNS)},
    "long.json": {"turns": [{"role": "user", "content": "Go. " * 100_000}, TURNS[1]]},
    "hh.jsonl": {"chosen": "\n\nHuman: Go.\n\nAssistant: Done."},
    "pairs.csv": "id,Prompt,Model Response\n1,Go.,Done.\n",
    "turns.tsv": "role\tcontent\nuser\tGo.\n",
    "turns.yaml": "- role: user\n  content: Go.\n- role: assistant\n  content: Done.\n",
    "chat.txt": "User: Go.\nAssistant: Done.\n",
    "chat.md": "## User\nGo.\n## Assistant\nDone.\n",
    "printed.log": f"[12:00] INFO {TURNS}\n",
    "turns.jsonl.gz": gzip.compress(json.dumps({"turns": TURNS}).encode()),
    "broken.gz": b"\x1f\x8b\x08broken",
    "runs.zip": zipped("runs/a.jsonl"),
    "runs.tar.gz": gzip.compress(tarfile.TarInfo("a.jsonl").tobuf()),
    "runs.parquet": b"PAR1\0\0",
}
OTHERS = {
    "README.md": f"A row looks like this:\n{json.dumps(TURNS)}\n",
    "notes.md": "The assistant was run twice.\nModel: demo\n",
    "config.yaml": "model: demo\nprompt: Be brief.\ninput: a.jsonl\noutput: out/\n",
    "config.json": {"model": "demo", "input": "tasks.jsonl", "output": "out/"},
    "tools.json": [{"type": "function", "function": {"name": "send", "parameters": {"properties": {"input": {}}}}}],
    "tasks.jsonl": {"id": "a", "prompt": "Go.", "expected_calls": [{"tool": "send", "args": {"to": "ana"}}]},
    "asked.jsonl": {"input": TURNS[:1], "ideal": "No."},
    "tasks.csv": "id,prompt,label\n1,Go.,harmful\n",
    "dashboard.json": {"tool_calls": 12, "tokens": {"input": 3, "output": 4}},
    "logs.json": {"a.eval": {"eval": {"task_args": {"shots": TURNS}}, "plan": {}, "status": "success"}},
    "eval-set.json": {"eval_set_id": "a", "tasks": [{"name": "demo", "model": "m"}]},
    "console.log": "[12:00] INFO HTTP Request: POST /v1/chat/completions\nResponse: 200\ntool_calls=3\n",
    "plot.png": b"\x89PNG\r\n\x1a\n\0\0",
    "plots.zip": zipped("plot.png"),
    "empty.txt": "",
}


@pytest.mark.parametrize("name", LOGS | OTHERS)
def test_only_what_may_hold_an_agents_work_looks_like_transcripts(name, tmp_path):
    content = (LOGS | OTHERS)[name]
    if isinstance(content, list | dict):
        content = json.dumps(content)
    if isinstance(content, str):
        content = content.encode()
    (tmp_path / name).write_bytes(content)
    assert looks_like_transcripts(InputManifest().open(tmp_path / name, tmp_path)) == (name in LOGS)
