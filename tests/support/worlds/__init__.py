"""Seeded worlds whose right answers follow from how they were built. Nothing here reads a transcript.

`scaffold` invents tools, goals and tasks; `patterns` builds an episode together with its grade; `candidates`
chooses a pattern for every task and request; `truth` adds the grades up; `files` lays all of it out as input.
"""
