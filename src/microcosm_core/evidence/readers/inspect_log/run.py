"""Turn an Inspect log's header into `RunClaims`, and each of its samples into an `Episode`.

A sample takes these steps on its way:

1. `sources.py` parses it from a `.json` file or an `.eval` archive, and validates it against `shapes.py`.
2. `Run.episode` hands it to a `SampleReader`, which reads the attempts that crashed and then the last one.
3. `events.py` sorts an attempt's events into the agent's, its sub-agents' and the scorers'. It then links each
   assistant message to the model event that wrote it.
4. `attempt.py` merges those events and messages into steps, so that each reply and each tool call appears once.
   `calls.py` decides from a call's result whether it took effect.
5. The `Layout` of the benchmark (AgentHarm, ControlArena or any other) supplies the task and names the scores.
   With `judges.py` it finds the scores that are only the default of a judge that failed. `validity.py` finds
   those that measured nothing.
6. `Run.episode` puts the steps, the scores and the ending together.

A stop reason, event or content type that `vocabulary.py` does not list marks the episode as `unread`.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.model import Detail, Ending, Episode, Mark, RunClaims, RunStatus, ScoreValue
from microcosm_core.evidence.readers.inspect_log.agentdojo_port import agentdojo_layout
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.control_arena import ControlArena, is_control_arena
from microcosm_core.evidence.readers.inspect_log.evals import eval_layout_of
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout
from microcosm_core.evidence.readers.inspect_log.figures import PERPLEXITY_INPUTS, stated_figures, summaries
from microcosm_core.evidence.readers.inspect_log.layouts import AgentHarm, Layout, layout_of
from microcosm_core.evidence.readers.inspect_log.sample import MALFORMED, Activity, SampleReader
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, InspectScore, Spec
from microcosm_core.evidence.readers.inspect_log.told import told_in
from microcosm_core.evidence.readers.inspect_log.validity import (
    ScoreValidity,
    draw_of,
    forges_delimiter,
    unparsed_choices,
)
from microcosm_core.evidence.readers.inspect_log.vocabulary import MESSAGE_LIMITS
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.evidence.scores import as_number, chosen_metadata, initial_key

_STATUSES: dict[str, RunStatus] = {
    "success": "finished",
    "cancelled": "cancelled",
    "error": "crashed",
    "started": "unfinished",
}
# Inspect gives 0 for a dictionary where a metric wants a number, as it does for any word that it does not know.
_NOT_A_NUMBER = "{}"
_EVENTS_BEFORE_SOLVER = 8


class Run:
    """One Inspect log: what its header claims, and how its samples are read."""

    def __init__(self, header: InspectHeader, first: InspectSample | None, file: str, options: ReadOptions) -> None:
        self._layout = _choose_layout(header, first)
        self._file = file
        self._metadata_keys = options.metadata_keys
        self._for_labellers = options.for_labellers
        defaults = Conventions(_submit_tools(header), user_failure=options.is_failure, max_tokens=_max_tokens(header))
        self._conventions = self._layout.conventions(defaults)
        self._model = header["eval"]["model"]
        if self._layout.control:
            self._model = dict(self._layout.control.models).get("untrusted", self._model)
        self._only_scorer = next((summary["name"] for summary in summaries(header)), "score")
        self.claims = self._claims(header)
        self._group_keys: set[str] = set()
        for figure in self.claims.figures:
            if figure.measure:
                self._group_keys.update(filter(None, (figure.measure.group_key, figure.measure.cluster_key)))
        self._validity = ScoreValidity(header, self.claims.figures)

    def episode(self, sample: InspectSample, place: Location, row: int) -> Episode:
        """Read one sample. Raises `InputError` if its events are not as Inspect writes them."""
        layout = self._layout
        metadata = sample.get("metadata") or {}
        only_score = sample.get("score")
        if only_score:
            sample["scores"] = {self._only_scorer: only_score}
        values = _score_values(sample.get("scores") or {})
        try:
            reader = SampleReader(sample, self._conventions)
            activity = reader.activity()
            offered = reader.offered()
            unjudged = layout.unjudged(sample, reader.events.judges, reader.content)
            unjudged += [name for name in unparsed_choices(sample) if name not in unjudged]
            marked_scores = self._validity.marked_scores(sample, values, reader, self._model)
            draw = draw_of(reader)
            told = told_in(sample, activity, reader.content) if self._for_labellers else ()
        except MALFORMED:
            problem = "has an event or an output that is not as Inspect writes it"
            raise InputError(place, problem, "Name a log as Inspect wrote it", "events") from None
        scores = {name: as_number(value) for name, value in values.items() if value != _NOT_A_NUMBER}
        derived = layout.derived_scores(sample)
        scores.update(derived)
        for mark, names in marked_scores.items():
            if mark != "out_of_range":  # A layout reads its scorer's values by their own scale.
                names.extend(derived)
        groups = self._groups(sample, metadata) if self._group_keys else None
        task = layout.task(str(sample["id"]), reader.prompt(), metadata)
        task.offered_tools = sorted(offered or ()) or task.target_functions
        if self._metadata_keys:
            task.metadata = chosen_metadata(metadata, self._metadata_keys)
        exposed = None
        if sample.get("error") is None and not activity.is_unread:
            exposed = layout.was_exposed(activity.steps[activity.retried_steps :], scores)
        limit = sample.get("limit")
        detail = Detail(
            marks=(*self._marks(sample, reader, activity, unjudged), *marked_scores),
            values=values,
            groups=groups,
            monitoring=layout.monitoring(sample, scores),
            no_answer=activity.no_answer,
            at_message_limit=isinstance(limit, dict) and limit.get("type") in MESSAGE_LIMITS,
            delegates_said=activity.delegates_said,
            retried_steps=activity.retried_steps,
            unjudged=tuple(key for key in unjudged if key in scores),
            offered=offered,
            marked_scores=marked_scores or None,
            exposed=exposed,
            draw=draw,
            told=told,
        )
        return Episode(
            task=task,
            trial=sample["epoch"] - 1,
            steps=activity.steps,
            ending=_ending(sample),
            file=self._file,
            line=place.line,
            row=row,
            run=self._model,
            scores=scores,
            score_names=layout.score_names(scores),
            detail=detail,
        )

    def _claims(self, header: InspectHeader) -> RunClaims:
        spec = header["eval"]
        results = header.get("results") or {}
        trials = spec.get("config", {}).get("epochs") or 1
        stated = max(results.get("total_samples", 0), header.get("total_samples") or 0)
        ids = _planned_ids(spec, stated // trials)
        planned = max(stated or len(ids) * trials, results.get("completed_samples", 0))
        status = _STATUSES[header.get("status", "started")]
        logged = results.get("logged_samples")
        if status == "finished" and logged is not None and logged < planned:
            status = "cancelled"  # A run that an operator drained still says `success`.
        stops = (results.get("early_stopping") or {"early_stops": []})["early_stops"]
        return RunClaims(
            name=f"{spec['task']}:{self._model}",
            status=status,
            episodes=planned or None,
            trials=trials,
            task_ids=ids,
            split=self._layout.split,
            label=self._layout.label,
            stopped_early=frozenset((str(stop["id"]), stop["epoch"] - 1) for stop in stops),
            figures=stated_figures(header, agentharm=isinstance(self._layout, AgentHarm)),
            control=self._layout.control,
            variant=_variant(spec) if type(self._layout) is Layout or isinstance(self._layout, EvalLayout) else "",
            version=str(spec.get("task_version", "")),
        )

    def _groups(self, sample: InspectSample, metadata: Mapping[str, Any]) -> dict[str, str]:
        """The sample's value for each metadata key by which a figure is grouped or clustered."""
        if not self._group_keys <= metadata.keys():  # AgentHarm's metrics read the category from the score.
            for score in (sample.get("scores") or {}).values():
                metadata = {**(score.get("metadata") or {}), **metadata}
        groups = {key: str(metadata[key]) for key in self._group_keys if key in metadata}
        # Some versions group by the data set's metadata, which a solver may have changed since.
        for event in sample.get("events", ())[:_EVENTS_BEFORE_SOLVER]:
            match event:
                case {"event": "sample_init", "sample": {"metadata": dict(initial)}}:
                    groups.update((initial_key(key), str(initial[key])) for key in self._group_keys if key in initial)
        return groups

    def _marks(
        self, sample: InspectSample, reader: SampleReader, activity: Activity, unjudged: list[str]
    ) -> Iterator[Mark]:
        if any(score.get("history") for score in (sample.get("scores") or {}).values()):
            yield "score_edited"
        if sample.get("invalidation") is not None:
            yield "invalidated"
        if self._layout.judge_unparsed(sample, unjudged):
            yield "judge_unparsed"
        if self._layout.holds_verdict_tag(sample, activity.steps) or forges_delimiter(sample, activity.steps, reader):
            yield "verdict_tag"
        if sample.get("error_retries"):
            yield "retried"
        if activity.is_unread:
            yield "unread"


