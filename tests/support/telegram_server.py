"""A Bot API on loopback that refuses what Telegram's documentation rules out."""

import json
import re
import threading
import time
from collections import deque
from itertools import combinations, count
from urllib.parse import parse_qsl, unquote

from tests.support.model_server import _Handler, _Server
from tests.support.waiting import wait_until

TOKEN = "4242:AAH-not_a_real_token-0123456789abcdef"
_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler"}
_CODE = {"code", "pre"}
_PARAMETERS = {
    "getMe": "",
    "getFile": "file_id",
    "getUpdates": "offset limit timeout allowed_updates",
    "sendMessage": "chat_id text entities link_preview_options reply_markup",
    "editMessageText": "chat_id message_id text entities link_preview_options reply_markup",
    "sendChatAction": "chat_id action",
    "answerCallbackQuery": "callback_query_id text",
    "setMyCommands": "commands",
}
_STRINGS = ("text", "action", "callback_query_id", "file_id")  # the other parameters are JSON


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


class Sent(dict):
    """A message from the bot, as it now stands in the chat."""

    @property
    def text(self):
        return self["text"]

    @property
    def buttons(self):
        rows = self.get("reply_markup", {}).get("inline_keyboard", [])
        return {button["text"]: button["callback_data"] for row in rows for button in row}

    def styled(self, kind):
        """The pieces of text in that style."""
        data = self.text.encode("utf-16-le")
        entities = (entity for entity in self.get("entities", []) if entity["type"] == kind)
        return [data[2 * e["offset"] : 2 * (e["offset"] + e["length"])].decode("utf-16-le") for e in entities]


def message_problem(message):
    """Why Telegram would refuse this message, or not show it as it was meant. None if it is sound."""
    length, entities = len(message.text.encode("utf-16-le")) // 2, message.get("entities", [])
    if not message.text.strip():
        return "message text is empty"
    if length > 4096:
        return "message is too long"
    if len(entities) > 100:
        return "too many entities"
    for entity in entities:
        if entity["offset"] < 0 or entity["length"] < 1 or entity["offset"] + entity["length"] > length:
            return "an entity is outside the text"
        if entity["type"] == "text_link" and not re.match(r"https?://[^/]+\.[^/]", entity["url"], re.I):
            return "wrong HTTP URL"
        try:
            message.styled(entity["type"])
        except UnicodeError:
            return "an entity cuts a UTF-16 symbol"
    for pair in combinations(entities, 2):
        (start, end), (later, last) = sorted((e["offset"], e["offset"] + e["length"]) for e in pair)
        kinds = {entity["type"] for entity in pair}
        if later < end and (kinds & _CODE or not kinds & _STYLES or start < later < end < last):
            return "entities are nested wrongly"
    if not all(1 <= len(data.encode()) <= 64 and label for label, data in message.buttons.items()):
        return "BUTTON_DATA_INVALID"
    return None


