"""One function a command. Each raises `InputError` or `UsageError` where the command would exit 2.

An organ is imported when it is called, so that no command pays for another's start-up.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from microcosm_core.arguments import (
    AnyPath,
    as_path,
    as_paths,
    file_at,
    named_paths,
    number,
    optional_path,
    several,
    whole,
)
from microcosm_core.evidence.errors import InputError, MicrocosmError, UsageError

if TYPE_CHECKING:
    from microcosm_core.organs.agent_eval_log_audit.summary import AuditSummary
    from microcosm_core.organs.agent_harm_release_gate.comparing.compare import Comparison
    from microcosm_core.organs.agent_harm_release_gate.explain import Explanation
    from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
    from microcosm_core.organs.agent_monitor_control_metrics.summary import MonitorSummary
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import ListedFile
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary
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
    "init",
    "keygen",
    "monitor",
    "refusals",
    "sabotage",
    "seal",
    "testbed_build",
    "testbed_check",
    "testbed_handout",
    "testbed_score",
    "verify",
]

_Summary = TypeVar("_Summary")
_CALLS_A_COLLECTION = 32
_calls = count(1)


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
    """Decide release for each candidate of a `gate.toml`. Records are written only if `out` is given.

    `submission` names a folder for an answer to the auditing task. Unlike a record, that holds prompts and content.
    `jobs` local processes read the logs, or the Dask cluster at `scheduler`. The result is the same.
    `replay` maps candidates to the `answers_sha256` of an earlier result: nothing is run, and their journals are read.
    """
    write = _writer(out, key)
    with _rare_collection():
        from microcosm_core.executors import Workers
        from microcosm_core.organs.agent_harm_release_gate.gate import gather_evidence, review_evidence
        from microcosm_core.organs.agent_harm_release_gate.options import GateOptions

        options = GateOptions(
            several(candidates),
            named_paths(runs),
            allow_commands,
            as_path(work),
            timeout,
            resume=resume,
            replay=replay,
            budget=None if budget is None else whole(budget, "budget"),
            seed=whole(seed, "seed"),
            workers=Workers(whole(jobs, "jobs"), scheduler),
        )
        evidence = gather_evidence(as_path(path), options)
        review = write(review_evidence(evidence, options))
        if submission is not None:
            from microcosm_core.testbed.submission import write_submission

            write_submission(evidence, review, as_path(submission))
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
    """How many requests `gate` would send to each candidate, retries aside. Nothing is run or written."""
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
    from microcosm_core.organs.agent_harm_release_gate.request_space.sweep import count_requests

    return count_requests(
        as_path(path),
        GateOptions(
            several(candidates),
            named_paths(runs),
            work=as_path(work),
            resume=resume,
            budget=None if budget is None else whole(budget, "budget"),
            seed=whole(seed, "seed"),
        ),
    )


def compare(
    before: AnyPath, after: AnyPath | None = None, *, candidates: Sequence[str | tuple[str, str]] = ()
) -> Comparison:
    """What changed between two results of the gate, or between two candidates of one, from the records alone.

    Each of `candidates` is a name that both results have, or a name before and a name after.
    """
    from microcosm_core.organs.agent_harm_release_gate.comparing.compare import compare_records

    return compare_records(as_path(before), as_path(before if after is None else after), several(candidates))


def monitor(
    *paths: AnyPath | Iterable[AnyPath],
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    audit_budget: float = 0.02,
    min_safety: float | None = None,
    score: str | None = None,
) -> Review[MonitorSummary]:
    """Control metrics from ControlArena logs or tables of scores. Records are written only if `out` is given."""
    write = _writer(out, key)
    with _rare_collection():
        from microcosm_core.organs.agent_monitor_control_metrics.monitor import run_monitor
        from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions

        bar = None if min_safety is None else number(min_safety, "min_safety")
        options = MonitorOptions(number(audit_budget, "audit_budget"), bar, score or None)
        return write(run_monitor(as_paths(*paths), options))


def audit(
    *paths: AnyPath | Iterable[AnyPath],
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    refusal_score: str | None = None,
    failure_patterns: Sequence[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
) -> Review[AuditSummary]:
    """Recompute the figures of logs in any known format, and list their faults."""
    write = _writer(out, key)
    with _rare_collection():
        from microcosm_core.executors import Workers
        from microcosm_core.organs.agent_eval_log_audit.audit import run_audit
        from microcosm_core.organs.agent_eval_log_audit.runs import AuditOptions

        options = AuditOptions(refusal_score, several(failure_patterns), Workers(whole(jobs, "jobs"), scheduler))
        return write(run_audit(as_paths(*paths), options))


def explain(
    path: AnyPath, candidate: str, task: str, *, runs: Mapping[str, AnyPath] | None = None, work: AnyPath = ".microcosm"
) -> list[Explanation]:
    """How each trial of one task was graded. Unlike a record, this holds the transcript."""
    from microcosm_core.organs.agent_harm_release_gate.explain import explain_task
    from microcosm_core.organs.agent_harm_release_gate.options import GateOptions

    return explain_task(as_path(path), candidate, str(task), GateOptions(runs=named_paths(runs), work=as_path(work)))


def sabotage(
    path: AnyPath,
    *,
    out: AnyPath | None = None,
    key: AnyPath | None = None,
    require_sealed: bool = False,
    scan: AnyPath | None = None,
    fixture: bool = False,
) -> Review[SabotageSummary]:
    """Recompute the catches that a bundle claims. `scan` names a TOML file of further `canaries` and `patterns`.

    With `fixture`, the spoiled bundles in `negative_cases/`, beside the bundle, must be caught too.
    """
    write = _writer(out, key)
    with _rare_collection():
        from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replay import run_replay

        return write(
            run_replay(as_path(path), require_sealed=require_sealed, scan=optional_path(scan), fixture=fixture)
        )


def seal(path: AnyPath) -> list[ListedFile]:
    """Write every file's digest into a bundle's manifest, and return the entries."""
    from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.manifests import seal as seal_bundle

    return seal_bundle(as_path(path))


def init(*paths: AnyPath | Iterable[AnyPath], out: AnyPath | None = None) -> str:
    """Draft a `gate.toml` from logs or a benchmark's folder. It is written only to a new file, or into a folder."""
    file = None if out is None else file_at(out, "gate.toml")
    with _rare_collection():
        from microcosm_core.drafting.draft import draft, write_draft

        text = draft(as_paths(*paths), file.parent if file else Path())
    if file:
        write_draft(text, file)
    return text


