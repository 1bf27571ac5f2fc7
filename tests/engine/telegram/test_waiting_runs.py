"""Questions and tasks as a user who is away meets them: in a notification, and on Telegram."""

from tests.support.engine import running_engine
from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.store import agents, runs

ANN, EVE = 1001, 666


def settle(running):
    wait_until(lambda: not running.inside(lambda engine: engine.busy))


def test_a_question_is_told_once_and_answered_on_telegram_after_a_restart(
    home, configure, server, telegram, pair, webhook, cli, db
):
    configure(**telegram.config, notify_urls=[webhook.url])
    pair(ANN)
    asking = call("ask_user", question="Which day?", options=["Monday"])
    server.script(call("bash", command="echo x >> log"), asking, asking, lambda it: " ".join(it.results[1:]))
    with running_engine(home) as running:
        cli("task", "add", "Plan it")
        card = telegram.wait_for(ANN, "task 1 (main) waits for you")
        settle(running)
    assert (card.styled("pre"), list(card.buttons)) == (["echo x >> log"], ["Yes, once", "Always", "No"])
    with running_engine(home) as running:
        assert "not waiting" in telegram.press(EVE, card.buttons["Yes, once"])
        assert telegram.press(ANN, card.buttons["Yes, once"]) == ""
        question = telegram.wait_for(ANN, "Which day?")
        assert "not waiting" in telegram.press(ANN, card.buttons["Always"])
        quoted = {"message_id": question["message_id"], "date": 1, "chat": {"id": ANN, "type": "private"}}
        telegram.write(ANN, "Friday", reply_to_message=quoted | {"text": question.text})
        telegram.wait_for(ANN, "→ Friday")
        again = wait_until(lambda: [it for it in telegram.chat(ANN) if "Monday" in it.buttons])[0]
        telegram.press(ANN, again.buttons["Monday"])
        telegram.wait_for(ANN, "The user says: Friday The user says: Monday")
        settle(running)
    assert (home.workspace / "log").read_text() == "x\n"
    titles = [body["title"] for body in webhook.received]
    assert titles == ["! task 1 (main) waits for you"] * 3 + ["✓ task 1 (main)"]
    assert webhook.received[0]["message"].startswith("`wildgecu inbox answer 1 once|always|no`")


def test_telegram_steers_and_hears_what_main_makes_of_a_report(home, configure, server, telegram, pair, db):
    configure(**telegram.config)
    pair(ANN)
    agents.create_agent(db, home, "coder", "You write code.", "lab/big")
    gate = server.gate()
    hand_out = call("delegate_to_agent", agent_name="coder", prompt="Audit it", background=True)
    steps = Reply("On it.", [hand_out], hold=gate), lambda it: f"Noted: {it.prompt}", "In sum: fine."
    server.script(*steps, model="small")
    server.script(call("ask_user", question="All?", options=["Yes"]), "Fine.", model="big")
    with running_engine(home):
        telegram.write(ANN, "Have it audited")
        wait_until(lambda: server.requests)
        telegram.write(ANN, "Be brief")
        wait_until(lambda: not telegram.updates)
        gate.set()
        telegram.wait_for(ANN, "Noted: Be brief")
        card = telegram.wait_for(ANN, "All?")
    with running_engine(home) as running:
        telegram.press(ANN, card.buttons["Yes"])
        telegram.wait_for(ANN, "In sum: fine.")
        settle(running)
    assert runs.get(db, 1).status == "success"
    assert not [sent for sent in telegram.chat(ANN) if "✓ task" in sent.text]
