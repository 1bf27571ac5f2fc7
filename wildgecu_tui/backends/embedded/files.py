"""Finds an embedded model's file by its name. Nothing here uses the network."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.backends.base import BackendError
from wildgecu_tui.home.home import Home

DEFAULT_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M"
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)


class HubName(NamedTuple):
    repo: str
    quantisation: str

    def folder(self, env: Mapping[str, str]) -> Path:
        """The folder of a downloaded model, which exists only once the download is whole."""
        return _models_folder(env) / self.repo / self.quantisation


def hub_name(name: str) -> HubName | None:
    """The repository and quantisation in a model's name, or None if the name is a path."""
    match = _HUB_NAME.fullmatch(name)
    if not match or name.lower().endswith(".gguf"):
        return None
    return HubName(match[1], (match[2] or "Q4_K_M").upper())


def needs_download(name: str, env: Mapping[str, str]) -> bool:
    hub = hub_name(name)
    return hub is not None and not any(hub.folder(env).glob("*.gguf"))


def downloaded(env: Mapping[str, str]) -> list[str]:
    folders = {file.parent for file in _models_folder(env).glob("*/*/[!.]*/*.gguf")}
    return sorted(f"{folder.parts[-3]}/{folder.parts[-2]}:{folder.name}" for folder in folders)


def model_file(name: str, home: Home, env: Mapping[str, str]) -> Path:
    """The file to load: the first one, for a model in several parts. A relative path starts at the home."""
    if needs_download(name, env):
        raise BackendError(
            f"The model {name} is not on this machine yet. Run `wildgecu init` to download it."
        )
    hub = hub_name(name)
    path = min(hub.folder(env).glob("*.gguf")) if hub else home.root / os.path.expanduser(name)  # noqa: PTH111
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise BackendError(
            f"Cannot read the model {path} ({error.strerror}). Check its path in wildgecu.yaml."
        ) from error
    if magic != b"GGUF":
        raise BackendError(f"{path} is not a GGUF model. Name a .gguf file in wildgecu.yaml.")
    return path


def _models_folder(env: Mapping[str, str]) -> Path:
    """The folder of downloaded models.

    All homes share it, and it is outside them since people keep a home in git.
    """
    return Path(
        env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache"), "wildgecu/models"
    )
