"""The sabotage replay: checks each catch that a monitor claims against the evidence. Start at `replay.py`."""
