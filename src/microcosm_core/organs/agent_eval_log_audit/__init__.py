"""The log audit, which checks that a log's figures follow from its episodes. Start at `audit.py`."""
