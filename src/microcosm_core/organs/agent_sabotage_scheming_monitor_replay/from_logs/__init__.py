"""The outcome of each attack in ControlArena logs or a table of steps. Start at `review.py`."""
