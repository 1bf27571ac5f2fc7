"""Runs docs/recipes.md: its commands as they are written, and then each job by its own trigger."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.documents import pdf
from tests.support.engine import running_engine
from tests.support.jobs import finished
from tests.support.model_server import call
from tests.support.webhooks import signed
from wildgecu_tui.home.recipes import RECIPES

PAGE = (Path(__file__).parents[3] / "docs/recipes.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_shows_each_recipe_as_it_is():
    assert blocks("markdown") == [recipe.file.read_text() for recipe in RECIPES.values()]


@pytest.mark.usefixtures("port")
def test_each_recipe_does_what_the_page_says(home, server, db, cli, post, site, drop):
    user = Path.home()
    (user / "src/shop").mkdir(parents=True)
    (user / "src/shop/run-tests.sh").write_text("test -f mended")
    (drop / "index.html").write_text("<p>Version 3.14</p>")
    home.config_file.write_text(home.config_file.read_text() + "escalation_agent: lab/big\n")
    for line in "".join(blocks("sh")).splitlines():
        program, *words = shlex.split(re.sub(r"https://\S+", site, line))
        if program == "mkdir":
            Path(words[-1]).expanduser().mkdir()
        else:
            result = cli(*words)
            assert result.exit_code == 0, result.output
    secret = result.stdout.strip()
    cli("cron", "edit", "fix-tests", "--allow", "bash(sh run-tests.sh)")  # for a machine with no sandbox
    for name in ("briefing", "page-watch", "fix-tests"):  # the clock must not run them meanwhile
        cli("cron", "suspend", name)

    with running_engine(home):
        server.script("Three things.")
        assert cli("cron", "test", "briefing").stdout.strip() == "Three things."

        server.script(call("read_file", path=f"{user}/drop/a.pdf"), lambda request: request.results[0])
        (user / "drop/a.pdf").write_bytes(pdf("Pay by Friday"))
        assert "Pay by Friday" in finished(db, 1, "pdf-summaries")[0].output

        for _ in range(2):
            cli("cron", "test", "page-watch")
        assert [run.status for run in finished(db, 2, "page-watch")] == ["success", "skipped"]

        server.script(call("write_file", path="mended", content="yes"), "Mended.", model="big")
        assert cli("cron", "test", "fix-tests").exit_code == 0
        assert [(run.output, run.checked) for run in finished(db, 1, "fix-tests")] == [("Mended.", True)]

        body = b'{"action": "opened", "issue": {"title": "It crashes"}}'
        assert post(body, signed(body, "1", secret), "main/github") == 202
        assert "It crashes" in finished(db, 1, "github")[0].output
