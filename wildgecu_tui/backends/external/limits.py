"""What an external agent is told, and what the user reads, when its turn meets a limit."""

from wildgecu_tui.backends.base import LimitReached, ModelRequest
from wildgecu_tui.home.models import Model
from wildgecu_tui.text import dollars

STOP_SECONDS = 2  # for it to say what it did and what that cost, once it is told to stop
LENT_CALL_SECONDS = 7 * 24 * 3600  # a lent tool may wait for the user
NO_RESULT = "The turn ended before this call did."


def out_of_steps(model: Model, request: ModelRequest) -> LimitReached:
    steps = request.config.max_steps
    return LimitReached(
        f"{model.id} paused after {steps} steps (max_steps). Say 'continue' to go on.", "max_steps"
    )


def out_of_money(model: Model, request: ModelRequest) -> LimitReached:
    return LimitReached(
        f"{model.id} stopped: the {dollars(request.max_cost_usd)} left of the budget is spent. "
        "Raise `budget` in wildgecu.yaml or in the agent's config.yaml.",
        "budget",
    )
