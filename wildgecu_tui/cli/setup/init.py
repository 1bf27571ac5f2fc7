"""`init`: a model, then a soul for main."""

import sys

import click

from wildgecu_tui.cli.base import (
    CliCommand,
    GlobalOptions,
    has_terminal,
    mode_option,
    need_terminal,
    pass_given,
)
from wildgecu_tui.cli.link import Link
from wildgecu_tui.cli.output import say, warn
from wildgecu_tui.cli.setup import provider
from wildgecu_tui.cli.setup.mode import offer_auto, set_mode
from wildgecu_tui.cli.setup.soul import SoulFlags, soul_options
from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.models import ACP, EMBEDDED, EXTERNAL, primary_ref
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.home.setup import (
    HOSTED,
    Source,
    clean_key,
    clean_type,
    clean_url,
    find_acp_agent,
    key_variable,
)
from wildgecu_tui.protocol.setup import FindSources, ListModels, Models, SourceOffer


@click.command(cls=CliCommand)
@click.option(
    "--provider", "kind", metavar="TYPE", help=f"{', '.join(HOSTED)}, ollama, embedded, claude-cli, codex, …"
)
@click.option("--base-url", metavar="URL", help="The server's address. Alone, an OpenAI-compatible one.")
@click.option("--api-key", metavar="KEY", help="The key; - reads it from stdin, and env(NAME) refers to it.")
@click.option("--model", default="", metavar="MODEL", help="The provider's name for it, or provider/model.")
@soul_options
@click.option("--no-interview", is_flag=True, help="Set up the model only.")
@click.option("--yes", is_flag=True, help="Download the model and replace a soul without asking.")
@mode_option
@pass_given
def init(
    given: GlobalOptions,
    kind: str | None,
    base_url: str | None,
    api_key: str | None,
    model: str,
    soul: SoulFlags,
    no_interview: bool,
    yes: bool,
    mode: PermissionMode | None = None,
) -> None:
    """Set up a model, then interview the main agent.

    The model is tested before anything is saved. Keys go to .env, and wildgecu.yaml is edited in place.
    """
    home, model = given.home, model or given.model
    if not kind and not base_url and "/" in model:
        kind, _, model = model.partition("/")
    if not kind and not base_url and (model or api_key):
        raise click.UsageError("Say whose model that is. Give --provider or --base-url.")
    if not (given.root.config_file.exists() or soul.given or yes):
        from wildgecu_tui.cli.importing import offer_import

        offer_import(given.root)
    current = primary_ref(given.config, load_agent_config(home))
    if not (kind or base_url or current):
        need_terminal("--provider or --base-url, and --model")
    wants_soul = soul.given or not (no_interview or read_text(home.soul_file).strip())
    if wants_soul:
        soul.check(home, yes=yes, flags="--soul, --soul-file, --template or --no-interview")

    with Link(given.root) as link:
        if kind or base_url:
            source = _source(link, given, kind or "openai", base_url, api_key)
            chosen = provider.adopt(link, source, model or _model(link, source), yes=yes)
        elif current and not _wants_another(current):
            chosen = current
        else:
            chosen = provider.set_up(link) or current
        if (own := load_agent_config(home).model) not in ("", chosen):
            warn(f"{home.name} still uses {own}, which is set in {home.agent_config_file}.")
        if soul.given or (wants_soul and chosen):
            soul.give(link, home, yes=yes)
        elif not wants_soul and not no_interview:
            say(f"{home.name} keeps its soul. `wildgecu agent interview {home.name}` gives it a new one.")
        if mode:
            set_mode(home, mode)
        elif wants_soul and chosen and not soul.given:
            offer_auto(link, home, given.config)
    say(
        "All set. `wildgecu` opens the app."
        if chosen
        else "No model is set up. Run this again when you like."
    )


def _wants_another(current: str) -> bool:
    if not has_terminal():
        return False
    from wildgecu_tui.cli.prompts import confirm

    return confirm(f"{current} is set up already. Choose another model?")


def _source(link: Link, given: GlobalOptions, kind: str, url: str | None, key: str | None) -> Source:
    """The provider that the flags name. What they leave out is taken from what is found."""
    key = clean_key(sys.stdin.read() if key == "-" else key or "")
    if url:
        known = given.config.providers.get(kind)
        return Source((known and known.type.lower()) or clean_type(kind), clean_url(url), key)
    if known := given.config.providers.get(kind):
        return Source(known.type.lower() or kind, key=key, name=kind)
    kind = clean_type(kind)
    if kind not in HOSTED and (agent := find_acp_agent(kind)):
        return Source(ACP, key=key, name=agent.name)
    if key or kind not in (*HOSTED, "ollama"):
        return Source(kind, key=key)
    offers = link.call(FindSources(), list[SourceOffer])
    if found := next(
        (it for it in offers if it.found and it.source.type == kind and not it.source.name), None
    ):
        return found.source
    if kind == "ollama":
        raise click.UsageError("Ollama does not answer. Start it with `ollama serve`, or give --base-url.")
    need_terminal(f"--api-key, or set {key_variable(kind)}")
    from wildgecu_tui.cli.prompts import ask

    return Source(kind, key=ask("API key:", clean_key, hint=f"from {HOSTED[kind].keys_at}", secret=True))


def _model(link: Link, source: Source) -> str:
    if source.type in (EMBEDDED, *EXTERNAL):
        return link.call(ListModels(source), Models).names[0]
    need_terminal("--model")
    if model := provider.choose_model(link, source):
        return model
    raise click.exceptions.Exit(1)
