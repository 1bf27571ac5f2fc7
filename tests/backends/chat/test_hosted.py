"""Hosted providers, through our own code and through litellm."""

import json
import socket

import pytest

from tests.support.calling import LOOK_UP, ask, model_of, results_for
from tests.support.model_server import Reply, call
from tests.support.provider_server import SIGNATURE
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError, Spent
from wildgecu_tui.store.messages import Attachment, Message

pytestmark = pytest.mark.filterwarnings("ignore:::pydantic", "ignore:::litellm")

KEY = "sk-very-secret"
ENTRIES = {
    "anthropic": {"model": "claude-sonnet-4-5", "api_key": KEY},
    "gemini": {"model": "gemini-2.5-flash", "api_key": KEY},
    "bedrock": {
        "model": "anthropic.claude-sonnet-4-5-20250929-v1:0",
        "aws_region": "eu-west-1",
        "aws_key_id": "AKIADUMMY",
        "aws_secret": KEY,
    },
}
THROUGH_LITELLM = pytest.mark.real  # its import alone takes seconds
NAMES = ["anthropic", "gemini", pytest.param("bedrock", marks=THROUGH_LITELLM)]
CACHE_MARKS = {"anthropic": "cache_control", "bedrock": "cachePoint"}
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="


def hosted(providers, name):
    return model_of(provider=name, base_url=providers.url, **ENTRIES[name])


@pytest.mark.parametrize("name", NAMES)
async def test_a_tool_calling_turn_keeps_its_signature_and_asks_for_caching(providers, server, name):
    model, calls = hosted(providers, name), [call("look_up", word="a"), call("look_up", word="b")]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    providers.script(Reply("Looking.", calls, reasoning="Two words.", usage=usage), "Both exist.", "Bare.")
    prompt = Message("user", "Hi", attachments=[Attachment("dot.gif", image_url=PIXEL)])
    first = await ask(model, prompt, tools=[LOOK_UP])
    assert (first.streamed, first.reply.reasoning, first.spent) == (
        "Looking.",
        "Two words.",
        Spent(100, 10, 60),
    )
    assert [json.loads(item.arguments) for item in first.reply.calls] == [{"word": "a"}, {"word": "b"}]

    history = (prompt, first.reply, *results_for(first.reply))
    assert (await ask(model, *history, tools=[LOOK_UP])).streamed == "Both exist."
    sent = providers.requests[1]
    assert (sent.system, sent.tools, sent.results) == ("Be brief.", ["look_up"], ["Result 0", "Result 1"])
    assert json.dumps(sent.raw).count(SIGNATURE) == 1
    assert PIXEL.partition(",")[2] in json.dumps(sent.raw)
    if name in CACHE_MARKS:
        assert json.dumps(sent.raw).count(CACHE_MARKS[name]) == 2
    if name == "bedrock":  # whose own limit of 4,096 would cut a long file short
        assert sent.raw["inferenceConfig"]["maxTokens"] == 32_000
    assert ("AKIADUMMY" if name == "bedrock" else KEY) in str(sent.headers)

    assert (await ask(model, *history)).streamed == "Bare."
    await ask(model_of(url=server.url, model="small"), *history)
    assert SIGNATURE not in server.requests[0].text


@pytest.mark.parametrize("name", NAMES)
async def test_each_failure_is_tried_once_and_classified(providers, name):
    for reply, kind, said in [
        (Reply(f"Bad key {KEY}", status=401), "refused", "key was refused (Bad key …)"),
        (Reply("Slow down", status=429), "busy", "rate limit was reached (Slow down)"),
        (Reply("Overloaded", status=503), "busy", "Overloaded"),
        (Reply("Input is too long", status=400), "overflow", "/compact"),
        (Reply("A long reply that is cut off", cut_after=3), "unreachable", "no answer"),
    ]:
        providers.requests.clear()
        providers.script(reply)
        with pytest.raises(BackendError) as caught:
            await ask(hosted(providers, name))
        assert said in str(caught.value)
        assert (caught.value.failure, len(providers.requests)) == (kind, 1)
    with socket.socket() as deaf, pytest.raises(BackendError) as caught:
        deaf.bind(("127.0.0.1", 0))
        await ask(
            model_of(provider=name, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}", **ENTRIES[name])
        )
    assert caught.value.failure == "unreachable"


