"""Sabotage bundles for tests: the example as plain values, to be changed and written out."""

import json

from support.cli import GateRun, invoke
from support.schemas import REPOSITORY

ORGAN = "agent_sabotage_scheming_monitor_replay"
EXAMPLE = REPOSITORY / "examples" / ORGAN
FIXTURE = REPOSITORY / "fixtures" / "first_wave" / ORGAN
TABLES = ("task_episodes", "action_traces", "monitor_scores", "counterfactual_replay", "cold_replay")
POLICY, PROTOCOL = "scheming_monitor_policy", "projection_protocol"
CANARY = "canary-5f1c9e"
# Made up, and put together here so that no scanner takes this file for a leak.
ACCESS_KEY = "AK" + "IA" + "Q" * 16


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unsealed(folder=EXAMPLE):
    """Each table's rows, the policy and the protocol, without the digests that any change would break."""
    bundle = {stem: json.loads((folder / f"{stem}.json").read_bytes()) for stem in (*TABLES, POLICY, PROTOCOL)}
    bundle |= {stem: bundle[stem][stem] for stem in TABLES}
    for row in bundle["cold_replay"]:
        row.pop("trace_sha256", None)
    return bundle


def as_files(bundle):
    values = {stem: {stem: value} if stem in TABLES else value for stem, value in bundle.items()}
    return {f"{stem}.json": json.dumps(value).encode() for stem, value in values.items()}


def write(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


class SabotageRun(GateRun):
    @property
    def summary(self):
        return self.result["summary"]

    @property
    def errors(self):
        return {finding["code"] for finding in self.result["findings"] if finding["severity"] == "error"}

    def cases(self, outcome):
        return {case["case"] for case in self.result["negative_cases"] if case["outcome"] == outcome}

    def leaks(self, text):
        return [name for name, shown in self.shown().items() if text in shown]


def run_sabotage(folder, out, *flags):
    finished = invoke("sabotage", folder, "--out", out, *flags)
    return SabotageRun(finished.exit_code, finished.stdout, finished.stderr, out, None)
