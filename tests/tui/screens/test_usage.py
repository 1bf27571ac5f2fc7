import random
import time
from datetime import date, datetime, timedelta

import pytest

from tests.support.driving import click_on, open_app, screenshot, see
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import usage, usage_report
from wildgecu_tui.store.db import transaction
from wildgecu_tui.store.sessions import new_id
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage
from wildgecu_tui.tui.screens.usage.drawing import percent, short_count

NOON = datetime(2026, 12, 25, 12)


@pytest.fixture
def spend(db, monkeypatch):
    """Records a call some days before a today that stands still."""

    class Today(date):
        today = staticmethod(NOON.date)

    class Now(datetime):
        now = staticmethod(lambda: NOON)

    monkeypatch.setattr(usage_report, "date", Today)
    monkeypatch.setattr(usage, "datetime", Now)

    def record(cost, *, ago=0, tokens=1000, agent="main", model="lab/small", **charge):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", (NOON - timedelta(days=ago)).timestamp)
            usage.record(db, Charge((agent,), turn=new_id(), **charge), model, Usage(tokens, 0, cost))

    return record


@pytest.mark.parametrize(
    ("size", "theme"), [((120, 36), "dark"), ((80, 24), "light")], ids=["wide", "narrow"]
)
async def test_a_month_of_usage_looks_right(home, configure, db, spend, picture, size, theme):
    configure(theme=theme, budget={"daily_usd": 5, "monthly_usd": 12})
    home.create_agent("researcher", "You research.").agent_config_file.write_text(
        "budget: {daily_tokens: 9000}"
    )
    draw = random.Random(1).random
    with transaction(db):
        for call in range(300):
            agent, job = [("main", ""), ("researcher", ""), ("researcher", "briefing")][call % 3]
            tokens, ago = int(2000 + 30_000 * draw()), int(30 * draw())
            if call % 15:
                spend(tokens * 2e-6, ago=ago, tokens=tokens, agent=agent, job=job)
            else:
                spend(tokens * 9e-6, ago=ago, tokens=tokens, agent=agent, model="sonnet", role="escalation")
    async with open_app(home, size=size, offline=True) as pilot:
        await pilot.press("f6")
        await see(pilot, "Cost by day", "25 Dec", "researcher")
        assert await screenshot(pilot) == picture


async def test_the_figures_follow_the_period_the_day_and_new_calls(home, spend):
    async with open_app(home, offline=True) as pilot:
        await pilot.press("f6")
        await see(pilot, "No model was called in the last 30 days")
        for _ in range(3):
            spend(1, job="[/bold]")
        spend(9, ago=1, role="escalation", model="lab/big")
        spend(100, ago=40)
        pilot.app.announce(Changed("usage"))
        await see(pilot, "$12.00 · 4k tokens", "25% of turns and 75% of the cost", "main/[/bold]")
        await pilot.press("left")
        await see(pilot, "Thu 24 Dec · $9.00 · 1k tokens")
        await click_on(pilot, "90 days")
        await see(pilot, "$112.00", "Cost, 3 days a bar")
        await pilot.press("p", "t")
        await see(pilot, "$12.00", "Tokens by day", "19 Dec")


async def test_the_chart_follows_the_size_of_the_window_and_a_click_chooses_a_day(home, spend):
    spend(1)
    async with open_app(home, offline=True, size=(80, 24)) as pilot:
        await pilot.press("f6")
        await click_on(pilot, "90 days")
        await see(pilot, "Cost, 3 days a bar")
        await pilot.resize_terminal(160, 48)
        await see(pilot, "Cost, 2 days a bar", "By model")
        await click_on(pilot, " 7 days")
        await click_on(pilot, "21 Dec")
        await see(pilot, "Mon 21 Dec · ")


async def test_an_unknown_price_is_never_shown_as_zero(home, spend):
    spend(None, role="escalation", model="router/x")
    async with open_app(home, offline=True) as pilot:
        await pilot.press("f6")
        assert "$0" not in await see(pilot, "unknown · 1k tokens", "Tokens by day", "an unknown share")
        spend(2, ago=1)
        pilot.app.announce(Changed("usage"))
        shown = await see(pilot, "$2.00 + unknown", "? price unknown", "$2.00 + ?", "Fri 25 Dec · unknown")
        assert "$0" not in shown


def test_small_and_large_figures_keep_their_meaning():
    counts = [short_count(count) for count in (0, 999, 1000, 12_449, 999_600, 3.2e9)]
    assert counts == ["0", "999", "1k", "12.4k", "1M", "3.2B"]
    assert [percent(part, 1000) for part in (0, 1, 999, 1000)] == ["0%", "1%", "99%", "100%"]


@pytest.mark.parametrize(("cost", "marks"), [(0.09, ["$0.10 ╴", "$0.05 ╴"]), (0.019, ["2¢ ╴", "1¢ ╴"])])
async def test_the_marks_of_the_scale_have_one_unit(home, spend, cost, marks):
    spend(cost)
    async with open_app(home, offline=True) as pilot:
        await pilot.press("f6")
        for mark in marks:
            await see(pilot, mark)
