"""Finds the keys in a server's entry, so that they can go to `.env` and stay out of the config."""

import re
from collections.abc import Mapping

from msgspec import structs

from wildgecu_tui.home import env
from wildgecu_tui.home.mcp_server import FOREIGN_REFERENCE, McpServer

_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|pwd|auth(orization)?|credentials?|cookie|dsn|(?<![a-z])pat)$",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).*[A-Za-z0-9]{20}.*|[0-9a-f]{8}(-[0-9a-f]{4,12}){4}|sk-[\w-]{8,}")
_PLACEHOLDER = re.compile(
    r"<.*>|\[.*\]|\{\{.*\}\}|.*(?<![a-z])your[-_ ].*|.*[-_ ]here|.*x{4,}|.*(\.\.\.|…|\*\*\*)|", re.IGNORECASE
)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class SecretSorter:
    """Puts `env(NAME)` where a key stood. A README's placeholder gets a name too, but no value."""

    def __init__(self, server: str, known: Mapping[str, str]) -> None:
        self._server, self._known = server, known
        self.secrets: dict[str, str] = {}

    def sort(self, server: McpServer) -> McpServer:
        oauth = server.oauth
        if oauth and oauth.client_secret:
            oauth = structs.replace(oauth, client_secret=self._stow("client_secret", oauth.client_secret))
        return structs.replace(
            server,
            args=[self._argument(*pair) for pair in zip(["", *server.args], server.args, strict=False)],
            env={name: self._value(name, value) for name, value in server.env.items()},
            url=self._address(server.url),
            headers={
                name: value if name.lower() in _PLAIN_HEADERS else self._stow(name, value)
                for name, value in server.headers.items()
            },
            oauth=oauth,
        )

    def _argument(self, before: str, word: str) -> str:
        if pair := re.fullmatch(r"([\w-]+)(=|: *(?!//))(.+)", word):
            if pair[2] == "=" or _SECRET_NAME.search(pair[1]):
                return pair[1] + pair[2] + self._value(pair[1], pair[3])
        elif before.startswith("-") and _SECRET_NAME.search(before) and not word.startswith("-"):
            return self._value(before, word)
        return self._address(word)

    def _value(self, name: str, value: str) -> str:
        if value.startswith(("/", "~", "./")) or value.lower() in ("true", "false", "0", "1"):
            return value
        if _SECRET_NAME.search(name) or _SCHEME.search(value):
            return self._stow(name, value)
        if "://" in value:
            return self._address(value)
        return self._stow(name, value) if _TOKEN.fullmatch(value) or re.fullmatch("<.*>", value) else value

    def _address(self, url: str) -> str:
        """The URL with `env()` in place of any key in its password, its path or its query."""
        if "://" not in url:
            return url
        url = re.sub(r"(://[^/:@]*:)([^/]+)(?=@)", lambda m: m[1] + self._stow("password", m[2]), url)
        url = re.sub(r"(?<=[^/]/)[^/?#]+(?=[^?]*(\?|$))", lambda m: self._value("path", m[0]), url)
        return re.sub(r"(?<=[?&])([\w-]+)=([^&#]+)", lambda m: f"{m[1]}={self._value(m[1], m[2])}", url)

    def _stow(self, name: str, value: str) -> str:
        if env.REFERENCE.search(value) or FOREIGN_REFERENCE.search(value):
            return value
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        value = value.removeprefix(scheme).strip()
        words = re.findall(r"[A-Z0-9]+", f"{self._server} {name}".upper())
        variable = "_".join(dict.fromkeys(["MCP", *words]))
        if not _PLACEHOLDER.fullmatch(value):
            variable = env.free_variable({**self._known, **self.secrets}, variable, value)
            self.secrets[variable] = value
        return f"{scheme}env({variable})"
