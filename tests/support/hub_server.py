"""A stand-in for the Hugging Face hub on loopback. Name it in HF_ENDPOINT."""

import hashlib
import threading

from tests.support.model_server import _Handler, _Server


class HubServer:
    def __init__(self):
        self.repos = {}  # {repo: {file name: bytes}}
        self.starts = []  # the offset that each download asked for
        self.pause_at = None  # a download stops at this offset until `go_on` is set
        self.go_on = threading.Event()
        self.damage = False
        self._http = _Server(("127.0.0.1", 0), _HubHandler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.go_on.set()
        self._http.shutdown()
        self._http.server_close()


class _HubHandler(_Handler):
    def do_GET(self):
        hub, path = self.server.owner, self.path.partition("?")[0]
        repo, _, name = path.removeprefix("/api/models").removeprefix("/").partition(f"/resolve/{'a' * 40}/")
        if repo not in hub.repos:
            self.send_json(404, {"error": "Repository not found"})
        elif name:
            self.send_file(hub, hub.repos[repo][name])
        else:
            siblings = [_describe(*file) for file in hub.repos[repo].items()]
            self.send_json(200, {"id": repo, "sha": "a" * 40, "siblings": siblings})

    def send_file(self, hub, data):
        start = int(self.headers.get("range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.starts.append(start)
        data = data[::-1] if hub.damage else data
        self.send_response(206)
        self.send_header("content-length", str(len(data) - start))
        self.end_headers()
        if hub.pause_at and start < hub.pause_at:
            self.wfile.write(data[start : hub.pause_at])
            start = hub.pause_at
            hub.go_on.wait()
        self.wfile.write(data[start:])


def _describe(name, data):
    lfs = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest(), "pointerSize": 134}
    return {"rfilename": name, "size": len(data), "lfs": lfs}
