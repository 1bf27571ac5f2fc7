"""The flags that give a soul without an interview, for `agent add`, `agent interview` and `init`."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wildgecu_tui.cli.base import confirm_or_exit, need_terminal
from wildgecu_tui.cli.output import say
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.souls import TEMPLATES, SoulDraft, from_template
from wildgecu_tui.text import encodable

if TYPE_CHECKING:
    from wildgecu_tui.cli.link import Link

SOUL_FLAGS = "--soul, --soul-file or --template"


@dataclass
class SoulFlags:
    text: str | None
    template: str | None
    description: str

    @property
    def given(self) -> bool:
        return self.text is not None or self.template is not None

    def draft(self, name: str) -> SoulDraft | None:
        """None if the soul is still to be asked for."""
        if not self.given:
            return None
        draft = SoulDraft(self.text or "") if self.template is None else from_template(self.template, name)
        draft.description = self.description or draft.description
        return draft

    def check(self, home: Home, *, yes: bool, flags: str = SOUL_FLAGS) -> None:
        """Fail now, before anything is changed, if `give` would have to ask and could not."""
        draft = self.draft(home.name)
        if draft is None:
            need_terminal(flags)
        elif not yes and _replaces(home, draft):
            need_terminal(f"--yes to replace the soul of {home.name}")

    def give(self, link: "Link", home: Home, model: str = "", *, yes: bool) -> None:
        """Give an existing agent the soul that the flags say, or else interview it."""
        from wildgecu_tui.store.agents import give_soul

        draft = self.draft(home.name)
        if draft is None:
            from wildgecu_tui.cli.setup.interview import interview_again

            draft = interview_again(link, home, model, self.description)
        elif not yes and _replaces(home, draft):
            confirm_or_exit(f"Replace the soul of {home.name}? The old one is kept as SOUL.md.bak.")
        give_soul(home, draft.soul, draft.description)
        say(f"Saved the soul of {home.name} in {home.soul_file}.")
        suggest_first_job(home, draft)


def soul_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes them on as `soul: SoulFlags`."""
    file = click.Path(exists=True, dir_okay=False, path_type=Path)

    @click.option("--soul", metavar="TEXT", help="Who the agent is.")
    @click.option("--soul-file", type=file, help="The same, from a file.")
    @click.option("--template", metavar="NAME", help=f"A ready soul: {', '.join(TEMPLATES)}.")
    @click.option(
        "--description", default="", metavar="TEXT", help="One line, for lists and for other agents."
    )
    @wraps(command)
    def with_flags(
        soul: str | None, soul_file: Path | None, template: str | None, description: str, **others: Any
    ) -> None:
        if sum(flag is not None for flag in (soul, soul_file, template)) > 1:
            raise click.UsageError(f"Give only one of {SOUL_FLAGS}.")
        text = read_text(soul_file, pipe_ok=True) if soul_file else soul and encodable(soul)
        if text is not None and not text.strip():
            raise click.UsageError("The soul is empty. Say in --soul or --soul-file who the agent is.")
        command(soul=SoulFlags(text, template, encodable(description)), **others)

    return with_flags


def suggest_first_job(home: Home, draft: SoulDraft) -> None:
    if draft.first_job:
        flags = f"--agent {home.name} --schedule '0 9 * * 1-5' --prompt {shlex.quote(draft.first_job)}"
        say(f"For a first job, on weekdays at 09:00:\n  wildgecu cron add first-job {flags}")


def _replaces(home: Home, draft: SoulDraft) -> bool:
    return read_text(home.soul_file).strip() not in ("", draft.soul.strip())
