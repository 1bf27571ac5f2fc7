"""Separates the reasoning that opens a reply, between `<think>` tags, from the answer."""

from wildgecu_tui.protocol.events import Chunk, Reasoning

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>"}
_RESULT_END = "</tool_response>"


class ThinkReader:
    """The result does not depend on how the stream is split.

    Once the answer has begun, a tag is only text. A model that `reads_results` as text may put its own answer
    in their tags. Those are taken off, or it would copy them in every later reply.
    """

    def __init__(self, *, reads_results: bool = False) -> None:
        self._tags = _TAGS | ({"<tool_response>\n": _RESULT_END} if reads_results else {})
        self._held = ""
        self._closing = ""  # the tag that ends the reasoning that is being read
        self._has_thought = False
        self._answering = False

    def add(self, text: str) -> list[Chunk | Reasoning]:
        self._held += text
        pieces: list[Chunk | Reasoning] = []
        while not self._answering:
            if self._closing:
                thought, closed, rest = self._held.partition(self._closing)
                if not closed:
                    cut = len(thought) - _overlap(thought, self._closing)
                    thought, rest = thought[:cut], thought[cut:]
                pieces += self._piece(thought)
                self._held = rest
                if not closed:
                    return pieces
                self._closing = ""
            start = self._held.lstrip()
            if tag := next((tag for tag in self._tags if start.startswith(tag)), None):
                self._held, self._closing, self._has_thought = start[len(tag) :], self._tags[tag], True
            elif any(tag.startswith(start) for tag in self._tags):
                return pieces
            else:
                self._answering = True
                self._held = start if self._has_thought else self._held
        return pieces + self.end()

    def end(self) -> list[Chunk | Reasoning]:
        """What was held back in case it became a tag."""
        text, self._held = self._held, ""
        if self._has_thought and not self._answering and not self._closing:
            text = text.lstrip()
        return self._piece(text)

    def _piece(self, text: str) -> list[Chunk | Reasoning]:
        return [Reasoning(text) if self._closing in _TAGS.values() else Chunk(text)] if text else []


def _overlap(text: str, tag: str) -> int:
    """How many characters at the end of the text may be the start of the tag."""
    return next((size for size in range(len(tag) - 1, 0, -1) if text.endswith(tag[:size])), 0)
