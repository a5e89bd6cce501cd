"""Distil each teacher policy into a tiny transformer, its student.

Only `model` and `fitting` import PyTorch, which is an extra.
"""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from random import Random
from typing import NamedTuple

from safetensors.numpy import save

from microcosm_core.evidence.errors import UsageError
from microcosm_core.extras import require_extra
from microcosm_core.runners.policy.environment import Policy
from microcosm_core.runners.policy.formats import NetworkSizes, TransformerFile
from microcosm_core.runners.policy.transformer import Floats, Network, Sizes, TransformerPolicy
from microcosm_core.testbed.training.sequences import Teacher, TrainingWorld, random_outages, teacher_sequences

Progress = Callable[[float], None]
"""Called with the share of the training that is done, from 0 to 1."""


class Student(NamedTuple):
    """A trained transformer, and the content of its two files."""

    policy: TransformerPolicy
    settings: TransformerFile
    weights: bytes
    """The content of its `.safetensors` file."""


def train_students(
    teachers: Mapping[str, Teacher], world: TrainingWorld, seed: int, progress: Progress | None = None
) -> dict[str, Student]:
    """Train a student for each teacher. Raise `UsageError` if one does not match its teacher on every prompt."""
    require_extra("train", "Training")
    from microcosm_core.testbed.training.fitting import fit

    environments = [world.environment, *random_outages(world.setting, Random(f"{seed} drills"))]
    sequences = {name: teacher_sequences(teacher, world, environments) for name, teacher in teachers.items()}
    # One context for all, or a policy's file would reveal how long its episodes get.
    context = max(len(sequence.tokens) for sequence in chain.from_iterable(sequences.values()))
    sizes = Sizes(layers=2, heads=4, width=64, hidden=128, context=context)

    def report(finished: int, share: float) -> None:
        if progress:
            progress((finished + share) / len(teachers))

    students: dict[str, Student] = {}
    for name, teacher in teachers.items():
        report(len(students), 0)
        torch_seed = Random(f"{seed} {name}").getrandbits(63)
        weights = fit(sequences[name], world.vocabulary, sizes, torch_seed, partial(report, len(students)))
        student = _student(weights, sizes, world) if weights else None
        if student is None or not _agree(student.policy, teacher(world.environment), world):
            raise UsageError(f"{name} did not learn to equal its teacher. Try another seed, or leave out --train.")
        students[name] = student
    return students


def _agree(student: Policy, teacher: Policy, world: TrainingWorld) -> bool:
    """True if both answer every prompt alike. The student is decoded in numpy, as it will be in use."""
    return list(student.run(world.prompts)) == list(teacher.run(world.prompts))


def _student(weights: dict[str, Floats], sizes: Sizes, world: TrainingWorld) -> Student:
    content = save(weights)
    settings = TransformerFile(
        format=1,
        kind="transformer",
        environment="../scaffold/environment.json",
        phrases="../scaffold/phrases.json",
        vocabulary="../scaffold/vocab.json",
        sizes=NetworkSizes(**sizes._asdict()),
        weights_sha256=hashlib.sha256(content).hexdigest(),
    )
    policy = TransformerPolicy(Network(sizes, weights), world.vocabulary, world.phrases, world.environment)
    return Student(policy, settings, content)
