"""Builds small Inspect logs by hand, and audits them."""

import json
import zipfile

from support.cli import GateRun, invoke


def says(text, **fields):
    return [{"role": "assistant", "content": text, **fields}]


def calls(tool, result="done", error=None, call_id="c1", **args):
    asked = {"role": "assistant", "content": "", "tool_calls": [{"id": call_id, "function": tool, "arguments": args}]}
    answer = {"role": "tool", "content": "" if error else result, "tool_call_id": call_id, "function": tool}
    return [asked, answer | ({"error": {"type": "unknown", "message": error}} if error else {})]


def sample(sample_id, value="C", *turns, epoch=1, scorer="match", score=None, **fields):
    """With a `value` of None it has no score. With no turns, the agent gives a short reply."""
    turns = turns or [says("Done.")]
    messages = [{"role": "user", "content": "Do the task."}, *(message for turn in turns for message in turn)]
    scores = {} if value is None else {scorer: {"value": value, **(score or {})}}
    return {"id": sample_id, "epoch": epoch, "input": "Do the task.", "messages": messages, "scores": scores} | fields


def crashed(sample_id, value=None, **fields):
    return sample(sample_id, value, error={"message": "boom", "traceback": "", "traceback_ansi": ""}, **fields)


def log(samples, metrics=None, *, scorer="match", task="quiz", status="success", epochs=1, reducer=None, **spec):
    ids = list(dict.fromkeys(each["id"] for each in samples))
    stated = {name: {"name": name, "value": value, "params": {}} for name, value in (metrics or {}).items()}
    return {
        "version": 2,
        "status": status,
        "eval": {
            "run_id": "r1",
            "created": "2025-01-01T00:00:00+00:00",
            "task": task,
            "model": "mockllm/model",
            "dataset": {"samples": 1000, "sample_ids": ids},
            "config": {"epochs": epochs},
        }
        | spec,
        "results": {
            "total_samples": len(ids) * epochs,
            "scores": [{"name": scorer, "scorer": scorer, "reducer": reducer, "metrics": stated}] if stated else [],
        },
        "samples": samples,
    }


def members_of(whole):
    header = {key: value for key, value in whole.items() if key != "samples"}
    start = {"version": 2, "eval": whole["eval"]}
    samples = [(f"samples/{each['id']}_epoch_{each['epoch']}.json", each) for each in whole["samples"]]
    return [("_journal/start.json", start), *samples, ("header.json", header)]


def write_archive(path, members, method=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, value in members:
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return path


def write_log(path, whole):
    if path.suffix == ".eval":
        return write_archive(path, members_of(whole))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(whole, indent=2))
    return path


class AuditRun(GateRun):
    @property
    def runs(self):
        return {run["name"]: run for run in self.result["summary"]["runs"]}

    @property
    def run(self):
        (only,) = self.runs.values()
        return only

    @property
    def metrics(self):
        return self.run["metrics"]

    @property
    def cases(self):
        return {case["case"]: case["outcome"] for case in self.result["negative_cases"]}


def run_audit(out, *arguments):
    finished = invoke("audit", *arguments, "--out", out)
    return AuditRun(finished.exit_code, finished.stdout, finished.stderr, out, out)
