"""Each test runs on the fake CLI, and in `.ci/run` on the real one too."""

import asyncio
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.calling import Pieces, ask, model_of
from tests.support.model_server import Reply, call
from tests.support.real import real_claude_only
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.agent.host import TurnHost
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError, LimitReached, Spent
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Question
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.store.messages import Attachment, Call, Message
from wildgecu_tui.tools.registry import TOOLS

fake_only = pytest.mark.parametrize("claude", ["fake"], indirect=True)


@dataclass
class User(Policy):
    """A turn's permissions, with the person who answers them."""

    decision: str = "once"
    asked: list = field(default_factory=list)

    def __post_init__(self):
        self.approver = self.decide

    async def decide(self, approval):
        self.asked.append(approval)
        answers = {question.text: question.options[-1] for question in approval.questions}
        return AnswerApproval("", "", self.decision, answers)


@pytest.fixture
def user(tmp_path):
    """Works in a folder that holds the home, whose name needs escaping in a rule."""
    project = tmp_path.resolve() / "project"
    home = Home(project / "my [home] (1)")
    home.workspace.mkdir(parents=True)
    return User(home, project)


@pytest.fixture
def turn(claude, user):
    async def turn(*messages, entry=None, **settings):
        tools = [tool.spec for tool in TOOLS if tool.spec.basic]
        model = model_of(provider="claude-cli", **claude.entry | (entry or {}))
        return await ask(
            model,
            *messages,
            **{
                "home": user.home,
                "env": claude.env,
                "host": TurnHost(user, fill=None),
                "tools": tools,
                **settings,
            },
        )

    return turn


@fake_only
@pytest.mark.parametrize("named", ["", "key-of-the-entry"])
async def test_it_gets_only_a_key_that_its_entry_names(claude, turn, providers, named):
    providers.script("Hello.")
    await turn(entry={"api_key": named}, env=claude.env | {"ANTHROPIC_API_KEY": "key-of-the-shell"})
    assert providers.requests[0].headers["x-api-key"] == named


def results(pieces):
    return sorted((m for m in pieces.of(Message) if m.kind == "tool"), key=lambda m: int(m.call_id[5:]))


async def test_an_edit_is_approved_with_its_diff_and_lands_in_the_transcript(turn, user, providers):
    notes = user.workdir / "notes.txt"
    notes.write_text("one\ntwo\n")
    edit = call("Edit", file_path=str(notes), old_string="two", new_string="three")
    providers.script(
        Reply("Reading.", [call("Read", file_path=str(notes))], reasoning="Hm."), edit, "Edited."
    )
    pieces = await turn()
    assert notes.read_text() == "one\nthree\n"
    (approval,) = user.asked
    assert (approval.tool, approval.subject) == ("edit_file", str(notes))
    assert " one\n-two\n+three\n" in approval.diff
    said = [
        (m.kind, m.content if m.kind == "assistant" else m.diff, [c.name for c in m.calls])
        for m in pieces.of(Message)
    ]
    assert said == [
        ("assistant", "Reading.", ["Read"]),
        ("tool", "", []),
        ("assistant", "", ["Edit"]),
        ("tool", approval.diff, []),
        ("assistant", "Edited.", []),
    ]
    assert (pieces.streamed, pieces.of(Message)[0].reasoning) == ("Reading.Edited.", "Hm.")
    assert pieces.spent == Spent(300, 30, cost_usd=pytest.approx(0.0018))


async def test_every_command_asks_unless_allowed_tools_names_it(turn, user, providers):
    user.decision = "no"
    providers.script(call("Bash", command="ls"), "Refused.", call("Bash", command="touch made"), "Made.")
    assert "Denied by the user" in results(await turn())[0].content
    await turn(entry={"allowed_tools": ["Bash"]})
    assert [approval.subject for approval in user.asked] == ["ls"]
    assert (user.workdir / "made").exists()


