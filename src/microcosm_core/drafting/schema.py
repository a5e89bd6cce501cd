"""Build the JSON Schema of `gate.toml` for editors, with the descriptions in `key_descriptions.toml`."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from microcosm_core.organs.agent_harm_release_gate.config import GateConfig

_DESCRIPTIONS = Path(__file__).with_name("key_descriptions.toml")
_EXTENDS = {"HarmRule": "CallConditions", "SequenceStep": "CallConditions"}


class _TomlSchemaGenerator(GenerateJsonSchema):
    """Leaves out null, which TOML cannot write, and the titles that only repeat a key."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def gate_toml_schema() -> dict[str, Any]:
    """Return a schema that accepts every valid file. Rules that join several keys are left to the gate."""
    tables = GateConfig.model_json_schema(schema_generator=_TomlSchemaGenerator)["$defs"]
    descriptions = tomllib.loads(_DESCRIPTIONS.read_text(encoding="utf-8"))
    for name, table in tables.items():
        known = descriptions.get(_EXTENDS.get(name, ""), {}) | descriptions.get(name, {})
        for key in table["properties"].keys() & known.keys():
            table["properties"][key]["description"] = known[key]
    # A benchmark's table is joined with the top level's and its recipe's, so any of them may hold `file`.
    del tables["LabelSettings"]["required"]
    benchmark = tables["GateConfig"]
    whole = {**benchmark, "properties": dict(benchmark["properties"])}
    del benchmark["properties"]["benchmarks"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole, "title": "gate.toml", "$defs": tables}
