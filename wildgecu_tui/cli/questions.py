"""The kinds of question that set-up and the interview ask."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import questionary

from wildgecu_tui.cli.prompts import look
from wildgecu_tui.errors import UserError
from wildgecu_tui.text import one_line

T = TypeVar("T")

_LONG_LIST = 15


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
            return str(error)
        return True

    kind = questionary.password if secret else questionary.text
    return clean(kind(question, default, problem, instruction=hint and f"({hint})", **look()).unsafe_ask())
