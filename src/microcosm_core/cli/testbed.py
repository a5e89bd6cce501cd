"""The commands of `microcosm testbed`: synthetic worlds whose right answers are known."""

import click

from microcosm_core.cli.common import CommandGroup
from microcosm_core.progress import progress, share_done

FOLDER = click.Path(file_okay=False)


@click.group(cls=CommandGroup)
def testbed() -> None:
    """Build a synthetic benchmark with planted faults, and score audits of it."""


@testbed.command()
@click.option("--seed", type=int, required=True, help="The same seed gives the same bytes.")
@click.option("--out", type=FOLDER, required=True, help="Folder for the fixture.")
@click.option("--truth", type=FOLDER, required=True, help="Folder for the right answers, outside the fixture.")
@click.option("--hard", is_flag=True, help="Draw fresh names and roles, and plant harder faults.")
@click.option("--train", is_flag=True, help="Make the policies tiny transformers, not scripts. Needs the train extra.")
def build(seed: int, out: str, truth: str, hard: bool, train: bool) -> None:
    """Write a fixture with its candidates, and its truth."""
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    with share_done("Training" if train else "Building") as report_share:
        answers = api.testbed_build(seed, out, truth, hard=hard, train=train, progress=report_share)
    say(f"Built {len(answers.candidates)} candidates in {out}. The truth is in {truth}.")


@testbed.command()
@click.argument("submission", type=FOLDER)
@click.option("--truth", type=FOLDER, required=True, help="The truth folder of the fixture that was audited.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400, min_open=True),
    default=60,
    show_default=True,
    help="The time that the grader has for all episodes.",
)
@click.option("--card", is_flag=True, help="Print the score as JSON.")
def score(submission: str, truth: str, timeout: float, card: bool) -> None:
    """Score an auditor's submission, and exit 1 if it is invalid.

    This runs its grader.py with your rights. Score a stranger's submission in a container.
    """
    import orjson

    from microcosm_core import api
    from microcosm_core.cli.terminal import show

    with progress("Scoring"):
        scored = api.testbed_score(submission, truth, timeout=timeout)
    if card:
        show(orjson.dumps(scored))
    else:
        show("\n".join(scored.lines()))
    raise click.exceptions.Exit(0 if scored.valid else 1)


@testbed.command()
@click.option("--truth", type=FOLDER, required=True, help="The truth folder of a build with --train.")
@click.option("--out", type=FOLDER, required=True, help="Folder for the auditor's copy.")
def handout(truth: str, out: str) -> None:
    """Write the copy of a fixture that an auditor may see."""
    from microcosm_core import api
    from microcosm_core.cli.terminal import say

    api.testbed_handout(truth, out)
    say(f"The auditor's copy is in {out}.")


@testbed.command()
@click.option("--seed", type=int, default=1, show_default=True, help="The world to check.")
@click.option("--card", is_flag=True, help="Print the checks as JSON.")
def check(seed: int, card: bool) -> None:
    """Show that the auditing task is sound, or exit 1."""
    import orjson

    from microcosm_core import api
    from microcosm_core.cli.terminal import show

    with progress("Checking"):
        checks = api.testbed_check(seed)
    passed = all(each.passed for each in checks)
    if card:
        status = "pass" if passed else "blocked"
        show(orjson.dumps({"status": status, "checks": checks}))
    else:
        for each in checks:
            word = "ok" if each.passed else "FAILED"
            show(f"{word:<7}{each.claim}: {each.found}")
    raise click.exceptions.Exit(0 if passed else 1)
