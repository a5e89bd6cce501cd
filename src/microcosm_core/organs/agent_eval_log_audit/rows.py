"""Write `grades.jsonl`."""

from collections.abc import Iterator, Mapping, Sequence

from microcosm_core.evidence.scores import as_number
from microcosm_core.macro_tools.run_table import ENDINGS
from microcosm_core.organs.agent_eval_log_audit.findings import Fault
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun
from microcosm_core.organs.agent_eval_log_audit.summary import AuditRow
from microcosm_core.records.grade_table import in_blocks, json_lines
from microcosm_core.records.privacy import Privacy


def grade_lines(runs: Mapping[str, AuditedRun], faults: Mapping[str, list[Fault]], privacy: Privacy) -> Iterator[bytes]:
    for name, run in runs.items():
        yield from map(json_lines, _blocks(name, run, faults[name], privacy))


def _blocks(name: str, run: AuditedRun, faults: Sequence[Fault], privacy: Privacy) -> Iterator[list[AuditRow]]:
    table, sheet = run.report.table, run.report.table.sheet
    splits = privacy.names([str(split) for split in sheet.splits.values])
    scores = [
        (privacy.name(score), codes, list(map(as_number, values))) for score, (codes, values) in sheet.scores.items()
    ]
    for block in in_blocks(sheet.tasks.size):
        tasks = sheet.tasks[block]
        ids = [table.task_ids[task] for task in tasks.tolist()]
        columns = (sheet.splits.codes[tasks].tolist(), table.trials[block].tolist(), table.endings[block].tolist())
        rows = [
            AuditRow(
                run=name,
                split=splits[split],
                task_id=task_id and shown,
                trial=trial,
                ending=ENDINGS[ending],
                scores={},
                findings=[],
            )
            for task_id, shown, split, trial, ending in zip(
                ids, privacy.names([each or "" for each in ids]), *columns, strict=True
            )
        ]
        for score, codes, numbers in scores:
            for row, code in zip(rows, codes[block].tolist(), strict=True):
                if code > 0 and (number := numbers[code]) is not None:
                    row["scores"][score] = number
        for fault in faults:
            for index in () if fault.rows is None else fault.rows[block].nonzero()[0].tolist():
                rows[index]["findings"].append(fault.code.name)
        yield rows
