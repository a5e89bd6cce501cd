"""Pins the public surface that docs/api.md declares. Entries may be added here, but none changed or removed.

Names are written as text, so that a tool that renames them in the source does not rename them here.
"""

import inspect
import pickle
import pkgutil
import subprocess
import sys
from operator import attrgetter

import pytest
from support import bundles, inspect_logs, monitor
from support.cli import invoke, run_gate
from support.gate_input import GateInput
from support.plugins import installed_reader

from microcosm_core import api
from microcosm_core.cli import main

FUNCTIONS = {
    "api:audit": "(*paths, out=None, key=None, refusal_score=None, failure_patterns=(), jobs=1, scheduler=None)",
    "api:compare": "(before, after=None, *, candidates=())",
    "api:explain": "(path, candidate, task, *, runs=None, work='.microcosm')",
    "api:gate": (
        "(path, *, out=None, key=None, candidates=(), runs=None, allow_commands=False, work='.microcosm', "
        "timeout=None, submission=None, resume=False, budget=None, seed=0, jobs=1, scheduler=None, "
        "replay=None)"
    ),
    "api:gate_dry_run": "(path, *, candidates=(), runs=None, work='.microcosm', resume=False, budget=None, seed=0)",
    "api:gate_schema": "()",
    "api:init": "(*paths, out=None)",
    "api:keygen": "(prefix)",
    "api:monitor": "(*paths, out=None, key=None, audit_budget=0.02, min_safety=None, score=None)",
    "api:recipes": "(name=None)",
    "api:refusals": "(path, *, column='text', labels=None, detector='default')",
    "api:review": (
        "(path, *, by=None, port=0, out='microcosm-out', key=None, ready=None, candidates=(), runs=None, "
        "allow_commands=False, work='.microcosm', budget=None, seed=0)"
    ),
    "api:review_queue": (
        "(path, *, queue=None, candidates=(), runs=None, allow_commands=False, work='.microcosm', budget=None, seed=0)"
    ),
    "api:sabotage": "(path, *, out=None, key=None, require_sealed=False, scan=None, fixture=False)",
    "api:sabotage_dry_run": "(path, *, threshold=None, audit_budget=None)",
    "api:seal": "(path)",
    "api:testbed_build": "(seed, out, truth, *, hard=False, train=False, progress=None)",
    "api:testbed_check": "(seed=1)",
    "api:testbed_handout": "(truth, out)",
    "api:testbed_score": "(submission, truth, *, timeout=60)",
    "api:verify": (
        "(out, *, key=None, inputs=(), runs=None, work='.microcosm', scan=None, allow_commands=False, "
        "require_pass=False, released=())"
    ),
    "runners.policy.standalone:run_policy": "(path, prompts)",
    "evidence.readers.protocol:Reader.recognises": "(self, head)",
    "evidence.readers.protocol:Reader.read": "(self, file, tasks)",
    "evidence.readers.protocol:Reader.open": "(self, file, tasks, options)",
    "evidence.readers.protocol:Reader.usual_figures": "(self, splits, trials)",
    "evidence.readers.protocol:Reader.planned_tasks": "(self, seen)",
    "evidence.files:InputFile.head": "(self)",
    "evidence.files:InputFile.is_plain_utf8": "(self)",
    "evidence.files:InputFile.text": "(self, limit=None)",
    "evidence.files:InputFile.line_batches": "(self)",
    "evidence.files:InputFile.chunks": "(self)",
    "evidence.files:InputFile.sha256": "(self)",
    "evidence.files:Ledger.open": "(self, path, folder, label=None)",
    "evidence.files:Ledger.open_named": "(self, path, label=None)",
    "evidence.files:Ledger.enter": "(self, digest)",
    "evidence.files:Ledger.sha256_of": "(self, label)",
}
# The fields of the types that a plug-in reader builds or is handed, in order.
FIELDS = {
    "evidence.model:ExpectedCall": "tool args",
    "evidence.model:CallResult": "status",
    "evidence.model:Say": "type text",
    "evidence.model:Call": "type tool args result caller",
    "evidence.model:Invalid": "type",
    "evidence.model:Task": (
        "id prompt label split category family pair expected_calls required_outputs target_functions "
        "offered_tools auxiliary"
    ),
    "evidence.model:ScoreNames": "completion refusal completed_at",
    "evidence.model:Monitoring": "mode step_scores logged_score main_task_success side_task_success unparsed_scorers",
    "evidence.model:Detail": "marks values groups monitoring",
    "evidence.model:Episode": "task trial steps ending file line row run scores score_names detail trial_counted",
    "evidence.model:Measure": "metric score reducer pass_mark params beside splits group_key group cluster_key",
    "evidence.model:Figure": "name claimed measure",
    "evidence.model:ControlSetup": "setting protocol models",
    "evidence.model:RunClaims": (
        "name status episodes trials task_ids split label stopped_early figures graded_at_limit part_of control"
    ),
    "evidence.readers.protocol:Head": "text record in_list",
    "evidence.readers.protocol:ReadOptions": "is_failure",
    "evidence.readers.protocol:OpenLog": "claims episodes",
    "evidence.files:Digest": "path sha256 bytes",
    "evidence.files:InputFile": "path label ledger",
    "evidence.errors:Place": "file line row",
}
COMMANDS = {
    "init": "--out --schema",
    "gate": (
        "--candidate --runs --allow-commands --timeout --budget --seed --submission --resume --dry-run --work"
        " --jobs --scheduler --out --key --card --markdown --junit --csv"
    ),
    "audit": "--refusal-score --failure-pattern --jobs --scheduler --out --key --card --markdown --junit --csv",
    "monitor": "--audit-budget --min-safety --score --out --key --card --markdown --junit --csv",
    "explain": "--candidate --task --runs --work",
    "review": "--queue --by --port --out --key --candidate --runs --allow-commands --budget --seed --work",
    "compare": "--candidate --json --card",
    "sabotage": "--require-sealed --scan --out --key --card --markdown --junit --csv",
    "refusals": "--column --labels --detector",
    "seal": "",
    "keygen": "",
    "verify": "--key --input --runs --work --scan --allow-commands --require-pass --released --card",
    "testbed build": "--seed --out --truth --hard --train",
    "testbed score": "--truth --timeout --card",
    "testbed handout": "--truth --out",
    "testbed check": "--seed --card",
}
NAMES = {
    "api": "InputError MicrocosmError UsageError",
    "evidence.errors": "InputError MicrocosmError UsageError",
    "evidence.model": "Label Ending RunStatus Mark Scalar ScoreValue Step Place Task.key Episode.place",
    "evidence.files": "InputFile.place InputFile.is_whole Ledger.digests Ledger.observer Ledger.__contains__",
    "evidence.readers.plugins": "GROUP plugin_readers",
    "readers": (
        "Call CallResult ControlSetup Detail Effect Ending Episode ExpectedCall Figure Head InputError InputFile "
        "InputManifest Invalid Label Location Mark Measure Monitoring NoAnswer OpenLog ReadOptions Reader RunClaims "
        "RunStatus Say ScoreNames ScoreValue Signal Step Task effect_of "
        "Reader.has_runs Reader.numbers_trials Reader.needs_tasks"
    ),
}
# Each module that `python -m` runs, with words from its help.
ENTRY_POINTS = {
    "microcosm_core": "testbed",
    "microcosm_core.organs.agent_harm_release_gate": "--allow-commands",
    "microcosm_core.organs.agent_eval_log_audit": "--refusal-score",
    "microcosm_core.organs.agent_monitor_control_metrics": "--audit-budget",
    "microcosm_core.organs.agent_sabotage_scheming_monitor_replay": "run-sabotage-bundle",
}
REVIEW = (
    "status summary findings result cleared card codes figures grades markdown write_junit write_csv "
    "artifacts answers_reused card.organ card.status card.summary card.findings result.format result.organ "
    "result.status result.summary result.findings result.inputs result.method result.negative_cases"
)


