import pytest

from tests.support.files import SAMPLES
from tests.support.model_server import Reply, call
from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.files import write_text
from wildgecu_tui.store.session_file import import_session

PROMPT = "Why does the import take an hour?"


@pytest.fixture
def client(chat, configure, server):
    configure(escalation_agent="lab/big")
    server.respond = lambda request: f"From {request['model']}."
    return chat()


def roles(client, *prompts):
    return [client.say(prompt).end.get("role", "primary") for prompt in prompts]


def test_the_target_gets_the_reason_the_results_and_the_prompt_once(client, server, home):
    write_text(home.soul_file, "THE SOUL")
    write_text(home.workspace / "clue.txt", "A CLUE")
    server.script(call("read_file", path="clue.txt"), call("escalate", reason="too hard"), model="small")
    turn = client.say(PROMPT)
    primary, _, target = server.requests
    assert (turn.text, turn.end["role"], turn.end["model"]) == ("From big.", "escalation", "lab/big")
    assert "lab/big takes over: too hard" in turn.notices
    assert target.text.count(PROMPT) == 1
    assert all(part in target.text for part in ("too hard", "A CLUE", "THE SOUL"))
    assert "escalation target" in target.system and 'agent: "local"' in target.system
    assert ("escalate" in primary.tools, "escalate" in target.tools) == (True, False)
    assert roles(client, "and then") == ["primary"]
    assert "From big." in server.requests[-1].text


def test_a_command_holds_for_one_turn_and_a_pin_until_auto(client, server):
    assert roles(client, "/escalate one", "two") == ["escalation", "primary"]
    client.say("/escalate")
    assert roles(client, "three", "/primary four", "five") == ["escalation", "primary", "escalation"]
    client.say("/primary")
    assert roles(client, PROMPT, PROMPT) == ["primary", "primary"]
    assert "escalate" not in server.requests[-1].tools
    client.say("/auto")
    client.say("six")
    assert "escalate" in server.requests[-1].tools
    assert "/primary" in client.say("/local").end["content"]


def test_the_target_gets_the_answer_to_its_question(client, server):
    server.script("Shall I **batch them?**", "Shall I go on?", model="big")
    assert (
        roles(client, "/escalate why", "yes", "/primary no", "thanks") == ["escalation"] * 2 + ["primary"] * 2
    )


def test_a_repeated_prompt_escalates_but_not_from_the_target(client, server):
    assert roles(client, PROMPT, "why does the  import take an hour?") == ["primary", "escalation"]
    assert server.requests[-1].text.lower().count("import take an hour") == 1
    assert roles(client, PROMPT, "short", "short") == ["primary"] * 3


def test_a_retry_after_an_error_is_no_repeat(client, server):
    server.script(Reply("no", status=400))
    assert roles(client, PROMPT, "/retry") == ["primary", "primary"]
    assert server.requests[-1].text.count(PROMPT) == 1


def test_a_named_agent_as_the_target_brings_its_own_soul_and_model(client, server, home):
    write_text(home.soul_file, "MAIN SOUL")
    home.create_agent("expert", "EXPERT SOUL", model="lab/wise")
    client.say("/agent switch expert as escalation")
    assert client.say("/escalate help").text == "From wise."
    assert "EXPERT SOUL" in server.requests[-1].system and "MAIN SOUL" not in server.requests[-1].text


@pytest.mark.parametrize("target", ["", "none", "lab/small", "nobody"])
def test_without_a_usable_target_asking_says_how_to_set_one_up(chat, configure, server, target):
    configure(escalation_agent=target)
    client = chat()
    assert all("/agent switch" in client.say(text).end["message"] for text in ("/escalate", "/escalate hi"))
    assert roles(client, PROMPT, PROMPT) == ["primary", "primary"]
    assert "escalate" not in server.requests[-1].tools


@pytest.mark.parametrize(("decision", "role"), [("once", "escalation"), ("no", "primary")])
def test_a_hand_over_to_the_default_target_asks_first(chat, configure, server, tmp_path, decision, role):
    write_text(tmp_path / "bin" / "claude", "#!/bin/sh\nexit 1\n", mode=0o755)
    server.script(call("escalate", reason="too hard"))
    client = chat(approvals=True, env={"PATH": str(tmp_path / "bin")})
    client.tell(PROMPT)
    assert "too hard" in client.answer(decision)["reason"]
    assert client.finish().end.get("role", "primary") == role


def test_backends_are_added_listed_and_switched_from_chat(client, server, home):
    assert "Added" in client.say(f"/agent add name=qwen url={server.url} model=coder").end["content"]
    assert "`qwen`" in client.say("/agent list").end["content"]
    client.say("/model lab/other")
    client.say("/agent switch qwen as primary")
    assert (client.say("hi").text, load_agent_config(home).model) == ("From coder.", "qwen")
    assert client.say("/agent").end["content"] == "- **Primary**: `qwen`\n- **Escalation**: `lab/big`"
    for wrong in (
        "/agent add name=qwen url=http://x",
        "/agent add name=x modle=y",
        "/agent switch qwen",
        "/agent switch x as primary",
    ):
        assert client.say(wrong).end["status"] == "refused"


def test_an_imported_session_resumes_where_it_stood(client, chat, server, db):
    session = import_session(db, "main", SAMPLES / "legacy" / "session.json")
    assert chat(session.id).say("Yes, batch them.").end["role"] == "escalation"
    assert "scripts/import_orders.py" in server.requests[-1].text
