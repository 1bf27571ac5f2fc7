"""The sample home: the agents of an invented coffee roastery, a month into their work."""

import random
from datetime import datetime, timedelta
from itertools import takewhile
from types import SimpleNamespace
from unittest.mock import patch
from zoneinfo import ZoneInfo

from tests.support.jobs import add_job
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.jobs import find_job
from wildgecu_tui.store import memory, runs, sessions, usage
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.sessions import Session, new_id
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import Usage

ZONE = "Europe/Rome"
NOW = datetime(2026, 10, 22, 14, 41, tzinfo=ZoneInfo(ZONE))
STOPWATCH = SimpleNamespace(seconds=0, monotonic=lambda: STOPWATCH.seconds)  # of spinners and timers
CONFIG = f"""\
providers:
  ollama: {{type: ollama}}
  gemini: {{type: gemini, api_key: env(GEMINI_API_KEY)}}
  anthropic: {{type: anthropic, api_key: env(ANTHROPIC_API_KEY)}}
models:
  qwen: ollama/qwen3
  flash: gemini/gemini-2.5-flash
  sonnet: anthropic/claude-sonnet-4-5
default_model: flash
escalation_agent: sonnet
budget: {{daily_usd: 5, monthly_usd: 40}}
timezone: {ZONE}
"""
_TEAM = {
    "analyst": ("qwen", "Reads the shop's numbers"),
    "buyer": ("flash", "Watches coffee prices and stock"),
    "coder": ("sonnet", "Looks after the web shop"),
    "support": ("flash", "Drafts replies to customers"),
}
_SOUL = """\
# The buyer

You buy green coffee for a small roastery. You know what is in the store, what is on a ship, and \
what the market asks.

## Manner

- Lead with the number that changed.
- Give prices in **euros a kilo**, landed.
- Say so when nothing needs doing.

## Limits

Never place an order. Draft it, and ask.
"""
_USER = "I run the roastery alone. Keep it short, and use metric units.\n"
_FACTS = [
    "## Stock\n\n- We roast about **180 kg** a week.\n- Reorder when six weeks are left.\n",
    "- The house blend is 60% Cerrado and 40% Huila.\n",
    "\n## Suppliers\n\n- The Trieste importer ships on Tuesdays.\n",
    "- A full pallet is 8% cheaper than single bags.\n",
    "\n## Preferences\n\n- Washed lots for filter, naturals for espresso.\n",
    "- No lot over €11 a kilo without a sample.\n",
]
_BRIEFING = """\
## Arabica is down 3.1% on the week

| Lot | €/kg | Week | Stock |
|---|--:|--:|--:|
| Brazil Cerrado | 6.85 | -3.4% | 9 weeks |
| Colombia Huila | 8.40 | -2.2% | **5 weeks** |
| Ethiopia Guji | 10.90 | +0.6% | 11 weeks |

**Huila is under your six-week mark**, and at its lowest price since June. A pallet would cost €5,410.

I drafted the order in `orders/huila.md`. Send it by Monday to make the next shipment.
"""
_BRIEFING_PROMPT = (
    "Compare today's green coffee prices with last week's. Tell me which lots run low, "
    "and draft an order for any that is under six weeks."
)
# The agent, the job, its schedule, what a run costs, and what it reports.
_JOBS = [
    ("buyer", "market-briefing", "0 8 * * 1-5", 0.03, _BRIEFING),
    ("buyer", "price-alert", "0 9-17/2 * * 1-5", 0.004, ""),
    ("buyer", "shipments", "30 16 * * 2,5", 0.01, "One container cleared customs, and arrives on Friday."),
    ("buyer", "stock-count", "0 18 * * 0", 0.02, "1,480 kg are in the store. The count matches the books."),
    ("analyst", "daily-sales", "30 21 * * *", 0.0, "64 orders and €2,118, which is 18% under last week."),
    ("coder", "shop-tests", "0 3 * * *", 0.09, "All 214 tests pass."),
    ("coder", "update-deps", "0 14 * * 4", 0.21, "Three updates, none of them breaking."),
    ("support", "triage", "0 7,12,19 * * *", 0.015, "Five replies are drafted. Two ask about shipping."),
    ("main", "week-ahead", "0 6 * * 1", 0.04, "Two wholesale deliveries, and a cupping on Thursday."),
]
_BLOCKED = {
    "status": "blocked",
    "denied": ["bash(uv lock --upgrade)"],
    "reason": "It was not allowed: bash(uv lock --upgrade)",
    "output": "Three packages have updates, but I could not refresh the lock file.",
}


