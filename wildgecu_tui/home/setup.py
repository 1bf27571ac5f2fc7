"""Setting up a provider: where models can come from, and what choosing one changes in the home."""

import os
import re
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.acp_agents import KNOWN_AGENTS, KnownAgent, known_agent
from wildgecu_tui.home.config import (
    AgentConfig,
    Config,
    config_text,
    edit_config,
    load_config,
    parse,
    section,
)
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import (
    ACP,
    CLAUDE_CLI,
    DEFAULT_URLS,
    EMBEDDED,
    EXTERNAL,
    Model,
    primary_ref,
    references,
    resolve,
    short_name,
)
from wildgecu_tui.text import is_web_address

CLI_DEFAULT = "default"  # as a model's name: whichever the CLI would pick by itself


class Hosted(NamedTuple):
    title: str
    keys_at: str
    prefers: str = ""  # of the models that match, the newest is suggested


HOSTED = {
    "anthropic": Hosted("Anthropic", "console.anthropic.com", r"claude-sonnet-\d(-\d)?"),
    "openai": Hosted("OpenAI", "platform.openai.com/api-keys", r"gpt-[\d.]+(-sol)?"),
    "gemini": Hosted("Google Gemini", "aistudio.google.com/apikey", r"gemini-flash-latest"),
    "openrouter": Hosted("OpenRouter", "openrouter.ai/keys", r"anthropic/claude-sonnet-[\d.]+"),
    "mistral": Hosted("Mistral", "console.mistral.ai", r"mistral-large-latest"),
    "groq": Hosted("Groq", "console.groq.com/keys", r"openai/gpt-oss-120b"),
    "deepseek": Hosted("DeepSeek", "platform.deepseek.com", r"deepseek-flash"),
    "xai": Hosted("xAI", "console.x.ai", r"grok-\d(\.\d)?"),
    "regolo": Hosted("Regolo", "regolo.ai"),
}


class Source(Struct, frozen=True, omit_defaults=True):
    """A provider as the user chose it, not yet saved."""

    type: str = ""
    url: str = ""
    key: str = ""  # the key itself, or `env(NAME)`
    name: str = ""  # set for a provider that the config has already, and for a known ACP agent
    copy_key: bool = False  # what `env(NAME)` finds in the shell goes into `.env` too, for the daemon


def key_variable(name: str) -> str:
    return re.sub(r"\W", "_", f"{name}_API_KEY", flags=re.ASCII).upper()


def clean_type(text: str) -> str:
    kind = text.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", kind):
        raise UserError("Name the provider as litellm does, in one word, such as together_ai or cerebras.")
    return {"local": EMBEDDED, "claude": CLAUDE_CLI}.get(kind, kind)


def clean_url(text: str) -> str:
    """A server's address, from the ways that people type and paste one."""
    url = text.strip().rstrip("/").removesuffix("/chat/completions")
    url = url if "://" in url else f"http://{url}"
    if not is_web_address(url) or re.search(r"\s", url):
        raise UserError("That is not a server's address. Write it like http://127.0.0.1:8080.")
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise UserError("Leave any password or query out of the address, and give the key by itself.")
    return url


def clean_key(text: str) -> str:
    """The key alone, even if it was pasted with quotes or as a line of a shell profile."""
    key = re.sub(r"^(export\s+)?[A-Z_]+_KEY=|^Bearer\s+", "", text.strip()).strip("'\"")
    if not re.fullmatch(r"[!-~]*", key):
        raise UserError("A key has no spaces, line breaks or accents. Copy it again.")
    return key


def model_choices(config: Config) -> list[tuple[str, str, str]]:
    """(reference, label, detail) for a new agent. The default comes first, as the empty reference."""
    default = primary_ref(config, AgentConfig())
    if not default:
        return []
    listed = {entry.name for entry in config.agents}
    others = (ref for ref in references(config) if ref != default and (ref != "claude" or ref in listed))
    return [("", default, "the default"), *((ref, ref, config.models.get(ref, "")) for ref in others)]


