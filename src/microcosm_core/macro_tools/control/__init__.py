"""What `monitor` and `sabotage` share: the runs of a control evaluation, read from logs or tables and grouped."""
