"""Grade every episode of the supplied logs, by its outcome and as its benchmark did."""
