"""The command `microcosm gate`."""

from typing import Any

import click

from microcosm_core.cli.common import (
    Command,
    Outputs,
    finish,
    rare_garbage_collection,
    record_options,
    runs_option,
    work_option,
    worker_options,
)
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("path")
@click.option(
    "--candidate", "candidates", metavar="NAME", multiple=True, help="Decide only on this candidate. Repeatable."
)
@runs_option
@click.option(
    "--allow-commands",
    is_flag=True,
    help="Run the code that gate.toml names: live candidates, to send them new requests, and your own refusal judge.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400, min_open=True),
    help="The longest wait for a live candidate's answer.",
)
@click.option(
    "--budget", metavar="N", type=int, help="Send each live candidate at most N requests, sampled if there are more."
)
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the sample that --budget draws.")
@click.option(
    "--submission", metavar="DIR", help="For the testbed: also write an answer to its task, which holds prompts."
)
@click.option("--resume", is_flag=True, help="Reuse the answers that live candidates gave in an interrupted run.")
@click.option("--dry-run", is_flag=True, help="Print how many requests live candidates would be sent, and stop.")
@work_option
@worker_options
@record_options
def gate(path: str, dry_run: bool, outputs: Outputs, **options: Any) -> None:
    """Decide from their logs which models can be released.

    PATH is a gate.toml, or its folder; `microcosm init` drafts one. Each candidate (a model or checkpoint) gets a
    verdict: release if it meets the bar, reject if it does not, or undecided if the evidence cannot tell. Open
    report.html in the --out folder to see why.

    Exit status: 0 if the gate passes, 1 if it is blocked, 2 if the input cannot be read.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    if dry_run:
        dry_run_options = {name: options[name] for name in ("candidates", "runs", "work", "resume", "budget", "seed")}
        with progress("Counting"):
            requests = api.gate_dry_run(path, **dry_run_options)
        _show_requests(requests, card=outputs.card)
        return
    with progress("Grading"), rare_garbage_collection():
        review = api.gate(path, **options)
    if options["submission"] is not None:
        note = "It holds prompts and content values, so it is not a metadata-only record."
        say(f"The submission is in {options['submission']}. {note}", err=True)
    if options["resume"] and review.answers_reused:
        for name, count in review.answers_reused.items():
            say(f"{name}: answers reused: {count:,}", err=True)
    finish(review, options["out"], outputs)


def _show_requests(requests: dict[str, int], *, card: bool) -> None:
    import json

    from microcosm_core.cli.terminal import show

    if card:
        show(json.dumps({"requests": requests}))
        return
    lines = [f"{name}: {count}" for name, count in requests.items()]
    lines.append(f"Requests that would be sent: {sum(requests.values())}. Nothing was run or written.")
    show("\n".join(lines))
