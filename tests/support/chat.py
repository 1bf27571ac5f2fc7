"""Talking to the engine over its socket, as any script could."""

import json
import socket

from tests.support.waiting import PATIENCE
from wildgecu_tui.protocol.client import socket_address


class Turn(list):
    """The events of a turn, as dicts."""

    @property
    def end(self):
        return self[-1]

    @property
    def text(self):
        return "".join(event["content"] for event in self.of("chunk"))

    @property
    def notices(self):
        return " ".join(event["content"] for event in self.of("notice"))

    def of(self, kind):
        return [event for event in self if event.get("type") == kind]


class Wire:
    def __init__(self, home):
        self.session_id = None
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        with socket_address(home) as address:
            self.socket.connect(address)
        self._lines = self.socket.makefile("rb")

    def close(self):
        self._lines.close()
        self.socket.close()

    def send(self, **fields):
        self.socket.sendall(json.dumps(fields).encode() + b"\n")

    def read(self):
        line = self._lines.readline()
        if not line:
            raise ConnectionError("the engine hung up")
        return json.loads(line)

    def read_until(self, *kinds):
        events = Turn([self.read()])
        while events.end.get("type") not in kinds:
            events.append(self.read())
        return events

    def command(self, name, /, **fields):
        self.send(cmd=name, **fields)
        while "ok" not in (answer := self.read()):
            pass
        return answer

    def join(self, session_id=None, **options):
        """Create a session, or resume one."""
        if session_id:
            self.send(type="session.resume", session_id=session_id, **options)
        else:
            self.send(type="session.create", **options)
        self.joined = self.read_until("session.created", "error").end
        self.session_id = self.joined.get("session_id")
        return self

    def tell(self, content, **fields):
        self.send(type="message", session_id=self.session_id, content=content, **fields)

    def finish(self):
        return self.read_until("done", "error")

    def say(self, content, **fields):
        self.tell(content, **fields)
        return self.finish()

    def interrupt(self):
        self.send(type="session.interrupt", session_id=self.session_id)
        return self.finish()

    def answer(self, decision, **fields):
        """Wait for the next approval, answer it, and give it."""
        approval = self.read_until("approval").end
        self.send(
            type="approval.answer", session_id=self.session_id, id=approval["id"], decision=decision, **fields
        )
        return approval
