import json

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import wait_until
from wildgecu_tui.home.files import write_text
from wildgecu_tui.store import usage

# A scripted reply uses 100 + 10 tokens, so each call costs $0.11.
PRICES = {"lab/small": {"input_price": 1000, "output_price": 1000}}


def test_no_call_starts_once_the_limit_is_reached(chat, server, configure):
    configure(model_info=PRICES, budget={"daily_usd": 0.5})
    server.respond = lambda _: call("get_current_time")
    client = chat()
    turn = client.say("loop")
    assert (turn.end["status"], len(server.requests)) == ("budget", 5)
    assert (
        "$0.55 of $0.50" in turn.end["message"] and "budget.daily_usd in wildgecu.yaml" in turn.end["message"]
    )
    assert turn.notices == "88% of the daily budget of all agents is spent: $0.44 of $0.50."
    assert (client.say("more").end["status"], len(server.requests)) == ("budget", 5)
    configure(model_info=PRICES, budget={"daily_usd": 5})
    server.script("ok")
    assert client.say("/retry").end["status"] == "success"


def test_delegated_work_counts_against_caller_and_delegate(chat, server, home, db):
    home.create_agent("worker", "soul", model="lab/big")
    write_text(home.agent_config_file, "budget: {daily_tokens: 300}")
    server.script(call("delegate_to_agent", agent_name="worker", prompt="loop"))
    server.respond = lambda _: call("get_current_time")
    assert "config.yaml of main" in chat().say("go").end["message"]
    assert [usage.spent_since(db, 0, agent)[0].tokens for agent in (None, "main", "worker")] == [
        330,
        330,
        220,
    ]


def test_calls_in_flight_count(chat, server, configure):
    configure(budget={"daily_tokens": 1_000})
    server.script(Reply("slow", hold=(gate := server.gate())))
    first = chat()
    first.tell("one")
    wait_until(lambda: server.requests)
    assert "running calls" in chat().say("two").end["message"]
    gate.set()
    first.finish()
    assert chat().say("three").end["status"] == "success"


@pytest.mark.parametrize("reply", [Reply("no count here", usage=None), Reply("cut off here", cut_after=1)])
def test_a_call_that_the_provider_did_not_count_is_estimated(chat, server, reply):
    server.script(reply)
    assert chat().say("go").end["usage"]["input_tokens"] > 500


def test_an_unknown_price_is_refused_under_a_usd_budget(chat, configure):
    configure(
        agents=[{"name": "far", "url": "https://models.invalid", "model": "own"}], budget={"monthly_usd": 5}
    )
    end = chat(model="far").say("go").end
    assert (end["status"], "model_info" in end["message"]) == ("budget", True)


def test_usage_is_reported_by_agent_model_and_role(chat, cli, configure, db):
    configure(model_info=PRICES, escalation_agent="lab/big")
    client = chat(curate=False)
    client.say("one")
    client.say("/escalate two")
    usage.record(db, usage.Charge(("main",), job="nightly"), "far/own", usage.Usage(5, 5, None))
    report = json.loads(cli("usage", "--json").stdout)
    assert {row["model"]: row["cost_usd"] for row in report["by_model"]} == {
        "lab/small": pytest.approx(0.11),
        "lab/big": 0,
        "far/own": None,
    }
    assert (report["escalated_turns"], report["by_job"][0]["job"]) == (1, "main/nightly")
    assert "$0.11 + unknown" in cli("usage").stdout


def test_a_stream_cut_inside_the_arguments_is_paid_for(chat, server):
    server.respond = lambda _: Reply(calls=[call("write_file", path="a", content="x" * 8_000)], cut_after=1)
    end = chat().say("go").end
    assert (end["type"], len(server.requests)) == ("error", 3)
    assert end["usage"]["output_tokens"] >= 3_000


def test_a_runaway_reply_is_stopped_at_the_limit(chat, server, configure):
    configure(budget={"daily_tokens": 5_000})
    server.script(Reply(reasoning="and then " * 100_000, chunk_size=1_000))
    end = chat().say("go").end
    assert (end["status"], end["usage"]["output_tokens"]) == ("budget", 8_250)


def test_a_delegate_that_a_budget_stops_is_no_success(engine, cli, server, home):
    write_text(home.create_agent("broke", "soul").agent_config_file, "budget: {daily_tokens: 0}")
    server.script(call("delegate_to_agent", agent_name="broke", prompt="go"), "It could not.")
    result = cli("chat", "-p", "go", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "budget")
