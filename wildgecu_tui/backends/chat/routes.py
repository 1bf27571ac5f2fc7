"""Which wire format reaches a model, and at which address."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from wildgecu_tui.backends.base import address, host_name
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.models import Model

# The modules of this package that each speak a format. `HOSTED` is litellm, which speaks all the others.
COMPATIBLE, RESPONSES, HOSTED = "compatible", "responses", "hosted"
ANTHROPIC, GEMINI, OLLAMA = "anthropic", "gemini", "ollama"

_SERVICES = {
    "anthropic": (ANTHROPIC, "https://api.anthropic.com/v1"),
    "openai": (RESPONSES, "https://api.openai.com/v1"),
    "gemini": (GEMINI, "https://generativelanguage.googleapis.com/v1beta"),
    "openrouter": (COMPATIBLE, "https://openrouter.ai/api/v1"),
    "groq": (COMPATIBLE, "https://api.groq.com/openai/v1"),
    "deepseek": (COMPATIBLE, "https://api.deepseek.com/v1"),
    "xai": (COMPATIBLE, "https://api.x.ai/v1"),
}
_BY_API = {"chat": COMPATIBLE, "responses": RESPONSES, "litellm": HOSTED}


def route(model: Model, env: Mapping[str, str]) -> str:
    if model.access.api:
        return _BY_API[model.access.api]
    if model.provider == "ollama":
        return OLLAMA
    if model.url or (model.provider == "openai" and _given_url(model, env)):
        return RESPONSES if urlsplit(base_url(model, env)).hostname == "api.openai.com" else COMPATIBLE
    return _SERVICES.get(model.provider, (HOSTED,))[0]


def base_url(model: Model, env: Mapping[str, str]) -> str:
    """The address with its version, to which a format adds its own path."""
    usual = _SERVICES.get(model.provider, ("", ""))[1]
    url = model.url or _given_url(model, env).rstrip("/") or usual
    if model.url:
        return url
    if model.provider == "anthropic":  # Anthropic's own tools take the address without the version.
        return url.removesuffix("/messages").removesuffix("/v1") + "/v1"
    if model.provider == "gemini":
        url = url if urlsplit(url).path else f"{url}/v1beta"
        return f"{url}/openai" if model.access.api == "chat" and url.endswith("/v1beta") else url
    return url


def is_at(service: str, model: Model) -> bool:
    """Whether that company serves the model, under its own type or as a server with a URL."""
    return service in f"{model.provider} {host_name(model)}"


def needs_key(model: Model) -> bool:
    """Whether a call without a key is sure to be refused. A gateway may take one in `headers`."""
    keyed = model.provider in (ANTHROPIC, GEMINI) or (model.provider in _SERVICES and not address(model))
    return keyed and not model.url and not model.access.headers


def _given_url(model: Model, env: Mapping[str, str]) -> str:
    name = model.provider.upper()
    return needed(address(model)) or env.get(f"{name}_BASE_URL") or env.get(f"{name}_API_BASE", "")
