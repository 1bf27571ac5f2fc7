"""An ACP agent that follows a script, in the shapes that the real ones send. It needs no library.

`script.json` beside it holds the steps of each prompt to come. `heard.jsonl` gets all that it is sent.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


class FakeAgent:
    def __init__(self, folder, name="fake-acp"):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.program = folder / name
        self.program.write_text(f"#!/bin/sh\nexec '{sys.executable}' -S '{__file__}' '{folder}'\n")
        self.program.chmod(0o755)
        self.entry = {"name": "coder", "provider": "acp", "command": str(self.program)}
        self.script()

    def script(self, *prompts, **answers):
        """`answers` replace its own, by the method's last word."""
        (self.folder / "script.json").write_text(json.dumps({"prompts": prompts, "answers": answers}))

    def heard(self, method):
        lines = (self.folder / "heard.jsonl").read_text().splitlines()
        return [it["params"] for it in map(json.loads, lines) if it.get("method") == method]

    @property
    def prompts(self):
        return [it["prompt"][0]["text"] for it in self.heard("session/prompt")]


def update(kind, /, **fields):
    return {"update": {"sessionUpdate": kind, **fields}}


def say(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def cost(total):
    return update("usage_update", used=100, size=1000, cost={"amount": total, "currency": "USD"})


def command(line, asks=True):
    return {"call": {"kind": "execute", "title": line}, "run": line, "asks": asks}


def edit(path, old, new, asks=True):
    content = [{"type": "diff", "path": str(path), "oldText": old, "newText": new}]
    call = {"kind": "edit", "title": "Editing files", "content": content}
    return {"call": call, "run": f"printf %s '{new}' > '{path}'", "asks": asks}


def lent(tool, **arguments):
    given = {"server": "wildgecu", "tool": tool, "arguments": arguments}
    return {"call": {"kind": "execute", "title": f"wildgecu: {tool}", "rawInput": given}, "asks": True}


class Cancelled(Exception):
    pass


class Program:
    def __init__(self, folder):
        self.folder, self.servers = folder, []

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def tell(self, kind, /, **fields):
        self.send(method="session/update", params={"sessionId": "s1", **update(kind, **fields)})

    def read(self):
        line = sys.stdin.readline() or sys.exit()
        with (self.folder / "heard.jsonl").open("a") as heard:
            heard.write(line)
        if (message := json.loads(line)).get("method") == "session/cancel":
            raise Cancelled
        return message

    def serve(self):
        while True:
            try:
                asked = self.read()
            except Cancelled:
                continue
            if "id" in asked and "method" in asked:
                self.send(id=asked["id"], **self.answer(asked["method"].split("/")[-1], asked["params"]))

    def answer(self, method, params):
        script = json.loads((self.folder / "script.json").read_text())
        self.servers = params.get("mcpServers", self.servers)
        if method in script["answers"]:
            return script["answers"][method]
        if method == "initialize":
            return {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
        if method == "load":
            self.tell("agent_message_chunk", content={"type": "text", "text": "Replayed."})
        if method != "prompt":
            return {"result": {"sessionId": "s1"}}
        steps = script["prompts"].pop(0) if script["prompts"] else [say("OK.")]
        (self.folder / "script.json").write_text(json.dumps(script))
        result = {"stopReason": "end_turn"}
        try:
            for number, step in enumerate(steps):
                result |= step.get("result", {})
                self.take(f"call.{number}", step)
        except Cancelled:
            result["stopReason"] = "cancelled"
        return {"result": result}

    def take(self, call_id, step):
        match step:
            case {"update": _}:
                self.send(method="session/update", params={"sessionId": "s1", **step})
            case {"print": line}:
                print(line, flush=True)
            case {"exit": words}:
                sys.exit(words)
            case {"wait": "for a cancel"}:
                self.read()
            case {"wait": "for ever"}:
                time.sleep(600)
            case {"call": call}:
                self.tell("tool_call", toolCallId=call_id, status="pending", **call)
                worked, text = self.run(step) if not step["asks"] or self.ask(call_id) else (False, "No.")
                content = [{"type": "content", "content": {"type": "text", "text": text}}]
                status = "completed" if worked else "failed"
                self.tell("tool_call_update", toolCallId=call_id, status=status, content=content)

    def ask(self, call_id):
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": f"is {kind}", "name": kind, "kind": kind} for kind in kinds]
        params = {"sessionId": "s1", "toolCall": {"toolCallId": call_id}, "options": options}
        self.send(id=call_id, method="session/request_permission", params=params)
        outcome = next(it for it in iter(self.read, None) if it.get("id") == call_id)["result"]["outcome"]
        if outcome["outcome"] == "cancelled":
            raise Cancelled
        return outcome["optionId"] == "is allow_once"

    def run(self, step):
        if "run" in step:
            ran = subprocess.run(step["run"], shell=True, capture_output=True, text=True, input="")
            return ran.returncode == 0, ran.stdout + ran.stderr
        given, (server,) = step["call"]["rawInput"], self.servers
        env = os.environ | {it["name"]: it["value"] for it in server["env"]}
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "", "version": ""},
        }
        line = [server["command"], *server["args"]]
        with subprocess.Popen(line, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mcp:
            call = {"name": given["tool"], "arguments": given["arguments"]}
            for method, params in (("initialize", hello), ("tools/call", call)):
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                print(json.dumps(request), file=mcp.stdin, flush=True)
                result = json.loads(mcp.stdout.readline())["result"]
        return not result.get("isError"), result["content"][0]["text"]


if __name__ == "__main__":
    Program(Path(sys.argv[1])).serve()
