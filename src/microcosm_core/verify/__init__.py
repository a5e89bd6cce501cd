"""Check an organ's records, and recompute them from the evidence."""
