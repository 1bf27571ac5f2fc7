"""Where a model is served."""

import ipaddress
from urllib.parse import SplitResult, urlsplit

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import Model


def address(model: Model) -> str:
    """The URL that the config gives for it. Empty for a provider's own service."""
    return model.url or model.access.base_url or getattr(model.access, "url", "")


def address_parts(model: Model) -> SplitResult:
    try:
        return urlsplit(address(model))
    except ValueError:
        raise UserError(f"{model.id}: its base_url is not an address. Fix it in wildgecu.yaml.") from None


def host_name(model: Model) -> str:
    return address_parts(model).hostname or ""


def is_loopback(model: Model) -> bool:
    name = host_name(model)
    try:
        number = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return number.is_loopback or number.is_unspecified
