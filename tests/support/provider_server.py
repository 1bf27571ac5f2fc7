"""The scripted model server, speaking the Anthropic, Gemini and Bedrock wire formats.

Each request is put into the chat completion shape, so it meets the same strict checks and is looked at in
the same ways. `request.raw` is what came over the wire. A reply's `reasoning` is sent signed.
"""

import json
import struct
import zlib
from itertools import count
from urllib.parse import unquote

from tests.support.model_server import ModelServer, Received, _Handler

SIGNATURE = "c2lnbmVkIHRob3VnaHQ="
_reply_ids = count(1)


class ProviderServer(ModelServer):
    """`url` is the `base_url` for all three, and the CLI's ANTHROPIC_BASE_URL."""

    def __init__(self):
        super().__init__()
        self._http.RequestHandlerClass = _ProviderHandler
        self.url = self.url.removesuffix("/v1")


class _Anthropic:
    content_type = "text/event-stream"

    def read(self, path, raw):
        system = raw.get("system", [])
        turns = [(m["role"], [self.block(b) for b in _blocks(m["content"])]) for m in raw["messages"]]
        tools = [tool["name"] for tool in raw.get("tools", [])]
        return raw["model"], _text(_blocks(system)), turns, tools

    def block(self, block):
        if block["type"] == "tool_use":
            return _call(block["id"], block["name"], block["input"])
        if block["type"] == "tool_result":
            return _result(block["tool_use_id"], _text(_blocks(block.get("content", ""))))
        return block.get("text", "")

    def error(self, reply):
        kind = {401: "authentication_error", 429: "rate_limit_error", 400: "invalid_request_error"}
        return {
            "type": "error",
            "error": {"type": kind.get(reply.status, "api_error"), "message": reply.text},
        }

    def events(self, reply, model):
        read, cached, written = _usage(reply)
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        message = {"id": f"msg_{next(_reply_ids)}", "type": "message", "role": "assistant", "model": model}
        yield self.frame("message_start", message={**message, "content": [], "usage": usage})
        blocks = []
        if reply.reasoning:
            deltas = [("thinking", "thinking", reply.reasoning), ("signature", "signature", SIGNATURE)]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if reply.text:
            blocks.append(({"type": "text", "text": ""}, [("text", "text", t) for t in _pieces(reply)]))
        for item in reply.calls:
            start = {"type": "tool_use", "id": item["id"], "name": item["name"], "input": {}}
            blocks.append((start, [("input_json", "partial_json", item["arguments"])]))
        for index, (start, deltas) in enumerate(blocks):
            yield self.frame("content_block_start", index=index, content_block=start)
            for kind, key, text in deltas:
                yield self.frame(
                    "content_block_delta", index=index, delta={"type": f"{kind}_delta", key: text}
                )
            yield self.frame("content_block_stop", index=index)
        stop = {"stop_reason": reply.finish_reason or ("tool_use" if reply.calls else "end_turn")}
        yield self.frame("message_delta", delta=stop, usage={"output_tokens": written})
        yield self.frame("message_stop")

    def frame(self, kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


class _Gemini:
    content_type = "text/event-stream"

    def read(self, path, raw):
        # It pairs calls and results by their order.
        calls, results = count(), count()

        def block(part):
            if item := part.get("function_call") or part.get("functionCall"):
                return _call(f"call_{next(calls)}", item["name"], item["args"])
            if item := part.get("function_response") or part.get("functionResponse"):
                return _result(
                    f"call_{next(results)}", item["response"].get("content") or json.dumps(item["response"])
                )
            return "" if part.get("thought") else part.get("text", "")

        turns = [
            (m["role"].replace("model", "assistant"), [*map(block, m["parts"])]) for m in raw["contents"]
        ]
        tools = [
            item["name"] for tool in raw.get("tools", []) for item in tool.get("function_declarations", [])
        ]
        system = _text(raw.get("system_instruction", {}).get("parts", []))
        return path.rpartition("/")[2].partition(":")[0], system, turns, tools

    def error(self, reply):
        return {"error": {"code": reply.status, "message": reply.text}}

    def events(self, reply, model):
        read, cached, written = _usage(reply)
        parts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
        for part in [*parts, *({"text": text} for text in _pieces(reply))]:
            yield self.frame({"content": {"role": "model", "parts": [part]}})
        calls = [
            {"functionCall": {"name": c["name"], "args": json.loads(c["arguments"])}} for c in reply.calls
        ]
        if calls and reply.reasoning:
            calls[0]["thoughtSignature"] = SIGNATURE
        last = {
            "content": {"role": "model", "parts": calls or [{"text": ""}]},
            "finishReason": reply.finish_reason or "STOP",
        }
        usage = {"promptTokenCount": read, "cachedContentTokenCount": cached, "candidatesTokenCount": written}
        yield self.frame(
            last | (reply.deltas or [{}])[0], usageMetadata=usage | {"totalTokenCount": read + written}
        )

    def frame(self, candidate, **fields):
        return f"data: {json.dumps({'candidates': [{'index': 0, **candidate}], **fields})}\r\n\r\n".encode()


class _Bedrock:
    content_type = "application/vnd.amazon.eventstream"

    def read(self, path, raw):
        turns = [(m["role"], [*map(self.block, m["content"])]) for m in raw["messages"]]
        specs = [
            tool["toolSpec"] for tool in raw.get("toolConfig", {}).get("tools", []) if "toolSpec" in tool
        ]
        return unquote(path.split("/")[-2]), _text(raw.get("system", [])), turns, [s["name"] for s in specs]

    def block(self, block):
        if item := block.get("toolUse"):
            return _call(item["toolUseId"], item["name"], item["input"])
        if item := block.get("toolResult"):
            return _result(item["toolUseId"], _text(item["content"]))
        return block.get("text", "")

    def error(self, reply):
        return {"message": reply.text}

    def events(self, reply, model):
        read, cached, written = _usage(reply)
        yield self.frame("messageStart", role="assistant")
        blocks = []
        if reply.reasoning:
            thought = ({"text": reply.reasoning}, {"signature": SIGNATURE})
            blocks.append((None, [{"reasoningContent": part} for part in thought]))
        if reply.text:
            blocks.append((None, [{"text": text} for text in _pieces(reply)]))
        for item in reply.calls:
            start = {"toolUse": {"toolUseId": item["id"], "name": item["name"]}}
            blocks.append((start, [{"toolUse": {"input": item["arguments"]}}]))
        for index, (start, deltas) in enumerate(blocks):
            if start:
                yield self.frame("contentBlockStart", contentBlockIndex=index, start=start)
            for delta in deltas:
                yield self.frame("contentBlockDelta", contentBlockIndex=index, delta=delta)
            yield self.frame("contentBlockStop", contentBlockIndex=index)
        yield self.frame(
            "messageStop", stopReason=reply.finish_reason or ("tool_use" if reply.calls else "end_turn")
        )
        usage = {"inputTokens": read - cached, "cacheReadInputTokens": cached, "outputTokens": written}
        yield self.frame("metadata", usage=usage | {"totalTokens": read + written}, metrics={"latencyMs": 1})

    def frame(self, kind, **fields):
        """AWS's binary event stream: lengths, string headers and a payload, with two checksums."""
        named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in named.items()
        )
        payload = json.dumps(fields).encode()
        data = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        data += struct.pack(">I", zlib.crc32(data)) + headers + payload
        return data + struct.pack(">I", zlib.crc32(data))


