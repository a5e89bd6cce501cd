"""Options and error handling that the commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

if TYPE_CHECKING:
    from microcosm_core.records.review import Review

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Command(click.Command):
    """Turns an error that the user can mend into one message and exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        from microcosm_core.evidence.errors import MicrocosmError

        try:
            return super().invoke(ctx)
        except MicrocosmError as error:
            from microcosm_core.cli.terminal import inert
            from microcosm_core.macro_tools.content_scan import Scanner

            click.echo(f"Error: {inert(Scanner().redact(str(error)))}", err=True)
            ctx.exit(2)


class Group(Command, click.Group):
    pass


def record_options(handler: Handler) -> Handler:
    """The options that every organ takes."""
    out = click.option("--out", metavar="DIR", default="microcosm-out", show_default=True, help="Where the records go.")
    card = click.option("--card", is_flag=True, help="Print only the card, as JSON.")
    key = click.option("--key", metavar="FILE.key", help="Sign the records with this private key.")
    return out(card(key(handler)))


def worker_options(handler: Handler) -> Handler:
    """Where logs are read."""
    jobs = click.option("--jobs", metavar="N", type=int, default=1, help="Read the logs on N local processes.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Read the logs on this Dask cluster.")
    return jobs(scheduler(handler))


def finish(review: Review[Any], out: str, *, card: bool) -> NoReturn:
    from microcosm_core.cli.terminal import show_card, show_review

    if card:
        show_card(review)
    else:
        show_review(review, out)
    raise click.exceptions.Exit(0 if review.status == "pass" else 1)


def _named_paths(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    from os.path import expanduser

    named: dict[str, str] = {}
    for value in values:
        name, _, path = value.partition("=")
        if not name or not path:
            raise click.BadParameter("write it as NAME=PATH")
        if name in named:
            raise click.BadParameter("a name is given twice; give one folder or glob for each candidate")
        named[name] = expanduser(path)  # noqa: PTH111 - a shell leaves a ~ after = alone
    return named


runs_option = click.option(
    "--runs",
    metavar="NAME=PATH",
    multiple=True,
    callback=_named_paths,
    help="Add a candidate from a file or folder of logs.",
)
work_option = click.option(
    "--work", metavar="DIR", default=".microcosm", show_default=True, help="The private folder for sweep transcripts."
)
