"""Choosing, testing and saving a provider, in plain prompts."""

import sys

import click
from msgspec.structs import replace

from wildgecu_tui.cli.base import need_terminal
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import complain, say
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import EMBEDDED, short_name
from wildgecu_tui.home.setup import Plan, Source
from wildgecu_tui.protocol.events import Event, Progress
from wildgecu_tui.protocol.setup import (
    CheckModel,
    DownloadModel,
    DownloadSize,
    FindSources,
    ListModels,
    MeasureDownload,
    Models,
    SourceOffer,
)


def set_up(link: Link, *, default: bool = True) -> str:
    """Ask until a model answers, and give its reference. Nothing, if the user skips it."""
    from wildgecu_tui.cli.prompts import ask, choose

    offers = link.call(FindSources(), list[SourceOffer])
    rows: list[tuple[SourceOffer | None, str, str]] = [
        (offer, offer.title, f"found: {offer.detail}" if offer.found else offer.detail) for offer in offers
    ]
    while offer := choose("Where should the model come from?", [*rows, (None, "Skip for now", "")]):
        source = offer.source
        for field in offer.fields():
            answer = ask(f"{field.label}:", field.clean, hint=field.hint, secret=field.name == "key")
            source = replace(source, **{field.name: answer})
        if ref := _try_models(link, source, default):
            return ref
    return ""


def choose_model(link: Link, source: Source) -> str:
    from wildgecu_tui.cli.prompts import ask, choose

    say("Asking for its models…")
    try:
        models = link.call(ListModels(source), Models)
        if not models.names:
            say(models.advice(source))
    except UserError as error:
        complain(str(error))
        models = Models([])
    rows = [(name, name, "suggested" if name == models.suggested else "") for name in models.names]
    picked = choose("Which model?", [*rows, ("", "Another, by name", "")]) if rows else ""
    hint = "owner/repo:quantisation, or a .gguf file" if source.type == EMBEDDED else "empty to go back"
    return picked or ask("The model's name:", hint=hint)


def adopt(link: Link, source: Source, model: str, *, default: bool = True, yes: bool = False) -> str:
    """Download the model if need be, test it, and only then save it. Gives its reference."""
    plan = Plan(link.home, source, model)
    if source.type == EMBEDDED:
        _download(link, model, yes)
    say(f"Testing {short_name(plan.ref)} with a real call…")
    link.call(CheckModel(source, plan.model))
    plan.save(default=default)
    say(plan.saved)
    return plan.ref


def _try_models(link: Link, source: Source, default: bool) -> str:
    from wildgecu_tui.cli.prompts import choose

    model = choose_model(link, source)
    while model:
        try:
            return adopt(link, source, model, default=default)
        except UserError as error:
            complain(str(error))
        ways = ("Change the provider or its key", "Choose another model", "Try again")
        match choose("Nothing was saved. What now?", [(n, way, "") for n, way in enumerate(ways)]):
            case 0:
                break
            case 1:
                model = choose_model(link, source)
    return ""


def _download(link: Link, model: str, yes: bool) -> None:
    download = link.call(MeasureDownload(model), DownloadSize)
    if not download.size:
        return
    say(f"{model} is not on this machine yet. {download.in_words}")
    if not yes:
        need_terminal("--yes to download it")
        from wildgecu_tui.cli.prompts import confirm

        if not confirm("Download it now? Ctrl+C stops it, and keeps what has arrived."):
            raise UserError(f"{model} was not downloaded.")
    with click.progressbar(length=download.size, label="Downloading", file=sys.stderr) as bar:

        def advance(event: Event) -> None:
            if isinstance(event, Progress):
                bar.update(event.done - bar.pos)

        link.call(DownloadModel(model), on_event=advance)
