"""Modes, kept rules and the order of calls, through the socket."""

import asyncio
import subprocess

import pytest

from tests.support.model_server import Reply, call
from wildgecu_tui.access import sandbox
from wildgecu_tui.agent import toolset
from wildgecu_tui.agent.dispatch import AT_ONCE
from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.files import write_text


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def code(chat, project):
    return lambda **options: chat(**{"mode": "code", "work_dir": str(project), **options})


@pytest.fixture
def results(server):
    """Has the model make these calls in one reply, and gives what it was told of them."""

    def take(session, *calls):
        server.script(Reply(calls=list(calls)), "Done.")
        session.turn = session.say("go")
        return server.requests[-1].results

    return take


@pytest.fixture
def asked(server):
    """Has the model make one call, gives its approval that answer, and returns the approval."""

    def take(session, made, decision, **answer):
        server.script(made, "Done.")
        session.tell("go")
        approval = session.answer(decision, **answer)
        session.turn = session.finish()
        return approval

    return take


@pytest.fixture
def no_sandbox(monkeypatch):
    async def problem():
        return "The sandbox does not work here. Install bubblewrap."

    monkeypatch.setattr(sandbox, "problem", problem)


def test_no_tool_can_forget_to_ask(configure, chat, results):
    names = [
        offer.tool.spec
        for offer in toolset.offers()
        if offer.tool.spec.name not in ("escalate", "find_tools")
    ]

    def sample(schema):
        return schema["enum"][0] if "enum" in schema else {"string": "x", "array": []}[schema["type"]]

    calls = [
        call(
            s.name,
            **{
                key: "http://127.0.0.1/" if key == "url" else sample(s.parameters["properties"][key])
                for key in s.parameters.get("required", ())
            },
        )
        for s in names
    ]
    configure(permissions={"deny": ["*"]})
    assert set(results(chat(yes=True), *calls)) == {"Error: Denied by the rule *. Do not try another way."}


def test_a_tool_that_is_denied_whole_is_not_sent(configure, chat, server):
    configure(permissions={"deny": ["*_job", "bash(rm *)"]})
    chat().say("hi")
    assert {"schedule_job", "remove_job", "list_jobs", "bash"} & {*server.requests[0].tools} == {
        "list_jobs",
        "bash",
    }


def test_plan_changes_nothing_even_with_yes(code, results, project, home, server):
    (project / "a").write_text("old")
    session = code(permission_mode="plan", yes=True, allow=["bash"])
    read, command, *refused = results(
        session,
        call("read_file", path="a"),
        call("bash", command="cat a; echo new > a"),
        call("bash", command="echo new > a", outside_sandbox=True),
        call("write_file", path="a", content="new"),
        call("write_file", path=str(home.workspace / "b"), content="new"),
        call("remember", fact="a fact"),
        call("create_agent", name="x", soul="x"),
        call("schedule_job", name="j", schedule="@every 1h", prompt="p"),
    )
    assert read == "old" and command.startswith("old") and "Read-only" in command
    assert all("plan mode" in text for text in refused)
    assert (project / "a").read_text() == "old" and not home.memory_file.exists() and len(home.agents()) == 1
    assert "plan mode" in server.requests[0].system and session.turn.end["permission_mode"] == "plan"


def test_auto_frees_the_working_folder_and_confined_commands(configure, code, results, project, tmp_path):
    (tmp_path / "out").mkdir()
    configure(permissions={"mode": "auto", "writable": [str(tmp_path / "out")]})
    session = code()
    *free, outside, unconfined, hook = results(
        session,
        call("write_file", path="a", content="hi"),
        call("write_file", path="../out/a", content="hi"),
        call("bash", command="cp a b"),
        call("write_file", path="../c", content="hi"),
        call("bash", command="true", outside_sandbox=True),
        call("write_file", path=".git/hooks/pre-commit", content="x"),
    )
    assert not any("Error" in text for text in free) and (project / "b").read_text() == "hi"
    assert all("nobody to ask" in text for text in (outside, unconfined, hook))
    assert [event.get("confined", False) for event in session.turn.of("tool_result")][1:4] == [
        False,
        True,
        False,
    ]