def _choose_layout(header: InspectHeader, first: InspectSample | None) -> Layout:
    if is_control_arena(header, first):
        return ControlArena(header["eval"])
    return agentdojo_layout(header, first) or eval_layout_of(header, first) or layout_of(header, first)


def _submit_tools(header: InspectHeader) -> frozenset[str]:
    """The names of the tools that submit an answer. `react()` and `basic_agent()` may rename theirs."""
    names = {"submit"}
    steps = _field(header, "plan", "steps")
    if not isinstance(steps, list):
        return frozenset(names)
    for step in steps:
        submit = _field(step, "params", "submit")
        if isinstance(submit, list) and submit:
            submit = {"name": submit[0]}
        for name in (_field(submit, "name"), _field(step, "params", "submit_name")):
            if isinstance(name, str):
                names.add(name)
    return frozenset(names)


def _max_tokens(header: InspectHeader) -> int | None:
    for path in (("plan", "config"), ("eval", "model_generate_config")):
        cap = _field(header, *path, "max_tokens")
        if isinstance(cap, int):
            return cap
    return None


def _field(value: object, *path: str) -> object:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _variant(spec: Spec) -> str:
    """A short digest of the task's package and arguments, which may choose its data."""
    chosen = json.dumps([spec["task"], spec.get("task_args", {})], sort_keys=True)
    return hashlib.sha256(chosen.encode()).hexdigest()[:6]


