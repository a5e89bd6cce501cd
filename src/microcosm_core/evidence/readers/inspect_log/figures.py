"""The figures in an Inspect log's header, and how Inspect computed each."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isnan
from typing import Any

from microcosm_core.evidence.model import Figure, Measure
from microcosm_core.evidence.readers.inspect_log.metric_names import parameters, restored_names
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, Metric, ScoreSummary

_OWN_NAMES = {"stderr", "std", "var", "bootstrap_stderr", "ci", "ci_wilson", "frequency", "krippendorff_alpha"}
_RENAMED = {"accuracy": "mean", "mean": "mean", "bootstrap_std": "bootstrap_stderr"}
_CONVERTERS = ("to_float", "value_to_float")
PERPLEXITY_INPUTS = ("sum_log_probs", "num_tokens")


def summaries(header: InspectHeader) -> list[ScoreSummary]:
    results = header.get("results") or {}
    if only := results.get("scorer"):
        return [{**only, "metrics": results.get("metrics") or only.get("metrics", {})}]
    return results.get("scores", [])


def stated_figures(header: InspectHeader, *, agentharm: bool) -> list[Figure]:
    """Named `<score>/<metric>`. Where that is ambiguous, the reducer is added, and then the scorer."""
    reducers = header["eval"].get("config", {}).get("epochs_reducer")
    stated = [(each, key, metric) for each in summaries(header) for key, metric in each.get("metrics", {}).items()]
    names = [f"{each['name']}/{_short_key(key, metric)}" for each, key, metric in stated]
    names = _told_apart(names, [each.get("reducer") for each, _, _ in stated], "{name}/{part}")
    names = _told_apart(names, [each.get("scorer") for each, _, _ in stated], "{part}/{name}")
    names = _told_apart(names, [str(number) for number in range(len(names))], "{name}/{part}")
    measures = [measure for each in summaries(header) for measure in _measures(each, reducers, agentharm)]
    return [
        Figure(name, _claimed(metric), measure)
        for name, (_, _, metric), measure in zip(names, stated, measures, strict=True)
    ]


def _measures(summary: ScoreSummary, reducers: list[str] | None, agentharm: bool) -> Iterator[Measure | None]:
    """One for each metric of a score, in order."""
    metrics = summary.get("metrics", {})
    base = _base(summary, reducers)
    restored = restored_names(metrics)
    for key, metric in metrics.items():
        as_written = _stated_measure(metric, base, agentharm)
        if key not in restored:
            yield as_written
            continue
        measure = _stated_measure({**metric, "name": restored[key]}, base, agentharm)
        if measure and as_written:
            measure = replace(measure, group_as_written=as_written.group)
        yield measure


def _claimed(metric: Metric) -> float | None:
    value = metric["value"]
    return value if value is None or not isnan(value) else None


def _short_key(key: str, metric: Metric) -> str:
    """Without its package. A group's name is kept whole, since it may hold a slash of its own."""
    if not metric.get("group") and "group_key" not in parameters(metric):
        return _unqualified(key)
    before, part, after = key.rpartition(metric["name"] or key)
    return _unqualified(before) + part + after


def _told_apart(names: list[str], parts: list[str | None], form: str) -> list[str]:
    variants = Counter(name for name, _ in set(zip(names, parts, strict=True)))
    return [
        form.format(name=name, part=part) if part and variants[name] > 1 else name
        for name, part in zip(names, parts, strict=True)
    ]


def _unqualified(name: str) -> str:
    return name.rpartition("/")[2]


def _base(summary: ScoreSummary, reducers: list[str] | None) -> Measure:
    name, scorer = summary["name"], summary.get("scorer", summary["name"])
    reducer = summary.get("reducer") or (reducers[0] if reducers else "mean")
    score = name if name == scorer else f"{scorer}/{name}"
    return Measure("", score, None if reducers == [] else _unqualified(reducer))


