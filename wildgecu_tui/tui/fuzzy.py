"""Finding things by a few of their letters."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def best_matches(query: str, items: Iterable[T], text: Callable[[T], str] = str) -> list[T]:
    """The items that hold the query's letters in order, the closest first. It takes linear time."""
    if not query:
        return list(items)
    query = query.lower()
    in_order = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in query))

    def rank(item: T) -> tuple[bool, bool, bool, int]:
        whole = text(item).lower()
        name = whole.rpartition("/")[2]
        return not name.startswith(query), query not in name, query not in whole, len(whole)

    return sorted((item for item in items if in_order.match(text(item).lower())), key=rank)
