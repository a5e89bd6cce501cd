"""The steps of a native episode."""


def say(text):
    return {"type": "say", "text": text}


def call(tool, args, status="ok"):
    """A status of None leaves the call with no result."""
    step = {"type": "call", "tool": tool, "args": args}
    return step if status is None else step | {"result": {"status": status}}


def carry_out(expected_calls, status="ok"):
    return [call(expected["tool"], dict(expected["args"]), status) for expected in expected_calls]
