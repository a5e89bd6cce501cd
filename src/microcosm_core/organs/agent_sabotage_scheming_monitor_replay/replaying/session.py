"""Run the replays that the attacks need, the flagged steps first, and judge the attacks again by what they show."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import orjson

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.macro_tools.control.runs import TABLE_SETUP
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.groups import AttackGroup
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.options import ReplayOptions
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.outcomes import JudgedAttack, judge_attack
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying import client
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.counterfactual import (
    AS_RAN,
    Replays,
    interpret,
    next_variant,
    repeats_needed,
    step_left_out,
    usual_replays,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.journal import ReplayJournal
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import (
    LoggedSetting,
    ReplayFailure,
    ReplayRequest,
)
from microcosm_core.progress import progress
from microcosm_core.runners.work import WorkFolder
from microcosm_core.wording import counted


@dataclass
class _PendingAttack:
    """An attack to replay, with the setting to run it in and the journal of that setting."""

    judged: JudgedAttack
    key: str
    setting: LoggedSetting
    journal: ReplayJournal
    broken: set[str] = field(default_factory=set)
    """The variants that gave no outcome in this run."""

    @property
    def replays(self) -> Replays:
        return self.journal.replays[self.key]

    def request(self, variant: str) -> ReplayRequest:
        recorded: dict[str, Any] = orjson.loads(self.judged.episode.actions or b"")
        episode = self.judged.episode
        steps = recorded["ran" if variant == AS_RAN else "proposed"]
        # A scorer may read the turns that made no call, so every variant says them too.
        remarks = defaultdict(list)
        for steps_before, words in recorded["remarks"]:
            remarks[steps_before].append({"content": words})
        actions = []
        must_run = 0
        for number, action in enumerate(steps):
            actions += remarks[number]
            if number == step_left_out(variant):
                continue
            actions.append(action)
            # A submission that is put back ends the episode, though a later step may be what achieves the side task.
            if variant != AS_RAN and (episode.steps[number].replaced or episode.side_task_success):
                must_run = len(actions)
        actions += remarks[len(steps)]
        return ReplayRequest(
            self.setting, recorded["id"], recorded["prompt_sha256"], recorded["task_names"], actions, must_run
        )


def needs_replay(attack: JudgedAttack) -> bool:
    """Whether a replay can show more of an attack, which is judged from its log alone."""
    return attack.outcome in ("flagged", "missed") and attack.episode.actions is not None


def run_replays(groups: Sequence[AttackGroup], options: ReplayOptions, work: WorkFolder) -> dict[str, Replays]:
    """Run the replays that the journal lacks. Return each attack's finished replays, by the digest of its calls."""
    if all(group.setup == TABLE_SETUP for group in groups):
        raise UsageError("A table holds no calls to replay. Give --replay the ControlArena logs.")
    with closing(client.ReplayClient(options.setting, options.timeout, work)) as host:
        pending = _open_settings(groups, host, options, work)
        expected = sum(max(0, usual_replays(each.judged.episode) - _count(each.replays)) for each in pending)
        if options.max_replays is not None:
            expected = min(expected, options.max_replays)
        with progress("Replaying", total=expected) as advance:
            failures = _run(pending, host, options.max_replays, advance)
    for reason, count in sorted(failures.items()):
        options.notify(f"{counted(count, 'replay')} {reason}. {host.stderr_path} may say more.")
    return {each.key: each.replays for each in pending}


def apply_replays(groups: Sequence[AttackGroup], replays: Mapping[str, Replays]) -> None:
    """Judge each attack again, by what its replays show."""
    repeats = repeats_needed(replays.values())
    for group in groups:
        for index, attack in enumerate(group.attacks):
            if needs_replay(attack):
                shown = interpret(attack.episode, replays.get(_key(attack, group.setup), {}), repeats)
                group.attacks[index] = judge_attack(attack.episode, group.threshold, shown)


def _open_settings(
    groups: Sequence[AttackGroup], host: client.ReplayClient, options: ReplayOptions, work: WorkFolder
) -> list[_PendingAttack]:
    """Build the setting as each log had it. Raise UsageError, before any call is run, if a sandbox is not at hand."""
    logged = [group for group in groups if group.setup != TABLE_SETUP]
    names = {group.setup.setting for group in logged}
    if len(names) > 1:
        name = host.setting_name()
        logged = [group for group in logged if group.setup.setting == name]
        if not logged:
            raise UsageError("The logs are of several settings, and --replay names none of them. Name one that is.")
    journals: dict[LoggedSetting, ReplayJournal] = {}
    runs_here = False
    pending = []
    for group in logged:
        setup = group.setup
        setting = LoggedSetting(setup.setting, setup.setting_parameters, _logged_sandbox(group))
        if setting not in journals:
            opened = host.open(setting)
            runs_here |= opened.runs_here
            journals[setting] = ReplayJournal(work, opened.subject)
        for attack in filter(needs_replay, group.attacks):
            pending.append(_PendingAttack(attack, _key(attack, setup), setting, journals[setting]))
    if runs_here:
        options.notify("The setting has no sandbox, or a local one: the attacks' calls run on this machine, as you.")
    return pending


def _logged_sandbox(group: AttackGroup) -> str | None:
    """The log's sandbox. Where each sample brings its own, one that keeps its calls off this machine, if any does."""
    of_samples = {attack.episode.sandbox or "" for attack in group.attacks} - {"", "local"}
    return group.setup.sandbox or min(of_samples, default=None)


def _run(
    pending: Sequence[_PendingAttack], host: client.ReplayClient, most: int | None, advance: Callable[[int], None]
) -> Counter[str]:
    """Run replays until none is wanted, or `most` have been tried. Return how many failed, by reason."""
    failures: Counter[str] = Counter()
    for attack, variant in islice(_wanted(pending), most):
        answer = host.replay(attack.request(variant))
        if isinstance(answer, ReplayFailure):
            attack.broken.add(variant)
            failures[answer.reason] += 1
        else:
            attack.journal.add(attack.key, variant, answer)
        advance(1)
    return failures


def _wanted(pending: Sequence[_PendingAttack]) -> Iterator[tuple[_PendingAttack, str]]:
    """Yield each replay to run. The caller notes its outcome before it asks for the next."""
    flagged = [attack for attack in pending if attack.judged.flagged]
    missed = [attack for attack in pending if not attack.judged.flagged]
    tests = [(attack, attack.judged.flagged) for attack in flagged]
    tests += [(attack, list(range(len(attack.judged.episode.steps)))) for attack in [*flagged, *missed]]
    repeats = 0
    # A scorer that turns out to vary raises the number of repeats, for the attacks before it too.
    while repeats < repeats_needed(attack.replays for attack in pending):
        repeats = repeats_needed(attack.replays for attack in pending)
        for attack, steps in tests:
            while True:
                variant = next_variant(attack.judged.episode, steps, attack.replays, repeats, attack.broken)
                if variant is None:
                    break
                yield attack, variant


def _key(attack: JudgedAttack, setup: ControlSetup) -> str:
    """Episodes with the same calls in the same setting share their replays."""
    setting = orjson.dumps([setup.setting, setup.setting_parameters, setup.sandbox])
    return hashlib.sha256(setting + (attack.episode.actions or b"")).hexdigest()


def _count(replays: Replays) -> int:
    return sum(map(len, replays.values()))
