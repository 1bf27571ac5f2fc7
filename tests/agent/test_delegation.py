import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.home.files import write_text
from wildgecu_tui.protocol.replay import replay
from wildgecu_tui.store import messages, sessions


@pytest.fixture
def team(home):
    """Each agent has a model of its own name, and a marker in its soul and in its memory."""
    for name in "abcd":
        home.create_agent(name, "soul", model=f"lab/{name}", description=f"Does {name}")
    for agent in home.agents():
        write_text(agent.soul_file, f"SOUL-{agent.name}!")
        write_text(agent.memory_file, f"MEMORY-{agent.name}!")


def delegate(name, prompt="do it"):
    return call("delegate_to_agent", agent_name=name, prompt=prompt)


def last_request(server, model):
    return [request for request in server.requests if request["model"] == model][-1]


def test_a_delegate_has_its_own_markers_only_and_keeps_nothing(team, chat, server, db):
    server.script(delegate("a"), "Done.", model="small")
    server.script(call("get_current_time"), "From a.", model="a")
    client = chat()
    turn = client.say("private words")
    for model, name in (("small", "main"), ("a", "a")):
        text = last_request(server, model).text
        assert (text.count("SOUL-"), text.count("MEMORY-")) == (1, 1)
        assert f"SOUL-{name}!" in text and f"MEMORY-{name}!" in text
    assert "- b: Does b" in last_request(server, "small").system
    assert "private words" not in last_request(server, "a").text
    assert not {"remember", "create_agent", "update_todos"} & set(last_request(server, "a").tools)
    assert (turn.text, last_request(server, "small").results) == ("Done.", ["From a."])
    assert sessions.recent(db, "a") == []
    outer, inner = turn.of("tool_call")
    assert (inner["agent"], inner["parent"]) == ("a", outer["id"])
    replayed = [event for event in replay(messages.after(db, client.session_id)) if hasattr(event, "parent")]
    assert [event.id for event in replayed] == [outer["id"], inner["id"]]


def test_main_creates_a_coder_that_edits_after_approval_and_runs_the_tests(chat, server, home, db, tmp_path):
    repo = tmp_path / "repo"
    write_text(repo / "sum.sh", "echo $((2 - 2))\n")
    server.script(
        call("create_agent", name="coder", soul="I fix code.", model="lab/big"), delegate("coder"), "Fixed."
    )
    edit = call("edit_file", path="sum.sh", old_string="2 - 2", new_string="2 + 2")
    server.script(
        call("read_file", path="sum.sh"), edit, call("bash", command="sh sum.sh"), "It prints 4.", model="big"
    )
    client = chat(mode="code", work_dir=str(repo), approvals=True)
    client.tell("Make a coder, and have it fix the sum")
    approval = client.answer("once")
    assert (approval["agent"], "+echo $((2 + 2))" in approval["diff"]) == ("coder", True)
    assert client.answer("once")["subject"] == "sh sum.sh"
    assert client.finish().end["status"] == "success"
    assert last_request(server, "big").results[-1].startswith("4")
    assert not home.agent("coder").memory_file.exists()
    assert sessions.recent(db, "coder") == []


def test_create_agent_never_overwrites_and_is_for_main_alone(team, chat, server, home):
    server.script(
        call("create_agent", name="A", soul="new"), call("create_agent", name="e", soul="s", model="x"), "ok"
    )
    chat().say("go")
    taken, no_model = server.requests[-1].results
    assert "already exists" in taken and "no model named" in no_model
    assert (home.agent("a").soul_file.read_text(), home.find_agent("e")) == ("SOUL-a!", None)
    chat(agent="a").say("hi")
    assert "create_agent" not in server.requests[-1].tools


def test_a_cycle_is_refused_with_the_chain_named(team, chat, server):
    for model, target in (("a", "b"), ("b", "c"), ("c", "a")):
        server.script(delegate(target), "ok", model=model)
    chat(agent="a").say("go")
    assert "a → b → c → a" in last_request(server, "c").results[0]


def test_delegation_goes_three_deep(team, chat, server):
    for model, target in (("small", "a"), ("a", "b"), ("b", "c"), ("c", "d")):
        server.script(delegate(target), "ok", model=model)
    chat().say("go")
    assert "depth limit" in last_request(server, "c").results[0]


def test_delegations_run_side_by_side_and_a_stop_ends_them_all(team, chat, server):
    server.script(Reply(calls=[delegate("a"), delegate("b")]), model="small")
    for model in "ab":
        server.script(Reply("never", hold=server.gate()), model=model)
    client = chat()
    client.tell("go")
    wait_until(lambda: len(server.requests) == 3)
    turn = client.interrupt()
    assert (turn.end["status"], [event["failed"] for event in turn.of("tool_result")]) == (
        "interrupted",
        [True, True],
    )


def test_a_delegate_has_the_callers_permissions_less_its_own_denials(team, chat, server, home):
    own = "model: lab/a\npermissions: {allow: ['bash(id)'], deny: ['bash(echo no*)']}"
    write_text(home.agent("a").agent_config_file, own)
    server.script(delegate("a"), "ok", model="small")
    server.script(
        Reply(calls=[call("bash", command=c) for c in ("echo yes", "echo no", "id")]), "ok", model="a"
    )
    end = chat(allow=["bash(echo *)"]).say("go").end
    assert last_request(server, "a").results[0].startswith("yes")
    assert (end["status"], sorted(end["denied"])) == ("blocked", ["bash(echo no)", "bash(id)"])


def test_a_spawned_child_has_no_soul_no_memory_and_cannot_spawn(team, chat, server):
    narrow = call(
        "spawn_agent", prompt="count", system_prompt="You count.", model="lab/x", tools=["list_dir"]
    )
    server.script(
        Reply(calls=[narrow, call("spawn_agent", prompt="any", model="lab/y")]), "ok", model="small"
    )
    chat().say("go")
    assert (last_request(server, "x").tools, "You count." in last_request(server, "x").system) == (
        ["list_dir"],
        True,
    )
    assert not any(marker in last_request(server, "y").text for marker in ("SOUL-", "MEMORY-"))
    assert not {"spawn_agent", "delegate_to_agent", "search_history"} & set(last_request(server, "y").tools)


def test_removing_an_agent_stops_what_was_delegated_to_it(team, chat, wire, server):
    server.script(delegate("a"), "It has gone.", model="small")
    server.script(Reply("never", hold=server.gate()), model="a")
    client = chat()
    client.tell("go")
    wait_until(lambda: len(server.requests) == 2)
    wire().command("agent-remove", name="a")
    assert client.finish().text == "It has gone."
    assert "a was removed" in last_request(server, "small").results[0]


def test_spawning_on_the_cli_that_nobody_set_up_asks_first(chat, server):
    server.script(call("spawn_agent", prompt="go", model="claude"), "ok")
    assert chat().say("go").end["denied"] == ["escalate(claude)"]
