"""The release gate, which decides which candidates may ship. Start at `gate.py`."""
