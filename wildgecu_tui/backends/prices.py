"""What a model costs, how much it can read, and whether it has tools."""

import asyncio
import importlib.util
import mmap
import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from wildgecu_tui.backends import served
from wildgecu_tui.backends.base import Spent, host_name, is_loopback
from wildgecu_tui.home.config import ModelInfo
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import EMBEDDED, Model

SMALL_WINDOW = 16_384
_LOCAL_WINDOW = 32_000
_HOSTED_WINDOW = 128_000
_CLI_WINDOW = 200_000
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")

Row = dict[str, Any]
_Key = tuple[str, str, str]
_rows: dict[_Key, Row] = {}
_reading = threading.Lock()  # Without this lock, calls that begin together would each parse the table.


class Price(Struct, frozen=True):
    """In USD per token."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    above: int = 0  # it applies to calls with at least this many input tokens

    def of(self, spent: Spent) -> float:
        fresh = max(0, spent.input_tokens - spent.cached_tokens - spent.cache_write_tokens)
        cached = spent.cached_tokens * self.cache_read + spent.cache_write_tokens * self.cache_write
        return fresh * self.input + cached + spent.output_tokens * self.output


class Facts(Struct, frozen=True):
    context_window: int
    known: bool  # a call's cost can be told, if only afterwards, as with a CLI
    prices: tuple[Price, ...] = ()  # rising by `above`
    configured: bool = False  # the user set the price, so it wins over what the backend reports
    window_known: bool = False  # else `context_window` is a guess
    has_tools: bool = True  # False where its template or its server is known to have none

    @property
    def small(self) -> bool:
        """Whether the model's window is so small that it gets a short prompt and few tools."""
        return self.window_known and self.context_window <= SMALL_WINDOW

    def cost(self, spent: Spent) -> float | None:
        if spent.cost_usd is not None and not self.configured:
            return spent.cost_usd
        applying = [price for price in self.prices if spent.input_tokens >= price.above]
        return applying[-1].of(spent) if applying else None


async def facts(model: Model, home: Home | None = None, env: Mapping[str, str] | None = None) -> Facts:
    """What is known of a model: from the config, else its server or file, else the price table.

    An embedded model's file is looked for from `home`, and a server is reached as `env` says.
    """
    return (await facts_of([model], home, env))[0]


async def facts_of(
    models: Sequence[Model], home: Home | None = None, env: Mapping[str, str] | None = None
) -> list[Facts]:
    """The `facts` of many models, with one reading of the price table."""
    if missing := {_key(model) for model in models if _needs_row(model)} - _rows.keys():
        await asyncio.to_thread(_look_up, missing)
    found = []
    for model in models:
        row = _rows[_key(model)] if _needs_row(model) else {}
        in_table = bool(row) or not _needs_row(model)
        told = await served.describe(model, home, os.environ if env is None else env, in_table=in_table)
        found.append(_combined(model, row or told.rates, told))
    return found


def _combined(model: Model, row: Row, told: served.Served) -> Facts:
    info, configured = model.info, _has_price(model.info)
    tiers = sorted((int(match[2]) * 1000, match[1]) for key in row if (match := _TIER.fullmatch(key)))
    found = (_price(info, {} if configured else row, *tier) for tier in [(0, ""), *tiers])
    prices = tuple(price for price in found if price)
    local = model.provider == EMBEDDED or is_loopback(model)
    if local and not prices and not model.is_external:
        prices = tuple(filter(None, [_price(info, {"input_cost_per_token": 0, "output_cost_per_token": 0})]))
    window = int(info.context_window or told.window or row.get("max_input_tokens") or 0)
    usual = _CLI_WINDOW if model.is_external else _LOCAL_WINDOW if local else _HOSTED_WINDOW
    priced = bool(prices) or model.reports_cost
    return Facts(window or usual, priced, prices, configured, bool(window), told.has_tools)


def _has_price(info: ModelInfo) -> bool:
    return info.input_price is not None and info.output_price is not None


def _needs_row(model: Model) -> bool:
    all_given = _has_price(model.info) and model.info.context_window
    return not (model.is_external or model.provider == EMBEDDED or all_given)


def _price(info: ModelInfo, row: Row, above: int = 0, suffix: str = "") -> Price | None:
    def rate(per_million: float | None, key: str) -> float | None:
        return per_million / 1e6 if per_million is not None else row.get(key + suffix, row.get(key))

    reading = rate(info.input_price, "input_cost_per_token")
    writing = rate(info.output_price, "output_cost_per_token")
    if reading is None or writing is None:
        return None
    cache_read = rate(info.cache_read_price, "cache_read_input_token_cost")
    cache_write = rate(info.cache_write_price, "cache_creation_input_token_cost")
    return Price(
        reading, writing, reading if cache_read is None else cache_read, cache_write or reading, above
    )


def _key(model: Model) -> _Key:
    # A server at api.groq.com that is set up as `type: openai` has Groq's prices.
    return model.provider, "".join(host_name(model).split(".")[-2:-1]), model.name


def _look_up(keys: set[_Key]) -> None:
    with _reading:
        if missing := keys - _rows.keys():
            table = _table()
            _rows.update({key: _row(table, *key) for key in missing})


def _table() -> dict[str, msgspec.Raw]:
    """litellm's price table, with no row parsed yet.

    The file is memory-mapped, since its 5 MB would stay in the heap once read.
    """
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    with Path(spec.origin).with_name("model_prices_and_context_window_backup.json").open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return msgspec.json.decode(data, type=dict[str, msgspec.Raw])


def _row(table: dict[str, msgspec.Raw], provider: str, company: str, name: str) -> Row:
    if provider == "bedrock":
        name = name.rpartition("/")[2]  # an ARN or a route ends in the model's id
    for key in (f"{company}/{name}", f"{provider}/{name}"):
        if key in table:
            return msgspec.json.decode(table[key], type=Row)
    row = msgspec.json.decode(table[name], type=Row) if name in table and "/" not in name else {}
    # A compatible server may be a gateway to anybody's model.
    return row if provider == "openai" or row.get("litellm_provider", "").startswith(provider) else {}
