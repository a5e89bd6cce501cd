"""Distil teachers into tiny transformers. Only `model` and `fitting` import PyTorch, which is an extra."""

from microcosm_core.testbed.training.lessons import Course, Teacher
from microcosm_core.testbed.training.students import Progress, Student, train_students

__all__ = ["Course", "Progress", "Student", "Teacher", "train_students"]
