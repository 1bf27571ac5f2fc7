import json
import re
import socket

import msgspec
import pytest

from tests.support.calling import LOOK_UP, ask, model_of, results_for
from tests.support.model_server import Reply, call
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError, Spent
from wildgecu_tui.backends.chat.keys import find_key
from wildgecu_tui.backends.memo import Memo
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import save_secret
from wildgecu_tui.protocol.events import Reasoning
from wildgecu_tui.store.messages import Attachment, Call, Message

PICTURE = Attachment("cat.png", image_url="data:image/png;base64,AAAA")


@pytest.fixture
def model(server):
    return model_of(url=server.url, model="small")


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}, **fields}]}


async def failure(model, *messages, **settings):
    with pytest.raises(BackendError) as caught:
        await ask(model, *messages, **settings)
    return caught.value


async def test_text_and_reasoning_stream_and_then_the_whole_reply_follows(server, model):
    server.script(Reply("Geckos can climb glass.", reasoning="They have setae."))
    pieces = await ask(model)
    assert pieces.streamed == pieces.reply.content == "Geckos can climb glass."
    assert "".join(p.content for p in pieces.of(Reasoning)) == pieces.reply.reasoning == "They have setae."
    assert pieces.spent == Spent(100, 10)
    assert server.requests[0].system == "Be brief."


@pytest.mark.parametrize(
    "deltas",
    [
        [piece('{"word": "a"}', "look_up", id="x"), piece('{"word": "b"}', "look_up", id="y")],
        [piece('{"word": "a"}', "look_up"), piece('{"word": "b"}', "look_up")],
        [piece('{"word": "a"}', "look_up", id="x"), piece('{"word": "b"}', "look_up", id="x")],
        [piece({"word": "a"}, "look_up", index=None), piece({"word": "b"}, "look_up", index=None)],
        [piece("", "look_up"), piece('{"word": "a"}'), piece("", "look_up"), piece('{"word": "b"}')],
        [
            piece('{"word"', "look_up", id="functions.look_up:0"),
            piece('{"word"', "look_up", id="functions.look_up:1", index=1),
            piece(': "a"}', "look_up", id="functions.look_up:0"),
            piece(': "b"}', index=1),
        ],
    ],
)
async def test_two_calls_stay_two_however_a_server_numbers_them(server, model, deltas):
    server.script(Reply(deltas=deltas, finish_reason="stop"))
    reply = (await ask(model, tools=[LOOK_UP])).reply
    assert [(c.name, json.loads(c.arguments)["word"]) for c in reply.calls] == [("look_up", w) for w in "ab"]
    await ask(model, "Hi", reply, *results_for(reply))
    assert server.requests[1].results == ["Result 0", "Result 1"]


async def test_calls_of_another_provider_get_ids_and_names_that_mistral_takes(server, model):
    past = [
        Message("assistant", calls=[Call("toolu_01/" + "x" * 60, "look up!", "{}")], origin="other"),
        Message("tool", "found", call_id="toolu_01/" + "x" * 60),
    ]
    await ask(model, "Hi", *past, *past)
    ids = [m["tool_call_id"] for m in server.requests[0]["messages"] if m["role"] == "tool"]
    assert len(set(ids)) == 2
    assert all(re.fullmatch("[A-Za-z0-9]{9}", item) for item in ids)


async def test_signatures_survive_storage_and_go_back_to_their_origin_alone(server, model):
    signed = call("look_up") | {"extra_content": {"google": {"thought_signature": "SIGNED"}}}
    thoughts = [
        {"type": "reasoning.text", "index": 0, **part}
        for part in ({"text": "a"}, {"text": "b", "signature": "S2"})
    ]
    deltas = [*({"reasoning_details": [part]} for part in thoughts), *Reply(calls=[signed]).stream()]
    server.script(Reply(deltas=deltas))
    reply = msgspec.json.decode(msgspec.json.encode((await ask(model)).reply), type=Message)
    await ask(model, "Hi", reply, *results_for(reply))
    await ask(model_of(url=server.url, model="big"), "Hi", reply, *results_for(reply))
    sent = server.requests[1]["messages"][2]
    assert sent["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert sent["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "S2"}
    ]
    assert not re.search("SIGNED|S2", server.requests[2].text)


async def test_reasoning_goes_back_with_its_calls(server, model):
    server.script(Reply(reasoning="I should look.", calls=[call("look_up")]))
    reply = (await ask(model)).reply
    await ask(model, "Hi", reply, *results_for(reply))
    assert server.requests[1]["messages"][2]["reasoning_content"] == "I should look."


async def test_content_in_parts_is_split_into_reasoning_and_text(server, model):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    server.script(Reply(deltas=[{"content": [thinking]}, {"content": [{"type": "text", "text": "Yes."}]}]))
    reply = (await ask(model)).reply
    assert (reply.reasoning, reply.content) == ("Hm.", "Yes.")


async def test_attachments_are_sent_as_text_and_images(server, model):
    await ask(model, Message("user", "Compare", attachments=[Attachment("a.txt", "whiskers"), PICTURE]))
    image, text = server.requests[0]["messages"][1]["content"]
    assert image["image_url"]["url"] == PICTURE.image_url
    assert text["text"].startswith('Compare\n\n<file name="a.txt">\nwhiskers\n</file>')


async def test_surrogates_never_break_a_request_or_a_reply(server, model):
    server.script(Reply(deltas=[{"content": text} for text in ("a\ud83e", "\udd8e", "\udc80b")]))
    pieces = await ask(model, "caf\udce9")
    assert server.requests[0].prompt == "caf?"
    assert pieces.streamed == pieces.reply.content == "a🦎�b"


