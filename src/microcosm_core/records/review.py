"""`Review`, which every organ returns: a run's data, with methods to render and export it.

This is the top of the package, and no other module in it imports this one. The renderers are imported on use, since
most runs need none of them.
"""

from os import PathLike

from microcosm_core.records.grade_table import csv_blocks
from microcosm_core.records.result import Summary
from microcosm_core.records.review_data import ReviewData


class Review(ReviewData[Summary]):
    """The outcome of one run of an organ: its `status`, `summary`, `findings`, `figures()` and `grades()`.

    Each method here scans what it renders, and raises `UsageError` rather than give out forbidden content.
    """

    def markdown(self) -> str:
        """Return the review as Markdown, for a pull request or a step summary."""
        from microcosm_core.records.render_ci import render_markdown

        text = render_markdown(self)
        self.privacy.check_output("The Markdown", text.encode())
        return text

    def write_junit(self, path: str | PathLike[str]) -> None:
        """Write the verdicts, findings and negative cases as JUnit XML."""
        from microcosm_core.records.render_ci import render_junit
        from microcosm_core.records.writing import write_export

        write_export(self, path, [render_junit(self)])

    def write_csv(self, path: str | PathLike[str]) -> None:
        """Write the grades as CSV, for a spreadsheet."""
        from microcosm_core.records.writing import write_export

        write_export(self, path, csv_blocks(self.grade_lines))

    def _repr_html_(self) -> str:
        from microcosm_core.records.render_html import render_notebook

        text = render_notebook(self)
        self.privacy.check_output("The table", text.encode())
        return text

    def __repr__(self) -> str:
        return f"<Review {self.result.organ}: {self.status}>"
