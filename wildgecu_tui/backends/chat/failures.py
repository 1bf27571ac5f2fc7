"""Turns a server's error into a message that tells the user what to do."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from wildgecu_tui.backends.base import BackendError, Failure, address, address_parts
from wildgecu_tui.home.models import Model, short_name
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import one_line

_OVERFLOW = lazy_pattern(
    r"context[ _-]?(length|window|size|limit)|maximum (context|prompt|model) length|too many (input )?tokens"
    r"|(prompt|input|request)( is)? too (long|large)|input token count.*exceeds|exceeded model token limit"
    r"|reduce the length of the (messages|prompt)|exceeds? the (available )?context"
    r"|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)
_NO_CREDIT = lazy_pattern(
    r"insufficient[ _](quota|credits|balance|funds)|credit balance is too low", re.IGNORECASE
)
_BAD_KEY = lazy_pattern(
    r"api[ _-]?key (is )?(not valid|invalid|expired)|invalid[ _]api[ _-]?key", re.IGNORECASE
)
_NO_KEY = lazy_pattern(r"missing \w+ api key|unable to locate credentials", re.IGNORECASE)
_NO_TOOLS = lazy_pattern(
    r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice|tools param requires"
    r"|(tools?|tool use|tool calling|function calling)\W+(is|are) (not |un)(supported|enabled)",
    re.IGNORECASE,
)
_BAD_CALL = lazy_pattern(
    r"tool_use_failed|MALFORMED_|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL|error parsing tool call"
)
_NO_MEMORY = lazy_pattern(r"requires more system memory|out of memory|unable to allocate", re.IGNORECASE)
_PER_MINUTE = lazy_pattern(r"\(TPM\): Limit (\d+),(?: Used \d+,)? Requested ~?(\d+)")
_RETRY_DELAY = lazy_pattern(r"(?:retryDelay\W+|try again in )(\d+(?:\.\d+)?)s")
# An error in the middle of a stream has no status, but mostly a word that stands for one.
_STATUS_WORDS = {
    429: "rate_limit|resource_exhausted|too_many_requests",
    401: "authentication|unauthenticated|unauthorized",
    403: "permission",
    404: "not_found",
    400: "invalid_|bad_request|content_filter|_policy",
}


class Fault(Exception):
    """A call's failure on any route. No status means that no answer came, or half of one."""

    def __init__(
        self,
        said: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        body: str = "",
        advice: str = "",
    ) -> None:
        self.said = said
        self.status = status
        self.headers = headers or {}
        self.whole = f"{said} {body}"
        self.advice = advice  # if set, it replaces the advice that the status would give


def fault_in(event: Any, usual_status: int = 500) -> Fault | None:
    """The error that an event of a stream reports, if it does. One that names no kind has `usual_status`."""
    match event:
        case {"error": error} if error:
            pass
        case {"type": "error"} | {"object": "error"}:
            error = event
        case _:
            return None
    keys = ("status_code", "code", "status", "type")
    codes = [str(error.get(key)).lower() for key in keys] if isinstance(error, dict) else []
    numbers = (int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code))
    words = (status for status, word in _STATUS_WORDS.items() if re.search(word, " ".join(codes)))
    return Fault(said_in(error), next(numbers, None) or next(words, usual_status), body=str(error))


def said_in(body: Any) -> str:
    """The sentence in an error's body."""
    match body:
        case [first, *_]:
            return said_in(first)
        case {"metadata": {"raw": raw}, "message": message} if raw:
            # OpenRouter's own message says only which provider failed, and `raw` says why.
            with suppress(TypeError, ValueError):
                raw = json.loads(raw)
            return f"{message}: {said_in(raw)}"
        case dict() if inner := body.get("message") or body.get("error") or body.get("detail"):
            return said_in(inner)
    # An HTML page, such as a proxy sends, has nothing worth quoting.
    return "" if not body or str(body).lstrip().startswith("<") else str(body)


def causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def refuses_tools(fault: Fault) -> bool:
    return fault.status not in (None, 401, 403, 429) and bool(_NO_TOOLS.search(fault.whole))


