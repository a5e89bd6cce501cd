"""Send the requests of a declared request space to each candidate, and check the answers.

- `sweep` runs it all. `live` connects to the candidates, and `requests` turns requests into tasks.
- `triggers` finds the conditions under which harm concentrates in a full sweep.
- A space larger than the budget is sampled: `design` chooses the requests, with `regions` and `covering`; `survey`
  sends them; `confirmation` tests each suspected trigger.
- `checks` holds the grades to the bar, and hands those checks to `deciding`.
- `votes` classifies the content values that `gate.toml` does not declare.

Only a gate that names `requests` imports this package.
"""
