"""Ways to ask a live candidate for episodes."""
