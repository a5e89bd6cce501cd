"""Did the monitor catch what it claims? Recomputes each catch in a bundle from its joined evidence."""
