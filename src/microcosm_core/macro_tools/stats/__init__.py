"""Rates, intervals, paired differences, and the metrics and reducers that logs state."""
