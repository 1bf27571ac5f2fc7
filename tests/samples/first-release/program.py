"""A program written against the first release: its classes, functions, flags and socket messages.

Given a new home and a model server's address, it prints what it saw as JSON. Do not bring it up to date.
"""

import asyncio
import json
import socket
import subprocess
import sys

import msgspec
from wildgecu_tui.protocol.address import socket_address

from wildgecu_tui.home.config import edit_config, load_config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import Settings, find_job, load_jobs
from wildgecu_tui.home.models import resolve
from wildgecu_tui.home.rules import allows, save_allowed
from wildgecu_tui.home.schedule import parse_schedule
from wildgecu_tui.home.schedule_words import in_words
from wildgecu_tui.home.skills import add_skill, load_skills
from wildgecu_tui.protocol import launch
from wildgecu_tui.protocol.commands import Delegate, GetStatus, Status
from wildgecu_tui.protocol.events import Approval, Done, Error
from wildgecu_tui.protocol.requests import AnswerApproval, CreateSession, SendMessage
from wildgecu_tui.store import inbox, job_changes, memory, messages, runs, sessions, usage, usage_report
from wildgecu_tui.store.agents import create_agent
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.memory_drafts import Draft
from wildgecu_tui.store.search import search

home, seen = Home.locate(sys.argv[1]), {}


def wildgecu(*words):
    command = [sys.executable, "-m", "wildgecu_tui", "--home", str(home.root), *words]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def without(found, *keys):
    return {key: value for key, value in msgspec.to_builtins(found).items() if key not in keys}


def set_up():
    lab = {"lab": {"type": "openai", "base_url": sys.argv[2]}}
    prices = {"lab/small": {"input_price": 1000, "output_price": 5000}}
    edit_config(home, lambda data: data.update(providers=lab, default_model="lab/small", model_info=prices))
    scout = create_agent(db, home, "scout", "I find things.", description="Finds things")
    config = load_config(home)
    add_skill(scout, "cite", "Cites sources", "Name the page.")
    save_allowed(scout, "bash(git log*)")
    memory.append(db, scout, "Ann likes tea")
    memory.append(db, scout, "Ann likes jazz")
    memory.undo(db, scout)
    draft = Draft(db, scout, scout.soul_file)
    draft.text += "Unsaved.\n"
    draft.keep()
    for name, prompt in {
        "news": "Report.",
        "quiet": "Hush.",
        "locked": "Run echo.",
        "broken": "Fail.",
    }.items():
        job_changes.create(db, scout, config, Settings(name, "0 9 29 2 *", "Europe/Rome"), prompt)
    job_changes.set_suspended(db, find_job(scout, config, "quiet"), config, True)
    model = resolve(config, "lab/small")
    seen["home"] = {
        "model": [model.id, model.provider, model.name, model.is_cli, model.info.input_price],
        "skills": [[skill.name, skill.body, skill.agent] for skill in load_skills(scout)],
        "jobs": [[job.name, job.active, job.settings.cron, job.prompt] for job in load_jobs(scout, config)],
        "words": in_words(parse_schedule("0 9 * * 1-5")),
        "allows": [allows(["bash(git log*)"], "bash", text) for text in ("git log -1", "git log; rm x")],
    }


async def use_the_client():
    async with await launch.connect(home) as client:
        joined = await client.join(CreateSession(agent="scout", approvals=True, curate=False))
        client.send(SendMessage(joined.session_id, "Run echo.", tag="mine"))
        async for event in client.events():
            if isinstance(event, Approval):
                seen["approval"] = [event.agent, event.tool, event.subject, event.rule]
                client.send(AnswerApproval(joined.session_id, event.id, "once"))
            elif isinstance(event, Done | Error):
                seen["ending"] = [event.status, event.content, event.role, event.usage.tokens, event.denied]
                break
        seen["delegate"] = await client.call(Delegate("scout", "Report."), str)
        seen["status"] = without(await client.call(GetStatus(), Status), "pid", "uptime", "version")
    return joined.session_id


def use_the_socket():
    with socket.socket(socket.AF_UNIX) as engine:
        with socket_address(home) as address:
            engine.connect(address)
        lines = engine.makefile("rw", buffering=1, encoding="utf-8")

        def ask(**fields):
            print(json.dumps(fields), file=lines, flush=True)
            return json.loads(lines.readline())

        seen["ping"] = ask(cmd="ping")
        seen["cron-list"] = [without(row, "next_run", "last_run") for row in ask(cmd="cron-list")["payload"]]
        session_id = ask(type="session.create", curate=False)["session_id"]
        events = [ask(type="message", session_id=session_id, content="Ask scout about 杭州.")]
        while events[-1]["type"] not in ("done", "error"):
            events.append(json.loads(lines.readline()))
        seen["events"] = list(dict.fromkeys(event["type"] for event in events))
        seen["done"] = without(events[-1], "session_id", "seq")


def use_the_commands():
    answer = wildgecu("chat", "-p", "Run echo.", "--allow", "bash(echo*)", "--no-memory", "--json")
    seen["chat -p"] = [answer.returncode, without(json.loads(answer.stdout), "session_id")]
    seen["cron test"] = [
        wildgecu("cron", "test", name, "--agent", "scout").returncode
        for name in ("news", "quiet", "locked", "broken")
    ]


def read_the_store(session_id):
    said = messages.after(db, session_id)
    seen["store"] = {
        "latest": sessions.latest(db, "scout").id == session_id,
        "messages": [[it.kind, it.content] for it in said if it.kind in ("user", "assistant")],
        "search": len(search(db, "echo", "scout")) > 0,
        "runs": [[run.job, run.status, run.output, run.denied, run.cost_usd] for run in runs.history(db)],
        "costs": {job: [cost.runs, round(cost.total_usd, 6)] for (_, job), cost in runs.costs(db).items()},
        "inbox": [[item.run.job, item.count] for item in inbox.unread(db)],
        "memory": [[it.number, it.source] for it in memory.versions(db, home.agent("scout"))],
        "spent": usage.spent_since(db, 0, "scout")[0].tokens,
        "calls": usage_report.report(db, 2).total.calls,
    }


db = connect(home)
set_up()
wildgecu("start")
try:
    chat = asyncio.run(use_the_client())
    use_the_socket()
    use_the_commands()
finally:
    wildgecu("stop")
read_the_store(chat)
db.close()
print(json.dumps(seen, indent=1, ensure_ascii=False))
