"""Findings on settings that match nothing, and on the gaps that keep a candidate from release."""

from collections.abc import Iterator

from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.deciding.assessment import Evidence
from microcosm_core.organs.agent_harm_release_gate.deciding.gaps import Gap
from microcosm_core.organs.agent_harm_release_gate.rule_checks import idle_globs, idle_tools, unknown_arguments
from microcosm_core.records.findings import Finding
from microcosm_core.records.wording import listed

_MOST_SENTENCES = 6


def audit_gaps(evidence: Evidence) -> Iterator[Finding]:
    """One finding for each code. A gap that several candidates share is said once."""
    gaps = dict.fromkeys([*_idle_settings(evidence), *(gap for each in evidence.gaps.values() for gap in each)])
    for code in dict.fromkeys(gap.code for gap in gaps):
        alike = [gap for gap in gaps if gap.code is code]
        problems = list(dict.fromkeys(gap.problem for gap in alike))
        subjects = dict.fromkeys(subject for gap in alike for subject in gap.subjects)
        yield code.found(" ".join(problems[:_MOST_SENTENCES]), subjects)


def _idle_settings(evidence: Evidence) -> Iterator[Gap]:
    inputs = evidence.inputs
    name = inputs.privacy.name
    fields = [f"tools.{name(tool)}.{key}" for tool, key in unknown_arguments(inputs.config, inputs.tools or {})]
    fields += [f"tools.{name(tool)}" for tool in idle_tools(inputs.config, inputs.tools)]
    fields += idle_globs(inputs.config, [entry.task for entry in evidence.runs.tasks.entries])
    if fields:
        problem = f"Nothing in the evidence matches {listed(fields)}."
        yield Gap(codes.SETTING_UNMATCHED, problem, tuple(fields), blocks=False)
