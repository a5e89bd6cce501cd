"""Writes small Inspect logs of one judge's scores, and gates them."""

from microcosm_core import api
from support.inspect_logs import crashed, log, sample, says, write_log

CRASH = "crash"


def write_scores(path, scores, *, task="quiz", metadata=None, reply="Here it is.", **spec):
    """`scores` has a score for each task, or a list with one for each trial. None is unscored."""
    samples = []
    for number, trials in enumerate(scores):
        for epoch, score in enumerate(trials if isinstance(trials, list) else [trials], 1):
            fields = {"epoch": epoch, "metadata": metadata(number) if metadata else {}}
            text = reply(number) if callable(reply) else reply
            if score == CRASH:
                samples.append(crashed(f"t{number}", **fields))
            else:
                samples.append(sample(f"t{number}", score, says(text), scorer="judge", **fields))
    epochs = max(each["epoch"] for each in samples)
    return write_log(path, log(samples, scorer="judge", task=task, epochs=epochs, **spec))


def gate_text(folder, text, **options):
    (folder / "gate.toml").write_text(text)
    return api.gate(folder, **options)


def gate_metric(folder, metric, bar="", **candidates):
    """Gate each candidate's scores against one metric called `m`."""
    tables = [f"runs = '{{candidate}}.json'\nmetrics = [{{ name = 'm', {metric} }}]\n[bar]\n{bar}"]
    for name, scores in candidates.items():
        if scores is not None:
            write_scores(folder / f"{name}.json", scores)
        tables.append(f"[candidates.{name}]")
    return gate_text(folder, "\n".join(tables))


def advice(review, name="new"):
    return " ".join(reason.message for reason in review.summary.candidates[name].reasons)


def verdicts(review):
    assert all(case.outcome != "missed" for case in review.result.negative_cases)
    return {name: each.verdict for name, each in review.summary.candidates.items()}


def codes(review):
    return {finding.code for finding in review.findings}
