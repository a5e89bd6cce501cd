"""Names for runs and episodes that are fit for a record."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

from microcosm_core.macro_tools.rates import Mask
from microcosm_core.macro_tools.run_table import RunTable
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun
from microcosm_core.records.privacy import Privacy


def name_runs(runs: Sequence[AuditedRun], privacy: Privacy) -> dict[str, AuditedRun]:
    """By what the log calls itself, or by its file if no record may say that. Runs of the same name are numbered."""
    named, uses = {}, Counter[str]()
    for run in runs:
        own = run.report.claims.name
        wanted = name = own if own and privacy.name(own) == own else privacy.path(source_of(run)) or privacy.name(own)
        while name in named:
            uses[wanted] += 1
            name = f"{wanted}#{uses[wanted] + 1}"
        named[name] = run
    return named


def source_of(run: AuditedRun) -> str:
    """Its file, or the folder that holds its files."""
    return posixpath.commonpath(run.files)


def name_episodes(table: RunTable, rows: Mask, privacy: Privacy, *, with_trial: bool = True) -> Iterator[str]:
    """The task's id, after its split and before its trial where the run has several."""
    with_split = sum(map(bool, table.sheet.splits.values)) > 1
    with_trial = with_trial and table.trials.size > len(table.task_ids)
    for split, task_id, trial in table.keys(rows):
        if task_id is not None:
            prefix = f"{privacy.name(split)}/" if with_split and split else ""
            yield f"{prefix}{privacy.name(task_id)}{f'#{trial}' if with_trial else ''}"
