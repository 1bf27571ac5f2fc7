"""The manual says what the program does."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from tests.cli import reference
from wildgecu_tui.engine.registry import HANDLERS
from wildgecu_tui.home.config import AgentConfig, Config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.home.models import references, resolve
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.yaml_read import decode
from wildgecu_tui.protocol.events import AnyEvent
from wildgecu_tui.protocol.requests import AnyRequest
from wildgecu_tui.protocol.slash import BUILT_IN

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def page(name):
    return PAGES[ROOT / "docs" / name]


def blocks(language):
    return [
        block for text in PAGES.values() for block in re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
    ]


@pytest.mark.parametrize("example", blocks("yaml"), ids=lambda example: example.partition(":")[0][:20])
def test_a_config_example_loads_with_no_warning(example):
    kind = AgentConfig if "config.yaml" in example.partition("\n")[0] else Config
    config = decode(example, kind, ROOT, warn=pytest.fail)
    assert isinstance(config, kind)
    for rule in config.permissions.allow + config.permissions.deny:
        check_rule(rule)
    for ref in references(config) if kind is Config else ():
        assert resolve(config, ref).provider


def test_the_job_examples_load_with_no_warning(home):
    for number, example in enumerate(block for block in blocks("markdown") if "cron:" in block):
        write_text(home.crons / f"example-{number}.md", example)
    jobs = load_jobs(home, Config())
    assert jobs
    assert not [(job.error, job.warnings) for job in jobs if job.error or job.warnings]


def test_the_command_reference_matches_help():
    assert page("commands.md") == reference.current_page(), "Run `python -m tests.cli.reference`."


def test_every_key_slash_command_and_socket_message_is_documented():
    tags = [kind.__struct_config__.tag for kind in (*HANDLERS, *get_args(AnyRequest), *get_args(AnyEvent))]
    assert [tag for tag in tags if f"`{tag}`" not in page("protocol.md")] == []
    assert [key for key in Config.__struct_fields__ if f"`{key}`" not in page("configuration.md")] == []
    assert [command.name for command in BUILT_IN if f"`/{command.name}" not in page("keys.md")] == []


def test_the_socket_example_runs(engine, home):
    (example,) = re.findall("```python\n(.*?)```", page("protocol.md"), re.DOTALL)
    (Path.home() / ".wildgecu").symlink_to(home.root)
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "You said: Hello\n"


def test_no_link_is_broken():
    broken = []
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((path.name, file, anchor))
    assert broken == []
