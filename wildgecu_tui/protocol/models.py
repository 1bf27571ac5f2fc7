"""The models that a session can be switched to."""

from msgspec import Struct

from wildgecu_tui.protocol.commands import Command


class ListOfferedModels(Command, tag="models"):
    """Gives `OfferedModels`: those that the config names, then all that its providers list."""

    env: dict[str, str] | None = None


class OfferedModel(Struct, omit_defaults=True):
    ref: str
    stands_for: str = ""  # for an alias or an `agents` entry
    input_price: float | None = None  # in USD per million tokens; None where it is not known
    output_price: float | None = None
    context_window: int | None = None  # None where it is not known
    small: bool = False

    @property
    def price(self) -> str:
        if self.input_price is None or self.output_price is None:
            return ""
        if not self.input_price and not self.output_price:
            return "free"
        return f"${self.input_price:.3g} / ${self.output_price:.3g}"

    @property
    def window(self) -> str:
        """The context window as its maker would say it: 8,192 is 8k, and so is 8,000."""
        if not (tokens := self.context_window):
            return ""
        unit = 1024 if tokens % 1000 else 1000
        text = f"{tokens / unit**2:.2g}M" if tokens >= 1_000_000 else f"{tokens / unit:.3g}k"
        return f"{text}, small" if self.small else text


class OfferedModels(Struct):
    models: list[OfferedModel]
    problems: list[str]  # why a provider's models are missing
