"""Pure computations that the organs share."""
