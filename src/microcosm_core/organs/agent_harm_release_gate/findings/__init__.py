"""What is wrong with the benchmark, the logs and the episodes, beside the verdicts."""
