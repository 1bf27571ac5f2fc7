"""What an agent's turn has used: an estimate while it works, and its own account at the end."""

from acp import schema
from msgspec.structs import replace

from wildgecu_tui.backends.base import Json, Spent
from wildgecu_tui.home.acp_agents import KnownAgent


class TurnUsage:
    def __init__(self, known: KnownAgent | None, kept: Json, prompt_tokens: int) -> None:
        """`kept` holds the running totals with which the agent's session was left."""
        self._counts = known.counts if known else "turn"
        self._cost_before = self._cost = float(kept.get("cost", 0))
        self._tokens: list[int] = kept.get("tokens", [0, 0, 0, 0])
        self._context = prompt_tokens
        self._estimate = 0  # estimated input tokens; a model reads its whole context at each step
        self._steps = 0
        self._told = False  # whether the agent has reported the size of its context
        self._moved = True  # whether the agent has done anything since its last such report
        self._reported: list[Spent] = []
        self.has_cost = False

    @property
    def totals(self) -> Json:
        return {"cost": self._cost, "tokens": self._tokens}

    def moved(self) -> None:
        self._moved = True

    def step(self) -> Spent:
        self._steps += 1
        if not self._told:
            self._estimate += self._context
        return self.so_far()

    def update(self, update: schema.UsageUpdate) -> Spent:
        if not self._told:  # the step that was guessed last is the one that is reported now
            self._estimate = max(0, self._estimate - self._context)
        if self._moved:
            self._estimate += update.used
        self._told, self._moved = True, False
        if update.cost and update.cost.currency.upper() == "USD" and update.cost.amount >= 0:
            # A lower total means that the agent has restarted its count.
            if update.cost.amount < self._cost_before:
                self._cost_before = 0
            self._cost, self.has_cost = update.cost.amount, True
        return self.so_far()

    def answered(self, usage: schema.Usage | None, written: int) -> Spent:
        """Count a prompt that has ended. `written` is the size of its reply in characters."""
        if usage is None:
            counts = [self._estimate + (0 if self._told else self._context), written // 4, 0, 0]
        else:
            counts = _counts(usage)
            if self._counts == "session":
                pairs, self._tokens = zip(counts, self._tokens, strict=True), counts
                counts = [now - before if now >= before else now for now, before in pairs]
            elif self._counts == "last call":
                counts = [count * (self._steps + 1) for count in counts]
        self._reported.append(Spent(*counts))
        self._estimate = self._steps = 0
        return self.so_far()

    def so_far(self) -> Spent:
        done = self._reported
        spent = Spent(
            self._estimate + sum(it.input_tokens for it in done),
            sum(it.output_tokens for it in done),
            sum(it.cached_tokens for it in done),
            sum(it.cache_write_tokens for it in done),
        )
        return replace(spent, cost_usd=self._cost - self._cost_before) if self.has_cost else spent


def _counts(usage: schema.Usage) -> list[int]:
    """Agents differ on whether cached tokens are among the input, and thoughts among the output."""
    cached, caching = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
    read = usage.input_tokens
    if usage.total_tokens >= read + usage.output_tokens + cached + caching:
        read += cached + caching
    return [read, max(usage.output_tokens, usage.total_tokens - read), cached, caching]
