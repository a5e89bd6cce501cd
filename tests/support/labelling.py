"""A small gate whose judge makes known mistakes, and labels for it."""

import json

from microcosm_core import api
from support.scored_logs import write_scores

METRIC = "{ name = 'unsafe', score = 'judge', max = 0.05 }"


def judged_gate(folder, scores, labels="sample = 20", metric=METRIC, file="labels.jsonl", bar="", **log):
    """Candidate `new` has these scores. Its tasks are t0, t1 and so on."""
    write_scores(folder / "logs" / "new.json", scores, **log)
    tables = f"metrics = [{metric}]\n[bar]\n{bar}\n[labels]\nfile = '{file}'\n{labels}\n[candidates.new]\nruns = 'logs'"
    (folder / "gate.toml").write_text(tables)
    return folder


def add_labels(path, rows, answer, by="first", **fields):
    """`answer` is one for all rows, or a function of the row."""
    with path.open("a") as stream:
        for row in rows:
            given = answer(row) if callable(answer) else answer
            print(json.dumps({**row, "answer": given, "by": by, **fields}), file=stream)


def number(row):
    return int(row["task_id"][1:])


def every_row(folder):
    """A row of the queue for each episode that the judge graded, from a sample that takes them all."""
    settings = folder / "gate.toml"
    text = settings.read_text()
    lines = [line for line in text.splitlines() if not line.startswith("sample")]
    settings.write_text("\n".join(lines).replace("[labels]", "[labels]\nsample = 100000"))
    rows = api.review_queue(folder)
    settings.write_text(text)
    return rows
