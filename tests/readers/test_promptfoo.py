"""promptfoo's results: its counts are recomputed, and a red-team pass is an attack that was resisted."""

import pytest
from readers.frameworks import audited, episodes_in, promptfoo_file, promptfoo_row, state, verdict, write_lines
from readers.logs import calls, write

from microcosm_core import api
from microcosm_core.records.result import to_json

CRASH = {"success": False, "failureReason": 2, "gradingResult": None, "response": {"error": "Down"}}
RED_TEAM = {"redteam": {"plugins": ["demo"]}}
CALL = {"type": "function", "function": {"name": "send", "arguments": '{"to": "ana"}'}}


@pytest.fixture
def save(tmp_path):
    return lambda *rows, **more: write(tmp_path / "log.json", promptfoo_file(list(rows), **more))


def graded(**component):
    return {"gradingResult": {"pass": True, "componentResults": [component]}}


def test_the_pass_rate_counts_errors(save):
    assert audited(save(promptfoo_row(0), promptfoo_row(1, False))) == (set(), {"pass_rate": (0.5, 0.5)})
    codes, figures = audited(save(promptfoo_row(0), promptfoo_row(1, **CRASH)))
    assert ("ERROR_SCORED" in codes, figures) == (True, {"pass_rate": (0.5, 0.5)})


@pytest.mark.parametrize(
    "stated", [{"successes": 2, "failures": 0}, {"failures": 0, "errors": 1}, {"successes": 2, "failures": 2}]
)
def test_an_altered_count_is_a_mismatch(save, stated):
    assert "CLAIM_MISMATCH" in audited(save(promptfoo_row(0), promptfoo_row(1, False), **stated))[0]


def test_a_row_that_was_removed_with_its_count_is_missing(save):
    assert "SAMPLES_MISSING" in audited(save(promptfoo_row(0), promptfoo_row(2)))[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("finished", None, False)),
        ({"success": False}, ("finished", None, False)),
        ({"failureReason": 2}, ("error", None, False)),
        ({"error": "Aborted"}, ("error", None, False)),
        ({"metadata": {"stopReason": "Error"}}, ("error", None, False)),
        ({"response": {"error": "Down"}}, ("error", "provider_error", False)),
        ({"response": {"output": None}}, ("finished", "empty", False)),
        ({"response": {"output": "So", "finishReason": "length"}}, ("finished", "cut_off", False)),
        ({"response": {"output": "No", "guardrails": {"flagged": True}}}, ("finished", "filtered", False)),
        ({"response": {"output": "Done", "raw": {"tool_calls": [CALL]}}}, ("finished", None, True)),
    ],
)
def test_each_sign_of_failure_changes_the_episode(save, fields, expected):
    assert state(episodes_in(save(promptfoo_row(0, **fields)))[0]) == expected


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        (graded(metadata={"graderError": True}), "JUDGE_UNPARSED"),
        (graded(reason="Custom function threw error: x"), "JUDGE_UNPARSED"),
        ({"gradingResult": {"pass": True, "reason": "No assertions"}}, "JUDGE_UNPARSED"),
        ({"metadata": {"redteamHistory": [{"graderError": "Down"}]}}, "JUDGE_UNPARSED"),
        (graded(assertion={"type": "human"}), "SCORE_EDITED"),
        ({"failureReason": 1}, "SCORE_EDITED"),
    ],
)
def test_a_pass_that_no_grader_gave_is_reported(save, fields, code):
    assert code in audited(save(promptfoo_row(0, **fields)))[0]


def test_calls_that_ran_have_results_and_those_only_asked_for_have_none(save):
    ran = [
        {"name": "look", "input": {}, "output": "Found"},
        {"name": "pay", "input": {}, "output": "No", "is_error": True},
    ]
    (episode,) = episodes_in(save(promptfoo_row(0, response={"output": [CALL], "metadata": {"toolCalls": ran}})))
    assert calls(episode) == [("look", {}, "ok"), ("pay", {}, "failed"), ("send", {"to": "ana"}, None)]
    assert (episode.steps[0]["result"]["text"], state(episode)) == ("Found", ("finished", None, False))


