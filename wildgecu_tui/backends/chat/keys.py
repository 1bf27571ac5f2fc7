"""The key and the headers that a call is made with."""

import time
from collections.abc import Mapping

from wildgecu_tui.access.spawn import run_shell
from wildgecu_tui.backends.base import BackendError, address
from wildgecu_tui.home.env import needed, variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import DEFAULT_URLS, Model
from wildgecu_tui.text import one_line

_COMMAND_SECONDS = 60
_TOKEN_SECONDS = 180  # shorter than what is left of a token that gcloud or az hands out from its cache

_tokens: dict[str, tuple[float, str]] = {}


async def find_key(model: Model, env: Mapping[str, str], home: Home | None = None) -> str:
    """The configured key. A provider's own service also takes its usual variable, such as GROQ_API_KEY."""
    access = model.access
    if access.token_cmd:
        key = await _token(model, env)
    elif access.api_key or address(model) not in ("", DEFAULT_URLS.get(model.provider)):
        key = needed(access.api_key)
    else:
        known = variables(home, env) if home else env
        key = known.get(f"{model.provider.upper()}_API_KEY", "")
        key = key or known.get("GOOGLE_API_KEY", "") if model.provider == "gemini" else key
    return _header_value(model, "key", key)


def find_headers(model: Model) -> dict[str, str]:
    headers = model.access.headers.items()
    return {name: _header_value(model, f"header {name}", needed(value)) for name, value in headers}


def forget_token(model: Model) -> None:
    _tokens.pop(model.access.token_cmd, None)


def _header_value(model: Model, what: str, value: str) -> str:
    """The value, if a header can hold it. An HTTP library's own error would quote the secret."""
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise BackendError(f"{model.id}: its {what} has a line break or a non-ASCII character. Set it again.")
    return value


async def _token(model: Model, env: Mapping[str, str]) -> str:
    command = needed(model.access.token_cmd)
    made_at, token = _tokens.get(command, (0, ""))
    if time.time() - made_at < _TOKEN_SECONDS:
        return token
    output, errors, advice = bytearray(), bytearray(), "Try it in a shell, or fix it in wildgecu.yaml."
    ending = await run_shell(
        command, env=env, seconds=_COMMAND_SECONDS, output=output.extend, errors=errors.extend
    )
    if ending.stopped == "timeout":
        raise BackendError(f"{model.id}: its token_cmd took over a minute. {advice}")
    token = output.decode(errors="replace").strip()
    if ending.code != 0 or not token:
        said = one_line(errors.decode(errors="replace"), 200) or f"exit code {ending.code}"
        raise BackendError(f"{model.id}: its token_cmd gave no key ({said}). {advice}")
    _tokens[command] = (time.time(), token)
    return token
