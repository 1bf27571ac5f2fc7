"""`wildgecu.yaml` and each agent's `config.yaml`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, field

from wildgecu_tui.home import env
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_server import McpServer, expanded
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.home.yaml_read import Warn, decode, ignore
from wildgecu_tui.imports import lazy_pattern

Positive = Annotated[int, Meta(ge=1)]
_OLD_KEYS = lazy_pattern(
    r"^(local_agents?|claude_bin|dangerously_skip_permissions|allowed_tools|add_dirs)\s*:", re.MULTILINE
)


class ModelControls(Struct, kw_only=True):
    """Settings of a model's requests.

    An `agents` entry overrides `model_info`, which overrides a provider.
    """

    effort: Effort | None = None
    temperature: float | None = None
    max_output_tokens: Positive | None = None
    extra_body: dict[str, Any] | None = None  # merged into each request
    stall_seconds: Positive | None = None
    tool_calls: Literal["native", "text"] | None = None


class Access(ModelControls, kw_only=True):
    """How to reach a backend: the keys that providers and `agents` entries share."""

    api: Literal["chat", "responses", "litellm"] | None = None
    base_url: str = ""
    api_key: str = ""
    token_cmd: str = ""
    headers: dict[str, str] = {}
    google_search: bool = False
    aws_region: str = ""
    aws_key_id: str = ""
    aws_secret: str = ""
    aws_token: str = ""
    bin: str = "claude"
    allowed_tools: list[str] = []
    add_dirs: list[str] = []
    dangerously_skip_permissions: bool = False
    command: str = ""  # these three start an ACP agent
    args: list[str] = []
    env: dict[str, str] = {}


class Provider(Access, kw_only=True):
    type: str = ""


class Entry(Access, kw_only=True):
    """A named backend in the `agents` list."""

    name: str
    provider: str = ""
    url: str = ""
    model: str = ""


class ModelInfo(ModelControls):
    """Prices are in USD per million tokens."""

    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None
    context_window: Positive | None = None


class Budget(Struct):
    daily_usd: float | None = None
    monthly_usd: float | None = None
    daily_tokens: int | None = None
    monthly_tokens: int | None = None


class Rules(Struct):
    allow: list[str] = []
    deny: list[str] = []
    mode: PermissionMode | None = None
    # What a confined command may reach besides its working folder.
    writable: list[str] = []
    readable: list[str] = []
    hosts: list[str] = []


class BashLimits(Struct):
    max_timeout_seconds: Positive = 600
    head_bytes: int = 20_000
    tail_bytes: int = 10_000


class GrepLimits(Struct):
    max_results: Positive = 200
    max_file_size_bytes: Positive = 2_000_000


class ToolLimits(Struct):
    bash: BashLimits = field(default_factory=BashLimits)
    grep: GrepLimits = field(default_factory=GrepLimits)


class Config(Struct):
    providers: dict[str, Provider] = {}
    models: dict[str, str] = {}
    default_model: str = ""
    memory_model: str = ""
    fallback_models: list[str] = []
    agents: list[Entry] = []
    agent: str = ""
    escalation_agent: str = ""
    context_budget_chars: Positive = 12_000
    debug_claude_code: bool = False
    model_info: dict[str, ModelInfo] = {}
    budget: Budget = field(default_factory=Budget)
    permissions: Rules = field(default_factory=Rules)
    timezone: str = "UTC"
    max_concurrent_jobs: Positive = 8
    max_steps: Positive = 50
    mcp_servers: dict[str, McpServer] = {}
    notify_urls: list[str] = []
    telegram_token: str = ""
    telegram_base_url: str = ""
    tools: ToolLimits = field(default_factory=ToolLimits)
    theme: str = ""
    max_wait_hours: float = 168  # for the answer to a run's question
    webhook_listen: str = "127.0.0.1:8377"
    skill_dirs: list[str] = []


class AgentConfig(Struct):
    model: str = ""
    escalation_agent: str = ""
    description: str = ""
    budget: Budget = field(default_factory=Budget)
    permissions: Rules = field(default_factory=Rules)
    ask_before_hand_over: bool = False  # set if another agent, and not the user, chose its model
    mcp: list[str] | None = None  # items are `server` or `server/tool`; None gives the agent all
    skill_dirs: list[str] = []


C = TypeVar("C", Config, AgentConfig)


def load_config(home: Home, environ: Mapping[str, str] | None = None, warn: Warn = ignore) -> Config:
    """The shared config, with `env()` filled in from `environ` (default: this process's) and `.env`."""
    return parse(config_text(home, environ), Config, home, environ, warn)


def load_agent_config(
    home: Home, environ: Mapping[str, str] | None = None, warn: Warn = ignore
) -> AgentConfig:
    return parse(read_text(home.agent_config_file), AgentConfig, home, environ, warn)


def config_text(home: Home, environ: Mapping[str, str] | None = None) -> str:
    """The text of `wildgecu.yaml`, migrated if it has old keys."""
    text = read_text(home.config_file)
    return migrate(home.config_file, env.variables(home, environ)) if _OLD_KEYS.search(text) else text


def migrate(path: Path, known: Mapping[str, str] = {}) -> str:
    """Move the file's old keys. The result is checked with `env()` filled in from the `known` variables."""
    from wildgecu_tui.home.migration import move_old_keys

    return move_old_keys(
        path, lambda text: decode(text, Config, path, expand=lambda it: env.expand(it, known))
    )


def parse(text: str, into: type[C], home: Home, environ: Mapping[str, str] | None, warn: Warn = ignore) -> C:
    path = home.config_file if issubclass(into, Config) else home.agent_config_file
    known = env.variables(home, environ) if "env" in text or "$" in text else {}
    config = decode(text, into, path, expand=lambda value: env.expand(value, known), warn=warn)
    if isinstance(config, Config):
        config.mcp_servers = {name: expanded(server, known) for name, server in config.mcp_servers.items()}
    return config


def chosen_mode(config: Config, agent: AgentConfig, override: PermissionMode | None = None) -> PermissionMode:
    return override or agent.permissions.mode or config.permissions.mode or "ask"


def describe_agent(home: Home) -> AgentConfig:
    """An agent's config for lists, where one broken file must not hide the other agents."""
    with suppress(FileError):
        return load_agent_config(home)
    return AgentConfig()


def edit_config(home: Home, change: Callable[[Any], object]) -> None:
    """Change `wildgecu.yaml` in place. `change` gets its raw mapping, where `env()` is still text."""
    from wildgecu_tui.home.yaml_edit import edit_file

    home.create()
    config_text(home)
    edit_file(home.config_file, change)


def edit_agent_config(home: Home, change: Callable[[Any], object]) -> None:
    from wildgecu_tui.home.yaml_edit import edit_file

    home.create()
    edit_file(home.agent_config_file, change)


def edit_permissions(home: Home, change: Callable[[Any], object]) -> None:
    """Change the mapping under the agent's own `permissions`. What is left empty is taken out."""

    def change_and_tidy(data: Any) -> None:
        change(permissions := section(data, "permissions", {}))
        for key in [key for key, value in permissions.items() if not value]:
            del permissions[key]
        if not permissions:
            del data["permissions"]

    edit_agent_config(home, change_and_tidy)


def section(data: Any, key: str, empty: Any) -> Any:
    """For a `change`: the list or mapping under `key`, made from `empty` if it is missing or blank."""
    if data.get(key) is None:
        data[key] = empty
    elif isinstance(empty, list) and not isinstance(data[key], list):
        data[key] = [data[key]]
    return data[key]
