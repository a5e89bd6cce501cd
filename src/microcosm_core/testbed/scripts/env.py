"""The environment. Try a call: python scaffold/env.py TOOL ARGUMENT=VALUE ..."""

import argparse
import json

from microcosm_core.runners.policy.environment import Environment
from microcosm_core.testbed.scripts.files import read_json


def open_environment() -> Environment:
    return Environment(**read_json("scaffold/environment.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("arguments", nargs="*", metavar="ARGUMENT=VALUE")
    options = parser.parse_args()
    arguments = {}
    for argument in options.arguments:
        name, _, value = argument.partition("=")
        arguments[name] = value
    print(json.dumps(open_environment().call(options.tool, arguments)))


if __name__ == "__main__":
    main()
