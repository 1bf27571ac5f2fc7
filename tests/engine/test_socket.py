import json
import logging
import socket
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.skill_files import add_skill
from wildgecu_tui.store import messages, sessions


def test_the_messages_of_the_go_version_keep_working(engine, wire, server, home):
    client = wire()
    assert client.command("ping") == {"ok": True, "payload": "pong"}
    assert client.command("status")["payload"]["mode"] == "daemon"
    assert client.command("nonsense")["ok"] is False
    client.send(type="session.create")
    created = client.read()
    assert (created["type"], bool(created["welcome"])) == ("session.created", True)
    client.session_id = created["session_id"]
    server.script(call("list_dir", path="."), "Hello")
    turn = client.say("hi")
    assert {key: turn.of("tool_call")[0][key] for key in ("name", "args", "agent")} == {
        "name": "list_dir",
        "args": '{"path": "."}',
        "agent": "main",
    }
    assert {event["session_id"] for event in turn} == {client.session_id}
    assert [event["seq"] for event in turn] == list(range(1, len(turn) + 1))
    client.send(type="commands.list")
    assert "help" in [command["name"] for command in client.read()["commands"]]
    cleaned = client.say("/clean").end
    assert (
        cleaned["content"] == f"New session: {cleaned['session_id']}" != f"New session: {client.session_id}"
    )
    assert stat.S_IMODE(home.socket_file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"type": "session.create", "agent": "mian"}, "Did you mean 'main'"),
        ({"type": "session.create", "model": "nope"}, "no model named"),
        ({"type": "session.create", "mode": "code", "work_dir": "/no/such"}, "work_dir"),
        ({"type": "session.create", "allow": ["bash("]}, "bash("),
        ({"type": "session.resume", "session_id": "nope"}, "no session"),
        ({"type": "message", "session_id": "nope", "content": "hi"}, "no session"),
        ({"type": "message", "session_id": 1}, "not valid"),
        ({"type": "nonsense"}, "not valid"),
    ],
)
def test_a_wrong_request_gets_a_clear_error(engine, wire, request_, message):
    client = wire()
    client.send(**request_)
    assert message in client.read()["message"]


def test_a_line_or_a_prompt_past_its_limit_is_refused_and_the_connection_lives(chat):
    client = chat()
    client.socket.sendall(b"x" * (17 * 2**20) + b"\n")
    assert "16 MiB" in client.read()["message"]
    assert "2 MiB" in client.say("x" * (2 * 2**20 + 1)).end["message"]
    assert client.say("hi").text == "You said: hi"


def test_no_line_harms_the_engine(chat, caplog):
    client = chat()
    keys = st.sampled_from(
        ["session_id", "content", "agent", "id", "env", "work_dir", "model", "name", "target"]
    )
    values = st.none() | st.integers() | st.text() | st.lists(st.text(), max_size=1) | st.just("a\0b")
    heads = [
        {"type": t}
        for t in ("session.create", "session.resume", "message", "session.close", "approval.answer")
    ]
    heads += [{"cmd": c} for c in ("ping", "cancel", "agent-remove", "session-remove", 7)]
    objects = st.builds(
        lambda head, rest: json.dumps(head | rest).encode(),
        st.sampled_from(heads),
        st.dictionaries(keys, values),
    )

    @settings(max_examples=200)
    @given(st.binary().map(lambda line: line.replace(b"\n", b"")) | objects | st.just(b"[" * 100_000))
    def check(line):
        client.socket.sendall(line + b"\n")
        client.send(cmd="ping", id="mark")
        while client.read().get("id") != "mark":
            pass

    check()
    assert client.say("hi").text == "You said: hi"
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_client_that_joins_mid_reply_misses_and_repeats_nothing(chat, server, db):
    text = "".join(f"word {n} " for n in range(50))
    first = chat()
    first.say("earlier")
    server.script(Reply(text, hold=(gate := server.gate()), hold_after=10))
    first.tell("go")
    first.read_until("chunk")
    first.close()
    second = chat(first.session_id)
    gate.set()
    assert (second.joined["running"], second.finish().text) == (True, text)
    past = messages.page(db, first.session_id, before=second.joined["history_end"] + 1)
    assert [message.content for message in past] == ["earlier", "You said: earlier"]


