"""The model and the people of the soak. Each user notes what was acknowledged, and checks it at the end."""

import http.client
import random
import re
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress
from itertools import count

from tests.support.chat import Wire
from tests.support.model_server import Reply, call, text_of
from wildgecu_tui.agent.history import NO_RESULT
from wildgecu_tui.store import messages
from wildgecu_tui.store.db import connect

HOOK_SECRET = "soak-secret"
LASTING = "sleep 98765"
_KEY = re.compile(r"delivery-\d+")


class FlakyModel:
    """Fails one call in ten, in one of three ways. Otherwise a prompt's first word says what it calls."""

    def __init__(self, seed, server, ledger):
        self.random, self.failing = random.Random(seed), True
        self._server, self._ledger = server, ledger

    def __call__(self, request):
        self._server.requests.clear()
        self._server.curations.clear()
        if self.failing and self.random.random() < 0.1:
            cut = Reply("This is cut off", [call("list_dir", path=".")], cut_after=self.random.randrange(4))
            return self.random.choice([Reply("broken", status=500), Reply("slow down", status=429), cut])
        first, last = text_of(request["messages"][1]), request["messages"][-1]
        has_called = any(message["role"] == "tool" for message in request["messages"])
        if (task := re.fullmatch(r"Record (\S+)", first)) and not has_called:
            return call("bash", command=f"echo {task[1]} >> {self._ledger}; sleep 0.2")
        match text_of(last).split() if last["role"] == "user" else []:
            case ["Delegate", number]:
                return call(
                    "delegate_to_agent", agent_name="agent-0", prompt=f"Look {number}", background=True
                )
            case ["Edit", number]:
                change = (
                    f"echo {number} >> kept.txt; mkdir -p made; echo new > made/{number}; rm -f doomed.txt"
                )
                server = call("bash", command=LASTING, background=True)
                calls = [
                    call("write_file", path=f"{number}.txt", content="new"),
                    call("bash", command=change),
                ]
                return Reply(calls=calls + [server] * (self.random.random() < 0.3))
            case [_, *_] if self.random.random() < 0.5:
                return Reply(calls=[call("get_current_time"), call("list_dir")])
        return "A reply of some length. " * 10


class User(threading.Thread):
    """Takes a `step` again and again, with a new connection whenever the last one broke."""

    PAUSE = 0.5

    def __init__(self, home, stop):
        super().__init__()
        self.home, self.stop, self.numbers = home, stop, count()

    def run(self):
        while not self.stop.is_set():
            # A ValueError is half a line.
            with suppress(OSError, ValueError, sqlite3.Error), closing(Wire(self.home)) as wire:
                while not self.stop.is_set():
                    self.step(wire)
                    self.stop.wait(self.PAUSE)
            self.stop.wait(0.1)


class Talker(User):
    """Chats with one agent, and starts a session every ten prompts."""

    def __init__(self, home, stop, word, **joining):
        super().__init__(home, stop)
        self.prompts, self.replies, self.sessions = [], [], []
        self._word, self._joining, self._session_id = word, joining, None

    def step(self, wire):
        if not wire.join(self._session_id, **self._joining).session_id:
            return
        if self._session_id != wire.session_id:
            self.sessions.append(wire.session_id)
        self._session_id, number = wire.session_id, next(self.numbers)
        wire.tell(prompt := f"{self._word} {number}")
        if wire.read_until("turn.started", "error").end["type"] == "turn.started":
            self.prompts.append((wire.session_id, prompt))
            if (end := wire.finish().end)["type"] == "done" and end["content"]:
                self.replies.append((wire.session_id, end["content"]))
        if number % 10 == 9:
            self._session_id = None
            wire.send(type="session.close", session_id=wire.session_id)

    def faults(self, db):
        stored = Counter((it, m.content) for it in self.sessions for m in messages.after(db, it))
        return {
            "acknowledged prompts lost": (Counter(self.prompts) - stored).total(),
            "finished replies lost": (Counter(self.replies) - stored).total(),
        }