_FORMATS = {"/v1/messages": _Anthropic(), ":streamGenerateContent": _Gemini(), "/converse-stream": _Bedrock()}


class _ProviderHandler(_Handler):
    def do_POST(self):
        raw = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if not (wire := next((f for end, f in _FORMATS.items() if path.endswith(end)), None)):
            self.send_json(404, {"error": {"message": "Not found"}})
            return
        request = _as_chat(*wire.read(path, raw))
        request.raw = raw
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.answer(request)
        if reply.status != 200:
            self.send_json(reply.status, wire.error(reply), reply.headers)
            return
        self.send_response(200)
        self.send_header("content-type", wire.content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for sent, data in enumerate(wire.events(reply, request["model"])):
            if reply.hold and sent == reply.hold_after:
                reply.hold.wait()
            if sent == reply.cut_after:  # cleanly, as when a proxy gives up
                break
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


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


def _call(call_id, name, arguments):
    return {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}


def _result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(blocks):
    return "\n".join(block["text"] for block in blocks if "text" in block)


def _pieces(reply):
    return [reply.text[at : at + reply.chunk_size] for at in range(0, len(reply.text), reply.chunk_size)]


def _usage(reply):
    cached = reply.usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
    return reply.usage["prompt_tokens"], cached, reply.usage["completion_tokens"]
