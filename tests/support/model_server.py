"""A scripted OpenAI-compatible server on loopback that rejects what strict providers reject."""

import json
import re
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count

_call_ids = count(1)


def call(name, /, **arguments):
    return {"id": f"call_{next(_call_ids)}", "name": name, "arguments": json.dumps(arguments)}


@dataclass
class Reply:
    """One scripted answer. A string stands for `Reply(text)`, and a `call(…)` for `Reply(calls=[…])`."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    status: int = 200  # with another status, `text` is the error message
    headers: dict = field(default_factory=dict)
    usage: dict | None = field(default_factory=lambda: {"prompt_tokens": 100, "completion_tokens": 10})
    chunk_size: int = 8
    hold: threading.Event | None = None  # the stream waits for it after `hold_after` deltas
    hold_after: int = 0
    cut_after: int | None = None  # the connection drops after this many deltas
    deltas: Iterable | None = None  # raw deltas, in place of text and calls
    finish_reason: str | None = None
    body: dict | None = None  # the whole answer at once, as from a server that ignores `stream`
    raw: Iterable[bytes] | None = None  # the stream's very bytes, in place of all else

    def stream(self):
        if self.deltas is not None:
            yield from self.deltas
            return
        for key, text in (("reasoning_content", self.reasoning), ("content", self.text)):
            for start in range(0, len(text), self.chunk_size):
                yield {key: text[start : start + self.chunk_size]}
        for index, item in enumerate(self.calls):
            half = len(item["arguments"]) // 2
            function = {"name": item["name"], "arguments": item["arguments"][:half]}
            extra = {key: value for key, value in item.items() if key not in ("name", "arguments")}
            yield {"tool_calls": [{"index": index, "type": "function", "function": function, **extra}]}
            yield {"tool_calls": [{"index": index, "function": {"arguments": item["arguments"][half:]}}]}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Received(dict):
    """A request's body, with its headers and some ways to look at it."""

    headers: dict

    @property
    def system(self):
        return "".join(text_of(message) for message in self["messages"] if message["role"] == "system")

    @property
    def prompt(self):
        return next(text_of(message) for message in reversed(self["messages"]) if message["role"] == "user")

    @property
    def results(self):
        """The tool results since the last prompt."""
        start = max(n for n, message in enumerate(self["messages"]) if message["role"] == "user")
        return [text_of(message) for message in self["messages"][start:] if message["role"] == "tool"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.get("tools", [])]

    @property
    def text(self):
        return json.dumps(self["messages"], ensure_ascii=False)


def strictness_problem(body):
    """Why the strictest provider would refuse this request, or None."""
    messages = body["messages"]
    if messages and messages[0]["role"] == "system":
        messages = messages[1:]
    allowed_after = {None: "user", "user": "assistant", "assistant": "user tool", "tool": "tool assistant"}
    previous, unanswered, seen = None, [], set()
    for message in messages:
        role, calls = message["role"], message.get("tool_calls") or []
        if role not in allowed_after[previous].split():
            return f"{role} cannot follow {previous}"
        if not text_of(message).strip() and not calls:
            return f"empty {role} message"
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool result without its call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a tool call without its result"
        for item in calls:
            if item["id"] in seen or not re.fullmatch(r"[\w-]{1,40}", item["id"]):
                return f"bad or repeated call id {item['id']!r}"
            if not re.fullmatch(r"[\w-]{1,64}", item["function"]["name"], re.ASCII):
                return "bad tool name"
            try:
                if not isinstance(json.loads(item["function"]["arguments"]), dict):
                    return "arguments are not an object"
            except ValueError:
                return "arguments are not JSON"
            seen.add(item["id"])
            unanswered.append(item["id"])
        previous = role
    if unanswered or previous not in ("user", "tool"):
        return "the conversation must end with a prompt or with all tool results"
    if body.get("tools") == []:
        return "tools must not be empty"
    return None


class ModelServer:
    """Answers with what `script` queued for the request's model, then for any model, then by `respond`.

    Requests for memory curation go to `curate` and `curations` instead, since they come unasked.
    """

    def __init__(self):
        self.requests = []
        self.curations = []
        self.rejected = []
        self.respond = lambda request: f"You said: {request.prompt}"
        self.curate = lambda request: "Nothing to add."
        self.api_key = None
        self.strict = True  # off where another program writes the requests
        self.models = ["small", "big"]
        self._queues = {}
        self._holds = []
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies, model=None):
        self._queues.setdefault(model, deque()).extend(replies)

    def gate(self):
        """An event for `Reply.hold`, which is opened at the latest when the server closes."""
        self._holds.append(threading.Event())
        return self._holds[-1]

    def close(self):
        for hold in self._holds:
            hold.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        if self.api_key and request.headers.get("authorization") != f"Bearer {self.api_key}":
            return Reply("Incorrect API key provided", status=401)
        if self.strict and (problem := strictness_problem(request)):
            self.rejected.append((problem, request))
            return Reply(problem, status=400)
        if "<new_memory>" in request.system:
            self.curations.append(request)
            reply = self.curate
        else:
            with self._lock:
                self.requests.append(request)
                queue = self._queues.get(request["model"]) or self._queues.get(None)
                reply = queue.popleft() if queue else self.respond
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, dict):
            return Reply(calls=[reply])
        return Reply(reply) if isinstance(reply, str) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        with suppress(ConnectionError, json.JSONDecodeError):  # a client can hang up at any moment
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        models = [{"id": name, "object": "model"} for name in self.server.owner.models]
        self.send_json(200 if self.path == "/v1/models" else 404, {"object": "list", "data": models})

    def do_POST(self):
        request = Received(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        found = self.path == "/v1/chat/completions"
        reply = self.server.owner.answer(request) if found else Reply("Not found", status=404)
        if reply.status != 200 or reply.body:
            self.send_json(reply.status, reply.body or {"error": {"message": reply.text}}, reply.headers)
            return
        self.send_stream(reply.raw or self.events(request, reply), reply)

    def events(self, request, reply):
        finish = {
            "delta": {},
            "finish_reason": reply.finish_reason or ("tool_calls" if reply.calls else "stop"),
        }
        for choice in chain(({"delta": delta} for delta in reply.stream()), [finish]):
            yield self.frame(request, choices=[{"index": 0, **choice}])
        if reply.usage:
            total = reply.usage["prompt_tokens"] + reply.usage["completion_tokens"]
            yield self.frame(request, choices=[], usage={"total_tokens": total, **reply.usage})
        yield b"data: [DONE]\n\n"

    def frame(self, request, **fields):
        chunk = {"id": "reply", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
        return f"data: {json.dumps(chunk | fields)}\n\n".encode()

    def send_stream(self, events, reply, content_type="text/event-stream", cut_cleanly=False):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for sent, data in enumerate(events):
            if reply.hold and sent == reply.hold_after:
                reply.hold.wait()
            if sent == reply.cut_after:
                if cut_cleanly:  # as when a proxy gives up
                    break
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