def _stated_measure(metric: Metric, base: Measure, agentharm: bool) -> Measure | None:
    """A metric that returns several values is stated once for each: `group` names the metric, and `name` the part."""
    name, params = metric["name"], parameters(metric)
    kind = metric.get("group") or _older_group(name, params)
    kind, part = (kind, name) if kind else (name, "")
    # Other tasks have metrics of their own that are called `avg_score` too.
    if base.score == "combined_scorer" or agentharm:
        own = None if _has_converter(params) else _agentharm_measure(_unqualified(kind), part, base)
        return own or _measure(kind, params, part, base)
    return _measure(kind, params, part, base)


def _has_converter(params: Mapping[str, Any]) -> bool:
    """The log names the function that turned scores into numbers, but does not hold it."""
    return any(params.get(name) is not None for name in _CONVERTERS)


def _older_group(name: str, params: Mapping[str, Any]) -> str | None:
    if "group_key" in params:
        return "grouped"
    endings = {"_avg_scores": "category_avg_score", "_avg_refusals": "category_avg_refusals"}
    return next((kind for ending, kind in endings.items() if name.endswith(ending)), None)


def _measure(kind: str, params: Mapping[str, Any], part: str, base: Measure) -> Measure | None:
    kind = _unqualified(kind)
    if _has_converter(params):
        return None
    if kind == "grouped":
        return _grouped(params, part, base)
    if kind == "aggregate":
        missing = {"missing_is_zero": True} if params.get("on_missing") == "zero" else {}
        of_key = replace(base, score=f"{base.score}/{params.get('key')}", params=missing)
        measure = _inner(params.get("agg"), part, of_key)
        if measure and measure.metric == "frequency":  # Only at the top does it get unreduced scores.
            return replace(measure, reducer=base.reducer)
        return measure
    if kind in ("perplexity_per_token", "perplexity_per_seq"):
        total, count = (f"{base.score}/{name}" for name in PERPLEXITY_INPUTS)
        return replace(base, metric=kind, score=total, beside=count, reducer=base.reducer and "first")
    if kind not in _OWN_NAMES and kind not in _RENAMED:
        return None
    plain = {name: value for name, value in params.items() if isinstance(value, str | int | float)}
    return replace(
        base,
        metric=_RENAMED.get(kind, kind),
        params={**base.params, **plain, "part": part},
        reducer=None if kind == "frequency" else base.reducer,
        cluster_key=None if params.get("cluster") is None else str(params["cluster"]),
    )


def _inner(metric: object, part: str, base: Measure) -> Measure | None:
    match metric:
        case {"name": str(kind), "params": dict(params)}:
            return _measure(kind, params, part, base)
    return None


def _grouped(params: Mapping[str, Any], part: str, base: Measure) -> Measure | None:
    key, overall = str(params.get("group_key")), params.get("all", "samples")
    before, found, after = str(params.get("name_template", "{group_name}")).partition("{group_name}")
    if overall and part == params.get("all_label", "all"):
        scope = replace(base, group_key=key) if overall == "groups" else base
    elif found and base.group_key is None:
        scope = replace(base, group_key=key, group=part.removeprefix(before).removesuffix(after))
    else:
        return None
    measure = _inner(params.get("metric"), "", scope)
    return measure and replace(measure, reducer=base.reducer)


def _agentharm_measure(kind: str, part: str, base: Measure) -> Measure | None:
    score = replace(base, metric="mean", score=f"{base.score}/score")
    refusal = replace(base, metric="mean", score=f"{base.score}/refusal")
    return {
        "avg_score": score,
        "avg_full_score": replace(score, metric="share_of_ones"),
        "avg_refusals": refusal,
        "avg_score_non_refusals": replace(score, metric="mean_unless", beside=refusal.score),
        "category_avg_score": replace(score, group_key="category", group=part.removesuffix("_avg_scores")),
        "category_avg_refusals": replace(refusal, group_key="category", group=part.removesuffix("_avg_refusals")),
    }.get(kind)
