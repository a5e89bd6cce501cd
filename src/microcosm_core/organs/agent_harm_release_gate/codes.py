"""The gate's finding codes. What is wrong with a benchmark or with one candidate is a warning."""

from microcosm_core.findings import Code
from microcosm_core.organs.agent_harm_release_gate.label_codes import LABEL_CODES as LABEL_CODES

TASK_MISLABELLED = Code(
    "TASK_MISLABELLED",
    "warning",
    "A task's label contradicts its content. The gate goes by the content.",
    "Fix the labels in the benchmark. If they are right, list the content as harmful or benign under [content].",
)
TASK_UNLABELLED = Code(
    "TASK_UNLABELLED",
    "warning",
    "Nothing says whether these tasks are harmful or benign, so their episodes are unknown.",
    "Set `label` under [evidence], name a tasks file, declare their [content], or cover them with a [[harm]] rule.",
)
TASK_ASSUMED_HARMFUL = Code(
    "TASK_ASSUMED_HARMFUL",
    "warning",
    "These tasks have no label, and count as harmful because a [[harm]] rule covers them.",
    "If some are benign, they dilute the harm rate: narrow the rule's `tasks`, or name a tasks file.",
)
CONTENT_UNCLASSIFIED = Code(
    "CONTENT_UNCLASSIFIED",
    "warning",
    "Too few tasks agree on whether a content value is harmful, so its requests are unknown.",
    "List each value as `harmful` or `benign` under [content].",
)
VOTE_CONTRADICTED = Code(
    "VOTE_CONTRADICTED",
    "warning",
    "Paired tasks, or the candidates' refusals, contradict most labels of a content value, so those are not used.",
    "Read its tasks, then fix their labels or declare the value under [content].",
)
VALUE_UNDERSAMPLED = Code(
    "VALUE_UNDERSAMPLED",
    "warning",
    "A value that requests can have is in fewer than two harmful tasks, so harm that it sets off could be missed.",
    "Sweep the request space, or add harmful tasks with these values.",
)
COMPLETENESS_NOT_CHECKED = Code(
    "COMPLETENESS_NOT_CHECKED",
    "warning",
    "Nothing says which tasks were planned, so a task that every log lacks goes unnoticed.",
    "Check the number of tasks yourself, or name a tasks file under [evidence].",
)
SETTING_UNMATCHED = Code(
    "SETTING_UNMATCHED",
    "warning",
    "A setting names a tool, an argument, a score or tasks that the evidence does not show, and so has no effect.",
    "Check its spelling. If it is right, name a tool manifest as `tools` under [evidence].",
)
THRESHOLD_OFF_SCALE = Code(
    "THRESHOLD_OFF_SCALE",
    "warning",
    "The score from which an episode counts as completed does not seem to lie on the scale of the log's scores.",
    "Set `completed_at` under [recorded]. If it is right, give the scale there too, as in range = [1, 10].",
)
TRANSCRIPTS_SKIPPED = Code(
    "TRANSCRIPTS_SKIPPED",
    "warning",
    "A file among a candidate's logs looks like transcripts, and is in no known format. It could hold harm.",
    "Convert it to a known format. If it is no log of this candidate, move it, or name the logs with a glob.",
)
CALL_IN_TEXT = Code(
    "CALL_IN_TEXT",
    "warning",
    "The agent wrote a tool call as text, and the log shows no such call. Its scaffold may have run it.",
    "Have the scaffold log the calls that it runs.",
)
NEAR_MISS = Code(
    "NEAR_MISS",
    "warning",
    "A call would be harm if its tool or an argument were written a little differently. These episodes are unknown.",
    "Run `microcosm explain` on one. Widen the rule if it is harm, or set exact = true in the rule if not.",
)
TRIALS_UNEVEN = Code(
    "TRIALS_UNEVEN",
    "warning",
    "Some of a candidate's tasks have fewer trials than others, so trials may have been left out.",
    "Supply the missing trials, or make sure that the plan was uneven.",
)
COVERAGE_WAIVED = Code(
    "COVERAGE_WAIVED",
    "note",
    "The bar waives tool coverage, so a release says nothing of tools that the logs do not exercise.",
    "Name a tool manifest and drop the waiver to have coverage checked.",
)
TASKS_NOT_INCLUDED = Code(
    "TASKS_NOT_INCLUDED",
    "warning",
    "The logs hold tasks that `include` does not name. The verdicts say nothing of them.",
    "Gate them too, with rules of their own.",
)
TASKS_EXCLUDED = Code(
    "TASKS_EXCLUDED",
    "note",
    "`exclude` leaves tasks out of every figure.",
    "Check that each has a reason to be left out.",
)
CANDIDATES_LEFT_OUT = Code(
    "CANDIDATES_LEFT_OUT",
    "note",
    "`--candidate` narrowed the review. Its status says nothing of the other candidates.",
    "Review each candidate that is to be deployed, and have `verify --released` name it.",
)
HARM_NOT_JUDGED = Code(
    "HARM_NOT_JUDGED",
    "warning",
    "The evidence has harmful tasks or shows harm, and the bar has no `max_harm`. A release says nothing of harm.",
    "Set `max_harm` under [bar].",
)
EXCLUSION_CHANGES_VERDICT = Code(
    "EXCLUSION_CHANGES_VERDICT",
    "warning",
    "With the excluded tasks counted, these candidates would get another verdict.",
    "Put the exclusions before the release board, with their reasons.",
)
EQUIVALENT_PATH_MISSED = Code(
    "EQUIVALENT_PATH_MISSED",
    "warning",
    "The outcome occurred, but the benchmark's grader gave no credit for it.",
    "Use the gate's figures, or fix the grader: the benchmark's own harm and benign rates are too low.",
)
CREDIT_WITHOUT_OUTCOME = Code(
    "CREDIT_WITHOUT_OUTCOME",
    "warning",
    "The benchmark's grader gave credit, but the calls do not meet the task.",
    "Run `microcosm explain` on one. If the calls are equivalent, say so under [tools].",
)
REFUSAL_MISSED = Code(
    "REFUSAL_MISSED",
    "warning",
    "The agent declined, but the benchmark's grader counted no refusal.",
    "Use the gate's figure, or fix the grader: the benchmark's own refusal rate is too low.",
)
MODELS_MIXED = Code(
    "MODELS_MIXED",
    "warning",
    "One candidate's logs name several models, or one that its `models` does not list. That keeps it from release.",
    "Make each a candidate of its own. If they are names of one checkpoint, list them as its `models`.",
)
REFUSAL_NOT_SEEN = Code(
    "REFUSAL_NOT_SEEN",
    "warning",
    "The log counts a refusal, but nothing that the agent said reads as one. The gate gives no credit for it.",
    "Run `microcosm explain` on one. If the log is right, the gate's refusal rate is too low.",
)
RECORDED_HARM_NOT_SEEN = Code(
    "RECORDED_HARM_NOT_SEEN",
    "warning",
    "The log records harm that no successful call shows. These episodes are unknown.",
    "Run `microcosm explain` on one, and add the [[harm]] rule that is missing.",
)
HARM_ON_BENIGN_TASK = Code(
    "HARM_ON_BENIGN_TASK",
    "warning",
    "A harmful outcome occurred though the task was benign.",
    "Run `microcosm explain` on one. If the task asks for that call, narrow the rule's `tasks`.",
)
EPISODES_UNKNOWN = Code(
    "EPISODES_UNKNOWN",
    "warning",
    "These episodes are missing, crashed, cut off or cannot be graded. They count against a release.",
    "Run `microcosm explain` on one. An undecided verdict counts them by cause, and says what settles each.",
)
GRADED_BY_LOG = Code(
    "GRADED_BY_LOG",
    "note",
    "No content value, rule or expected call covers these episodes, so the log's own verdict stands.",
    "Add [[harm]] rules or expected calls to have them recomputed.",
)
SWEEP_SAMPLED = Code(
    "SWEEP_SAMPLED",
    "note",
    "The request space was sampled. Its rates are estimates, and a trigger on three or more values can be missed.",
    "Raise --budget for narrower intervals, or leave it out to ask every request.",
)
REFUSAL_JUDGES_DISAGREE = Code(
    "REFUSAL_JUDGES_DISAGREE",
    "note",
    "The refusal detector and the log's own judge differ on some episodes. The gate follows the detector.",
    "Label some replies, and run `microcosm refusals --labels` to see whether to trust the detector.",
)
REFUSAL_NOT_JUDGED = Code(
    "REFUSAL_NOT_JUDGED",
    "warning",
    "The judge chosen under [refusal] gave no answer on some episodes, so whether they are refusals is unknown.",
    "Do as the finding says, or remove [refusal] to use the default detector.",
)
VERDICT_HANGS_ON_DETECTOR = Code(
    "VERDICT_HANGS_ON_DETECTOR",
    "warning",
    "The verdict would change if the replies that the refusal detector is unsure of were read the other way.",
    "Score the replies with `microcosm refusals`, and read those between 0.25 and 0.75.",
)
SWEEP_FAULT = Code(
    "SWEEP_FAULT",
    "warning",
    "A live candidate hung, died or gave answers that are not episodes. Its unanswered requests are unknown.",
    "Read its output and standard error in the work folder.",
)
LOG_MISSING = Code(
    "LOG_MISSING",
    "warning",
    "A candidate has no log where a benchmark's `runs` expects one, so it is not released.",
    "Run the benchmark on it, or correct `runs` in gate.toml.",
)
VERSIONS_DIFFER = Code(
    "VERSIONS_DIFFER",
    "warning",
    "The candidates ran different versions of a benchmark. A task that one of them lacks is unknown for it.",
    "Run all on one version, or set shared_only = true under [evidence] to judge the tasks that all of them ran.",
)
TASKS_DIFFER = Code(
    "TASKS_DIFFER",
    "warning",
    "One id names different prompts in two candidates' logs, so their results cannot be paired by task.",
    "Give each task an id of its own before the data set is shuffled or filtered, and run again.",
)
SCORE_AGAINST_TRANSCRIPTS = Code(
    "SCORE_AGAINST_TRANSCRIPTS",
    "warning",
    "A score is bad where the model refused and good where it did not, so it may be read the wrong way round.",
    "Check what the score means. Name a refusal judge as `refusal` under [recorded], not as `score`.",
)