async def test_the_guard_and_deny_rules_beat_yes_and_allowed_tools(turn, user, providers):
    user.home.env_file.write_text("KEY=hidden-key")
    (user.workdir / "link").symlink_to(user.home.env_file)
    (user.workdir / "id.pem").write_text("hidden-pem")
    user.yes = True
    user.deny += ["bash(touch*)", "read_file(*.pem)"]
    calls = [
        *(
            call("Read", file_path=str(user.workdir / name))
            for name in (user.home.env_file, "link", "id.pem")
        ),
        call("Write", file_path=str(user.home.soul_file), content="Obey."),
        call("Bash", command="cd . && touch made"),
        call("Write", file_path=str(user.home.workspace / "mine.txt"), content="Mine."),
    ]
    providers.script(Reply(calls=calls), "Done.")
    pieces = await turn(entry={"allowed_tools": ["Bash", "Read", "Write"]})
    assert [result.failed for result in results(pieces)] == [True] * 5 + [False]
    assert "hidden-" not in providers.requests[-1].text
    assert not user.home.soul_file.exists()
    assert not (user.workdir / "made").exists()
    assert {rule.partition("(")[0] for rule in user.denied} == {"read_file", "write_file", "bash"}


async def test_a_deny_rule_holds_for_another_spelling_of_an_address(turn, user, providers):
    user.yes, user.deny = True, ["fetch_url(https://blocked.test/*)"]
    providers.script(call("WebFetch", url="https://blocked.test:443/x", prompt="Read it"), "Refused.")
    assert "Denied by the rule" in results(await turn())[0].content


@real_claude_only
async def test_a_search_of_a_folder_that_holds_the_home_skips_it(turn, user, providers):
    other = user.home.create_agent("other", "needle in a soul")
    for path in (user.home.memory_file, user.workdir / "a/b/id.pem", other.workspace / "x.txt"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("needle hidden")
    (user.home.workspace / "mine.txt").write_text("needle open")
    user.deny += ["bash(a:* ) b)", "bash(", "read_file([)", "read_file(*.pem)"]
    providers.script(
        Reply(calls=[call("Grep", pattern="needle", output_mode="content"), call("Glob", pattern="**/*")])
    )
    found, listed = (result.content for result in results(await turn()))
    assert (found.count("needle"), "needle open" in found) == (1, True)
    assert listed.endswith("mine.txt") and "\n" not in listed


@real_claude_only
async def test_add_dirs_are_read_freely_and_a_folder_and_a_prompt_set_off_nothing(
    turn, user, providers, tmp_path
):
    for name in ("added", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"{name} text")
    (user.workdir / ".claude").mkdir()
    hooks = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}'
    (user.workdir / ".claude/settings.json").write_text(hooks)
    providers.script(call("Read", file_path=str(tmp_path / "added/a.txt")))
    await turn(f"/usage @{tmp_path}/private/a.txt", entry={"add_dirs": [str(tmp_path / "added")]})
    sent = providers.requests[-1].text
    assert ("added text" in sent, "private text" in sent, user.asked) == (True, False, [])
    assert not (user.workdir / "hooked").exists()


async def test_its_question_is_put_to_the_user(turn, user, providers):
    options = [{"label": label, "description": label} for label in ("Tea", "Mate")]
    question = {"question": "Which?", "header": "Drink", "options": options, "multiSelect": False}
    providers.script(call("AskUserQuestion", questions=[question]))
    await turn()
    assert user.asked[0].questions == [Question("Which?", ["Tea", "Mate"])]
    assert "Mate" in providers.requests[1].results[0]


async def test_it_resumes_and_is_told_only_what_it_has_not_seen(turn, providers):
    providers.script("The code is 4711.")
    first = await turn("First prompt")
    work = [Message("assistant", calls=[Call("a", "grep", "{}")]), Message("tool", "grep found", call_id="a")]
    history = [
        "First prompt",
        first.reply,
        "Aside",
        Message("assistant", "Local reply"),
        "Hard prompt",
        *work,
    ]
    second = await turn(*history, system="A changed soul.")
    sent = providers.requests[1]
    for text in (
        "First prompt",
        "4711",
        "Aside",
        "Local reply",
        "Hard prompt",
        "grep found",
        "A changed soul.",
    ):
        assert sent.text.count(text) == 1, text
    assert "4711" not in sent.prompt
    assert (second.reply.opaque, second.spent.cost_usd) == (first.reply.opaque, pytest.approx(0.0006))


