"""Servers that fail, stall, run away or send nonsense."""

import json
import random
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, pairwise, product, repeat
from pathlib import Path

import msgspec
import pytest

from tests.support import wire_formats
from tests.support.calling import LOOK_UP, Pieces, ask, model_of, request_of
from tests.support.model_server import Reply, call
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import BackendError, Spent, ToolsRefused
from wildgecu_tui.backends.chat import anthropic, backend, compatible, gemini, ollama, responses, watch
from wildgecu_tui.backends.chat.failures import Fault
from wildgecu_tui.store.messages import Attachment, Message

DONE = b"data: [DONE]\n\n"
LIMIT = "Request too large for model `m` on tokens per minute (TPM): Limit 6000, "


def event(fields):
    return f"data: {json.dumps(fields)}\n\n".encode()


def delta(**fields):
    return event({"choices": [{"delta": fields}]})


def slowly(events, seconds=0.05):
    for data in events:
        yield data
        time.sleep(seconds)


def endless_arguments():
    start = delta(tool_calls=[{"index": 0, "id": "a", "function": {"name": "look_up"}}])
    return chain([start], repeat(delta(tool_calls=[{"index": 0, "function": {"arguments": "x" * 4000}}])))


async def failure(model, *messages, **options):
    with pytest.raises(BackendError) as caught:
        await ask(model, *messages, **options)
    return caught.value


@pytest.mark.parametrize(
    ("spoken", "sent", "kind", "said"),
    [
        ("chat", {"error": {"code": "server_error", "message": "Oops"}}, "busy", "Oops"),
        ("chat", {"error": {"code": "rate_limit_exceeded", "message": "Slow"}}, "busy", "rate limit"),
        ("chat", {"error": {"code": "context_length_exceeded"}}, "overflow", "/compact"),
        ("chat", {"error": {"code": "tool_use_failed", "status_code": 400}}, "busy", "tool call"),
        ("chat", {"choices": [{"error": {"code": 502, "message": "Gone"}}]}, "busy", "Gone"),
        ("chat", {"choices": [{"delta": {"content": 7}}]}, "busy", "not in the expected format"),
        ("chat", [1], "busy", "not in the expected format"),
        ("responses", {"type": "error", "code": "insufficient_quota", "message": "No"}, "refused", "credit"),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": "No"}}},
            "refused",
            "(No)",
        ),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, "busy", "Try again"),
        ("gemini", {"error": {"code": 429, "message": "Quota"}}, "busy", "rate limit"),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "busy", "tool call"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "refused", "Reword"),
        ("ollama", {"error": "the runner has stopped"}, "busy", "runner has stopped"),
    ],
)
async def test_an_error_within_a_stream_is_told_apart(providers, reach, spoken, sent, kind, said):
    providers.script(Reply(raw=[event(sent)]))
    error = await failure(reach(spoken))
    assert (error.failure, said in str(error)) == (kind, True), error


@pytest.mark.parametrize(
    ("status", "error", "kind", "said"),
    [
        (413, {"message": f"{LIMIT}Requested 6294"}, "overflow", "context_window to 6000"),
        (429, {"message": f"{LIMIT}Requested 6294"}, "overflow", "in a minute"),
        (413, {"message": f"{LIMIT}Used 5034, Requested 1443"}, "busy", "rate limit"),
        (400, {"message": "Failed to call a function", "code": "tool_use_failed"}, "busy", "tool call"),
        (429, {"message": "You exceeded your quota", "code": "insufficient_quota"}, "refused", "credit"),
        (
            400,
            {
                "message": "Provider returned error",
                "metadata": {"raw": '{"error": {"message": "Bad top_k"}}'},
            },
            "refused",
            "(Provider returned error: Bad top_k)",
        ),
    ],
)
async def test_a_refusal_is_told_apart(providers, reach, status, error, kind, said):
    providers.script(Reply(status=status, body={"error": error}))
    raised = await failure(reach("chat"))
    assert (raised.failure, said in str(raised), len(providers.requests)) == (kind, True, 1), raised


async def test_a_model_that_ollama_lacks_gives_the_line_that_pulls_it(providers, reach):
    providers.script(Reply("model 'qwen3' not found", status=404))
    assert "`ollama pull qwen3`" in str(await failure(reach("ollama")))


async def test_refused_tools_are_never_dropped_here(providers, reach):
    providers.script(Reply("library/gemma does not support tools", status=400))
    with pytest.raises(ToolsRefused):
        await anext(backend.stream(reach("ollama"), request_of(tools=[LOOK_UP])))


