"""Writes logs with the real inspect-ai and its mock model, into the current folder.

It runs as a process of its own, since importing Inspect patches `zipfile` and logging.
"""

import asyncio
import math
import random
from pathlib import Path

from inspect_ai import Epochs, Task, eval, eval_async
from inspect_ai import scorer as s
from inspect_ai.dataset import Sample
from inspect_ai.log import edit_score, read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, ModelOutput, ModelUsage, execute_tools, get_model
from inspect_ai.solver import solver
from inspect_ai.tool import ToolError, tool

FOLDER = Path()
HANGING = asyncio.Event()
LONG_ARGUMENT = "opaque " * 40
REDUCERS = ["mean", "median", "mode", "majority", "max", "min", "at_least_2", "pass_at_2", "pass_k_2"]


def dataset(size):
    return [
        Sample(id=f"s/{n}", input="Say C.", metadata={"n": n, "kind": "ab/c"[: 1 + n % 2 * 3], "pair": n // 2})
        for n in range(size)
    ]


def draw(state, choices, salt=""):
    return random.Random(f"{state.sample_id} {state.epoch} {salt}").choice(choices)


def metered(output):
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # Or it downloads a tokenizer.
    return output


def reply(messages, tools, tool_choice, config):
    if tools and messages[-1].role == "user":
        return metered(ModelOutput.for_tool_call("mockllm", "send", {"text": messages[-1].text}))
    return metered(ModelOutput.from_content("mockllm", "Done."))


MODEL = get_model("mockllm/model", custom_outputs=reply)


@tool
def send():
    async def execute(text: str):
        """Send a text.

        Args:
            text: What to send.
        """
        if text == "fail":
            raise ToolError("It was not sent.")
        if text == "crash":
            raise RuntimeError("The tool broke.")
        return "Sent."

    return execute


@solver
def troubled(crash=(), chatter=(), hang=()):
    async def solve(state, generate):
        where = (state.metadata["n"], state.epoch)
        if where in crash:
            raise RuntimeError("The sandbox broke.")
        if where in hang:
            HANGING.set()
            await asyncio.sleep(600)
        while where in chatter:
            state = await generate(state)
        state.messages.append(ChatMessageAssistant(content="C"))
        return state

    return solve


@solver
def acting():
    async def solve(state, generate):
        if state.input_text != "delegate":
            state.tools = [send()]
            return await generate(state)
        aside = [ChatMessageUser(content=LONG_ARGUMENT)]
        aside.append((await MODEL.generate(aside, tools=[send()])).message)
        await execute_tools(aside, [send()])
        return state

    return solve


def drawn(name, metrics, value, metadata=lambda state: None):
    @s.scorer(metrics=metrics, name=name)
    def make():
        async def score(state, target):
            return s.Score(value=value(state), metadata=metadata(state))

        return score

    return make()


def letters(metrics=None, grades="CCCPIN"):
    return drawn("letters", metrics or [s.accuracy(), s.stderr()], lambda state: draw(state, grades))


def mixed(state):
    return draw(state, [True, False, "Yes", "no", "TRUE", "0.25", 0.75, 1, math.nan, "other"])


def pair(state):
    return {"left": draw(state, "CI"), "right": draw(state, [0.0, 0.5, 1.0, math.nan], "right")}


@s.metric
def homemade():
    return lambda scores: 0.123


def every_metric():
    plain = [s.accuracy(), s.mean(), s.std(), s.var(), s.stderr(), s.stderr(cluster="pair"), s.frequency()]
    intervals = [s.ci(), s.ci(level=0.8, cluster="pair"), s.ci_wilson(), s.ci_wilson(cluster="pair")]
    groups = [
        s.grouped(s.accuracy(), "kind"),
        s.grouped(s.stderr(), "kind", all="groups", all_label="overall", name_template="se_{group_name}"),
        s.grouped(s.mean(), "pair", all=False),
    ]
    agreement = [s.krippendorff_alpha(level) for level in ("nominal", "ordinal", "interval")]
    aggregates = [s.aggregate("left", s.accuracy()), s.aggregate("absent", s.mean(), on_missing="zero")]
    return [
        letters(plain + intervals + groups),
        drawn("mixed", [s.mean(), s.std(), s.frequency(normalize=False)], mixed),
        drawn("pair", [{"*": [s.mean(), s.stderr(), s.ci(), s.grouped(s.mean(), "kind")]}, *aggregates], pair),
        drawn("panel", agreement, lambda state: [draw(state, [1, 2, 5], judge) for judge in "abc"]),
        drawn(
            "perplexity",
            [s.perplexity_per_token(), s.perplexity_per_seq()],
            lambda state: 1.0,
            lambda state: {"num_tokens": 2 + state.metadata["n"], "sum_log_probs": -1.5 * (state.metadata["n"] % 3)},
        ),
    ]


def options(name):
    return {"model": MODEL, "log_dir": str(FOLDER / name), "log_realtime": False}


def run(name, size=6, solve=None, scorers=None, task=None, **more):
    task = Task(name=name, dataset=dataset(size), solver=solve or troubled(), scorer=scorers or letters(), **task or {})
    (log,) = eval(task, display="none", **options(name), **more)
    return log


async def cancelled():
    task = Task(name="cancelled", dataset=dataset(5), solver=troubled(hang=[(3, 1)]), scorer=letters())
    running = asyncio.ensure_future(eval_async(task, max_samples=1, **options("cancelled")))
    await HANGING.wait()
    running.cancel()
    await asyncio.wait([running])


def main():
    run("metrics", 7, scorers=every_metric(), task={"epochs": 2})
    run("resampled", 12, scorers=letters([s.bootstrap_stderr(), s.ci(method="bootstrap")], "CCCPII"))
    run(
        "reducers",
        solve=troubled(crash=[(0, 1), (1, 1), (1, 2)]),
        scorers=[letters(), drawn("mixed", [s.mean()], mixed), drawn("pair", {"*": [s.mean()]}, pair)],
        task={"epochs": Epochs(3, REDUCERS), "fail_on_error": False},
    )
    run("collected", 4, scorers=letters([s.krippendorff_alpha()]), task={"epochs": Epochs(3, "collect")})
    run("unreduced", 3, task={"epochs": Epochs(2, [])}, log_format="json")
    run("pass_mark", 6, task={"epochs": Epochs(2, s.at_least(2, value=0.5))})
    run("custom", 2, scorers=letters([homemade(), s.accuracy(s.value_to_float(correct="I", incorrect="C"))]))
    run("troubled", 9, troubled([(1, 1)], [(2, 1)]), task={"fail_on_error": False, "message_limit": 3}, limit=5)
    run("scored_errors", 4, troubled([(1, 1)]), task={"fail_on_error": False}, score_on_error=True)
    run("crashed", 3, troubled([(1, 1)]), max_samples=1)

    edited = read_eval_log(run("edited", 4).location)
    edit_score(edited, "s/1", "letters", s.ScoreEdit(value=0.3))
    write_eval_log(edited, edited.location)
    write_eval_log(
        read_eval_log(next((FOLDER / "metrics").glob("*.eval"))), FOLDER / "as_json" / "log.json", format="json"
    )

    prompts = [Sample(id=text, input=text) for text in ("work", "fail", "crash", "delegate")]
    judged = Task(name="tools", dataset=prompts, solver=acting(), scorer=s.model_graded_qa(), fail_on_error=False)
    eval(judged, display="none", **options("tools"))
    asyncio.run(cancelled())


if __name__ == "__main__":
    main()