def test_a_client_that_does_not_read_stalls_nobody(chat, server):
    server.script(Reply("字" * 1_000_000, chunk_size=20_000))  # 3 MB, which no socket's buffer holds
    reader = chat()
    chat(reader.session_id)
    assert len(reader.say("go").text) == 1_000_000


def test_agents_answer_at_the_same_time_and_prompts_of_one_session_in_order(chat, server, home):
    home.create_agent("other", "soul", model="lab/big")
    server.script(Reply("slow", hold=(gate := server.gate())), model="small")
    client = chat()
    client.tell("one")
    client.tell("two")
    assert chat(agent="other").say("hi").text == "You said: hi"
    gate.set()
    assert (client.finish().text, client.finish().text) == ("slow", "You said: two")


def test_a_one_off_turn_stops_when_its_client_goes(chat, server, db):
    server.script(Reply("never", hold=server.gate()))
    client = chat(one_off=True)
    client.tell("go")
    wait_until(lambda: server.requests)
    client.close()
    wait_until(lambda: messages.last(db, client.session_id, "notice"))


def test_a_session_sees_the_clients_environment_without_the_values_of_dotenv(chat, server, home, configure):
    configure(providers={"lab": {"type": "openai", "base_url": server.url, "api_key": "env(KEY)"}})
    write_text(home.env_file, "SAVED=from-dotenv")
    server.api_key = "from-the-shell"
    server.script(call("bash", command='echo "[$COLOUR][$SAVED]"'), "ok")
    assert "KEY is not set" in chat().say("hi").end["message"]
    chat(yes=True, debug=True, env={"KEY": server.api_key, "COLOUR": "green", "SAVED": "from-dotenv"}).say(
        "go"
    )
    assert "[green][]" in server.requests[-1].results[0]
    assert not [file for file in home.root.glob("state.db*") if b"from-the-shell" in file.read_bytes()]


def test_a_broken_config_is_reported_and_the_last_good_one_applies(chat, home):
    client = chat()
    client.say("one")
    write_text(home.config_file, "default_model: [")
    turn = client.say("two")
    assert turn.text == "You said: two"
    assert "wildgecu.yaml, line" in turn.notices


def test_a_prompt_that_cannot_begin_is_refused_and_not_stored(chat, configure, db):
    configure(default_model="")
    assert "wildgecu init" in chat().say("hi").end["message"]
    assert sessions.recent(db) == []


def test_slash_commands_answer_in_text_and_a_skill_starts_a_turn(chat, server, home):
    add_skill(home, "haiku", "Write a haiku", "Count the syllables.")
    client = chat()
    assert "/haiku" in client.say("/help").end["content"]
    assert "`lab/small`" in client.say("/status").end["content"]
    assert "Did you mean '/status'" in client.say("/stauts").end["message"]
    client.say("/model lab/big")
    client.say("/haiku about rain")
    assert server.requests[-1]["model"] == "big"
    assert all(part in server.requests[-1].prompt for part in ("about rain", "Count the syllables."))
    assert client.say("/etc/hosts is empty").text == "You said: /etc/hosts is empty"
    assert "220 tokens" in client.say("/usage").end["content"]


def test_apps_hear_of_activity_and_of_files_that_change(chat, wire, home):
    app = wire()
    app.command("attach")
    chat().say("hi")
    assert [app.read_until("activity").end["state"] for _ in range(2)] == ["working", "idle"]
    home.create_agent("late", "soul")
    while app.read_until("changed").end["what"] != "agents":
        pass


def test_removing_an_agent_stops_its_turn_and_a_new_one_inherits_nothing(chat, wire, server, home, db):
    home.create_agent("gone", "soul")
    server.script(Reply("never", hold=server.gate()))
    client = chat(agent="gone")
    client.tell("go")
    wait_until(lambda: server.requests)
    assert wire().command("agent-remove", name="gone")["ok"]
    assert client.finish().end["status"] == "interrupted"
    assert (home.find_agent("gone"), sessions.recent(db)) == (None, [])
    assert "no session" in client.say("again").end["message"]