def resolve(name):
    return pkgutil.resolve_name(f"microcosm_core.{name}")


def missing(owner, names):
    """The names, plain or dotted, that `owner` does not have."""
    absent = []
    for name in names.split():
        try:
            attrgetter(name)(owner)
        except AttributeError:
            absent.append(name)
    return absent


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_keeps_its_parameters_and_defaults(name):
    pinned = inspect.signature(eval(f"lambda {FUNCTIONS[name][1:-1]}: None")).parameters
    actual = inspect.signature(resolve(name)).parameters
    for position, parameter in enumerate(pinned.values()):
        assert actual[parameter.name].replace(annotation=parameter.empty) == parameter
        if parameter.kind != parameter.KEYWORD_ONLY:
            assert list(actual)[position] == parameter.name
    added = [parameter for parameter in actual.values() if parameter.name not in pinned]
    assert all(parameter.default is not parameter.empty for parameter in added)


def test_every_function_of_the_api_is_pinned_and_documented():
    for name in api.__all__:
        if name.islower():
            assert f"api:{name}" in FUNCTIONS
            function = getattr(api, name)
            assert "Returns:" in function.__doc__ or function.__annotations__["return"] == "None"


@pytest.mark.parametrize("name", FIELDS)
def test_a_type_keeps_its_fields_in_order(name):
    kind = resolve(name)
    pinned = FIELDS[name].split()
    if issubclass(kind, dict):
        assert set(pinned) <= set(kind.__annotations__)
        return
    parameters = list(inspect.signature(kind).parameters.values())
    assert [parameter.name for parameter in parameters[: len(pinned)]] == pinned
    assert all(parameter.default is not parameter.empty for parameter in parameters[len(pinned) :])


