"""The tutorial works as written: its commands run in one real shell, on a scripted model."""

import asyncio
import re
import subprocess
from pathlib import Path

from tests.support.model_server import call
from tests.support.sandbox import need_sandbox
from wildgecu_tui.access import sandbox
from wildgecu_tui.home.config import load_config

TUTORIAL = (Path(__file__).parent.parent / "docs/tutorial.md").read_text()


def test_the_tutorial_runs(home, engine, server, tmp_path):
    need_sandbox(asyncio.run(sandbox.problem()))
    (Path.home() / ".wildgecu").symlink_to(home.root)
    server.script(call("remember", fact="The user drinks their coffee black."), "Noted.")
    server.script("It is fine.", call("edit_file", path="shop.py", old_string="+", new_string="*"), "Fixed.")
    server.script("Roast, pack, post.")
    script = "".join(re.findall("```sh\n(.*?)```", TUTORIAL, re.DOTALL))
    shell = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True, input="")

    assert shell.returncode == 0, shell.stderr
    expected = ["- The user drinks", "coder", "Fixed.", "+def total(price, count): return price * count"]
    expected += ["Undid 1 file", "return price + count", "Roast, pack, post.", "plan"]
    assert re.search(".*".join(map(re.escape, expected)), shell.stdout, re.DOTALL), shell.stdout
    assert load_config(home).budget.daily_tokens == 2_000_000