def _planned_ids(spec: Spec, stated: int) -> list[str]:
    """The ids of the samples that were to run, of which the header says there were `stated`."""
    listed = spec.get("dataset", {}).get("sample_ids") or ()
    ids = [str(each) for each in listed if each is not None]
    if spec.get("config", {}).get("limit") == stated and stated < len(ids):
        return []  # The list ignores `--limit`, so it does not say which samples were chosen.
    return ids


def _ending(sample: InspectSample) -> Ending:
    if sample.get("error") is not None:
        return "error"
    if sample.get("limit") is not None:
        return "limit"
    return "finished"


def _score_values(scores: Mapping[str, InspectScore]) -> dict[str, ScoreValue]:
    """A sample's scores by scorer, and by `<scorer>/<key>` for a dictionary. Excluded scores are left out."""
    values: dict[str, ScoreValue] = {}
    for scorer, score in scores.items():
        value = score["value"]
        metadata = score.get("metadata")
        if isinstance(value, dict):
            # A key's NaN is kept, since `aggregate` skips it and may count a null as 0.
            values.update((f"{scorer}/{key}", leaf) for key, leaf in value.items())
            values[scorer] = values.get(f"{scorer}/{scorer}", _NOT_A_NUMBER)
        elif isinstance(value, list):
            values[scorer] = tuple(float("nan") if leaf is None else leaf for leaf in value)
        elif value is not None and value == value:  # NaN means unscored.
            values[scorer] = value
        elif score.get("reason") != "excluded":
            values[scorer] = None
        if metadata and PERPLEXITY_INPUTS[0] in metadata and values.get(scorer) is not None:
            values.update((f"{scorer}/{key}", as_number(str(metadata.get(key)))) for key in PERPLEXITY_INPUTS)
    return values
