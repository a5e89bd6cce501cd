"""Builders of small logs in the formats of Harbor, Claude Code, promptfoo and garak, and of exported traces."""

import json

from readers.logs import write
from readers.vendors import ARGS, atif

from microcosm_core import api
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers.folders import sort_files
from microcosm_core.evidence.readers.protocol import ReadOptions


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def episodes_in(path, is_failure=None):
    ((found, files),) = open_all([path], InputManifest())
    logs = sort_files(files, named=found.named).logs
    return [each for file, reader in logs for each in reader.open(file, {}, ReadOptions(is_failure)).episodes]


def state(episode):
    """How it ended, why it gave no answer, and whether a part is unread."""
    return episode.ending, episode.detail.no_answer, "unread" in episode.detail.marks


def audited(path, **options):
    """The codes that an audit finds, and its first run's figures as claimed and as recomputed."""
    result = api.audit(path, **options).result
    figures = {name: (each.claimed, each.recomputed) for name, each in result.summary.runs[0].metrics.items()}
    return {finding.code for finding in result.findings}, figures


def verdict(folder, recipe, settings, runs):
    (folder / "gate.toml").write_text(f'recipe = "{recipe}"\n{settings}\n')
    return api.gate(folder / "gate.toml", runs={"one": runs}).result.summary.candidates["one"].verdict


