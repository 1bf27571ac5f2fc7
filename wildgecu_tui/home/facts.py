"""Adding, correcting and removing one fact in the text of a MEMORY.md."""

import re
from difflib import get_close_matches

from wildgecu_tui.errors import UserError
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import one_line

# A list item with the lines that it wraps onto, or else one sentence of a paragraph. Headings are no facts.
_FACT = lazy_pattern(
    r"^(?P<marker>[ \t]*(?:[-*+]|\d+[.)])[ \t]+)\S.*(?:\n[ \t]+(?![-*+] |\d+[.)] )\S.*)*"
    r"|(?P<heading>^#.*)"
    r"|\S.*?(?:[.!?](?=\s+[^a-z\s])|[。！？]|$)",
    re.MULTILINE,
)
_MARKER = lazy_pattern(r"^\s*(?:[-*+]|\d+[.)])\s+")


def added(text: str, fact: str) -> str:
    """The text with the fact as its last list item, unless it is one already."""
    item, lines = f"- {_tidy(fact)}", text.rstrip().splitlines()
    if item.casefold() in (line.strip().casefold() for line in lines):
        return text
    gap = "\n" if lines and lines[-1].lstrip().startswith(("- ", "* ")) else "\n\n"
    return f"{text.rstrip()}{gap if lines else ''}{item}\n"


def replaced(text: str, old: str, new: str) -> str:
    """The text with `new`, which may be nothing, in place of the one fact that `old` quotes."""
    for found in reversed(_quoted(text, old)):
        before, after = text[: found.start()], text[found.end() :]
        if new:
            # One copy of the fact is replaced. Emptying `new` makes the loop remove the others.
            text, new = f"{before}{found['marker'] or ''}{_tidy(new)}{after}", ""
        elif not before or before.endswith("\n"):
            text = before + after.lstrip(" \t").removeprefix("\n")
        else:
            text = before.rstrip(" \t") + after
    return text


def _quoted(text: str, quote: str) -> list[re.Match[str]]:
    """Every copy of the fact that is the quote, or else of the only one that holds it."""
    wanted = _comparable(quote)
    facts: dict[str, list[re.Match[str]]] = {}
    for found in _FACT.finditer(text):
        if not found["heading"]:
            facts.setdefault(_comparable(found[0]), []).append(found)
    inside = re.compile(rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])")
    holding = [wanted] if wanted in facts else [fact for fact in facts if wanted and inside.search(fact)]
    if len(holding) == 1:
        return facts[holding[0]]
    near = holding[:5] or get_close_matches(wanted, facts, cutoff=0.4)
    listed = "".join(f"\n- {one_line(_tidy(facts[fact][0][0]), 200)}" for fact in near)
    problem = "Several facts hold those words" if holding else "No fact in your memory has those words"
    raise UserError(f"{problem}, so nothing changed." + (f" Quote one whole:{listed}" if near else ""))


def _tidy(fact: str) -> str:
    return " ".join(fact.split()).removeprefix("- ")


def _comparable(fact: str) -> str:
    return " ".join(re.sub(r"[*`]", "", _MARKER.sub("", fact)).casefold().split()).rstrip(".")
