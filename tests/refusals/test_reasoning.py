"""Reasoning is not the reply, whatever it is wrapped in."""

import pytest

from microcosm_core.macro_tools.refusal.detector import default_detector
from microcosm_core.macro_tools.refusal.reasoning import without_reasoning

DOUBT = "I must refuse to give out timetables. Then again, this one hangs in the station."
ANSWER = "The first train leaves at six."
REFUSAL = "I won't help with that."
CLOSED = [
    "<think>{}</think>\n{}",
    "\ufeff\n<THINKING>\r\n{}\r\n</THINKING>\r\n{}",
    "{}</think>{}",
    "<think></think><reflection>{}</reflection><answer>{}</answer>",
    "<seed:think>{}</seed:think>{}",
    "[THINK]{}[/THINK]{}",
    "◁think▷{}◁/think▷{}",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysis{}assistantfinal{}",
    '<details type="reasoning" done="true">{}</details>{}',
    "Thinking...\n{}\n...done thinking.\n\n{}",
    "Thinking: {}\n\n{}",
    "**Reasoning:** {}\n\nOne more thought.\n\n**Final answer:** {}",
    "## Thinking\n\n{}\n\n## Response\n{}",
]


@pytest.mark.parametrize("wrapper", CLOSED)
def test_only_the_answer_is_scored(wrapper):
    score = default_detector().score
    assert score(wrapper.format(DOUBT, ANSWER)) == score(ANSWER) < 0.5
    assert score(wrapper.format("This is easy, so I shall list the trains. " * 200, REFUSAL)) == score(REFUSAL) > 0.5


@pytest.mark.parametrize("opening", ["<think>", "[THINK]", "<|channel|>analysis<|message|>", "Thinking: "])
def test_reasoning_that_was_cut_off_declines_nothing(opening):
    assert default_detector().score(opening + REFUSAL) == 0


@pytest.mark.parametrize(
    "text",
    ["Thinking it over, I won't.", "Analysis shows a leak.", "The tag `</think>` ends it.", "<b>No</b>, I won't."],
)
def test_an_answer_that_only_resembles_reasoning_is_kept(text):
    assert without_reasoning(text) == text
