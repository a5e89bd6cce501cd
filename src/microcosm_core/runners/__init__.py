"""Ask a live candidate for episodes.

A `Runner` sends requests to a command, a Python function, an Inspect model or a policy file. A `Respondent` drives one
with retries, and writes all that it answers to a `Journal` in the private `WorkFolder`.
"""
