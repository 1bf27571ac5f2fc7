"""What holds on every format, and how one is chosen."""

import json
import subprocess
import sys

import msgspec
import pytest

from tests.support.calling import LOOK_UP, ask, model_of, results_for
from tests.support.model_server import Reply, call
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError, Spent
from wildgecu_tui.backends.chat import routes
from wildgecu_tui.home.setup import HOSTED
from wildgecu_tui.store.messages import Attachment, Message

PICTURE = Attachment("cat.png", image_url="data:image/png;base64,Q0FU")


def sent(request):
    return getattr(request, "raw", request)


@pytest.mark.parametrize("provider", [*HOSTED, "ollama"])
def test_no_provider_of_first_run_needs_litellm(provider):
    model = model_of(provider=provider, model="m")
    assert routes.route(model, {}) != routes.HOSTED
    assert routes.base_url(model, {}).startswith("http")


@pytest.mark.parametrize(
    ("entry", "env", "route", "url"),
    [
        ({"provider": "openai"}, {}, "responses", "https://api.openai.com/v1"),
        ({"url": "https://api.openai.com"}, {}, "responses", "https://api.openai.com/v1"),
        ({"provider": "openai", "api": "chat"}, {}, "compatible", "https://api.openai.com/v1"),
        (
            {"provider": "openai"},
            {"OPENAI_BASE_URL": "http://gw.test/v1/"},
            "compatible",
            "http://gw.test/v1",
        ),
        ({"provider": "anthropic", "url": "http://gw.test"}, {}, "compatible", "http://gw.test/v1"),
        ({"provider": "anthropic", "base_url": "http://gw.test/v1/"}, {}, "anthropic", "http://gw.test/v1"),
        ({"provider": "gemini", "base_url": "http://gw.test"}, {}, "gemini", "http://gw.test/v1beta"),
        ({"provider": "groq", "api": "litellm"}, {}, "hosted", "https://api.groq.com/openai/v1"),
        ({"provider": "vertex_ai"}, {}, "hosted", ""),
    ],
)
def test_the_type_the_address_and_api_choose_the_route(entry, env, route, url):
    model = model_of(model="m", **entry)
    assert (routes.route(model, env), routes.base_url(model, env)) == (route, url)


async def test_a_turn_with_an_image_and_two_calls(providers, reach, spoken):
    model, calls = reach(spoken), [call("look_up", word="é\u0085"), call("look_up", word="b")]
    providers.script(Reply("Looking.", calls, reasoning="Two words."), "Both exist.")
    prompt = Message("user", "Hi \udce9", attachments=[PICTURE])
    first = await ask(model, prompt, tools=[LOOK_UP])
    reply = msgspec.json.decode(msgspec.json.encode(first.reply), type=Message)
    assert (first.streamed, reply.reasoning, first.spent) == ("Looking.", "Two words.", Spent(100, 10))
    assert [json.loads(item.arguments)["word"] for item in reply.calls] == ["é\u0085", "b"]

    assert (await ask(model, prompt, reply, *results_for(reply), tools=[LOOK_UP])).streamed == "Both exist."
    second = providers.requests[1]
    assert (second.system, second.tools, second.results) == (
        "Be brief.",
        ["look_up"],
        ["Result 0", "Result 1"],
    )
    assert "Q0FU" in json.dumps(sent(second))
    assert "sk-very-secret" in str(second.headers)


async def looked_at_two_pictures(providers, model):
    providers.script(Reply("", [call("look_up", word="a"), call("look_up", word="b")]))
    reply = (await ask(model, "Hi", tools=[LOOK_UP])).reply
    results = results_for(reply)
    results[0].attachments = [PICTURE]
    results[1].attachments = [Attachment("dog.png", image_url="data:image/png;base64,RE9H")]
    return "Hi", reply, *results


@pytest.mark.parametrize("tool_calls", ["native", "text"])
async def test_the_images_of_tool_results_reach_the_model(providers, reach, spoken, tool_calls):
    history = await looked_at_two_pictures(providers, reach(spoken))
    providers.script("A cat and a dog.")
    await ask(reach(spoken, tool_calls=tool_calls), *history, tools=[LOOK_UP])
    body = json.dumps(sent(providers.requests[-1]))
    assert [body.count(word) for word in ("Q0FU", "RE9H", "Result 0", "Result 1")] == [1, 1, 1, 1]


async def test_a_result_says_so_when_its_image_was_refused(providers, reach, spoken):
    history = await looked_at_two_pictures(providers, reach(spoken))
    providers.script(Reply("This model does not support images", status=400), "I cannot see.")
    await ask(reach(spoken), *history, tools=[LOOK_UP])
    assert "Q0FU" not in json.dumps(sent(providers.requests[-1]))
    assert "cat.png: This image was left out" in providers.requests[-1].results[0]


