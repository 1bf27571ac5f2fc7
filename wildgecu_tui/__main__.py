from wildgecu_tui.cli.main import main

main(prog_name="wildgecu")
