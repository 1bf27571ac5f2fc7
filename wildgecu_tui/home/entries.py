"""Adding a backend to the `agents` list."""

import re

import msgspec

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.config import Entry, edit_config, load_config, section
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.models import resolve
from wildgecu_tui.text import did_you_mean

_SECRETS = ("api_key", "aws_key_id", "aws_secret", "aws_token")
_KEYS = [field.name for field in msgspec.structs.fields(Entry) if field.type is str]


def add_entry(home: Home, values: dict[str, str]) -> str:
    """Check and save the entry, and give its name. Its keys go to `.env`, never into the config."""
    for key in values:
        if key not in _KEYS:
            raise UserError(
                f"A backend has no '{key}'.{did_you_mean(key, _KEYS)} It takes {', '.join(_KEYS)}."
            )
    if "name" not in values:
        raise UserError("The backend needs a name. Add name=… to the command.")
    name, config = check_file_name(values["name"], "backend"), load_config(home)
    if name in config.models or name == "none" or any(entry.name == name for entry in config.agents):
        raise UserError(f"The name '{name}' is taken. Choose another.")
    known = env.variables(home)
    config.agents.append(
        msgspec.convert({key: env.expand(value, known) for key, value in values.items()}, Entry)
    )
    resolve(config, name)

    entry = {"name": name} | values
    for key in _SECRETS:
        if key in entry and not env.REFERENCE.search(entry[key]):
            variable = re.sub(r"\W", "_", f"WILDGECU_{name}_{key}").upper()
            variable = env.free_variable(known, variable, entry[key])
            env.save_secret(home, variable, entry[key])
            entry[key] = f"env({variable})"
    edit_config(home, lambda data: section(data, "agents", []).append(entry))
    return name
