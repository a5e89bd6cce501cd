"""Files, limits, archives, JSON and tables. Nothing here knows a log format."""
