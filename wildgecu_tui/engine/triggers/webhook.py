"""The listener for `POST /hooks/<agent>/<job>`. It imports aiohttp, so it is loaded only for a job's sake."""

import asyncio
import hmac
import logging
import os
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from hashlib import sha256

from aiohttp import web

from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.runs import briefing
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home import triggers
from wildgecu_tui.home.jobs import JobKey
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import job_events, job_triggers

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
MAX_PER_MINUTE = 60  # these two are for each job, and count only requests that had its secret
MAX_WAITING = 100
_READ_SECONDS = 30
_DELIVERY_HEADERS = ("X-GitHub-Delivery", "Idempotency-Key")


class WebhookListener:
    def __init__(self, engine: Engine, on_stored: Callable[[], None]) -> None:
        self._engine, self._on_stored = engine, on_stored
        self._accepted: defaultdict[JobKey, deque[float]] = defaultdict(lambda: deque(maxlen=MAX_PER_MINUTE))

    @asynccontextmanager
    async def at(self, address: str) -> AsyncIterator[None]:
        """Listen during the block. An address that cannot be had is a `UserError`."""
        host, port = triggers.listen_address(address)
        app = web.Application(client_max_size=MAX_BODY_BYTES + 1)
        app.router.add_post("/hooks/{agent}/{job}{slash:/?}", self._receive)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, auto_decompress=False)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except (OSError, UnicodeError) as error:
                number = getattr(error, "errno", None) or 0
                why = os.strerror(number) if number > 0 else "No such host"
                raise UserError(
                    f"Webhooks cannot be received at {address}: {why}. "
                    "Free that port, or set webhook_listen in wildgecu.yaml."
                ) from error
            yield
        finally:
            await runner.cleanup()

    async def _receive(self, request: web.Request) -> web.Response:
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                return _too_large()
            async with asyncio.timeout(_READ_SECONDS):
                body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return _too_large()
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            return _refusal(408, "The body did not arrive whole.")
        if len(body) > MAX_BODY_BYTES:
            return _too_large()
        await self._engine.write_lock.wait()
        try:
            return self._store(request, body)
        except (sqlite3.Error, UserError) as error:
            log.error("A webhook could not be stored. %s", explain(error))
            return _refusal(503, "It could not be stored. Send it again.")

    def _store(self, request: web.Request, body: bytes) -> web.Response:
        """Store the request as an event. There is no await in here, so one id cannot be stored twice."""
        db, secret = self._engine.db, ""
        trigger = job_triggers.webhook(db, request.match_info["agent"], request.match_info["job"])
        with suppress(UserError):  # `cron ls` says that the secret is not set
            secret = triggers.secret(self._engine.home, trigger.definition) if trigger else ""
        if not (trigger and secret and _proves(secret, request, body)):
            # One answer for all of these, so that nobody learns which jobs there are.
            return _refusal(401, "The secret is wrong, or there is no such job, or it is suspended.")
        delivery = next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), None)
        delivery = delivery and sha256(_raw(delivery)).hexdigest()
        if delivery and job_events.was_delivered(db, trigger.key, delivery):
            return web.json_response({"status": "duplicate"}, status=202)
        accepted, now = self._accepted[trigger.key], time.monotonic()
        if len(accepted) == MAX_PER_MINUTE and now - accepted[0] < 60:
            return _refusal(429, f"A job takes {MAX_PER_MINUTE} requests a minute.")
        if job_events.queued(db).get(trigger.key, 0) >= MAX_WAITING:
            return _refusal(429, f"{MAX_WAITING} requests are waiting for this job already.")
        event = briefing.of_webhook(body, request.headers.get("X-GitHub-Event", ""))
        job_events.add(db, trigger.key, event, delivery)
        accepted.append(now)
        self._on_stored()
        self._engine.publish(Changed("runs", trigger.agent))
        return web.json_response({"status": "accepted"}, status=202)


def _proves(secret: str, request: web.Request, body: bytes) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(_raw(token.strip()), _raw(secret)):
        return True
    signature = f"sha256={hmac.new(_raw(secret), body, sha256).hexdigest()}"
    return hmac.compare_digest(_raw(request.headers.get("X-Hub-Signature-256", "").lower()), _raw(signature))


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _too_large() -> web.Response:
    return _refusal(413, f"The body is over the limit of {MAX_BODY_BYTES // 2**20} MiB.")


def _refusal(status: int, why: str) -> web.Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}.get(status)
    return web.json_response({"error": why}, status=status, headers=headers)
