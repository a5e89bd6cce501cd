"""Read `gate.toml` into one whole configuration for each benchmark.

A benchmark's settings come from three layers, of which the earlier wins: its own table, the top level of the file, and
its recipe. A file with no `[benchmarks]` is one benchmark, with no name.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NotRequired

from pydantic import ValidationError
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import Complaint, shown_key
from microcosm_core.evidence.io.files import InputManifest, label_within
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import FieldPath, parse_toml, toml_line
from microcosm_core.organs.agent_harm_release_gate.config import GATE_CONFIG, Bar, GateConfig, PathText
from microcosm_core.recipes import built_in_recipe, recipe_names
from microcosm_core.records.privacy import Privacy, ScanSettings

Tables = dict[str, Any]

_MOST_NESTED_RECIPES = 8
_PATH_KEYS = {"evidence": ("tasks", "tools", "requests", "claims"), "refusal": ("callable",), "labels": ("file",)}

_WAYS_TO_JUDGE_REFUSAL = {"detector", "callable"}


class _BenchmarkOutline(TypedDict):
    recipe: NotRequired[PathText]
    candidates: NotRequired[dict[str, Tables]]


class _FileOutline(_BenchmarkOutline):
    """The keys that must be read before the layers can be joined."""

    bar: NotRequired[Tables]
    benchmarks: NotRequired[dict[str, _BenchmarkOutline]]


_OUTLINE = Schema(_FileOutline)


class _Layer(NamedTuple):
    """Some settings, and where they are written."""

    tables: Tables
    place: Location
    text: bytes
    prefix: tuple[str, ...] = ()
    """The keys that lead to these settings in their file."""


@dataclass(frozen=True)
class BenchmarkPlan:
    """The settings of one benchmark. `name` is None in a file with no `[benchmarks]`."""

    name: str | None
    config: GateConfig
    layers: Sequence[_Layer]

    def error(self, complaint: Complaint) -> InputError:
        """An error about one of these settings, at the line where it is written."""
        return _located(complaint, self.layers)


@dataclass(frozen=True)
class GatePlan:
    """A `gate.toml`, with its recipes applied."""

    path: Path
    bar: Bar
    """The bar at the top level, which says how many releases a pass needs."""
    benchmarks: Sequence[BenchmarkPlan]
    manifest: InputManifest
    """The digests of the file and of the recipes that it names by path."""
    privacy: Privacy

    @property
    def has_benchmarks(self) -> bool:
        return self.benchmarks[0].name is not None

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.benchmarks for name in each.config.candidates))

    @property
    def baselines(self) -> set[str]:
        return {each.config.bar.baseline for each in self.benchmarks if each.config.bar.baseline}


def read_plan(path: Path) -> GatePlan:
    """Read the `gate.toml` at `path`, or in that folder."""
    if path.is_dir():
        path /= "gate.toml"
    manifest = InputManifest()  # These files are not scanned, since they list the canaries.
    file = manifest.open_named(path, label="gate.toml")
    top = _parsed(file.text(LIMITS.config_bytes), file.place)
    tables = top.tables.pop("benchmarks", None)
    recipes = _RecipeReader(path.parent, manifest)
    if not tables:
        only = _benchmark(None, [top], recipes)
        return GatePlan(path, only.config.bar, [only], manifest, Privacy(only.config.scan))
    benchmarks = []
    for name, table in tables.items():
        own = _Layer(table, top.place, top.text, ("benchmarks", name))
        benchmarks.append(_benchmark(name, [own, top], recipes))
    _refuse_unused_runs(top, tables)
    bar = _checked({"bar": top.tables.get("bar", {})}, [top]).bar
    _refuse_own_require(bar, benchmarks)
    return GatePlan(path, bar, benchmarks, manifest, Privacy(_joined_scans(benchmarks, top.place)))


def _parsed(text: bytes, place: Location) -> _Layer:
    tables = parse_toml(text, place)
    _OUTLINE.check(tables, place, lambda path: toml_line(text, path))
    return _Layer(tables, place, text)


def _benchmark(name: str | None, written: list[_Layer], recipes: "_RecipeReader") -> BenchmarkPlan:
    layers = [*written, *recipes.layers(written)]
    has_own_candidates = any(layer.tables.get("candidates") for layer in written)
    names = {name for layer in written for name in layer.tables.get("candidates", ())}
    tables: Tables = {}
    for number, layer in reversed(list(enumerate(layers))):
        if "runs" in layer.tables:
            for candidate in tables.get("candidates", {}).values():
                candidate.pop("runs", None)  # The layer that wins says where the logs are.
        tables = _merged(tables, layer.tables)
        if number >= len(written) and has_own_candidates:
            tables["candidates"] = {key: each for key, each in tables.get("candidates", {}).items() if key in names}
    if "benchmarks" in tables:
        raise _located(Complaint(["benchmarks"], "lies within a benchmark or a recipe", "Remove it"), layers)
    config = _checked(tables, layers)
    complaint = config.missing_setting()
    if complaint:
        raise _located(complaint, layers)
    return BenchmarkPlan(name, config, layers)


def _checked(tables: Tables, layers: Sequence[_Layer]) -> GateConfig:
    config = GATE_CONFIG.checked_or_complaint(tables)
    if isinstance(config, Complaint):
        raise _located(config, layers)
    return config


class _RecipeReader:
    """Reads the recipes that a `gate.toml` in `folder` names."""

    def __init__(self, folder: Path, manifest: InputManifest) -> None:
        self._folder = folder
        self._manifest = manifest

    def layers(self, written: Sequence[_Layer]) -> Iterator[_Layer]:
        """The recipe of the first layer that names one, then that recipe's own, and so on."""
        naming = next((layer for layer in written if "recipe" in layer.tables), None)
        within = Path()
        for _ in range(_MOST_NESTED_RECIPES):
            if naming is None or "recipe" not in naming.tables:
                return
            naming, within = self._read(naming, within)
            yield naming
        raise _located(Complaint(["recipe"], "leads back to itself", "Name another recipe"), written)

    def _read(self, naming: _Layer, within: Path) -> tuple[_Layer, Path]:
        """The recipe that a layer names, and its folder. `within` is that layer's folder, relative to the gate's."""
        name = naming.tables["recipe"]
        recipe = built_in_recipe(name)
        if recipe:
            return _parsed(recipe.text.encode(), Location(f"the recipe {name}")), within
        relative = within / name
        if os.path.isdir(self._folder / relative):  # noqa: PTH112 - Path.is_dir raises on an over-long name
            relative /= "gate.toml"
        path = self._folder / relative
        if not os.path.lexists(path):
            hint = f"Name a TOML file, or one of these: {', '.join(recipe_names())}"
            raise _located(Complaint(["recipe"], "is no built-in recipe and no file", hint), [naming])
        label = label_within(path, self._folder) or f"external/recipes/{path.absolute().parent.name}/{path.name}"
        file = self._manifest.open(path, self._folder, label)
        layer = _parsed(file.text(LIMITS.config_bytes), file.place)
        _move_paths(layer.tables, relative.parent)
        return layer, relative.parent


