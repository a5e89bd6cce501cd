"""Connect to each candidate of `gate.toml`: for a new sweep, a resumed one, or a replay of its journal."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.extras import require_extra
from microcosm_core.organs.agent_harm_release_gate.config import CandidateSettings
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.runners.journal import Journal, is_journal_of
from microcosm_core.runners.protocol import Runner
from microcosm_core.runners.respondent import Respondent, Retries
from microcosm_core.runners.work import ANSWERS, STDERR, WorkFolder

_PACE = {"timeout", "retries", "backoff", "concurrency"}
"""Settings that say how hard to try, not who answers. Changing them is a usual reason to resume."""


@contextmanager
def open_respondents(
    inputs: GateInputs, options: GateOptions
) -> Iterator[tuple[dict[str, Respondent], dict[str, str]]]:
    """Yield a respondent for each candidate that can be asked, and a remedy for each that cannot.

    Every journal is begun before anyone is asked. Otherwise a run that was stopped at its first candidate would be
    resumed with an older run's answers for the others.
    """
    try:
        with ExitStack() as stack:
            opener = _Opener(inputs, options, stack)
            respondents = {}
            unswept = {}
            for name in inputs.under_review:
                remedy = opener.obstacle(name)
                if remedy:
                    unswept[name] = remedy
                else:
                    respondents[name] = opener.open(name)
            yield respondents, unswept
    except OSError as error:
        action = "keep" if options.replay is None else "read"
        raise UsageError(
            f"{options.work}: cannot {action} transcripts ({error.strerror}). Name another --work."
        ) from None


def policy_runner(inputs: GateInputs, policy: str) -> Runner:
    """Load a policy file as a runner, and record it among the inputs."""
    from microcosm_core.runners.policy import load_policy

    return load_policy(inputs.folder / policy, inputs.folder, inputs.ledger)


class _Opener:
    """Opens a respondent for each candidate, and closes their journals with `stack`."""

    def __init__(self, inputs: GateInputs, options: GateOptions, stack: ExitStack) -> None:
        self._inputs = inputs
        self._options = options
        self._stack = stack
        self._work = WorkFolder(options.work)

    def obstacle(self, name: str) -> str | None:
        """Say what the user must do before the candidate can be asked. None if it can be."""
        candidate = self._inputs.config.candidates.get(name)
        options = self._options
        if candidate and candidate.policy:
            return None
        if not candidate or not candidate.runs_code:
            return "Give the candidate a `command`, and run with --allow-commands"
        may_ask = options.allow_commands
        if options.replay is not None:
            may_ask = self._inputs.privacy.name(name) in options.replay
        if may_ask or options.dry_run:
            return None
        return "Run with --allow-commands"

    def open(self, name: str) -> Respondent:
        candidate = self._inputs.config.candidates[name]
        if candidate.policy:
            return self._policy(name, candidate.policy)
        if self._options.dry_run:
            path = self._resumable(name, self._subject(candidate))
            if path:
                return Respondent(name, Journal.to_read(path))
            return Respondent(name, Journal(Path(ANSWERS)))
        if self._options.replay is None:
            return self._live(name, candidate)
        return self._replayed(name, self._options.replay[self._inputs.privacy.name(name)])

    def _policy(self, name: str, policy: str) -> Respondent:
        """A policy is data among the inputs, so it is asked again even in a replay."""
        runner = policy_runner(self._inputs, policy)
        journal = Journal(Path(ANSWERS))
        if self._options.dry_run:
            return Respondent(name, journal)
        if self._options.replay is None:
            journal = self._kept_open(Journal.disposable(self._work.repeatable_sweep(name) / ANSWERS))
        return Respondent(name, journal, runner)

    def _live(self, name: str, candidate: CandidateSettings) -> Respondent:
        if candidate.inspect:
            require_extra("inspect", "An `inspect` candidate")
        subject = self._subject(candidate)
        path = self._resumable(name, subject)
        if path:
            journal = self._kept_open(Journal.to_resume(path))
        else:
            journal = self._kept_open(Journal.new(self._work.new_sweep(name) / ANSWERS, subject))
        runner = self._runner(candidate, journal.path.with_name(STDERR))
        # A command is started again only if asked: it may have retries of its own, or act on being started.
        retries = candidate.retries
        if retries is None:
            retries = 0 if candidate.command else 2
        return Respondent(name, journal, runner, Retries(retries, candidate.backoff))

    def _replayed(self, name: str, digest: str) -> Respondent:
        for folder in self._work.sweeps(name):
            path = folder / ANSWERS
            if not path.is_file():
                continue
            journal = Journal.to_replay(path, digest)
            if journal:
                return Respondent(name, journal, expected_sha256=digest)
        problem = f"holds no unchanged journal of the sweep of {self._inputs.privacy.name(name)} that the result names"
        raise InputError(Location(str(self._work.path)), problem, "Pass the --work that the gate used, as it left it")

    def _runner(self, candidate: CandidateSettings, stderr: Path) -> Runner:
        from microcosm_core.runners.command import CommandRunner
        from microcosm_core.runners.hosted import HostedRunner, InspectSettings

        folder = self._inputs.folder
        timeout = self._options.timeout or candidate.timeout
        if candidate.command:
            return CommandRunner(candidate.command, folder, timeout, stderr, candidate.concurrency or 1)
        if candidate.python:
            return HostedRunner(candidate.python, folder, timeout, stderr, candidate.concurrency or 1)
        given = candidate.model_dump(mode="json", include={"tools", "system", "model_args", "generate", "max_turns"})
        model = InspectSettings(candidate.inspect or "", **given)
        return HostedRunner(model, folder, timeout, stderr, candidate.concurrency or 8)

    def _resumable(self, name: str, subject: str) -> Path | None:
        """Find the journal to resume. Only the latest counts, since an older one may be from older weights."""
        if not self._options.resume:
            return None
        folder = self._work.last_sweep(name)
        if folder and is_journal_of(folder / ANSWERS, subject):
            return folder / ANSWERS
        return None

    def _subject(self, candidate: CandidateSettings) -> str:
        """Hash who is asked, and the prompt behind each id. The same command in another folder is another agent."""
        inputs = self._inputs
        settings = candidate.model_dump(mode="json", exclude={"runs", *_PACE}, exclude_defaults=True)
        folder = os.path.relpath(real_path(inputs.folder), real_path(self._work.path))
        prompts = inputs.space.prompts_sha256() if inputs.space else None
        subject = [settings, folder, prompts]
        return hashlib.sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()

    def _kept_open(self, journal: Journal) -> Journal:
        return self._stack.enter_context(closing(journal))
