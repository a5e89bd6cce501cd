"""The `microcosm` command. Each subcommand parses its options, calls the API and prints.

Heavy modules are imported inside the commands, so that `--help` stays fast.
"""

import atexit
import gc

import click

from microcosm_core import __version__
from microcosm_core.cli.audit import audit
from microcosm_core.cli.common import CommandGroup
from microcosm_core.cli.compare import compare
from microcosm_core.cli.explain import explain
from microcosm_core.cli.gate import gate
from microcosm_core.cli.init import init
from microcosm_core.cli.monitor import monitor
from microcosm_core.cli.recipes import recipes
from microcosm_core.cli.refusals import refusals
from microcosm_core.cli.review import review
from microcosm_core.cli.sabotage import sabotage, seal
from microcosm_core.cli.testbed import testbed
from microcosm_core.cli.verify import keygen, verify


@click.group(
    cls=CommandGroup,
    commands=[
        init,
        recipes,
        gate,
        audit,
        monitor,
        explain,
        review,
        compare,
        sabotage,
        refusals,
        seal,
        keygen,
        verify,
        testbed,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="microcosm")
def main() -> None:
    """Tell whether a safety evaluation's verdict follows from its evidence.

    Start with `audit LOGS` to check logs, `init LOGS` and then `gate` to decide a release, or `monitor LOGS` to check
    a monitor.

    Exit status: 0 pass, 1 blocked, 2 wrong usage or input that cannot be read.
    """
    atexit.register(gc.freeze)  # A process that is ending need not search its memory for garbage.
