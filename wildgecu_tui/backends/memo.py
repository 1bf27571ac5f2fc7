"""Spares a long turn from going over its whole history again at every step."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from wildgecu_tui.store.messages import Message

T = TypeVar("T")


class Memo:
    """What the earlier requests of one turn have worked out about each message."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[list[Message], list[Any]]] = {}

    def map(self, work: Callable[..., T], messages: list[Message], *arguments: Hashable) -> list[T]:
        """`work(message, *arguments)` for each message. The results are shared, so they must not be changed.

        While a history only grows, `work` is called for its new messages alone.
        """
        seen, results = self._kept.setdefault((work, *arguments), ([], []))
        if messages[: len(seen)] != seen:
            del seen[:], results[:]
        new = messages[len(seen) :]
        results += [work(message, *arguments) for message in new]
        seen += new
        return results
