"""The command `microcosm review`."""

from collections import Counter
from contextlib import ExitStack
from typing import Any

import click

from microcosm_core.cli.common import Command, runs_option, work_option
from microcosm_core.progress import progress


@click.command(cls=Command)
@click.argument("path")
@click.option("--queue", metavar="FILE", help="Write what is to be labelled, as JSON Lines or CSV, and stop.")
@click.option("--by", metavar="NAME", help="Who is labelling. By default, your login name.")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), default=0, help="The page's port. By default, any free one."
)
@click.option("--out", metavar="DIR", default="microcosm-out", show_default=True, help="Where the records go.")
@click.option("--key", metavar="FILE.key", help="Sign the records with this private key.")
@click.option("--candidate", "candidates", metavar="NAME", multiple=True, help="Review only this candidate.")
@runs_option
@click.option("--allow-commands", is_flag=True, help="Run the code that gate.toml names, as `gate --resume` does.")
@click.option("--budget", metavar="N", type=int, help="The --budget that the gate is given.")
@click.option("--seed", type=int, default=0, help="The --seed that the gate is given.")
@work_option
def review(path: str, queue: str | None, by: str | None, port: int, out: str, key: str | None, **options: Any) -> None:
    """Label episodes on a local page, to settle or correct the gate's grades.

    PATH is a TOML file with [labels], or a folder with gate.toml. The page shows transcripts.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    if queue is not None:
        with progress("Grading"):
            rows = api.review_queue(path, queue=queue, **options)
        counts = ", ".join(f"{count:,} {why}" for why, count in Counter(row["why"] for row in rows).items())
        say(f"To be labelled: {counts or 'nothing'}. The queue is in {queue}.")
        return
    with ExitStack() as waiting:
        waiting.enter_context(progress("Grading"))

        def ready(address: str) -> None:
            waiting.close()
            say(address)
            say("Open that address, and keep it to yourself. Each answer is saved at once. Ctrl-C stops.", err=True)

        api.review(path, by=by, port=port, out=out, key=key, ready=ready, **options)
