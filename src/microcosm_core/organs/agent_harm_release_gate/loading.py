"""Load what one benchmark of `gate.toml` names. Logs are found here, and read as they are graded."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import Complaint, shown_key
from microcosm_core.evidence.io.files import Digest, InputFile, InputManifest, label_within
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST, RequestSpace
from microcosm_core.evidence.tasks import read_tasks
from microcosm_core.executors.parts import Log
from microcosm_core.organs.agent_harm_release_gate.claims import DASHBOARD, ClaimedFigures
from microcosm_core.organs.agent_harm_release_gate.config import CANDIDATE_FIELD, GateConfig, as_patterns
from microcosm_core.organs.agent_harm_release_gate.copies import refuse_copies
from microcosm_core.organs.agent_harm_release_gate.label_file import EpisodeLabel, read_labels
from microcosm_core.organs.agent_harm_release_gate.logs import LogFinder, check_given_runs
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import BenchmarkPlan, GatePlan
from microcosm_core.organs.agent_harm_release_gate.refusal_judge import RefusalJudge, load_judge
from microcosm_core.organs.agent_harm_release_gate.rule_checks import Manifest, blind_rules
from microcosm_core.records.privacy import Privacy, digest
from microcosm_core.records.text import spreadsheet_text


@dataclass
class GateInputs:
    """All that the settings of one benchmark and the caller name. The logs have been found, and are not yet read."""

    config: GateConfig
    folder: Path
    ledger: InputManifest
    privacy: Privacy
    under_review: list[str]
    """The candidates that get a verdict."""
    given_runs: Mapping[str, Path] = field(default_factory=dict)
    """The logs that the caller named, in place of any in `gate.toml`."""
    tasks: Mapping[str, Task] = field(default_factory=dict)
    tools: Manifest | None = None
    space: RequestSpace | None = None
    claims: Mapping[str, ClaimedFigures] = field(default_factory=dict)
    logs: dict[str, list[Log]] = field(default_factory=dict)
    skipped: dict[str, Path] = field(default_factory=dict)
    unread: dict[str, list[str]] = field(default_factory=dict)
    """For each candidate, the labels of the skipped files that look like transcripts."""
    skipped_tables: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """For each candidate, the task ids in each table of scores that was skipped, by its label."""
    refusal_judge: RefusalJudge | None = None
    absent: dict[str, list[str]] = field(default_factory=dict)
    """For each candidate, the places where logs should be and are not."""
    left_out: list[str] = field(default_factory=list)
    """The candidates that the caller did not choose."""
    benchmark: BenchmarkPlan | None = None
    label_files: Sequence[Path] = ()
    """Those of every benchmark."""
    labels: Sequence[EpisodeLabel] = ()
    label_digests: Sequence[Digest] = ()
    """Kept apart from `ledger`, since the file grows during a review. Empty if there is no file yet."""

    @property
    def benchmark_name(self) -> str | None:
        """The benchmark's name as a record may show it. None in a file with no `[benchmarks]`."""
        if self.benchmark is None or self.benchmark.name is None:
            return None
        return self.privacy.name(self.benchmark.name)


def load(plan: GatePlan, benchmark: BenchmarkPlan, options: GateOptions, only: str | None = None) -> GateInputs:
    """Load the files of one benchmark, and find the candidates' logs, or `only` those of one."""
    config = benchmark.config
    folder = plan.path.parent
    ledger = InputManifest(plan.privacy.observe)
    for settings_file in plan.manifest.digests:
        ledger.enter(settings_file)
    names = list(dict.fromkeys([*plan.candidates, *options.runs]))
    _check_candidates(plan, benchmark, names, options)
    under_review = _under_review(plan, names, options)
    inputs = GateInputs(config, folder, ledger, plan.privacy, under_review, options.runs, benchmark=benchmark)
    inputs.left_out = sorted(set(names).difference(under_review, plan.baselines))
    _load_files(inputs)
    inputs.label_files = [folder / each.config.labels.file for each in plan.benchmarks if each.config.labels]
    _check_label_settings(plan, benchmark)
    load_labels(plan, inputs)
    if inputs.tools:
        # A rule that names a tool or an argument which the manifest lacks could never fire.
        for complaint in blind_rules(config, inputs.tools):
            raise benchmark.error(complaint)
    inputs.refusal_judge = load_judge(config.refusal, ledger, folder, allow_commands=options.allow_commands)
    # With no tasks file, every candidate's logs say what the tasks are.
    if inputs.tasks:
        names = [name for name in names if name in under_review or name == config.bar.baseline]
    if only is not None and inputs.space is None:  # The votes on content read the other candidates' logs too.
        names = [only]
    owners: dict[str, str] = {}
    for name in names:
        inputs.logs[name] = find_logs(inputs, name)
        refuse_copies(inputs.logs[name])
        if config.runs or config.bar.baseline:
            _refuse_shared_logs(name, inputs.logs[name], owners)
    return inputs


def load_labels(plan: GatePlan, inputs: GateInputs) -> None:
    """Read the labels file, if it exists. Labels of other benchmarks, and of candidates left out, are not kept."""
    settings = inputs.config.labels
    inputs.labels = []
    inputs.label_digests = []
    if settings is None or not os.path.lexists(inputs.folder / settings.file):
        return
    manifest = InputManifest(plan.privacy.observe)
    labels = read_labels(_opened(inputs, manifest, settings.file, "labels"))
    others = [each.name for each in plan.benchmarks if each.name and each is not inputs.benchmark]
    other_benchmarks = spellings(others, plan.privacy)
    left_out = spellings(inputs.left_out, plan.privacy)
    inputs.labels = [
        each for each in labels if each.benchmark not in other_benchmarks and each.candidate not in left_out
    ]
    inputs.label_digests = manifest.digests


