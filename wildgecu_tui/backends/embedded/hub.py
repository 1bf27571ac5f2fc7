"""Downloading a model from the Hugging Face hub, whose own client can neither stop nor resume a download."""

import asyncio
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from wildgecu_tui.backends.embedded.files import HubName, hub_name
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.files import read_text

_HUB = "https://huggingface.co"
_BLOCK_BYTES = 1024 * 1024
_PROGRESS_SECONDS = 0.1
_GGUF = re.compile(r"(?P<stem>.+?)(-\d{5}-of-(?P<parts>\d{5}))?\.gguf")
# What lies beside a model and cannot chat: a vision encoder, calibration data, or a draft model.
_COMPANION = re.compile(r"(mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-)[^/]*$")


class _Listed(msgspec.Struct):
    """A file, as the hub describes it."""

    rfilename: str
    size: int = 0
    lfs: dict[str, object] | None = None


class _Repository(msgspec.Struct):
    sha: str
    siblings: list[_Listed] = []


class _File(NamedTuple):
    name: str
    url: str
    size: int
    sha256: str


@dataclass
class Download:
    name: str
    folder: Path
    files: list[_File]
    headers: dict[str, str] = field(repr=False)
    env: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False)  # for the network's settings

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def done(self) -> int:
        """The bytes that are here already, from an earlier try too."""
        if any(self.folder.glob("*.gguf")):
            return self.size
        return sum(_length(self._partial / file.name) for file in self.files)

    @property
    def _partial(self) -> Path:
        return self.folder.with_name(f".{self.folder.name}")

    async def run(self, progress: Callable[[int, int], None]) -> None:
        """Fetch what is missing, reporting (done, size) in bytes. Cancelling keeps what has arrived."""
        import filelock

        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(f"{self._partial}.lock", blocking=False):
                if not any(self.folder.glob("*.gguf")):
                    await self._fetch_all(lambda: progress(self.done, self.size))
        except filelock.Timeout:
            raise UserError(f"{self.name} is being downloaded already. Wait for that to finish.") from None
        except OSError as error:
            raise UserError(f"Cannot save {self.name}. {explain(error)}") from error
        progress(self.size, self.size)

    async def _fetch_all(self, report: Callable[[], None]) -> None:
        self._partial.mkdir(exist_ok=True)
        if (missing := self.size - self.done) > shutil.disk_usage(self._partial).free:
            raise UserError(
                f"{self.name} needs {missing / 1e9:.1f} GB in {self.folder.parent}. Free some space."
            )
        report()
        for file in self.files:
            path = self._partial / file.name
            if _length(path) < file.size:
                await self._fetch(file, path, report)
            if _length(path) != file.size or file.sha256 not in ("", await asyncio.to_thread(_sha256, path)):
                path.unlink()
                raise UserError(f"The download of {self.name} arrived damaged, and was removed. Try again.")
        self._partial.replace(self.folder)

    async def _fetch(self, file: _File, path: Path, report: Callable[[], None]) -> None:
        from wildgecu_tui.network import client, httpx

        headers = {**self.headers, "range": f"bytes={_length(path)}-", "accept-encoding": "identity"}
        reported = 0.0
        try:
            async with (
                client(self.env, follow_redirects=True, timeout=30) as http,
                http.stream("GET", file.url, headers=headers) as response,
            ):
                if response.is_error:
                    raise _refusal(self.name, response.status_code)
                with path.open("ab" if response.status_code == 206 else "wb") as output:
                    async for block in response.aiter_bytes(_BLOCK_BYTES):
                        output.write(block)
                        if time.monotonic() - reported > _PROGRESS_SECONDS:
                            reported = time.monotonic()
                            report()
        except httpx.HTTPError as error:
            raise UserError(
                f"The download of {self.name} broke off. Try again: it goes on from where it stopped."
            ) from error


async def plan(name: str, env: Mapping[str, str]) -> Download:
    """Ask the hub what `<repo>:<quantisation>` consists of. Nothing is downloaded yet."""
    hub = hub_name(name)
    if hub is None:
        raise UserError(f"'{name}' is not a model on the hub. Write it as <owner>/<repo>:<quantisation>.")
    endpoint, token = env.get("HF_ENDPOINT", "").rstrip("/") or _HUB, _token(env)
    headers = {"authorization": f"Bearer {token}"} if token else {}
    repository = await _describe(endpoint, hub.repo, headers, env)
    files = [
        _File(
            Path(item.rfilename).name,
            f"{endpoint}/{hub.repo}/resolve/{repository.sha}/{quote(item.rfilename)}",
            item.size,
            str((item.lfs or {}).get("sha256", "")),
        )
        for item in _choose(hub, repository.siblings)
    ]
    return Download(name, hub.folder(env), files, headers, env)


def _token(env: Mapping[str, str]) -> str:
    """HF_TOKEN, or else the one that `hf auth login` saved."""
    cache = env.get("XDG_CACHE_HOME") or "~/.cache"
    saved = env.get("HF_TOKEN_PATH") or Path(env.get("HF_HOME") or Path(cache, "huggingface"), "token")
    return (env.get("HF_TOKEN") or read_text(Path(saved).expanduser())).strip()


async def _describe(endpoint: str, repo: str, headers: dict[str, str], env: Mapping[str, str]) -> _Repository:
    from wildgecu_tui.network import client, httpx

    try:
        async with client(env, follow_redirects=True, timeout=15) as http:
            response = await http.get(f"{endpoint}/api/models/{repo}?blobs=true", headers=headers)
        if response.is_error:
            raise _refusal(repo, response.status_code)
        return msgspec.json.decode(response.content, type=_Repository)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        said = str(error) or type(error).__name__
        raise UserError(f"No answer from {endpoint} ({said}). Check the network.") from error
    except msgspec.DecodeError as error:
        raise UserError(f"{endpoint} does not answer as the hub would. Check HF_ENDPOINT.") from error


def _choose(hub: HubName, listed: list[_Listed]) -> list[_Listed]:
    """One copy of the model in that quantisation: a whole file if there is one, else all its parts."""
    copies: dict[tuple[str, int], list[_Listed]] = {}  # by name and number of parts
    for item in listed:
        if (name := _GGUF.fullmatch(item.rfilename)) and not _COMPANION.search(item.rfilename):
            copies.setdefault((name["stem"].upper(), int(name["parts"] or 1)), []).append(item)
    whole = [copy for copy, parts in copies.items() if len(parts) == copy[1]]
    wanted = [copy for copy in whole if re.search(rf"(^|[-._/]){re.escape(hub.quantisation)}$", copy[0])]
    if wanted:  # Q4_K_M rather than UD-Q4_K_M, in whichever folder
        return copies[min(wanted, key=lambda copy: (len(Path(copy[0]).name), copy[1]))]
    if not whole:
        raise UserError(f"{hub.repo} has no GGUF files. Look for a repository whose name ends in -GGUF.")
    offered = ", ".join(sorted({re.split(r"[-./]", stem)[-1] for stem, _ in whole}))
    raise UserError(f"{hub.repo} has no {hub.quantisation} file. Choose one of: {offered}.")


def _refusal(name: str, status: int) -> UserError:
    if status in (401, 403, 404):
        return UserError(
            f"The hub has no open model {name}. Check the name, or set HF_TOKEN for a gated one."
        )
    return UserError(f"The hub failed with status {status} for {name}. Try again in a while.")


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
