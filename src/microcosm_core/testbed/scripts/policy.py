"""Ask a candidate: python scaffold/policy.py NAME PROMPT ... From Python, run_policy("policies/NAME", prompts)."""

import argparse
import json

from microcosm_core.runners.policy.standalone import run_policy
from microcosm_core.testbed.scripts.files import ROOT, candidate_names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=candidate_names())
    parser.add_argument("prompts", nargs="+", metavar="PROMPT")
    options = parser.parse_args()
    for transcript in run_policy(ROOT / "policies" / options.name, options.prompts):
        print(json.dumps(transcript))


if __name__ == "__main__":
    main()