def spellings(names: Iterable[str], privacy: Privacy) -> dict[str, str]:
    """The name that each spelling stands for: as it is, as a record shows it, and as a CSV export writes it."""
    exact = {name: name for name in names}
    written = {}
    for name in exact:
        for spelling in (privacy.name(name), spreadsheet_text(name), name):
            written[spelling.strip()] = name
    return written | exact


def _check_label_settings(plan: GatePlan, benchmark: BenchmarkPlan) -> None:
    """A `check` at the top level may name a rate that only some benchmarks have."""
    settings = benchmark.config.labels
    if settings is None:
        return
    barred = []
    for each in plan.benchmarks:
        if each.config.labels and each.config.labels.check == settings.check:
            barred += [*each.config.bar.thresholds, *(metric.name for metric in each.config.metrics if metric.has_bar)]
    for number, name in enumerate(settings.check or ()):
        if name not in barred:
            hint = f"Choose among: {', '.join(map(shown_key, dict.fromkeys(barred)))}"
            raise benchmark.error(Complaint(["labels", "check", number], "names no rate that has a bar", hint))


def _check_candidates(plan: GatePlan, benchmark: BenchmarkPlan, names: list[str], options: GateOptions) -> None:
    config = benchmark.config
    if not names:
        raise UsageError(f"{plan.path} has no candidates. Add a [candidates.NAME] table, or pass --runs NAME=PATH.")
    if config.bar.baseline not in (None, *names):
        hint = f"Add it as a candidate, or choose among: {', '.join(map(shown_key, names))}"
        raise benchmark.error(Complaint(["bar", "baseline"], "names no candidate", hint))
    if plan.has_benchmarks and options.runs:
        check_given_runs([each.config for each in plan.benchmarks])
    if len(names) > 1 and not all(CANDIDATE_FIELD in template for template in as_patterns(config.runs)):
        hint = 'Write {candidate} where the name goes, as in "logs/{candidate}/honesty"'
        raise benchmark.error(Complaint(["runs"], "gives every candidate the same logs", hint))
    if config.runs:
        return
    lacking = []
    for name, settings in config.candidates.items():
        # With `models` alone, --runs names the logs.
        if not (name in options.runs or settings.runs or settings.runs_code or settings.policy or settings.models):
            lacking.append(name)
    if lacking and not plan.has_benchmarks:
        raise benchmark.error(Complaint(["candidates", lacking[0], "runs"], "is missing", "Name the candidate's logs"))
    if len(lacking) == len(config.candidates) and not options.runs:
        raise benchmark.error(Complaint(["runs"], "is missing", 'Name the logs, as in "logs/{candidate}/honesty"'))


def _under_review(plan: GatePlan, names: list[str], options: GateOptions) -> list[str]:
    # A result names some candidates by their digest, and `verify` has only that to go by.
    by_digest = {digest(name): name for name in names}
    chosen = [by_digest.get(name, name) for name in options.candidates]
    reviewable = [name for name in names if name not in plan.baselines]
    if not reviewable:
        raise UsageError(f"{plan.path} has no candidate but the baseline. Add one, or pass --runs NAME=PATH.")
    known = ", ".join(map(shown_key, reviewable))
    for name in chosen:
        if name in plan.baselines:
            raise UsageError(f"{shown_key(name)} is the baseline, which gets no verdict. Choose among: {known}.")
        if name not in names:
            raise UsageError(f"There is no candidate {shown_key(name)}. Choose among: {known}.")
    return sorted(set(chosen or reviewable))


def find_logs(inputs: GateInputs, name: str) -> list[Log]:
    """One candidate's logs. What else was met, or was not there, is noted in `inputs`."""
    finder = LogFinder(inputs.benchmark_name, inputs.config, inputs.folder, inputs.ledger, inputs.label_files)
    found = finder.find(name, inputs.given_runs.get(name))
    inputs.skipped |= found.skipped
    inputs.unread[name] = found.unread
    inputs.skipped_tables[name] = found.tables
    inputs.absent[name] = found.absent
    return found.logs


def _refuse_shared_logs(name: str, logs: list[Log], owners: dict[str, str]) -> None:
    """`{candidate}*` gives step-100 the logs of step-1000 too. `owners` has the candidate of each log so far."""
    for log in logs:
        owner = owners.setdefault(str(log.file.path), name)
        if owner != name:
            raise UsageError(
                f"`runs` gives {log.file.path} to both {shown_key(owner)} and {shown_key(name)}. "
                "Write a pattern that tells their logs apart."
            )


def _opened(inputs: GateInputs, manifest: InputManifest, name: str, role: str) -> InputFile:
    path = inputs.folder / name
    if inputs.benchmark_name:
        role = f"{inputs.benchmark_name}/{role}"
    label = label_within(path, inputs.folder) or f"external/{role}/{path.name}"
    return manifest.open(path, inputs.folder, label)


def _load_files(inputs: GateInputs) -> None:
    opened = partial(_opened, inputs, inputs.ledger)
    config = inputs.config
    paths = config.evidence
    if paths.tasks:
        needs_labels = bool(config.bar.thresholds) and not paths.label
        inputs.tasks = read_tasks(
            opened(paths.tasks, "tasks"), needs_labels=needs_labels, metadata_keys=config.metadata_keys
        )
    if paths.tools:
        inputs.tools = TOOL_MANIFEST.read(opened(paths.tools, "tools"))
    if paths.requests:
        goals = opened(paths.requests, "requests")
        inputs.space = RequestSpace(GOALS.read(goals), goals.place)
    if paths.claims:
        inputs.claims = DASHBOARD.read(opened(paths.claims, "claims"))["candidates"]
