"""What a turn of the CLI has used: call by call while it works, and by its own account at the end."""

from msgspec.structs import replace

from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import Json, Spent
from wildgecu_tui.home.config import Access, ModelInfo
from wildgecu_tui.home.models import Model

# The price that is assumed for a model that the price table lacks, until the CLI reports the real cost.
_UNLISTED = prices.Price(input=5e-6, output=25e-6, cache_read=0.5e-6, cache_write=6.25e-6)
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Spending:
    def __init__(self) -> None:
        self._so_far = Spent(cost_usd=0)
        self._model = ""
        self._counts: Json = {}

    def begin_call(self, message: Json) -> None:
        self._model, self._counts = message.get("model", ""), message.get("usage") or {}

    async def end_call(self, usage: Json) -> Spent:
        """The turn's total, with this call."""
        counts = self._counts | {key: value for key, value in usage.items() if value}
        call, total = _spent(*(counts.get(key) or 0 for key in _COUNTS)), self._so_far
        listed = Model("", "", "anthropic", self._model, "", Access(), ModelInfo())
        cost = (await prices.facts(listed)).cost(call) or _UNLISTED.of(call)
        self._so_far = Spent(
            total.input_tokens + call.input_tokens,
            total.output_tokens + call.output_tokens,
            total.cached_tokens + call.cached_tokens,
            total.cache_write_tokens + call.cache_write_tokens,
            (total.cost_usd or 0) + cost,
        )
        return self._so_far

    def reported(self, result: Json) -> Spent | None:
        """The turn's usage by the CLI's own account.

        `total_cost_usd` is not used, since it includes the earlier turns of a resumed session.
        """
        models = (result.get("model_usage_since_last_result") or {}).values()
        if not models:
            return None
        spent = _spent(*(sum(used.get(key, 0) for used in models) for key in _TOTALS))
        return replace(spent, cost_usd=sum(used.get("costUSD", 0) for used in models))


def _spent(fresh: int, written: int, cached: int, caching: int) -> Spent:
    return Spent(fresh + cached + caching, written, cached, caching)
