"""Which bot the config names, and where its API is."""

import re
from dataclasses import dataclass, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.env import needed

_DEFAULT_SERVER = "https://api.telegram.org"


@dataclass(frozen=True)
class Account:
    token: str = field(repr=False)
    url: str  # the token follows it

    @property
    def bot_id(self) -> str:
        return self.token.partition(":")[0]


def find_account(config: Config) -> Account | None:
    token = needed(config.telegram_token).strip()
    if not token:
        return None
    if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
        raise UserError("telegram_token is not a bot's token. Copy all of it from @BotFather: 123456:ABC….")
    server = needed(config.telegram_base_url).strip().rstrip("/").removesuffix("/bot") or _DEFAULT_SERVER
    if not re.match(r"https?://\S+$", server):
        raise UserError("telegram_base_url is not a server's address. Write it like http://127.0.0.1:8081.")
    return Account(token, f"{server}/bot")
