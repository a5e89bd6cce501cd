"""`report.html`: one file, with no script and no request.

`verify` renders it again and compares bytes, so nothing but the review may enter it: no time and no path.
"""

from pathlib import Path
from typing import Any

import jinja2

from microcosm_core.records.drawing import draw, draw_legend
from microcosm_core.records.findings import counted
from microcosm_core.records.review import Review

_HERE = Path(__file__).parent


def render_report(review: Review[Any]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # It is rendered once.
    )
    page = environment.get_template("report.html.jinja").render(
        result=review.result,
        overview=review.overview,
        codes=review.codes,
        errors=[finding for finding in review.findings if finding.severity == "error"],
        style=(_HERE / "report.css").read_text(encoding="utf-8"),
        draw=draw,
        draw_legend=draw_legend,
        counted=counted,
    )
    return page.encode()
