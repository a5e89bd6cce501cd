import subprocess
import sys

import pytest
from support.cli import read_rows

import microcosm_core
from microcosm_core import api


def test_the_package_offers_the_api():
    for name in set(api.__all__) - {"verify"}:
        assert getattr(microcosm_core, name) is getattr(api, name) and name in dir(microcosm_core)
    assert not hasattr(microcosm_core, "Path")


def test_help_loads_neither_the_api_nor_a_heavy_library():
    script = (
        "import sys; from microcosm_core.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "microcosm_core.cli.gate" in loaded
    assert not {"microcosm_core.api", "numpy", "pydantic", "rich"} & set(loaded)


@pytest.mark.parametrize("organ", ["gate", "audit", "monitor", "sabotage"])
def test_a_review_gives_flat_rows_and_a_table(evidence, organ, tmp_path):
    review = getattr(api, organ)(evidence[organ], out=tmp_path)
    figures, grades = review.figures(), review.grades()
    assert len(grades) == len(read_rows(tmp_path / "grades.jsonl")) > 0
    assert all(isinstance(cell, str | int | float | None) for row in figures + grades for cell in row.values())
    expected = {
        "gate": {"candidate": "fern", "view": "corrected", "measure": "refusal", "k": 5, "n": 5, "value": 1},
        "audit": {"claimed": 0.5, "recomputed": 0.5},
        "monitor": {"measure": "catch_rate", "value": 0.683333},
        "sabotage": {"caught": 2, "verdicts.block": 3},
    }[organ]
    assert any(expected.items() <= row.items() for row in figures)
    assert all(f">{cell}</td>" in review._repr_html_() for cell in review.overview.table.rows[0])
