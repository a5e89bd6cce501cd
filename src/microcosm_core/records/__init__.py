"""What an organ writes: findings, result, card, sign-off and report."""
