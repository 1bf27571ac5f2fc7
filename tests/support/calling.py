"""Calling a backend as the agent loop does."""

import os
from pathlib import Path

import msgspec

from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import ModelRequest, Spent, ToolSpec
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import resolve
from wildgecu_tui.protocol.events import Chunk, Notice
from wildgecu_tui.store.messages import Message

LOOK_UP = ToolSpec(
    "look_up", "Look a word up.", {"type": "object", "properties": {"word": {"type": "string"}}}
)


def model_of(info=None, **entry):
    config = {"agents": [{"name": "it", **entry}], "model_info": {"it": info or {}}}
    return resolve(msgspec.convert(config, Config), "it")


class Pieces(list):
    def of(self, kind):
        return [piece for piece in self if isinstance(piece, kind)]

    @property
    def streamed(self):
        return "".join(chunk.content for chunk in self.of(Chunk))

    @property
    def notices(self):
        return [notice.content for notice in self.of(Notice)]

    @property
    def reply(self):
        return self.of(Message)[-1]

    @property
    def spent(self):
        return self.of(Spent)[-1]


def request_of(*messages, **settings):
    history = [Message("user", item) if isinstance(item, str) else item for item in messages or ["Hi"]]
    defaults = {"home": Home(Path("/nonexistent")), "config": Config(), "env": {"PATH": os.defpath}}
    return ModelRequest(**{**defaults, "system": "Be brief.", "messages": history, **settings})


async def ask(model, *messages, into=None, **settings):
    pieces = Pieces() if into is None else into
    async for piece in registry.stream(model, request_of(*messages, **settings)):
        pieces.append(piece)
    return pieces


def results_for(reply):
    return [Message("tool", f"Result {n}", call_id=call.id) for n, call in enumerate(reply.calls)]