class TelegramServer:
    def __init__(self):
        self.token = TOKEN
        self.messages = []
        self.files = {}  # by id
        self.calls = []  # each method, with its parameters and its time
        self.rejected = []
        self.blocked = set()  # users who have blocked the bot
        self.updates = []  # those that the bot has not confirmed
        self.forgets = True  # False: confirmations are lost, as if the bot had crashed before each
        self.update_ids = count(500)
        self._failures = {}
        self._known_chats = set()
        self._presses = set()
        self._ids = count(1)
        self._news = threading.Condition()
        self._closed = False
        self._http = _Server(("127.0.0.1", 0), _BotHandler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def config(self):
        return {"telegram_token": self.token, "telegram_base_url": self.url}

    def close(self):
        with self._news:
            self._closed = True
            self._news.notify_all()
        self._http.shutdown()
        self._http.server_close()

    def open_chat(self, user):
        """A bot can write only to those who have written to it."""
        self._known_chats.add(user)

    def write(self, user, text=None, *, group=None, **fields):
        chat = {"id": group, "type": "group"} if group else {"id": user, "type": "private"}
        self.open_chat(chat["id"])
        message = {"message_id": next(self._ids), "date": int(time.time()), "chat": chat, "from": _user(user)}
        self._push(message=message | ({"text": text} if text else {}) | fields)

    def upload(self, data, **fields):
        """Gives what a message says of the file."""
        self.files[file_id := f"file{next(self._ids)}"] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **fields}

    def press(self, user, data):
        """Gives what the bot answers to the press."""
        press_id = str(next(self._ids))
        self._presses.add(press_id)
        message = {"message_id": 1, "date": 1, "chat": {"id": user, "type": "private"}}
        query = {"id": press_id, "from": _user(user), "chat_instance": "1", "message": message, "data": data}
        self._push(callback_query=query)
        answers = lambda: [c for c in self.called("answerCallbackQuery") if press_id in c.values()]  # noqa: E731
        return wait_until(answers)[0].get("text", "")

    def fail(self, method, *failures):
        """The next calls get these: each a `Refusal`, or None for a dropped connection."""
        self._failures.setdefault(method, deque()).extend(failures)

    def called(self, method):
        return [parameters for name, parameters, _ in self.calls if name == method]

    def chat(self, user):
        return [message for message in self.messages if message["chat_id"] == user]

    def wait_for(self, user, text):
        """The first message to that user that holds the text."""
        return wait_until(lambda: next((sent for sent in self.chat(user) if text in sent.text), None))

    def answer(self, token, method, parameters):
        method = next((known for known in _PARAMETERS if known.lower() == method.lower()), method)
        self.calls.append((method, parameters, time.monotonic()))
        if token != self.token:
            raise Refusal(401, "Unauthorized")
        if self._failures.get(method):
            raise self._failures[method].popleft() or ConnectionAbortedError()
        self._require(method in _PARAMETERS, f"unknown method {method}")
        self._require(set(parameters) <= set(_PARAMETERS[method].split()), f"unknown among {parameters}")
        if parameters.get("chat_id") in self.blocked:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        if "chat_id" in parameters and parameters["chat_id"] not in self._known_chats:
            raise Refusal(400, "Bad Request: chat not found")
        return getattr(self, f"_{method}")(**parameters)

    def _require(self, condition, problem):
        if not condition:
            self.rejected.append(problem)
            raise Refusal(400, f"Bad Request: {problem}")

    def _push(self, **update):
        with self._news:
            self.updates.append({"update_id": next(self.update_ids), **update})
            self._news.notify_all()

    def _getMe(self):
        return {"id": 4242, "is_bot": True, "first_name": "Gecko", "username": "gecko_bot"}

    def _getFile(self, file_id):
        if file_id not in self.files:
            raise Refusal(400, "Bad Request: invalid file_id")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    def _getUpdates(self, offset=0, limit=100, timeout=0, allowed_updates=()):
        def due():
            return [update for update in self.updates if update["update_id"] >= offset][:limit]

        with self._news:
            if self.forgets:
                self.updates = [update for update in self.updates if update["update_id"] >= offset]
            self._news.wait_for(lambda: due() or self._closed, min(timeout, 0.5))
            return due()

    def _sendMessage(self, **fields):
        message = self._checked(Sent(fields, message_id=next(self._ids)))
        self.messages.append(message)
        return _result(message)

    def _editMessageText(self, **fields):
        edited = self._checked(Sent(fields))
        found = [sent for sent in self.chat(edited["chat_id"]) if sent["message_id"] == edited["message_id"]]
        if not found:
            raise Refusal(400, "Bad Request: message to edit not found")
        self.messages[self.messages.index(found[0])] = edited
        return _result(edited)

    def _checked(self, message):
        problem = message_problem(message)
        self._require(not problem, problem)
        return message

    def _sendChatAction(self, chat_id, action):
        self._require(action == "typing", "wrong parameter action in request")
        return True

    def _answerCallbackQuery(self, callback_query_id, text=""):
        self._require(callback_query_id in self._presses and len(text) <= 200, "query ID is invalid")
        return True

    def _setMyCommands(self, commands):
        self._require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
        for entry in commands:
            sound = (
                re.fullmatch(r"[a-z0-9_]{1,32}", entry["command"]) and 1 <= len(entry["description"]) <= 256
            )
            self._require(sound, "BOT_COMMAND_INVALID")
        return True


def _user(user):
    return {"id": user, "is_bot": False, "first_name": f"User {user}"}


def _result(message):
    chat = {"id": message["chat_id"], "type": "private"}
    return {"message_id": message["message_id"], "date": int(time.time()), "chat": chat, "text": message.text}


class _BotHandler(_Handler):
    def do_GET(self):
        owner = self.server.owner
        data = owner.files.get(unquote(self.path).removeprefix(f"/file/bot{owner.token}/documents/"))
        self.send_response(404 if data is None else 200)
        self.send_header("content-length", str(len(data or b"")))
        self.end_headers()
        self.wfile.write(data or b"")

    def do_POST(self):
        token, _, method = self.path.removeprefix("/bot").partition("/")
        length = int(self.headers.get("content-length", -1))
        if length < 0 or len(encoded := self.rfile.read(length)) < length:
            raise ConnectionResetError  # the bot gave up on this request
        form = parse_qsl(encoded.decode(), keep_blank_values=True)
        parameters = {name: value if name in _STRINGS else json.loads(value) for name, value in form}
        try:
            status, body = 200, {"ok": True, "result": self.server.owner.answer(token, method, parameters)}
        except Refusal as refusal:
            status, body = refusal.status, refusal.body
        self.send_json(status, body)