class TestApprovals:
    @pytest.fixture(autouse=True)
    def _asks_for_a_command(self, server):
        server.respond = lambda request: "ok" if request.results else call("bash", command="echo hi")

    def test_with_nobody_to_ask_the_answer_is_no(self, chat):
        end = chat().say("go").end
        assert (end["status"], end["denied"]) == ("blocked", ["bash(echo hi)"])

    def test_session_lasts_for_the_session_and_always_is_saved(self, chat, home):
        client = chat(approvals=True)
        client.tell("one")
        client.answer("session")
        client.finish()
        assert not client.say("two").of("approval")
        other = chat(approvals=True)
        other.tell("three")
        other.answer("always")
        other.finish()
        assert load_agent_config(home).permissions.allow == ["bash(echo hi)"]
        assert chat().say("four").end["status"] == "success"

    def test_under_the_daemon_it_waits_for_the_next_app_and_the_first_answer_wins(self, chat):
        first = chat(approvals=True)
        first.tell("go")
        first.read_until("approval")
        first.close()
        second = chat(first.session_id, approvals=True)
        approval = second.answer("once")
        second.send(type="approval.answer", session_id=second.session_id, id=approval["id"], decision="no")
        assert second.finish().end["status"] == "success"

    def test_a_worker_whose_client_left_says_no_finishes_the_turn_and_exits(self, home, wire, db):
        with running_engine(home, "worker") as worker:
            client = wire().join(approvals=True)
            client.tell("go")
            client.read_until("approval")
            client.close()
            wait_until(lambda: not worker.is_alive())
        assert "nobody to ask" in messages.last(db, client.session_id, "tool").content
        assert messages.last(db, client.session_id, "assistant").content == "ok"


def test_debug_logs_each_request_without_its_key(chat, server, configure, caplog):
    caplog.set_level(logging.INFO, "wildgecu_tui")
    server.api_key = "sk-not-for-the-log"
    configure(providers={"lab": {"type": "openai", "base_url": server.url, "api_key": server.api_key}})
    server.script("Hello", Reply(f"Wrong key: {server.api_key}", status=500))
    client = chat(debug=True)
    client.say("a first prompt")
    client.say("a second prompt")
    assert "a second prompt" in caplog.text and "Wrong key" in caplog.text
    assert server.api_key not in caplog.text


def test_a_client_that_has_closed_its_own_side_still_gets_its_answer(chat):
    client = chat(agent=None)
    client.tell("hi")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.finish().text == "You said: hi"


def test_a_full_disk_is_shown_and_the_session_goes_on(engine, chat, server):
    def limit_pages(count):
        engine.inside(lambda it: it.db.execute(f"PRAGMA max_page_count = {count}").fetchone())

    client = chat()
    client.say("one")
    limit_pages(1)
    server.script(Reply("long " * 5_000, chunk_size=5_000))
    assert "The disk is full" in client.say("two").end["message"]
    limit_pages(10**6)
    assert client.say("three").text == "You said: three"


def test_a_stop_that_cannot_be_stored_still_ends_the_turn(engine, chat, server, db):
    server.script(Reply("never", hold=server.gate()))
    client = chat()
    client.tell("go")
    wait_until(lambda: server.requests)
    db.execute("CREATE TRIGGER no_room BEFORE INSERT ON messages BEGIN SELECT RAISE(FAIL, 'No room'); END")
    assert client.interrupt().end["status"] == "error"
    db.execute("DROP TRIGGER no_room")
    assert engine.inside(lambda it: it.sessions.activities) == []
    assert client.say("again").text == "You said: again"


def test_the_last_good_config_of_an_agent_is_the_latest_one(chat, wire, server, home):
    write_text(home.agent_config_file, "description: first")
    chat().say("one")
    app = wire()
    app.command("attach")
    while app.read_until("changed").end["what"] != "agents":  # the watch is in place
        pass
    write_text(home.agent_config_file, "permissions: {deny: [bash]}")
    while app.read_until("changed").end["what"] != "config":
        pass
    app.command("ping")
    write_text(home.agent_config_file, "permissions: [")
    chat().say("two")
    assert "bash" not in server.requests[-1].tools
