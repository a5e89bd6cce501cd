"""A replay's process can hang, crash or leave others behind, and the next starts afresh."""

import os
import random
import select
import signal
import subprocess
import time

import numpy as np
import pytest

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying import isolation
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.isolation import run_isolated
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import CRASHED, TIMED_OUT


def ignore_interrupts(scratch):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    time.sleep(600)


@pytest.mark.parametrize(
    ("job", "seconds", "answer"),
    [
        (lambda scratch: [True, None], 60, [True, None]),
        (lambda scratch: 1 / 0, 60, CRASHED),
        (lambda scratch: os.kill(os.getpid(), signal.SIGKILL), 60, CRASHED),
        (lambda scratch: time.sleep(600), 0.1, TIMED_OUT),
        (ignore_interrupts, 0.1, TIMED_OUT),
    ],
)
def test_a_job_gives_its_answer_or_the_reason_for_none(job, seconds, answer):
    assert run_isolated(job, seconds, 0.1) == answer


def test_a_job_leaves_no_memory_no_file_and_no_process():
    seen = []
    reader, writer = os.pipe()

    def job(scratch):
        seen.append(1)
        subprocess.Popen(["sleep", "600"], pass_fds=[writer])
        return len(seen), str(scratch)

    answers = [run_isolated(job, 60, 1) for _ in range(2)]
    os.close(writer)
    assert [(count, os.path.lexists(folder)) for count, folder in answers] == [(1, False)] * 2
    assert select.select([reader], [], [], 60)[0] == [reader]  # The pipe ends once no process holds it.
    os.close(reader)


def test_a_job_is_stopped_when_the_command_is_gone():
    reader, writer = os.pipe()
    os.close(writer)
    assert run_isolated(lambda scratch: time.sleep(600), 600, 0.1, [reader]) == TIMED_OUT
    os.close(reader)


def test_a_random_generator_does_not_repeat_itself_in_each_job(monkeypatch):
    generator = random.Random(0)
    monkeypatch.setattr(isolation, "_generators", [generator])
    assert len({run_isolated(lambda scratch: generator.random(), 60, 1) for _ in range(2)}) == 2


def test_nor_does_one_of_numpy(monkeypatch):
    generator = np.random.default_rng(0)
    monkeypatch.setattr(isolation, "_generators", [])
    monkeypatch.setattr(isolation, "_numpy_generators", [])
    monkeypatch.setattr(isolation.gc, "freeze", lambda: None)
    isolation.prepare_to_fork()
    assert len({run_isolated(lambda scratch: generator.random(), 60, 1) for _ in range(2)}) == 2
