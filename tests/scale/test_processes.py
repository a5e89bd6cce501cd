import os
import threading

import pytest
from support.scale import native, same_everywhere, write_every_format
from threadpoolctl import threadpool_info, threadpool_limits

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.executors import WorkerError, Workers
from microcosm_core.executors.parts import Log
from microcosm_core.executors.reading import read_parts
from microcosm_core.records.privacy import Privacy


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


def test_a_part_is_read_on_one_blas_thread_and_the_callers_choice_returns(tmp_path):
    def threads(_):
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    (path := tmp_path / "empty.jsonl").touch()
    logs = {"": [Log(InputManifest().open(path, tmp_path), NATIVE)]}
    with threadpool_limits(2):
        if threads(None) != {2}:
            pytest.skip("this numpy has no threads that can be set")
        assert list(read_parts(threads, logs, Workers(), InputManifest(), Privacy())) == [("", {1})]
        assert threads(None) == {2}


def test_a_worker_that_dies_is_a_clear_error():
    with pytest.raises(WorkerError, match=r"A worker process died.*fewer --jobs"), Workers(2).start(os._exit) as pool:
        pool.submit(1)()


@pytest.mark.parametrize(
    ("flags", "said"), [(["--jobs=0"], "1 or more"), (["--jobs=2", "--scheduler=tcp://127.0.0.1:0"], "not both")]
)
def test_wrong_usage(tmp_path, gate, flags, said):
    run = gate(native(1).write(tmp_path / "input"), *flags)
    assert run.exit_code == 2 and said in run.stderr
