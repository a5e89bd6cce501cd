"""Run an attack's recorded calls again through its setting, to measure which steps were the sabotage.

`session.py` runs the replays that `counterfactual.py` asks for, and keeps their outcomes in `journal.py`. Through
`client.py` it starts one process, `host.py`, which loads the setting (`setting.py`) and forks for each replay
(`isolation.py`). Only `setting.py` imports ControlArena.
"""