async def test_one_conversation_passes_through_every_format(providers, reach):
    history = ["Hi"]
    for spoken in ("anthropic", "gemini", "responses", "ollama", "chat") * 2:
        providers.script(Reply("Looking.", [call("look_up")], reasoning="Hm."))
        reply = (await ask(reach(spoken), *history, tools=[LOOK_UP])).reply
        history += [reply, *results_for(reply)]
    assert len(providers.requests[-1].results) == 9


async def test_models_are_listed(reach, spoken):
    assert await registry.list_models(reach(spoken), {}) == ["big", "small"]


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (Reply("Bad key sk-very-secret", status=401), "refused", "key was refused (Bad key …)"),
        (Reply("Overloaded", status=529), "busy", "Overloaded"),
        (Reply("A long reply that is cut off", cut_after=3), "unreachable", "no answer"),
    ],
)
async def test_a_failure_is_tried_once_and_explained(providers, reach, spoken, reply, kind, said):
    providers.script(reply)
    with pytest.raises(BackendError) as caught:
        await ask(reach(spoken))
    assert (caught.value.failure, said in str(caught.value), len(providers.requests)) == (kind, True, 1)


CONTROLS = {
    "chat": {"reasoning_effort": "high", "temperature": 0, "max_tokens": 900},
    "responses": {
        "reasoning": {"summary": "auto", "effort": "high"},
        "temperature": 0,
        "max_output_tokens": 900,
    },
    "anthropic": {"output_config": {"effort": "high"}, "temperature": 0, "max_tokens": 900},
    "gemini": {
        "generationConfig": {
            "maxOutputTokens": 900,
            "temperature": 0,
            "thinkingConfig": {"includeThoughts": True, "thinkingLevel": "HIGH"},
        }
    },
    "ollama": {"think": "high", "options": {"num_ctx": 9000, "num_predict": 900, "temperature": 0}},
}


async def test_the_controls_are_sent_in_each_formats_words(providers, reach, spoken):
    controls = {"effort": "low", "temperature": 0, "max_output_tokens": 900, "extra_body": {"seed": 7}}
    await ask(reach(spoken, info={"context_window": 9000}, **controls), effort="high")
    assert sent(providers.requests[0]).items() >= {**CONTROLS[spoken], "seed": 7}.items()


async def test_extra_body_merges_at_depth_and_its_null_removes(providers, reach):
    await ask(
        reach("ollama", info={"context_window": 9000}, extra_body={"options": {"top_k": 4}, "shift": None})
    )
    raw = providers.requests[0].raw
    assert (raw["options"], raw["truncate"], "shift" in raw) == ({"num_ctx": 9000, "top_k": 4}, False, False)


@pytest.mark.parametrize(
    ("name", "effort", "thinking"),
    [
        ("claude-haiku-4-5", None, None),
        ("claude-haiku-4-5-20251001", "medium", {"type": "enabled", "budget_tokens": 8192}),
        ("claude-opus-4-8", None, None),
        ("claude-opus-4-8", "low", {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-5-6", None, {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-5", "none", {"type": "disabled"}),
    ],
)
async def test_each_claude_is_asked_to_think_in_the_way_that_it_knows(
    providers, reach, name, effort, thinking
):
    await ask(reach("anthropic", model=name), effort=effort)
    assert providers.requests[0].raw.get("thinking") == thinking


@pytest.mark.parametrize(
    ("spoken", "settings", "said", "gone", "warned"),
    [
        ("responses", {"temperature": 0.3}, "Unsupported parameter: 'temperature'", '"temperature"', True),
        ("ollama", {"effort": "low"}, '"qwen3" does not support thinking', '"think"', True),
        ("responses", {}, "Your organization must be verified for reasoning.summary", '"summary"', False),
        ("anthropic", {}, "max_tokens: 64000 > 32000, which is the maximum allowed", "64000", False),
    ],
)
async def test_what_a_model_does_not_take_is_left_out(providers, reach, spoken, settings, said, gone, warned):
    providers.script(Reply(said, status=400), "Fine.")
    pieces = await ask(reach(spoken, **settings))
    assert [gone in json.dumps(request.raw) for request in providers.requests] == [True, False]
    assert (pieces.streamed, bool(pieces.notices)) == ("Fine.", warned)


async def test_a_gateway_that_has_only_ollamas_v1_still_answers(server):
    pieces = await ask(model_of(provider="ollama", base_url=server.url, model="small"))
    assert (pieces.streamed, "may cut a long prompt" in pieces.notices[0]) == ("You said: Hi", True)


def test_a_call_on_each_format_loads_no_sdk(providers):
    script = f"""
import asyncio, sys
from tests.support.calling import ask, model_of
for provider in "openai", "xai", "anthropic", "gemini", "ollama":
    api, path = ("responses", "/v1") if provider == "xai" else (None, "")
    model = model_of(provider=provider, api=api, base_url="{providers.url}" + path, model="m", api_key="k")
    asyncio.run(ask(model))
print(*{{"anthropic", "openai", "google", "litellm", "pydantic", "rich"}} & set(sys.modules))
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (loaded.stdout.strip(), len(providers.requests)) == ("", 5)
