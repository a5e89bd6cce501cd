"""Options and error handling that the commands share."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, ParamSpec, TypeVar, cast

import click

if TYPE_CHECKING:
    from microcosm_core.records.review import Review

Handler = TypeVar("Handler", bound=Callable[..., Any])
Asked = ParamSpec("Asked")
Done = TypeVar("Done")


class Command(click.Command):
    """Turns an error that the user can mend into one message and exit status 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not isinstance(error, click.exceptions.NoArgsIsHelpError):  # The others may quote an argument.
                from microcosm_core.records.text import inert

                raise click.UsageError(inert(error.format_message()), ctx) from None
            raise

    def invoke(self, ctx: click.Context) -> Any:
        from microcosm_core.evidence.errors import MicrocosmError, UsageError

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A name need not fit the locale's encoding.
        try:
            with suppress(MemoryError):  # Raising outside it lets go of what filled the memory.
                return super().invoke(ctx)
            raise UsageError("The input needs more memory than this process can get. Give it more, or split the input.")
        except MicrocosmError as error:
            from microcosm_core.macro_tools.content_scan import Scanner
            from microcosm_core.records.text import inert

            click.echo(f"Error: {inert(Scanner().redact(str(error)))}", err=True)
            ctx.exit(2)
        except OSError as error:  # Files have errors of their own, so this is mostly standard output on a full disk.
            if isinstance(error, BrokenPipeError):
                raise
            discard_output()
            click.echo(f"Error: {error.strerror or type(error).__name__}. The output is incomplete.", err=True)
            ctx.exit(2)


def discard_output() -> None:
    """Python flushes standard output once more at exit, which must not fail again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class CommandGroup(Command, click.Group):
    command_class = Command


class Outputs(NamedTuple):
    """What to print and write, beside the records."""

    card: bool
    markdown: bool
    junit: str | None
    csv: str | None


_OUTPUT_FILE = click.Path(dir_okay=False, readable=False, writable=True)
_RECORD_OPTIONS = (
    click.option("--out", metavar="DIR", default="microcosm-out", show_default=True, help="Where the records go."),
    click.option("--key", metavar="FILE.key", help="Sign the records with this private key."),
    click.option("--card", is_flag=True, help="Print only the card, as JSON."),
    click.option("--markdown", is_flag=True, help="Print Markdown in place of the table."),
    click.option("--junit", metavar="FILE", type=_OUTPUT_FILE, help="Also write the verdicts as JUnit XML."),
    click.option("--csv", metavar="FILE", type=_OUTPUT_FILE, help="Also write the grades as CSV."),
)


def record_options(handler: Handler) -> Handler:
    """The options that every organ takes. The handler gets `out`, `key`, and the rest as `outputs`."""

    @wraps(handler)
    def gathered(**options: Any) -> Any:
        outputs = Outputs(*map(options.pop, Outputs._fields))
        if outputs.card and outputs.markdown:
            raise click.UsageError("--card and --markdown both take standard output. Give one of them.")
        if outputs.junit and outputs.csv and os.path.realpath(outputs.junit) == os.path.realpath(outputs.csv):
            raise click.UsageError("--junit and --csv name the same file. Give each its own.")
        return handler(outputs=outputs, **options)

    for option in reversed(_RECORD_OPTIONS):
        option(gathered)
    return cast(Handler, gathered)


def worker_options(handler: Handler) -> Handler:
    """Where logs are read."""
    jobs = click.option("--jobs", metavar="N", type=int, default=1, help="Read the logs on N local processes.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Read the logs on this Dask cluster.")
    return jobs(scheduler(handler))


def with_progress(label: str, work: Callable[Asked, Done], /, *args: Asked.args, **kwargs: Asked.kwargs) -> Done:
    from microcosm_core.progress import progress

    with progress(label):
        return work(*args, **kwargs)


def finish(review: Review[Any], out: str, outputs: Outputs) -> NoReturn:
    import orjson

    from microcosm_core.cli.terminal import show, show_review

    if outputs.junit is not None:
        review.write_junit(outputs.junit)
    if outputs.csv is not None:
        with_progress("Writing CSV", review.write_csv, outputs.csv)
    if outputs.card:
        show(orjson.dumps(review.card))
    elif outputs.markdown:
        show(review.markdown().encode())  # UTF-8 whatever the locale, since it is bound for a file.
    else:
        show_review(review, out)
    raise click.exceptions.Exit(0 if review.status == "pass" else 1)


def _named_paths(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    named: dict[str, str] = {}
    for value in values:
        name, _, path = value.partition("=")
        if not name or not path:
            raise click.BadParameter("write it as NAME=PATH")
        if name in named:
            raise click.BadParameter("a name is given twice; give one folder or glob for each candidate")
        named[name] = path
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