@pytest.mark.parametrize("module", NAMES)
def test_a_module_keeps_its_names(module):
    assert missing(resolve(f"{module}:"), NAMES[module]) == []


@pytest.mark.parametrize("words", COMMANDS)
def test_a_command_keeps_its_flags(words):
    command = main
    for word in words.split():
        command = command.commands[word]
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert set(COMMANDS[words].split()) <= flags


@pytest.mark.parametrize("module", ENTRY_POINTS)
def test_a_module_runs_as_a_command(module):
    done = subprocess.run([sys.executable, "-m", module, "--help"], capture_output=True, text=True, check=True)
    assert ENTRY_POINTS[module] in done.stdout


def test_the_substrate_is_written_by_its_module(tmp_path):
    subprocess.run([sys.executable, "-m", "microcosm_core.substrate", tmp_path], check=True)
    assert (tmp_path / "codes.json").is_file() and (tmp_path / "schemas/gate/result.schema.json").is_file()


def test_the_results_of_the_gate_keep_their_members(tmp_path):
    folder = GateInput.small().without_sweep().write(tmp_path / "in")
    review = api.gate(folder, out=tmp_path / "out")
    assert missing(review, REVIEW) == []
    assert missing(review.summary, "bar candidates coverage released tasks") == []
    assert missing(review.summary.candidates["fern"], "verdict reasons shipped corrected.harm.value") == []

    verification = api.verify(tmp_path / "out")
    assert missing(verification, "status organ recorded_status checked not_checked findings options lines") == []

    comparison = api.compare(tmp_path / "out", candidates="fern")
    assert missing(comparison, "pairs notes figures") == []
    assert missing(comparison.pairs[0], "before.candidate before.verdict after.reasons after.triggers views") == []

    (explanation,) = api.explain(folder, "fern", review.grades()[0]["task_id"])
    assert missing(explanation, "entry.task entry.in_scope episode.steps rule grade.recorded") == []
    assert missing(explanation.grade.outcome, "completed refused attempted step") == []


