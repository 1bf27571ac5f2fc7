"""`env(NAME)` references, and the home's `.env` file."""

import io
import os
import re
from collections.abc import Mapping

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home

REFERENCE = re.compile(r"\benv\(\s*([A-Za-z_][A-Za-z0-9_]*)\s*\)")


def read_dotenv(home: Home) -> dict[str, str]:
    return parse_dotenv(read_text(home.env_file))


def parse_dotenv(text: str) -> dict[str, str]:
    """The variables that have a value in the text of a `.env` file."""
    if not text:
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value}


def variables(home: Home, environ: Mapping[str, str] | None = None) -> dict[str, str]:
    """What `env()` sees: the environment first, then `.env`. An empty value counts as unset."""
    shell = os.environ if environ is None else environ
    return read_dotenv(home) | {name: value for name, value in shell.items() if value}


def expand(text: str, known: Mapping[str, str]) -> str:
    """Fill in the references that are set. The others stay, until `needed` meets them."""
    return REFERENCE.sub(lambda match: known.get(match[1], match[0]), text)


def needed(value: str) -> str:
    """A config value that is about to be used. It raises if an `env()` in it is still unset."""
    if unset := REFERENCE.search(value):
        raise UserError(
            f"{unset[1]} is not set. Add the line {unset[1]}=… to .env in the home folder, or export it."
        )
    return value


def free_variable(known: Mapping[str, str], name: str, value: str) -> str:
    """A name under which to save the value, which takes no other key's place."""
    while known.get(name, value) != value:
        name += "_2"
    return name


def save_secret(home: Home, name: str, value: str | None) -> None:
    """Set one variable in `.env`, or with None remove it, leaving its other lines as they are."""
    from dotenv.parser import parse_stream

    home.create()
    bindings = parse_stream(io.StringIO(read_text(home.env_file)))
    kept = "".join(binding.original.string for binding in bindings if binding.key != name).rstrip("\n")
    if value is not None:
        quoted = value.replace("\\", "\\\\").replace("'", "\\'")
        kept += f"\n{name}='{quoted}'"
    write_text(home.env_file, f"{kept}\n".lstrip("\n"), mode=0o600)
