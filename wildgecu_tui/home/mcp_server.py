"""An entry of `mcp_servers`. It also takes the spellings of other programs, so that one can be pasted."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta, Struct, structs

from wildgecu_tui.imports import lazy_pattern

# `${KEY}`, `${KEY:-default}`, `${env:KEY}`, VS Code's `${input:key}` and OpenCode's `{env:KEY}`.
FOREIGN_REFERENCE = lazy_pattern(
    r"(?:\$\{(?:env:|input:)?|\{env:)([A-Za-z_][\w-]*)(?::-([^}]*))?\}", re.ASCII
)
_BARE_REFERENCE = lazy_pattern(r"^((?:Bearer )?)\$([A-Z_][A-Z0-9_]*)$")
_SHELLS = ("sh", "bash", "zsh", "dash")


class OAuthClient(Struct, omit_defaults=True):
    """The user's own OAuth client, for a server that does not register clients by itself."""

    ALIASES: ClassVar = {"clientId": "client_id", "clientSecret": "client_secret", "callbackPort": "port"}

    client_id: str = ""
    client_secret: str = ""
    issuer: str = ""  # the first sign-in fills it in
    port: Annotated[int, Meta(ge=0)] = 0  # for the browser to come back to


class McpServer(Struct, omit_defaults=True):
    SKIPPED_IF_BROKEN: ClassVar = True
    ALIASES: ClassVar = {
        **dict.fromkeys(("serverUrl", "httpUrl", "baseUrl", "uri"), "url"),
        **dict.fromkeys(("transport", "transportType"), "type"),
        **dict.fromkeys(("environment", "envs"), "env"),
        "http_headers": "headers",
    }

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    timeout_seconds: Annotated[int, Meta(ge=1)] = 120
    type: str = ""  # only `sse` matters, since the rest follows from `command` or `url`
    cwd: str = ""
    disabled: bool = False
    enabled: bool = True
    oauth: OAuthClient | None = None

    @property
    def is_on(self) -> bool:
        return self.enabled and not self.disabled

    @property
    def signs_in(self) -> bool:
        """Whether OAuth may be used, since the entry brings no authorization of its own."""
        own = "authorization" in map(str.lower, self.headers) or re.match(r"\w+://[^/]*@", self.url)
        return bool(self.url and not own)


def with_references(server: McpServer, fill: Callable[[re.Match[str]], str]) -> McpServer:
    """The entry with `fill` applied to each reference in another program's spelling."""

    def filled(text: str) -> str:
        return FOREIGN_REFERENCE.sub(fill, text)

    def argument(text: str) -> str:
        # A shell reads its own variables, and so does a program that is given one under `env`.
        if Path(server.command).name in _SHELLS and "-c" in server.args and " " in text:
            return text
        return FOREIGN_REFERENCE.sub(lambda m: m[0] if m[1] in server.env else fill(m), text)

    def values(mapping: Mapping[str, str]) -> dict[str, str]:
        return {name: filled(_BARE_REFERENCE.sub(r"\1${\2}", value)) for name, value in mapping.items()}

    return structs.replace(
        server,
        command=filled(server.command),
        args=[argument(text) for text in server.args],
        env=values(server.env),
        url=filled(server.url),
        headers=values(server.headers),
        cwd=filled(server.cwd),
    )


def variable_of(reference: re.Match[str]) -> str:
    if reference[0].startswith("${input:"):
        return reference[1].replace("-", "_").upper()
    return "HOME" if reference[1] == "userHome" else reference[1].replace("-", "_")


def expanded(server: McpServer, known: Mapping[str, str]) -> McpServer:
    """The entry with other programs' references filled in.

    One that is not set becomes `env(NAME)`, which is reported when the server starts.
    """

    def fill(reference: re.Match[str]) -> str:
        name, default = variable_of(reference), reference[2]
        return known.get(name) or (f"env({name})" if default is None else default)

    return with_references(server, fill)