class Editor(Talker):
    """Has files changed, and at the end undoes all of it."""

    PAUSE = 1

    def __init__(self, home, stop, folder, **consent):
        super().__init__(home, stop, "Edit", mode="code", work_dir=str(folder), curate=False, **consent)
        self._folder = folder
        folder.mkdir()
        for name in ("kept.txt", "doomed.txt"):
            (folder / name).write_text("original\n")
        self._original = self._tree()

    def faults(self, db):
        with closing(Wire(self.home)) as wire:
            for session_id in reversed(self.sessions):
                wire.command("undo", session_id=session_id, path=".", whole=True)
        told = "SELECT count(*) FROM messages WHERE kind = 'notice' AND content LIKE '%no undo%'"
        self.unrecorded = db.execute(told).fetchone()[0]
        differing = {name for name, _ in self._tree().items() ^ self._original.items()}
        return super().faults(db) | {"files that an undo did not bring back": len(differing)}

    def _tree(self):
        return {path: path.read_bytes() for path in self._folder.rglob("*") if path.is_file()}


class Tasker(User):
    """Hands out tasks whose one command waits for an approval, and answers those that wait."""

    def __init__(self, home, stop, ledger):
        super().__init__(home, stop)
        self.added, self.answered, self._ledger = {}, Counter(), ledger

    def step(self, wire):
        name = f"task-{next(self.numbers)}"
        if (answer := wire.command("task-add", prompt=f"Record {name}", agent="agent-1"))["ok"]:
            self.added[answer["payload"]["id"]] = name
        self.answer(wire)

    def answer(self, wire):
        with closing(connect(self.home)) as db:
            waiting = [row[0] for row in db.execute("SELECT id FROM runs WHERE status = 'waiting'")]
        for run_id in waiting:
            self.answered[run_id] += wire.command("inbox-answer", run_id=run_id, decision="once")["ok"]

    def faults(self, db):
        ran = Counter(self._ledger.read_text().split())
        found = {row[0]: row[1:] for row in db.execute("SELECT id, status, session_id FROM runs")}

        def is_lost(run_id):
            status, session_id = found.get(run_id, ("success", ""))
            was_told = any(message.content == NO_RESULT for message in messages.after(db, session_id))
            return status == "success" and not ran[self.added[run_id]] and not was_told

        reports = Counter(
            message.report.run_id
            for (session_id,) in db.execute("SELECT DISTINCT caller_session FROM runs").fetchall()
            for message in messages.after(db, session_id)
            if message.report
        )
        self.delegated = [row[0] for row in db.execute("SELECT id FROM runs WHERE caller_session != ''")]
        return {
            "acknowledged tasks or answers lost": sum(map(is_lost, self.added)),
            "approved commands run twice": sum(times > 1 for times in ran.values()),
            "tasks' reports lost or doubled": sum(reports[run_id] != 1 for run_id in self.delegated),
        }


class Sender(User):
    """Sends each webhook until it is accepted, and then once more."""

    PAUSE = 1.5

    def __init__(self, home, stop, port):
        super().__init__(home, stop)
        self.accepted, self._port = [], port

    def run(self):
        for number in self.numbers:
            for _ in range(2):
                while not self._send(f"delivery-{number}"):
                    if self.stop.wait(0.2):
                        return
            if self.stop.wait(self.PAUSE):
                return

    def _send(self, key):
        headers = {"Authorization": f"Bearer {HOOK_SECRET}", "Idempotency-Key": key}
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        with suppress(OSError, http.client.HTTPException), closing(connection):
            connection.request("POST", "/hooks/main/hook", key, headers)
            if connection.getresponse().status == 202:
                self.accepted.append(key)
                return True
        return False

    def faults(self, db):
        events = db.execute("SELECT text FROM job_events WHERE run_id").fetchall()
        prompts = db.execute("SELECT content FROM messages WHERE kind = 'user' AND content LIKE 'Hook.%'")
        claimed, seen = (Counter(_KEY.search(text)[0] for (text,) in rows) for rows in (events, prompts))
        runs = db.execute("SELECT count(*) FROM runs WHERE job = 'hook'").fetchone()[0]
        return {
            "accepted webhooks with no run": len({*self.accepted} - {*claimed}),
            "webhooks run twice": sum(times > 1 for times in seen.values()) + max(0, runs - len(claimed)),
        }
