"""A job's `if` and `if_changed`, which say whether a run is worth a model call."""

from collections.abc import Callable, Mapping
from hashlib import sha256

from wildgecu_tui.access.environment import child_environment
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.spawn import FLOOD_BYTES, run_shell
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.env import variables
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.triggers import watched_url
from wildgecu_tui.text import encodable, one_line

TIMEOUT_SECONDS = 60.0
_MAX_BYTES = 30_000
_MAX_COMPARED = 2**20  # A longer output is compared by its checksum only.


async def check(command: str, home: Home, environ: Mapping[str, str] | None) -> str | None:
    """What the command printed if it exits 0, and None if it exits 1. All else is a `UserError`."""
    output = Output(_MAX_BYTES)
    code, complaint = await _run("The job's condition", command, home, environ, output.add)
    printed = output.text("[Cut: {:,} more bytes.]").strip()
    if code in (0, 1):
        return None if code else printed
    said = _last_line(complaint or printed)
    raise UserError(f"The job's condition exited with {code}, where 0 runs it and 1 skips it. {said}".strip())


async def current_output(
    if_changed: str, home: Home, config: Config, environ: Mapping[str, str] | None
) -> str:
    """The text of the page, or what the command prints. A failure is a `UserError`, and never a change."""
    if url := watched_url(if_changed):
        text = await _page_text(url, variables(home, environ), config)
        whole = sha256(text.encode()).hexdigest() if len(text) > _MAX_COMPARED else ""
    else:
        output, checksum, size = Output(_MAX_COMPARED), sha256(), 0

        def add(data: bytes) -> None:
            nonlocal size
            size += len(data)
            output.add(data)
            checksum.update(data)

        code, complaint = await _run("The if_changed command", if_changed, home, environ, add)
        if code:
            said = _last_line(complaint) or "If that is no failure, end the command with || true."
            raise UserError(f"The if_changed command exited with {code}. {said}")
        text, whole = output.text(), checksum.hexdigest() if size > _MAX_COMPARED else ""
    return f"{text[:_MAX_COMPARED]}\n[The rest is cut. The checksum of all is {whole}.]" if whole else text


async def _page_text(url: str, env: Mapping[str, str], config: Config) -> str:
    """The page's text as a reader sees it, so that changed scripts or markup do not count as a change."""
    from wildgecu_tui.tools import documents
    from wildgecu_tui.tools.download import download_for_user
    from wildgecu_tui.tools.page_text import page_text

    page = await download_for_user(url, env)
    if page.status >= 300:
        raise UserError(f"{page.url} answered with HTTP {page.status}, so it was not compared.")
    if documents.is_pdf(page.body) or documents.image_type(page.body):
        return (
            f"A file of {len(page.body):,} bytes at {url}, with the checksum {sha256(page.body).hexdigest()}"
        )
    return encodable(await page_text(page, config)).strip()


async def _run(
    what: str, command: str, home: Home, environ: Mapping[str, str] | None, output: Callable[[bytes], None]
) -> tuple[int, str]:
    """The command's exit code, and what it wrote to stderr."""
    home.crons.mkdir(exist_ok=True)  # a draft may be the agent's first job
    errors = Output(_MAX_BYTES, _MAX_BYTES)
    ending = await run_shell(
        command,
        env=child_environment(home, environ),
        seconds=TIMEOUT_SECONDS,
        output=output,
        errors=errors.add,
        folder=home.crons,
    )
    if ending.code is None:
        flood = f"{FLOOD_BYTES // 2**20} MiB of output"
        limit = flood if ending.stopped == "flood" else f"{TIMEOUT_SECONDS:g} seconds"
        raise UserError(f"{what} was stopped after {limit}.")
    return ending.code, errors.text().strip()


def _last_line(text: str) -> str:
    return one_line(text.rpartition("\n")[2], 300)
