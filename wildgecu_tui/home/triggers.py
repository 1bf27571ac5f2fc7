"""Reading the values of `webhook`, `after` and `if_changed`, and of the config's `webhook_listen`."""

import re
import shlex
from collections.abc import Callable, Container

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import env
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import is_web_address, one_line

JobKey = tuple[str, str]  # the agent and the name

_AFTER = lazy_pattern(r"(?:([A-Za-z0-9-]+) */ *)?([A-Za-z0-9][A-Za-z0-9_.-]*)")
_LISTEN = lazy_pattern(r"(?:(?:\[([0-9a-fA-F:]+)\]|([A-Za-z0-9.-]*)):)?([0-9]{1,5})")
_LOOPBACK = "127.0.0.1"


def secret_variable(webhook: str) -> str:
    """The variable that holds a webhook's secret."""
    # The error does not quote the value, since that may be the secret itself.
    if not (found := env.REFERENCE.fullmatch(webhook.strip())):
        raise UserError("A webhook names the variable that holds its secret. Write it like env(DEPLOY_HOOK).")
    return found[1]


def free_webhook(home: Home, job: str) -> str:
    """A value for a job's `webhook`, with a variable that nothing uses yet."""
    return f"env({free_variable(env.variables(home), job)})"


def free_variable(taken: Container[str], job: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", f"webhook_{job}".upper())
    while name in taken:
        name += "_2"
    return name


def secret(home: Home, webhook: str) -> str:
    """The webhook's secret, read anew each time so that a changed `.env` counts at once."""
    name = secret_variable(webhook)
    return env.variables(home).get(name) or env.needed(f"env({name})")


def new_secret() -> str:
    import secrets

    return secrets.token_hex(20)


def listen_address(text: str) -> tuple[str, int]:
    """The host and the port of `webhook_listen`. A port alone is on this machine only."""
    found = _LISTEN.fullmatch(text.strip())
    if not found or not 0 < int(found[3]) < 2**16:
        raise UserError(f"webhook_listen is '{one_line(text)}'. Write a host and a port, as 127.0.0.1:8377.")
    return found[1] or found[2] or _LOOPBACK, int(found[3])


def webhook_url(listen: str, key: JobKey) -> str:
    """Where a program on this machine reaches the job."""
    host, port = listen_address(listen)
    host = (
        _LOOPBACK if host == "0.0.0.0" else "[::1]" if host == "::" else f"[{host}]" if ":" in host else host
    )
    return f"http://{host}:{port}/hooks/{key[0]}/{key[1]}"


def curl_line(listen: str, key: JobKey) -> str:
    """A command that sets the job off. It looks the secret up, so it is safe to show."""
    agent = "" if key[0] == MAIN else f" --agent {key[0]}"
    token = f'"Authorization: Bearer $(wildgecu cron secret {shlex.quote(key[1])}{agent})"'
    return f"curl -H {token} -d hello {shlex.quote(webhook_url(listen, key))}"


def parse_after(text: str, agent: str) -> JobKey:
    """The job that `after` names, spelt as it was written. `agent` owns it unless it names another."""
    if not (found := _AFTER.fullmatch(text.strip())):
        raise UserError(f"'{one_line(text)}' names no job. Write one JOB or AGENT/JOB.")
    return found[1] or agent, found[2]


def folded(key: JobKey) -> JobKey:
    """The key in lower case. Names are compared in any case, as some file systems compare them."""
    return key[0].lower(), key[1].lower()


def chain_to(key: JobKey, after: str, find: Callable[[JobKey], tuple[JobKey, str]]) -> list[JobKey]:
    """The jobs that lead to this one, the first one first.

    `find` gives a job's true spelling and its own `after`, or raises a `UserError`. A mistake further up is
    that job's to report, so the chain only starts there.
    """
    chain = [key]
    while after:
        try:
            wanted = parse_after(after, chain[-1][0])
            earlier, after = (key, "") if folded(wanted) == folded(key) else find(wanted)
        except UserError:
            if len(chain) == 1:
                raise
            break
        if earlier == key:
            circle = " → ".join(job_label(each, key[0]) for each in (key, *reversed(chain)))
            raise UserError(f"These jobs would set each other off for ever: {circle}. Change one `after`.")
        if earlier in chain:
            break
        chain.append(earlier)
    return chain[:0:-1]


def job_label(key: JobKey, agent: str) -> str:
    """The job as that agent's `after` names it."""
    return key[1] if key[0] == agent else "/".join(key)


def watched_url(if_changed: str) -> str | None:
    """The address that `if_changed` names, or None if it is a command."""
    text = if_changed.strip()
    if not re.match(r"https?://", text, re.IGNORECASE):
        return None
    if not is_web_address(text) or len(text.split()) > 1:
        raise UserError(
            f"'{one_line(text)}' is not one address. To filter a page, write curl -s URL | grep…."
        )
    return text