async def test_a_reply_cut_by_the_length_limit_is_kept_with_a_notice(server, model):
    server.script(Reply("Once upon", finish_reason="length", usage=None))
    pieces = await ask(model, max_tokens=2)
    assert pieces.reply.content == "Once upon"
    assert "length limit" in pieces.notices[0]
    assert not pieces.of(Spent)


async def test_a_stream_cut_inside_the_arguments_is_a_broken_connection(server, model):
    server.script(Reply(calls=[call("look_up", word="a")], cut_after=1))
    assert (await failure(model)).failure == "unreachable"


@pytest.mark.parametrize(
    ("status", "said", "kind", "advice"),
    [
        (401, "Incorrect API key provided: sk-secret-1", "refused", "api_key"),
        (404, "model 'small' not found", "refused", "model's name"),
        (429, "Too many tokens per minute", "busy", "Try again"),
        (429, "insufficient_quota", "refused", "credit"),
        (503, "Overloaded", "busy", "Try again"),
        (400, "This model's maximum context length is 8192 tokens", "overflow", "/compact"),
        (400, "the request exceeds the available context size, try increasing it", "overflow", "/compact"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow", "/compact"),
        (400, "The input token count (9) exceeds the maximum number of tokens", "overflow", "/compact"),
        (500, "Input is too long for requested model.", "overflow", "/compact"),
    ],
)
async def test_a_failure_is_tried_once_and_names_its_kind_and_next_step(server, status, said, kind, advice):
    server.script(Reply(said, status=status, headers={"retry-after": "7"}))
    error = await failure(model_of(url=server.url, model="small", api_key="sk-secret-1"))
    assert (error.failure, error.retry_after, len(server.requests)) == (kind, 7, 1)
    assert str(error).startswith("it: ")
    assert advice in str(error)
    assert "sk-secret-1" not in str(error)


async def test_a_server_that_is_down_is_unreachable():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{taken.getsockname()[1]}"
        error = await failure(model_of(url=f"http://me:hunter22@{place}", model="small"))
    assert error.failure == "unreachable"
    assert place in str(error)
    assert "hunter22" not in str(error)


async def test_a_model_that_refuses_tools_and_images_answers_without_them(server, model):
    server.script(
        Reply("Unrecognized request argument: stream_options", status=422),
        Reply("library/gemma does not support tools", status=400),
        Reply("image input is not supported", status=500),
        "Fine.",
    )
    pieces = await ask(model, Message("user", "Look", attachments=[PICTURE]), tools=[LOOK_UP])
    assert pieces.reply.content == "Fine."
    assert ["tools" in pieces.notices[0], "images" in pieces.notices[1]] == [True, True]
    assert not server.requests[-1].tools
    assert "base64" not in server.requests[-1].text


async def test_nothing_meant_for_openai_or_a_proxy_reaches_a_local_server(server, model, monkeypatch):
    ambient = {f"OPENAI_{name}": "ambient" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")}
    for name, value in {**ambient, "OPENAI_CUSTOM_HEADERS": "X-Team: ambient"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))  # a proxied request would get a 404
    monkeypatch.setenv("no_proxy", "")
    await ask(model, env=ambient)
    assert "ambient" not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers


async def test_token_cmd_gives_the_key_and_runs_again_only_after_a_refusal(server, tmp_path):
    command = f"echo >> {tmp_path}/runs; echo key-$(grep -c '' {tmp_path}/runs)"
    model = model_of(url=server.url, model="small", token_cmd=command, headers={"X-Team": "geckos"})
    server.api_key = "key-1"
    await ask(model)
    await ask(model)
    server.api_key = "key-2"
    assert "token_cmd" in str(await failure(model))
    await ask(model)
    assert server.requests[-1].headers["x-team"] == "geckos"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"token_cmd": "echo not logged in >&2; exit 1"}, "not logged in"),
        ({"api_key": "env(LAB_KEY)"}, "LAB_KEY is not set"),
        ({"api_key": "sk-one\nsk-two"}, "line break"),
    ],
)
async def test_a_key_that_cannot_be_had_is_explained(server, settings, said):
    with pytest.raises(UserError, match=said):
        await ask(model_of(url=server.url, model="small", **settings))


async def test_openrouter_is_asked_to_cache_claude_and_its_own_cost_counts(server):
    details = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details, "cost": 0.25}
    server.script(Reply("Hi", usage=usage))
    pieces = await ask(model_of(provider="openrouter", url=server.url, model="anthropic/claude-x"))
    assert pieces.spent == Spent(100, 5, 60, 30, 0.25)
    assert server.requests[0].text.count("cache_control") == 2


async def test_the_cache_mark_moves_on_with_a_turn_and_does_not_pile_up(server):
    claude = model_of(provider="openrouter", url=server.url, model="anthropic/claude-x")
    memo, said = Memo(), [Message("user", "Hi")]
    reply = (await ask(claude, *said, memo=memo)).reply
    await ask(claude, *said, reply, "And?", memo=memo)
    marked = ["cache_control" in str(message) for message in server.requests[1]["messages"]]
    assert marked == [True, False, False, True]


async def test_a_server_lists_its_models(model):
    assert await registry.list_models(model, {}) == ["big", "small"]


async def test_a_providers_usual_variable_is_found_in_dotenv_and_sent_only_to_its_own_address(empty_home):
    save_secret(empty_home, "MISTRAL_API_KEY", "from-dotenv")
    assert await find_key(model_of(provider="mistral", model="m"), {}, empty_home) == "from-dotenv"
    assert await find_key(model_of(provider="mistral", base_url="https://a.example"), {}, empty_home) == ""