@pytest.mark.parametrize(
    ("usage", "spent"),
    [
        ({"prompt_tokens": "100", "completion_tokens": 10.0}, [Spent(100, 10)]),
        ({"prompt_tokens": -5, "completion_tokens": 10}, []),
        ({"prompt_tokens": "many", "completion_tokens": 1e999}, []),
        ("none", []),
    ],
)
async def test_a_reply_that_ends_with_done_alone_stands_whatever_its_counts(providers, reach, usage, spent):
    providers.script(Reply(raw=[b": ping\r\n\r\n", delta(content="Six."), event({"usage": usage}), DONE]))
    pieces = await ask(reach("chat"))
    assert (pieces.reply.content, pieces.of(Spent)) == ("Six.", spent)


async def test_a_stream_that_merely_ends_is_a_broken_connection(providers, reach):
    providers.script(Reply(raw=[delta(content="Si")]))
    assert (await failure(reach("chat"))).failure == "unreachable"


async def test_a_whole_reply_stands_though_its_stream_stays_open(providers, reach, monkeypatch):
    monkeypatch.setattr(watch, "_LAST_EVENT_SECONDS", 0.05)
    providers.script(Reply("Six.", hold=providers.gate(), hold_after=2))
    assert (await ask(reach("chat"))).reply.content == "Six."


@pytest.mark.parametrize(
    ("spoken", "reason"), [("chat", "length"), ("anthropic", "max_tokens"), ("responses", "x")]
)
async def test_a_call_cut_by_the_output_limit_is_reported_as_that(providers, reach, spoken, reason):
    calls = [call("look_up"), call("look_up") | {"arguments": '{"word": "lo'}]
    providers.script(Reply(calls=calls, finish_reason=reason))
    pieces = await ask(reach(spoken), tools=[LOOK_UP])
    assert [item.cut for item in pieces.reply.calls] == [False, True]
    assert "in the middle of a call to look_up. Raise its max_output_tokens" in pieces.notices[0]


@pytest.mark.parametrize("trickle", [b": ping\n\n", b"d", delta()])
async def test_a_server_that_sends_next_to_nothing_is_noticed_then_left(
    providers, reach, monkeypatch, trickle
):
    monkeypatch.setattr(watch, "NOTICE_SECONDS", 0.05)
    monkeypatch.setattr(watch, "_LOCAL_STALL_SECONDS", 0.2)
    providers.script(Reply(raw=slowly(repeat(trickle))))
    pieces = Pieces()
    error = await failure(reach("chat"), into=pieces)
    assert (error.failure, "stall_seconds" in str(error), len(pieces.notices)) == ("stalled", True, 1)


def test_a_stalled_model_is_fallen_back_from_without_a_retry(server, configure, chat):
    configure(model_info={"lab/small": {"stall_seconds": 1}}, fallback_models=["lab/big"])
    server.script(Reply("Late.", hold=server.gate()), model="small")
    assert chat().say("Hi").end["content"] == "You said: Hi"
    assert [request["model"] for request in server.requests] == ["small", "big"]


@pytest.mark.parametrize("raw", [endless_arguments, lambda: repeat(b"x" * 2**20)])
async def test_a_reply_without_end_is_stopped(providers, reach, raw):
    providers.script(Reply(raw=raw()))
    assert "went on past" in str(await failure(reach("chat")))


def test_arguments_without_end_are_stopped_at_the_budget(server, configure, chat):
    configure(budget={"daily_tokens": 50_000})
    server.script(Reply(raw=endless_arguments()))
    end = chat().say("Hi").end
    assert "budget" in str(end)
    assert 45_000 < end["usage"]["output_tokens"] < 60_000


async def test_one_refused_image_costs_no_other_and_is_not_tried_again(providers, reach, spoken):
    old, bad, good = (
        Attachment(f"{n}.png", image_url=f"data:image/png;base64,{n}") for n in ("OLD0", "BAD0", "GOOD")
    )

    def images(request):
        return [
            name
            for name in ("OLD0", "BAD0", "GOOD")
            if f'{name}"' in json.dumps(getattr(request, "raw", request))
        ]

    providers.respond = lambda r: (
        Reply("Could not process image", status=400) if "BAD0" in images(r) else "Ok."
    )
    history = [Message("user", "A", attachments=[old]), Message("assistant", "Seen.")]
    history.append(Message("user", "B", attachments=[good, bad]))
    pieces = await ask(reach(spoken), *history)
    assert (images(providers.requests[-1]), "BAD0.png" in pieces.notices[0]) == (["OLD0", "GOOD"], True)
    providers.requests.clear()
    await ask(reach(spoken), *history, pieces.reply, "More")
    assert [images(request) for request in providers.requests] == [["OLD0", "GOOD"]]


