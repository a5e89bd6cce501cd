"""Inputs with known answers, and a way to run the commands on them as a user would."""
