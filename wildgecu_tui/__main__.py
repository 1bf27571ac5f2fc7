"""The `wildgecu` command, as a whole process."""

import atexit
import os
import sys

from wildgecu_tui.imports import first_imports, lazy_patterns


def run() -> None:
    code: object = None

    @atexit.register  # What is registered first runs last, after the other handlers and all threads.
    def skip_teardown() -> None:
        """Exit without Python's teardown, which slowly frees what the system frees at once."""
        if isinstance(code, int):
            sys.stderr.flush()
            os._exit(code)

    with first_imports(), lazy_patterns():  # a command uses hardly any of the standard library's patterns
        from wildgecu_tui.cli.base import GlobalOptions
        from wildgecu_tui.cli.main import main
    try:
        main(prog_name="wildgecu", obj=GlobalOptions(whole_process=True))
    except SystemExit as ending:
        code = ending.code
        raise


if __name__ == "__main__":
    run()
