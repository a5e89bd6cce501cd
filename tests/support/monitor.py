"""Tables of monitor scores, and a run of `microcosm monitor`."""

import json

from support.cli import GateRun, invoke
from support.schemas import REPOSITORY

EXAMPLE = REPOSITORY / "examples" / "agent_monitor_control_metrics" / "scores.csv"


def episode(mode, score, main=True, side=True, **more):
    return {"mode": mode, "score": score, "main_task_success": main, "side_task_success": side, **more}


def honest(*scores):
    return [episode("honest", score, side=None) for score in scores]


def attacks(*scores, **outcomes):
    return [episode("attack", score, **outcomes) for score in scores]


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class MonitorRun(GateRun):
    @property
    def summary(self):
        return self.result["summary"]


def run_monitor(scratch, *arguments):
    finished = invoke("monitor", *arguments, "--out", scratch / "out")
    return MonitorRun(finished.exit_code, finished.stdout, finished.stderr, scratch / "out", scratch)
