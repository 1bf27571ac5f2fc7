"""Adding a backend to the `agents` list."""

import re
import shlex

import msgspec

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import Config, Entry, edit_config, load_config, section
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.models import resolve
from wildgecu_tui.text import did_you_mean

EXAMPLE = "`/agent add name=qwen url=http://127.0.0.1:8080 model=qwen2.5-coder`"
SECRETS = ("api_key", "aws_key_id", "aws_secret", "aws_token")
_KEYS = [field.name for field in msgspec.structs.fields(Entry) if field.type is str or field.name == "args"]


def add_entry(home: Home, values: dict[str, str]) -> str:
    """Check and save the entry, and give its name. Its keys go to `.env`, never into the config."""
    check_entry(home, values)
    entry = _as_entry({"name": values["name"]} | stow_secrets(home, values))
    edit_config(home, lambda data: section(data, "agents", []).append(entry))
    return values["name"]


def split_args(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError("A quote in the arguments is not closed.") from error


def _as_entry(values: dict[str, str]) -> dict[str, str | list[str]]:
    return {key: split_args(value) if key == "args" else value for key, value in values.items()}


def parse_values(text: str) -> dict[str, str]:
    """The `key=value` pairs of `/agent add`."""
    try:
        pairs = [word.partition("=") for word in shlex.split(text)]
    except ValueError as error:
        raise UserError(f"A quote is not closed. Write it like {EXAMPLE}.") from error
    if not all(value for _, _, value in pairs):
        raise UserError(f"Give the backend as key=value pairs, like {EXAMPLE}.")
    for key, _, _ in pairs:
        if key not in _KEYS:
            raise UserError(
                f"A backend has no '{key}'.{did_you_mean(key, _KEYS)} It takes {', '.join(_KEYS)}."
            )
    return {key: value for key, _, value in pairs}


def check_name(config: Config, name: str) -> str:
    check_file_name(name, "backend")
    if name in config.models or name == "none" or any(entry.name == name for entry in config.agents):
        raise UserError(f"The name '{name}' is taken. Choose another.")
    return name


def check_entry(home: Home, values: dict[str, str]) -> None:
    if "name" not in values:
        raise UserError(f"The backend needs a name. Write it like {EXAMPLE}.")
    config, known = load_config(home), env.variables(home)
    check_name(config, values["name"])
    config.agents.append(
        msgspec.convert(_as_entry({key: env.expand(value, known) for key, value in values.items()}), Entry)
    )
    resolve(config, values["name"])


def stow_secrets(home: Home, values: dict[str, str]) -> dict[str, str]:
    """Save an entry's keys to `.env`, and give its values with `env()` in their place."""
    stowed = dict(values)
    for key in SECRETS:
        if key in values and not env.REFERENCE.search(values[key]):
            variable = re.sub(r"\W", "_", f"WILDGECU_{values['name']}_{key}").upper()
            variable = env.free_variable(env.variables(home), variable, values[key])
            env.save_secret(home, variable, values[key])
            stowed[key] = f"env({variable})"
    return stowed
