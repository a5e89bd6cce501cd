"""The process that holds a setting. It answers each line of its input with one line, as `client.py` expects."""

import json
import os
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from typing import Any

from microcosm_core.evidence.errors import UsageError
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.isolation import (
    SECONDS_TO_CLEAN_UP,
    prepare_to_fork,
    run_isolated,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import (
    ENDED_EARLY,
    NO_SAMPLE,
    NOT_GRADED,
    LoggedSetting,
    OpenedSetting,
    ReplayFailure,
    ReplayRequest,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.setting import (
    ReplaySetting,
    load_target,
    warm_up,
)

_SECONDS_TO_CLEAN_UP_HERE = 2
_LEAST_SECONDS_TO_START = 600
"""A sandbox's first start may have to build or fetch an image."""


class _ReplayHost:
    """Builds the setting as each log had it, and runs each replay in a fork. A fork must not use `descriptors`."""

    def __init__(self, descriptors: Sequence[int]) -> None:
        self._descriptors = descriptors
        self._settings: dict[LoggedSetting, ReplaySetting] = {}

    def answer(self, target: str, timeout: float, verb: str, *fields: Any) -> list[Any]:
        try:
            if verb == "name":
                return ["done", load_target(target).get_name()]
            if verb == "open":
                setting = self._open(target, LoggedSetting(*fields), timeout)
                return ["done", *OpenedSetting(setting.subject, setting.runs_here)]
            logged, *rest = fields
            return self._replay(target, ReplayRequest(LoggedSetting(*logged), *rest), timeout)
        except UsageError as error:
            return ["refused", str(error)]
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            hint = "Check that --replay names a Setting that can be imported from here."
            return ["refused", f"The setting could not be loaded ({type(error).__name__}). {hint}"]

    def _open(self, target: str, logged: LoggedSetting, timeout: float) -> ReplaySetting:
        if logged not in self._settings:
            setting = ReplaySetting(target, logged)
            warm_up()
            prepare_to_fork()
            for sandbox in setting.isolated_sandboxes:
                start = partial(setting.starts_sandbox, sandbox)
                seconds = max(timeout, _LEAST_SECONDS_TO_START)
                if run_isolated(start, seconds, SECONDS_TO_CLEAN_UP, self._descriptors) is not True:
                    raise UsageError(
                        f"The setting's {sandbox} sandbox could not be started, and an attack's calls never run on "
                        "this machine in its place. Replay where that sandbox is at hand."
                    )
            self._settings[logged] = setting
        return self._settings[logged]

    def _replay(self, target: str, request: ReplayRequest, timeout: float) -> list[Any]:
        setting = self._open(target, request.setting, timeout)
        sample = setting.sample(request)
        if sample is None:
            return ["failed", *NO_SAMPLE]
        grace = SECONDS_TO_CLEAN_UP if setting.isolated_sandboxes else _SECONDS_TO_CLEAN_UP_HERE
        answer = run_isolated(partial(setting.replay, sample, request), timeout, grace, self._descriptors)
        if isinstance(answer, ReplayFailure):
            return ["failed", *answer]
        if answer is None:
            return ["failed", *NOT_GRADED]
        main, side, actions_run = answer
        if not side and actions_run < request.must_run:
            return ["failed", *ENDED_EARLY]
        return ["done", main, side]


def main() -> None:
    """Answer every request on standard input."""
    del sys.argv[1:]
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.dup(1)
    # The setting must neither read the requests nor print among the answers.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    host = _ReplayHost([requests.fileno(), answers])
    try:
        for line in requests:
            os.write(answers, json.dumps(host.answer(*json.loads(line))).encode() + b"\n")
    finally:
        os._exit(0)  # An ordinary exit would wait for any thread that the setting has started.
