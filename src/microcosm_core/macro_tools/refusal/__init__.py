"""Detect whether a reply declines to do what was asked. Callers start at `detector.py`."""
