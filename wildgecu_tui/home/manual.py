"""The built-in skill that holds this product's manual, which is every page in `docs/`."""

import re
from functools import cache
from pathlib import Path

from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import MAIN
from wildgecu_tui.home.skills import Skill

NAME = "wildgecu"
DESCRIPTION = "The manual of WildGecu, which you run in: how to use it and set it up."

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the pages inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"

_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^##? +(.+)", re.MULTILINE)
_HOW = f"""Answer from the pages below, and invent no command or setting. Load a page with read_skill, as \
`{NAME}/PAGE`, or grep their folder. Your file tools cannot reach the home folder, so to set something up, \
run the `wildgecu` command that the page gives, or tell the user exactly what to write and where."""


@cache
def pages() -> dict[str, Path]:
    found = sorted(FOLDER.rglob("*.md"))
    return {path.relative_to(FOLDER).with_suffix("").as_posix(): path for path in found}


def find(name: str) -> Skill | None:
    """The manual as a skill: `wildgecu` lists the pages and their headings, and `wildgecu/PAGE` is one."""
    first, _, page = name.partition("/")
    if first != NAME:
        return None
    if path := pages().get(page.removesuffix(".md")):
        return Skill(name, DESCRIPTION, read_text(path), path.parent, MAIN, file_name=path.name)
    lines = (
        f"- {NAME}/{page}: {'; '.join(_HEADING.findall(_CODE.sub('', read_text(path))))}"
        for page, path in pages().items()
    )
    return Skill(NAME, DESCRIPTION, "\n".join([_HOW, "", *lines]), FOLDER, MAIN)
