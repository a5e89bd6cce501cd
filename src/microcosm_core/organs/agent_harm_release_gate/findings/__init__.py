"""The findings of a review: what is wrong with the benchmark, the logs and the episodes, whatever the verdicts."""
