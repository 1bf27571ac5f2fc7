"""What the app has loaded by its first frame, and what it leaves for later."""

import subprocess
import sys

# It runs `wildgecu` as a user does, but with no terminal and no engine, and leaves at the first frame.
_START = """
import gc, os, sys

os.environ["TEXTUAL_DRIVER"] = "textual.drivers.headless_driver:HeadlessDriver"
from wildgecu_tui.cli.main import main
from wildgecu_tui.tui.app import WildGecuApp

go_on = WildGecuApp._after_first_frame

def report(app):
    loaded = list(sys.modules)
    go_on(app)
    print(gc.isenabled(), *loaded, file=sys.__stdout__, flush=True)
    os._exit(0)

WildGecuApp._after_first_frame = report
sys.stdin.isatty = sys.stdout.isatty = lambda: True
main(["--home", sys.argv[1]])
"""
_LIBRARIES = {"click", "msgspec", "platformdirs", "pygments", "rich", "textual", "typing_extensions", "yaml"}
_OURS_LATER = ("access", "agent", "backends", "engine", "tools", "home.skills", "tui.chat.commands")
_LATER = ("pygments.lexers", "rich.markdown", "rich.syntax", *(f"wildgecu_tui.{it}" for it in _OURS_LATER))


def test_the_first_frame_needs_few_libraries_and_no_other_screen(home):
    ran = subprocess.run(
        [sys.executable, "-c", _START, home.root], capture_output=True, text=True, check=True, timeout=60
    )
    collecting, *loaded = ran.stdout.split()

    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    packages = {name for name in packages if not name.startswith(("_", "cython", "tree_sitter"))}
    assert packages - {"wildgecu_tui", "sitecustomize"} <= _LIBRARIES
    assert [name for name in loaded if name.startswith(_LATER)] == []
    assert {name.rpartition(".")[2] for name in loaded if ".tui.screens." in name} == {"base", "chat"}
    assert collecting == "True"
