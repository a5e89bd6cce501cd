"""Check a candidate's grades against the bar, reach a verdict, and explain it. No I/O."""
