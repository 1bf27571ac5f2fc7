"""An MCP server over streamable HTTP, with sessions and OAuth, that lists whatever a test gives it."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit


class RemoteMcp:
    def __init__(self):
        self.tools = [{"name": "echo", "inputSchema": {"type": "object"}}]
        self.instructions = ""
        self.calls, self.sessions, self.grants = [], set(), []
        self.starts = 0
        self.answer = lambda name, arguments: {"content": [{"type": "text", "text": json.dumps(arguments)}]}
        self.guarded = False
        self.registers = True
        self.access, self.refresh, self.codes = set(), set(), {}
        self.numbers = count(1)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/mcp"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "content_type": "application/json",
            "content_length": len(data),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_DELETE(self):
        self.reply(200)

    def do_GET(self):
        remote, address = self.server.owner, urlsplit(self.path)
        if address.path.startswith("/.well-known/oauth-protected-resource"):
            return self.reply(200, {"resource": remote.url, "authorization_servers": [remote.origin]})
        if address.path == "/.well-known/oauth-authorization-server":
            kinds = ["authorization", "token", *["registration"] * remote.registers]
            return self.reply(
                200,
                {"issuer": remote.origin, "response_types_supported": ["code"]}
                | {"code_challenge_methods_supported": ["S256"]}
                | {f"{kind}_endpoint": f"{remote.origin}/{kind}" for kind in kinds},
            )
        if address.path != "/authorization":
            return self.reply(405)
        asked, code = dict(parse_qsl(address.query)), f"code{next(remote.numbers)}"
        remote.codes[code] = asked["code_challenge"]
        back = urlencode({"code": code, "state": asked["state"]})
        return self.reply(302, location=f"{asked['redirect_uri']}?{back}")

    def do_POST(self):
        remote, body = self.server.owner, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            return self.reply(
                201, json.loads(body) | {"client_id": "us", "token_endpoint_auth_method": "none"}
            )
        if self.path == "/token":
            return self.give_tokens(remote, dict(parse_qsl(body)))
        if (
            remote.guarded
            and self.headers.get("Authorization", "").removeprefix("Bearer ") not in remote.access
        ):
            metadata = f"{remote.origin}/.well-known/oauth-protected-resource"
            return self.reply(401, www_authenticate=f'Bearer resource_metadata="{metadata}"')
        return self.serve(remote, json.loads(body))

    def give_tokens(self, remote, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proven = remote.codes.pop(form.get("code"), None) == base64.urlsafe_b64encode(digest).decode()[:-1]
        if not (proven or form.get("refresh_token") in remote.refresh):
            return self.reply(400, {"error": "invalid_grant"})
        number = next(remote.numbers)
        remote.grants.append(form | {"authorization": self.headers["Authorization"]})
        remote.access, remote.refresh = {f"access{number}"}, {f"refresh{number}"}
        tokens = {"access_token": f"access{number}", "refresh_token": f"refresh{number}"}
        return self.reply(200, tokens | {"token_type": "Bearer", "expires_in": 3600})

    def serve(self, remote, message):
        session, params = self.headers.get("Mcp-Session-Id"), message.get("params", {})
        if message["method"] == "initialize":
            remote.sessions.add(session := f"session{next(remote.numbers)}")
            remote.starts += 1
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "remote", "version": "1"},
                "instructions": remote.instructions,
            }
        elif session not in remote.sessions:
            return self.reply(404 if session else 400)
        elif "id" not in message:
            return self.reply(202)
        elif message["method"] == "tools/list":
            result = {"tools": remote.tools}
        else:
            remote.calls.append(params["name"])
            if (result := remote.answer(params["name"], params["arguments"])) is None:
                return None  # the connection drops
        return self.reply(
            200, {"jsonrpc": "2.0", "id": message["id"], "result": result}, mcp_session_id=session
        )
