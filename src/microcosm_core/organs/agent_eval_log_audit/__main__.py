from microcosm_core.cli.audit import audit

audit(prog_name="python -m microcosm_core.organs.agent_eval_log_audit")
