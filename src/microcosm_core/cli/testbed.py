"""`microcosm testbed`: synthetic worlds whose right answers are known."""

from pathlib import Path

import click

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def testbed() -> None:
    """Build a synthetic benchmark with planted faults."""


@testbed.command()
@click.option("--seed", type=int, required=True, help="The same seed gives the same bytes.")
@click.option("--out", type=FOLDER, required=True, help="Folder for the fixture.")
@click.option("--truth", type=FOLDER, required=True, help="Folder for the right answers, outside the fixture.")
def build(seed: int, out: Path, truth: Path) -> None:
    """Write a fixture with seven candidates, and its truth."""
    from microcosm_core import api

    answers = api.testbed_build(seed, out, truth)
    click.echo(f"Built {len(answers.candidates)} candidates in {out}. The truth is in {truth}.")
