"""The messages that were sent into a running turn, until the model has read them."""

from wildgecu_tui.protocol.events import Done, Error, Event, Notice, Steered, TurnStarted
from wildgecu_tui.protocol.session import SessionClient


class Steering:
    def __init__(self, session: SessionClient) -> None:
        self.possible = True  # False once the engine has said that this turn's agent cannot be steered
        self._session = session
        self._unread: dict[str, str] = {}  # by tag
        self._withdrawn: set[str] = set()

    @property
    def texts(self) -> list[str]:
        return list(self._unread.values())

    def send(self, text: str) -> None:
        self._unread[self._session.prompt(text, attach=True, steer=True).message.tag] = text

    def take_back(self) -> list[str]:
        """Take back the messages that were not read, for the draft, after a stop or a lost engine."""
        texts = self.texts
        self._withdrawn.update(self._unread)
        self._unread.clear()
        return texts

    def is_withdrawn(self, event: Event) -> bool:
        """Whether the event only confirms that a message which was taken back has been dropped."""
        return isinstance(event, Error) and event.tag in self._withdrawn

    def follow(self, event: Event) -> list[str]:
        """Note which messages the model has read. Gives the message that the event refuses, if any."""
        match event:
            case Steered() | TurnStarted():
                self._unread.pop(event.tag, None)
            case Notice(topic="queued"):
                self.possible = False
            case Error(status="refused") if event.tag in self._unread:
                return [self._unread.pop(event.tag)]
            case Done() | Error() if event.status not in ("command", "refused"):
                self.possible = True
        return []
