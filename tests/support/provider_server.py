"""The scripted model server, also speaking the formats of `wire_formats`.

Each request is put into the chat completion shape, so it meets the same strict checks and is looked at in
the same ways. `request.raw` is what came over the wire.
"""

import json

from tests.support import wire_formats
from tests.support.model_server import ModelServer, Received, Reply, _Handler

SIGNATURE = wire_formats.SIGNATURE
_FORMATS = {
    "/v1/messages": wire_formats.Anthropic(),
    ":streamGenerateContent": wire_formats.Gemini(),
    "/converse-stream": wire_formats.Bedrock(),
    "/v1/responses": wire_formats.Responses(),
    "/api/chat": wire_formats.Ollama(),
}


class ProviderServer(ModelServer):
    """`url` is the `base_url` for all formats, and the CLI's ANTHROPIC_BASE_URL."""

    def __init__(self):
        super().__init__()
        self._http.RequestHandlerClass = _ProviderHandler
        self.url = self.url.removesuffix("/v1")


class _ProviderHandler(_Handler):
    def do_GET(self):
        self.path = self.path.partition("?")[0]
        if self.path != "/v1beta/models":
            super().do_GET()
            return
        methods = dict.fromkeys(self.server.owner.models, "generateContent") | {"vectors": "embedContent"}
        listed = [{"name": f"models/{n}", "supportedGenerationMethods": [m]} for n, m in methods.items()]
        self.send_json(200, {"models": listed})

    def do_POST(self):
        path = self.path.partition("?")[0]
        if not (wire := next((f for end, f in _FORMATS.items() if path.endswith(end)), None)):
            super().do_POST()
            return
        raw = json.loads(self.rfile.read(int(self.headers["content-length"])))
        try:
            request = _as_chat(*wire.read(path, raw))
        except wire_formats.Refused as refusal:
            self.server.owner.rejected.append((str(refusal), raw))
            self.send_json(400, wire.error(Reply(str(refusal), status=400)))
            return
        request.raw = raw
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.answer(request)
        if reply.status != 200:
            self.send_json(reply.status, reply.body or wire.error(reply), reply.headers)
            return
        events = reply.raw or wire.events(reply, request["model"], raw)
        self.send_stream(events, reply, wire.content_type, cut_cleanly=True)


def _as_chat(model, system, turns, tools):
    """Text beside tool results, and the CLI's system notes, join the message before them."""
    messages = [{"role": "system", "content": system}]
    for role, blocks in turns:
        text = "\n".join(block for block in blocks if block and isinstance(block, str))
        items = [block for block in blocks if isinstance(block, dict)]
        if role == "assistant":
            messages.append({"role": role, "content": text, "tool_calls": items})
            continue
        messages += items
        if items or role == "system":
            messages[-1]["content"] += f"\n{text}" if text else ""
        else:
            messages.append({"role": role, "content": text})
    offered = {"tools": [{"function": {"name": name}} for name in tools]} if tools else {}
    return Received(model=model, messages=messages, **offered)
