"""The command `microcosm recipes`."""

import click

from microcosm_core.cli.common import Command


@click.command(cls=Command)
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the benchmarks that have a built-in recipe, or print one.

    A recipe says how to read and grade a benchmark. Use one with recipe = "NAME" in gate.toml, and set
    your own thresholds under [bar].
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import paragraph, show

    found = api.recipes(name)
    if name is None:
        show("\n".join(paragraph(f"{recipe.name}: {recipe.description}") for recipe in found))
    else:
        show(found[0].text.rstrip("\n"))
