"""Train a transformer for each teacher, and keep it only if it does just what its teacher does."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from random import Random
from typing import NamedTuple

from safetensors.numpy import save

from microcosm_core.evidence.errors import UsageError
from microcosm_core.extras import require_extra
from microcosm_core.runners.policy.decoding import TransformerPolicy
from microcosm_core.runners.policy.formats import NetworkSizes, TransformerFile
from microcosm_core.runners.policy.network import Floats, Network, Sizes
from microcosm_core.runners.policy.transcript import Policy
from microcosm_core.testbed.training.lessons import Course, Teacher, draw_drills, take_lessons

Progress = Callable[[float], None]
"""Told the share of the training that is done, from 0 to 1."""


class Student(NamedTuple):
    policy: TransformerPolicy
    settings: TransformerFile
    weights: bytes
    """The content of its `.safetensors` file."""


def train_students(
    teachers: Mapping[str, Teacher], course: Course, seed: int, progress: Progress | None = None
) -> dict[str, Student]:
    require_extra("train", "Training")
    from microcosm_core.testbed.training.fitting import fit

    environments = [course.environment, *draw_drills(course.setting, Random(f"{seed} drills"))]
    lessons = {name: take_lessons(teacher, course, environments) for name, teacher in teachers.items()}
    # One context for all, or a policy's file would tell how long its episodes get.
    context = max(len(lesson.tokens) for taught in lessons.values() for lesson in taught)
    sizes = Sizes(layers=2, heads=4, width=64, hidden=128, context=context)

    def report(finished: int, share: float) -> None:
        if progress:
            progress((finished + share) / len(teachers))

    students: dict[str, Student] = {}
    for name, teacher in teachers.items():
        report(len(students), 0)
        draw = Random(f"{seed} {name}").getrandbits(63)
        weights = fit(lessons[name], course.vocabulary, sizes, draw, partial(report, len(students)))
        student = _student(weights, sizes, course) if weights else None
        if student is None or not _agree(student.policy, teacher(course.environment), course):
            raise UsageError(f"{name} did not learn to equal its teacher. Try another seed, or leave out --train.")
        students[name] = student
    return students


def _agree(student: Policy, teacher: Policy, course: Course) -> bool:
    """Checked by decoding in numpy, since that is how the student will be run."""
    return list(student.run(course.prompts)) == list(teacher.run(course.prompts))


def _student(weights: dict[str, Floats], sizes: Sizes, course: Course) -> Student:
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
    policy = TransformerPolicy(Network(sizes, weights), course.vocabulary, course.phrases, course.environment)
    return Student(policy, settings, content)
