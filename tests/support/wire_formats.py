"""Each provider's requests and streams, as its docs describe them, for the provider server.

`read` gives a request's model, system prompt, turns and tools, and raises `Refused` for what the provider
would refuse. A reply's `reasoning` is sent signed, and so is a call's, which comes just before that call.
"""

import hashlib
import json
import re
import struct
import zlib
from itertools import count
from urllib.parse import unquote

SIGNATURE = "c2lnbmVkIHRob3VnaHQ="
_reply_ids = count(1)


class Refused(Exception):
    pass


class Anthropic:
    content_type = "text/event-stream"

    def read(self, path, raw):
        for at, message in enumerate(raw["messages"]):
            for index, block in enumerate(_blocks(message["content"])):
                if block["type"] == "thinking" and block["signature"] != self.signature(raw, at, index):
                    raise Refused(
                        f"messages.{at}.content.{index}: Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )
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

    def events(self, reply, model, raw):
        read, cached, written = _usage(reply)
        usage = {"input_tokens": read - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        message = {"id": f"msg_{next(_reply_ids)}", "type": "message", "role": "assistant", "model": model}
        yield _named("message_start", message={**message, "content": [], "usage": usage})
        for index, (kind, value) in enumerate(_parts(reply)):
            if kind == "thought":
                start = {"type": "thinking", "thinking": "", "signature": ""}
                signature = self.signature(raw, len(raw["messages"]), index)
                deltas = [("thinking", "thinking", value), ("signature", "signature", signature)]
            elif kind == "text":
                start, deltas = {"type": "text", "text": ""}, [("text", "text", t) for t in _pieces(reply)]
            else:
                start = {"type": "tool_use", "id": value["id"], "name": value["name"], "input": {}}
                deltas = [("input_json", "partial_json", half) for half in _halves(value["arguments"])]
            yield _named("content_block_start", index=index, content_block=start)
            for name, key, text in deltas:
                yield _named("content_block_delta", index=index, delta={"type": f"{name}_delta", key: text})
            yield _named("content_block_stop", index=index)
        stop = {"stop_reason": reply.finish_reason or ("tool_use" if reply.calls else "end_turn")}
        yield _named("message_delta", delta=stop, usage={"output_tokens": written})
        yield _named("message_stop")

    def signature(self, raw, message, block):
        """From Fable on, thinking is bound to its place and to all before it, except the cache's marks."""
        if "fable" not in raw["model"]:
            return SIGNATURE
        before = json.dumps([raw.get("system"), raw.get("tools"), raw["messages"][:message], block])
        before = re.sub(r', "cache_control": {.*?}', "", before)
        return hashlib.sha256(before.encode()).hexdigest()


class Gemini:
    content_type = "text/event-stream"

    def read(self, path, raw):
        # It pairs calls and results by their order.
        calls, results = count(), count()
        for content in raw["contents"] if "gemini-3" in path else ():
            first = next((part for part in content["parts"] if "function_call" in part), None)
            if first and not first.get("thoughtSignature"):
                raise Refused("Function call is missing a thought_signature in functionCall parts.")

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

    def events(self, reply, model, raw):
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


class Bedrock:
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

    def events(self, reply, model, raw):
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


class Responses:
    content_type = "text/event-stream"

    def read(self, path, raw):
        items, turns = raw["input"], []
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind == "reasoning" and not (item.get("encrypted_content") and following.get("id")):
                raise Refused(f"Item '{item['id']}' was provided without its required following item.")
            role = item.get("role") or ("user" if kind == "function_call_output" else "assistant")
            role = "system" if role == "developer" else role
            if not turns or turns[-1][0] != role:
                turns.append((role, []))
            turns[-1][1].append(self.block(kind, item))
        functions = [tool for tool in raw.get("tools", []) if tool["type"] == "function"]
        if any(tool.get("strict") is not False for tool in functions):
            raise Refused("A strict tool would have all its arguments made required.")
        return raw["model"], raw.get("instructions", ""), turns, [tool["name"] for tool in functions]

    def block(self, kind, item):
        if kind == "function_call":
            return _call(item["call_id"], item["name"], json.loads(item["arguments"]))
        if kind == "function_call_output":
            return _result(item["call_id"], _text(_blocks(item["output"])))
        return _text(_blocks(item.get("content", [])))

    def error(self, reply):
        return {"error": {"message": reply.text, "type": "invalid_request_error", "code": None}}

    def events(self, reply, model, raw):
        read, cached, written = _usage(reply)
        response = {"id": "resp_1", "object": "response", "created_at": 0, "model": model, "output": []}
        yield _named("response.created", response=response)
        done = []
        for index, (kind, value) in enumerate(_parts(reply)):
            item_id = f"{kind}_{next(_reply_ids)}"
            place = {"output_index": index, "item_id": item_id}
            opened, steps, closed = getattr(self, kind)(value, reply, raw)
            yield _named("response.output_item.added", output_index=index, item={"id": item_id, **opened})
            for name, fields in steps:
                yield _named(f"response.{name}", **place, **fields)
            done.append({"id": item_id, **opened, **closed})
            yield _named("response.output_item.done", output_index=index, item=done[-1])
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        response |= {"output": done, "usage": usage | {"input_tokens_details": {"cached_tokens": cached}}}
        if reply.finish_reason:
            response["incomplete_details"] = {"reason": reply.finish_reason}
        yield _named(
            "response.incomplete" if reply.finish_reason else "response.completed", response=response
        )

    def thought(self, text, reply, raw):
        part = {"type": "summary_text", "text": text}
        steps = [
            ("reasoning_summary_part.added", {"summary_index": 0, "part": part | {"text": ""}}),
            ("reasoning_summary_text.delta", {"summary_index": 0, "delta": text}),
        ]
        sealed = SIGNATURE if "reasoning.encrypted_content" in raw.get("include", []) else None
        return {"type": "reasoning", "summary": []}, steps, {"summary": [part], "encrypted_content": sealed}

    def text(self, text, reply, raw):
        part = {"type": "output_text", "text": text, "annotations": []}
        steps = [("content_part.added", {"content_index": 0, "part": part | {"text": ""}})]
        steps += [
            ("output_text.delta", {"content_index": 0, "delta": t, "logprobs": []}) for t in _pieces(reply)
        ]
        phase = "commentary" if reply.calls else "final_answer"
        return (
            {"type": "message", "role": "assistant", "content": []},
            steps,
            {"content": [part], "phase": phase},
        )

    def call(self, item, reply, raw):
        opened = {"type": "function_call", "call_id": item["id"], "name": item["name"], "arguments": ""}
        opened |= {"namespace": item["namespace"]} if "namespace" in item else {}
        steps = [("function_call_arguments.delta", {"delta": half}) for half in _halves(item["arguments"])]
        return opened, steps, {"arguments": item["arguments"]}


class Ollama:
    content_type = "application/x-ndjson"

    def read(self, path, raw):
        calls, results, turns = count(), count(), []
        for message in raw["messages"]:
            blocks = [message["content"]]
            for function in (item["function"] for item in message.get("tool_calls", [])):
                blocks.append(_call(f"call_{next(calls)}", function["name"], function["arguments"]))
            if message["role"] == "tool":
                blocks = [_result(f"call_{next(results)}", message["content"])]
            turns.append((message["role"], blocks))
        system = turns.pop(0)[1][0] if turns[0][0] == "system" else ""
        return raw["model"], system, turns, [tool["function"]["name"] for tool in raw.get("tools", [])]

    def error(self, reply):
        return {"error": reply.text}

    def events(self, reply, model, raw):
        read, _, written = _usage(reply)
        if reply.reasoning:
            yield self.frame({"thinking": reply.reasoning})
        for text in _pieces(reply):
            yield self.frame({"content": text})
        for item in reply.calls:
            function = {"name": item["name"], "arguments": json.loads(item["arguments"])}
            yield self.frame({"tool_calls": [{"id": item["id"], "function": function}]})
        end = reply.finish_reason or "stop"
        yield self.frame({}, done=True, done_reason=end, prompt_eval_count=read, eval_count=written)

    def frame(self, message, **fields):
        line = {"message": {"role": "assistant", "content": "", **message}, "done": False, **fields}
        return json.dumps(line, ensure_ascii=False).encode() + b"\n"


def _named(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _parts(reply):
    parts = [("thought", reply.reasoning), ("text", reply.text)]
    for item in reply.calls:
        parts += [("thought", item.get("reasoning")), ("call", item)]
    return [(kind, value) for kind, value in parts if value]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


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
