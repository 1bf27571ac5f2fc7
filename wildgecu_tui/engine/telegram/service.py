"""Keeps the bot running in the daemon, for whichever token the config has."""

import asyncio
import importlib
import logging
from typing import TYPE_CHECKING

from wildgecu_tui.engine.engine import Engine, Service
from wildgecu_tui.engine.telegram.account import Account, find_account
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Changed

if TYPE_CHECKING:
    from wildgecu_tui.engine.telegram.api import Api
    from wildgecu_tui.engine.telegram.bot import Bot

log = logging.getLogger(__name__)

_RESTART_SECONDS = 30


class Telegram(Service):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._changed = asyncio.Event()
        self._apis: dict[Account, Api] = {}
        self._loading = asyncio.Lock()
        self._bot: Bot | None = None
        self._problem = ""

    @property
    def busy(self) -> bool:
        return bool(self._bot and self._bot.sending)

    def on(self, fact: object) -> None:
        if isinstance(fact, Changed) and fact.what in ("config", "agents", "mode"):
            self._changed.set()

    async def api(self, account: Account) -> "Api":
        """The one client of this bot.

        Replies and notifications share it, since they share the rate limits.
        """
        async with self._loading:
            if account not in self._apis:
                self._apis[account] = await asyncio.to_thread(_load, account, self.engine.home)
        return self._apis[account]

    async def run(self) -> None:
        try:
            while True:
                account = self._wanted()
                serving = asyncio.create_task(self._serve(account))
                try:
                    while self._wanted() == account:
                        await self._changed.wait()
                        self._changed.clear()
                finally:
                    serving.cancel()
                    await asyncio.wait([serving])
        finally:
            await asyncio.gather(*(api.close() for api in self._apis.values()))

    def _wanted(self) -> Account | None:
        if self.engine.mode != "daemon":
            return None
        try:
            account = find_account(self.engine.runtime.settings.config())
        except FileError:  # A broken config is reported by whatever else needs it.
            return None
        except UserError as error:
            if str(error) != self._problem:
                log.warning("Telegram is off. %s", error)
            self._problem = str(error)
            return None
        self._problem = ""
        return account

    async def _serve(self, account: Account | None) -> None:
        while account:
            try:
                api = await self.api(account)
                from wildgecu_tui.engine.telegram.bot import Bot

                self._bot = Bot(self.engine, api)
                await self._bot.run()
            except Exception:
                log.exception("The Telegram bot failed, and starts again in %d seconds", _RESTART_SECONDS)
            await asyncio.sleep(_RESTART_SECONDS)


def _load(account: Account, home: Home) -> "Api":
    importlib.import_module("wildgecu_tui.engine.telegram.bot")
    from wildgecu_tui.engine.telegram.api import Api

    return Api(account, variables(home))
