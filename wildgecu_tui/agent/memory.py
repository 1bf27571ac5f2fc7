"""An agent's memory: curation, in which a model folds what was said into it, and the tools that edit it."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing
from string import Template

from wildgecu_tui.access.action import Permit
from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.agent.prompt import instructions
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import BackendError
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.diff import diff
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.models import Model, primary_ref, resolve
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.protocol.events import Changed, Chunk, Notice
from wildgecu_tui.store import memory, memory_queue, sessions
from wildgecu_tui.store.memory import ChangedMeanwhile, Version
from wildgecu_tui.store.memory_queue import Exchange
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip, span
from wildgecu_tui.tools.tool import Result, does

MAX_FAILURES = 3
MAX_RESTARTS = 5  # a file that a script keeps rewriting must not cost a call for ever
PIECE_SECONDS = 300  # for all its tries; enough for a model on a laptop's processor to write the whole file
_GUARDED_CHARS = 1_000
_MAX_PIECE_CHARS = 24_000
_MIN_PIECE_CHARS = 2_000
_EXCERPT_CHARS = 2_000
_MAX_PREAMBLE_CHARS = 3_000
_MAX_GROWTH_CHARS = 24_000

_OPEN, _CLOSE = "<new_memory>", "</new_memory>"
_ECHO = re.compile(rf"{_OPEN}\S? \S{{1,5}} \S?{_CLOSE}")  # small models repeat "between … and …"
_ON_THEIR_OWN = re.compile(rf"^[ \t]*{_OPEN}(.*){_CLOSE}[ \t]*$", re.DOTALL | re.MULTILINE)
_FENCED = re.compile(r"```\w*\n((?:(?!```).)*)```", re.DOTALL)
_MAX_FACT_CHARS = 1_000


class BadReply(UserError):
    pass


async def curate(caller: Caller, note: Callable[[Notice], None]) -> Version | None:
    """Curate the next piece of the session that the caller is charged to. Gives the version that it made."""
    model = _model(caller)
    try:
        async with asyncio.timeout(PIECE_SECONDS):
            return await _curate(caller, model, note)
    except TimeoutError as error:
        raise UserError(
            f"{model.label} took over {span(PIECE_SECONDS)}. Set a quicker memory_model."
        ) from error


async def _curate(caller: Caller, model: Model, note: Callable[[Notice], None]) -> Version | None:
    db, home = caller.runtime.db, caller.home
    room = await _room(caller, model)
    failures = restarts = 0
    advice = ""
    while piece := _piece(caller, room):
        base = memory.current(db, home)
        # Without this, a fact that was remembered and then undone would come back from the turn that stated
        # it.
        struck = memory.struck_out(db, home, since=piece[0].at)
        try:
            reply = await _ask(caller, model, _material(caller, base, piece, struck) + advice, note)
            text = _without(new_memory(reply, base), struck)
            # A session that was deleted meanwhile is not to be remembered.
            wanted = sessions.find(db, caller.charge.session_id)
            version = memory.save(db, home, text, "curation", base=base) if wanted and text != base else None
        except ChangedMeanwhile:
            restarts += 1
            if restarts > MAX_RESTARTS:
                raise
        except BadReply as error:
            failures, advice = failures + 1, f"\n\nYour last reply was refused: {error}"
            if failures == MAX_FAILURES:
                raise BadReply(f"The reply of {model.label} was refused: {error}") from error
        except BackendError as error:
            failures += 1
            # The caller has retried a busy provider already, so that failure is final.
            if failures == MAX_FAILURES or error.failure == "busy":
                raise
            if error.failure == "overflow":
                room = min(room, sum(len(it.prompt) + len(it.reply) for it in piece)) // 2 + 1
        else:
            memory_queue.finish(db, piece)
            return version
    return None


def new_memory(reply: str, old: str) -> str:
    """The text that the file is to have. Raises `BadReply` for a reply that cannot be trusted with it."""
    reply = _ECHO.sub("", reply)
    if _OPEN not in reply and reply.lstrip("*\"'` ").lower().startswith("nothing to add"):
        return old
    if reply.count(_OPEN) == reply.count(_CLOSE) == 1:
        found = re.search(f"{_OPEN}(.*){_CLOSE}", reply, re.DOTALL)
    else:  # the tags are spoken of in the file too
        found = _ON_THEIR_OWN.search(reply)
    if not found:
        raise BadReply(f"it did not hold the whole file between {_OPEN} and {_CLOSE}.")
    text = found[1].strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if text == old.strip():
        return old
    if not text or (len(old) > _GUARDED_CHARS and len(text) < len(old.strip()) / 2):
        raise BadReply("it would drop over half of the memory.")
    return text + "\n"


def _without(text: str, struck: list[str]) -> str:
    """Remove the lines that the model was told to keep out, which a weak model copies all the same.

    A heading stays, since it may serve new facts.
    """
    facts = {line for line in struck if not line.startswith("#")}
    return "".join(line for line in text.splitlines(keepends=True) if line.strip() not in facts)


def _model(caller: Caller) -> Model:
    config, runtime = caller.config, caller.runtime
    own = primary_ref(config, runtime.settings.agent_config(caller.home, caller.environ))
    return resolve(
        config, config.memory_model or own or sessions.get(runtime.db, caller.charge.session_id).model
    )


async def _room(caller: Caller, model: Model) -> int:
    """How many characters of conversation fit beside the memory, which is both read and written."""
    if model.is_external:
        return caller.config.context_budget_chars
    free = 2 * (
        (await prices.facts(model, caller.home, caller.env)).context_window
        - len(read_text(caller.home.memory_file))
    )
    return min(_MAX_PIECE_CHARS, max(_MIN_PIECE_CHARS, free))


def _piece(caller: Caller, room: int) -> list[Exchange]:
    """As many whole turns as fit. One that is too long alone is cut, its reply first."""
    piece: list[Exchange] = []
    left = room
    for turn in memory_queue.due(caller.runtime.db, caller.charge.session_id):
        reply = clip(turn.reply, room // 6)
        prompt = clip(turn.prompt, room - room // 6)
        left -= len(prompt) + len(reply) + len("User: \n\nAgent: \n\n")
        if piece and left < 0:
            break
        piece.append(turn._replace(prompt=prompt, reply=reply))
    return piece


def _material(caller: Caller, base: str, piece: list[Exchange], struck: list[str]) -> str:
    """The turns as the curator reads them.

    Tool results and attached files are left out, so that a web page cannot write itself into memory.
    """
    said = "\n\n".join(f"User: {it.prompt}\n\nAgent: {it.reply or '(no reply)'}" for it in piece)
    parts = [
        ("The agent's soul", "soul", clip(read_text(caller.home.soul_file), _EXCERPT_CHARS)),
        ("The file as it is now", "memory", base.strip() or "(empty)"),
        (f"The conversation of {user_time(caller.config, piece[0].at):%A %Y-%m-%d}", "conversation", said),
        (
            "The user has deleted these lines. Keep them out",
            "deleted",
            clip("\n".join(struck), _EXCERPT_CHARS),
        ),
    ]
    return "\n\n".join(f"{title}:\n<{tag}>\n{text.strip()}\n</{tag}>" for title, tag, text in parts if text)


async def _ask(caller: Caller, model: Model, material: str, note: Callable[[Notice], None]) -> str:
    """The reply, cut off where a model that has lost its way would go on for minutes."""
    system = Template(instructions("curation")).substitute(
        name=caller.home.name, target=f"{memory.TARGET_CHARS:,}"
    )
    reply = ""
    async with aclosing(caller.stream(model, caller.request(system, [Message("user", material)]))) as stream:
        async for piece in stream:
            if isinstance(piece, Notice):
                note(piece)
            elif isinstance(piece, Chunk):
                reply += piece.content
            if len(reply) > (len(material) + _MAX_GROWTH_CHARS if _OPEN in reply else _MAX_PREAMBLE_CHARS):
                break
    return reply.strip()


@does("note", "fact")
async def remember(turn: Turn, _permit: Permit, fact: str, replaces: str = "") -> Result:
    """Save one lasting fact to your memory. `replaces` quotes an outdated one."""
    if not fact.strip() or len(fact) > _MAX_FACT_CHARS:
        raise UserError(f"Give one fact, in up to {_MAX_FACT_CHARS:,} characters.")
    before, after = memory.append(turn.db, turn.home, fact, replaces)
    if after == before:
        return Result("That is in your memory already.")
    return _changed(turn, "Remembered.", before, after)


@does("note", "fact")
async def forget(turn: Turn, _permit: Permit, fact: str) -> Result:
    """Remove the quoted fact from your memory."""
    return _changed(turn, "Forgotten.", *memory.remove(turn.db, turn.home, fact))


def _changed(turn: Turn, said: str, before: str, after: str) -> Result:
    turn.caller.runtime.publish(Changed("memory", turn.home.name))
    return Result(said, diff=diff(turn.home.memory_file.name, before, after))
