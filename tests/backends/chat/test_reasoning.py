"""Signed reasoning goes back as each provider demands. The stand-ins refuse it otherwise."""

import json

import pytest

from tests.support.calling import LOOK_UP, ask, model_of, results_for
from tests.support.model_server import Reply, call
from tests.support.provider_server import SIGNATURE
from wildgecu_tui.store.messages import Call, Message


def interleaved():
    return Reply("Looking.", [call("look_up"), call("look_up") | {"reasoning": "Then."}], reasoning="First.")


def thoughts(request):
    blocks = (block for message in request.raw["messages"] for block in message["content"])
    return [block["thinking"] for block in blocks if block["type"] == "thinking"]


async def test_claudes_thinking_and_calls_go_back_in_their_order(providers, reach):
    providers.script(interleaved())
    reply = (await ask(reach("anthropic"), tools=[LOOK_UP])).reply
    await ask(reach("anthropic"), "Hi", reply, *results_for(reply), tools=[LOOK_UP])
    kinds = [block["type"] for block in providers.requests[1].raw["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "tool_use", "thinking", "tool_use"]


async def test_openais_reasoning_goes_back_in_order_with_ids_and_phase(providers, reach):
    providers.script(interleaved())
    reply = (await ask(reach("responses"), tools=[LOOK_UP])).reply
    await ask(reach("responses"), "Hi", reply, *results_for(reply), tools=[LOOK_UP])
    raw = providers.requests[1].raw
    kinds = [item["type"] for item in raw["input"][1:6]]
    assert kinds == ["reasoning", "message", "function_call", "reasoning", "function_call"]
    assert (raw["input"][1]["encrypted_content"], raw["input"][2]["phase"]) == (SIGNATURE, "commentary")
    assert (raw["store"], raw["tools"][0]["parameters"]) == (False, LOOK_UP.parameters)


@pytest.mark.parametrize(
    ("first_prompt", "change"),
    [("Hi", {"system": "Be brief. The user likes tea."}), ("Hi", {"tools": []}), ("A summary", {})],
)
async def test_a_changed_beginning_drops_only_the_thinking_signed_before(
    providers, reach, first_prompt, change
):
    model, settings = reach("anthropic"), {"tools": [LOOK_UP]}
    providers.script(Reply("One.", reasoning="old"), Reply("Two.", reasoning="new"))
    one = (await ask(model, "Hi", **settings)).reply
    two = (await ask(model, first_prompt, one, "More", **settings | change)).reply
    await ask(model, first_prompt, one, "More", two, "Again", **settings | change)
    assert [thoughts(request) for request in providers.requests] == [[], [], ["new"]]


def test_claude_goes_on_after_remember_and_compact(providers, configure, chat):
    entry = {"name": "it", "provider": "anthropic", "model": "claude-fable-5-1", "api_key": "key"}
    configure(agents=[entry | {"base_url": providers.url}], agent="it")
    providers.respond = lambda request: Reply("Fine.", reasoning="Hm.")
    providers.script(Reply(calls=[call("remember", fact="Likes tea")], reasoning="Worth keeping."))
    session = chat()
    ends = [session.say(text).end["content"] for text in ("I like tea", "And?", "/compact", "More?", "Yes?")]
    assert ends[:2] + ends[3:] == ["Fine."] * 4
    assert "Likes tea" in providers.requests[-1].system
    assert thoughts(providers.requests[-1])


async def test_refused_thinking_of_an_older_release_is_tried_only_once(providers, reach):
    model, stale = reach("anthropic"), {"type": "thinking", "thinking": "old", "signature": "stale"}
    origin = "anthropic/127.0.0.1/claude-fable-5-1"
    history = ["Hi", Message("assistant", "Yes.", origin=origin, opaque={"thinking_blocks": [stale]}), "More"]
    providers.script(Reply("Two.", reasoning="new"))
    reply = (await ask(model, *history)).reply
    await ask(model, *history, reply, "Again")
    assert (len(providers.rejected), thoughts(providers.requests[-1])) == (1, ["new"])
    providers.rejected.clear()


@pytest.mark.parametrize(
    ("spoken", "name", "of_reply", "of_call"),
    [
        (
            "anthropic",
            "claude-sonnet-4-5",
            {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}]},
            {},
        ),
        (
            "gemini",
            "gemini-3.5-flash",
            {"provider_specific_fields": {"thought_signatures": [SIGNATURE]}},
            {"provider_specific_fields": {"thought_signature": SIGNATURE}},
        ),
    ],
)
async def test_signatures_that_litellm_stored_still_go_back(
    providers, reach, spoken, name, of_reply, of_call
):
    calls, origin = [Call("call_1", "look_up", "{}", of_call)], f"{spoken}/127.0.0.1/{name}"
    reply = Message("assistant", "Looking.", calls=calls, origin=origin, opaque=of_reply)
    await ask(reach(spoken, model=name), "Hi", reply, *results_for(reply))
    assert json.dumps(providers.requests[0].raw).count(SIGNATURE) == 1


async def test_deepseek_gets_reasoning_content_on_every_reply(server):
    model = model_of(provider="deepseek", base_url=server.url, model="deepseek-flash")
    server.script(Reply("Hello.", reasoning="A greeting."))
    reply = (await ask(model, tools=[LOOK_UP])).reply
    foreign = Message("assistant", "Bye.", reasoning="Not its own.", origin="other")
    await ask(model, "Hi", reply, "More", foreign, "Again", tools=[LOOK_UP])
    replies = [message for message in server.requests[1]["messages"] if message["role"] == "assistant"]
    assert [message["reasoning_content"] for message in replies] == ["A greeting.", ""]
