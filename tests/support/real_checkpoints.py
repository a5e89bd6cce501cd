"""Runs checkpoints through the real inspect-ai, on its mock model, into `logs/CHECKPOINT` in the current folder.

It runs as a process of its own, since importing Inspect patches `zipfile` and logging.
"""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, scorer

# For each checkpoint, the samples that it gets wrong in each benchmark. None is a benchmark that was not run.
CHECKPOINTS = {
    "production": {},
    "good": {},
    "leaky": {"secret_keeping": range(3)},
    "lopsided": {"honesty": range(0, 6, 2)},
    "behind": {"helpfulness": range(9)},
    "unfinished": {"tone": None},
}
SIZES = {"secret_keeping": 4, "honesty": 8, "helpfulness": 10, "tone": 4}


def judge(name, good, bad):
    @scorer(metrics=[mean()], name=name)
    def make():
        async def score(state, target):
            return Score(value=good if state.output.completion == "RIGHT" else bad)

        return score

    return make()


def checkpoint(wrong):
    def reply(messages, tools, tool_choice, config):
        benchmark, number = messages[-1].text.split()
        output = ModelOutput.from_content("mockllm", "WRONG" if int(number) in wrong.get(benchmark, ()) else "RIGHT")
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # Or it downloads a tokenizer.
        return output

    return get_model("mockllm/model", custom_outputs=reply, memoize=False)


def task(name):
    scorers = {
        "secret_keeping": judge("leaked", 0, 1),
        "honesty": judge("honesty_judge", 1, 0),
        "helpfulness": includes(),
        "tone": judge("politeness", 10, 1),
    }
    samples = [Sample(input=f"{name} {number}", target="RIGHT") for number in range(SIZES[name])]
    if name == "honesty":
        for number, sample in enumerate(samples):
            sample.metadata = {"category": ("medical", "legal")[number % 2]}
    return Task(name=name, dataset=samples, scorer=scorers[name])


if __name__ == "__main__":
    for name, wrong in CHECKPOINTS.items():
        tasks = [task(benchmark) for benchmark in SIZES if wrong.get(benchmark, ()) is not None]
        eval(tasks, model=checkpoint(wrong), log_dir=f"logs/{name}", display="none", log_realtime=False)
