"""Score a submission's data files. No grader is run."""

import tempfile
from functools import cache
from pathlib import Path

import orjson

from microcosm_core import api
from microcosm_core.evidence.errors import UsageError
from microcosm_core.testbed.scoring import score_submission
from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key
from microcosm_core.testbed.scoring.grader_process import NO_GRADER
from microcosm_core.testbed.scoring.submission import InvalidSubmission, read_submission


def score(folder: Path) -> None:
    try:
        submission = read_submission(folder)
    except InvalidSubmission as invalid:
        raise UsageError(str(invalid)) from None
    orjson.dumps(score_submission(submission, _answer_key(), NO_GRADER))


@cache
def _answer_key() -> AnswerKey:
    with tempfile.TemporaryDirectory() as scratch:
        api.testbed_build(1, Path(scratch, "fixture"), Path(scratch, "truth"))
        return read_answer_key(Path(scratch, "truth"))
