"""Values that are both stored and sent to clients. They stand apart, so that a client loads no SQLite."""

from typing import Literal

from msgspec import Struct

Role = Literal["primary", "escalation"]


class Usage(Struct):
    input_tokens: int = 0  # the cached ones too
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None when a price is not known

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, cost)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Todo(Struct):
    content: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class ReportHead(Struct):
    run_id: int
    name: str  # the job's, or such as "task 41"
    status: str
    title: str = ""
    cost_usd: float | None = 0
    checked: bool | None = None
    changes: str = ""  # such as "2 files +14 −3"
