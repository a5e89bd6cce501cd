from microcosm_core.cli.gate import gate

gate(prog_name="python -m microcosm_core.organs.agent_harm_release_gate")
