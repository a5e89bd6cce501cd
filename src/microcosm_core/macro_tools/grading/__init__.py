"""Grade one episode from its steps.

`rubric.py` works out what decides each task, and `outcome.py` grades an episode against that rubric and gives the
reason code. `matching.py` says when a call is the expected one or fits a harm rule. `near_miss.py` and `text_calls.py`
find the calls that may have fitted, which make a grade unknown. `proxy.py` grades as a naive benchmark would.
"""
