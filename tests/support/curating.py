"""A scripted curator, and waiting for the real one."""

import re

from tests.support.waiting import wait_until
from wildgecu_tui.store.memory_queue import backlog


def tagged(text):
    return f"<new_memory>\n{text}\n</new_memory>"


def part(request, tag):
    found = re.search(f"<{tag}>\n(.*)\n</{tag}>", request.prompt, re.DOTALL)
    return found[1] if found else ""


def diligent(request):
    """Keeps the file that it is shown, and adds each prompt that begins with `Fact:`."""
    facts = re.findall(r"^User: Fact: (.*)", part(request, "conversation"), re.MULTILINE)
    if not facts:
        return "Nothing to add."
    kept = part(request, "memory").replace("(empty)", "")
    return tagged("\n".join([kept, *(f"- {fact}" for fact in facts)]))


def session(talk, *prompts):
    """Say these, and end the session."""
    for prompt in prompts:
        talk.say(prompt)
    talk.close()
    return talk.session_id


def curated(db, agent="main"):
    wait_until(lambda: not backlog(db, agent).turns)


def given_up(db, agent="main"):
    return wait_until(lambda: backlog(db, agent).problem)
