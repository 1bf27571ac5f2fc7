"""The sample conversations, as the events that an engine would send."""

import json

from wildgecu_tui.protocol.events import Approval, Chunk, ToolCall, ToolResult, TurnStarted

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


def tool_call(id, name, **arguments):
    return ToolCall(name, json.dumps(arguments), "", id)


def step(id, name, seconds, **arguments):
    return [tool_call(id, name, **arguments), ToolResult(id, "", seconds=seconds)]


FIX = [
    TurnStarted("Free shipping no longer applies. Write a failing test, then fix it."),
    *step("1", "grep", 0.1, pattern="FREE_FROM"),
    *step("2", "read_file", 0.1, path="shop/shipping.py"),
    tool_call("3", "edit_file", path="tests/test_shipping.py"),
    ToolResult("3", "", diff="@@ -40,0 +41,6 @@\n" + "+\n" * 6, seconds=0.1),
    tool_call("4", "bash", command="pytest -q tests/test_shipping.py"),
    ToolResult("4", _FAILURE, failed=True, seconds=2.3),
    Chunk("The test fails as it should: `cart.total` is in euros, and the threshold in cents."),
    tool_call("5", "edit_file", path="shop/shipping.py"),
    Approval(
        "coder",
        "edit_file",
        "~/webshop/shop/shipping.py",
        diff=_DIFF,
        rule="edit_file(~/webshop/shop/shipping.py)",
        call="5",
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
