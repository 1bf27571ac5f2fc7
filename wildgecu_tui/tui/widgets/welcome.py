"""What a chat shows before its first message."""

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.home.config import describe_agent
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.drawing.lines import hint, plain, short_path, wrap
from wildgecu_tui.tui.team import Team

_GECKO = """\
             ▀▄█▄▀     ▀▄█▄▀
  ▄▄▄▄        ▀█▄      ▄█▀   ▄▄▄
▄█▀  ▀▀     ▄▄▄███████▄██▄▄██▄███▄
██▄     ▄▄███████████████████████████
 ▀▀█████▀▀▀ ▀▀▀███████▀██▀▀██▀███▀
              ▄█▀      ▀█▄   ▀▀▀
             ▄▀█▀▄     ▄▀█▀▄"""
_SAMPLE_CONFIG = """\
providers:
  gemini: {type: gemini, api_key: env(GEMINI_API_KEY)}
default_model: gemini/gemini-2.5-flash"""


def set_up_action(team: Team) -> str:
    """The screen that the current agent most needs, if it needs one."""
    if not team.model(team.current):
        return "" if team.config_problem else "first_run"
    return "" if team.current.soul_file.exists() else "interview"


class Welcome(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._parts: list[Content] = []

    def present(self, conversation: Conversation, team: Team) -> None:
        ready = team.model(conversation.home) or team.config_problem
        self._parts = _greeting(conversation, team) if ready else _no_model(conversation)
        self.refresh()

    def render(self) -> Content:
        width, height = self.size
        parts = [[line.content for line in wrap(part, min(width, 72))] for part in self._parts]
        gecko = Content.styled(_GECKO, "$primary").split()
        if sum(len(part) + 1 for part in parts) + len(gecko) <= height:
            parts.insert(0, gecko)
        # Each part is centred as a whole, so that its rows stay aligned.
        margins = [max(0, width - max(row.cell_length for row in part)) // 2 for part in parts]
        return Content("\n\n").join(
            Content("\n").join(row.pad_left(margin) for row in part)
            for part, margin in zip(parts, margins, strict=True)
        )


def _greeting(conversation: Conversation, team: Team) -> list[Content]:
    home = conversation.home
    about = one_line(describe_agent(home).description, 200) or "Ask anything, or hand over a task."
    if conversation.work_dir:
        about = f"Works on the code in {short_path(conversation.work_dir)}"
    keys = [
        ("/", "Commands and skills", "screen.begin('/')"),
        ("@", "Attach a file", "screen.begin('@')"),
        ("^r", "Earlier sessions", "screen.command('/sessions')"),
        ("^n", "Make another agent", "app.do('new_agent')"),
    ]
    if set_up_action(team) == "interview":
        keys.insert(0, ("^s", "Give it a soul, in a short interview", "screen.set_up"))
    hints = Content("\n").join(hint(f"{key:>2} ", what, action) for key, what, action in keys)
    return [Content.styled(home.name, "bold"), plain(about, "$text-muted"), hints]


def _no_model(conversation: Conversation) -> list[Content]:
    where = short_path(conversation.home.config_file)
    return [
        Content.styled("No model is set up yet", "bold"),
        hint("^s", "Set one up, step by step", "screen.set_up"),
        plain(f"Or write this in {where}:", "$text-muted"),
        Content.styled(_SAMPLE_CONFIG, "$secondary"),
        Content.styled("Then put GEMINI_API_KEY=… in the file .env beside it.", "$text-muted"),
    ]
