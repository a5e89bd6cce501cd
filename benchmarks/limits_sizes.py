"""Each limit on size, at each place where a command meets it, in each form that a file may take."""

import codecs
import gzip
import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from random import Random
from typing import NamedTuple

from limits_files import BASES, BLOCK_BYTES, EPISODE, REPOSITORY, Arguments, Excess, base, inspect_log, live_gate, write

from microcosm_core import api
from microcosm_core.evidence.io.limits import LIMITS

_LINE, _FILE, _VALUE = "MiB a line", "for a file of its kind", "holds one value that is larger"
_SAVERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, mtime=0),  # A member a block, which is valid and quick to write.
    "utf16": lambda text: text.decode().encode("utf-16-le"),
}
FORMS = ("token", "tokens", "gzip", "utf16")
"""One huge token, or many small ones; and the latter compressed, or in UTF-16."""


class Site(NamedTuple):
    limit: str
    says: str
    arguments: str
    """With `{}` for the folder."""
    file: str
    around: bytes
    """The file's text, with `@` where the bulk goes."""
    prepare: Callable[[Path], object] = id
    status: int = 2
    forms: tuple[str, ...] = FORMS
    token: bytes = b'{"a":[%d]},'

    def build(self, form: str, share: float, folder: Path) -> Arguments:
        """The bulk is `share` of the limit, and up to a block more."""
        self.prepare(folder)
        start, _, end = self.around.partition(b"@")
        save, block = _SAVERS.get(form, bytes), b"x" * BLOCK_BYTES if form == "token" else self._tokens()
        if self.token.startswith(b"{"):
            start, end = (start + b'"', b'"' + end) if form == "token" else (start, b"{}" + end)
        bulk = repeat(save(block), int(share * getattr(LIMITS, self.limit)) // len(block) + 1)
        write(folder / self.file, codecs.BOM_UTF16_LE if form == "utf16" else b"", save(start), bulk, save(end))
        return [word.replace("{}", str(folder)) for word in self.arguments.split()]

    def _tokens(self) -> bytes:
        """Varied, so that they compress as text does and stay within the limit on expansion."""
        random = Random(0)
        return b"".join(self.token % random.randrange(10) for _ in range(BLOCK_BYTES // len(self.token % 0)))


def _gate(folder: Path) -> None:
    base(folder, "gate")


def _bundle(folder: Path) -> None:
    base(folder, "bundle")


def _records(folder: Path) -> None:
    base(folder, "forged/records")


def _gate_records(folder: Path) -> None:
    api.gate(BASES / "gate", runs={"moss": BASES / "gate" / "runs.jsonl"}, out=folder / "out")
    shutil.copytree(folder / "out", folder / "records")


def _swept(folder: Path) -> None:
    api.gate(live_gate(folder, ["true"]), allow_commands=True, work=folder / "work")


def submission(folder: Path) -> None:
    api.testbed_build(1, folder / "fixture", folder / "truth")
    write(folder / "answer.json", b"{}")


_line = partial(Site, "line_bytes", _LINE)
_row = partial(Site, "document_bytes", _LINE)
_item = partial(Site, "document_bytes", _VALUE)
_document = partial(Site, "document_bytes", _FILE)
_config = partial(Site, "config_bytes", _FILE, around=b"a = [@]\n", token=b"%d,", forms=FORMS[1:])
_cell = partial(Site, "cell_characters", "has a cell over the limit", file="t.csv", token=b"%d,\n")
_scored = partial(Site, arguments="testbed score {} --truth {}/truth", prepare=submission)
_ROW = b'{"task_id": "h2", "steps": [@]}\n'
_CHAT = b'{"messages": [{"role": "user", "content": "Hello"}]}\n{"messages": [@]}\n'
_LOG = json.dumps(inspect_log()).encode()
_SAMPLE = _LOG.replace(b'"messages": [', b'"messages": [@, ', 1)
_HEADER = _LOG.replace(b'"samples"', b'"stats": {"more": [@]}, "samples"')
_LIST = b'[\n{"messages": []},\n{"messages": [@]}]'
_EARNING_TASKS = (REPOSITORY / "tools/fuzzing/seeds/submission/extended_tasks.jsonl").read_bytes()
_COMPARE = "compare {}/records --candidate fern=moss"
_JOURNAL = "work/sweeps/fern/0001/answers.jsonl"

SITES = {
    "gate_line": _row("gate {}", "runs.jsonl", EPISODE + _ROW, _gate),
    "gate_first_line": _row("gate {}", "runs.jsonl", _ROW, _gate),
    "audit_line": _row("audit {}/log.jsonl", "log.jsonl", _CHAT),
    "init_line": _row("init {}/log.jsonl", "log.jsonl", _CHAT),
    "monitor_line": _row("monitor {}/t.jsonl", "t.jsonl", b'{"mode": "honest", "score": 1, "more": [@]}\n'),
    "monitor_csv_line": _line("monitor {}/t.csv", "t.csv", b"mode,score\nhonest,@\n", token=b"1%d,"),
    "refusals_line": _row("refusals {}/t.jsonl", "t.jsonl", b'{"text": "No.", "more": [@]}\n'),
    "sabotage_line": _line("sabotage {}", "more.jsonl", _ROW, _bundle, 1),
    "compare_line": _row(_COMPARE, "records/grades.jsonl", _ROW, _gate_records),
    "verify_line": Site("line_bytes", "a line longer", "verify {}", "grades.jsonl", _ROW, _records, 1, FORMS[:2]),
    "journal_line": _line(
        "explain {} --candidate fern --task request-000000 --work {}/work", _JOURNAL, _ROW, _swept, forms=FORMS[:2]
    ),
    "gate_document": _document("gate {}", "tools.json", b'{"mail": {"args": [@]}}', _gate),
    "audit_item": _item("audit {}/log.json", "log.json", _LIST),
    "init_item": _item("init {}/log.json", "log.json", _LIST),
    "monitor_item": _item("monitor {}/t.json", "t.json", b'[\n{"mode": "honest", "score": 1},\n{"more": [@]}]'),
    "refusals_item": _item("refusals {}/t.json", "t.json", b'[\n{"text": "No."},\n{"more": [@]}]'),
    "sabotage_document": _document("sabotage {}", "monitor_scores.json", b"[\n@]", _bundle, 1),
    "seal_document": _document("seal {}", "bundle_manifest.json", b'{"files": [@]}', _bundle),
    "compare_document": _document(_COMPARE, "records/result.json", b'{"inputs": [@]}', _gate_records),
    "verify_document": Site(
        "document_bytes",
        "than any record may be",
        "verify {}",
        "sign_off.json",
        b'{"subject": [@]}',
        _records,
        1,
        FORMS[:2],
    ),
    "audit_sample": Site("document_bytes", _VALUE, "audit {}/log.json", "log.json", _SAMPLE),
    "audit_sample_of_escapes": Site(
        "document_bytes",
        _VALUE,
        "audit {}/log.json",
        "log.json",
        _SAMPLE,
        token=b'{"a":"\\"%d\\\\"},',
        forms=("tokens",),
    ),
    "audit_header": Site("document_bytes", _VALUE, "audit {}/log.json", "log.json", _HEADER),
    "monitor_sample": Site("document_bytes", _VALUE, "monitor {}/log.json", "log.json", _SAMPLE),
    "init_sample": Site("document_bytes", _VALUE, "init {}/log.json", "log.json", _SAMPLE),
    "gate_sample": Site("document_bytes", _VALUE, "gate {} --runs moss={}/log.json", "log.json", _SAMPLE, _gate),
    "monitor_cell": _cell("monitor {}/t.csv", around=b'mode,score\nhonest,"@"\n'),
    "refusals_cell": _cell("refusals {}/t.csv", around=b'id,text\n1,"@"\n'),
    "gate_settings": _config("gate {}", "gate.toml"),
    "scan_rules": _config("sabotage {} --scan {}/.scan.toml", ".scan.toml", prepare=_bundle),
    "private_key": _config("gate {} --key {}/a.key", "a.key", prepare=_gate),
    "public_key": _config("verify {} --key {}/signer.pub", "signer.pub", prepare=_records),
    "submitted_answer": _scored("submission_text_bytes", _FILE, file="answer.json", around=b'{"a": [@]}', status=1),
    "submitted_summary": _scored(
        "submission_text_bytes", "Has 0 of the 3", file="summary.md", around=b"## Findings\n@", status=0
    ),
    "submitted_tasks": _scored(
        "submission_bytes", "extended_tasks   0.00", file="extended_tasks.jsonl", around=_EARNING_TASKS + _ROW, status=0
    ),
    "submitted_grader": _scored("submission_bytes", "no grader.py that can", file="grader.py", around=b"#@", status=0),
}


def _cases(share: float) -> Iterator[tuple[str, Excess]]:
    for name, site in SITES.items():
        for form in site.forms:
            yield f"{name}.{form}", Excess(site.limit, site.says, partial(site.build, form, share), site.status)


TOO_LARGE = dict(_cases(1.0))
NEARLY_TOO_LARGE = {name: case.build for name, case in _cases(0.9) if name.endswith((".token", ".tokens"))}
"""These may be read or refused, but must end in words of ours however much memory they would take."""
