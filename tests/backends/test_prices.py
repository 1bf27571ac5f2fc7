import asyncio
from unittest.mock import Mock

import pytest

from tests.support.calling import model_of
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import Spent

MILLION = Spent(1_000_000, 1_000_000)
FREE = {"input_price": 0, "output_price": 0}


@pytest.mark.parametrize(
    ("entry", "spent", "cost"),
    [
        ({"provider": "gemini", "model": "gemini-2.5-flash"}, MILLION, 2.8),
        ({"provider": "gemini", "model": "gemini-2.5-pro"}, Spent(100_000), 0.125),
        ({"provider": "gemini", "model": "gemini-2.5-pro"}, Spent(400_000), 1.0),
        ({"provider": "anthropic", "model": "claude-sonnet-4-5"}, Spent(100_000, 0, 80_000, 10_000), 0.0915),
        (
            {"provider": "bedrock", "model": "arn:aws:x/anthropic.claude-sonnet-4-5-20250929-v1:0"},
            Spent(1000),
            0.003,
        ),
        ({"url": "http://127.0.0.1:8080", "model": "gpt-4o"}, MILLION, 12.5),
        ({"url": "http://localhost:8080", "model": "my-own"}, MILLION, 0),
        ({"provider": "embedded", "model": "/models/gpt-4o"}, MILLION, 0),
        ({"provider": "gemini", "model": "gemini-2.5-flash", "info": FREE}, MILLION, 0),
        ({"url": "https://llm.example", "info": {"input_price": 1, "output_price": 2}}, MILLION, 3),
        ({"provider": "claude-cli"}, Spent(5, 5, cost_usd=0.4), 0.4),
        ({"provider": "claude-cli", "info": FREE}, Spent(5, 5, cost_usd=0.4), 0),
    ],
)
async def test_a_price_comes_from_the_config_then_the_backend_then_the_table(entry, spent, cost):
    facts = await prices.facts(model_of(**entry))
    assert facts.known
    assert facts.cost(spent) == pytest.approx(cost)


@pytest.mark.parametrize(
    "entry", [{"url": "https://llm.example", "model": "my-own"}, {"provider": "groq", "model": "gpt-4o"}]
)
async def test_an_unknown_price_is_not_zero(entry):
    facts = await prices.facts(model_of(**entry))
    assert (facts.known, facts.cost(MILLION)) == (False, None)


async def test_the_context_window_comes_from_the_config_then_the_table():
    listed = {"provider": "anthropic", "model": "claude-sonnet-4-5"}
    assert (await prices.facts(model_of(**listed))).context_window == 200_000
    assert (await prices.facts(model_of({"context_window": 9000}, **listed))).context_window == 9000


async def test_calls_that_begin_together_read_the_table_once(monkeypatch):
    monkeypatch.setattr(prices, "_rows", {})
    monkeypatch.setattr(prices, "_table", reading := Mock(wraps=prices._table))
    model = model_of(provider="gemini", model="gemini-2.5-flash")
    found = await asyncio.gather(*(prices.facts(model) for _ in range(8)))
    assert {facts.cost(MILLION) for facts in found} == {found[0].cost(MILLION)} != {None}
    assert reading.call_count == 1
