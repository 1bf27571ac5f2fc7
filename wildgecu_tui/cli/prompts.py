"""Questions on the terminal. They are drawn on stderr, so that stdout holds results alone."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import questionary
from prompt_toolkit.output import create_output

from wildgecu_tui.errors import UserError
from wildgecu_tui.text import one_line, printable

T = TypeVar("T")

_LONG_LIST = 15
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


def choose(question: str, choices: Sequence[tuple[T, str, str]]) -> T:
    """One of (value, label, detail). A long list is filtered by typing."""
    width = max(len(label) for _, label, _ in choices)
    rows = (f"{one_line(label, 200):<{width}}  {one_line(detail)}".rstrip() for _, label, detail in choices)
    options = [questionary.Choice(row, number) for number, row in enumerate(rows)]
    searching = len(options) > _LONG_LIST
    prompt = questionary.select(
        question, options, use_search_filter=searching, use_jk_keys=not searching, **look()
    )
    return choices[int(prompt.unsafe_ask())][0]


def ask(
    question: str,
    clean: Callable[[str], str] = str.strip,
    *,
    default: str = "",
    hint: str = "",
    secret: bool = False,
) -> str:
    """A line, as `clean` returns it. It is asked again for as long as that raises `UserError`."""

    def problem(text: str) -> str | bool:
        try:
            clean(text)
        except UserError as error:
            return printable(str(error))
        return True

    kind = questionary.password if secret else questionary.text
    prompt = kind(
        question, default, problem, instruction=hint and f"({hint})", validate_while_typing=False, **look()
    )
    return clean(prompt.unsafe_ask())
