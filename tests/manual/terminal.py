"""A reader's terminal and Python prompt, in the current folder."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from support.cli import invoke

LOOPBACK = "127.0.0.1"
SCHEDULER = "tcp://10.0.0.5:8786"
# What the manual says, and what is run in its place.
REWRITES = {
    "./repo-python -m microcosm_core": "microcosm",  # The environment is there already.
    "run.py -- microcosm": "run.py --only 'sabotage/rank-*' -- microcosm",  # test_conformance.py runs every case.
    "--host 10.0.0.5": f"--host {LOOPBACK} --port 0",
    "--nworkers 8": "--nworkers 1",
}
_ADDRESS = re.compile(r"\w+://\S+|\d+(?:\.\d+){3}")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~\n]")


class Terminal(ExitStack):
    """Leaving it stops the servers that it started."""

    def __init__(self):
        super().__init__()
        self.rewrites, self.names, self.printed = dict(REWRITES), {"__name__": "__manual__"}, ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "DASK_TEMPORARY_DIRECTORY": str(Path.cwd())}

    def take(self, step):
        if step.language == "sh":
            self._run(step.text)
        elif step.language == "python":
            exec(step.text, self.names)
        else:
            assert step.excerpt(self.printed) == step.text, "MICROCOSM_REFRESH_MANUAL=1 rewrites the page"

    def _run(self, command):
        for said, run in self.rewrites.items():
            command = command.replace(said, run)
        assert set(_ADDRESS.findall(command)) <= {LOOPBACK, self.rewrites.get(SCHEDULER)}, "not the test's own address"
        line = command.replace("\\\n", "").partition(" #")[0]
        if line.startswith("dask "):
            self._serve(shlex.split(line))
            return
        if line.startswith("microcosm review ") and "--queue" not in line:
            self._open_review(shlex.split(line))
            return
        if line.startswith("cd "):
            self.enter_context(chdir(line.removeprefix("cd ")))
            return
        in_process = line.startswith("microcosm ") and not _SHELL_SYNTAX.search(line)
        status, self.printed, errors = self._microcosm(line) if in_process else self._shell(command)
        assert status == (1 if "# exits 1" in command else 0), f"{command}\n{self.printed}{errors}"

    def _microcosm(self, line):
        done = invoke(*shlex.split(line)[1:])
        return done.exit_code, done.stdout, done.stderr

    def _shell(self, command):
        done = subprocess.run(["sh", "-ec", command], env=self.environment, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    def _open_review(self, words):
        """Starts the review page, and opens the address that it prints."""
        server = self.enter_context(subprocess.Popen(words, env=self.environment, stdout=subprocess.PIPE, text=True))
        self.callback(server.kill)
        address = server.stdout.readline().strip()
        assert address.startswith(f"http://{LOOPBACK}:")
        with build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(address, timeout=60) as page:
            assert page.status == 200

    def _serve(self, words):
        """Starts a Dask scheduler or worker, and waits until it says that it is ready."""
        server = subprocess.Popen(words, env=self.environment, stderr=subprocess.PIPE, text=True, process_group=0)
        self.enter_context(server)
        self.callback(os.killpg, server.pid, signal.SIGKILL)
        log = ""
        for line in server.stderr:
            log += line
            if ready := re.search(r"(?:Scheduler at|Registered to): +(\S+)", line):
                self.rewrites[SCHEDULER] = ready[1]
                return
        raise AssertionError(log)
