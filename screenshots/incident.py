"""An afternoon at the roastery: orders are down, and the whole team is on it."""

import json

import msgspec

from screenshots.roastery import NOW
from screenshots.turns import step, tool_call
from tests.support.database import store_chat
from wildgecu_tui.protocol.checkpoints import Diff, FileDiff
from wildgecu_tui.protocol.events import (
    Activity,
    Approval,
    Chunk,
    Report,
    ToolOutput,
    ToolResult,
    TurnStarted,
)
from wildgecu_tui.store import runs, usage
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.store.runs import TASK, Run
from wildgecu_tui.store.usage import Charge
from wildgecu_tui.store.values import ReportHead, Usage

_FINDING = """\
**Free shipping stopped applying on Monday**, and large baskets are left at the checkout:

| Basket | Last week | This week | Change |
|---|--:|--:|--:|
| Under €40 | 212 | 209 | -1% |
| €40 and over | 334 | 236 | **-29%** |
"""
_MENDED = "The threshold was in cents, and `cart.total` in euros. Fixed, with a test."
_TESTS = """\
tests/test_cart.py ..................................   [ 41%]
tests/test_checkout.py .............................    [ 77%]
tests/test_shipping.py ........"""
_SHIPPING = '''\
@@ -1,19 +1,22 @@
 """What delivery costs."""
\x20
 from shop.cart import Cart
 from shop.money import Money
 from shop.rates import rate_for
\x20
-FREE_FROM = 4000
+FREE_FROM = Money("40.00")
\x20
\x20
+def ships_free(cart: Cart) -> bool:
+    return cart.total >= FREE_FROM
+
+
 def shipping(cart: Cart) -> Money:
-    if cart.total.amount >= FREE_FROM:
+    if ships_free(cart):
         return Money(0)
     return rate_for(cart.address, cart.weight)
\x20
\x20
 def missing_for_free(cart: Cart) -> Money:
     """What the banner above the cart asks the customer to add."""
-    missing = FREE_FROM - cart.total.amount
-    return Money(max(missing, 0))
+    return max(FREE_FROM - cart.total, Money(0))
'''
CHANGES = Diff(
    "~/webshop",
    "Fix free shipping",
    [
        FileDiff("CHANGELOG.md", "changed", 2),
        FileDiff("shop/shipping.py", "changed", 7, 4, _SHIPPING),
        FileDiff("shop/thresholds.py", "deleted", 0, 6),
        FileDiff("tests/test_shipping.py", "added", 18),
    ],
    turns=[1, 2, 3],
    message_id=3,
)


def hand_out(db):
    """Stores the tasks. Gives the events of main's turn, and what each busy agent is doing."""
    mail = "mail sales@importer.example < orders/huila.md"
    asked = Approval("buyer", "bash", mail, rule=f"bash({mail})", id="question")
    _task(db, "analyst", "Chart this year's sales by origin", 0, 3_000, delegators=[], status="success")
    fix = _task(db, "coder", CHANGES.title, 0.12, 260, status="success", checked=True)
    refunds = _task(db, "support", "Draft a refund for all who overpaid", 0.02, 140, _calling("write_file"))
    order = _task(
        db,
        "buyer",
        "Order a pallet of Huila",
        0.01,
        900,
        *_done("read_file", path="stock.csv"),
        *_done("fetch_url", url="https://importer.example/prices"),
        *_done("write_file", path="orders/huila.md"),
        _calling("bash", "Huila is at **€8.40 a kilo**, its lowest since June.", command=mail),
        delegators=[],
        status="waiting",
        question=msgspec.to_builtins(asked),
    )
    events = [
        TurnStarted("Orders are down this week. Find out why, and get it fixed."),
        *step("1", "read_file", 0.1, path="reports/week-43.csv"),
        *step("2", "delegate_to_agent", 6.4, agent_name="analyst", prompt="Where do the carts drop out?"),
        Chunk(_FINDING),
        *_delegation(fix),
        *_delegation(refunds),
        _report(fix, _MENDED, "4 files +27 −10"),
        Report("main", ReportHead(order.id + 1, "cupping", "success"), "It starts in twenty minutes."),
        Chunk("The fix is in. I will run the whole suite before you deploy."),
        tool_call("3", "bash", command="pytest"),
        ToolOutput("3", _TESTS, confined=True),
    ]
    now = NOW.timestamp()
    return events, [
        Activity("main", "working", now - 8, session_id="chat"),
        Activity("support", "working", now, run_id=refunds.id, works_for="main", session_id="refunds"),
    ]


def _task(db, agent, title, cost, age, *said, delegators=("main",), **facts):
    session = store_chat(db, agent, title, *said, kind="run")
    run = Run(agent, TASK, "task", NOW.timestamp() - age, session_id=session.id, title=title, **facts)
    run.delegators, run.cost_usd = list(delegators), cost
    run.finished_at = None if run.is_open else run.started_at + 60
    runs.claim(db, run)
    usage.record(db, Charge((agent,), session_id=session.id, job=TASK), "flash", Usage(9_000, 450, cost))
    return run


def _calling(name, words="", **arguments):
    return Message("assistant", words, calls=[Call(name, name, json.dumps(arguments))])


def _done(name, **arguments):
    return _calling(name, **arguments), Message("tool", "Done.", call_id=name, seconds=0.4)


def _delegation(run):
    return [
        tool_call(run.name, "delegate_to_agent", agent_name=run.agent, prompt=run.title, background=True),
        ToolResult(run.name, f"Started task {run.id}."),
    ]


def _report(run, text, changes):
    head = ReportHead(run.id, run.name, run.status, run.title, run.cost_usd, run.checked, changes)
    return Report(run.agent, head, text)
