"""A conversation's mode, as the app shows and changes it."""

from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.protocol.events import SessionState
from wildgecu_tui.protocol.session import OwnTurn, SessionClient


class SessionMode:
    """The engine has the last word. A choice shows at once, and is sent again with each join."""

    def __init__(self, session: SessionClient, chosen: PermissionMode | None = None) -> None:
        self.current = chosen  # None until the user or the engine has said
        self.sandbox_problem = ""
        self._session = session
        self._is_chosen = chosen is not None
        self._requests: list[OwnTurn] = []

    @property
    def chosen(self) -> PermissionMode | None:
        """None while the session follows the config."""
        return self.current if self._is_chosen else None

    @property
    def after_plan(self) -> PermissionMode:
        """The mode in which a plan would be carried out now."""
        if self.current and self.current != "plan":
            return self.current
        return "ask" if self.sandbox_problem else "auto"

    def choose(self, mode: PermissionMode, *, send: bool) -> None:
        """The request does not wait behind the running turn, which is to obey it at its next call."""
        self.current, self._is_chosen = mode, True
        if send:
            self._requests = [*self._unanswered(), self._session.prompt(f"/mode {mode}")]

    def asked_for(self, turn: OwnTurn | None) -> bool:
        return turn in self._requests

    def follow(self, state: SessionState) -> None:
        self.sandbox_problem = state.sandbox_problem
        if not self._unanswered():  # otherwise the state is older than the choice
            self.current = state.permission_mode

    def _unanswered(self) -> list[OwnTurn]:
        return [turn for turn in self._requests if turn in self._session.turns]


def next_mode(mode: PermissionMode) -> PermissionMode:
    """The next stricter one, and `auto` after `plan`. So the way to a stricter mode never passes a freer."""
    order = list(MODES)
    return order[order.index(mode) - 1]
