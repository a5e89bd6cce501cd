"""Settle what each content value is, and so what each task is, whatever its label says."""
