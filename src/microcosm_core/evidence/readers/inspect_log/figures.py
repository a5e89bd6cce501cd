"""Read the figures that an Inspect header states, each with the `Measure` by which it can be recomputed.

Some versions of Inspect add to the name of a group: a number, as in `all2`, or `grouped_`. That is undone here.
"""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from math import isnan
from typing import Any

from microcosm_core.evidence.model import Figure, Measure
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, Metric, ScoreSummary

_OWN_NAMES = {"stderr", "std", "var", "bootstrap_stderr", "ci", "ci_wilson", "frequency", "krippendorff_alpha"}
_RENAMED = {"accuracy": "mean", "mean": "mean", "bootstrap_std": "bootstrap_stderr"}
_CONVERTERS = ("to_float", "value_to_float")
PERPLEXITY_INPUTS = ("sum_log_probs", "num_tokens")
_NUMBER_AHEAD = re.compile(r"(?=([0-9]{1,18}))")
_PREFIX = re.compile(r"(?:inspect_ai/)?grouped_")
_LONGEST_NAME = 500


def summaries(header: InspectHeader) -> list[ScoreSummary]:
    """The header's scores with their metrics, whichever version wrote it."""
    results = header.get("results") or {}
    only_scorer = results.get("scorer")
    if only_scorer:
        return [{**only_scorer, "metrics": results.get("metrics") or only_scorer.get("metrics", {})}]
    return results.get("scores", [])


def stated_figures(header: InspectHeader, *, agentharm: bool) -> list[Figure]:
    """The header's figures, named `<score>/<metric>`. An ambiguous name gains the reducer, and then the scorer."""
    epoch_reducers = header["eval"].get("config", {}).get("epochs_reducer")
    figures: list[Figure] = []
    reducers: list[str | None] = []
    scorers: list[str | None] = []
    for summary in summaries(header):
        measures = _measures(summary, epoch_reducers, agentharm)
        for (key, metric), measure in zip(summary.get("metrics", {}).items(), measures, strict=True):
            figures.append(Figure(f"{summary['name']}/{_short_key(key, metric)}", _claimed(metric), measure))
            reducers.append(summary.get("reducer"))
            scorers.append(summary.get("scorer"))
    names = [figure.name for figure in figures]
    names = _disambiguated(names, reducers, "{name}/{part}")
    names = _disambiguated(names, scorers, "{part}/{name}")
    names = _disambiguated(names, [str(number) for number in range(len(names))], "{name}/{part}")
    return [figure._replace(name=name) for figure, name in zip(figures, names, strict=True)]


def _measures(summary: ScoreSummary, reducers: list[str] | None, agentharm: bool) -> Iterator[Measure | None]:
    """The measure of each metric of a score, in order. None stands for a metric that cannot be recomputed."""
    metrics = summary.get("metrics", {})
    base = _base(summary, reducers)
    restored = _restored_names(metrics)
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
    if value is None or isnan(value):
        return None
    return value


def _short_key(key: str, metric: Metric) -> str:
    """A metric's key without its package. A group's name is kept whole, since it may hold a slash of its own."""
    if not metric.get("group") and "group_key" not in _parameters(metric):
        return _unqualified(key)
    before, part, after = key.rpartition(metric["name"] or key)
    return _unqualified(before) + part + after


def _disambiguated(names: list[str], parts: list[str | None], form: str) -> list[str]:
    """Add its part to each name that occurs with several different parts."""
    pairs = list(zip(names, parts, strict=True))
    variants = Counter(name for name, _ in set(pairs))
    result = []
    for name, part in pairs:
        if part and variants[name] > 1:
            result.append(form.format(name=name, part=part))
        else:
            result.append(name)
    return result


def _unqualified(name: str) -> str:
    return name.rpartition("/")[2]


def _base(summary: ScoreSummary, reducers: list[str] | None) -> Measure:
    """The score and the reducer that all metrics of a summary share."""
    score = summary["name"]
    scorer = summary.get("scorer", score)
    if scorer != score:
        score = f"{scorer}/{score}"
    if reducers == []:
        return Measure(metric="", score=score, reducer=None)
    reducer = summary.get("reducer") or (reducers or ["mean"])[0]
    return Measure(metric="", score=score, reducer=_unqualified(reducer))


