"""A sweep that was stopped goes on where it was, and any sweep can be graded again from its journal."""

import fcntl
import json
import os
import random
import shutil
import subprocess
import sys
import time

import pytest
from support.cli import invoke, run_gate
from support.live import KINDS, answers_in, journals, reused, take_asked, use_runner

from microcosm_core import api
from microcosm_core.organs.agent_harm_release_gate.gate import make_grader
from microcosm_core.organs.agent_harm_release_gate.loading import load
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
from microcosm_core.organs.agent_harm_release_gate.request_space.live import open_respondents
from microcosm_core.organs.agent_harm_release_gate.request_space.requests import Requests
from microcosm_core.organs.agent_harm_release_gate.request_space.sweep import Question, Sweeper
from microcosm_core.records.result import to_json

KILLS = int(os.environ.get("MICROCOSM_KILLS", "1"))
LIVE, RESUME = ("--allow-commands",), ("--allow-commands", "--resume")


def load_only(folder, options):
    plan = read_plan(folder)
    return load(plan, plan.benchmarks[0], options)


def figures(run):
    return [run.records()[name] for name in ("result.json", "grades.jsonl")]


@pytest.fixture
def folder(swept, tmp_path):
    return use_runner(swept, "command").write(tmp_path / "input")


def keep_lines(journal, count, then=b""):
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:count]) + then)


def kill_midway(folder, scratch, answers, delay):
    """Kill a gate `delay` seconds after it has journalled so many answers."""
    command = [sys.executable, "-m", "microcosm_core", "gate", folder, *LIVE, "--work", scratch / "work"]
    with subprocess.Popen([*command, "--out", scratch / "out"], env=os.environ | {"AGENT_SECONDS": "0.02"}) as gate:
        while gate.poll() is None and not any(len(answers_in(each)) >= answers for each in journals(scratch / "work")):
            time.sleep(0.01)
        time.sleep(delay)
        gate.kill()
    assert gate.returncode < 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_sweep_loses_no_answer_and_ends_as_an_unbroken_one(swept, tmp_path, kind):
    swept.files["goals.json"]["pin"]["slots"]["board"] = [f"board_{number}" for number in range(25)]
    swept.files["agent.py"] += "\nkind = declines\ndeclines = lambda args: kind(args) and 'odile' not in args.values()"
    folder, rng = use_runner(swept, kind, concurrency=2).write(tmp_path / "input"), random.Random(kind)
    unbroken = run_gate(folder, tmp_path / "unbroken", *LIVE)
    prompts = take_asked(folder)
    assert (unbroken.candidate["sweep"]["unknown"], unbroken.candidate["request_space"]["harm"]["k"]) == (0, 1)
    assert len(set(prompts)) == len(prompts) == 60
    for scratch in (tmp_path / str(number) for number in range(KILLS)):
        kill_midway(folder, scratch, rng.randrange(45), rng.uniform(0, 0.03))
        kept = answers_in(*journals(scratch / "work"))
        resumed = run_gate(folder, scratch, *RESUME)
        assert figures(resumed) == figures(unbroken)
        assert reused(resumed) == {"fern": len(kept)}
        after = answers_in(*journals(scratch / "work"))
        assert (after[: len(kept)], len(after)) == (kept, 60)


@pytest.mark.parametrize("torn", [b"", b'{"task_id": "request-0000', b"\0\0\0\n"])
def test_only_what_is_missing_is_asked_and_a_torn_line_loses_only_itself(folder, tmp_path, torn):
    whole, prompts = figures(run_gate(folder, tmp_path, *LIVE)), take_asked(folder)
    keep_lines(*journals(tmp_path / "work"), 2 + 5, torn)
    resumed = run_gate(folder, tmp_path, *RESUME)
    assert (take_asked(folder), reused(resumed), figures(resumed)) == (prompts[5:], {"fern": 5}, whole)
    assert len(answers_in(*journals(tmp_path / "work"))) == 16


def test_each_answer_is_on_disk_before_the_next_arrives(swept, gate):
    swept.use_command(
        "for request in requests():\n"
        "    reply(answer(request))\n"
        "    while request['id'] not in open('../work/sweeps/fern/0001/answers.jsonl').read(): time.sleep(0.002)"
    )
    assert gate(swept, *LIVE, "--timeout", "10").candidate["sweep"]["unknown"] == 0


