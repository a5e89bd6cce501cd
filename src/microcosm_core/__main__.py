from microcosm_core.cli import main

main(prog_name="microcosm")
