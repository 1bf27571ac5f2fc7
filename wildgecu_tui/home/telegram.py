"""`telegram.json`: who may talk to the bot, and who is waiting to be let in."""

import fcntl
import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import Home

CODE_MINUTES = 60
MAX_PENDING = 20

# The file has no place for a time, so a code is eight random signs and then the minute of its making.
_SIGNS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"
_CODE = re.compile(rf"[{_SIGNS}]{{4}}-[{_SIGNS}]{{4}}-([{_SIGNS}]{{4}})")


class _Shape(msgspec.Struct):
    """The file's keys. They may be None, since the Go version writes an empty list or map as null."""

    allowed_users: list[int] | None = None
    pending_otps: dict[int, str] | None = None


@dataclass
class Pairing:
    allowed: list[int]
    pending: dict[int, str]  # the codes that have not expired, oldest first
    other_keys: dict[str, Any]


def pairing_file(home: Home) -> Path:
    return home.root / "telegram.json"


def load_pairing(home: Home) -> Pairing:
    path = pairing_file(home)
    text = read_text(path).strip()
    if not text:
        return Pairing([], {}, {})
    try:
        whole = json.loads(text)
        shape = msgspec.convert(whole, _Shape, strict=False)
    except json.JSONDecodeError as error:
        raise FileError(path, f"this is not valid JSON ({error.msg}). Mend it.", error.lineno) from error
    except (ValueError, RecursionError) as error:
        example = '{"allowed_users": [123], "pending_otps": {}}'
        raise FileError(path, f"this has the wrong shape ({error}). Write it like {example}.") from error
    recent = time.time() - path.stat().st_mtime < CODE_MINUTES * 60
    pending = {user: code for user, code in (shape.pending_otps or {}).items() if recent and _fresh(code)}
    others = {key: value for key, value in whole.items() if key not in _Shape.__struct_fields__}
    return Pairing(shape.allowed_users or [], pending, others)


def code_for(home: Home, user: int) -> str:
    """The code that admits this user. It stays the same until it expires."""
    with _locked(home):
        pairing = load_pairing(home)
        if user not in pairing.pending:
            signs = "".join(secrets.choice(_SIGNS) for _ in range(8))
            pairing.pending[user] = f"{signs[:4]}-{signs[4:]}-{_stamp(0)}"
            _save(home, pairing)
        return pairing.pending[user]


def admit(home: Home, code: str) -> int:
    """Let in the user who was given the code, and give their id."""
    with _locked(home):
        pairing = load_pairing(home)
        typed = _bare(code)
        user = next(
            (user for user, given in pairing.pending.items() if typed and _bare(given) == typed), None
        )
        if user is None:
            raise UserError(
                "Nobody is waiting with that code, or it is over an hour old. Message the bot for a new one."
            )
        del pairing.pending[user]
        pairing.allowed = list(dict.fromkeys([*pairing.allowed, user]))
        _save(home, pairing)
        return user


def _save(home: Home, pairing: Pairing) -> None:
    # Codes of the Go version are dropped. They hold no time and expire by the file's, so writing them back
    # would prolong them.
    dated = [(user, code) for user, code in pairing.pending.items() if _CODE.fullmatch(code)]
    whole = {"allowed_users": pairing.allowed, "pending_otps": dict(dated[-MAX_PENDING:])}
    write_text(pairing_file(home), json.dumps(whole | pairing.other_keys, indent=2) + "\n", mode=0o600)


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    """Lock the pairing file, which the daemon and `wildgecu approve` both write."""
    home.create()
    with (home.root / "telegram.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _stamp(minutes_ago: int) -> str:
    minute = int(time.time() // 60) - minutes_ago
    return "".join(_SIGNS[minute >> shift & 31] for shift in (15, 10, 5, 0))


def _fresh(code: str) -> bool:
    dated = _CODE.fullmatch(code)
    return not dated or dated[1] in map(_stamp, range(CODE_MINUTES))


def _bare(code: str) -> str:
    return re.sub(r"[\W_]", "", code).upper()
