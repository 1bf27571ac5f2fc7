"""Which backend serves a model. A new one is a module with these functions, and a line in `_BACKENDS`."""

import logging
from collections.abc import AsyncGenerator, Mapping
from typing import Protocol

from wildgecu_tui.backends.acp import backend as acp
from wildgecu_tui.backends.base import ModelRequest, Piece
from wildgecu_tui.backends.chat import backend as chat
from wildgecu_tui.backends.claude import backend as claude
from wildgecu_tui.backends.embedded import backend as embedded
from wildgecu_tui.backends.external.program import find_program
from wildgecu_tui.backends.text import layer
from wildgecu_tui.home.models import ACP, CLAUDE_CLI, EMBEDDED, Model


class _Backend(Protocol):
    def stream(self, model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]: ...

    async def list_models(self, model: Model, env: Mapping[str, str]) -> list[str]: ...

    async def warm_up(self, model: Model) -> None: ...

    async def close(self) -> None: ...


# By provider type. All other types are chat models.
_BACKENDS: dict[str, _Backend] = {EMBEDDED: embedded, CLAUDE_CLI: claude, ACP: acp}


def stream(model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    """One attempt at a reply. A failure is a `BackendError`, or a `UserError` for a fault in the config."""
    backend = _backend(model)
    return (
        backend.stream(model, request) if model.is_external else layer.stream(backend.stream, model, request)
    )


async def list_models(model: Model, env: Mapping[str, str]) -> list[str]:
    """The names of the models that this model's provider offers. Its own name plays no part."""
    return await _backend(model).list_models(model, env)


async def warm_up(model: Model) -> None:
    """Load what the model needs, so that its first call is quick. That call reports any failure."""
    try:
        await _backend(model).warm_up(model)
    except Exception:
        logging.getLogger(__name__).debug("Could not warm up %s", model.id, exc_info=True)


def usable(model: Model, env: Mapping[str, str]) -> bool:
    """False for a CLI that is not installed."""
    return not model.is_external or find_program(model, env) is not None


async def close() -> None:
    """End connections and child processes."""
    for backend in (*_BACKENDS.values(), chat):
        await backend.close()


def _backend(model: Model) -> _Backend:
    return _BACKENDS.get(model.provider, chat)
