"""The gate's result as sentences, tables, plots and the rows of `grades.jsonl`."""
