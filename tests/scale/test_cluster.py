"""A real Dask cluster. Everything is given the loopback address, so that Dask looks for no other."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.inspect_logs import run_audit
from support.scale import native, same_everywhere, write_every_format

from microcosm_core.executors import cluster as dask_pool

distributed = pytest.importorskip("distributed")
HOST = "127.0.0.1"


@contextmanager
def scheduler():
    with distributed.LocalCluster(
        n_workers=0,
        host=HOST,
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{HOST}:0"},
    ) as cluster:
        yield cluster


@contextmanager
def worker(cluster, name, folder):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, f"--name={name}"]
    flags = [f"--host={HOST}", "--no-dashboard", f"--dashboard-address={HOST}:0", "--no-nanny", "--nthreads=1"]
    with subprocess.Popen([*command, *flags, "--local-directory=."], cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


class KillMidway(distributed.SchedulerPlugin):
    """Kills the worker that finishes the second part, so that the part's result is lost with it."""

    def __init__(self, scheduler, processes):
        self.scheduler, self.processes, self.finished = scheduler, processes, 0

    def transition(self, key, start, finish, *args, **details):
        if finish == "memory" and "work" in key:
            self.finished += 1
            if self.finished == 2:
                victim = self.processes[self.scheduler.workers[details["worker"]].name]
                victim.kill()
                victim.wait()


def test_a_cluster_writes_the_bytes_of_one_job_even_if_a_worker_is_killed(tmp_path, gate, shrink_parts, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers start elsewhere, and the paths are relative.
    (elsewhere := tmp_path / "elsewhere").mkdir()
    large, mixed, broken = native().write(Path("large")), write_every_format(Path("mixed")), native()
    broken.episodes[400]["steps"] = broken.episodes[590]["steps"] = 1
    one = [same_everywhere(run) for run in (gate(large), gate(mixed), run_audit(tmp_path / "one", mixed))]
    error = gate(broken.write(Path("broken"))).stderr
    shrink_parts()
    with scheduler() as cluster, worker(cluster, "a", elsewhere) as a, worker(cluster, "b", elsewhere) as b:
        cluster.wait_for_workers(2, timeout=120)
        flag = f"--scheduler={cluster.scheduler_address}"
        runs = gate(large, flag), gate(mixed, flag), run_audit(tmp_path / "many", mixed, flag)
        assert [same_everywhere(run) for run in runs] == one
        assert "line 401" in error and gate("broken", flag).stderr == error

        cluster.scheduler.add_plugin(KillMidway(cluster.scheduler, {"a": a, "b": b}))
        assert same_everywhere(gate(large, flag)) == one[0]
        assert [a.poll(), b.poll()].count(None) == 1

        a.kill()
        b.kill()
        monkeypatch.setattr(dask_pool, "NO_WORKER_SECONDS", 0.2)
        alone = gate(large, flag)
        assert alone.exit_code == 2 and "has had no worker" in alone.stderr


def test_a_scheduler_that_goes_away_is_a_clear_error(tmp_path, gate, monkeypatch):
    monkeypatch.setattr(dask_pool, "CONNECT_SECONDS", 3)
    wait = dask_pool._Cluster._wait_for_workers
    with scheduler() as cluster:
        monkeypatch.setattr(dask_pool._Cluster, "_wait_for_workers", lambda pool: cluster.close() or wait(pool))
        run = gate(native(1).write(tmp_path / "input"), "--scheduler", cluster.scheduler_address)
    assert run.exit_code == 2 and "connection to the Dask scheduler was lost" in run.stderr


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, gate, monkeypatch):
    monkeypatch.setattr(dask_pool, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # Ours, and not listening.
        held.bind((HOST, 0))
        address = f"tcp://{HOST}:{held.getsockname()[1]}"
        run = gate(native(1).write(tmp_path / "input"), "--scheduler", address)
    assert run.exit_code == 2 and f"No Dask scheduler answers at {address}" in run.stderr
    assert not run.out.exists()


@pytest.mark.parametrize("address", ["", f"nothing://{HOST}:0"])
def test_a_malformed_address_is_a_clear_error(tmp_path, gate, address):
    run = gate(native(1).write(tmp_path / "input"), "--scheduler", address)
    assert run.exit_code == 2 and "tcp://HOST:PORT" in run.stderr


def test_a_worker_of_another_version_does_no_work():
    assert b"A worker has Microcosm" in dask_pool._work(b"", b"", ".", "0.0.0")
