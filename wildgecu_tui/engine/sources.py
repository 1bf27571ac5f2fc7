"""Where a new user's model can come from, starting with what is on this machine."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from wildgecu_tui.backends import registry
from wildgecu_tui.backends.embedded import files
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import acp_agents
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import ACP, CLAUDE_CLI, EMBEDDED, EXTERNAL, resolve
from wildgecu_tui.home.setup import HOSTED, Source, clean_url, key_variable
from wildgecu_tui.protocol.setup import Models, SourceOffer
from wildgecu_tui.text import plural

_PROBE_SECONDS = 1.5
_OLLAMA_PORT = 11434
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|moderation|guard|dall-e|\btts\b|transcribe", re.IGNORECASE)


async def find(home: Home, config: Config, environ: Mapping[str, str]) -> list[SourceOffer]:
    known = variables(home, environ)
    offers = [
        *_configured(config),
        *(_hosted(kind, known) for kind in HOSTED),
        await _ollama(known),
        *_claude(config, environ),
        *(
            SourceOffer(it.title, f"{it.command}, with its own login", Source(ACP, name=it.name), found=True)
            for it in acp_agents.installed(environ)
        ),
        SourceOffer(
            "A server by URL",
            "llama.cpp, LM Studio, vLLM or a gateway",
            Source("openai"),
            asks=["url", "key"],
        ),
        SourceOffer("Another provider", "any that litellm knows", Source(), asks=["type", "key"]),
    ]
    embedded = await asyncio.to_thread(_embedded, environ)
    return sorted([embedded, *offers], key=lambda offer: not offer.found)


def in_order(names: list[str], kind: str) -> Models:
    """The models that can chat, with the one to suggest on top."""
    names = [name for name in names if not _NOT_FOR_CHAT.search(name)]
    prefers = HOSTED[kind].prefers if kind in HOSTED else ""
    matching = (name for name in names if re.fullmatch(prefers, name))
    best = max(matching, key=lambda name: [int(number) for number in re.findall(r"\d+", name)], default="")
    return Models(sorted(names, key=lambda name: name != best), best)


def ollama_url(environ: Mapping[str, str]) -> str:
    """OLLAMA_HOST as Ollama reads it. It is often an address to listen on, such as 0.0.0.0."""
    given = environ.get("OLLAMA_HOST", "").strip().strip("'\"")
    parts = urlsplit(clean_url(re.sub(r"^(?=:\d|$)", "localhost", given)))
    host = re.sub(r"^(0\.0\.0\.0|\[::\])", "127.0.0.1", parts.netloc)
    port = "" if parts.port or "://" in given else f":{_OLLAMA_PORT}"
    return f"{parts.scheme}://{host}{port}{parts.path.removesuffix('/v1')}/v1"


def _configured(config: Config) -> Iterator[SourceOffer]:
    for name, provider in config.providers.items():
        kind = provider.type.lower() or name
        if kind not in (EMBEDDED, *EXTERNAL):
            yield SourceOffer(name, "in wildgecu.yaml", Source(kind, name=name), found=True)


def _hosted(kind: str, known: Mapping[str, str]) -> SourceOffer:
    names = [key_variable(kind), *(["GOOGLE_API_KEY"] if kind == "gemini" else [])]
    title = HOSTED[kind].title
    if variable := next((name for name in names if name in known), None):
        # A key never travels back to a client, so this only names it.
        source = Source(kind, key=f"env({variable})", copy_key=True)
        return SourceOffer(title, f"{variable} is set; .env keeps a copy", source, found=True)
    return SourceOffer(title, "with an API key", Source(kind), asks=["key"])


async def _ollama(known: Mapping[str, str]) -> SourceOffer:
    from wildgecu_tui.network import client, httpx

    try:
        url = ollama_url(known)
        async with client(known, timeout=_PROBE_SECONDS) as http:
            listed = (await http.get(f"{url}/models")).json()["data"] or ()
        models = in_order([item["id"] for item in listed], "ollama").names
        return SourceOffer(
            "Ollama", f"running, with {plural(len(models), 'model')}", Source("ollama", url), found=True
        )
    except (UserError, httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError):
        return SourceOffer("Ollama", "not running here; give its address", Source("ollama"), asks=["url"])


def _claude(config: Config, environ: Mapping[str, str]) -> Iterator[SourceOffer]:
    try:
        model = resolve(config, "claude")
    except UserError:
        return
    if model.is_external and registry.usable(model, environ):
        yield SourceOffer("Claude Code", "the CLI, with its own login", Source(CLAUDE_CLI), found=True)


def _embedded(environ: Mapping[str, str]) -> SourceOffer:
    here = bool(files.downloaded(environ))
    detail = "downloaded already" if here else "no account; runs here, after a 2.5 GB download"
    return SourceOffer("Embedded model", detail, Source(EMBEDDED), found=here)