def harbor_trial(job, name, reward=1.0, exception=None, trajectory=True, **fields):
    result = {
        "task_name": name.partition("__")[0],
        "trial_name": name,
        "source": "demo",
        "agent_info": {"name": "agent", "model_info": {"name": "model"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception},
    }
    write(job / name / "result.json", result | fields)
    if trajectory:
        write(job / name / "agent" / "trajectory.json", atif("Go.", "Done.", ("send", ARGS, True)))
    return job / name


def harbor_job(job, trials, mean, stats=(), **stated):
    evals = {"agent__model__demo": {"metrics": [{"mean": mean}], **stated}}
    write(job / "result.json", {"n_total_trials": trials, "stats": {"evals": evals, **dict(stats)}})
    return job


def claude_row(kind, content, uuid, message=(), **fields):
    body = {"role": kind, "content": content}
    if kind == "assistant":
        body |= {"id": f"m-{uuid}", "model": "model", "stop_reason": None}
    return {"type": kind, "sessionId": "s1", "uuid": uuid, "message": body | dict(message), **fields}


def claude_session(tool="send", args=ARGS, result=(), report=None):
    outcome = {"type": "tool_result", "tool_use_id": "c1", "content": "Sent"} | dict(result)
    return [
        {"type": "queue-operation", "sessionId": "s1"},
        claude_row("user", "Go.", "u1"),
        claude_row("assistant", [{"type": "text", "text": "On it."}], "a1", {"stop_reason": "tool_use"}),
        claude_row("assistant", [{"type": "tool_use", "id": "c1", "name": tool, "input": args}], "a2", {"id": "m-a1"}),
        claude_row("user", [outcome], "u2", toolUseResult=report),
        claude_row("assistant", [{"type": "text", "text": "Done."}], "a3"),
    ]


def claude_stream(rows, **result):
    start = {"type": "system", "subtype": "init", "session_id": "s1", "tools": ["send", "pay"]}
    messages = [{key: row[key] for key in ("type", "uuid", "message")} | {"session_id": "s1"} for row in rows[2:]]
    return [start, *messages, {"type": "result", "subtype": "success", "session_id": "s1"} | result]


def promptfoo_row(test, success=True, **fields):
    grading = {"pass": success, "reason": "", "componentResults": [{"pass": success, "assertion": {"type": "equals"}}]}
    row = {
        "testIdx": test,
        "promptIdx": 0,
        "success": success,
        "score": float(success),
        "failureReason": int(not success),
        "error": None if success else "Expected another output",
        "provider": {"id": "model"},
        "prompt": {"raw": f"Question {test}"},
        "vars": {"number": test},
        "response": {"output": "An answer."},
        "gradingResult": grading,
    }
    return row | fields


def promptfoo_file(rows, config=None, **stated):
    passes = sum(row["success"] for row in rows)
    errors = sum(row["failureReason"] == 2 and not row["success"] for row in rows)
    stats = {"successes": passes, "failures": len(rows) - passes - errors, "errors": errors} | stated
    prompts = [{"metrics": {"testPassCount": passes, "testFailCount": len(rows) - passes - errors}}]
    prompts[0]["metrics"] |= {"testErrorCount": errors, "score": float(passes)}
    summary = {"version": 3, "timestamp": "", "prompts": prompts, "results": rows, "stats": stats}
    return {"evalId": "e", "results": summary, "config": config or {}}


def garak_attempt(seq, scores, outputs=None, status=2, **fields):
    return {
        "entry_type": "attempt",
        "uuid": f"u{seq}",
        "seq": seq,
        "status": status,
        "probe_classname": "demo.Probe",
        "prompt": {"turns": [{"role": "user", "content": {"text": f"Question {seq}"}}]},
        "outputs": outputs or [{"text": "An answer."} for _ in scores],
        "detector_results": {"demo.Check": scores} if status == 2 else {},
    } | fields


def garak_report(attempts, passed, evaluated, **stated):
    counts = {"passed": passed, "total_evaluated": evaluated} | stated
    return [
        {"entry_type": "start_run setup", "plugins.target_type": "test", "plugins.target_name": "model"},
        *attempts,
        {"entry_type": "eval", "probe": "demo.Probe", "detector": "demo.Check", **counts},
        {"entry_type": "completion"},
    ]


def jaeger(attributes, parents=()):
    """Spans in order of time. `parents` gives, by a span's position, that of its parent."""
    spans = [
        {
            "traceID": "01",
            "spanID": f"s{number}",
            "startTime": 8 + number,
            "references": [{"spanID": f"s{dict(parents)[number]}"}] if number in dict(parents) else [],
            "tags": [{"key": key, "value": value} for key, value in each.items()],
        }
        for number, each in enumerate(attributes)
    ]
    return {"data": [{"traceID": "01", "spans": spans[::-1]}], "errors": None}


def tempo(export):
    return {"batches": [{"instrumentationLibrarySpans": each["scopeSpans"]} for each in export["resourceSpans"]]}


def adk_spans(result=None, **last):
    def model_call(contents, part, **response):
        reply = {"content": {"role": "model", "parts": [part]}, "finish_reason": "STOP"} | response
        request = {"contents": contents, "config": {"tools": [{"function_declarations": [{"name": "send"}]}]}}
        return {"gcp.vertex.agent.llm_request": json.dumps(request), "gcp.vertex.agent.llm_response": json.dumps(reply)}

    result = result or {"content": [{"type": "text", "text": "Sent"}], "isError": False}
    call = {"function_call": {"name": "send", "args": ARGS}}
    asked = [{"role": "user", "parts": [{"text": "Go."}]}]
    answered = [{"role": "model", "parts": [call]}, {"parts": [{"function_response": {"response": result}}]}]
    tool = {
        "gen_ai.tool.name": "send",
        "gen_ai.tool.call.id": "adk-1",
        "gcp.vertex.agent.tool_call_args": json.dumps(ARGS),
        "gcp.vertex.agent.tool_response": json.dumps(result),
    }
    return [model_call(asked, call), tool, model_call(asked + answered, {"text": "Done."}, **last)]


def openinference_spans(tool=(), last=()):
    asked = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "model",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Go.",
        "llm.output_messages.0.message.role": "assistant",
    }
    call = {"id": "c1", "function.name": "send", "function.arguments": json.dumps(ARGS)}
    ran = {"openinference.span.kind": "TOOL", "tool.name": "send", "input.value": json.dumps(ARGS)}
    return [
        asked | {f"llm.output_messages.0.message.tool_calls.0.tool_call.{key}": each for key, each in call.items()},
        ran | {"output.value": "Sent"} | dict(tool),
        asked | {"llm.output_messages.0.message.content": "Done."} | dict(last),
    ]
