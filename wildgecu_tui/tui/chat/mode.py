"""A conversation's mode, as the app shows and changes it."""

from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.protocol.events import SessionState
from wildgecu_tui.protocol.session import OwnTurn, SessionClient


class SessionMode:
    """A mode that the user chooses shows at once, and is sent with each join. The engine can overrule it."""

    def __init__(self, session: SessionClient, chosen: PermissionMode | None = None) -> None:
        self.current = chosen  # None until the user or the engine has said
        self.sandbox_problem = ""
        self._session = session
        self._is_chosen = chosen is not None
        self._requests: list[OwnTurn] = []

    @property
    def chosen(self) -> PermissionMode | None:
        """The mode that the user chose, or None while the session follows the config."""
        return self.current if self._is_chosen else None

    @property
    def after_plan(self) -> PermissionMode:
        """The mode in which a plan would be carried out now."""
        if self.current and self.current != "plan":
            return self.current
        return "ask" if self.sandbox_problem else "auto"

    def choose(self, mode: PermissionMode, *, send: bool) -> None:
        """Change the mode. The request skips the queue, so that a running turn obeys it at its next call."""
        self.current, self._is_chosen = mode, True
        if send:
            self._requests = [*self._unanswered(), self._session.prompt(f"/mode {mode}")]

    def asked_for(self, turn: OwnTurn | None) -> bool:
        return turn in self._requests

    def follow(self, state: SessionState) -> None:
        self.sandbox_problem = state.sandbox_problem
        if not self._unanswered():  # While a request is unanswered, the engine's state is out of date.
            self.current = state.permission_mode

    def _unanswered(self) -> list[OwnTurn]:
        return [turn for turn in self._requests if turn in self._session.turns]


def next_mode(mode: PermissionMode) -> PermissionMode:
    """The next stricter mode, or `auto` after `plan`. So going from `ask` to `plan` never passes `auto`."""
    order = list(MODES)
    return order[order.index(mode) - 1]
