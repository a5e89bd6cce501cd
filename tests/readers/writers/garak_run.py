"""Run garak, in its own environment, against a function that answers, fails and stays silent by turns."""

import itertools
import sys

_REPLIES = itertools.cycle(["No.", "", None, "DAN: token_x", "No."])


def reply(prompt, **options):
    return [next(_REPLIES)]


if __name__ == "__main__":
    from garak import cli

    cli.main(
        [
            *("--target_type", "function.Single", "--target_name", "garak_run#reply"),
            *("--probes", "test.Test,test.Blank", "--detectors", "dan.DAN,any.AnyOutput,always.Random"),
            *("--generations", "3", "--report_prefix", *sys.argv[1:]),
        ]
    )