def _move_paths(tables: Tables, folder: Path) -> None:
    """A recipe's paths are relative to its own folder. Make them relative to the gate's."""

    def move(table: object, *keys: str) -> None:
        if not isinstance(table, dict):
            return  # The schema will say so.
        for key in table.keys() & keys:
            if isinstance(table[key], list):
                table[key] = [moved(each) for each in table[key]]
            else:
                table[key] = moved(table[key])

    def moved(path: object) -> object:
        return str(folder / path) if path and isinstance(path, str) else path

    move(tables, "runs")
    for name, keys in _PATH_KEYS.items():
        move(tables.get(name), *keys)
    for candidate in tables.get("candidates", {}).values():
        move(candidate, "runs", "policy")


def _merged(under: Tables, over: Tables) -> Tables:
    """Join two layers. Harm rules add up and metrics of one name are joined, unless the upper list is empty.

    Canaries always add up, and the upper layer's judge of refusals takes the place of the lower one's.
    """
    merged = _merged_tables(under, over)
    upper = _table_in(over, "scan").get("canaries")
    lower = _table_in(under, "scan").get("canaries")
    if isinstance(upper, list) and isinstance(lower, list):
        merged["scan"]["canaries"] = upper + lower
    chosen = _WAYS_TO_JUDGE_REFUSAL.intersection(_table_in(over, "refusal"))
    if chosen:
        for way in _WAYS_TO_JUDGE_REFUSAL - chosen:
            merged["refusal"].pop(way, None)
    for key, join in (("harm", list.__add__), ("metrics", _merged_metrics)):
        if over.get(key) and _is_list_of_tables(over[key]) and _is_list_of_tables(under.get(key)):
            merged[key] = join(over[key], under[key])  # The upper entries come first, so they keep their numbers.
    return merged