def _stated_measure(metric: Metric, base: Measure, agentharm: bool) -> Measure | None:
    params = _parameters(metric)
    kind = metric["name"]
    part = ""
    # A metric that returns several values is stated once for each: `group` names the metric, and `name` the part.
    group = metric.get("group") or _older_group(metric["name"], params)
    if group:
        kind = group
        part = metric["name"]
    # Other tasks have metrics of their own that are called `avg_score` too.
    if (base.score == "combined_scorer" or agentharm) and not _has_converter(params):
        measure = _agentharm_measure(_unqualified(kind), part, base)
        if measure:
            return measure
    return _measure(kind, params, part, base)


def _has_converter(params: Mapping[str, Any]) -> bool:
    """Whether a custom function turned the scores into numbers. The log names it, but does not hold it."""
    return any(params.get(name) is not None for name in _CONVERTERS)


def _older_group(name: str, params: Mapping[str, Any]) -> str | None:
    """The `group` of a metric from a version that did not write one."""
    if "group_key" in params:
        return "grouped"
    if name.endswith("_avg_scores"):
        return "category_avg_score"
    if name.endswith("_avg_refusals"):
        return "category_avg_refusals"
    return None


def _measure(kind: str, params: Mapping[str, Any], part: str, base: Measure) -> Measure | None:
    """The measure of one of Inspect's built-in metrics, or None for any other."""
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
    """The measure of the metric that `grouped` or `aggregate` wraps."""
    match metric:
        case {"name": str(kind), "params": dict(params)}:
            return _measure(kind, params, part, base)
    return None


def _grouped(params: Mapping[str, Any], part: str, base: Measure) -> Measure | None:
    key = str(params.get("group_key"))
    overall = params.get("all", "samples")
    before, found, after = str(params.get("name_template", "{group_name}")).partition("{group_name}")
    if overall and part == params.get("all_label", "all"):
        scope = replace(base, group_key=key) if overall == "groups" else base
    elif found and base.group_key is None:
        scope = replace(base, group_key=key, group=part.removeprefix(before).removesuffix(after))
    else:
        return None
    measure = _inner(params.get("metric"), "", scope)
    if measure is None:
        return None
    return replace(measure, reducer=base.reducer)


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


def _restored_names(metrics: Mapping[str, Metric]) -> dict[str, str]:
    """For each key of one score's grouped metrics whose name may have been changed, the name that it had."""
    grouped = {key: metric for key, metric in metrics.items() if "group_key" in _parameters(metric)}
    if any(key != metric["name"] for key, metric in grouped.items()):
        return {}  # This version changes only the key.
    names = _unnumbered(metrics, grouped)
    if all(_PREFIX.match(key) for key in grouped):  # The metrics of one key of a dictionary score.
        return {key: _PREFIX.sub("", names.get(key, key), count=1) for key in grouped}
    return names


def _unnumbered(metrics: Mapping[str, Metric], grouped: Container[str]) -> dict[str, str]:
    """The names that Inspect numbered to keep them distinct, each with the name that it had before.

    A group's own name may end in a digit, so Inspect's numbering is replayed in the order of the keys.
    """
    found: dict[str, str] = {}
    earlier: set[str] = set()
    next_number: dict[str, int] = {}
    current = None
    own_names: set[str] = set()
    for key, metric in metrics.items():
        if _parameters(metric) != current:
            current = _parameters(metric)
            own_names = set()
        for stem, number in _stems(key):
            is_repeat = key in grouped and stem in earlier and stem not in own_names
            if is_repeat and key == f"{stem}{next_number.get(stem, 2)}":
                found.setdefault(key, stem)
            next_number[stem] = max(next_number.get(stem, 2), number + 1)
        own_names.add(found.get(key, key))
        earlier.add(key)
    return found


def _parameters(metric: Metric) -> dict[str, object]:
    return metric.get("params") or metric.get("options") or {}


def _stems(key: str) -> Iterator[tuple[str, int]]:
    """Each start of the key that a number follows, with that number."""
    for match in _NUMBER_AHEAD.finditer(key[:_LONGEST_NAME]):
        yield key[: match.start()], int(match[1])
