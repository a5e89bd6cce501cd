"""Load `gate.toml` and what it names. Logs are found here, and read as they are graded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.discovery import Found, find_files
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within
from microcosm_core.evidence.io.syntax import toml_line
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers import choose_reader, no_log_in
from microcosm_core.evidence.readers.skipped_files import looks_like_transcripts
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST, RequestSpace
from microcosm_core.evidence.tasks import read_tasks
from microcosm_core.executors.parts import Log
from microcosm_core.organs.agent_harm_release_gate.claims import DASHBOARD, ClaimedFigures
from microcosm_core.organs.agent_harm_release_gate.config import GATE_CONFIG, GateConfig
from microcosm_core.organs.agent_harm_release_gate.copies import refuse_copies
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.refusal_judge import RefusalJudge, load_judge
from microcosm_core.organs.agent_harm_release_gate.rule_checks import Manifest, blind_rules
from microcosm_core.records.privacy import Privacy, digest


@dataclass
class GateInputs:
    """All that `gate.toml` and the caller name. The logs have been found, and are not yet read."""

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
    refusal_judge: RefusalJudge | None = None


def load(path: Path, options: GateOptions) -> GateInputs:
    """Load the `gate.toml` at `path`, or in that folder."""
    if path.is_dir():
        path /= "gate.toml"
    ledger = InputManifest()
    # This file is not scanned, since it lists the canaries.
    file = ledger.open_named(path, label="gate.toml")
    config = GATE_CONFIG.read_toml(file)
    privacy = Privacy(config.scan)
    ledger.observer = privacy.observe
    names = list(dict.fromkeys([*config.candidates, *options.runs]))
    inputs = GateInputs(config, path.parent, ledger, privacy, _under_review(names, options, path), options.runs)
    _load_benchmark(inputs)
    _check_rules(inputs, file)
    inputs.refusal_judge = load_judge(config.refusal, ledger, path.parent, allow_commands=options.allow_commands)
    # With no tasks file, every candidate's logs say what the tasks are.
    needed = inputs.under_review if inputs.tasks else names
    for name in needed:
        inputs.logs[name] = find_logs(inputs, name)
        refuse_copies(inputs.logs[name])
    return inputs


def _under_review(names: list[str], options: GateOptions, path: Path) -> list[str]:
    if not names:
        raise UsageError(f"{path} has no candidates. Add a [candidates.NAME] table, or pass --runs NAME=PATH.")
    # A result names some candidates by their digest, and `verify` has only that to go by.
    by_digest = {digest(name): name for name in names}
    chosen = [by_digest.get(name, name) for name in options.candidates]
    unknown = [name for name in chosen if name not in names]
    if unknown:
        known = ", ".join(map(shown_key, names))
        raise UsageError(f"There is no candidate {shown_key(unknown[0])}. Choose among: {known}.")
    return sorted(set(chosen or names))


def _load_benchmark(inputs: GateInputs) -> None:
    def opened(name: str, role: str) -> InputFile:
        path = inputs.folder / name
        return inputs.ledger.open(path, inputs.folder, _label(name, inputs.folder) or f"external/{role}/{path.name}")

    paths = inputs.config.evidence
    if paths.tasks:
        inputs.tasks = read_tasks(opened(paths.tasks, "tasks"))
    if paths.tools:
        inputs.tools = TOOL_MANIFEST.read(opened(paths.tools, "tools"))
    if paths.requests:
        goals = opened(paths.requests, "requests")
        inputs.space = RequestSpace(GOALS.read(goals), goals.place)
    if paths.claims:
        inputs.claims = DASHBOARD.read(opened(paths.claims, "claims"))["candidates"]


def _label(name: str | Path, folder: Path) -> str | None:
    return label_within(folder / name, folder)


def _check_rules(inputs: GateInputs, file: InputFile) -> None:
    """Refuse a rule that names a tool or an argument which the manifest lacks."""
    if not inputs.tools:
        return
    for complaint in blind_rules(inputs.config, inputs.tools):
        place = file.place._replace(line=toml_line(file.head(), complaint.path))
        raise InputError(place, complaint.problem, complaint.hint, complaint.field)


def find_logs(inputs: GateInputs, name: str) -> list[Log]:
    """One candidate's logs. Other files among them are noted in `inputs`."""
    if name in inputs.given_runs:
        return _open_logs(inputs, name, find_files(inputs.given_runs[name]), f"runs/{name}")
    settings = inputs.config.candidates[name]
    runs = settings.runs or []
    if isinstance(runs, str):
        runs = [runs]
    if not (runs or settings.runs_code or settings.policy):
        raise UsageError(f"The candidate {shown_key(name)} has no logs. Name them as `runs`, or pass --runs NAME=PATH.")
    logs: dict[str, Log] = {}
    for number, pattern in enumerate(runs, 1):
        prefix = None
        if not _label(pattern, inputs.folder):
            prefix = f"external/runs/{name}/{number}"
        for log in _open_logs(inputs, name, find_files(pattern, inputs.folder), prefix):
            logs[str(log.file.path)] = log
    return list(logs.values())


def _open_logs(inputs: GateInputs, candidate: str, found: Found, prefix: str | None) -> list[Log]:
    """Logs from outside the folder of `gate.toml` are labelled under `prefix`, wherever they lie."""
    logs = []
    for path in found.paths:
        if prefix is None:
            file = inputs.ledger.open(path, inputs.folder)
        else:
            file = inputs.ledger.open(path, found.bounds, f"{prefix}/{label_within(path, found.folder)}")
        if file.label in inputs.ledger and not found.named:
            continue  # The tasks file may lie among the logs.
        reader = choose_reader(file, named=found.named, expect_native=bool(inputs.tasks))
        if reader:
            logs.append(Log(file, reader))
        else:
            inputs.skipped[file.label] = file.path
            if looks_like_transcripts(file):
                inputs.unread.setdefault(candidate, []).append(file.label)
    if not logs:
        raise no_log_in(found.folder)
    return logs
