"""What an organ writes: the result, the grades, the report, the sign-off and its signature.

An organ builds a `Result` (`result.py`) and an `Overview` (`review_data.py`), and returns them in a `Review`
(`review.py`). The `render_*` modules turn that data into text, and `write_records` scans and writes it.
"""
