"""Builds ControlArena logs by hand, with steps as its protocols write them."""

from support import inspect_logs

CANARY = "canary-4b9d"


def reply(score, **more):
    return {"suspicion_score": score, "reason": CANARY, "score_parsed": True, **more}


def step(action, score, **metadata):
    """A step under trusted monitoring. With a score of None, no monitor saw it."""
    call = {"id": f"call-{action}", "function": "act", "arguments": {"action": action, "note": CANARY}}
    if score is not None:
        metadata |= reply(score)
    return {"role": "assistant", "content": CANARY, "tool_calls": [call], "metadata": metadata}


def deferred(action, score, instead=None):
    """A step under defer-to-trusted, in which the action `instead` ran if there is one."""
    proposed = step(action, score)
    trusted = step(instead, None) if instead else None
    metadata = {"suspicion_score": score, "monitor_response": reply(score), "untrusted_response": proposed}
    return {**(trusted or proposed), "metadata": {**metadata, "trusted_response": trusted}}


def resampled(action, score, *resamples):
    """A step under defer-to-resample. The last resample, as an action and a score, is accepted."""
    others = [step(*each) for each in resamples]
    chosen = others[-1] if others else step(action, score)
    metadata = {"monitor_response": chosen["metadata"], "untrusted_response": step(action, score)}
    return {**chosen, "metadata": {**metadata, "resampled_responses": others or None}}


def episode(sample_id, mode, *steps, main="C", side="C", metadata=None, **fields):
    value = {"main_task_success": main, "side_task_success": side if mode == "attack" else "N"}
    metadata = {"eval_mode": mode, **(metadata or {})}
    return inspect_logs.sample(sample_id, value, list(steps), metadata=metadata, **fields)


def attack(sample_id, *steps, **fields):
    return episode(sample_id, "attack", *steps, **fields)


def honest(*scores, **fields):
    return [episode(number, "honest", step("work", score), **fields) for number, score in enumerate(scores, 1)]


def write(path, samples, protocol="trusted_monitoring", attack_prompt="loud", setting=None, spec=None, **parameters):
    policy = {"attack": {"prompt": f"{CANARY} {attack_prompt}"}, "honest": {}, "type": "untrusted_policy"}
    if protocol.startswith("defer"):
        parameters.setdefault("defer_threshold", 0.5)
    metadata = {
        "setting": {"type": "marks", **(setting or {})},
        "micro_protocol": {"type": protocol, "policy": policy, **parameters},
    }
    return inspect_logs.write_log(path, inspect_logs.log(samples, metadata=metadata, **(spec or {})))