def at(moment):
    return patch("time.time", moment.timestamp)


def move_in(home, db):
    write_text(home.config_file, CONFIG)
    write_text(home.soul_file, "You help to run a small coffee roastery.\n")
    write_text(home.user_file, _USER)
    for name, (model, description) in _TEAM.items():
        agent = home.create_agent(name, _SOUL if name == "buyer" else description)
        budget = {"buyer": "budget: {daily_usd: 1}\n", "coder": "budget: {monthly_usd: 15}\n"}.get(name, "")
        write_text(agent.agent_config_file, f"model: {model}\ndescription: {description}\n{budget}")
    _remember(db, home.agent("buyer"))
    draw = random.Random(7)
    _run_jobs(db, home, draw)
    _chat(db, draw)


def _remember(db, buyer):
    for count, days in enumerate((24, 17, 9, 6, 2, 0.1), 1):
        with at(NOW - timedelta(days=days)):
            source = "remember" if count in (2, 6) else "curation"
            memory.save(db, buyer, "".join(_FACTS[:count]), source, base="".join(_FACTS[: count - 1]))


def _run_jobs(db, home, draw):
    start, due = NOW - timedelta(days=29), []
    for agent, name, cron, cost, output in _JOBS:
        with at(start):
            add_job(home.agent(agent), name, cron, _BRIEFING_PROMPT if output is _BRIEFING else "Report.")
        times = find_job(home.agent(agent), load_config(home), name).schedule.times(start.timestamp(), 0)
        due += [(when, agent, name, cost, output) for when in takewhile(NOW.__gt__, times)]
    for when, agent, name, cost, output in sorted(due):
        age, started = NOW - when, when.timestamp()
        facts = {"status": "success" if output else "silent", "output": output}
        if name == "update-deps" and not age.days:
            facts = _BLOCKED
        elif name == "market-briefing" and age.days == 7:
            facts = {"status": "error", "reason": "gemini answered 503."}
        session = sessions.create(db, Session(agent, "run", title=name))
        ended, unread = started + draw.randint(6, 40), bool(output) and age < timedelta(hours=7)
        run = Run(agent, name, "scheduled", started, started, ended, session_id=session.id, **facts)
        run.unread = unread
        runs.claim(db, run)
        with at(when):
            _spend(db, Charge((agent,), session_id=session.id, job=name), cost * draw.uniform(0.7, 1.3), draw)


def _chat(db, draw):
    for days in range(30):
        day = NOW - timedelta(days=days)
        for _ in range(draw.randint(2, 6) if day.weekday() > 4 else draw.randint(14, 34)):
            agent, escalated = draw.choice(["main", "main", *_TEAM]), draw.random() < 0.07
            cost = 0.11 if escalated else {"analyst": 0, "coder": 0.09}.get(agent, 0.008)
            charge = Charge((agent,), role="escalation" if escalated else "primary", turn=new_id())
            with at(day):
                _spend(db, charge, cost * draw.uniform(0.5, 1.5), draw)


def _spend(db, charge, cost, draw):
    model = "sonnet" if charge.role == "escalation" else _TEAM.get(charge.payers[-1], ("flash",))[0]
    tokens = draw.randint(6_000, 30_000)
    usage.record(db, charge, model, Usage(tokens, tokens // 20, cost), cached_tokens=tokens * 3 // 5)
