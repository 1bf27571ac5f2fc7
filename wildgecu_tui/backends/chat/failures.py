"""From what a server or an SDK says went wrong to what the user should do about it."""

import re
from collections.abc import Iterable, Mapping

from wildgecu_tui.backends.address import address, address_parts
from wildgecu_tui.backends.base import BackendError, Failure
from wildgecu_tui.home.models import Model
from wildgecu_tui.text import one_line

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|maximum (context|prompt|model) length|too many (input )?tokens"
    r"|(prompt|input|request)( is)? too (long|large)|input token count.*exceeds|exceeded model token limit"
    r"|reduce the length of the (messages|prompt)|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credits|balance|funds)|credit balance is too low", re.IGNORECASE
)
_BAD_KEY = re.compile(
    r"api[ _-]?key (is )?(not valid|invalid|expired)|invalid[ _]api[ _-]?key", re.IGNORECASE
)
_NO_KEY = re.compile(r"missing \w+ api key|unable to locate credentials", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")  # Gemini's, in the body


class Fault(Exception):
    """A call's failure, in terms common to both SDKs. No status means that no answer came, or half of one."""

    def __init__(
        self, said: str, status: int | None = None, headers: Mapping[str, str] | None = None, body: str = ""
    ) -> None:
        self.said = said
        self.status = status
        self.headers = headers or {}
        self.whole = f"{said} {body}"


def classify(model: Model, fault: Fault, secrets: Iterable[str]) -> BackendError:
    failure, cause, advice = _diagnose(model, fault)
    said = "" if _NO_KEY.search(fault.said) else fault.said  # litellm's advice is for programmers
    access, password = model.access, address_parts(model).password
    for secret in (*secrets, *access.headers.values(), access.aws_secret, access.aws_token, password):
        if secret and len(secret) >= 6:
            said = said.replace(secret.removeprefix("Bearer "), "…")
    detail = f" ({one_line(said, 300).rstrip('.')})" if said.strip() else ""
    return BackendError(f"{model.id}: {cause}{detail}. {advice}", failure, _retry_after(fault))


def _diagnose(model: Model, fault: Fault) -> tuple[Failure, str, str]:
    status = fault.status
    server = address_parts(model).netloc.rpartition("@")[2] or model.provider
    if status is None:
        advice = "Check that it is running, and its address in wildgecu.yaml."
        return "unreachable", f"no answer from {server}", advice if address(model) else "Check the network."
    if status == 402 or _NO_CREDIT.search(fault.whole):
        return "refused", "the account has no credit left", "Add credit, or choose another model."
    # A limit on tokens per minute is worded much like an overflow.
    if status == 413 or (status != 429 and _OVERFLOW.search(fault.whole)):
        return "overflow", "the conversation is too long for it", "Use /compact, or start anew with /new."
    if _NO_KEY.search(fault.said):
        return "refused", "it has no key", f"Set {_key_settings(model)}."
    if status == 401 or _BAD_KEY.search(fault.whole):
        return "refused", "the key was refused", f"Check {_key_settings(model)}."
    if status == 403:
        return (
            "refused",
            "access was refused",
            f"Check {_key_settings(model)}, and that it may use this model.",
        )
    if status == 404:
        return "refused", f"{server} does not know it", "Check the model's name and address in wildgecu.yaml."
    if status == 429:
        return "busy", "a rate limit was reached", "Try again in a while."
    if status >= 500 or status in (408, 409):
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
