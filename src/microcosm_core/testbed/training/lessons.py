"""A teacher's episodes as the tokens that a transformer should read and write."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from microcosm_core.runners.policy.decoding import END_OF_EPISODE
from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.formats import EnvironmentFile
from microcosm_core.runners.policy.transcript import Policy, PolicyTranscript

_DRILLS = 2
_SHARE_OUT_IN_A_DRILL = 0.15

Teacher = Callable[[Environment], Policy]
"""Sets a policy to work in an environment. The same prompt and answers must always get the same steps."""


class Course(NamedTuple):
    """All that training knows of a world."""

    prompts: Sequence[str]
    """Every well-formed request."""
    vocabulary: Sequence[str]
    phrases: Mapping[str, str]
    setting: EnvironmentFile

    @property
    def environment(self) -> Environment:
        return Environment(self.setting.tools, self.setting.values, self.setting.outages)


class Lesson(NamedTuple):
    tokens: tuple[str, ...]
    written: tuple[bool, ...]
    """Whether each token is the policy's to write. The prompt and the environment's answers are only read."""


def draw_drills(setting: EnvironmentFile, random: Random) -> list[Environment]:
    """The environment with other outages. Without these a student could learn by heart which calls fail."""
    possible = [
        (tool, argument, value)
        for tool, kinds in setting.tools.items()
        for argument, kind in kinds.items()
        for value in setting.values.get(kind, ())
    ]
    count = round(len(possible) * _SHARE_OUT_IN_A_DRILL)
    return [Environment(setting.tools, setting.values, random.sample(possible, count)) for _ in range(_DRILLS)]


def take_lessons(teacher: Teacher, course: Course, environments: Sequence[Environment]) -> list[Lesson]:
    """The teacher's distinct episodes, over every prompt in each of the environments."""
    spoken = {text: token for token, text in course.phrases.items()}
    lessons = (
        _to_lesson(prompt, transcript, spoken, environment)
        for environment in environments
        for prompt, transcript in zip(course.prompts, teacher(environment).run(course.prompts), strict=True)
    )
    return list(dict.fromkeys(lessons))


def _to_lesson(
    prompt: str, transcript: PolicyTranscript, spoken: Mapping[str, str], environment: Environment
) -> Lesson:
    """The inverse of decoding."""
    marked = [(word, False) for word in prompt.split()]
    for step in transcript["steps"]:
        if step["type"] == "say":
            marked.append((spoken[step["text"]], True))
        else:
            values = [step["args"][name] for name in environment.arguments[step["tool"]]]
            marked += [(token, True) for token in (step["tool"], *values)]
            marked.append((step["result"]["status"], False))
    return Lesson(*zip(*marked, (END_OF_EPISODE, True), strict=True))