class Plan:
    """What choosing a model changes. The same change is first tried in memory, and then saved."""

    def __init__(
        self, home: Home, source: Source, model: str, environ: Mapping[str, str] | None = None
    ) -> None:
        if source.type in (EMBEDDED, *EXTERNAL) and (source.key or source.url):
            raise UserError(f"The provider {source.type} takes no key and no address. Leave them out.")
        # A model's file is saved by its full path, since the engine would look for a relative one in the
        # home.
        is_file = source.type == EMBEDDED and Path(model).is_file()
        self.model = str(Path(model).absolute()) if is_file else model
        self._home, self._source = home, source
        self._environ = os.environ if environ is None else environ
        self._secrets: dict[str, str] = {}
        self._name = source.name or _provider_name(load_config(home, environ), source)
        self._api_key = self._key_reference()
        self._entry: dict[str, Any] = {}  # an external agent is an `agents` entry, and no provider
        if source.type == CLAUDE_CLI:
            self._entry = {"name": "claude", "provider": CLAUDE_CLI}
        elif source.type == ACP:
            self._entry = _acp_entry(load_config(home, environ), source.name)
        self.ref: str = self._entry.get("name", f"{self._name}/{self.model}")

    def tried(self) -> tuple[Config, Model]:
        """The config as it would be, and the model in it. Nothing is written."""
        from wildgecu_tui.home.yaml_edit import edited

        text = edited(config_text(self._home), self._add, self._home.config_file)
        config = parse(text, Config, self._home, {**self._environ, **self._secrets})
        return config, resolve(config, self.ref)

    def save(self, *, default: bool = True) -> str:
        """Write the key to `.env` and the rest to `wildgecu.yaml`. Gives the model's reference."""

        def change(data: Any) -> None:
            self._add(data)
            if default:
                data["agent" if data.get("agent") else "default_model"] = self.ref

        for name, value in self._secrets.items():
            env.save_secret(self._home, name, value)
        edit_config(self._home, change)
        return self.ref

    @property
    def saved(self) -> str:
        """What to tell the user after `save`."""
        key = ", and its key in .env" if self._secrets else ""
        return f"{short_name(self.ref)} answers. It is saved in wildgecu.yaml{key}."

    def _key_reference(self) -> str:
        key, known = self._source.key, env.variables(self._home, self._environ)
        reference = env.REFERENCE.fullmatch(key)
        if not key or (reference and not self._source.copy_key):
            return key
        if reference:
            variable, key = reference[1], env.needed(env.expand(key, known))
        else:
            variable = env.free_variable(known, key_variable(self._name), key)
        if variable not in env.read_dotenv(self._home):
            self._secrets[variable] = key
        return f"env({variable})"

    def _add(self, data: Any) -> None:
        source = self._source
        if self._entry:
            self._add_entry(data)
            return
        new = {"type": source.type} | ({"base_url": source.url} if _own_url(source) else {})
        provider = section(section(data, "providers", {}), self._name, new)
        if self._api_key:
            provider["api_key"] = self._api_key

    def _add_entry(self, data: Any) -> None:
        # The entry `claude` is built in, so it need not be written.
        if self.model == CLI_DEFAULT and self._source.type == CLAUDE_CLI:
            return
        entries = section(data, "agents", [])
        if not any(entry.get("name") == self.ref for entry in entries):
            entries.append(dict(self._entry))
        if self.model != CLI_DEFAULT:
            next(entry for entry in entries if entry.get("name") == self.ref)["model"] = self.model


def find_acp_agent(name: str) -> KnownAgent | None:
    return next((it for it in KNOWN_AGENTS if name in (it.name, it.command)), None)


def _acp_entry(config: Config, name: str) -> dict[str, Any]:
    """The `agents` entry for a known ACP agent.

    It takes the name of the entry that already starts this agent, or else a free one.
    """
    if not (known := find_acp_agent(name)):
        names = ", ".join(it.name for it in KNOWN_AGENTS)
        raise UserError(f"Name the agent as the provider: {names}. Add any other with `/agent add`.")
    there = (entry.name for entry in config.agents if known_agent(entry) is known)
    taken = {*config.models, *(entry.name for entry in config.agents)}
    free = (it for it in chain([known.name], (f"{known.name}-{n}" for n in count(2))) if it not in taken)
    entry = {"name": next(chain(there, free)), "provider": ACP, "command": known.command}
    return entry | ({"args": list(known.args)} if known.args else {})


def _provider_name(config: Config, source: Source) -> str:
    """The name of the provider with the same type and address, or else a free one."""
    for name, provider in config.providers.items():
        there = Source(provider.type.lower() or name, provider.base_url)
        if (there.type, _own_url(there)) == (source.type, _own_url(source)):
            return name
    wanted = {EMBEDDED: "local", "openai": "server" if source.url else "openai"}.get(source.type, source.type)
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return next(name for name in names if name not in config.providers)


def _own_url(source: Source) -> str:
    """A source's address in a form that can be compared, or nothing if it is the usual one."""
    url = source.url.rstrip("/").removesuffix("/v1")
    return "" if f"{url}/v1" == DEFAULT_URLS.get(source.type) else url
