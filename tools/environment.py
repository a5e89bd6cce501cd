"""Create or refresh the checkout's virtual environment from the hashed requirements."""

import fcntl
import hashlib
import importlib.util
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PYTHON = HOME / "bin" / "python"


def fingerprint(requirements: Path) -> str:
    # The environment holds absolute paths, so a moved checkout must install again.
    parts = [bytes(ROOT), requirements.read_bytes(), (ROOT / "pyproject.toml").read_bytes()]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def install(*arguments: str) -> None:
    has_own_pip = (HOME / "bin" / "pip").exists()
    pip = [str(PYTHON), "-m", "pip"] if has_own_pip else [sys.executable, "-m", "pip", "--python", str(PYTHON)]
    command = [*pip, "install", "--quiet", "--disable-pip-version-check", "--no-deps", *arguments]
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode:
        sys.exit("Set-up failed. Mend what pip reports above, then run the same command again.")


def prepare(group: str) -> None:
    requirements = ROOT / "requirements" / f"{group}.txt"
    stamp = HOME / f"{group}.stamp"
    wanted = fingerprint(requirements)
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing requirements/{group}.txt into .venv ...", file=sys.stderr)
    if not PYTHON.exists() or not any(HOME.glob("*.stamp")):
        # Debian ships Python without ensurepip; the machine's own pip then does the installing.
        with_pip = importlib.util.find_spec("ensurepip") is not None
        venv.create(HOME, clear=True, symlinks=True, with_pip=with_pip)
    install("--require-hashes", "--requirement", str(requirements))
    install("--no-build-isolation", "--editable", str(ROOT))
    # Where PYTHONDONTWRITEBYTECODE is set, every run would otherwise compile the source again.
    subprocess.run([str(PYTHON), "-m", "compileall", "-q", str(ROOT / "src")], stdout=sys.stderr, check=False)
    stamp.write_text(wanted)


if __name__ == "__main__":
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        prepare(sys.argv[1])
