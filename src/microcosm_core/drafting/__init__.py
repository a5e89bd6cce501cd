"""Draft a `gate.toml` from logs, for `microcosm init`. It only guesses, and judges nothing. Start at `draft.py`."""