@pytest.mark.parametrize(("name", "searches"), [("gemini-2.5-flash", 1), ("gemini-3.5-flash", 2)])
async def test_a_grounded_call_costs_its_searches_as_the_price_table_has_them(
    providers, reach, name, searches
):
    model = reach("gemini", model=name)
    providers.script(Reply("It rains.", deltas=[{"groundingMetadata": {"webSearchQueries": ["a", "b"]}}]))
    spent = (await ask(model, grounded=True)).spent
    table = Path(find_spec("litellm").origin).with_name("model_prices_and_context_window_backup.json")
    fees = json.loads(table.read_bytes())[f"gemini/{name}"]["search_context_cost_per_query"]
    tokens = (await prices.facts(model)).cost(Spent(100, 10))
    assert spent.cost_usd == pytest.approx(tokens + searches * fees["search_context_size_medium"])


def sample_events(stand_in):
    reply = Reply("Hi there, you.", [call("look_up", word="a")], reasoning="Hm.")
    if stand_in is None:
        usage = {"prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 1}, "cost": 1}
        return [
            {"choices": [{"delta": part, "finish_reason": "stop"}], "usage": usage} for part in reply.stream()
        ]
    raw = {"model": "m", "messages": [], "include": ["reasoning.encrypted_content"]}
    return [json.loads(data[data.index(b"{") :]) for data in stand_in().events(reply, "m", raw)]


def places(value):
    for key in (
        value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(
    ("route", "stand_in"),
    [
        (compatible, None),
        (responses, wire_formats.Responses),
        (anthropic, wire_formats.Anthropic),
        (gemini, wire_formats.Gemini),
        (ollama, wire_formats.Ollama),
    ],
)
async def test_any_value_of_the_wrong_shape_gives_a_clear_error_or_a_reply_that_can_go_back(route, stand_in):
    model, sample = model_of(url="http://gpu.test", model="m"), json.dumps(sample_events(stand_in))

    async def stream(events):
        for item in events:
            yield item

    wrong = (None, True, -1, "\ud83e", [], [7], {}, {"a": None})
    for place, value in product(range(len(list(places(json.loads(sample))))), wrong):
        events, reply = json.loads(sample), route.Reply()
        holder, key = list(places(events))[place]
        holder[key] = value
        if None in events:
            continue
        with suppress(Fault):
            shown = [piece async for piece in watch.read(model, stream(events), reply, lambda size: None)]
            stored = msgspec.json.encode([reply.message("it", []), reply.spent(with_cost=True), shown])
            message, _, _ = msgspec.json.decode(stored, type=tuple[Message, Spent | None, list])
            assert route.request_body(model, request_of("Hi", message, "More"))


def sample_stream(spoken):
    stand_in = getattr(wire_formats, spoken.title(), None)
    if stand_in is None:
        return b"".join(map(event, sample_events(None))) + DONE
    reply = Reply("Hi there, you.", [call("look_up", word="a")], reasoning="Hm.")
    return b"".join(stand_in().events(reply, "m", {"model": "m", "messages": [], "include": []}))


async def test_a_stream_cut_anywhere_is_the_same_and_a_damaged_one_gives_a_reply_or_a_clear_error(
    providers, reach, spoken
):
    seeded, whole = random.Random(spoken), sample_stream(spoken).replace(b"you", "日本".encode())
    junk = (b"", b"\n", b"\n\n", b"\r", b"\xff", b"\0", b'"', b"}", b"data: 7\n\n", b"null\n", b"[" * 5_000)

    async def heard(stream):
        cuts = [0, *sorted(seeded.sample(range(1, len(stream)), 20)), len(stream)]
        providers.script(Reply(raw=[stream[start:end] for start, end in pairwise(cuts)]))
        reply = (await ask(reach(spoken), tools=[LOOK_UP])).reply
        return reply.content, [(it.name, it.arguments.replace(" ", "")) for it in reply.calls]

    for line_end in (b"\n", b"\r\n") * 2:
        expected = "Hi there, 日本.", [("look_up", '{"word":"a"}')]
        assert await heard(whole.replace(b"\n", line_end)) == expected
    for _ in range(25):
        start = seeded.randrange(len(whole))
        with suppress(BackendError):
            await heard(whole[:start] + seeded.choice(junk) + whole[start + seeded.choice((0, 1, 30)) :])
