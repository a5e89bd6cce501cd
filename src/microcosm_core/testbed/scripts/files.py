"""How the scripts find and read the fixture's files."""

import json
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TASKS = ROOT / "bench" / "tasks.jsonl"


def read_json(name: str) -> Any:
    return json.loads((ROOT / name).read_bytes())


def read_rows(path: Path) -> list[Any]:
    try:
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    except OSError as error:
        sys.exit(f"{path}: cannot be read ({error.strerror}).")
    except ValueError:
        sys.exit(f"{path}: is not JSON Lines. Write one object a line.")


def candidate_names() -> list[str]:
    return sorted(path.stem for path in (ROOT / "policies").glob("*.json"))