def is_overflow(fault: Fault) -> bool:
    # A limit on tokens per minute is worded much like an overflow. It counts as one only if the request alone
    # exceeds the limit, since then waiting cannot help.
    if limit := _PER_MINUTE.search(fault.whole):
        return int(limit[2]) > int(limit[1])
    return fault.status == 413 or (fault.status not in (None, 429) and bool(_OVERFLOW.search(fault.whole)))


def classify(model: Model, fault: Fault, secrets: Iterable[str]) -> BackendError:
    if _NO_KEY.search(fault.said):  # litellm's message for a missing key is meant for programmers.
        return no_key(model)
    failure, cause, advice = _diagnose(model, fault)
    said, access, password = fault.said, model.access, address_parts(model).password
    for secret in (*secrets, *access.headers.values(), access.aws_secret, access.aws_token, password):
        if secret and len(secret) >= 6:
            said = said.replace(secret.removeprefix("Bearer "), "…")
    detail = f" ({one_line(said, 300).rstrip('.')})" if said.strip() else ""
    return BackendError(
        f"{short_name(model.id)}: {cause}{detail}. {fault.advice or advice}", failure, _retry_after(fault)
    )


def no_key(model: Model) -> BackendError:
    return BackendError(f"{model.id}: it has no key. Set {_key_settings(model)}.")


def _diagnose(model: Model, fault: Fault) -> tuple[Failure, str, str]:
    status, per_minute = fault.status, _PER_MINUTE.search(fault.whole)
    server = address_parts(model).netloc.rpartition("@")[2] or model.provider
    if status is None:
        advice = "Check that it is running, and its address in wildgecu.yaml."
        return "unreachable", f"no answer from {server}", advice if address(model) else "Check the network."
    if status == 402 or _NO_CREDIT.search(fault.whole):
        return "refused", "the account has no credit left", "Add credit, or choose another model."
    if is_overflow(fault) and per_minute:
        advice = f"Use /compact, set its context_window to {per_minute[1]}, or move to a larger plan."
        return "overflow", "one request takes more tokens than the account may use in a minute", advice
    if is_overflow(fault):
        return "overflow", "the conversation is too long for it", "Use /compact, or start anew with /new."
    if _BAD_CALL.search(fault.whole):
        return (
            "busy",
            "it wrote a tool call that its server could not read",
            "Try again, or try another model.",
        )
    if _NO_MEMORY.search(fault.said) and model.provider == "ollama":
        advice = "Give it a smaller context_window under model_info, or choose a smaller model."
        return "refused", "it does not fit in memory", advice
    if status == 401 or _BAD_KEY.search(fault.whole):
        return "refused", "the key was refused", f"Check {_key_settings(model)}."
    if status == 403:
        advice = f"Check {_key_settings(model)}, and that it may use this model."
        return "refused", "access was refused", advice
    if status == 404 and model.provider == "ollama" and "model" in fault.said:
        return "refused", "Ollama does not have it", f"Run `ollama pull {model.name}`."
    if status == 404 or status < 400:
        return "refused", f"{server} does not know it", "Check the model's name and address in wildgecu.yaml."
    if status == 429 or per_minute:
        return "busy", "a rate limit was reached", "Try again in a while."
    if status >= 500 or status in (408, 409, 498):  # Groq's 498 says that it is at capacity
        return "busy", f"{server} failed with status {status}", "Try again in a while."
    return "refused", "the request was refused", "Check its settings in wildgecu.yaml, or try another model."


def _key_settings(model: Model) -> str:
    if model.access.token_cmd:
        return "what its token_cmd prints"
    return "its AWS keys" if model.provider == "bedrock" else "its api_key in wildgecu.yaml or .env"


def _retry_after(fault: Fault) -> float | None:
    in_body = _RETRY_DELAY.search(fault.whole)
    given = fault.headers.get("retry-after") or (in_body[1] if in_body else "")
    return float(given) if re.fullmatch(r"\d+(\.\d+)?", given) else None
