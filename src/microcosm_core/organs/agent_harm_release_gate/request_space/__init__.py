"""Sweeps of the declared requests, sampling, triggers and votes on content. Only a gate with `requests` loads it."""
