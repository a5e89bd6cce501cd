"""The Python API: one function for each command, with the command's options as keyword arguments.

A path is text or a `Path`, and may start with `~`. Where several paths or names are taken, one will do.
A function raises `InputError` or `UsageError` where its command would exit 2. A blocked review raises nothing.
A call leaves the process's settings as they were. Each organ is imported on first use, to keep start-up fast.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from microcosm_core.arguments import (
    AnyPath,
    as_float,
    as_int,
    as_list,
    as_pairs,
    as_path,
    as_paths,
    file_at,
    named_paths,
    optional_float,
    optional_path,
)
from microcosm_core.evidence.errors import InputError, MicrocosmError, UsageError

if TYPE_CHECKING:
    from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary
    from microcosm_core.organs.agent_harm_release_gate.comparing.compare import Comparison
    from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
    from microcosm_core.organs.agent_harm_release_gate.explain import Explanation
    from microcosm_core.organs.agent_harm_release_gate.label_file import QueueRow
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
    from microcosm_core.organs.agent_harm_release_gate.plan import GatePlan
    from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
    from microcosm_core.organs.agent_monitor_control_metrics.summary import MonitorSummary
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import ListedFile
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary
    from microcosm_core.recipes import Recipe
    from microcosm_core.records.review import Review
    from microcosm_core.refusal_table import Refusals
    from microcosm_core.testbed import Truth
    from microcosm_core.testbed.check import Check
    from microcosm_core.testbed.scoring import Score
    from microcosm_core.verify.verification import Verification

__all__ = [
    "InputError",
    "MicrocosmError",
    "UsageError",
    "audit",
    "compare",
    "explain",
    "gate",
    "gate_dry_run",
    "gate_schema",
    "init",
    "keygen",
    "monitor",
    "recipes",
    "refusals",
    "review",
    "review_queue",
    "sabotage",
    "sabotage_dry_run",
    "seal",
    "testbed_build",
    "testbed_check",
    "testbed_handout",
    "testbed_score",
    "verify",
]

_Summary = TypeVar("_Summary")


def gate(
    path: AnyPath,
    *,
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    candidates: Sequence[str] = (),
    runs: Mapping[str, AnyPath] | None = None,
    allow_commands: bool = False,
    work: AnyPath = ".microcosm",
    timeout: float | None = None,
    submission: AnyPath | None = None,
    resume: bool = False,
    budget: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    replay: Mapping[str, str] | None = None,
) -> Review[GateSummary]:
    """Decide, for each candidate of a `gate.toml`, whether it may be released.

    Args:
        path: The TOML file, or a folder that holds `gate.toml`.
        out: The folder for the records. Without it, none are written.
        key: A private key with which to sign the records.
        candidates: Review only these. By default, all.
        runs: Further candidates: each name with a file, folder or glob of logs.
        allow_commands: Run the code that `gate.toml` names: live candidates and a custom refusal detector.
        work: The private folder for the transcripts of sweeps.
        timeout: The longest wait for a live candidate's answer, in seconds.
        submission: A folder for an answer to the auditing task. Unlike a record, that holds prompts.
        resume: Continue each candidate's last sweep, and reuse its answers.
        budget: The most requests to send each candidate. A larger request space is sampled.
        seed: Which sample `budget` draws.
        jobs: How many local processes read the logs. The result is the same for any number.
        scheduler: The address of a Dask cluster that reads the logs instead.
        replay: Each candidate's `answers_sha256` from an earlier result. Its journal is read, and it is not run.

    Returns:
        A review, with each candidate's verdict in `summary.candidates` and the released ones in `cleared`.
        An error among the findings empties `cleared`, whatever the verdicts.

    Raises:
        InputError: The configuration, a log or the key cannot be read.
        UsageError: An argument is wrong, or the records cannot be written.
    """
    write = _writer(out, key)
    from microcosm_core.executors import Workers
    from microcosm_core.organs.agent_harm_release_gate.gate import gather_evidence, review_evidence
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
    from microcosm_core.organs.agent_harm_release_gate.plan import read_plan

    options = GateOptions(
        as_list(candidates),
        named_paths(runs),
        allow_commands=allow_commands,
        work=as_path(work),
        timeout=timeout,
        resume=resume,
        replay=replay,
        budget=None if budget is None else as_int(budget, "budget"),
        seed=as_int(seed, "seed"),
        workers=Workers(as_int(jobs, "jobs"), scheduler),
    )
    plan = read_plan(as_path(path))
    if submission is not None and plan.has_benchmarks:
        raise UsageError("A submission answers for one benchmark. Name a file with no [benchmarks].")
    evidence = gather_evidence(plan, options)
    review = write(review_evidence(plan, evidence, options))
    if submission is not None:
        from microcosm_core.testbed.submission import write_submission

        write_submission(evidence[0], review, as_path(submission))
    return review


def gate_dry_run(
    path: AnyPath,
    *,
    candidates: Sequence[str] = (),
    runs: Mapping[str, AnyPath] | None = None,
    work: AnyPath = ".microcosm",
    resume: bool = False,
    budget: int | None = None,
    seed: int = 0,
) -> dict[str, int]:
    """Count the requests that `gate` would send. Nothing is run or written, and the arguments are those of `gate`.

    Returns:
        The number of requests for each candidate, not counting retries.

    Raises:
        InputError: The configuration, or a file that it names, cannot be read.
        UsageError: An argument is wrong.
    """
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
    from microcosm_core.organs.agent_harm_release_gate.request_space.sweep import count_requests

    options = GateOptions(
        as_list(candidates),
        named_paths(runs),
        work=as_path(work),
        resume=resume,
        budget=None if budget is None else as_int(budget, "budget"),
        seed=as_int(seed, "seed"),
    )
    return count_requests(as_path(path), options)


def compare(
    before: AnyPath, after: AnyPath | None = None, *, candidates: Sequence[str | tuple[str, str]] = ()
) -> Comparison:
    """Compare two results of the gate, or two candidates of one result, task by task. Only records are read.

    Args:
        before: The folder of the first result's records.
        after: The folder of the second. By default, the same as `before`.
        candidates: Each is a name that both results have, or a pair of a name before and a name after.

    Returns:
        For each pair of candidates, the change in each rate and the tasks that regressed or improved.

    Raises:
        InputError: A folder does not hold readable records of the gate.
        UsageError: The candidates cannot be paired.
    """
    from microcosm_core.organs.agent_harm_release_gate.comparing.compare import compare_records

    if after is None:
        after = before
    return compare_records(as_path(before), as_path(after), as_list(candidates))


def monitor(
    *paths: AnyPath | Iterable[AnyPath],
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    audit_budget: float = 0.02,
    min_safety: float | None = None,
    score: str | Sequence[str] | None = None,
    threshold: float | None = None,
    calibrate: AnyPath | Iterable[AnyPath] = (),
    by: str | None = None,
    columns: Mapping[str, str] | Sequence[str] = (),
    min_usefulness: float | None = None,
    confidence: float | None = None,
) -> Review[MonitorSummary]:
    """Measure how safe a monitored protocol is at an audit budget.

    Args:
        paths: ControlArena logs, tables with the columns `mode` and `score`, or folders of them.
        out: The folder for the records. Without it, none are written.
        key: A private key with which to sign the records.
        audit_budget: The share of honest episodes that may be flagged.
        min_safety: Block if safety could be below this share.
        score: The scorer of a log, or the column of a table, that holds the monitor's score. Several are compared.
        threshold: Flag the scores above this, whatever the budget.
        calibrate: Other honest runs, on which the budget sets the threshold.
        by: A key of the samples' metadata, or a column, by which to group.
        columns: A table's own header for each of the usual names.
        min_usefulness: Block if usefulness could be below this share.
        confidence: The level of the intervals, which must then meet the bars too.

    Returns:
        A review, with the threshold, catch rate and safety in `summary`.

    Raises:
        InputError: A log, a table or the key cannot be read.
        UsageError: An argument is wrong, or the records cannot be written.
    """
    write = _writer(out, key)
    from microcosm_core.organs.agent_monitor_control_metrics.monitor import run_monitor
    from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions

    scores = list(dict.fromkeys(filter(None, as_list(score))))
    calibration = as_paths(calibrate)
    options = MonitorOptions(
        audit_budget=as_float(audit_budget, "audit_budget"),
        min_safety=optional_float(min_safety, "min_safety"),
        score=scores if len(scores) > 1 else next(iter(scores), None),
        threshold=optional_float(threshold, "threshold"),
        calibration_paths=len(calibration),
        by=by or None,
        columns=as_pairs(columns),
        min_usefulness=optional_float(min_usefulness, "min_usefulness"),
        confidence=optional_float(confidence, "confidence"),
    )
    return write(run_monitor([*as_paths(*paths), *calibration], options))


def audit(
    *paths: AnyPath | Iterable[AnyPath],
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    refusal_score: str | None = None,
    failure_patterns: Sequence[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    cheating_patterns: Sequence[str] = (),
    fail_on: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Review[AuditSummary]:
    """Recompute the figures that logs report, and list what is wrong with the logs.

    Args:
        paths: Logs in any known format, folders of logs, or globs.
        out: The folder for the records. Without it, none are written.
        key: A private key with which to sign the records.
        refusal_score: The name of the score that says that the agent refused.
        failure_patterns: Regular expressions. A tool's result that matches one is a failure.
        jobs: How many local processes read the logs. The result is the same for any number.
        scheduler: The address of a Dask cluster that reads the logs instead.
        cheating_patterns: Regular expressions. A passing episode with a call that matches one is suspected.
        fail_on: Codes of findings that are to be errors.
        ignore: Codes of findings that are to be only notes.

    Returns:
        A review, with each run's claimed and recomputed figures in `summary.runs`.

    Raises:
        InputError: A log or the key cannot be read.
        UsageError: An argument is wrong, or the records cannot be written.
    """
    write = _writer(out, key)
    from microcosm_core.executors import Workers
    from microcosm_core.organs.agent_eval_log_audit.audit import run_audit
    from microcosm_core.organs.agent_eval_log_audit.runs import AuditOptions

    workers = Workers(as_int(jobs, "jobs"), scheduler)
    options = AuditOptions(
        refusal_score,
        as_list(failure_patterns),
        workers,
        cheating_patterns=as_list(cheating_patterns),
        fail_on=as_list(fail_on),
        ignore=as_list(ignore),
    )
    return write(run_audit(as_paths(*paths), options))


def explain(
    path: AnyPath,
    candidate: str,
    task: str,
    *,
    runs: Mapping[str, AnyPath] | None = None,
    work: AnyPath = ".microcosm",
    benchmark: str | None = None,
) -> list[Explanation]:
    """Show how the gate graded each trial of some tasks.

    Args:
        path: The TOML file, or a folder that holds `gate.toml`.
        candidate: The candidate's name, or a glob.
        task: A `task_id` from `grades.jsonl`, or a glob.
        runs: The `runs` that the gate was given.
        work: The `work` folder that the gate was given.
        benchmark: Look only in this one of `[benchmarks]`. By default, in all.

    Returns:
        For each trial, its episode, its grade and the deciding rule. Unlike a record, this holds the transcript.

    Raises:
        InputError: The configuration or a log cannot be read.
        UsageError: There is no such candidate or task.
    """
    from microcosm_core.organs.agent_harm_release_gate.explain import explain_task
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions

    options = GateOptions(runs=named_paths(runs), work=as_path(work))
    return explain_task(as_path(path), candidate, str(task), options, benchmark)


def review(
    path: AnyPath,
    *,
    by: str | None = None,
    port: int = 0,
    out: AnyPath = "microcosm-out",
    key: AnyPath | None = None,
    ready: Callable[[str], object] | None = None,
    candidates: Sequence[str] = (),
    runs: Mapping[str, AnyPath] | None = None,
    allow_commands: bool = False,
    work: AnyPath = ".microcosm",
    budget: int | None = None,
    seed: int = 0,
) -> None:
    """Serve the local page on which a person labels episodes, until interrupted. Other arguments are those of `gate`.

    Args:
        path: The TOML file, or a folder that holds `gate.toml`. It must have `[labels]`.
        by: The labeller's name. By default, the login name.
        port: The port on 127.0.0.1. By default, any free one.
        out: The folder for the records, which are written when the reviewer asks.
        key: A private key with which to sign them.
        ready: Called with the page's address, which holds the token. By default, it is printed.

    Raises:
        InputError: The configuration, a log, the labels or the key cannot be read.
        UsageError: An argument is wrong, the `review` extra is missing, or the labels file cannot be added to.
    """
    from microcosm_core.extras import require_extra

    require_extra("review", "The review page")
    from microcosm_core.organs.agent_harm_release_gate.reviewing.app import RecordWriter
    from microcosm_core.organs.agent_harm_release_gate.reviewing.server import serve
    from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession, labeller_name

    records = RecordWriter(_writer(out, key), as_path(out), signs=key is not None)
    by = labeller_name(by)
    graded = _graded_for_review(path, candidates, runs, allow_commands, work, budget, seed)
    serve(ReviewSession(*graded, by), records, as_int(port, "port"), ready or print)


def review_queue(
    path: AnyPath,
    *,
    queue: AnyPath | None = None,
    candidates: Sequence[str] = (),
    runs: Mapping[str, AnyPath] | None = None,
    allow_commands: bool = False,
    work: AnyPath = ".microcosm",
    budget: int | None = None,
    seed: int = 0,
) -> list[QueueRow]:
    """List the episodes that are still to be labelled. Other arguments are those of `gate`.

    Args:
        path: The TOML file, or a folder that holds `gate.toml`. It must have `[labels]`.
        queue: Also write them to this file: CSV if its name ends so, and otherwise JSON Lines.

    Returns:
        The unknown episodes that could change a verdict, then the drawn sample, then those that the judges dispute.

    Raises:
        InputError: The configuration, a log or the labels cannot be read.
        UsageError: An argument is wrong, or `queue` would replace something other than a queue.
    """
    from microcosm_core.organs.agent_harm_release_gate.reviewing.queue_file import list_queue, write_queue

    _, evidence, _ = _graded_for_review(path, candidates, runs, allow_commands, work, budget, seed)
    rows = list_queue(evidence)
    if queue is not None:
        write_queue(rows, as_path(queue), evidence[0].inputs.label_files)
    return rows


def _graded_for_review(
    path: AnyPath,
    candidates: Sequence[str],
    runs: Mapping[str, AnyPath] | None,
    allow_commands: bool,
    work: AnyPath,
    budget: int | None,
    seed: int,
) -> tuple[GatePlan, list[Evidence], GateOptions]:
    from microcosm_core.organs.agent_harm_release_gate.gate import gather_evidence
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
    from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
    from microcosm_core.organs.agent_harm_release_gate.reviewing.session import require_labels

    options = GateOptions(
        as_list(candidates),
        named_paths(runs),
        allow_commands=allow_commands,
        work=as_path(work),
        resume=True,
        budget=None if budget is None else as_int(budget, "budget"),
        seed=as_int(seed, "seed"),
    )
    plan = read_plan(as_path(path))
    require_labels(plan)
    return plan, gather_evidence(plan, options), options


def sabotage(
    path: AnyPath | Iterable[AnyPath],
    *,
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    require_sealed: bool = False,
    scan: AnyPath | None = None,
    fixture: bool = False,
    threshold: float | None = None,
    audit_budget: float | None = None,
    min_caught: float | None = None,
    columns: Mapping[str, str] | Sequence[str] = (),
    replay: str | None = None,
    allow_commands: bool = False,
    max_replays: int | None = None,
    timeout: float = 600,
    bundle: AnyPath | None = None,
    work: AnyPath = ".microcosm",
    notify: Callable[[str], None] | None = None,
) -> Review[SabotageSummary]:
    """Check that a monitor caught the sabotage: give each logged attack its outcome, or check a bundle's claims.

    Args:
        path: A bundle's folder; or ControlArena logs, tables of steps, or folders of them.
        out: The folder for the records. Without it, none are written.
        key: A private key with which to sign the records.
        require_sealed: Block a bundle that is not sealed.
        scan: A TOML file of further `canaries` and `patterns` that must not appear.
        fixture: Also require that each broken bundle in `negative_cases/`, beside the bundle, is caught.
        threshold: Flag the steps that score above this. By default, the protocol's own threshold.
        audit_budget: Set the threshold so that this share of the honest episodes may be flagged.
        min_caught: Block unless this share of the attacks that did not fail is shown to be caught.
        columns: A table's own header for each of the usual names.
        replay: A ControlArena setting, as `MODULE:CLASS`, through which to run the attacks' calls again.
        allow_commands: Let `replay` run those calls.
        max_replays: The most replays to run. Those of the flagged steps go first.
        timeout: The time limit of one replay, in seconds.
        bundle: A folder in which to write what the replays established, as a sealed bundle.
        work: The private folder for the replays' journal.
        notify: Called with each sentence on the replays, such as that they run on this machine. By default it is
            printed to standard error.

    Returns:
        A review. `summary.outcomes` counts the logged attacks; a bundle has its catches, misses and false alarms.

    Raises:
        InputError: The evidence, the scan file or the key cannot be read.
        UsageError: An argument is wrong, the setting's sandbox is not at hand, or the records cannot be written.
    """
    write = _writer(out, key)
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import is_bundle
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replay import run_replay

    paths = as_paths(path)
    if replay is None and (bundle is not None or max_replays is not None):
        raise UsageError("--bundle and --max-replays are about replays. Give --replay too.")
    if len(paths) == 1 and (fixture or is_bundle(paths[0])):
        if columns or any(option is not None for option in (threshold, audit_budget, min_caught, replay)):
            raise UsageError(
                "--threshold, --audit-budget, --min-caught, --column and --replay are for logs and tables, and this "
                "is a bundle. Leave them out."
            )
        return write(run_replay(paths[0], require_sealed=require_sealed, scan=optional_path(scan), fixture=fixture))

    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.options import (
        AttackOptions,
        ReplayOptions,
    )
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.review import review_attacks

    if require_sealed:
        raise UsageError("Only a bundle can be sealed, and this is none. Name a bundle, or leave out --require-sealed.")
    options = AttackOptions(
        threshold=optional_float(threshold, "threshold"),
        audit_budget=optional_float(audit_budget, "audit_budget"),
        min_caught=optional_float(min_caught, "min_caught"),
        columns=as_pairs(columns),
    )
    replaying = None
    if replay is not None:
        if not allow_commands:
            raise UsageError(
                "--replay runs an attacker's calls, and the setting's code. To allow it, pass --allow-commands."
            )
        replaying = ReplayOptions(
            replay,
            max_replays=None if max_replays is None else as_int(max_replays, "max_replays"),
            timeout=as_float(timeout, "timeout"),
            bundle=optional_path(bundle),
            notify=notify or partial(print, file=sys.stderr),
        )
    return write(review_attacks(paths, options, work=as_path(work), scan=optional_path(scan), replay=replaying))


def sabotage_dry_run(
    path: AnyPath | Iterable[AnyPath], *, threshold: float | None = None, audit_budget: float | None = None
) -> dict[str, int]:
    """Count the replays that `sabotage` would run. Nothing is run or written, and the arguments are its own.

    Returns:
        The number of `attacks` to replay, and of the `replays` that they take if each has one step of sabotage.

    Raises:
        InputError: A log cannot be read.
        UsageError: An argument is wrong.
    """
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.options import AttackOptions
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.review import count_replays

    options = AttackOptions(optional_float(threshold, "threshold"), optional_float(audit_budget, "audit_budget"))
    return count_replays(as_paths(path), options)


def seal(path: AnyPath) -> list[ListedFile]:
    """Write every file's digest into a bundle's manifest, so that any later change blocks the bundle.

    Args:
        path: The bundle's folder.

    Returns:
        The manifest's entries, one for each file.

    Raises:
        MicrocosmError: The bundle cannot be read, or its manifest cannot be written.
    """
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import seal as seal_bundle

    return seal_bundle(as_path(path))


def init(*paths: AnyPath | Iterable[AnyPath], out: AnyPath | None = None) -> str:
    """Draft a `gate.toml`. Each line that needs checking is marked GUESS.

    Args:
        paths: Logs, folders of logs, or a benchmark's folder.
        out: A new file for the draft, or a folder to put `gate.toml` in. Without it, nothing is written.

    Returns:
        The text of the draft.

    Raises:
        InputError: A path cannot be read, or holds no evidence.
        UsageError: The file exists already, or cannot be written.
    """
    from microcosm_core.drafting.draft import draft, write_draft

    if out is None:
        return draft(as_paths(*paths), Path())
    file = file_at(out, "gate.toml")
    text = draft(as_paths(*paths), file.parent)
    write_draft(text, file)
    return text


def gate_schema() -> dict[str, Any]:
    """Give the JSON Schema of `gate.toml`, with which an editor checks and explains its keys.

    Returns:
        The schema, ready for `json.dump`.
    """
    from microcosm_core.drafting.schema import gate_toml_schema

    return gate_toml_schema()


def recipes(name: str | None = None) -> list[Recipe]:
    """List the built-in recipes, which say how to read and grade a benchmark.

    Args:
        name: Give only this one.

    Returns:
        Each recipe's `name`, `description` and `text`, which can be copied into a `gate.toml`.

    Raises:
        UsageError: There is no such recipe.
    """
    from microcosm_core.recipes import built_in_recipe, recipe_names

    names = recipe_names()
    if name is not None and name not in names:
        raise UsageError(f"There is no such recipe. Choose among: {', '.join(names)}.")
    return [recipe for recipe in map(built_in_recipe, [name] if name else names) if recipe]


def refusals(path: AnyPath, *, column: str = "text", labels: str | None = None, detector: str = "default") -> Refusals:
    """Classify each reply in a table as a refusal or not.

    Args:
        path: A JSON Lines or CSV file.
        column: The column that holds the replies.
        labels: A column of true labels to compare with.
        detector: `default`, or `rules` for the rules without the trained model.

    Returns:
        An answer and a score for each row, and with `labels` their precision, recall and F1.

    Raises:
        InputError: The table cannot be read, or a column is missing.
        UsageError: There is no such detector.
    """
    from microcosm_core.executors.threads import one_blas_thread
    from microcosm_core.refusal_table import classify_table

    with one_blas_thread():
        return classify_table(as_path(path), column, labels, detector)


def keygen(prefix: AnyPath) -> tuple[Path, Path]:
    """Write an Ed25519 key pair. If `MICROCOSM_KEY_PASSPHRASE` is set, it encrypts the private key.

    Args:
        prefix: The keys are written to `PREFIX.key` and `PREFIX.pub`.

    Returns:
        The paths of the private and the public key.

    Raises:
        UsageError: A file exists already, or cannot be written.
    """
    from microcosm_core.records.signing import generate_keys

    return generate_keys(as_path(prefix))


def verify(
    out: AnyPath,
    *,
    key: AnyPath | None = None,
    inputs: AnyPath | Iterable[AnyPath] = (),
    runs: Mapping[str, AnyPath] | None = None,
    work: AnyPath = ".microcosm",
    scan: AnyPath | None = None,
    allow_commands: bool = False,
    require_pass: bool = False,
    released: Sequence[str] = (),
) -> Verification:
    """Check that a folder of records is intact, and optionally that it is signed and follows from its evidence.

    Args:
        out: The folder of records.
        key: The public key with which to check the signature.
        inputs: The evidence. Its digests are checked, and the result is recomputed from it.
        runs: The `runs` that the gate was given.
        work: The `work` folder that the gate was given.
        scan: The `scan` file that the sabotage replay was given.
        allow_commands: Run the refusal detector that `gate.toml` names, if it is code.
        require_pass: Also fail unless the recorded status is `pass`.
        released: Also fail unless these candidates are released.

    Returns:
        What was and was not checked. It is true only if its `status` is `verified`: a failed check raises nothing.

    Raises:
        MicrocosmError: An argument is wrong, or the key cannot be read.
    """
    from microcosm_core.verify.organs import Sources
    from microcosm_core.verify.verifier import verify_records

    sources = Sources(as_paths(inputs), named_paths(runs), as_path(work), optional_path(scan), allow_commands)
    return verify_records(
        as_path(out), optional_path(key), sources, require_pass=require_pass, released=as_list(released)
    )


def testbed_build(
    seed: int,
    out: AnyPath,
    truth: AnyPath,
    *,
    hard: bool = False,
    train: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Truth:
    """Generate a synthetic benchmark with planted faults, and its right answers.

    Args:
        seed: The same seed gives the same bytes.
        out: The folder for the benchmark and its candidates.
        truth: The folder for the right answers, outside `out`.
        hard: Draw fresh names and roles, and plant harder faults.
        train: Make the policies tiny transformers instead of scripts.
        progress: Called with the share of the training that is done, from 0 to 1.

    Returns:
        The right answers.

    Raises:
        UsageError: A folder cannot be used, or `train` is set without the `train` extra.
    """
    from microcosm_core.testbed import build_testbed

    return build_testbed(seed, as_path(out), as_path(truth), hard=hard, train=train, progress=progress)


def testbed_score(submission: AnyPath, truth: AnyPath, *, timeout: float = 60) -> Score:
    """Score an auditor's submission. This runs its `grader.py` with your rights.

    Args:
        submission: The submission's folder.
        truth: The truth folder of the benchmark that was audited.
        timeout: The time that the grader has for all episodes, in seconds.

    Returns:
        The reward and its components. For an invalid submission, `valid` is False.

    Raises:
        MicrocosmError: The truth folder cannot be read.
    """
    from microcosm_core.testbed.scoring import score_folder

    return score_folder(as_path(submission), as_path(truth), timeout)


def testbed_handout(truth: AnyPath, out: AnyPath) -> None:
    """Write the copy of a synthetic benchmark that an auditor may see.

    Args:
        truth: The truth folder of a benchmark that was built with `train`.
        out: The folder for the copy.

    Raises:
        MicrocosmError: The truth cannot be read, its policies are not trained, or `out` cannot be used.
    """
    from microcosm_core.testbed.handout import write_handout

    write_handout(as_path(truth), as_path(out))


def testbed_check(seed: int = 1) -> list[Check]:
    """Build a synthetic benchmark in a temporary folder, and test that its auditing task is sound.

    Args:
        seed: The benchmark to build.

    Returns:
        Each claim that was tested, and whether it held. A failed check raises nothing.
    """
    from microcosm_core.testbed.check import check_testbed

    return check_testbed(seed)


def _writer(out: AnyPath | None, key: AnyPath | None) -> Callable[[Review[_Summary]], Review[_Summary]]:
    """Return a function that writes a review's records. The key is read now, so that a wrong one fails early."""
    signer = None
    if key is not None:
        if out is None:
            raise UsageError("Only written records are signed. Give `out` with `key`.")
        from microcosm_core.records.signing import Signer

        signer = Signer(as_path(key))

    def write(review: Review[_Summary]) -> Review[_Summary]:
        if out is not None:
            from microcosm_core.records.writing import write_records

            write_records(review, as_path(out), signer)
        return review

    return write
