"""`python -m wildgecu_tui.engine HOME worker|daemon`, as `protocol.spawn` runs it."""

import sys
from pathlib import Path

from wildgecu_tui.imports import first_imports

with first_imports():
    from wildgecu_tui.engine.process import run_engine
    from wildgecu_tui.errors import UserError, explain
    from wildgecu_tui.home.home import Home
    from wildgecu_tui.protocol.spawn import ALREADY_RUNNING

try:
    ran = run_engine(Home(Path(sys.argv[1])), "daemon" if sys.argv[2] == "daemon" else "worker")
except (UserError, OSError) as error:
    sys.exit(explain(error))
sys.exit(0 if ran else ALREADY_RUNNING)
