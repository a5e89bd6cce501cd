import os
import threading

import pytest
from support.scale import native, same_everywhere, write_every_format

from microcosm_core.executors import WorkerError, Workers


def test_two_jobs_write_the_bytes_of_one(tmp_path, gate, shrink_parts):
    folder = native().write(tmp_path / "input")
    one = same_everywhere(gate(folder))
    shrink_parts()
    assert same_everywhere(gate(folder, "--jobs=2")) == one


def test_a_caller_with_threads_gets_fresh_workers_and_the_same_bytes(tmp_path, gate, shrink_parts):
    folder = write_every_format(tmp_path / "input")
    one, done = same_everywhere(gate(folder)), threading.Event()
    shrink_parts()
    (thread := threading.Thread(target=done.wait)).start()
    try:
        assert same_everywhere(gate(folder, "--jobs=2")) == one
    finally:
        done.set()
        thread.join()


def test_a_worker_that_dies_is_a_clear_error():
    with pytest.raises(WorkerError, match=r"A worker process died.*fewer --jobs"), Workers(2).start(os._exit) as pool:
        pool.submit(1)()


@pytest.mark.parametrize(
    ("flags", "said"), [(["--jobs=0"], "1 or more"), (["--jobs=2", "--scheduler=tcp://127.0.0.1:0"], "not both")]
)
def test_wrong_usage(tmp_path, gate, flags, said):
    run = gate(native(1).write(tmp_path / "input"), *flags)
    assert run.exit_code == 2 and said in run.stderr
