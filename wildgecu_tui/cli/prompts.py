"""Questions on the terminal. They are drawn on stderr, so that stdout holds results alone."""

import sys
from typing import Any

import questionary
from prompt_toolkit.output import create_output

from wildgecu_tui.text import printable

_STYLE = questionary.Style(
    [("qmark", "fg:ansigreen bold"), ("answer", "fg:ansigreen"), ("pointer", "fg:ansigreen bold")]
)


def look() -> dict[str, Any]:
    """The keyword arguments of every questionary prompt. Ask with `unsafe_ask`, so that Ctrl+C exits 130."""
    return {"style": _STYLE, "output": create_output(stdout=sys.stderr)}


def confirm(question: str) -> bool:
    return bool(questionary.confirm(printable(question), default=False, **look()).unsafe_ask())


def text(question: str) -> str:
    prompt = questionary.text(
        question, validate=lambda answer: bool(answer.strip()) or "Type something.", **look()
    )
    return str(prompt.unsafe_ask()).strip()
