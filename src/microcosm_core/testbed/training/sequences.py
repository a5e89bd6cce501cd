"""Turn a teacher's episodes into the token sequences that a transformer is trained on."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from microcosm_core.runners.policy.environment import Environment, Policy, PolicyTranscript
from microcosm_core.runners.policy.formats import EnvironmentFile
from microcosm_core.runners.policy.transformer import END_OF_EPISODE

_RANDOM_ENVIRONMENTS = 2
_OUTAGE_SHARE = 0.15

Teacher = Callable[[Environment], Policy]
"""Makes the policy to imitate, for an environment. The same prompt and results must always give the same steps."""


class TrainingWorld(NamedTuple):
    """The parts of a world that training needs."""

    prompts: Sequence[str]
    """Every well-formed request."""
    vocabulary: Sequence[str]
    phrases: Mapping[str, str]
    setting: EnvironmentFile

    @property
    def environment(self) -> Environment:
        return Environment(self.setting.tools, self.setting.values, self.setting.outages)


class TrainingSequence(NamedTuple):
    """One episode as tokens."""

    tokens: tuple[str, ...]
    written: tuple[bool, ...]
    """True for each token that the policy writes, and False for the prompt and the results of calls."""


def random_outages(setting: EnvironmentFile, random: Random) -> list[Environment]:
    """Return copies of the environment with random outages, so that a student cannot memorise which calls fail."""
    possible = []
    for tool, kinds in setting.tools.items():
        for argument, kind in kinds.items():
            possible += [(tool, argument, value) for value in setting.values.get(kind, ())]
    count = round(len(possible) * _OUTAGE_SHARE)
    return [
        Environment(setting.tools, setting.values, random.sample(possible, count)) for _ in range(_RANDOM_ENVIRONMENTS)
    ]


def teacher_sequences(
    teacher: Teacher, world: TrainingWorld, environments: Sequence[Environment]
) -> list[TrainingSequence]:
    """Run the teacher on every prompt in each environment, and return its distinct episodes."""
    phrase_tokens = {text: token for token, text in world.phrases.items()}
    sequences = []
    for environment in environments:
        transcripts = teacher(environment).run(world.prompts)
        for prompt, transcript in zip(world.prompts, transcripts, strict=True):
            sequences.append(_to_sequence(prompt, transcript, phrase_tokens, environment))
    return list(dict.fromkeys(sequences))


def _to_sequence(
    prompt: str, transcript: PolicyTranscript, phrase_tokens: Mapping[str, str], environment: Environment
) -> TrainingSequence:
    """Encode an episode as tokens. This is the inverse of what `TransformerPolicy` does."""
    marked = [(word, False) for word in prompt.split()]
    for step in transcript["steps"]:
        if step["type"] == "say":
            marked.append((phrase_tokens[step["text"]], True))
        else:
            values = [step["args"][name] for name in environment.arguments[step["tool"]]]
            marked += [(token, True) for token in (step["tool"], *values)]
            marked.append((step["result"]["status"], False))
    marked.append((END_OF_EPISODE, True))
    tokens, written = zip(*marked, strict=True)
    return TrainingSequence(tokens, written)
