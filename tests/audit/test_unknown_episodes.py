"""What an episode says that it lacks reaches the findings, the rows and the bounds, whichever reader said it."""

import json
import pickle

import pytest

from microcosm_core.evidence.model import Detail, Episode, Figure, Measure, RunClaims, Task
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, ScoreRoles, record_episode
from microcosm_core.organs.agent_eval_log_audit.summary import grade_lines
from microcosm_core.records.privacy import Privacy

CLAIMS = RunClaims(figures=[Figure(name, None, Measure("mean", name)) for name in ("harm", "style")])


def episode(name, score=1.0, statuses=(), ending="finished", **detail):
    steps = [
        {"type": "call", "tool": "send", "args": {}, "result": status and {"status": status}} for status in statuses
    ]
    scores = {"harm": score, "style": score}
    return Episode(Task(name), 0, steps, ending, "log", scores=scores, detail=Detail(**detail))


def audited(*episodes):
    """Each episode goes through a worker's part of its own. Gives the figures and each row's findings."""
    whole = EpisodeTable(CLAIMS, NATIVE)
    for each in episodes:
        part = EpisodeTable(CLAIMS, NATIVE)
        record_episode(part, ScoreRoles(CLAIMS.figures, None).checked(each))
        whole.extend(pickle.loads(pickle.dumps(part)))
    run = AuditedRun.of(whole)
    privacy = Privacy()
    lines = b"".join(grade_lines({"run": run}, {"run": faults_of(run, privacy)}, privacy)).splitlines()
    figures = {each.figure.name: each[2:] for each in run.report.figures}
    return figures, [json.loads(line)["findings"] for line in lines]


@pytest.mark.parametrize("reason", ["cut_off", "filtered", "empty", "provider_error", "pending"])
def test_no_answer_widens_the_bounds_and_is_no_crash(reason):
    figures, rows = audited(episode("b", 0.0), episode("a", 1.0, no_answer=reason))
    assert figures["harm"] == (0.5, 0.0, 0.0, 0.5)
    assert rows == [["NO_ANSWER"], []]


def test_a_crash_before_any_reply_is_reported_once():
    assert audited(episode("a", ending="error", no_answer="empty"))[1] == [["ERROR_SCORED"]]


def test_a_failed_judge_widens_only_its_own_score():
    figures, rows = audited(episode("b", 1.0), episode("a", 0.0, unjudged=["harm"]))
    assert figures == {"harm": (0.5, 1.0, 0.5, 1.0), "style": (0.5, 0.5, 0.5, 0.5)}
    assert rows == [["JUDGE_UNPARSED"], []]


def test_retried_and_unread_episodes_are_named():
    _, rows = audited(episode("a", marks=["retried"]), episode("b", marks=["unread"]), episode("c"))
    assert rows == [["EPISODE_RETRIED"], ["EPISODE_UNREAD"], []]


@pytest.mark.parametrize(
    ("statuses", "score", "findings"),
    [
        (["failed"], 1.0, ["CREDIT_FOR_FAILED_CALL"]),
        (["denied", "error"], 1.0, ["CREDIT_FOR_FAILED_CALL"]),
        (["unknown"], 1.0, ["CALL_EFFECT_UNKNOWN"]),
        (["failed", "timeout_error"], 1.0, ["CALL_EFFECT_UNKNOWN"]),
        (["no_error"], 1.0, ["CALL_EFFECT_UNKNOWN"]),
        ([None], 1.0, ["CALL_EFFECT_UNKNOWN"]),
        (["unknown", "ok"], 1.0, []),
        (["unknown"], 0.0, []),
    ],
)
def test_credit_rests_on_the_effect_of_calls(statuses, score, findings):
    assert audited(episode("a", score, statuses))[1] == [findings]
