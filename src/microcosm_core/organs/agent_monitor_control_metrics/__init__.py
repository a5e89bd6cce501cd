"""Control metrics: how safe a monitored protocol is at a given audit budget. Start at `monitor.py`."""
