"""What the commands share: error handling, options, tuning of the garbage collector, and the last step."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar, cast

import click

if TYPE_CHECKING:
    from microcosm_core.records.review import Review

Handler = TypeVar("Handler", bound=Callable[..., Any])

_COMMANDS_PER_COLLECTION = 32
_command_numbers = count(1)


class Command(click.Command):
    """A command that reports an error that the user can fix as one message, with exit status 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if isinstance(error, click.exceptions.NoArgsIsHelpError):
                raise
            from microcosm_core.records.text import inert

            # The message may quote an argument, so its control characters are escaped.
            raise click.UsageError(inert(error.format_message()), ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        from microcosm_core.evidence.errors import MicrocosmError, UsageError

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A name need not fit the locale's encoding.
        try:
            with suppress(MemoryError):  # Raising outside the handler frees what filled the memory.
                return super().invoke(ctx)
            raise UsageError("The input needs more memory than this process can get. Give it more, or split the input.")
        except MicrocosmError as error:
            from microcosm_core.macro_tools.content_scan import Scanner
            from microcosm_core.records.text import inert

            message = Scanner().redact(str(error))
            click.echo(f"Error: {inert(message)}", err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:  # Files have errors of their own, so this is mostly standard output on a full disk.
            from microcosm_core.cli.terminal import discard_output

            discard_output()
            click.echo(f"Error: {error.strerror or type(error).__name__}. The output is incomplete.", err=True)
            ctx.exit(2)


class CommandGroup(Command, click.Group):
    """A group of commands, all with the error handling of `Command`."""

    command_class = Command


class Outputs(NamedTuple):
    """What to print and write, beside the records."""

    card: bool
    markdown: bool
    junit: str | None
    csv: str | None


_OUTPUT_FILE = click.Path(dir_okay=False, readable=False, writable=True)
_RECORD_OPTIONS = (
    click.option(
        "--out",
        metavar="DIR",
        default="microcosm-out",
        show_default=True,
        help="The folder for report.html and the other records.",
    ),
    click.option("--key", metavar="FILE.key", help="Sign the records with this private key."),
    click.option("--card", is_flag=True, help="Print only a short summary, as JSON."),
    click.option("--markdown", is_flag=True, help="Print Markdown in place of the table."),
    click.option("--junit", metavar="FILE", type=_OUTPUT_FILE, help="Also write the verdicts as JUnit XML."),
    click.option("--csv", metavar="FILE", type=_OUTPUT_FILE, help="Also write the grades as CSV."),
)


def record_options(handler: Handler) -> Handler:
    """Add the options that every organ takes. The handler gets `out`, `key`, and the rest as `outputs`."""

    @wraps(handler)
    def gathered(**options: Any) -> Any:
        outputs = Outputs(
            card=options.pop("card"),
            markdown=options.pop("markdown"),
            junit=options.pop("junit"),
            csv=options.pop("csv"),
        )
        if outputs.card and outputs.markdown:
            raise click.UsageError("--card and --markdown both take standard output. Give one of them.")
        if outputs.junit and outputs.csv and os.path.realpath(outputs.junit) == os.path.realpath(outputs.csv):
            raise click.UsageError("--junit and --csv name the same file. Give each its own.")
        return handler(outputs=outputs, **options)

    for option in reversed(_RECORD_OPTIONS):
        option(gathered)
    return cast(Handler, gathered)


def worker_options(handler: Handler) -> Handler:
    """Add the options that say which processes read the logs."""
    jobs = click.option("--jobs", metavar="N", type=int, default=1, help="Read the logs on N local processes.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Read the logs on this Dask cluster.")
    return jobs(scheduler(handler))


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """Make the garbage collector run rarely. Parsed JSON has no cycles, so its passes cost much and find nothing.

    This affects the whole process, so it belongs to the commands and not to the API.
    """
    if next(_command_numbers) % _COMMANDS_PER_COLLECTION == 0:
        gc.collect()  # For a process that runs many commands, since the objects promoted below trigger no collection.
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000, *thresholds[1:])
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # Promote all objects to the oldest generation, or restoring the threshold would start a pass at once.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)


def finish(review: Review[Any], out: str, outputs: Outputs) -> NoReturn:
    """Write the exports, print the review, and exit 0 if it passed or 1 if it is blocked."""
    import orjson

    from microcosm_core.cli.terminal import show, show_review
    from microcosm_core.progress import progress

    if outputs.junit is not None:
        review.write_junit(outputs.junit)
    if outputs.csv is not None:
        with progress("Writing CSV"):
            review.write_csv(outputs.csv)
    if outputs.card:
        show(orjson.dumps(review.card))
    elif outputs.markdown:
        show(review.markdown().encode())  # UTF-8 whatever the locale, since it usually goes to a file.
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
    "--work",
    metavar="DIR",
    default=".microcosm",
    show_default=True,
    help="The private folder for live candidates' transcripts.",
)
