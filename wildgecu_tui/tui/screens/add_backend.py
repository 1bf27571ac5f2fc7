"""Asks, one at a time, for what `/agent add` was not given."""

import os
import shlex
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.acp_agents import KnownAgent, installed
from wildgecu_tui.home.entries import SECRETS, check_name, split_args
from wildgecu_tui.home.models import ACP, CLAUDE_CLI, EMBEDDED
from wildgecu_tui.home.setup import HOSTED, clean_key, clean_type, clean_url
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import AskText, Choice, Pick

Values = dict[str, str]


class BackendField(NamedTuple):
    key: str
    question: str
    example: str = ""
    optional: bool = False
    clean: Callable[[str], str] = str
    after: str = ""  # the key that must have a value for this field to be asked


class Flavour(NamedTuple):
    title: str
    detail: str
    provider: str
    fields: tuple[BackendField, ...]
    agent: KnownAgent | None = None  # an installed agent, for which only a name is asked


_KEPT = "It is saved in .env; env(NAME) uses a variable instead."
_URL = BackendField("url", "The server's address.", "http://127.0.0.1:8080", clean=clean_url)
_MODEL = BackendField("model", "The model, as the provider names it.")
_KEY = BackendField(
    "api_key", f"The API key. {_KEPT} Leave it empty to use the provider's usual variable.", "", True
)

_SERVER = Flavour(
    "OpenAI-compatible server",
    "llama.cpp, Ollama, vLLM, LM Studio, a gateway",
    "",
    (_URL, _MODEL, BackendField("api_key", f"The API key, if it needs one. {_KEPT}", optional=True)),
)
_TOKEN_SERVER = Flavour(
    "Server with expiring tokens",
    "a command prints the bearer token",
    "",
    (
        _URL,
        _MODEL,
        BackendField("token_cmd", "The command that prints it.", "gcloud auth print-access-token"),
    ),
)
_OTHER = Flavour(
    "Another provider",
    "any that litellm knows",
    "",
    (
        BackendField("provider", "The provider, as litellm names it.", "together_ai", clean=clean_type),
        _MODEL,
        _KEY,
    ),
)
_FLAVOURS = [
    _SERVER,
    Flavour(
        "Claude Code CLI",
        "with your own login",
        CLAUDE_CLI,
        (
            BackendField("bin", "The program. Leave it empty for the claude on your PATH.", "claude", True),
            BackendField("model", "The model. Leave it empty for the CLI's own choice.", "opus", True),
        ),
    ),
    Flavour(
        "ACP agent",
        "any program that speaks the Agent Client Protocol",
        ACP,
        (
            BackendField("command", "The program, by its name or its path.", "codex-acp"),
            BackendField(
                "args",
                "Its arguments, if it needs any.",
                "--acp",
                True,
                lambda it: shlex.join(split_args(it)),
            ),
        ),
    ),
    Flavour(
        "Amazon Bedrock",
        "with an AWS profile or keys",
        "bedrock",
        (
            BackendField("model", "The model's id or ARN."),
            BackendField("aws_region", "The region. Leave it empty to use AWS_REGION.", "eu-west-1", True),
            BackendField(
                "aws_key_id", f"The access key id. {_KEPT} Leave it empty for your AWS profile.", "", True
            ),
            BackendField("aws_secret", "The secret access key.", after="aws_key_id"),
            BackendField(
                "aws_token", "The session token, if the keys are temporary.", "", True, after="aws_key_id"
            ),
        ),
    ),
    Flavour(
        "Embedded model",
        "a GGUF model that runs on this machine",
        EMBEDDED,
        (
            BackendField(
                "model",
                "The path of a .gguf file, or a hub repository with its quantisation.",
                "org/repo:Q4_K_M",
            ),
        ),
    ),
    *(Flavour(it.title, f"keys at {it.keys_at}", kind, (_MODEL, _KEY)) for kind, it in HOSTED.items()),
    _TOKEN_SERVER,
    _OTHER,
]


async def complete(app: AppBase, given: Values) -> Values | None:
    """All the values of the new backend, or None if the user backs out of the first question."""
    answers: dict[BackendField, str] = {}
    if flavour := _implied(given):
        return await _fill(app, flavour, given, answers)
    found = (Flavour(it.title, f"found: {it.command}", ACP, (), it) for it in installed(os.environ))
    choices = [Choice(it, it.title, it.detail) for it in (*found, *_FLAVOURS)]
    while flavour := await app.push_screen_wait(Pick("Add a backend", choices, current=flavour)):
        if values := await _fill(app, flavour, given, answers):
            return values
    return None


def _implied(given: Values) -> Flavour | None:
    if provider := given.get("provider", "").lower():
        return next((it for it in _FLAVOURS if it.provider == provider), _OTHER)
    if "command" in given:
        return _implied({"provider": ACP})
    if "token_cmd" in given:
        return _TOKEN_SERVER
    return _SERVER if "url" in given or "base_url" in given else None


async def _fill(
    app: AppBase, flavour: Flavour, given: Values, answers: dict[BackendField, str]
) -> Values | None:
    """Ask for each value that is missing. Esc goes back a step, and keeps the answers."""
    name = BackendField(
        "name", "A short name to call it by.", "qwen", clean=partial(check_name, app.team.config)
    )
    known = {"url" if key == "base_url" else key for key in given}
    fields = [field for field in (*flavour.fields, name) if field.key not in known]
    values = ({"provider": flavour.provider} if flavour.provider else {}) | given
    if agent := flavour.agent:
        values |= {"command": agent.command} | ({"args": shlex.join(agent.args)} if agent.args else {})
        answers = {name: agent.name}
    step = 0
    while step >= 0:
        held = {*given, *(field.key for field in fields if answers.get(field))}
        steps = [field for field in fields if not field.after or field.after in held]
        if step == len(steps):
            return values | {field.key: answers[field] for field in steps if answers[field]}
        field, heading = steps[step], f"{flavour.title} · {step + 1} of {len(steps)}"
        if (answer := await _ask(app, heading, field, answers.get(field, ""))) is None:
            step -= 1
        else:
            answers[field], step = answer, step + 1
    return None


async def _ask(app: AppBase, heading: str, field: BackendField, earlier: str) -> str | None:
    secret = field.key in SECRETS

    def clean(typed: str) -> str:
        if not typed and not field.optional:
            raise UserError("This one is needed. Esc goes back.")
        if env.REFERENCE.fullmatch(typed) and field.key != "name":
            return typed
        return clean_key(typed) if secret else field.clean(typed)

    question = AskText(
        heading, field.question, value=earlier, placeholder=field.example, password=secret, check=clean
    )
    typed = await app.push_screen_wait(question)
    return None if typed is None else clean(typed)
