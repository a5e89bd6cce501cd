"""Grade one episode from its steps, by outcome or as a benchmark would."""
