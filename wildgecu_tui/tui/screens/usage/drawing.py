"""Figures, bars and the rows of tables."""

from textual.content import Content

from wildgecu_tui.home.models import short_name
from wildgecu_tui.store.usage import Limit
from wildgecu_tui.store.usage_report import Total
from wildgecu_tui.text import dollars, one_line
from wildgecu_tui.tui.drawing.lines import plain, spread

_TABLE_ROWS = 30
_BUDGET_WORDS = 48  # the width of a budget's name and figures, when its bar is beside them
_NEARLY_SPENT = 0.8


def short_count(count: float) -> str:
    """Write a count with at most three digits and a letter: 950, 12.4k, 1.2M."""
    for letter in ("", "k", "M", "B"):
        if count < 999.5:
            return f"{count:.3g}{letter}"
        count /= 1000
    return f"{count:,.0f}T"


def percent(part: float, whole: float) -> str:
    """Write a share in percent. Rounding never turns a little into 0%, or nearly all into 100%."""
    return f"{min(99, max(1, round(100 * part / whole)))}%" if 0 < part < whole else "100%" if part else "0%"


def bar(share: float, width: int, style: str) -> Content:
    filled = min(width, max(round(share * width), share > 0))
    return Content.assemble(("━" * filled, style), ("━" * (width - filled), "$border-blurred"))


def table(totals: dict[str, Total], width: int) -> list[Content]:
    """A heading, then a row for each name. The names beyond the first thirty share one row."""
    rows = [(short_name(name), total) for name, total in totals.items()]
    if rest := rows[_TABLE_ROWS:]:
        rows[_TABLE_ROWS:] = [(f"{len(rest):,} more", sum((total for _, total in rest), Total()))]
    costs = [total.cost_in_words.replace(" + unknown", " + ?") for _, total in rows]
    cost_width = max(map(len, costs))
    heading = Content.styled(f"tokens  {'cost':>{cost_width}}", "$text-disabled")
    lines = [spread(Content(), heading, width)]
    for (name, total), cost in zip(rows, costs, strict=True):
        figures = Content.assemble(
            (f" {short_count(total.tokens):>5}  ", "$text-muted"),
            (f"{cost:>{cost_width}}", "$warning" if total.unpriced_calls else ""),
        )
        lines.append(spread(_name(name, width - len(figures)), figures, width))
    return lines


def budgets(limits: list[Limit], width: int) -> list[Content]:
    """The limit that is nearest to being reached comes first. Its bar is beside it, or else under it."""
    lines = []
    for limit in sorted(limits, key=lambda limit: limit.share, reverse=True):
        share = limit.share
        mark, style = ("✗ ", "$error") if share >= 1 else ("! ", "$warning")
        if share < _NEARLY_SPENT:
            mark, style = "", "$primary"
        period = "today" if limit.key.startswith("daily") else "this month"
        amounts = f"{short_count(limit.used)} of {short_count(limit.allowed)} tokens"
        if limit.in_usd:
            amounts = f"{dollars(limit.used)} of {dollars(limit.allowed).removesuffix('.00')}"
        name = Content.assemble((mark, style), limit.whose, (f" {period}", "$text-muted"))
        figures = Content(f" {amounts}")
        if (beside := width - _BUDGET_WORDS - 2) >= _BUDGET_WORDS // 3:
            lines.append(spread(name, figures, _BUDGET_WORDS) + "  " + bar(share, beside, style))
        else:
            lines += [spread(name, figures, width), bar(share, width, style), Content()]
    return lines


def _name(name: str, width: int) -> Content:
    """Fit a name into the width. The agent or provider before its slash is fainter, and is cut first."""
    owner, slash, rest = one_line(name, 200).rpartition("/")
    if (room := width - len(rest) - 1) < min(len(owner), 4):
        return plain(rest)
    return plain(one_line(owner, room) + slash if owner else "", "$text-muted") + plain(rest)
