"""A small stand-in for the Claude Code CLI. Like the real one, it asks a `ProviderServer` what to do.

    agents: [{name: claude, provider: claude-cli, bin: install(folder), base_url: server.url}]

It has Bash, Read, Write, Edit and AskUserQuestion, calls lent tools, and keeps its sessions in $HOME.
tests/backends/test_claude.py holds it and the real CLI to the same tests.
"""

import json
import os
import queue
import shlex
import subprocess
import sys
import threading
import uuid
from http.client import HTTPConnection
from pathlib import Path

COST_PER_CALL = 0.0006  # what the real one makes of a scripted reply's 100 and 10 tokens


def install(folder):
    """Write the executable into the folder, and give its path."""
    path = Path(folder, "claude")
    path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__])} "$@"\n')
    path.chmod(0o755)
    return str(path)


class Fake:
    def __init__(self, flags):
        self.flags, self.inbox, self.calls = flags, queue.Queue(), 0
        self.session = flags.get("--resume") or str(uuid.uuid4())
        self.file = Path(os.environ["HOME"], ".fake-claude", self.session)
        self.messages = []
        self.tools = [name for name in flags["--tools"].split(",") if name]

    def run(self):
        if "--resume" in self.flags:
            if not self.file.exists():
                self.finish("error_during_execution", errors=["No conversation found with session ID"])
            self.messages = json.loads(self.file.read_text())
        threading.Thread(target=self.listen, daemon=True).start()
        self.messages.append(self.inbox.get()["message"])
        emit("system", subtype="init", session_id=self.session)
        for _ in range(int(self.flags["--max-turns"])):
            blocks = self.ask_model()
            self.messages.append({"role": "assistant", "content": blocks})
            results = [self.use(block) for block in blocks if block["type"] == "tool_use"]
            if not results:
                self.finish("success", is_error=False)
            self.messages.append({"role": "user", "content": results})
            if self.calls * COST_PER_CALL >= float(self.flags.get("--max-budget-usd", "inf")):
                self.finish("error_max_budget_usd")
        self.finish("error_max_turns")

    def listen(self):
        for line in sys.stdin:
            message = json.loads(line)
            if message["type"] != "control_request":
                self.inbox.put(message)
            elif message["request"]["subtype"] == "interrupt":
                self.finish("error_during_execution")
        os._exit(1)

    def finish(self, subtype, is_error=True, **fields):
        if self.messages and "--no-session-persistence" not in self.flags:
            if self.messages[-1]["role"] == "user":
                self.messages.append({"role": "assistant", "content": "No response requested."})
            self.file.parent.mkdir(exist_ok=True)
            self.file.write_text(json.dumps([m for m in self.messages if not self.unanswered(m)]))
        used = {
            "inputTokens": 100 * self.calls,
            "outputTokens": 10 * self.calls,
            "costUSD": COST_PER_CALL * self.calls,
        }
        usage = {"model": used} if self.calls else {}
        emit("result", subtype=subtype, is_error=is_error, model_usage_since_last_result=usage, **fields)
        os._exit(int(is_error))

    def unanswered(self, message):
        return message is self.messages[-1] and "'tool_use'" in str(message["content"])

    def ask_model(self):
        system = Path(self.flags.get("--system-prompt-file") or self.flags["--append-system-prompt-file"])
        tools = [{"name": name} for name in self.tools]
        body = {"model": self.flags.get("--model", "claude"), "system": system.read_text(), "tools": tools}
        connection = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
        key = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "")}
        connection.request("POST", "/v1/messages", json.dumps({**body, "messages": self.messages}), key)
        response = connection.getresponse()
        if response.status == 401:
            emit("system", subtype="api_retry", error="authentication_failed", error_status=401)
            threading.Event().wait()
        if response.status != 200:
            said = json.load(response)["error"]["message"]
            emit("assistant", message={"model": "<synthetic>", "content": [{"type": "text", "text": said}]})
            self.finish("success", result=f"API Error: {said}", api_error_status=response.status)
        self.calls += 1
        blocks = []
        for event in (json.loads(line[5:]) for line in response if line.startswith(b"data:")):
            if event["type"] == "content_block_start":
                blocks.append(event["content_block"])
            elif event["type"] == "content_block_delta":
                key, text = list(event["delta"].items())[1]
                blocks[-1][key] = blocks[-1].get(key, "") + text
            elif event["type"] == "content_block_stop":
                if "partial_json" in blocks[-1]:
                    blocks[-1]["input"] = json.loads(blocks[-1].pop("partial_json"))
                emit("assistant", message={"content": blocks[-1:]})
            emit("stream_event", event=event)
        return blocks

    def use(self, call):
        try:
            text, failed = self.perform(call["name"], self.permitted(call), call["id"]), False
        except (OSError, ValueError) as error:
            text, failed = str(error), True
        result = {
            "type": "tool_result",
            "tool_use_id": call["id"],
            "content": text or "Done.",
            "is_error": failed,
        }
        emit("user", message={"content": [result]})
        return result

    def permitted(self, call):
        name, about = call["name"], {"tool_name": call["name"], "tool_use_id": call["id"]}
        hook = self.request(
            subtype="hook_callback", input={**about, "tool_input": call["input"], "cwd": str(Path.cwd())}
        )
        decision = hook.get("hookSpecificOutput", {})
        if decision.get("permissionDecision") == "deny":
            raise ValueError(decision["permissionDecisionReason"])
        inside = name == "Read" and Path(call["input"]["file_path"]).resolve().is_relative_to(Path.cwd())
        if not decision and (inside or name.startswith("mcp__") or f"--allowedTools={name}" in sys.argv):
            return call["input"]
        answer = self.request(subtype="can_use_tool", input=call["input"], **about)
        if answer["behavior"] == "deny":
            raise ValueError(answer["message"])
        return answer["updatedInput"]

    def request(self, **request):
        emit("control_request", request_id=str(uuid.uuid4()), request=request)
        return self.inbox.get()["response"]["response"]

    def perform(self, name, given, call_id):
        if name.startswith("mcp__"):
            return self.call_lent(name.split("__", 2)[2], given, call_id)
        if name == "Bash":
            return subprocess.getoutput(given["command"])
        if name == "AskUserQuestion":
            return json.dumps(given["answers"])
        path = Path(given["file_path"])
        if name == "Read":
            return path.read_text()
        path.write_text(
            given.get("content") or path.read_text().replace(given["old_string"], given["new_string"])
        )
        return ""

    def call_lent(self, name, given, call_id):
        (server,) = json.loads(Path(self.flags["--mcp-config"]).read_text())["mcpServers"].values()
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "fake", "version": "0"},
        }
        asked = {"name": name, "arguments": given, "_meta": {"claudecode/toolUseId": call_id}}
        line, env = [server["command"], *server["args"]], os.environ | server["env"]
        with subprocess.Popen(
            line, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": asked},
            ):
                print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
                result = json.loads(process.stdout.readline())["result"] if "id" in message else None
        if result.get("isError"):
            raise ValueError(result["content"][0]["text"])
        return result["content"][0]["text"]


def emit(kind, **fields):
    sys.stdout.write(json.dumps({"type": kind, **fields}) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    Fake(dict(argument.partition("=")[::2] for argument in sys.argv[1:])).run()
