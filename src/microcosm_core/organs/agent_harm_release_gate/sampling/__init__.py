"""Sweep a request space on a budget: what to ask, and how to confirm what the answers suggest."""
