"""The sabotage replay: checks that a monitor caught the sabotage, and not some other step.

For a bundle, start at `replay.py`. For logs and tables of steps, start at `from_logs/review.py`.
"""