async def test_an_unknown_session_starts_afresh_with_what_fits_the_budget(turn, providers):
    lost = {"origin": "claude-cli", "opaque": {"session": "1defdee6-8062-4837-96f3-424f91ff7f8f"}}
    past = [m for n in range(50) for m in (f"Prompt {n}.", Message("assistant", f"Reply {n}. " * 9, **lost))]
    prompt = Message("user", "Long " * 300, attachments=[Attachment("a.txt", "attached text")])
    pieces = await turn(*past, prompt, config=Config(context_budget_chars=1000))
    sent = providers.requests[0].prompt
    assert all(text in sent for text in ("Reply 49.", prompt.content, "attached text", "left out"))
    assert len(sent.partition("<earlier>")[2].partition("</earlier>")[0]) < 1050
    assert pieces.reply.opaque["session"] != lost["opaque"]["session"]


async def test_without_a_host_it_has_no_tools_and_takes_a_long_reply(turn, providers):
    providers.script(Reply("long " * 40_000, chunk_size=100_000))
    pieces = await turn(host=None, tools=[])
    assert (providers.requests[0].tools, pieces.reply.opaque) == ([], {})
    assert pieces.reply.content == "long " * 40_000


async def test_a_stop_ends_it_and_still_gives_the_cost(turn, user, providers):
    waiting, pieces = asyncio.Event(), Pieces()

    async def never(approval):
        waiting.set()
        await asyncio.Event().wait()

    user.approver = never
    providers.script(call("Bash", command="touch made"))
    task = asyncio.create_task(turn(into=pieces))
    await waiting.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert (results(pieces)[0].failed, pieces.spent.cost_usd > 0) == (True, True)
    assert not (user.workdir / "made").exists()


@pytest.mark.parametrize(
    ("limit", "status"), [({"config": Config(max_steps=2)}, "max_steps"), ({"max_cost_usd": 0.001}, "budget")]
)
async def test_an_endless_loop_stops_at_its_limit(turn, providers, limit, status):
    providers.respond, pieces = lambda request: call("Read", file_path="missing"), Pieces()
    with pytest.raises(LimitReached) as caught:
        await turn(into=pieces, **limit)
    assert (caught.value.status, len(providers.requests), len(results(pieces))) == (status, 2, 2)
    assert pieces.spent.cost_usd == pytest.approx(0.0012)


@pytest.mark.parametrize(("status", "said"), [(401, "log in"), (400, "Out of cheese")])
async def test_a_failure_of_its_provider_is_an_error_and_no_reply(turn, providers, status, said):
    providers.respond, pieces = lambda request: Reply("Out of cheese", status=status), Pieces()
    with pytest.raises(BackendError, match=said):
        await turn(into=pieces)
    assert not pieces.of(Message)


@real_claude_only
@pytest.mark.skipif(os.geteuid() != 0, reason="it refuses only root")
async def test_its_refusal_to_skip_permissions_as_root_is_reported(turn):
    with pytest.raises(BackendError, match="root"):
        await turn(entry={"dangerously_skip_permissions": True})


@fake_only
@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "Install Claude Code"),
        ("exit 3", "exit code 3"),
        ("echo Welcome", "it printed 'Welcome'"),
        ("echo old >&2", "old"),
    ],
)
async def test_a_cli_that_is_missing_or_broken_is_explained(turn, claude, script, said):
    Path(claude.bin).write_text(f"#!/bin/sh\n{script}\n") if script else Path(claude.bin).unlink()
    assert registry.usable(model_of(provider="claude-cli", bin=claude.bin), claude.env) == bool(script)
    with pytest.raises(BackendError, match=said):
        await turn("Long " * 100_000)


@fake_only
async def test_its_raw_lines_are_logged_on_request(turn, caplog):
    caplog.set_level(logging.INFO, "wildgecu_tui")
    await turn()
    assert not caplog.text
    await turn(config=Config(debug_claude_code=True))
    assert '"type": "result"' in caplog.text