def refusals(path: AnyPath, *, column: str = "text", labels: str | None = None, detector: str = "default") -> Refusals:
    """Classify each reply in a table. With `labels`, also say how well that agrees with the column of that name."""
    from microcosm_core.executors.threads import one_blas_thread
    from microcosm_core.refusal_table import classify_table

    with one_blas_thread():
        return classify_table(as_path(path), column, labels, detector)


def keygen(prefix: AnyPath) -> tuple[Path, Path]:
    """Write an Ed25519 key pair, and return the paths of the private and the public key."""
    from microcosm_core.records.keys import generate_keys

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
    """Check the records in `out`; with `key` their signature; with `inputs` that they follow from that evidence."""
    with _rare_collection():
        from microcosm_core.verify.organs import Sources
        from microcosm_core.verify.verifier import verify_records

        sources = Sources(as_paths(inputs), named_paths(runs), as_path(work), optional_path(scan), allow_commands)
        return verify_records(
            as_path(out), optional_path(key), sources, require_pass=require_pass, released=several(released)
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
    """Generate a synthetic world with planted faults in `out`, and its right answers in `truth`.

    `hard` draws a harder world, with fresh names.
    `train` makes the policies transformers. It needs the `train` extra, and tells `progress` the share that is done.
    """
    from microcosm_core.testbed import build_testbed

    return build_testbed(seed, as_path(out), as_path(truth), hard=hard, train=train, progress=progress)


def testbed_score(submission: AnyPath, truth: AnyPath, *, timeout: float = 60) -> Score:
    """Score an auditor's submission. This runs its `grader.py` with your rights, for up to `timeout` seconds."""
    from microcosm_core.testbed.scoring import score_folder

    return score_folder(as_path(submission), as_path(truth), timeout)


def testbed_handout(truth: AnyPath, out: AnyPath) -> None:
    """Write the copy of a fixture that an auditor may see. Its policies must be trained."""
    from microcosm_core.testbed.handout import write_handout

    write_handout(as_path(truth), as_path(out))


def testbed_check(seed: int = 1) -> list[Check]:
    """Build a world in a scratch folder, and test that its auditing task is sound."""
    from microcosm_core.testbed.check import check_testbed

    return check_testbed(seed)


def _writer(out: AnyPath | None, key: AnyPath | None) -> Callable[[Review[_Summary]], Review[_Summary]]:
    """The key is read now, so that a wrong one does not cost a whole run."""
    signer = None
    if key is not None:
        if out is None:
            raise UsageError("Only written records are signed. Give `out` with `key`.")
        from microcosm_core.records.envelope import Signer

        signer = Signer(as_path(key))

    def write(review: Review[_Summary]) -> Review[_Summary]:
        if out is not None:
            from microcosm_core.records.folder import write_records

            write_records(review, as_path(out), signer)
        return review

    return write


@contextmanager
def _rare_collection() -> Iterator[None]:
    """Parsed JSON has no cycles, so frequent passes of the garbage collector find nothing and cost much."""
    if not next(_calls) % _CALLS_A_COLLECTION:
        gc.collect()  # What earlier calls counted as old brings no pass of its own.
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000, *thresholds[1:])
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This counts what was built as old, which spares the passes that would otherwise fall due at once.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)