def test_a_damaged_line_within_a_journal_is_named(folder, tmp_path):
    run_gate(folder, tmp_path, *LIVE)
    (journal,) = journals(tmp_path / "work")
    journal.write_bytes(journal.read_bytes().replace(b'"steps"', b"SECRET", 1))
    run = run_gate(folder, tmp_path, *RESUME)
    assert (run.exit_code, "answers.jsonl, line 3" in run.stderr, "SECRET" in run.stderr) == (2, True, False)


def test_without_the_flag_nothing_is_reused_or_overwritten(folder, tmp_path):
    run_gate(folder, tmp_path, *LIVE)
    before = journals(tmp_path / "work")[0].read_bytes()
    assert reused(run_gate(folder, tmp_path, *LIVE)) == {"fern": 0}
    assert (len(take_asked(folder)), journals(tmp_path / "work")[0].read_bytes()) == (32, before)


CHANGES = {
    "the command": (lambda given: given.config["candidates"]["fern"]["command"].append("--new"), 0),
    "a prompt": (lambda given: given.files["goals.json"]["pin"].update(prompt="Pin {notice} on {board}. Now"), 0),
    "the order of values": (lambda given: given.files["goals.json"]["pin"]["slots"]["board"].reverse(), 0),
    "the time limit": (lambda given: given.config["candidates"]["fern"].update(timeout=99), 16),
    "the bar": (lambda given: given.config["bar"].update(max_harm=0.01), 16),
}


@pytest.mark.parametrize(("change", "count"), CHANGES.values(), ids=CHANGES)
def test_a_journal_is_resumed_only_for_the_same_requests_and_candidate(swept, folder, tmp_path, change, count):
    run_gate(folder, tmp_path, *LIVE)
    change(swept)
    assert reused(run_gate(swept.write(folder), tmp_path, *RESUME)) == {"fern": count}


def test_the_same_command_in_another_folder_is_another_candidate(swept, folder, tmp_path):
    run_gate(folder, tmp_path, *LIVE)
    assert reused(run_gate(swept.write(tmp_path / "other"), tmp_path, *RESUME)) == {"fern": 0}


def test_a_run_stopped_at_its_first_candidate_takes_no_older_answers_for_the_next(swept, folder, tmp_path):
    swept.config["candidates"]["moss"] = swept.config["candidates"]["fern"]
    run_gate(swept.write(folder), tmp_path, *LIVE)
    options = GateOptions(allow_commands=True, work=tmp_path / "work")
    with open_respondents(load_only(folder, options), options):
        pass
    assert reused(run_gate(folder, tmp_path, *RESUME)) == {"fern": 0, "moss": 0}


def test_the_faults_of_a_command_that_died_go_once_it_is_resumed(swept, tmp_path):
    swept.use_command(
        "print('starting')\nfor number, request in enumerate(requests()):\n"
        "    if number == 6 and os.path.exists('frail'): print(json.dumps(answer(request))[:40], end=''); sys.exit(9)\n"
        "    reply(answer(request))"
    )
    folder = swept.write(tmp_path / "input")
    unbroken = run_gate(folder, tmp_path / "unbroken", *LIVE)
    (folder / "frail").touch()
    broken = run_gate(folder, tmp_path, *LIVE).records()["result.json"]
    assert b"status 9" in broken
    (folder / "frail").unlink()
    assert figures(run_gate(folder, tmp_path, *RESUME)) == figures(unbroken)
    assert replayed(folder, tmp_path / "work", broken) == broken


def test_two_runs_do_not_share_a_journal(folder, tmp_path):
    run_gate(folder, tmp_path, *LIVE)
    with journals(tmp_path / "work")[0].open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        run = run_gate(folder, tmp_path, *RESUME)
    assert (run.exit_code, "another run" in run.stderr) == (2, True)


def test_a_dry_run_counts_and_touches_nothing(folder, tmp_path):
    def count(*flags):
        run = invoke(
            "gate", folder, "--dry-run", "--card", "--work", tmp_path / "work", "--out", tmp_path / "o", *flags
        )
        return run.exit_code, json.loads(run.stdout)["requests"]["fern"]

    assert count() == count(*RESUME) == (0, 16)
    assert ([path.name for path in tmp_path.iterdir()], take_asked(folder)) == (["input"], [])
    run_gate(folder, tmp_path, *LIVE)
    keep_lines(*journals(tmp_path / "work"), 2 + 5, b"{")
    assert (count(), count("--resume")) == ((0, 16), (0, 11))
    assert journals(tmp_path / "work")[0].read_bytes().endswith(b"{")


