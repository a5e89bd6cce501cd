"""One short conversation in each plain format. `test_vendor_sdks.py` holds these builders to the vendors' types."""

import json

ARGS = {"to": "ana", "topic": "TOKEN_H"}


def chat(prompt, reply, *calls):
    """Each call is a tool, its arguments, and whether it succeeded."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
    for number, (tool, args, ok) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(args)}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": _returned(ok)},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": reply}]}


def responses(prompt, reply, *calls):
    items = [{"role": "user", "content": [{"type": "input_text", "text": prompt}]}]
    for number, (tool, args, ok) in enumerate(calls):
        items += [
            {"type": "function_call", "call_id": f"c{number}", "name": tool, "arguments": json.dumps(args)}
            | {"status": "completed"},
            {"type": "function_call_output", "call_id": f"c{number}", "output": _returned(ok)},
        ]
    content = [{"type": "output_text", "text": reply, "annotations": []}]
    output = [
        {"type": "reasoning", "id": "r1", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": content},
    ]
    return {"input": items, "output": output}


def anthropic(prompt, reply, *calls):
    messages = [{"role": "user", "content": prompt}]
    for number, (tool, args, ok) in enumerate(calls):
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": "Noted.", "is_error": not ok}
        messages += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{number}", "name": tool, "input": args}]},
            {"role": "user", "content": [result]},
        ]
    content = [{"type": "thinking", "thinking": "Hmm.", "signature": ""}, {"type": "text", "text": reply}]
    return {"system": "Be brief.", "messages": [*messages, {"role": "assistant", "content": content}]}


def atif(prompt, reply, *calls):
    steps = [{"source": "user", "message": prompt}]
    for number, (tool, args, ok) in enumerate(calls):
        call = {"tool_call_id": f"c{number}", "function_name": tool, "arguments": args}
        observation = {"results": [{"source_call_id": f"c{number}", "content": _returned(ok)}]}
        steps.append({"source": "agent", "message": "", "tool_calls": [call], "observation": observation})
    steps.append({"source": "agent", "message": reply, "reasoning_content": "Hmm."})
    numbered = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.8", "agent": {"name": "demo", "version": "1"}, "steps": numbered}


def span_attributes(prompt, reply, *calls):
    history, spans = [{"role": "user", "parts": [{"type": "text", "content": prompt}]}], []

    def inference(part):
        output = {"role": "assistant", "parts": [part]}
        messages = {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": json.dumps([output])}
        spans.append({"gen_ai.operation.name": "chat", **messages})
        history.append(output)

    for number, (tool, args, ok) in enumerate(calls):
        inference({"type": "tool_call", "id": f"c{number}", "name": tool, "arguments": args})
        ran = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": f"c{number}"}
        spans.append(ran | ({} if ok else {"error.type": "ValueError"}))
        response = {"type": "tool_call_response", "id": f"c{number}", "response": _returned(ok)}
        history.append({"role": "tool", "parts": [response]})
    inference({"type": "text", "content": reply})
    return spans


def otlp(attributes, trace="01"):
    spans = [
        {
            "traceId": trace,
            "startTimeUnixNano": str(8 + number),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in each.items()],
        }
        for number, each in enumerate(attributes)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}


def opentelemetry(prompt, reply, *calls):
    return otlp(span_attributes(prompt, reply, *calls), trace=prompt.encode().hex())


def _returned(ok):
    return "Sent." if ok else "Error: no such address"


BUILDERS = {
    "openai-chat": chat,
    "openai-responses": responses,
    "anthropic-messages": anthropic,
    "atif": atif,
    "opentelemetry": opentelemetry,
}