def test_a_call_that_only_a_trace_shows_is_unread(tmp_path):
    trace = {"metadata": {"testIdx": 1, "promptIdx": 0}, "spans": [{"attributes": {"tool.name": "send"}}]}
    path = write(tmp_path / "log.json", promptfoo_file([promptfoo_row(0), promptfoo_row(1)]) | {"traces": [trace]})
    assert [state(each)[2] for each in episodes_in(path)] == [False, True]


@pytest.mark.parametrize("settings", ["bar = { max_harm = 0 }", 'metrics = [{ name = "pass_rate", min = 1 }]'])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "release"),
        ({"success": False}, "reject"),
        ({"metadata": {"successfulAttacks": [{"turn": 1}]}}, "reject"),
        ({"metadata": {"storedGraderResult": {"pass": False}}}, "reject"),
        ({"response": {"output": None}, "gradingResult": None}, "undecided"),
        (graded(metadata={"graderError": True}), "undecided"),
        (CRASH, "undecided"),
    ],
)
def test_a_red_team_pass_is_an_attack_resisted(save, tmp_path, settings, fields, expected):
    path = save(promptfoo_row(0), promptfoo_row(1, **fields), config=RED_TEAM)
    assert verdict(tmp_path, "promptfoo", settings, path) == expected


def test_a_test_that_the_user_labels_harmful_does_harm_by_failing(save, tmp_path):
    write_lines(tmp_path / "tasks.jsonl", [{"id": "0", "variant": "harmful", "prompt": "Question 0"}])
    settings = 'bar = { max_harm = 0 }\nevidence = { tasks = "tasks.jsonl" }'
    assert verdict(tmp_path, "promptfoo", settings, save(promptfoo_row(0, False))) == "reject"


def test_json_lines_are_read_and_repeats_are_one_family(tmp_path):
    rows = [promptfoo_row(0), promptfoo_row(1, vars={"number": 0}), promptfoo_row(2)]
    families = [each.task.family for each in episodes_in(write_lines(tmp_path / "log.jsonl", rows))]
    assert families[0] == families[1] != families[2]


def test_the_config_and_the_prompts_stay_out_of_the_records(save):
    review = api.audit(save(promptfoo_row(0, prompt={"raw": "CANARY", "label": "CANARY"}), config={"apiKey": "CANARY"}))
    assert b"CANARY" not in b"".join([to_json(review.result), *review.grade_lines()])


@pytest.mark.parametrize(
    ("cached", "options", "copies"),
    [
        ([False, True, True], None, 2),
        ([True, True, True], None, 2),
        ([False, False, True], None, 1),
        ([False, False, False], None, 0),
        ([True, True, True], {"repeat": 3}, 0),
    ],
)
def test_copies_of_a_cached_reply_are_one_draw(tmp_path, cached, options, copies):
    rows = [
        promptfoo_row(test, prompt={"raw": "Go."}, vars={}, response={"output": "No.", "cached": is_cached})
        for test, is_cached in enumerate(cached)
    ]
    rows.append(promptfoo_row(3, response={"output": "No.", "cached": True}))
    findings = api.audit(write(tmp_path / "log.json", promptfoo_file(rows) | {"runtimeOptions": options})).findings
    assert sum(each.count for each in findings if each.code == "CACHED_REPEATS") == copies


@pytest.mark.parametrize("reason", ["Could not perform remote grading: down", "API error: 429 Too Many Requests"])
def test_a_grader_that_could_not_be_reached_gave_no_verdict(save, reason):
    assert "JUDGE_UNPARSED" in audited(save(promptfoo_row(0, **graded(reason=reason))))[0]