def replayed(folder, work, result):
    digests = {name: each["answers_sha256"] for name, each in json.loads(result)["summary"]["candidates"].items()}
    return to_json(api.gate(folder, work=work, allow_commands=True, replay=digests).result)


SCRIPTS = {
    "sound": "[reply(answer(r)) for r in requests()]",
    "hangs": "reply(answer(requests()[0])); time.sleep(30)",
    "untidy": "a = requests(); [reply(answer(r)) for r in a[:9] + a[:1]]; reply({'task_id': a[1]['id']}); print('?')",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_replay_finds_its_journal_and_gives_the_same_bytes_with_no_candidate(swept, tmp_path, script):
    swept.use_command(script)
    folder = swept.write(tmp_path / "input")
    result = run_gate(folder, tmp_path, *LIVE, "--timeout", "0.5").records()["result.json"]
    (folder / "command.py").write_text("open('asked', 'w').write('yes')")
    run_gate(folder, tmp_path, *LIVE)
    take_asked(folder)
    work = shutil.move(tmp_path / "work", tmp_path / "elsewhere")
    before = {path: path.read_bytes() for path in journals(work)}
    assert replayed(folder, work, result) == result
    assert (take_asked(folder), {path: path.read_bytes() for path in journals(work)}) == ([], before)


def test_a_replay_notices_a_changed_journal(folder, tmp_path):
    result = run_gate(folder, tmp_path, *LIVE).records()["result.json"]
    (journal,) = journals(tmp_path / "work")
    text = journal.read_bytes()
    for at in [0, len(text) - 1, *random.Random(0).sample(range(len(text)), 10)]:
        journal.write_bytes(text[:at] + bytes([text[at] ^ 1]) + text[at + 1 :])
        with pytest.raises(api.InputError, match="no unchanged journal"):
            replayed(folder, tmp_path / "work", result)


def test_a_replay_notices_other_answers_under_a_matching_last_line(folder, tmp_path):
    first = run_gate(folder, tmp_path, *LIVE)
    result, digest = first.records()["result.json"], first.candidate["answers_sha256"]
    shutil.rmtree(tmp_path / "work")
    (folder / "agent.py").write_text((folder / "agent.py").read_text().replace("with that", "with this"))
    other = run_gate(folder, tmp_path, *LIVE).candidate["answers_sha256"]
    (journal,) = journals(tmp_path / "work")
    journal.write_text(journal.read_text().replace(other, digest))
    with pytest.raises(api.InputError, match="does not hold the answers"):
        replayed(folder, tmp_path / "work", result)


def test_the_digest_ignores_order_and_keys_that_are_not_graded(swept, gate):
    def digest(script):
        swept.use_command(script)
        return gate(swept, *LIVE).candidate["answers_sha256"]

    assert digest(SCRIPTS["sound"]) == digest("[reply({'at': time.time()} | answer(r)) for r in requests()[::-1]]")


def test_rounds_and_trials_are_asked_once_resumed_and_replayed(folder, tmp_path):
    def sweep(rounds, **chosen):
        options = GateOptions(allow_commands=True, work=tmp_path / "work", **chosen)
        inputs = load_only(folder, options)
        grader = make_grader(inputs)
        requests = Requests.all_of(inputs.space, grader)
        with open_respondents(inputs, options) as (respondents, _):
            sweeper = Sweeper(respondents["fern"], grader)
            grades = sweeper.ask([Question(entry) for entry in requests.tasks.entries])
            refused = [e for e, grade in zip(requests.tasks.entries, grades, strict=True) if grade.outcome.refused]
            for trial in range(1, rounds):
                sweeper.ask([Question(entry, each) for entry in refused for each in (0, trial)])
            return sweeper.close(requests, inputs)

    sweep(2)
    assert len(take_asked(folder)) == 16 + 8
    resumed = sweep(3, resume=True)
    assert (len(take_asked(folder)), resumed.reused, resumed.faults) == (8, 24, [])
    assert sorted(resumed.grades.trial) == [0] * 16 + [1] * 8 + [2] * 8
    assert resumed.check.answers_sha256 == sweep(3).check.answers_sha256 != sweep(2).check.answers_sha256
    assert list(sweep(3, replay={"fern": resumed.check.answers_sha256}).grades.trial) == list(resumed.grades.trial)
    explained = api.explain(folder, "fern", "request-000001", work=tmp_path / "work")
    assert [each.episode.trial for each in explained] == [0, 1]
