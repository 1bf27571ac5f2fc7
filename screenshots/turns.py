"""The sample conversations, as the events that an engine would send."""

import json

from wildgecu_tui.protocol.events import (
    Approval,
    Chunk,
    Done,
    Notice,
    ToolCall,
    ToolResult,
    TurnStarted,
)

_REPLY = """\
## Free shipping stopped applying on Monday

Visits are level, but far more carts are left at the delivery step:

| Basket | Last week | This week | Change |
|---|--:|--:|--:|
| Under €40 | 212 | 209 | -1% |
| €40 and over | 334 | 236 | **-29%** |

Since Monday's release the threshold is in cents, while `cart.total` is still in euros:

```python
def shipping(cart):
    return 0 if cart.total >= 4000 else 6.90  # never free
```

**coder** has a fix waiting for your approval, and **support** is listing whom to refund.
"""
_DIFF = """\
--- shop/shipping.py
+++ shop/shipping.py
@@ -9,7 +9,8 @@
 FREE_FROM_CENTS = 4000
\x20
 def shipping(cart: Cart) -> Money:
-    if cart.total >= FREE_FROM_CENTS:
+    # The threshold is in cents, as the payment provider has it.
+    if cart.total.cents >= FREE_FROM_CENTS:
         return Money(0)
     return rate_for(cart.address, cart.weight)
"""
_FAILURE = """\
FAILED tests/test_shipping.py::test_a_basket_of_40_euros_ships_free
E   assert Money('6.90') == Money('0.00')
1 failed, 11 passed in 1.84s"""


def _call(id, name, **arguments):
    return ToolCall(name, json.dumps(arguments), "", id, id.rpartition("/")[0])


def _step(id, name, seconds, **arguments):
    return [_call(id, name, **arguments), ToolResult(id, "", seconds=seconds)]


INVESTIGATION = [
    TurnStarted("Orders are down this week. Can you find out why?"),
    *_step("1", "read_file", 0.1, path="reports/week-43.csv"),
    _call("2", "delegate_to_agent", agent_name="analyst", prompt="Where do this week's carts drop out?"),
    *(event for n in range(4) for event in _step(f"2/{n}", "bash", 1.2, command="sqlite3 shop.db")),
    ToolResult("2", "At the delivery step.", seconds=6.4),
    *_step("3", "bash", 0.3, command="git log --since=monday --stat -- shop/"),
    Notice("sonnet takes over: the cause is somewhere in a 900-line release", "handover"),
    Chunk(_REPLY),
    Done(_REPLY, "success"),
]
FIX = [
    TurnStarted("Free shipping no longer applies. Write a failing test, then fix it."),
    *_step("1", "grep", 0.1, pattern="FREE_FROM"),
    *_step("2", "read_file", 0.1, path="shop/shipping.py"),
    _call("3", "edit_file", path="tests/test_shipping.py"),
    ToolResult("3", "", diff="@@ -40,0 +41,6 @@\n" + "+\n" * 6, seconds=0.1),
    _call("4", "bash", command="pytest -q tests/test_shipping.py"),
    ToolResult("4", _FAILURE, failed=True, seconds=2.3),
    Chunk("The test fails as it should: `cart.total` is in euros, and the threshold in cents."),
    _call("5", "edit_file", path="shop/shipping.py"),
    Approval(
        "coder",
        "edit_file",
        "~/webshop/shop/shipping.py",
        diff=_DIFF,
        rule="edit_file(~/webshop/shop/shipping.py)",
    ),
]
INTERVIEW = [
    ("Hello, I am **wholesale**. What would you like me to take care of?", "The cafés that buy from us."),
    (
        "Gladly. Should I only keep track of their orders, or also notice when one goes quiet?",
        "Both. Tell me when a café is a week late with its usual order.",
    ),
]
QUESTION = "Understood. May I write to a café myself, or should I always leave you a draft?"