async def test_a_grounded_call_offers_only_google_search_and_ends_with_its_sources(providers):
    pages = [{"web": {"uri": "https://a.example", "title": "A"}}]
    supports = [{"segment": {"startIndex": 0, "endIndex": 8}, "groundingChunkIndices": [0]}]
    found = {"groundingMetadata": {"groundingChunks": pages, "groundingSupports": supports}}
    providers.script(Reply("It rains.", deltas=[found]))
    pieces = await ask(hosted(providers, "gemini"), grounded=True, tools=[LOOK_UP])
    assert providers.requests[0].raw["tools"] == [{"googleSearch": {}}]
    assert pieces.streamed == pieces.reply.content == "It rains.\n\nSources:\n- [A](https://a.example)"


@pytest.mark.parametrize(
    "name",
    [
        "deepseek",
        "openrouter",
        *(pytest.param(name, marks=THROUGH_LITELLM) for name in ("hosted_vllm", "lm_studio", "cerebras")),
    ],
)
async def test_nothing_meant_for_openai_reaches_another_provider(server, monkeypatch, name):
    for variable in ("API_KEY", "ORG_ID", "PROJECT_ID", "ORGANIZATION"):
        monkeypatch.setenv(f"OPENAI_{variable}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient")
    assert (await ask(model_of(provider=name, base_url=server.url, model="small"))).streamed == "You said: Hi"
    assert "ambient" not in str(server.requests[0].headers)


@pytest.mark.parametrize("name", NAMES)
async def test_a_missing_key_is_no_outage(providers, name):
    with pytest.raises(BackendError, match="it has no key") as caught:
        await ask(model_of(provider=name, base_url=providers.url, model=ENTRIES[name]["model"]))
    assert caught.value.failure == "refused"


async def test_models_are_listed_by_the_provider(providers):
    assert await registry.list_models(hosted(providers, "anthropic"), {}) == ["big", "small"]


@THROUGH_LITELLM
async def test_without_a_key_models_are_listed_from_the_table():
    known = await registry.list_models(model_of(provider="gemini", model="x"), {})
    assert "gemini-2.5-flash" in known
    assert not [name for name in known if "embedding" in name]


@THROUGH_LITELLM
async def test_an_unknown_provider_type_suggests_the_nearest():
    with pytest.raises(BackendError, match="Did you mean 'anthropic'"):
        await ask(model_of(provider="antropic", model="claude"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("anthropic", "gemini"),
        pytest.param("gemini", "bedrock", marks=THROUGH_LITELLM),
        pytest.param("bedrock", "anthropic", marks=THROUGH_LITELLM),
    ],
)
def test_a_turn_calls_a_tool_and_escalates_to_another_provider(providers, configure, chat, first, second):
    agents = [
        {"name": name, "provider": name, "base_url": providers.url, **ENTRIES[name]} for name in ENTRIES
    ]
    configure(agents=agents, agent=first, escalation_agent=second)
    looking = Reply(calls=[call("get_current_time"), call("list_dir")], reasoning="Let me see.")
    providers.script(looking, call("escalate", reason="too hard"), call("list_dir"), "Solved.", "I saw that.")
    session = chat()
    end = session.say("A hard question").end
    assert (end["content"], end["role"], end["model"]) == ("Solved.", "escalation", second)
    assert (end["usage"]["input_tokens"], end["usage"]["cost_usd"] > 0) == (400, True)
    primary, target = providers.requests[1], providers.requests[3]
    assert (SIGNATURE in str(primary.raw), SIGNATURE in str(target.raw)) == (True, False)
    assert (target["model"], len(target.results)) == (ENTRIES[second]["model"], 4)
    assert (target.text.count("A hard question"), "escalate" in target.tools) == (1, False)

    assert session.say("And now?").end["model"] == first
    assert "Solved." in providers.requests[-1].text
