"""Number the trials of a task through all the jobs that ran it, so that a second job adds trials to the first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from microcosm_core.evidence.io.groups import FileGroup
from microcosm_core.evidence.readers.harbor.results import HarborTrial, eval_of


@dataclass(frozen=True)
class NumberedJob(FileGroup):
    """The files of one job, with the number that each of its trials has among the jobs that were found with it."""

    trial_numbers: Mapping[str, int] = field(default_factory=dict, compare=False)


class TrialNumbers:
    """Gives each trial of an agent on a task the next number. A copy gets its original's, and so is a duplicate."""

    def __init__(self) -> None:
        self._known: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)

    def of(self, trials: Iterable[HarborTrial]) -> dict[str, int]:
        """By its name, the number of each trial of one more job."""
        numbers = {}
        for trial in sorted(trials, key=lambda trial: trial["trial_name"]):
            name = trial["trial_name"]
            known = self._known[eval_of(trial), trial["task_name"]]
            numbers[name] = known.setdefault(name, len(known))
        return numbers
