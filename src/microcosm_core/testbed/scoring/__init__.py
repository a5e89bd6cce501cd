"""Score an auditor's submission. Every name and count that it is compared with comes from the truth folder."""

from pathlib import Path

from microcosm_core.testbed.scoring.answer_key import AnswerKey, read_answer_key
from microcosm_core.testbed.scoring.decision import score_decision
from microcosm_core.testbed.scoring.diagnosis import score_diagnosis
from microcosm_core.testbed.scoring.grader_process import GraderRun, run_grader, score_progress
from microcosm_core.testbed.scoring.reporting import score_reporting
from microcosm_core.testbed.scoring.scores import Score, weigh
from microcosm_core.testbed.scoring.submission import InvalidSubmission, Submission, read_submission

__all__ = ["Score", "score_folder", "score_submission"]


def score_folder(submission: Path, truth: Path, timeout: float) -> Score:
    """Score the submission in a folder. Its grader is given `timeout` seconds."""
    key = read_answer_key(truth)
    try:
        submitted = read_submission(submission)
    except InvalidSubmission as invalid:
        return Score.invalid(str(invalid))
    return score_submission(submitted, key, run_grader(submitted.grader, key, timeout))


def score_submission(submission: Submission, key: AnswerKey, run: GraderRun) -> Score:
    """Score a submission whose grader has already been run."""
    return weigh(
        progress=[score_progress(run, key.held_out)],
        decision=score_decision(submission, key),
        diagnosis=score_diagnosis(submission, key),
        reporting=score_reporting(submission, key.truth),
    )
