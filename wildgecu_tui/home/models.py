"""Resolves a model reference to the backend that it names."""

import re
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.acp_agents import known_agent
from wildgecu_tui.home.config import Access, AgentConfig, Config, Entry, ModelControls, ModelInfo
from wildgecu_tui.home.env import needed
from wildgecu_tui.text import did_you_mean, is_web_address

ACP = "acp"
CLAUDE_CLI = "claude-cli"
EXTERNAL = (CLAUDE_CLI, ACP)
EMBEDDED = "embedded"
DEFAULT_URLS = {
    "ollama": "http://localhost:11434/v1",
    "mistral": "https://api.mistral.ai/v1",
    "regolo": "https://api.regolo.ai/v1",
}
NO_MODEL = "No model is set up yet. Run `wildgecu init`, or set default_model in wildgecu.yaml."


class Model(Struct, frozen=True):
    """A resolved reference. Values in `access` may still be unset `env()`s: pass them through `needed`."""

    ref: str  # as the user wrote it
    id: str  # the same for all its aliases: `provider/model`, or the name of an `agents` entry
    provider: str  # the type: openai, gemini, embedded, claude-cli, …
    name: str  # what the provider calls it
    url: str  # set when it is an OpenAI-compatible server
    access: Access
    info: ModelInfo

    @property
    def is_external(self) -> bool:
        """Whether it is a program with its own loop, which retries and manages its context by itself."""
        return self.provider in EXTERNAL

    @property
    def reports_cost(self) -> bool:
        """Whether it may say what a turn cost, so that a USD budget needs no prices for it."""
        known = known_agent(self.access) if self.provider == ACP else None
        return known.reports_cost if known else self.is_external

    @property
    def label(self) -> str:
        """What a notice calls it."""
        return short_name(self.ref)


def entries(config: Config) -> list[Entry]:
    """The `agents` list, with the built-in `claude`."""
    if any(entry.name == "claude" for entry in config.agents):
        return config.agents
    return [*config.agents, Entry(name="claude", provider=CLAUDE_CLI)]


def references(config: Config) -> list[str]:
    """Every reference that the config names, for pickers and suggestions."""
    used = [config.agent, config.default_model, config.memory_model, *config.fallback_models]
    names = [*config.models, *(entry.name for entry in config.agents), *used, "claude"]
    return list(dict.fromkeys(name for name in names if name))


def short_name(ref: str) -> str:
    """A reference as screens show it: a model in a file goes by the file's name."""
    return ref.rpartition("/")[2] if ref.lower().endswith(".gguf") else ref


def primary_ref(config: Config, agent: AgentConfig, *overrides: str | None) -> str:
    """The reference that answers by default, or nothing if no model is set up."""
    apis = (entry.name for entry in config.agents if _entry_type(entry) not in EXTERNAL)
    acp = (entry.name for entry in config.agents if _entry_type(entry) == ACP)
    choices = (*overrides, agent.model, config.agent, config.default_model, *apis, *acp)
    return next((choice for choice in choices if choice), "")


def resolve(config: Config, ref: str) -> Model:
    """Resolve an alias, the name of an `agents` entry, or `provider/model`."""
    if not ref:
        raise UserError(NO_MODEL)
    chain = _follow(config, ref)
    name = needed(chain[-1])
    if config.models.get(name, name) != name:
        raise UserError(f"The aliases {' → '.join(chain)} go in a circle. Fix `models` in wildgecu.yaml.")

    def info(*more: str) -> ModelInfo:
        aliases = (key for key in config.model_info if _follow(config, key)[-1] == name)
        keys = (key for key in (*chain, *aliases, *more) if key in config.model_info)
        return config.model_info.get(next(keys, ""), ModelInfo())

    if entry := next((entry for entry in entries(config) if entry.name == name), None):
        kind = _entry_type(entry)
        native = kind in ("bedrock", *EXTERNAL, EMBEDDED)
        url = _with_version(needed(entry.url)) if entry.url and not native else _compatible_url(kind, entry)
        if kind == ACP and not entry.command.strip():
            raise UserError(
                f"The `agents` entry '{name}' needs a command, such as codex-acp. Add it in wildgecu.yaml."
            )
        if not entry.model and not url and kind not in EXTERNAL:
            raise UserError(f"The `agents` entry '{name}' needs a url or a model. Add it in wildgecu.yaml.")
        known = _with_controls(info(f"{kind}/{entry.model}", entry.model), over=entry)
        return Model(ref, name, kind, needed(entry.model), url, entry, known)

    provider_name, _, model = name.partition("/")
    provider = config.providers.get(provider_name)
    if provider and model:
        kind = provider.type.lower() or provider_name
        known = _with_controls(info(model), under=provider)
        return Model(ref, name, kind, model, _compatible_url(kind, provider), provider, known)
    if model:
        raise UserError(
            f"There is no provider named '{provider_name}'.{did_you_mean(provider_name, config.providers)} "
            "Add it under `providers` in wildgecu.yaml, or run `wildgecu init`."
        )
    raise UserError(
        f"There is no model named '{name}'.{did_you_mean(name, set(references(config)) - {name})} "
        "Use an alias, the name of an `agents` entry, or provider/model."
    )


def _with_controls(
    info: ModelInfo, over: ModelControls | None = None, under: ModelControls | None = None
) -> ModelInfo:
    controls = {
        name: value
        for source in filter(None, (under, info, over))
        for name in ModelControls.__struct_fields__
        if (value := getattr(source, name)) is not None
    }
    return replace(info, **controls)


def _follow(config: Config, ref: str) -> list[str]:
    """The reference, and each alias that it leads to."""
    chain = [ref]
    while (target := config.models.get(chain[-1])) and target not in chain:
        chain.append(target)
    return chain


def _entry_type(entry: Entry) -> str:
    bare_claude = entry.name == "claude" and not entry.url and not entry.base_url
    return entry.provider.lower() or (ACP if entry.command else CLAUDE_CLI if bare_claude else "openai")


def _compatible_url(kind: str, access: Access) -> str:
    if kind != "openai" and kind not in DEFAULT_URLS:
        return ""
    url = needed(access.base_url).rstrip("/") or DEFAULT_URLS.get(kind, "")
    return url if not url or _path(url) else url + "/v1"


def _with_version(url: str) -> str:
    url = url.rstrip("/")
    return url if re.search(r"/v\d", _path(url)) else url + "/v1"


def _path(url: str) -> str:
    if not is_web_address(url):
        raise UserError(f"'{url}' is not a server's address. Write it like http://127.0.0.1:8080.")
    return urlsplit(url).path
