"""The backend's entry points. The protocol's SDK is slow to import, so it loads with the first turn."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from wildgecu_tui.backends.base import ModelRequest, Piece
from wildgecu_tui.backends.loading import load
from wildgecu_tui.home.models import Model


async def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    async with aclosing((await load("acp.turn")).take_turn(model, request)) as pieces:
        async for piece in pieces:
            yield piece


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    """An agent names its models only inside a session, so the choice is left to its own settings."""
    return []


async def warm_up(model: Model) -> None:
    await load("acp.turn")


async def close() -> None:
    """There is nothing to close, since each process ends with its turn."""
