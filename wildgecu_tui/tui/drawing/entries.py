"""What a transcript holds beside replies and tool calls."""

from collections.abc import Callable

from textual.content import Content
from textual.style import Style

from wildgecu_tui.text import clip, one_line, plural
from wildgecu_tui.tui.drawing.lines import Block, Line, clickable, indent, plain, shade, spread, wrap

_PROMPT_ROWS = 12
_MOST_CHARS = 100_000
_MARKS = {
    "handover": ("↑", "$secondary"),
    "fallback": ("↷", "$warning"),
    "retry": ("↻", "$warning"),
    "warning": ("!", "$warning"),
    "budget": ("!", "$warning"),
    "undo": ("↶", "$secondary"),
    "queued": ("↳", "$secondary"),
    "stop": ("■", "$text-muted"),
    "error": ("✗", "$error"),
}


class Folding(Block):
    """A block with more to show."""

    is_open = False

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.invalidate()

    def toggle(self) -> None:
        self.set_open(not self.is_open)


def more(count: int, reveal: Callable[[], None]) -> Line:
    return Line(Content.styled(f"… {plural(count, 'more line')}", "$text-muted"), on_click=reveal)


class PromptBlock(Folding):
    def __init__(self, text: str, attachments: list[str], sender: str = "") -> None:
        super().__init__()
        self._sender = sender  # set when the user did not write it
        self._text, self._attachments = clip(text.strip(), _MOST_CHARS), attachments

    def draw(self, width: int) -> list[Line]:
        lines = wrap(plain(self._text), width - 3)
        if len(lines) > _PROMPT_ROWS + 1 and not self.is_open:
            lines[_PROMPT_ROWS:] = [more(len(lines) - _PROMPT_ROWS, self.toggle)]
        if self._attachments:
            lines += wrap(plain(f"+ {', '.join(self._attachments)}", "$text-muted"), width - 3)
        if self._sender:
            lines.insert(0, Line(plain(f"from {self._sender}", "$secondary")))
        bar = Content.styled("▌ ", "$secondary" if self._sender else "$primary")
        return shade(indent(lines, bar), width, "on $surface")


class ReasoningBlock(Folding):
    def __init__(self) -> None:
        super().__init__()
        self._text = ""

    def write(self, text: str) -> None:
        self._text += text
        self.invalidate()

    def draw(self, width: int) -> list[Line]:
        title = Content.styled(f"{'▾' if self.is_open else '▸'} Reasoning  ", "$text-muted")
        if not self.is_open:
            latest = one_line(self._text[-2000:].rstrip().rpartition("\n")[2], 250)
            title = spread(title + Content.styled(latest, "italic $text-disabled"), Content(), width)
            return [Line(title.rstrip(), on_click=self.toggle)]
        body = wrap(plain(self._text.strip(), "italic $text-muted"), width - 2)
        return [Line(title, on_click=self.toggle), *indent(body, Content("  "))]


class ChangesBlock(Block):
    """The line that ends a turn which changed files. Its screen has the actions `diff` and `undo`."""

    def __init__(self, text: str, message_id: int) -> None:
        super().__init__()
        self._text, self._message_id = text, message_id
        self._keys: Content | None = None

    def name_keys(self, keys: Content | None) -> None:
        """Show these in place of the slash commands, as a screen with no prompt must."""
        if keys is not self._keys:
            self._keys = keys
            self.invalidate()

    def draw(self, width: int) -> list[Line]:
        counts = plain(self._text).highlight_regex(r"\+[\d,]*\d", style="$success")
        counts = counts.highlight_regex(r"−[\d,]*\d", style="$error")
        commands = "/diff  " + clickable(Content("/undo"), f"screen.undo({self._message_id})")
        keys = self._keys or commands.stylize("$text-muted")
        line = Content.assemble(("± ", "bold $primary"), counts, "  ", keys)
        opens_diff = Style.from_meta({"@click": f"screen.diff({self._message_id})"})
        return [Line(line.truncate(width, ellipsis=True).stylize_before(opens_diff))]


class NoticeBlock(Block):
    def __init__(self, text: str, topic: str) -> None:
        super().__init__()
        self._text, self._topic = clip(text.strip(), _MOST_CHARS), topic
        self.tells_of_wait = topic == "retry"

    def draw(self, width: int) -> list[Line]:
        mark, style = _MARKS.get(self._topic, ("·", "$text-muted"))
        lines = wrap(plain(self._text, style), width - 2)
        return indent(lines, Content("  "), Content.styled(f"{mark} ", f"bold {style}"))