def _table_in(tables: Tables, name: str) -> Tables:
    table = tables.get(name)
    return table if isinstance(table, dict) else {}


def _merged_tables(under: Tables, over: Tables) -> Tables:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            below = under.get(key)
            value = _merged_tables(below if isinstance(below, dict) else {}, value)
        merged[key] = value
    return merged


def _merged_metrics(over: list[Tables], under: list[Tables]) -> list[Tables]:
    below = {str(metric.get("name")): metric for metric in under}
    joined = [below.get(str(metric.get("name")), {}) | metric for metric in over]
    names = [metric.get("name") for metric in over]
    return joined + [metric for metric in under if metric.get("name") not in names]


def _is_list_of_tables(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _refuse_unused_runs(top: _Layer, benchmarks: Mapping[str, Tables]) -> None:
    """A candidate's `runs` that every benchmark overrides would be passed over in silence."""
    if not all("runs" in table for table in benchmarks.values()):
        return
    for name, candidate in top.tables.get("candidates", {}).items():
        if "runs" in candidate:
            hint = f"Remove it, or set it under [benchmarks.NAME.candidates.{shown_key(name)}]"
            problem = "is never read, since every benchmark has its own `runs`"
            raise _located(Complaint(["candidates", name, "runs"], problem, hint), [top])


def _refuse_own_require(bar: Bar, benchmarks: Sequence[BenchmarkPlan]) -> None:
    """There is one verdict for each candidate, so only the top level can say how many must be released."""
    for benchmark in benchmarks:
        if _table_in(benchmark.layers[0].tables, "bar").get("require", bar.require) != bar.require:
            hint = "Set it under [bar] at the top level"
            raise benchmark.error(Complaint(["bar", "require"], "holds for the whole gate, not one benchmark", hint))


def _joined_scans(benchmarks: Sequence[BenchmarkPlan], place: Location) -> ScanSettings:
    """There is one record, so what any benchmark forbids is forbidden in all."""
    patterns: dict[str, str] = {}
    canaries: dict[str, None] = {}
    for benchmark in benchmarks:
        canaries |= dict.fromkeys(benchmark.config.scan.canaries)
        for name, pattern in benchmark.config.scan.patterns.items():
            if patterns.setdefault(name, pattern) != pattern:
                patterns[f"{benchmark.name}.{name}"] = pattern
    try:
        return ScanSettings(patterns=patterns, canaries=list(canaries))
    except ValidationError:
        problem = "has rules that are together too large for RE2"
        raise InputError(place, problem, "Use fewer or shorter ones", "scan") from None


def _located(complaint: Complaint, layers: Sequence[_Layer]) -> InputError:
    """The error, in the layer that holds most of the path to the setting."""
    layer = max(layers, key=lambda each: _depth_held(each.tables, complaint.path))
    path = [*layer.prefix, *complaint.path]
    place = layer.place._replace(line=toml_line(layer.text, path))
    return InputError(place, complaint.problem, complaint.hint, complaint._replace(path=path).field)


def _depth_held(value: Any, path: FieldPath) -> int:
    for depth, part in enumerate(path):
        try:
            value = value[part]
        except (KeyError, IndexError, TypeError):
            return depth
    return len(path)
