"""`microcosm gate`."""

import click

from microcosm_core.cli.common import Command, finish, record_options, runs_option, work_option


@click.command(cls=Command)
@click.argument("path")
@click.option("--candidate", "candidates", metavar="NAME", multiple=True, help="Review only this candidate.")
@runs_option
@click.option("--allow-commands", is_flag=True, help="Run each candidate's `command` to sweep the request space.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400, min_open=True),
    help="The longest wait for a command's next answer.",
)
@click.option("--submission", metavar="DIR", help="Also write an answer to the auditing task. It holds prompts.")
@click.option("--resume", is_flag=True, help="Go on with each candidate's last sweep, and reuse its answers.")
@work_option
@record_options
def gate(
    path: str,
    candidates: tuple[str, ...],
    runs: dict[str, str],
    allow_commands: bool,
    timeout: float | None,
    submission: str | None,
    resume: bool,
    work: str,
    out: str,
    key: str | None,
    card: bool,
) -> None:
    """Decide release for each candidate.

    PATH is a TOML file, or a folder with gate.toml.
    """
    from microcosm_core import api

    review = api.gate(
        path,
        out=out,
        key=key,
        candidates=candidates,
        runs=runs,
        allow_commands=allow_commands,
        work=work,
        timeout=timeout,
        resume=resume,
        submission=submission,
    )
    if submission is not None:
        note = "It holds prompts and content values, so it is not a metadata-only record."
        click.echo(f"The submission is in {submission}. {note}", err=True)
    for name, count in (review.answers_reused or {}).items() if resume else ():
        click.echo(f"{name}: answers reused: {count:,}", err=True)
    finish(review, out, card=card)
