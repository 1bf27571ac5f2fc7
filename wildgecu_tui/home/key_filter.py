"""Removes API keys and other secrets from the files that are exported from the home."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from wildgecu_tui.home import env
from wildgecu_tui.home.files import FileError, read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.references import settings_files
from wildgecu_tui.home.yaml_read import compose

_SHORTEST = 8  # a shorter value would be found in ordinary words
_KEY_SETTING = re.compile(
    r"(?i)(^|[_-])((api)?key(_id)?|token|secret|password|authorization|cookie|webhook|notify_urls)$"
)
_KEY_FILE = re.compile(
    r"(?i)\.env(\.(?!example|sample).*)?|.*\.env|\.netrc|id_(rsa|ecdsa|ed25519)|.*\.(p12|pfx|key)"
)
# Well-known kinds of key, which can be recognised by their shape wherever they were pasted.
_KEY_SHAPE = re.compile(
    rb"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abpr]-[\w-]{20,}|AKIA[0-9A-Z]{16}"
    rb"|AIza[\w-]{35}|hf_[A-Za-z]{30,}|gsk_\w{40,}|\d{8,10}:AA[\w-]{33})"
    rb"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\:,]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    rb"|(?<=Bearer )(?=[\w.~+/-]{0,64}\d)[\w.~+/-]{20,}=*"
)
_UNNAMED = "REMOVED_KEY"


class KeyFilter:
    """Knows the values in `.env`, those that the configs name or hold, and the shapes of well-known keys."""

    def __init__(self, home: Home) -> None:
        found = dict(_in_settings(home)) | {value: name for name, value in env.read_dotenv(home).items()}
        longest_first = sorted((value for value in found if len(value) >= _SHORTEST), key=len, reverse=True)
        self._names = {
            spelled: found[value]
            for value in longest_first
            for spelled in (
                os.fsencode(value),
                os.fsencode(value).replace(b"\\", b"\\\\").replace(b'"', b'\\"'),
            )
        }

    def clean(self, content: bytes) -> bytes:
        """Each key becomes `env(NAME)`, which a config fills in from the next home's `.env`."""
        for value, name in self._names.items():
            content = content.replace(value, f"env({name})".encode())
        return _KEY_SHAPE.sub(f"env({_UNNAMED})".encode(), content)


def is_key_file(path: Path) -> bool:
    return bool(_KEY_FILE.fullmatch(path.name))


def _in_settings(home: Home) -> Iterator[tuple[str, str]]:
    """Each key that the configs and jobs hold or refer to, with a variable name for it."""
    for path in settings_files(home):
        with suppress(FileError):
            text = read_text(path)
            yield from (
                (os.environ[name], name) for name in env.REFERENCE.findall(text) if name in os.environ
            )
            if path.suffix == ".yaml" and (root := compose(text, path)):
                yield from _written_out(root, "")


def _written_out(node: yaml.Node, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            yield from _written_out(value, str(name.value))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _written_out(item, key)
    elif _KEY_SETTING.search(key) and not env.REFERENCE.search(node.value) and "${" not in node.value:
        yield node.value.removeprefix("Bearer "), re.sub(r"\W", "_", key, flags=re.ASCII).upper()
