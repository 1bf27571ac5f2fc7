"""Loads the model libraries while the user is still typing."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from wildgecu_tui.backends import registry
from wildgecu_tui.engine.service import Service
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import primary_ref, resolve

_APP_START_SECONDS = 0.3  # the app's first paint should have the processor to itself


class WarmUp(Service):
    _task: asyncio.Task[None] | None = None

    def begin(self, environ: Mapping[str, str] | None) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._load(environ))

    async def _load(self, environ: Mapping[str, str] | None) -> None:
        await asyncio.sleep(_APP_START_SECONDS)
        settings = self.engine.runtime.settings
        with suppress(UserError):
            config = settings.config(environ)
            await registry.warm_up(
                resolve(config, primary_ref(config, settings.agent_config(self.engine.home)))
            )
