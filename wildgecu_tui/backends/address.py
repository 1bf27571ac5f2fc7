"""Where a model is served."""

import ipaddress
from urllib.parse import urlsplit

from wildgecu_tui.home.models import Model


def address(model: Model) -> str:
    """The URL that the config gives for it. Empty for a provider's own service."""
    return model.url or model.access.base_url or getattr(model.access, "url", "")


def host_name(model: Model) -> str:
    return urlsplit(address(model)).hostname or ""


def is_loopback(model: Model) -> bool:
    name = host_name(model)
    try:
        number = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return number.is_loopback or number.is_unspecified
