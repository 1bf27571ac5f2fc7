"""The models that `/model` offers, and loading their libraries while the user is still typing."""

import asyncio
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from wildgecu_tui.backends import prices, registry
from wildgecu_tui.backends.embedded import files
from wildgecu_tui.engine import sources
from wildgecu_tui.engine.engine import Engine, Handlers, Service
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import EMBEDDED, Model, primary_ref, references, resolve
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.models import ListOfferedModels, OfferedModel, OfferedModels
from wildgecu_tui.text import one_line

_LISTING_SECONDS = 8
_ROWS_A_PROVIDER = 12  # in the text for all providers
# The warm-up waits this long, so that the app's first paint has the processor to itself.
_APP_START_SECONDS = 0.3


async def offered(engine: Engine, environ: Mapping[str, str] | None, only: str = "") -> OfferedModels:
    """List the models. A provider that fails is named among the problems, and the others are still listed."""
    config, problems = engine.runtime.settings.config(environ), list[str]()
    env = os.environ if environ is None else environ

    async def listed(provider: str) -> list[str]:
        try:
            async with asyncio.timeout(_LISTING_SECONDS):
                return await _provider_models(engine.home, config, provider, env)
        except UserError as error:
            problems.append(str(error).replace(f"{provider}/*", provider))
        except TimeoutError:
            problems.append(f"{provider} did not list its models in time. Try again.")
        return []

    lists = await asyncio.gather(*map(listed, [only] if only else config.providers))
    models = []
    for ref in dict.fromkeys(
        [*([] if only else references(config)), *(ref for refs in lists for ref in refs)]
    ):
        # A broken entry is left out here, and says what is wrong with it when it is chosen.
        with suppress(UserError):
            models.append(resolve(config, ref))
    models = [model for model in models if registry.usable(model, env)]
    return OfferedModels(list(map(_row, models, await prices.facts_of(models, engine.home, env))), problems)


def as_text(found: OfferedModels, *, whole: bool) -> str:
    """A Markdown table. Unless it is to be `whole`, a long provider is cut short."""
    lines, seen = ["| Model | In / out, per million | Window |", "|---|---|---|"], Counter[str]()
    for model in found.models:
        seen[provider := model.ref.partition("/")[0]] += 1
        if whole or seen[provider] <= _ROWS_A_PROVIDER:
            name = one_line(f"`{model.ref}` {model.stands_for}", 300).replace("|", "\\|")
            lines.append(f"| {name} | {model.price or '?'} | {model.window or '?'} |")
    cut = [] if whole else [(name, count) for name, count in seen.items() if count > _ROWS_A_PROVIDER]
    more = (f"`/model {name}/` lists all {count} of {name}." for name, count in cut)
    return "\n\n".join([*(["\n".join(lines)] if found.models else []), *more, *found.problems])


async def _provider_models(home: Home, config: Config, provider: str, env: Mapping[str, str]) -> list[str]:
    model = resolve(config, f"{provider}/*")
    # The key may be in `.env`, whose values no command may see.
    keys = env if model.access.token_cmd else variables(home, env)
    names = sources.in_order(await registry.list_models(model, keys), model.provider).names
    if model.provider == EMBEDDED:
        names = [name for name in names if not files.needs_download(name, env)]
    return [f"{provider}/{name}" for name in names]


def _row(model: Model, facts: prices.Facts) -> OfferedModel:
    row = OfferedModel(model.ref, small=facts.small)
    if not model.ref.endswith(f"/{model.name}"):
        row.stands_for = model.name or model.provider
    if facts.prices:
        row.input_price, row.output_price = (
            round(it * 1e6, 6) for it in (facts.prices[0].input, facts.prices[0].output)
        )
    if facts.window_known:
        row.context_window = facts.context_window
    return row


async def _list(engine: Engine, command: ListOfferedModels, _emit: Emit) -> OfferedModels:
    return await offered(engine, command.env)


HANDLERS: Handlers = {ListOfferedModels: _list}


class WarmUp(Service):
    """Loads the model libraries while the user is still typing."""

    _task: asyncio.Task[None] | None = None

    def begin(self, environ: Mapping[str, str] | None) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._load(environ))

    async def _load(self, environ: Mapping[str, str] | None) -> None:
        await asyncio.sleep(_APP_START_SECONDS)
        settings = self.engine.runtime.settings
        with suppress(UserError):
            config = settings.config(environ)
            await registry.warm_up(
                resolve(config, primary_ref(config, settings.agent_config(self.engine.home)))
            )
