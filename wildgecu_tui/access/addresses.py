"""Web addresses and hosts: their one spelling, where they lead, and whether a list names them."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from wildgecu_tui.errors import UserError

if TYPE_CHECKING:
    import httpx

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def canonical(address: str, base: "httpx.URL | None" = None) -> "httpx.URL":
    """The URL in the one spelling that rules are matched against."""
    import httpx

    try:
        address = address.strip()
        url = base.join(address) if base else httpx.URL(address if "://" in address else f"https://{address}")
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
            raise UserError(f"'{address}' is not an http or https address.")
        if url.userinfo:
            raise UserError("An address with a user name or a password is not fetched.")
        path, mark, query = url.raw_path.partition(b"?")
        path = re.sub(rb"%2[eE]", b".", path)  # servers read %2e%2e as the folder above
        return url.copy_with(
            host=url.raw_host.decode().rstrip("."), raw_path=path + mark + query, fragment=None
        )
    except (httpx.InvalidURL, ValueError) as error:
        raise UserError(f"'{address}' is not a valid address: {error}") from error


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if carried:
            return is_public(str(carried))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def is_public_name(host: str) -> bool:
    """False for a host whose name alone shows that it is this machine or on its network."""
    try:
        return is_public(host)
    except ValueError:
        return not f".{host}".endswith(".localhost")


def is_listed(host: str, hosts: Iterable[str], *, public: bool) -> bool:
    """Whether the host is listed, by name or by a glob such as `*.example.com` (public hosts only).

    Of a pasted address, only the host counts.
    """
    entries = (re.sub(r"^\w+://|(?<!:):\d+(/.*)?$|/.*", "", entry.strip().lower()) for entry in hosts)
    return any(
        fnmatchcase(host.lower().rstrip("."), entry.strip("[]"))
        for entry in entries
        if public or "*" not in entry
    )
