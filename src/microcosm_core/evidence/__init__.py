"""The typed model of evidence, and strict loading of it."""