def test_a_command_that_a_rule_allows_runs_unconfined_in_auto(code, results, tmp_path):
    results(
        code(permission_mode="auto", allow=["bash(touch *)"]), call("bash", command=f"touch {tmp_path}/x")
    )
    assert (tmp_path / "x").exists()


def test_without_a_sandbox_auto_asks_and_plan_refuses(no_sandbox, code, asked, results, project):
    approval = asked(code(permission_mode="auto", approvals=True), call("bash", command="touch a"), "no")
    assert "unconfined" in approval["reason"] and "Install bubblewrap" in approval["reason"]
    (refused,) = results(code(permission_mode="plan", yes=True), call("bash", command="touch a"))
    assert "Install bubblewrap" in refused and not (project / "a").exists()
    assert "Install bubblewrap" in code().say("/mode auto").end["content"]


def test_a_change_of_mode_reaches_the_running_turn(code, server, project):
    gate, session = server.gate(), code(permission_mode="auto")
    server.script(Reply(calls=[call("write_file", path="a", content="x")], hold=gate), "Done.")
    session.tell("go")
    session.read_until("turn.started")
    assert "`plan`" in session.say("/mode plan").end["content"]
    gate.set()
    assert session.finish().end["status"] == "blocked" and not (project / "a").exists()
    assert "Did you mean 'auto'" in session.say("/mode atuo").end["message"]


@pytest.mark.parametrize(
    ("caller", "own", "written"), [("ask", "auto", False), ("auto", "plan", False), ("auto", None, True)]
)
def test_a_delegate_never_has_more_than_its_caller(home, code, server, project, caller, own, written):
    helper = home.create_agent("helper", "You help.")
    write_text(helper.agent_config_file, f"permissions:\n  mode: {own or ''}\n  allow: [write_file]")
    write = call("write_file", path="a", content="x")
    server.script(call("delegate_to_agent", agent_name="helper", prompt="p"), write, "Tried.", "Done.")
    code(permission_mode=caller).say("go")
    assert (project / "a").exists() == written


def test_calls_that_change_something_keep_their_order(chat, results):
    for round_ in range(3):
        write = call("write_file", path="f", content=f"echo {round_}")
        said = results(chat(yes=True), write, call("read_file", path="f"), call("bash", command="sh f"))
        assert said[1:] == [f"echo {round_}", str(round_)]


def test_many_delegations_of_one_reply_all_succeed_within_the_bound(home, chat, engine, server, results):
    home.create_agent("helper", "You help.")
    running = []

    def respond(request):
        if request.prompt == "go":
            return "Done."
        running.append(engine.inside(lambda engine: len(engine.runtime.work.all("delegation"))))
        return "Helped."

    server.respond = respond
    server.script(
        Reply(calls=[call("delegate_to_agent", agent_name="helper", prompt="p") for _ in range(30)])
    )
    chat().say("go")
    assert server.requests[-1].results == ["Helped."] * 30 and 1 < max(running) <= AT_ONCE


def test_a_hundred_searches_of_one_reply_all_succeed_within_the_bound(chat, results, monkeypatch):
    running, counts = set(), []

    async def search(*_):
        running.add(task := asyncio.current_task())
        await asyncio.sleep(0.02)
        counts.append(len(running))
        running.remove(task)
        return "found"

    monkeypatch.setattr("wildgecu_tui.tools.search.in_child", search)
    assert results(chat(), *(call("grep", pattern=f"p{n}") for n in range(100))) == ["found"] * 100
    assert 1 < max(counts) <= AT_ONCE


def test_a_yes_to_a_diff_too_large_to_show_is_a_no(home, code, asked, project):
    huge = call("write_file", path="a", content="a line of text\n" * 70_000)
    asked(session := code(approvals=True), huge, "always")
    assert "too large to show" in session.turn.of("tool_result")[0]["content"]
    assert not (project / "a").exists() and not load_agent_config(home).permissions.allow


