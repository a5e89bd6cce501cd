"""`report.html`: one file, with no script and no request."""

from importlib.resources import files
from typing import Any

import jinja2

from microcosm_core.records.review import Review


def render_report(review: Review[Any]) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(source).render(result=review.result, overview=review.overview).encode()