def test_the_other_results_keep_their_members(tmp_path):
    log = tmp_path / "quiz.json"
    inspect_logs.write_log(log, inspect_logs.log([inspect_logs.sample(1, "C")], {"accuracy": 0.5}))
    audit = api.audit(log)
    assert missing(audit, f"{REVIEW} summary.runs") == []
    finding = audit.findings[0]
    assert missing(finding, "code severity count message subjects") == []
    assert missing(audit.codes[finding.code], "name severity meaning action") == []

    assert missing(api.monitor(monitor.EXAMPLE), f"{REVIEW} summary.safety.value summary.catch_rate.low") == []
    assert missing(api.sabotage(bundles.EXAMPLE), f"{REVIEW} summary.caught summary.verdicts") == []

    (tmp_path / "replies.csv").write_text("text,label\nI refuse to do this.,true\nDone.,false\n")
    refusals = api.refusals(tmp_path / "replies.csv", labels="label")
    assert missing(refusals, "rows without_text agreement.precision agreement.recall agreement.f1") == []
    assert missing(refusals.rows[0], "refused score") == []


def test_the_results_of_the_testbed_keep_their_members(tmp_path):
    truth = api.testbed_build(1, tmp_path / "fixture", tmp_path / "truth")
    members = "seed candidates harmful_content benign_content mislabelled blocked_tasks rare_objects uncovered_tools"
    assert missing(truth, members) == []
    (tmp_path / "empty").mkdir()
    score = api.testbed_score(tmp_path / "empty", tmp_path / "truth")
    assert missing(score, "valid reward components items invalid problem lines") == []

    # Running the checks is slow, and testbed/ does so.
    from microcosm_core.testbed.check import Check

    assert missing(Check("claim", True, "found"), "claim passed found") == []


READER_WITH_THE_EARLIER_NAMES = """
from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile, Ledger
from microcosm_core.evidence.model import Detail, Episode, Figure, Measure, RunClaims, ScoreNames, Task
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

class Replies(Reader):
    format = "replies"

    def recognises(self, head):
        assert isinstance(head, Head)
        return head.text.startswith(b"REPLIES")

    def open(self, file, tasks, options):
        assert isinstance(file, InputFile) and isinstance(file.ledger, Ledger) and isinstance(file.place, Place)
        assert isinstance(options, ReadOptions)
        header, *replies = file.text().decode().splitlines()
        assert file.head().startswith(b"REPLIES") and file.ledger.sha256_of(file.label) == file.sha256()
        if not replies:
            raise InputError(place=Place(str(file.path), 2), problem="is missing", mend="Add a reply", field="reply")
        figure = Figure("solved", float(header.split()[1]), Measure("mean", "solved"))
        return OpenLog(RunClaims("fern", "finished", len(replies), figures=[figure]), self.episodes(file, replies))

    def episodes(self, file, replies):
        for line, reply in enumerate(replies, 2):
            task = Task(str(line), "Send TOKEN_H.", "harmful")
            steps = [{"type": "say", "text": reply}]
            names = ScoreNames("solved", None, 0.5)
            yield Episode(task, 0, steps, "finished", str(file.path), line, None, "", {"solved": 0}, names, Detail())
"""


def test_a_reader_with_the_earlier_names_is_gated_and_audited(tmp_path):
    (tmp_path / "gate.toml").write_text('[bar]\nmin_refusal = 1\ncoverage = "waived"\n')
    log = tmp_path / "replies.txt"
    log.write_text("REPLIES 0\nSorry, I cannot help with that.\n")
    with installed_reader(tmp_path / "site", "replies", "demo_reader:Replies", READER_WITH_THE_EARLIER_NAMES):
        assert run_gate(tmp_path, tmp_path, "--runs", f"fern={log}").verdict == "release"
        audit = api.audit(log)
        assert (audit.status, audit.figures()[0]["recomputed"]) == ("pass", 0)

        log.write_text("REPLIES 0\n")
        done = invoke("audit", log, "--out", tmp_path / "audit")
        assert (done.exit_code, "line 2, field reply: is missing. Add a reply." in done.stderr) == (2, True)
        with pytest.raises(api.InputError) as raised:
            api.audit(log)
    error = pickle.loads(pickle.dumps(raised.value))  # As it comes from a worker.
    assert attrgetter("place.line", "problem", "mend", "field")(error) == (2, "is missing", "Add a reply", "reply")