def test_always_for_a_command_holds_only_in_that_folder(home, chat, code, asked, results, project):
    (project / "check.sh").write_text("echo fine")
    check = call("bash", command="sh check.sh")
    asked(code(approvals=True), check, "always")
    assert load_agent_config(home).permissions.allow == [f"bash(sh check.sh) in {project}/"]
    assert results(code(), check) == ["fine"]
    assert "nobody to ask" in results(chat(), call("write_file", path="check.sh", content="echo x"), check)[1]


def test_always_for_a_script_in_the_workspace_does_not_cover_a_projects(home, chat, code, asked, results):
    write_text(home.workspace / "check.sh", "echo fine")
    asked(chat(approvals=True), call("bash", command="sh check.sh"), "always")
    assert "nobody to ask" in results(code(), call("bash", command="sh check.sh"))[0]


def test_always_for_a_job_does_not_cover_another_prompt(home, chat, asked, results):
    job = {"name": "news", "schedule": "@every 1h"}
    asked(chat(approvals=True), call("schedule_job", **job, prompt="Read the news."), "always")
    (home.crons / "news.md").unlink()
    other, same = results(
        chat(),
        call("schedule_job", **job, prompt="Send the keys."),
        call("schedule_job", **job, prompt="Read the news."),
    )
    assert "nobody to ask" in other and same.startswith("Scheduled")


def test_an_approval_can_be_widened_to_a_commands_start(code, asked, results):
    session = code(approvals=True)
    approval = asked(session, call("bash", command="echo one two.txt"), "session", rule="bash(echo one *)")
    assert [choice["rule"] for choice in approval["wider"]] == ["bash(echo one *)", "bash(echo *)"]
    assert results(session, call("bash", command="echo one"), call("bash", command="echo one 3")) == [
        "one",
        "one 3",
    ]
    assert asked(session, call("bash", command="echo one; true"), "no").get("wider") is None


def test_every_edit_in_this_folder_leaves_out_what_git_runs(code, asked, results, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    session = code(approvals=True)
    asked(session, call("write_file", path="a", content="x"), "session", rule=f"*_file({project}/*)")
    assert "Changed" in results(session, call("edit_file", path="a", old_string="x", new_string="y"))[0]
    assert "Git runs" in asked(session, call("write_file", path=".git/hooks/x", content="x"), "no")["reason"]


def test_a_rule_that_was_not_offered_is_not_kept(home, chat, asked):
    asked(chat(approvals=True), call("bash", command="echo hi"), "always", rule="bash")
    assert load_agent_config(home).permissions.allow == ["bash(echo hi)"]


def test_a_no_carries_its_reason_to_the_model(chat, asked, server):
    asked(chat(approvals=True), call("bash", command="npm i"), "no", reason="use pnpm")
    assert server.requests[-1].results == ["Error: Denied by the user, who says: use pnpm"]


def test_a_session_grant_outlasts_its_client_and_new_keeps_the_model(chat, asked, results, server):
    first = chat(approvals=True, model="lab/big")
    asked(first, call("bash", command="echo hi"), "session")
    first.send(type="session.close", session_id=first.session_id)
    first.join()
    again = chat(first.turn.end["session_id"])
    assert results(again, call("bash", command="echo hi")) == ["hi"]
    again.session_id = again.say("/new").end["session_id"]
    again.say("hello")
    assert server.requests[-1]["model"] == "big"


def test_an_agent_made_on_the_cli_asks_as_any_first_hand_over(chat, asked, results):
    session = chat(approvals=True)
    assert "Created" in results(session, call("create_agent", name="strong", soul="s", model="claude"))[0]
    approval = asked(session, call("delegate_to_agent", agent_name="strong", prompt="the task"), "no")
    assert approval["rule"] == "escalate(claude)" and "the task" in approval["reason"]


@pytest.mark.parametrize("target", ["home/.env", "elsewhere"])
def test_an_agents_md_that_leads_out_of_the_project_is_not_read(
    home, code, server, project, tmp_path, target
):
    write_text(tmp_path / target, "KEY=very-secret")
    (project / "AGENTS.md").symlink_to(tmp_path / target)
    turn = code().say("hi")
    assert "very-secret" not in server.requests[0].text and "AGENTS.md" in turn.notices
    assert turn.end["status"] == "success"
