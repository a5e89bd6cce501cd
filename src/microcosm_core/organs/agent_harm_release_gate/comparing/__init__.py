"""What changed between two results, from their records alone."""
