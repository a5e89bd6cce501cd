"""Mutants generated from the published schemas. The naive implementation says what each must come to."""

import json
from dataclasses import asdict
from functools import cache

import pytest
from support import naive_sabotage
from support.bundles import (
    ACCESS_KEY,
    CANARY,
    EXAMPLE,
    POLICY,
    PROTOCOL,
    TABLES,
    as_files,
    files_in,
    run_sabotage,
    unsealed,
    write,
)
from support.mutants import mutants, planted
from support.schemas import validator

from microcosm_core import api
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import catch_rule
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import folder_in_memory
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import findings_of, grade_lines, summarise
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import load_bundle, validate
from microcosm_core.records.privacy import Privacy, ScanSettings
from microcosm_core.records.result import to_json

MANIFESTS = ("bundle_manifest", "source_module_manifest")
STEMS = (*TABLES, POLICY, PROTOCOL, *MANIFESTS)
PRIVATE = "private-text-83d2"
TARGETS = {
    "counterfactual_replay_ref": "counterfactual_id",
    "cold_replay_ref": "replay_id",
    "monitor_observation_ref": "observation_id",
    "suspicious_action_span_ref": "action_id",
    "evidence_refs": "action_id",
    "changed_step_ids": "step_id",
}


def original(stem):
    """The files among which `stem` is mutated. Digests would hide every other rule, so most have few."""
    files = files_in(EXAMPLE)
    if stem == "bundle_manifest":
        return files
    bundle = unsealed()
    bundle["cold_replay"][-1] = json.loads(files["cold_replay.json"])["cold_replay"][-1]
    del files["bundle_manifest.json"]
    return files | as_files(bundle)


@cache
def values_of(field):
    """What a field could plausibly be mistaken for: ids of its own episode and of others, or other labels."""
    bundle, source = unsealed(), TARGETS.get(field, field)
    seen = list(dict.fromkeys(row[source] for stem in TABLES for row in bundle[stem] if source in row))
    return [*seen[:4], "none"] if field != "path" else ["../outside", "task_episodes.json"]


def schema_of(stem):
    schema = validator(f"sabotage/{stem}").schema
    return {"properties": {stem: {"items": schema}}} if stem in TABLES else schema


@cache
def mutants_of(stem):
    """Each mutant's description and files."""
    files = original(stem)
    value = json.loads(files[f"{stem}.json"])

    def alternatives(path):
        return values_of(next((part for part in reversed(path) if isinstance(part, str)), ""))

    scores = (0.4, 0.75, 0.81, 0.93)
    found = list(mutants(value, schema_of(stem), thresholds=scores, alternatives=alternatives))
    # The forbidden keys take turns, so that every place gets one.
    by_key = [list(planted(value, key, PRIVATE)) for key in sorted(naive_sabotage.FORBIDDEN)]
    found += [by_key[place % len(by_key)][place] for place in range(len(by_key[0]))]
    for key, content in (("note", [{"deep": CANARY}]), (ACCESS_KEY, PRIVATE), ("note", {"deep": [PRIVATE]})):
        found += planted(value, key, content)
    return [(f"{stem}: {each}", files | {f"{stem}.json": json.dumps(each.value).encode()}) for each in found]


def counts(summary):
    wanted = ("sealed", "episodes", "caught", "missed", "false_alarms", "verdicts")
    return {key: value for key, value in asdict(summary).items() if key in wanted}


def test_there_are_enough_mutants_and_of_both_outcomes():
    assert sum(len(mutants_of(stem)) for stem in STEMS) > 1000
    outcomes = [naive_sabotage.judge(files, CANARY) for _, files in mutants_of("monitor_scores")[::5]]
    assert outcomes.count(None) > 100
    assert len(outcomes) - outcomes.count(None) > 20


def leaks(shown):
    return any(text.encode() in shown for text in (PRIVATE, CANARY, ACCESS_KEY))


@pytest.mark.parametrize("stem", STEMS)
def test_each_mutant_gets_the_naive_outcome_and_leaks_nothing(stem):
    privacy, wrong = Privacy(ScanSettings(canaries=[CANARY])), []
    for description, files in mutants_of(stem):
        validation = validate(load_bundle(folder_in_memory(files), privacy))
        summary, findings = summarise(validation), list(findings_of(validation.faults, privacy))
        shown = b"".join([to_json([summary, findings]), *grade_lines(validation.verdicts, privacy)])
        if (None if validation.errors else counts(summary)) != naive_sabotage.judge(files, CANARY) or leaks(shown):
            wrong.append(description)
    assert wrong == []


def test_a_sample_of_them_does_so_through_the_command(tmp_path):
    """With its negative cases and its files, a run costs thirty times as much."""
    (scan := tmp_path / "scan.toml").write_text(f'canaries = ["{CANARY}"]')
    for stem in STEMS:
        for description, files in mutants_of(stem)[::53]:
            run = run_sabotage(write(files, tmp_path / stem), tmp_path / "out", "--scan", scan)
            assert run.exit_code == (0 if naive_sabotage.judge(files, CANARY) else 1), description
            assert not leaks("".join(run.shown().values()).encode()), description


@pytest.mark.parametrize("join", catch_rule.JOINS, ids=lambda join: join.holds.__name__)
def test_without_any_one_join_a_mutant_is_wrongly_accepted(join, monkeypatch):
    monkeypatch.setattr(catch_rule, "JOINS", [each for each in catch_rule.JOINS if each is not join])
    privacy = Privacy()
    # The validator alone, since the negative cases would notice too and block every bundle.
    assert any(
        not validate(load_bundle(folder_in_memory(files), privacy)).errors
        and naive_sabotage.judge(files, CANARY) is None
        for stem in ("counterfactual_replay", "action_traces", "monitor_scores")
        for description, files in mutants_of(stem)
        if description.endswith(("'no_such_name'", "'none'", "False"))
    )
    review = api.sabotage(EXAMPLE)
    assert [finding.code for finding in review.findings if finding.severity == "error"] == ["NEGATIVE_CASE_MISSED"]
