"""Downloading a model from the Hugging Face hub.

The hub's own client finds the files. Its downloads can be neither stopped nor resumed, so they are ours.
"""

import asyncio
import hashlib
import re
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from wildgecu_tui.backends.embedded.files import HubName, hub_name
from wildgecu_tui.errors import UserError, explain

_BLOCK_BYTES = 1024 * 1024
_PROGRESS_SECONDS = 0.1
_GGUF = re.compile(r"(?P<stem>.+?)(-\d{5}-of-(?P<parts>\d{5}))?\.gguf")
# What lies beside a model and cannot chat: a vision encoder, calibration data, or a draft model.
_COMPANION = re.compile(r"(mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-)[^/]*$")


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
        import httpx

        headers = {**self.headers, "range": f"bytes={_length(path)}-", "accept-encoding": "identity"}
        reported = 0.0
        try:
            async with (
                await asyncio.to_thread(httpx.AsyncClient, follow_redirects=True, timeout=30) as client,
                client.stream("GET", file.url, headers=headers) as response,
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
    return await asyncio.to_thread(_plan, name, hub, env)


def _plan(name: str, hub: HubName, env: Mapping[str, str]) -> Download:
    from huggingface_hub import HfApi, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    api = HfApi(endpoint=env.get("HF_ENDPOINT", "").rstrip("/") or None, token=env.get("HF_TOKEN"))
    try:
        info = api.model_info(hub.repo, files_metadata=True, timeout=15)
    except HfHubHTTPError as error:
        raise _refusal(hub.repo, error.response.status_code) from error
    except Exception as error:  # whatever its HTTP library raises
        raise UserError(f"No answer from {api.endpoint} ({error}). Check the network.") from error
    files = [
        _File(
            Path(item.rfilename).name,
            hf_hub_url(hub.repo, item.rfilename, revision=info.sha, endpoint=api.endpoint),
            item.size or 0,
            item.lfs.sha256 if item.lfs else "",
        )
        for item in _choose(hub, info.siblings or [])
    ]
    return Download(name, hub.folder(env), files, build_hf_headers(token=api.token))


def _choose(hub: HubName, listed: list[Any]) -> list[Any]:
    """One copy of the model in that quantisation: a whole file if there is one, else all its parts."""
    copies: dict[tuple[str, int], list[Any]] = {}  # by name and number of parts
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
