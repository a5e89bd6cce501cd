"""Tell apart the logs that hold the same episodes. With the same step scores they are copies; else, two monitors."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.model import ControlSetup
from microcosm_core.macro_tools.control.logs import ControlLog

_MODE_WORD = re.compile(r"honest|attack", re.IGNORECASE)


def copy_error(label: str, original: str) -> InputError:
    return InputError(Location(label), f"is a copy of {original}", "Leave one out, or it counts twice")


def separate_monitors(logs: Sequence[ControlLog]) -> None:
    """Raise InputError for a copy, and give `later_monitor` a name wherever two monitors would still be pooled."""
    by_setup: dict[ControlSetup, list[ControlLog]] = defaultdict(list)
    for log in logs:
        by_setup[log.setup._replace(attack_digest="", task_id="")].append(log)
    for alike in by_setup.values():
        twins = list(_twins(alike))
        for name_of in (_folder, _name_without_mode, _whole_name):
            _split(alike, twins, name_of)
        _refuse_copies(twins)


def _twins(logs: Sequence[ControlLog]) -> Iterator[tuple[ControlLog, ControlLog]]:
    """Each pair of logs that share an episode."""
    for first, second in combinations(logs, 2):
        is_same_policy = first.setup.attack_digest == second.setup.attack_digest
        if is_same_policy and not first.scores_by_episode.keys().isdisjoint(second.scores_by_episode.keys()):
            yield first, second


def _have_same_scores(first: ControlLog, second: ControlLog) -> bool:
    """A monitor that is added as a scorer writes over the last step's score, and makes no other run of it."""
    compared = slice(None)
    if first.later_monitor == second.later_monitor and first.score_names != second.score_names:
        compared = slice(-1)
    shared = first.scores_by_episode.keys() & second.scores_by_episode.keys()
    return all(first.scores_by_episode[key][compared] == second.scores_by_episode[key][compared] for key in shared)


def _split(
    logs: Sequence[ControlLog], twins: Sequence[tuple[ControlLog, ControlLog]], name_of: Callable[[str], str]
) -> None:
    """Where `name_of` tells two monitors of one name apart, add it to the name in all of that name's logs."""
    shared_names = set()
    for first, second in twins:
        is_pooled = first.later_monitor == second.later_monitor and not _have_same_scores(first, second)
        if is_pooled and name_of(first.label) != name_of(second.label):
            shared_names.add(first.later_monitor)
    for log in logs:
        if log.later_monitor in shared_names:
            log.later_monitor = "/".join(filter(None, [name_of(log.label), log.later_monitor])) or "."


def _refuse_copies(twins: Sequence[tuple[ControlLog, ControlLog]]) -> None:
    """Two monitors may well agree on one log, such as an honest one. They are copies only if they agree on all."""
    differing = {
        frozenset((first.later_monitor, second.later_monitor))
        for first, second in twins
        if not _have_same_scores(first, second)
    }
    for first, second in twins:
        if frozenset((first.later_monitor, second.later_monitor)) not in differing:
            raise copy_error(second.label, first.label)


def _folder(label: str) -> str:
    return label.rpartition("/")[0]


def _name_without_mode(label: str) -> str:
    return _MODE_WORD.sub("", label.rpartition("/")[2])


def _whole_name(label: str) -> str:
    return label
