"""Hold a candidate's grades against the bar, and put the verdict into words. No I/O."""
