"""Both ends of a webhook: the headers that prove a sender's secret, and a receiver of notifications."""

import hmac
import json
from http.server import BaseHTTPRequestHandler

SECRET = "correct horse"


BEARER = {"Authorization": f"Bearer {SECRET}"}


def signed(body, delivery, secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": delivery}


class Receiver(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append(body)
        self.send_response(self.server.status)
        self.end_headers()
